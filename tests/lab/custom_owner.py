"""An operator whose custom resource, `Herd`, owns pods directly and replaces each one that goes."""

from lab import manifests
from lab.api import unless_gone
from lab.mirror import Mirror
from lab.objects import is_finished, is_terminating
from lab.waiting import Worker

GROUP = "operator.lab.test"
TICK_SECONDS = 0.2
DEFINITION = {
    "apiVersion": "apiextensions.k8s.io/v1",
    "kind": "CustomResourceDefinition",
    "metadata": {"name": f"herds.{GROUP}"},
    "spec": {
        "group": GROUP,
        "scope": "Namespaced",
        "names": {"kind": "Herd", "plural": "herds"},
        "versions": [
            {
                "name": "v1",
                "served": True,
                "storage": True,
                "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}},
            }
        ],
    },
}


def herd(name, replicas=1, **options):
    return manifests.deployment(name, replicas, **options) | {"apiVersion": f"{GROUP}/v1", "kind": "Herd"}


class HerdOperator:
    """Use it as a context manager."""

    def __init__(self, lab):
        self._lab, self._api = lab, lab.api

    def __enter__(self):
        self._api.create(DEFINITION)
        self._lab.wait_for(lambda: unless_gone(self._api.list, "herds") is not None, "the Herd resource")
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
