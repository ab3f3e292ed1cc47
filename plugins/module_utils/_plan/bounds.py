"""Counting arguments that hold whatever order the scheduler takes pods in."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence

from .._kube.quantities import format_amount
from .demand import Demand, ports_clash
from .node_rules import Refusal
from .scheduler import Candidates, SimulatedScheduler


class Bounds:
    """Ask it while the scheduler holds none of `demands`."""

    def __init__(self, scheduler: SimulatedScheduler, demands: Sequence[Demand]) -> None:
        self._nodes = scheduler.nodes
        self._groups: dict[Candidates, list[Demand]] = defaultdict(list)
        for demand in demands:
            self._groups[self._nodes.candidates(demand)].append(demand)
        self._with_ports = [(item, own) for own, group in self._groups.items() for item in group if item.ports]
        self._sizes: dict[Candidates, dict[str, Counter[int]]] = {}
        self._shortages: dict[tuple[Candidates, str], str] = {}
        self._volume_shortages: dict[tuple[Candidates, str], str] = {}

    def shortage(self, demand: Demand) -> Refusal | None:
        """Proof that the pods confined to this pod's nodes cannot all fit."""
        own = self._nodes.candidates(demand)
        return self._port_shortage(demand, own) or self._other_shortage(demand, own)

    def _port_shortage(self, demand: Demand, own: Candidates) -> Refusal | None:
        confined = [item.ports for item, theirs in self._with_ports if theirs.slots and theirs.members <= own.members]
        # Pods on one address and pods on all addresses all exclude each other.
        for port in sorted(
            {other for ports in confined for other in ports for mine in demand.ports if ports_clash(mine, other)}
        ):
            wanting = sum(port in ports or (*port[:2], "") in ports for ports in confined)
            if wanting > (free := sum(not slot.taken_port([port]) for slot in own.slots)):
                detail = f"{wanting} pods need host port {port[1]}/{port[0]}, which is free on {free} of their nodes"
                return Refusal("host_port", detail)
        return None

    def _other_shortage(self, demand: Demand, own: Candidates) -> Refusal | None:
        for driver in {driver for driver, _unused in demand.attachments}:
            if (own, driver) not in self._volume_shortages:
                self._volume_shortages[own, driver] = self._volume_shortage(driver, own)
            if detail := self._volume_shortages[own, driver]:
                return Refusal("volume_limit", detail, driver)
        for resource in demand.requests:
            if (own, resource) not in self._shortages:
                self._shortages[own, resource] = self._shortage_of(resource, own)
            if detail := self._shortages[own, resource]:
                return Refusal("resources", detail, resource)
        return None

    def port_race(self, demands: Sequence[Demand]) -> bool:
        """Whether other workloads could take this one's host port on so many of its nodes that too few are left."""
        first = demands[0]
        own = self._nodes.candidates(first)
        free = {slot for slot in own.slots if not slot.taken_port(first.ports)}
        rivals = Counter(
            (item.workload, theirs)
            for item, theirs in self._with_ports
            if item.workload != first.workload and any(ports_clash(a, b) for a in first.ports for b in item.ports)
        )
        at_risk = {slot for _unused, theirs in rivals for slot in theirs.members & free}
        taken = sum(min(number, len(theirs.members & free)) for (_unused, theirs), number in rivals.items())
        return bool(rivals) and len(free) - min(taken, len(at_risk)) < len(demands)

    def _confined(self, own: Candidates) -> list[Demand]:
        return [
            item
            for theirs, group in self._groups.items()
            if theirs.slots and theirs.members <= own.members
            for item in group
        ]

    def _volume_shortage(self, driver: str, own: Candidates) -> str:
        volumes = {item for other in self._confined(own) for item in other.attachments if item[0] == driver}
        left = sum(max(0, slot.attachments_left(driver)) for slot in own.slots)
        detail = f"{len(volumes)} volumes of {driver} must move, and the nodes can attach {left} more"
        return detail if len(volumes) > left else ""

    def _shortage_of(self, resource: str, own: Candidates) -> str:
        if not all(slot.knows(resource) for slot in own.slots):
            return ""
        if own not in self._sizes:
            self._sizes[own] = defaultdict(Counter)
            for demand in self._confined(own):
                for name, amount in demand.requests.items():
                    self._sizes[own][name][amount] += 1
        sizes, free = self._sizes[own][resource], Counter(max(0, slot.free(resource)) for slot in own.slots)
        total = sum(size * number for size, number in sizes.items())
        if total > (room := sum(size * number for size, number in free.items())):
            needed, left = format_amount(resource, total), format_amount(resource, room)
            return f"the pods that move need {needed} {resource}, and their nodes have {left} free after DaemonSets"
        pods = 0
        for size in sorted(sizes, reverse=True):
            pods += sizes[size]
            if pods > (places := int(sum(room // size * number for room, number in free.items()))):
                each = format_amount(resource, size)
                return f"{pods} pods need {each} {resource} or more each, and their nodes have gaps for {places}"
        return ""
