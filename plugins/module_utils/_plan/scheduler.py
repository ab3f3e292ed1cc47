"""A small scheduler: it puts pods on nodes and takes them off again."""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from .._kube import kinds
from .._workloads.classify import stays
from .demand import Demand, as_it_is
from .line import Line
from .model import Scenario
from .node_rules import RULES, Refusal, node_refusal, volume_places, volume_terms
from .slots import Slot, daemons, fresh_slots
from .topology import Topology

NO_NODES = Refusal("no_nodes", "no other node is Ready and schedulable")


@dataclass(eq=False)
class Candidates:
    """The open nodes that a pod's selectors, tolerations and volumes admit."""

    slots: list[Slot]
    members: frozenset[Slot]
    line: Line | None = None


class Nodes:
    """What can be said of the nodes before any pod is placed."""

    def __init__(self, scenario: Scenario, slots: dict[str, Slot]) -> None:
        self.slots = slots
        self.open = [slot for slot in slots.values() if slot.open]
        self.destination = [slot for slot in self.open if slot.node.name in scenario.destination] or self.open
        self.daemons = list(daemons(scenario.snapshot))
        self.fresh = fresh_slots(scenario, slots, self.daemons)
        self._candidates: dict[tuple[object, ...], Candidates] = {}
        self._by_members: dict[frozenset[Slot], Candidates] = {}
        self._likely: dict[Candidates, list[Slot]] = {}

    def candidates(self, demand: Demand) -> Candidates:
        volumes = frozenset(json.dumps([volume_terms(item), volume_places(item)]) for item in demand.volumes)
        identity = (demand.node_rules, demand.spec.get("nodeName"), volumes)
        if identity not in self._candidates:
            slots = [slot for slot in self.open if not node_refusal(demand, slot.node)]
            members = frozenset(slots)
            self._candidates[identity] = self._by_members.setdefault(members, Candidates(slots, members))
        return self._candidates[identity]

    def likely(self, demand: Demand) -> list[Slot]:
        """Its candidates in the destination, or else all of them."""
        admitted = self.candidates(demand)
        if admitted not in self._likely:
            self._likely[admitted] = [slot for slot in self.destination if slot in admitted.members] or admitted.slots
        return self._likely[admitted]

    def forget_order(self) -> None:
        for candidates in self._by_members.values():
            candidates.line = None


class SimulatedScheduler:
    def __init__(self, scenario: Scenario, nodes: Nodes, newcomers: Sequence[Demand], old: Iterable[Demand]) -> None:
        """Starts with all that is in place when the drain begins, less the pods that leave, of which `old` are some."""
        self.nodes = nodes
        snapshot = scenario.snapshot
        residents = [
            (as_it_is(pod, snapshot), slot)
            for name, slot in nodes.slots.items()
            for pod in snapshot.pods_on(name)
            if (stays(pod, snapshot, scenario.policy) if name in scenario.leaving else not pod.terminating)
        ]
        present = {(demand.workload, slot) for demand, slot in residents}
        joining = [slot for slot in nodes.open if slot.predicted or slot.node.name in scenario.destination]
        for daemon in nodes.daemons:
            admitted = nodes.candidates(daemon).members
            missing = (slot for slot in joining if slot in admitted and (daemon.workload, slot) not in present)
            residents += [(replace(daemon), slot) for slot in missing]
        namespaces = {item.name: item.labels for item in snapshot.all(kinds.NAMESPACES)}
        self.topology = Topology(
            [slot.node for slot in nodes.slots.values()],
            scenario.leaving,
            namespaces,
            [*(demand for demand, _unused in residents), *old],
            newcomers,
        )
        for demand, slot in residents:
            self.add(demand, slot)

    def add(self, demand: Demand, slot: Slot) -> None:
        slot.add(demand)
        self.topology.count(demand, slot.node, 1)

    def remove(self, demand: Demand, slot: Slot) -> None:
        slot.remove(demand)
        self.topology.count(demand, slot.node, -1)

    def admits(self, demand: Demand, slot: Slot) -> bool:
        return not (slot.lacks(demand) or self._objection(demand, slot))

    def _objection(self, demand: Demand, slot: Slot) -> Refusal | None:
        """Of a node that has room."""
        own = slot.refusal(demand) if demand.ports or demand.attachments else None
        return own or self.topology.refusal(demand, slot.node)

    def place(self, demand: Demand) -> Slot | None:
        """On the least loaded node that admits it."""
        candidates = self.nodes.candidates(demand)
        candidates.line = candidates.line or Line(candidates.slots)
        if chosen := candidates.line.first(demand, self._objection):
            self.add(demand, chosen)
        return chosen

    def why_not(self, demand: Demand) -> Refusal:
        """The rule that refuses it on the node where it gets furthest, looking first at the destination."""
        if slots := self.nodes.likely(demand):
            refusals = (self.topology.refusal(demand, slot.node) or slot.refusal(demand) for slot in slots)
        else:
            refusals = (node_refusal(demand, slot.node) for slot in self.nodes.destination or self.nodes.fresh)
        found = []
        for refusal in filter(None, refusals):
            if refusal.rule == RULES[-1]:
                return refusal
            found.append(refusal)
        return max(found, key=lambda refusal: RULES.index(refusal.rule), default=NO_NODES)

    def growth_helps(self, demand: Demand) -> bool:
        return any(not node_refusal(demand, slot.node) and self.admits(demand, slot) for slot in self.nodes.fresh)
