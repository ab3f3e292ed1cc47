"""A stand-in for the controller of Argo Rollouts, over real ReplicaSets.

Like the real one, it writes a revision's hash into the Services that a Rollout names, gives its observed generation as
a string, and calls a Rollout that lacks a pod Progressing. An edit of the template starts a release, which here
pauses for ever with one new pod.
"""

import hashlib
import json

from lab import manifests
from lab.custom_owner import define
from lab.objects import merged
from lab.waiting import Worker

GROUP, VERSION, HASH = "argoproj.io", "v1alpha1", "rollouts-pod-template-hash"
TICK_SECONDS = 0.3
SCALE = {"specReplicasPath": ".spec.replicas", "statusReplicasPath": ".status.replicas"}


def rollout(name, replicas=1, *, strategy=None, selector=None, **options):
    spec = {"strategy": strategy or {"canary": {}}, "selector": {"matchLabels": selector or {}}}
    manifest = manifests.deployment(name, replicas, labels=selector, spec=spec, **options)
    return manifest | {"apiVersion": f"{GROUP}/{VERSION}", "kind": "Rollout"}


class Rollouts:
    """Use it as a context manager."""

    def __init__(self, lab):
        self._lab, self._api = lab, lab.api

    def __enter__(self):
        define(self._lab, GROUP, "Rollout", "rollouts", VERSION, subresources={"status": {}, "scale": SCALE})
        self._worker = Worker("rollouts", self._lab.errors)
        self._worker.soon(self._tick)
        return self

    def __exit__(self, *exception):
        self._worker.stop()

    def wait_for(self, phase, *names):
        def phases():
            return {name: self._api.get("rollouts", name).get("status", {}).get("phase") for name in names}

        self._lab.wait_for(lambda: set(phases().values()) == {phase}, lambda: f"{phases()} to be {phase}")

    def _tick(self):
        replica_sets = self._api.list("replicasets", "default")
        for item in self._api.list("rollouts", "default"):
            self._sync(item, [each for each in replica_sets if each["metadata"]["labels"]["app"] == _name(item)])
        self._worker.later(TICK_SECONDS, self._tick)

    def _sync(self, item, own):
        status, (strategy,) = item.get("status", {}), item["spec"]["strategy"].values()
        current = hashlib.sha256(json.dumps(item["spec"]["template"], sort_keys=True).encode()).hexdigest()[:8]
        stable = status.get("stableRS", current)
        if not any(each["metadata"]["labels"][HASH] == current for each in own):
            self._api.create(replica_set(item, current, item["spec"]["replicas"] if current == stable else 1))
            return
        roles = {"activeService": stable, "stableService": stable, "previewService": current, "canaryService": current}
        for role in roles.keys() & strategy.keys():
            if self._api.get("services", strategy[role])["spec"]["selector"].get(HASH) != roles[role]:
                self._api.patch("services", strategy[role], {"spec": {"selector": {HASH: roles[role]}}})
        is_whole = all(each["status"].get("availableReplicas") == each["spec"]["replicas"] for each in own)
        is_paused = current != stable and (is_whole or status["phase"] == "Paused")
        phase = "Paused" if is_paused else "Healthy" if is_whole else "Progressing"
        new = {"phase": phase, "stableRS": stable, "observedGeneration": str(item["metadata"]["generation"])}
        if new != status:
            self._api.patch("rollouts", _name(item), {"status": new}, subresource="status")


def _name(item):
    return item["metadata"]["name"]


def replica_set(item, revision, replicas):
    owner = {"apiVersion": item["apiVersion"], "kind": "Rollout", "name": _name(item), "uid": item["metadata"]["uid"]}
    metadata = {
        "name": f"{_name(item)}-{revision}",
        "labels": {"app": _name(item), HASH: revision},
        "ownerReferences": [owner | {"controller": True}],
    }
    own = {"selector": {"matchLabels": {HASH: revision}}, "template": {"metadata": {"labels": {HASH: revision}}}}
    spec = merged({key: item["spec"][key] for key in own}, own) | {"replicas": replicas}
    return {"apiVersion": "apps/v1", "kind": "ReplicaSet", "metadata": metadata, "spec": spec}
