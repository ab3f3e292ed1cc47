"""The pods that each workload needs placed."""

from __future__ import annotations

from dataclasses import dataclass, field

from .._kube.objects import Pod
from .._workloads.classify import Classified, Method, waits_for_its_node
from .demand import Demand, replacement
from .model import Scenario
from .slots import Slot


@dataclass(eq=False)
class Mover:
    classified: Classified
    old: list[Pod]
    new: list[Demand]
    """One for each of `old`."""
    placed: dict[Demand, Slot] = field(default_factory=dict)

    @property
    def unplaced(self) -> Demand | None:
        return next((demand for demand in self.new if demand not in self.placed), None)


def is_evicted(item: Classified, pod: Pod, scenario: Scenario) -> bool:
    """False for a pod that the drain leaves to finish."""
    return not any(
        obstacle.code == "running_job" and not obstacle.lifted(scenario.policy.consents, item.workload, pod)
        for obstacle in item.obstacles[pod.uid]
    )


def mover_of(item: Classified, scenario: Scenario) -> Mover | None:
    workload, snapshot = item.workload, scenario.snapshot
    if item.method is Method.END or (workload.owner and workload.owner.terminating):
        return None
    old = [
        pod
        for pod in sorted(item.leaving, key=lambda pod: (pod.terminating, pod.detachment is not None))
        if is_evicted(item, pod, scenario) and not waits_for_its_node(pod, snapshot, scenario.policy)
    ]
    # Successors that an earlier run or a rollout has started need no second place.
    settled = sum(bool(pod.node) and pod.node not in scenario.leaving and not pod.terminating for pod in workload.pods)
    old = old[: max(0, workload.desired - settled)]
    return Mover(item, old, [replacement(pod, workload, snapshot) for pod in old]) if old else None
