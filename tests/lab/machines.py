"""The one seam through which stand-ins and tests add and remove nodes."""

import itertools
from dataclasses import dataclass

from lab.api import unless_gone
from lab.binaries import KUBERNETES_VERSION
from lab.manifests import IMAGE
from lab.objects import HOSTNAME, ZONE, is_ready, merged, timestamp
from lab.waiting import wait_for

NOT_READY_TAINTS = ("node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable")


@dataclass
class Machine:
    name: str
    address: str
    labels: dict
    alive: bool = True


class Machines:
    """Machines whose kubelets are simulated. `lab.real.RealMachines` has real ones."""

    def __init__(self, lab):
        self._lab, self._api = lab, lab.api
        self._machines = {}
        self._numbers = itertools.count(10)
        self.ended = []  # (name, the pods that it held) for each machine that was destroyed

    def __contains__(self, name):
        return name in self._machines

    def __getitem__(self, name):
        return self._machines[name]

    def get(self, name):
        return self._machines.get(name)

    def names(self):
        return sorted(self._machines)

    def add(
        self,
        name,
        labels=None,
        taints=(),
        *,
        cpu="4",
        memory="16Gi",
        zone=None,
        arch="amd64",
        provider_id=None,
        address=None,
        annotations=None,
        unschedulable=False,
        pods=110,
        resources=None,
        version=None,
        ready=True,
        overrides=None,
    ):
        """Register a Node, without waiting. With `ready=False` it stays NotReady until `revive`."""
        labels = {HOSTNAME: name, "kubernetes.io/os": "linux", "kubernetes.io/arch": arch, **(labels or {})}
        labels |= {ZONE: zone} if zone else {}
        machine = Machine(name, address or self._address_for(name), labels, alive=ready)
        capacity = {"cpu": str(cpu), "memory": str(memory), "pods": str(pods), "ephemeral-storage": "100Gi"}
        capacity |= resources or {}
        version = "v" + (version or KUBERNETES_VERSION).removeprefix("v")
        node = {
            "apiVersion": "v1",
            "kind": "Node",
            "metadata": {"name": name, "labels": labels, "annotations": annotations or {}},
            "spec": {"taints": list(taints), "unschedulable": unschedulable, "providerID": provider_id},
            "status": {
                "capacity": capacity,
                "allocatable": capacity,
                "addresses": [
                    {"type": "InternalIP", "address": machine.address},
                    {"type": "Hostname", "address": name},
                ],
                "nodeInfo": {"kubeletVersion": version, "architecture": arch, "operatingSystem": "linux"},
                "images": [{"names": [IMAGE], "sizeBytes": 2**24 + sum(arch.encode())}],
                "conditions": [ready_condition("True" if ready else "False")],
            },
        }
        self._boot(machine, merged(node, overrides))
        return machine

    def adopt(self, node):
        """Give a kubelet to a Node that a controller has made."""
        name = node["metadata"]["name"]
        self._machines[name] = Machine(name, self._address_for(name), node["metadata"]["labels"])
        addresses = [{"type": "InternalIP", "address": self._machines[name].address}]
        status = {"addresses": addresses, "nodeInfo": {"kubeletVersion": f"v{KUBERNETES_VERSION}"}}
        unless_gone(self._api.patch, "nodes", name, {"status": status}, subresource="status")
        self.revive(name)

    def add_pool(self, pool, size, labels=None, **options):
        """Add `POOL-1`, `POOL-2`... labelled `pool=POOL`, for tests that need no provider, and wait for them."""
        names = [f"{pool}-{number}" for number in range(1, size + 1)]
        for name in names:
            self.add(name, {"pool": pool, **(labels or {})}, **options)
        self.wait_ready(*names)
        return names

    def wait_ready(self, *names):
        """Wait until the nodes are Ready and have lost the taint that every new node gets."""

        def usable():
            nodes = (node for node in self._api.list("nodes") if is_ready(node))
            return {
                node["metadata"]["name"]
                for node in nodes
                if not any(taint["key"] in NOT_READY_TAINTS for taint in node["spec"].get("taints", []))
            }

        wait_for(lambda: usable() >= set(names), f"nodes {', '.join(names)} to be Ready")

    def remove(self, name, *, keep_node=False):
        """Destroy a machine and whatever still runs on it. `keep_node` leaves its Node behind, NotReady."""
        pods = self._pods_on(name)
        if machine := self._machines.pop(name, None):
            self.ended.append((name, pods))
            self._lab.referee.node_removed(pods)
            self._destroy(machine)
        if keep_node:
            self._set_ready(name, "Unknown")
        else:
            self._api.delete("nodes", name)
        for pod in self._pods_on(name):
            metadata = pod["metadata"]
            self._api.delete("pods", metadata["name"], metadata["namespace"], grace=0, uid=metadata["uid"])
        self._lab.volumes.node_removed(name)

    def fail(self, name):
        """Make a node dead: NotReady, its pods unready, and none of them ever finishes terminating."""
        self._machines[name].alive = False
        self._set_ready(name, "Unknown")
        self._lab.kubelets.node_changed(name)

    def revive(self, name):
        self._machines[name].alive = True
        self._set_ready(name, "True")
        self._lab.kubelets.node_changed(name)

    def reboot(self, name):
        """Come back with a new boot ID."""
        status = {"nodeInfo": {"bootID": f"boot-{next(self._numbers)}"}}
        self._api.patch("nodes", name, {"status": status}, subresource="status")
        self.revive(name)

    def reset(self):
        self.ended.clear()
        for name in self.names():
            self._destroy(self._machines.pop(name))

    def _address_for(self, name):
        return "10.10.{}.{}".format(*divmod(next(self._numbers) % 65536, 256))

    def _boot(self, machine, node):
        self._api.create(node)
        self._machines[machine.name] = machine
        self._lab.kubelets.node_changed(machine.name)

    def _destroy(self, machine):
        machine.alive = False

    def _pods_on(self, name):
        return self._api.list("pods", fields=f"spec.nodeName={name}")

    def _set_ready(self, name, status):
        patch = {"status": {"conditions": [ready_condition(status)]}}
        unless_gone(self._api.patch, "nodes", name, patch, subresource="status", kind="strategic")


def ready_condition(status):
    reason = {"True": "KubeletReady", "False": "KubeletNotReady", "Unknown": "NodeStatusUnknown"}[status]
    now = timestamp()
    return {"type": "Ready", "status": status, "reason": reason, "lastHeartbeatTime": now, "lastTransitionTime": now}
