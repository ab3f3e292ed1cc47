"""About how long a drain and its gaps will take.

A drain is a row of stages, each of which lasts as long as its slowest workload, or as a limit that they share demands.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import median

from .._kube.objects import Budget, scaled
from .._kube.snapshot import WorkloadId
from .._values import at
from .._workloads.classify import Classified, Method, Tier
from .._workloads.policy import Policy
from .._workloads.timing import REACTION, replacement_seconds, start_seconds, stop_seconds
from .._workloads.withdraw import withdrawal, withdrawal_seconds
from .model import Estimate, Scenario
from .movers import is_evicted
from .pods import is_waited_for

NO_RECORD = "no pod has a record of its start"


@dataclass(frozen=True)
class _Chain:
    """The moves of one workload, round after round."""

    width: int
    """Pods in a round."""
    flight: float
    """How long each takes up a place in flight."""
    rest: float
    """What a round takes besides."""
    tail: float
    """For the last old pod to stop, where no round waits for that."""
    limits: dict[str, int]
    """Those that it shares with other workloads, by name."""

    def seconds(self, pods: int) -> float:
        return math.ceil(pods / self.width) * (self.flight + self.rest) + self.tail


def estimate(scenario: Scenario, policy: Policy, items: Sequence[Classified]) -> Estimate:
    starts = {item.workload.id: start_seconds(item.workload) for item in items if item.method is not Method.END}
    recorded = [seconds for seconds in starts.values() if seconds is not None]
    usual = median(recorded) if recorded else 0.0
    result, chains, batches = Estimate(), {}, _batches(scenario, policy, items)
    stages: dict[object, dict[WorkloadId, int]] = defaultdict(lambda: defaultdict(int))
    for item in items:
        identity, start = item.workload.id, starts.get(item.workload.id, 0.0)
        chains[identity] = chain = _chain(item, usual if start is None else start, scenario, policy)
        if doubt := NO_RECORD if start is None else _doubt(item, scenario):
            result.unknown[identity] = doubt
        if item.gap:
            result.gaps[identity] = None if start is None else chain.flight - item.settle
        stage = _stage(item, scenario)
        for pod in item.leaving:
            stages[batches[pod.node], stage][identity] += is_evicted(item, pod, scenario)
    shares: dict[tuple[WorkloadId, str], float] = defaultdict(float)
    for pods in stages.values():
        seconds, identity, limit = max(_bounds(pods, chains))
        shares[identity, limit] += seconds
    if recorded or not starts:
        pauses = len(set(batches.values())) - len({step for step, _batch in batches.values()})
        result.seconds = sum(shares.values()) + pauses * policy.batch_pause
        result.pace_setter, result.limit = max(shares, key=shares.__getitem__, default=(None, ""))
    return result


def _batches(scenario: Scenario, policy: Policy, items: Sequence[Classified]) -> dict[str, tuple[int, int]]:
    """The step of each node, and its batch within that."""
    step_of = {name: index for index, names in enumerate(scenario.steps) for name in names}
    steps = defaultdict(list)
    for name in sorted({pod.node for item in items for pod in item.leaving}):
        steps[step_of.get(name, -1)].append(name)
    size = policy.batch_size or len(scenario.leaving)
    return {name: (step, index // size) for step, names in steps.items() for index, name in enumerate(names)}


def _stage(item: Classified, scenario: Scenario) -> object:
    """Equal for workloads that move side by side."""
    identity = item.workload.id
    apart = {Tier.GAP: identity.namespace, Tier.ESSENTIAL_WITH_GAP: str(identity)}
    return scenario.turn_of(item), item.tier, apart.get(item.tier)


def _bounds(pods: dict[WorkloadId, int], chains: dict[WorkloadId, _Chain]) -> Iterator[tuple[float, WorkloadId, str]]:
    """The least that a stage can take: by each workload, and by each limit with the workload that uses it most."""
    uses = defaultdict(list)
    for identity, number in pods.items():
        chain = chains[identity]
        yield chain.seconds(number), identity, ""
        for limit in chain.limits.items():
            uses[limit].append((number * chain.flight, identity))
    for (name, places), users in uses.items():
        if len(users) > 1:
            yield sum(seconds for seconds, _user in users) / places, max(users)[1], name


def _chain(item: Classified, start: float, scenario: Scenario, policy: Policy) -> _Chain:
    pod, snapshot = item.leaving[0], scenario.snapshot
    stop, flight = stop_seconds(pod), replacement_seconds(pod, start, item.stateful)
    if item.method is Method.END:
        return _Chain(len(item.leaving), 0.0, 0.0, stop + REACTION, {})
    limits = {"max_in_flight": policy.max_in_flight}
    if item.stateful:
        limits["max_stateful_in_flight"] = policy.max_stateful_in_flight
    if item.method is Method.SURGE:
        away = withdrawal_seconds(item, policy) if withdrawal(pod, item, snapshot, policy).labels else 0.0
        return _Chain(min(item.max_surge, *limits.values()), flight, item.settle + away, stop, limits)
    if item.method is Method.RESTART:
        width, limits = _rollout_width(item), {}
    else:
        budgets = snapshot.budgets_of(pod)
        width = min(_eviction_width(item, budgets), *limits.values())
        limits |= {f"budget {budget.key}": max(budget.allowed, 1) for budget in budgets}
    return _Chain(width, flight + item.settle, 0.0, max(0.0, stop - flight), limits)


def _eviction_width(item: Classified, budgets: Sequence[Budget]) -> int:
    if len(budgets) != 1 or item.rule.has_commands or item.rule.settle or item.rule.app:
        return 1
    return max(1, min(budgets[0].allowed, item.workload.desired - 1))


def _rollout_width(item: Classified) -> int:
    owner, desired = item.workload.owner, item.workload.desired
    if not owner or item.workload.id.kind != "Deployment":
        return 1
    unavailable = at(owner.spec, "strategy.rollingUpdate.maxUnavailable")
    return max(1, desired if unavailable is None else item.max_surge + scaled(unavailable, desired, round_up=False))


def _doubt(item: Classified, scenario: Scenario) -> str:
    if is_waited_for(item, scenario):
        return "the drain waits for it to end"
    return "its own checks say when a pod may go" if item.rule.has_commands or item.rule.app else ""
