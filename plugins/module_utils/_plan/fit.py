"""Whether each workload has somewhere to go. "No" takes a proof; a packing that merely fails is "unknown"."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from .._kube.snapshot import WorkloadId
from .._workloads.classify import Method
from .bounds import Bounds
from .demand import Demand, as_it_is
from .handover import Handover
from .loads import loads_after
from .model import Fit, NodeLoad, Scenario
from .movers import Mover
from .node_rules import Refusal
from .scheduler import Nodes, SimulatedScheduler
from .search import cannot_be_packed
from .slots import csi_drivers

# Agents put these on a node once it runs, so a predicted node cannot have them.
_DISCOVERED_LABELS = ("feature.node.kubernetes.io/", "nvidia.com/", "amd.com/", "intel.feature.", "kubevirt.io/")
# GKE's only ranks the nodes differently. It is every pod's on Autopilot, and under the profile of that name.
_PLAIN_SCHEDULERS = ("default-scheduler", "gke.io/optimize-utilization-scheduler")
_PACKING = "whether it fits depends on the order in which the scheduler places pods"
_NO_PACKING = Refusal("resources", "no arrangement of the pods that move has room for them all")


@dataclass(frozen=True)
class Answer:
    fit: Fit
    code: str = ""
    detail: str = ""


@dataclass
class Outcome:
    answers: dict[WorkloadId, Answer] = field(default_factory=dict)
    no_overlap: dict[WorkloadId, Refusal] = field(default_factory=dict)
    """Those whose new pod cannot start while the old one runs."""
    unplaced: dict[WorkloadId, int] = field(default_factory=dict)
    """How many pods of each found no node in the packing."""
    after: list[NodeLoad] = field(default_factory=list)


def _unknown(detail: str) -> Answer:
    return Answer("unknown", "fit_unknown", detail)


def _no(refusal: Refusal) -> Answer:
    return Answer("no", refusal.rule, refusal.detail)


def _other_scheduler(demand: Demand) -> str:
    name = demand.spec.get("schedulerName")
    return f"it is placed by the scheduler {name}" if name and name not in _PLAIN_SCHEDULERS else ""


def _further_limits(demand: Demand) -> str:
    """These can only narrow the choice of nodes."""
    if demand.spec.get("schedulingGates"):
        return "it has scheduling gates"
    return "it claims devices through dynamic resource allocation" if demand.spec.get("resourceClaims") else ""


def simulate(scenario: Scenario, nodes: Nodes, movers: Sequence[Mover]) -> Outcome:
    return _Simulation(scenario, nodes, movers).run()


class _Simulation:
    def __init__(self, scenario: Scenario, nodes: Nodes, movers: Sequence[Mover]) -> None:
        self._scenario, self._nodes = scenario, nodes
        snapshot = scenario.snapshot
        self._largest = {
            name: max((slot.capacity.get(name, 0) for slot in nodes.open), default=0) or 1 for name in ("cpu", "memory")
        }
        self._movers = sorted(movers, key=self._urgency)
        self._new = [demand for mover in movers for demand in mover.new]
        self._handovers = {mover: Handover(mover, snapshot) for mover in movers if mover.new[0].minds_other_pods}
        moving = {demand.workload for demand in self._new}
        pending = [
            demand
            for demand in (as_it_is(pod, snapshot) for pod in snapshot.pods_on("") if not pod.terminating)
            if demand.workload not in moving and not demand.workload.startswith("DaemonSet ")
            if not (_other_scheduler(demand) or _further_limits(demand))
        ]
        old = [demand for handover in self._handovers.values() for demand in handover.old]
        self._scheduler = SimulatedScheduler(scenario, nodes, [*self._new, *pending], old)
        for demand in pending:  # They take their room as soon as it exists, before anything moves.
            self._scheduler.place(demand)
        self._outcome = Outcome()
        self._preempting: dict[tuple[object, ...], bool] = {}

    def run(self) -> Outcome:
        outcome, scheduler = self._outcome, self._scheduler
        self._pack(self._movers)
        outcome.after = loads_after(self._scenario, self._nodes, set(self._new))
        failed = {mover: demand for mover in self._movers if (demand := mover.unplaced)}
        for mover, demand in failed.items():
            outcome.unplaced[mover.classified.workload.id] = len(mover.new) - len(mover.placed)
            if scheduler.growth_helps(demand):
                self._answer(mover, Answer("unknown", "needs_growth", scheduler.why_not(demand).detail))
        for mover, handover in self._handovers.items():
            if mover in failed:
                continue
            if refusal := handover.against_surge(scheduler):
                outcome.no_overlap[mover.classified.workload.id] = refusal
            if refusal and (refusal := handover.against_eviction(scheduler)):
                self._answer(mover, _no(refusal))
            elif self._is_evicted(mover) and (refusal := handover.in_some_order(scheduler, surge=False)):
                self._answer(mover, _unknown(f"in some orders of its pods, {refusal.detail}"))
        tight = not self._nodes.fresh and self._is_tight()
        if failed or tight or any(demand.ports for demand in self._new):
            self._unpack(self._movers)
            self._look_closer(failed, tight)
        for mover in self._movers:
            self._doubt(mover)
            self._answer(mover, self._reservation(mover))
        return outcome

    def _answer(self, mover: Mover, answer: Answer) -> None:
        self._outcome.answers.setdefault(mover.classified.workload.id, answer)

    def _is_evicted(self, mover: Mover) -> bool:
        return mover.classified.method is not Method.SURGE or mover.classified.workload.id in self._outcome.no_overlap

    def _is_answered(self, mover: Mover) -> bool:
        return mover.classified.workload.id in self._outcome.answers

    def _doubt(self, mover: Mover) -> None:
        """Any scheduler obeys a pod's selectors, but what else it does cannot be known."""
        first = mover.new[0]
        if not self._nodes.candidates(first).slots:
            return
        if reason := _other_scheduler(first):
            self._outcome.answers[mover.classified.workload.id] = _unknown(reason)
        elif reason := _further_limits(first):
            self._answer(mover, _unknown(reason))

    def _size(self, demand: Demand) -> float:
        return max(demand.requests.get(name, 0) / largest for name, largest in self._largest.items())

    def _urgency(self, mover: Mover) -> tuple[float, ...]:
        first = mover.new[0]
        choices = len(self._nodes.candidates(first).slots)
        return (-first.priority, choices, not (first.ports or first.minds_other_pods), -self._size(first))

    def _pack(self, movers: Sequence[Mover]) -> None:
        self._nodes.forget_order()
        hopeless: set[tuple[object, ...]] = set()
        while movers:
            for mover in movers:
                self._place(mover, hopeless)
            # A pod that seeks another can follow once that one is placed.
            waiting = [mover for mover in movers if mover.unplaced and mover.new[0].required("podAffinity")]
            movers = waiting if len(waiting) < len(movers) else []

    def _place(self, mover: Mover, hopeless: set[tuple[object, ...]]) -> None:
        """`hopeless` holds the sizes that a set of nodes has no gap for, which spares looking again."""
        for demand in mover.new:
            if demand in mover.placed:
                continue
            candidates = self._nodes.candidates(demand)
            size = (candidates, *demand.requests.items())
            if size in hopeless:
                return
            if not (slot := self._scheduler.place(demand)):
                if all(slot.lacks(demand) for slot in candidates.slots):
                    hopeless.add(size)
                return
            mover.placed[demand] = slot

    def _unpack(self, movers: Sequence[Mover]) -> None:
        for mover in movers:
            while mover.placed:
                self._scheduler.remove(*mover.placed.popitem())

    def _is_tight(self) -> bool:
        """Whether some pod would have found no gap, had it come last."""
        placed = (demand for mover in self._movers for demand in mover.placed)
        kinds = {(self._nodes.candidates(demand), *demand.requests.items()): demand for demand in placed}
        return any(
            all(slot.lacks(demand) for slot in self._nodes.candidates(demand).slots) for demand in kinds.values()
        )

    def _look_closer(self, failed: dict[Mover, Demand], tight: bool) -> None:
        bounds = Bounds(self._scheduler, self._new)
        self._nodes.forget_order()
        unproven = []
        for mover, demand in failed.items():
            if not self._is_answered(mover):
                if refusal := self._fails_alone(mover) or bounds.shortage(demand):
                    self._answer(mover, self._proven(demand, refusal))
                else:
                    unproven.append(mover)
        rest = [demand for mover in self._movers if not self._is_answered(mover) for demand in mover.new]
        hopeless = bool(unproven) and cannot_be_packed(self._nodes, rest)
        for mover in unproven:
            self._answer(mover, self._proven(failed[mover], _NO_PACKING) if hopeless else _unknown(_PACKING))
        for mover in self._movers:
            if mover.new[0].ports and not self._nodes.fresh and bounds.port_race(mover.new):
                self._answer(mover, _unknown("other pods that move may take its host port on the nodes that it needs"))
        if tight:
            others = [mover for mover in self._movers if mover not in failed]
            self._pack(sorted(others, key=lambda mover: self._size(mover.new[0])))
            for mover in others:
                if mover.unplaced:
                    self._answer(mover, _unknown(_PACKING))

    def _fails_alone(self, mover: Mover) -> Refusal | None:
        self._place(mover, set())
        demand = mover.unplaced
        refusal = self._scheduler.why_not(demand) if demand else None
        self._unpack([mover])
        if demand and refusal and refusal.rule == "pod_affinity":
            others = (other.new[0] for other in self._movers if other is not mover)
            return None if self._scheduler.topology.seeks(demand, others) else refusal
        return refusal

    def _proven(self, demand: Demand, refusal: Refusal) -> Answer:
        if refusal.key.startswith(_DISCOVERED_LABELS) and any(slot.predicted for slot in self._nodes.destination):
            return _unknown(f"it needs the label {refusal.key}, which a node gets only once it runs")
        if refusal.rule == "resources" and self._can_preempt(demand):
            return _unknown("it fits only if the scheduler preempts pods of lower priority")
        return _no(refusal)

    def _can_preempt(self, demand: Demand) -> bool:
        if demand.spec.get("preemptionPolicy") == "Never":
            return False
        kind = (self._nodes.candidates(demand), demand.priority, *demand.requests.items())
        if kind not in self._preempting:
            self._preempting[kind] = self._has_victims(demand)
        return self._preempting[kind]

    def _has_victims(self, demand: Demand) -> bool:
        for slot in self._nodes.candidates(demand).slots:
            lower = [
                pod for pod in slot.pods if pod.priority < demand.priority and not pod.workload.startswith("DaemonSet ")
            ]
            if lower and all(
                amount <= slot.free(name) + sum(pod.requests.get(name, 0) for pod in lower)
                for name, amount in demand.requests.items()
            ):
                return True
        return False

    def _reservation(self, mover: Mover) -> Answer:
        """What keeps a workload that was placed from being sure to run."""
        first, snapshot = mover.new[0], self._scenario.snapshot
        slots = self._nodes.candidates(first).slots
        if not slots:
            return _no(self._scheduler.why_not(first))
        if all(not slot.capacity for slot in slots):
            return Answer("unknown")  # One finding about the nodes says why.
        for resource in first.requests:
            if "/" in resource and not any(slot.capacity.get(resource) for slot in slots):
                return _unknown(f"it needs {resource}, which a node reports only once it runs")
        for driver, _unused in first.attachments:
            registered = (csi_drivers(snapshot, slot.node.name) for slot in slots)
            if all(found is not None and all(item["name"] != driver for item in found) for found in registered):
                return _unknown(f"no node that it could use has the volume driver {driver} yet")
        old = self._nodes.slots[mover.old[0].node].node.labels.get("kubernetes.io/arch")
        likely = self._nodes.likely(first)
        if old and all(slot.node.labels.get("kubernetes.io/arch", old) != old for slot in likely):
            new = likely[0].node.labels["kubernetes.io/arch"]
            return _unknown(f"it moves from {old} to {new}, and its images may not be built for that")
        return Answer("fits")
