"""The machines of the lab's infrastructure provider, which serves the stand-in and the real manager alike."""

import threading

from lab.mirror import Mirror
from lab.standins.base import MachineType
from lab.waiting import Worker

MACHINE_TYPES = {"m.large": MachineType("2", "8Gi"), "m.2xlarge": MachineType("8", "32Gi")}
UNINITIALIZED = {"key": "node.cluster.x-k8s.io/uninitialized", "effect": "NoSchedule"}


class Cloud:
    def __init__(self, lab):
        self._lab = lab
        self.out_of_stock = set()  # machine types
        self.holds_deletions = False

    def obstacle(self, infrastructure):
        wanted = infrastructure.get("instanceType")
        return None if wanted in MACHINE_TYPES.keys() - self.out_of_stock else f"no capacity for {wanted}"

    def boot(self, machine, infrastructure, bootstrap):
        """Return its provider ID. Its Node is not named after it, and has no label of its pool."""
        name, size = node_name(machine["metadata"]["name"]), MACHINE_TYPES[infrastructure["instanceType"]]
        registration = bootstrap.get("joinConfiguration", {}).get("nodeRegistration", {})
        arguments = registration.get("kubeletExtraArgs", {})
        if isinstance(arguments, list):
            arguments = {item["name"]: item["value"] for item in arguments}
        labels = dict(pair.split("=") for pair in arguments.get("node-labels", "").split(",") if pair)
        if name not in self._lab.machines:
            self._lab.machines.add(
                name,
                labels | {"node.kubernetes.io/instance-type": infrastructure["instanceType"]},
                [*registration.get("taints", []), UNINITIALIZED],
                cpu=size.cpu,
                memory=size.memory,
                zone=machine["spec"].get("failureDomain", "zone-a"),
                provider_id=f"lab:///{name}",
                version=machine["spec"].get("version"),
            )
        return f"lab:///{name}"

    def destroy(self, machine_name):
        """The Node is Cluster API's to delete."""
        if node_name(machine_name) in self._lab.machines:
            self._lab.machines.remove(node_name(machine_name), keep_node=True)


def node_name(machine_name):
    return f"vm-{machine_name}"


class Loop:
    """Calls `reconcile` after each change of these resources, and once a second."""

    def __init__(self, api, errors, resources, reconcile):
        self._reconcile, self._changed, self._idle = reconcile, threading.Event(), 0
        self._mirrors = [Mirror(api, resource, errors, lambda *_: self._changed.set()) for resource in resources]
        self._worker = Worker("cluster-api", errors)
        self._worker.soon(self._tick)

    def _tick(self):
        self._idle += 1
        if self._changed.is_set() or self._idle >= 10:
            self._changed.clear()
            self._reconcile()
            self._idle = 0
        self._worker.later(0.1, self._tick)

    def stop(self):
        self._worker.stop()
        for mirror in self._mirrors:
            mirror.stop()
