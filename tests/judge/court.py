"""A control plane with the scheduler alone. This file plays the controllers and the drain, with none of their code."""

import contextlib
import itertools
import threading

from ansible_collections.bluegreen.nodepool.plugins.module_utils._kube.client import KubeClient
from ansible_collections.bluegreen.nodepool.plugins.module_utils._kube.connection import connection_from
from ansible_collections.bluegreen.nodepool.plugins.module_utils._run import Run
from lab import manifests
from lab.control_plane import ControlPlane
from lab.mirror import Mirror
from lab.objects import ZONE, merged, node_of
from lab.processes import Processes

HASH = "pod-template-hash"
CORDON = {"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}
_MADE = ("pods", "replicasets", "deployments", "statefulsets", "daemonsets", "nodes", "csinodes")


@contextlib.contextmanager
def control_plane(thrifty=False):
    with contextlib.closing(Processes()) as processes:
        plane = ControlPlane(processes, thrifty=thrifty)
        plane.start()
        plane.stop_controller_manager()
        with contextlib.closing(plane.api):
            yield plane


def reference(owner):
    identity = {"name": owner["metadata"]["name"], "uid": owner["metadata"]["uid"]}
    return [{"apiVersion": "apps/v1", "kind": owner["kind"], "controller": True, **identity}]


def refusal_of(pod):
    conditions = pod.get("status", {}).get("conditions", [])
    return next((item["message"] for item in conditions if item.get("reason") == "Unschedulable"), None)


class Court:
    def __init__(self, plane):
        self.api = plane.api
        connection = connection_from({"kubeconfig": str(plane.write_kubeconfig())}, set())
        self.kube = KubeClient(connection, Run(read_only=True))
        self._changed = threading.Condition()
        self._pods = Mirror(self.api, "pods", [], self._notify)
        self._numbers = itertools.count()
        self._volumes = []

    def close(self):
        self._pods.stop()

    def clear(self):
        for resource in _MADE:
            options = {"gracePeriodSeconds": 0, "propagationPolicy": "Background"}
            self.api.request("DELETE", self.api.path(resource, None, "default"), options)
        while self._volumes:
            name = self._volumes.pop()
            for resource in ("persistentvolumeclaims", "persistentvolumes"):
                self.api.delete(resource, name)
                self.api.patch(resource, name, {"metadata": {"finalizers": None}})

    def add_nodes(self, nodes, daemon):
        for node in nodes:
            self.api.create(node.manifest())
            self.api.patch("nodes", node.name, {"spec": {"taints": node.taints}})  # Admission adds not-ready.
            if node.attach_limit:
                self.api.create(node.csi_node())
            if daemon:
                self.api.create(merged(self._pod(daemon), {"spec": {"nodeName": node.name}}))

    def cordon(self, nodes):
        for node in nodes:
            self.api.patch("nodes", node.name, {"spec": {"unschedulable": True, "taints": [CORDON]}})

    def catch_up(self, node):
        """Return once the scheduler has seen every change to nodes, which reach it in order."""
        label = {"seen": str(next(self._numbers))}
        self.api.patch("nodes", node.name, {"metadata": {"labels": label}})
        probe = manifests.pod("probe", cpu="0", memory="0", node_selector=label, tolerations=[{"operator": "Exists"}])
        while True:
            (answer,) = self.schedule([probe])
            self.remove(answer)
            if node_of(answer):
                return

    def create_owner(self, app):
        """Return what controls the app's pods."""
        spec = {"selector": {"matchLabels": {"app": app.name}}, "template": app.template()}
        spec |= {} if app.kind == "DaemonSet" else {"replicas": app.replicas}
        manifest = {"apiVersion": "apps/v1", "kind": app.kind, "metadata": {"name": app.name}, "spec": spec}
        if app.kind != "Deployment":
            return self.api.create(manifest)
        deployment = self.api.create(merged(manifest, {"spec": {"strategy": {"rollingUpdate": {"maxSurge": 1}}}}))
        metadata = {"ownerReferences": reference(deployment)}
        return self.api.create(merged(manifest, {"kind": "ReplicaSet", "metadata": metadata}))

    def pods_for(self, app, owner):
        pods = [self._pod(owner) for _ in range(app.replicas)]
        for pod, zone in zip(pods, app.volume_zones, strict=False):
            claim = {"claimName": self._volume(zone, app.zone_by_label)}
            pod["spec"] = {**pod["spec"], "volumes": [{"name": "data", "persistentVolumeClaim": claim}]}
        return pods

    def schedule(self, pods):
        """Create these pods, and return them once each is bound or refused."""
        named = (merged(pod, {"metadata": {"name": f"pod-{next(self._numbers)}"}}) for pod in pods)
        uids = [self.api.create(pod)["metadata"]["uid"] for pod in named]

        def answered():
            found = [self._pods.get(uid) for uid in uids]
            return all(pod and (node_of(pod) or refusal_of(pod)) for pod in found)

        with self._changed:
            assert self._changed.wait_for(answered, 240), "the scheduler did not answer"
        return [self._pods.get(uid) for uid in uids]

    def remove(self, pod):
        self.api.delete("pods", pod["metadata"]["name"], grace=0)

    def detach(self, pod):
        self.api.patch("pods", pod["metadata"]["name"], {"metadata": {"labels": {HASH: None}}})

    def _pod(self, owner):
        template = owner["spec"]["template"]
        labels = template["metadata"]["labels"] | ({HASH: "first"} if owner["kind"] == "ReplicaSet" else {})
        metadata = {"name": f"pod-{next(self._numbers)}", "labels": labels, "ownerReferences": reference(owner)}
        return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": template["spec"]}

    def _volume(self, zone, by_label):
        name = f"volume-{next(self._numbers)}"
        volume = manifests.volume(name, zone=None if by_label else zone)
        self.api.create(merged(volume, {"metadata": {"labels": {ZONE: zone} if by_label else {}}}))
        bound = {"metadata": {"annotations": {"pv.kubernetes.io/bind-completed": "yes"}}}
        self.api.create(merged(manifests.claim(name, volume=name), bound))
        self._volumes.append(name)
        return name

    def _notify(self, pod, gone):
        with self._changed:
            self._changed.notify_all()
