"""An operator whose custom resource, `Herd`, owns pods directly and replaces each one that goes."""

from lab import manifests
from lab.api import unless_gone
from lab.mirror import Mirror
from lab.objects import is_finished, is_terminating
from lab.waiting import Worker

GROUP = "operator.lab.test"
TICK_SECONDS = 0.2


def define(lab, group, kind, plural, version="v1", **of_version):
    """Install a namespaced custom resource that takes any fields. `of_version` may add `subresources`."""
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    versions = [{"name": version, "served": True, "storage": True, "schema": schema, **of_version}]
    spec = {"group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": plural}, "versions": versions}
    head = {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition"}
    lab.api.create(head | {"metadata": {"name": f"{plural}.{group}"}, "spec": spec})

    def is_served():
        listed = unless_gone(lab.api.request, "GET", f"/apis/{group}/{version}/{plural}")
        is_discovered = any(item.plural == plural for item in lab.api.discover())
        return listed and is_discovered and lab.api.find("apiservices", f"{version}.{group}")

    lab.wait_for(is_served, f"the resource {plural}.{group}")


def herd(name, replicas=1, **options):
    return manifests.deployment(name, replicas, **options) | {"apiVersion": f"{GROUP}/v1", "kind": "Herd"}


class HerdOperator:
    """Use it as a context manager."""

    def __init__(self, lab):
        self._lab, self._api = lab, lab.api

    def __enter__(self):
        define(self._lab, GROUP, "Herd", "herds")
        self._herds = Mirror(self._api, "herds", self._lab.errors)
        self._worker = Worker("herds", self._lab.errors)
        self._worker.soon(self._tick)
        return self

    def __exit__(self, *exception):
        self._worker.stop()
        self._herds.stop()

    def _tick(self):
        for item in self._herds.all():
            name, namespace, uid = (item["metadata"][key] for key in ("name", "namespace", "uid"))
            alive = [pod for pod in self._lab.pods(name, namespace) if not (is_terminating(pod) or is_finished(pod))]
            owner = {"apiVersion": item["apiVersion"], "kind": "Herd", "name": name, "uid": uid, "controller": True}
            template = item["spec"]["template"]
            metadata = template["metadata"] | {"generateName": f"{name}-", "namespace": namespace}
            metadata["ownerReferences"] = [owner]
            for _ in range(item["spec"]["replicas"] - len(alive)):
                self._api.create({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": template["spec"]})
        self._worker.later(TICK_SECONDS, self._tick)
