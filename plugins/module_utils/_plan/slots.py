"""Nodes as they will be during the drain, and the room that is left on each."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterator

from .._kube import kinds
from .._kube.objects import HOSTNAME_LABEL, Node
from .._kube.quantities import amounts, format_amount
from .._kube.snapshot import Snapshot
from .._values import Json
from .._workloads.behaviour import CORDON_TAINT
from .._workloads.classify import DRAIN_TAINT_KEYS
from .demand import Demand, Port, ports_clash
from .model import Scenario
from .node_rules import Refusal, node_refusal

# The DaemonSet controller adds these to every pod it makes.
_DAEMON_TOLERATIONS = [
    {"key": f"node.kubernetes.io/{name}", "operator": "Exists"}
    for name in ("not-ready", "unreachable", "disk-pressure", "memory-pressure", "pid-pressure", "unschedulable")
]


_PASSING_TAINTS = ("node.kubernetes.io/", *DRAIN_TAINT_KEYS)


class Slot:
    def __init__(self, node: Node, is_open: bool, predicted: bool, attach_limits: dict[str, int]) -> None:
        self.node = node
        self.open = is_open
        self.predicted = predicted
        self.capacity = amounts(node.status.get("allocatable"))
        self.used: Counter[str] = Counter()
        self.pods: dict[Demand, None] = {}
        self.on_release: set[Callable[[Slot], None]] = set()
        """Called once, when a pod next leaves."""
        self._attach_limits = attach_limits
        self._ports: list[Port] = []
        self._attached: Counter[tuple[str, str]] = Counter()

    def knows(self, resource: str) -> bool:
        """What a node that is not up yet leaves out is unknown, not absent."""
        return resource in self.capacity or not (self.predicted or not self.capacity)

    def free(self, resource: str) -> float:
        return self.capacity.get(resource, 0) - self.used[resource] if self.knows(resource) else math.inf

    @property
    def load(self) -> float:
        """The scheduler prefers the node where this is least."""
        shares = (self.used[name] / self.capacity[name] for name in ("cpu", "memory") if self.capacity.get(name))
        return sum(shares) + len(self.pods) * 1e-6

    def add(self, demand: Demand) -> None:
        self.pods[demand] = None
        self.used.update(demand.requests)
        self._ports += demand.ports
        if demand.attachments:
            self._attached.update(demand.attachments)

    def remove(self, demand: Demand) -> None:
        del self.pods[demand]
        self.used.subtract(demand.requests)
        for port in demand.ports:
            self._ports.remove(port)
        if demand.attachments:
            self._attached -= Counter(demand.attachments)
        while self.on_release:
            self.on_release.pop()(self)

    def taken_port(self, ports: list[Port]) -> Port | None:
        return next((port for port in ports for other in self._ports if ports_clash(port, other)), None)

    def attachments_left(self, driver: str) -> float:
        return self._attach_limits.get(driver, math.inf) - sum(name == driver for name, _unused in self._attached)

    def lacks(self, demand: Demand) -> str:
        """The first resource that is short."""
        for resource, amount in demand.requests.items():
            if amount > self.free(resource):
                return resource
        return ""

    def refusal(self, demand: Demand) -> Refusal | None:
        if port := self.taken_port(demand.ports):
            return Refusal("host_port", f"host port {port[1]}/{port[0]} is taken on every node that it could use")
        for driver, number in Counter(item[0] for item in demand.attachments if item not in self._attached).items():
            if number > self.attachments_left(driver):
                return Refusal("volume_limit", f"no node that it could use can attach more volumes of {driver}", driver)
        if resource := self.lacks(demand):
            if resource == "pods":
                return Refusal("resources", "every node that it could use is at its limit of pods", resource)
            amount = format_amount(resource, demand.requests[resource])
            return Refusal("resources", f"no node that it could use has {amount} {resource} free", resource)
        return None


def settled(node: Node) -> Node:
    """Without a cordon, our taint, or a taint that goes by itself."""
    passing = (*_PASSING_TAINTS, *node.startup_taints)
    return _with_taints(node, [taint for taint in node.taints if not taint["key"].startswith(passing)])


def _with_taints(node: Node, taints: list[Json]) -> Node:
    return node if taints == node.taints else Node({**node.raw, "spec": {**node.spec, "taints": taints}})


def make_slots(scenario: Scenario) -> dict[str, Slot]:
    snapshot = scenario.snapshot
    nodes = {node.name: node for node in (*snapshot.nodes, *scenario.arriving)}
    slots = {}
    for name, node in nodes.items():
        starting = name in scenario.destination and node.condition("Ready").get("status") != "Unknown"
        closed = name in scenario.leaving or node.cordoned
        is_open = (node.ready or starting) and not closed and not node.being_removed
        passing = {CORDON_TAINT["key"], *(node.startup_taints if is_open else ())}
        taints = [taint for taint in node.taints if taint["key"] not in passing] + [CORDON_TAINT] * closed
        predicted = snapshot.get(kinds.NODES, name) is None
        limits = {
            driver["name"]: driver["allocatable"]["count"]
            for driver in csi_drivers(snapshot, name) or ()
            if "count" in (driver.get("allocatable") or {})
        }
        slots[name] = Slot(_with_taints(node, taints), is_open, predicted, limits)
    return slots


def csi_drivers(snapshot: Snapshot, node: str) -> list[Json] | None:
    registration = snapshot.get(kinds.CSI_NODES, node)
    return (registration.spec.get("drivers") or []) if registration else None


def daemons(snapshot: Snapshot) -> Iterator[Demand]:
    """The pod that each DaemonSet would start on a new node."""
    samples = {
        identity.key: item.pods[0] for identity, item in snapshot.workloads.items() if identity.kind == "DaemonSet"
    }
    for daemon_set in snapshot.all(kinds.DAEMON_SETS):
        if daemon_set.terminating:
            continue
        spec = dict(daemon_set.template["spec"])
        spec["tolerations"] = [*(spec.get("tolerations") or ()), *_DAEMON_TOLERATIONS]
        if sample := samples.get(daemon_set.key):
            admitted = ("containers", "initContainers", "overhead", "priority")
            spec.update({key: sample.spec[key] for key in admitted if key in sample.spec})
        labels = daemon_set.template["metadata"].get("labels") or {}
        yield Demand(f"DaemonSet {daemon_set.key}", daemon_set.namespace, labels, spec)


def fresh_slots(scenario: Scenario, slots: dict[str, Slot], daemon_pods: list[Demand]) -> list[Slot]:
    """One of each kind of node that the autoscaler could add, with its DaemonSet pods."""
    fresh: dict[tuple[tuple[str, str], ...], Slot] = {}
    for name in sorted((scenario.destination or scenario.leaving) & slots.keys()) if scenario.can_grow else ():
        model = slots[name]
        labels = {**model.node.labels, HOSTNAME_LABEL: "a new node"}
        if (kind := tuple(sorted(labels.items()))) not in fresh:
            taints = [taint for taint in model.node.taints if not taint["key"].startswith(_PASSING_TAINTS)]
            node = Node(
                {**model.node.raw, "metadata": {"name": "a new node", "labels": labels}, "spec": {"taints": taints}}
            )
            fresh[kind] = slot = Slot(node, True, model.predicted, {})
            for daemon in daemon_pods:
                if not node_refusal(daemon, node):
                    slot.add(daemon)
    return list(fresh.values())
