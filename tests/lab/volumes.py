"""A simulated CSI driver: it provisions claims of the lab's storage classes and attaches volumes where pods are."""

import hashlib
import threading

from lab import manifests
from lab.api import ApiError, unless_gone
from lab.mirror import Mirror
from lab.objects import ZONE, is_finished, merged, node_of
from lab.waiting import Worker

DETACH_SECONDS = 0.5
CLASSES = [
    {
        "apiVersion": "storage.k8s.io/v1",
        "kind": "StorageClass",
        "metadata": {"name": name},
        "provisioner": manifests.CSI_DRIVER,
        "volumeBindingMode": "WaitForFirstConsumer",
    }
    for name in ("lab", "lab-local")
]


def _claims(pod):
    volumes = (volume for volume in pod["spec"].get("volumes", []) if "persistentVolumeClaim" in volume)
    return {(pod["metadata"]["namespace"], volume["persistentVolumeClaim"]["claimName"]) for volume in volumes}


def _attachment_name(volume, node):
    csi = volume["spec"]["csi"]
    return "csi-" + hashlib.sha256(f"{csi['volumeHandle']}{csi['driver']}{node}".encode()).hexdigest()


class Volumes:
    def __init__(self, lab):
        self._lab, self._api = lab, lab.api
        self._worker = Worker("volumes", lab.errors)
        self._lock = threading.RLock()
        self._attached = {}  # (claim, node): its PersistentVolume
        self._cloud_classes = {}  # name: (what to lay over a machine's volume, whether a machine can attach one)
        self.host_directory = None  # for real nodes: volumes are directories here, which every node sees
        for storage_class in CLASSES:
            self._api.create(storage_class)
        self._claims = Mirror(self._api, "persistentvolumeclaims", lab.errors, self._claim_changed)
        lab.pod_mirror.listeners.append(self._pod_changed)

    def reset(self):
        self._worker.clear()
        with self._lock:
            self._attached.clear()
            self._cloud_classes.clear()

    def add_class(self, name, provision, attaches):
        """Serve a stand-in's StorageClass. Both functions take a machine."""
        self._cloud_classes[name] = provision, attaches

    def stop(self):
        self._claims.stop()
        self._worker.stop()

    def attach(self, pod):
        """Attach a pod's CSI volumes to its node. False while another node holds one that only one node may."""
        node = node_of(pod)
        for claim in _claims(pod):
            with self._lock:
                if (claim, node) in self._attached:
                    continue
                found = self._api.get("persistentvolumeclaims", claim[1], claim[0])
                if not found["spec"].get("volumeName"):
                    return False
                volume = self._api.get("persistentvolumes", found["spec"]["volumeName"])
                if "csi" not in volume["spec"]:
                    continue
                cloud = self._cloud_classes.get(volume["spec"].get("storageClassName"))
                if cloud and not cloud[1](self._lab.machines[node]):
                    return False
                shared = {"ReadWriteMany", "ReadOnlyMany"} & set(volume["spec"]["accessModes"])
                if not shared and any(held == claim for held, _ in self._attached):
                    return False
                self._create_attachment(volume, node)
                self._attached[claim, node] = volume
                self._publish(node)
        return True

    def node_removed(self, node):
        with self._lock:
            for claim in [claim for claim, holder in self._attached if holder == node]:
                self._detach(claim, node)

    def _create_attachment(self, volume, node):
        name, source = _attachment_name(volume, node), {"persistentVolumeName": volume["metadata"]["name"]}
        spec = {"attacher": volume["spec"]["csi"]["driver"], "nodeName": node, "source": source}
        self._ensure(
            {"apiVersion": "storage.k8s.io/v1", "kind": "VolumeAttachment", "metadata": {"name": name}, "spec": spec}
        )
        self._api.patch("volumeattachments", name, {"status": {"attached": True}}, subresource="status")

    def _publish(self, node):
        drivers = [volume["spec"]["csi"] for (_, holder), volume in self._attached.items() if holder == node]
        names = [f"kubernetes.io/csi/{csi['driver']}^{csi['volumeHandle']}" for csi in drivers]
        status = {"volumesInUse": names, "volumesAttached": [{"name": name, "devicePath": ""} for name in names]}
        unless_gone(self._api.patch, "nodes", node, {"status": status}, subresource="status")

    def _pod_changed(self, pod, gone):
        if gone or is_finished(pod):
            delay = float(pod["metadata"].get("annotations", {}).get("lab/detach-seconds", self._lab.detach_seconds))
            for claim in _claims(pod):
                self._worker.later(delay, self._detach_if_unused, claim, node_of(pod))

    def _detach_if_unused(self, claim, node):
        with self._lock:
            pods = (pod for pod in self._lab.pod_mirror.all() if node_of(pod) == node and not is_finished(pod))
            if (claim, node) in self._attached and not any(claim in _claims(pod) for pod in pods):
                self._detach(claim, node)

    def _detach(self, claim, node):
        self._api.delete("volumeattachments", _attachment_name(self._attached[claim, node], node))
        del self._attached[claim, node]
        self._publish(node)

    def _claim_changed(self, claim, gone):
        if not gone and claim["spec"].get("storageClassName") in ("lab", "lab-local", *self._cloud_classes):
            self._worker.soon(self._provision, claim["metadata"]["uid"])

    def _provision(self, uid):
        if not (claim := self._claims.get(uid)) or claim["spec"].get("volumeName"):
            return
        metadata, spec = claim["metadata"], claim["spec"]
        machine = self._lab.machines.get(metadata.get("annotations", {}).get("volume.kubernetes.io/selected-node"))
        if not machine:
            return
        is_local = spec["storageClassName"] == "lab-local"
        place = {"node": machine.name} if is_local else {"zone": machine.labels.get(ZONE)}
        extra = {
            "claimRef": {"namespace": metadata["namespace"], "name": metadata["name"], "uid": uid},
            "storageClassName": spec["storageClassName"],
            "capacity": spec["resources"]["requests"],
            "accessModes": spec["accessModes"],
        }
        if self.host_directory:
            disk = {"driver": "lab/disk", "options": {"path": f"{self.host_directory}/{uid}"}}
            extra |= {"csi": None, "local": None, "flexVolume": disk}
        cloud = self._cloud_classes.get(spec["storageClassName"])
        self._ensure(merged(manifests.volume(f"pvc-{uid}", spec=extra, **place), cloud and cloud[0](machine)))

    def _ensure(self, manifest):
        try:
            self._api.create(manifest)
        except ApiError as error:
            if error.status != 409:
                raise
