"""What a pod is for, as it shows by itself. Its owner's kind says little: operators make pods of every sort."""

from __future__ import annotations

import re

from .._kube.objects import Pod, Service
from .._kube.selectors import tolerates
from .._kube.snapshot import Snapshot, Workload
from .._values import Json, at

CORDON_TAINT = {"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}
NODE_TERMS = "affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms"

_AGENT_MARK = "cluster-autoscaler.kubernetes.io/daemonset-pod"
_INJECTED = ("istio-", "linkerd-", "consul-", "kuma-", "vault-agent", "daprd")
_METRICS = re.compile("metric|prometheus|telemetry|monitoring|exporter")
_ADD_ON_NAMESPACES = ("gke-managed-", "gmp-system", "gke-gmp-system")
# OVHcloud, Magnum and kOps install it with no mark of theirs, and Calico allows it no second pod anywhere.
_CALICO_CONTROLLER = ("kube-system/calico-kube-controllers-", "calico-system/calico-kube-controllers-")


def is_agent(pod: Pod, snapshot: Snapshot) -> bool:
    """Whether it is one of a kind that runs on each node."""
    if pod.mirror or pod.annotations.get(_AGENT_MARK) == "true":
        return True
    if pod.controller is None:
        return False
    identity, owner = snapshot.owner_of(pod)
    if owner or identity.kind in ("DaemonSet", "Job"):  # A DaemonSet that is gone replaces nothing.
        return owner is not None and identity.kind == "DaemonSet"
    # As every such controller places its pods. An operator may pin a database so too, but that has a claim.
    is_placed_as_one = _is_bound_by_name(pod) and tolerates(pod.spec.get("tolerations"), CORDON_TAINT)
    return identity.kind.startswith("DaemonSet.") or (is_placed_as_one and not pod.claims)


def _is_bound_by_name(pod: Pod) -> bool:
    own = {"key": "metadata.name", "operator": "In", "values": [pod.node]}
    return any(own in (term.get("matchFields") or ()) for term in at(pod.spec, NODE_TERMS) or ())


def app_containers(pod: Pod, workload: Workload) -> list[Json]:
    """Those that run for as long as it does, less those that a webhook has injected."""
    running = [item for item in pod.spec.get("initContainers") or () if item.get("restartPolicy") == "Always"]
    running += pod.spec.get("containers") or ()
    if workload.owner:
        spec = workload.owner.template.get("spec") or {}
        names = {item["name"] for item in (*spec.get("containers", ()), *(spec.get("initContainers") or ()))}
        return [item for item in running if item["name"] in names] or running
    return [item for item in running if not item["name"].startswith(_INJECTED)] or running


def has_probe(pod: Pod, workload: Workload) -> bool:
    probed = any("readinessProbe" in item or "startupProbe" in item for item in app_containers(pod, workload))
    return probed or bool(pod.spec.get("readinessGates"))


def has_clients(pod: Pod, snapshot: Snapshot) -> bool:
    """Whether anyone but a scraper of metrics would see its gap."""
    direct = [port for item in pod.containers for port in item.get("ports") or () if port.get("hostPort")]
    if pod.spec.get("hostNetwork") or any(not _METRICS.search(port.get("name", "")) for port in direct):
        return True
    return any(
        item.key in snapshot.essential_services or not _is_for_metrics(item) for item in snapshot.services_of(pod)
    )


def _is_for_metrics(service: Service) -> bool:
    """One with no port is there to give its pods names, by which they are reached."""
    ports = service.spec.get("ports") or ()
    named = (_METRICS.search(f"{port.get('name')} {port.get('targetPort')}") for port in ports)
    return bool(ports) and (all(named) or service.name.endswith("-metrics"))


def is_add_on(pod: Pod) -> bool:
    """Whether the cloud runs it, and would undo a user's change."""
    if pod.key.startswith(_CALICO_CONTROLLER):
        return True
    is_marked = "components.gke.io/component-name" in pod.annotations
    is_gdc_monitoring = pod.key.startswith("kube-system/stackdriver-")
    return is_marked or is_gdc_monitoring or pod.namespace.startswith(_ADD_ON_NAMESPACES)
