"""Small readers of Kubernetes objects."""

import time

ZONE = "topology.kubernetes.io/zone"
HOSTNAME = "kubernetes.io/hostname"


def timestamp():
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())


def has_condition(item, kind):
    return any(c["type"] == kind and c["status"] == "True" for c in item.get("status", {}).get("conditions", []))


def is_ready(item):
    return has_condition(item, "Ready")


def is_terminating(item):
    return "deletionTimestamp" in item["metadata"]


def is_finished(pod):
    return pod.get("status", {}).get("phase") in ("Succeeded", "Failed")


def is_serving(pod):
    return is_ready(pod) and not is_terminating(pod) and not is_finished(pod)


def belongs_to_node(pod):
    """Whether it is a DaemonSet or mirror pod, which is meant to end with its node."""
    metadata = pod["metadata"]
    is_daemon = any(owner["kind"] == "DaemonSet" for owner in metadata.get("ownerReferences", []))
    return is_daemon or "kubernetes.io/config.mirror" in metadata.get("annotations", {})


def is_tenant(pod):
    """Whether removing its node would kill something that matters."""
    return not belongs_to_node(pod) and not is_finished(pod)


def node_of(pod):
    return pod["spec"].get("nodeName")


def full_name(item):
    return f"{item['metadata']['namespace']}/{item['metadata']['name']}"


def merged(base, overrides):
    """Return `base` with `overrides` laid over it, as a JSON merge patch does: None removes a key."""
    result = dict(base)
    for key, value in (overrides or {}).items():
        if value is None:
            result.pop(key, None)
        elif isinstance(value, dict):
            result[key] = merged(result.get(key) or {}, value)
        else:
            result[key] = value
    return result
