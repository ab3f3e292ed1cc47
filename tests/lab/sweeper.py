"""Returns a control plane to the state it started in, so that tests can share it."""

from lab.api import unless_gone
from lab.waiting import wait_for

METADATA_ONLY = {"Accept": "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"}
# What could refuse the sweep goes first, then owners before what they would make again.
FIRST = [
    "validatingwebhookconfigurations",
    "mutatingwebhookconfigurations",
    "validatingadmissionpolicybindings",
    "horizontalpodautoscalers",
    "cronjobs",
    "deployments",
    "statefulsets",
    "daemonsets",
    "jobs",
    "replicasets",
    "replicationcontrollers",
    "pods",
    "services",
]
LAST = ["events", "customresourcedefinitions", "namespaces"]
SERVERS_OWN = {"ipaddresses", "servicecidrs", "flowschemas", "prioritylevelconfigurations", "apiservices"}
IN_EVERY_NAMESPACE = {("serviceaccounts", "default"), ("configmaps", "kube-root-ca.crt")}


class Sweeper:
    def __init__(self, api):
        self._api = api
        self._original = set()
        self._original = {(kind, *_identity(item)) for kind in self._resources() for item in self._extras(kind)}

    def sweep(self):
        remaining = self._resources()

        def is_clean():
            nonlocal remaining
            dirty = [resource for resource in remaining if self._clear(resource)]
            # A controller may act once more on an owner that has just gone.
            remaining = [kind for kind in remaining if kind in dirty or kind in ("replicasets", "pods")]
            return not set(dirty) - {"events"}

        wait_for(is_clean, lambda: f"the lab to be rid of its {', '.join(remaining)}")
        labels = dict.fromkeys(self._api.get("namespaces", "default")["metadata"]["labels"])
        self._api.patch("namespaces", "default", {"metadata": {"labels": labels, "annotations": None}})

    def _resources(self):
        found = {item.plural for item in self._api.discover() if {"list", "delete"} <= set(item.verbs)}
        return FIRST + sorted(found - SERVERS_OWN - {*FIRST, *LAST}) + LAST

    def _extras(self, resource):
        listing = unless_gone(lambda: self._api.request("GET", self._api.path(resource), headers=METADATA_ONLY))
        extras = []
        for metadata in (item["metadata"] for item in (listing or {}).get("items") or []):
            is_original = (resource, *_identity(metadata)) in self._original
            is_servers = "apiserver.kubernetes.io/identity" in metadata.get("labels", {})
            is_servers |= resource == "secrets" and metadata["name"].startswith("default-token-")  # before 1.24
            if not (is_original or is_servers or (resource, metadata["name"]) in IN_EVERY_NAMESPACE):
                extras.append(metadata)
        return extras

    def _clear(self, resource):
        extras = self._extras(resource)
        if resource == "events":
            for namespace in {metadata["namespace"] for metadata in extras}:
                self._api.request("DELETE", self._api.path(resource, None, namespace))
            return bool(extras)
        for metadata in extras:
            namespace, name = _identity(metadata)
            self._api.delete(resource, name, namespace, grace=0)
            if metadata.get("finalizers"):
                unless_gone(self._api.patch, resource, name, {"metadata": {"finalizers": None}}, namespace)
            if resource == "namespaces":
                self._finalize(name)
        return bool(extras)

    def _finalize(self, namespace):
        """Spare the namespace controller's five seconds: the namespace is already empty."""
        for resource, name in IN_EVERY_NAMESPACE:
            self._api.delete(resource, name, namespace)
        body = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}, "spec": {"finalizers": []}}
        unless_gone(self._api.request, "PUT", f"/api/v1/namespaces/{namespace}/finalize", body)


def _identity(metadata):
    return metadata.get("namespace"), metadata["name"]
