"""What a drain has seen of the apps that have a profile."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from .._kube import kinds
from .._kube.objects import Pod
from .._kube.snapshot import Snapshot, Workload, WorkloadId
from .._workloads.app_status import read_status
from .._workloads.policy import Policy
from .._workloads.profiles import Profile


@dataclass
class AppMemory:
    nodes: Collection[str] = ()
    """All that are being emptied, whatever the batch."""
    cordoned_at: dict[str, float] = field(default_factory=dict)
    leaders: dict[WorkloadId, frozenset[str]] = field(default_factory=dict)
    """The pods that led when a command last asked."""
    understood: set[WorkloadId] = field(default_factory=set)
    """Their status could be read once, so it is bad news if it no longer can."""
    was_whole: set[WorkloadId] = field(default_factory=set)
    joined: set[str] = field(default_factory=set)
    """Pods that have been in step at some time."""

    def observe(
        self, snapshot: Snapshot, nodes: Collection[str], met: Iterable[WorkloadId], policy: Policy, now: float
    ) -> None:
        self.nodes = nodes
        cordoned = (name for name in nodes if (node := snapshot.get(kinds.NODES, name)) and node.cordoned)
        self.cordoned_at = {name: self.cordoned_at.get(name, now) for name in cordoned}
        for workload in filter(None, map(snapshot.workloads.get, set(met))):
            if profile := policy.rule_for(workload).app:
                reading = read_status(profile, workload, snapshot)
                if not reading.unknown:
                    self.understood.add(workload.id)
                outside = outsiders(profile, workload)
                self.joined.update(pod.uid for pod in workload.pods if pod.ready and pod not in outside)
                if not (reading.unwell or outside):
                    self.was_whole.add(workload.id)

    def strays(self, profile: Profile, workload: Workload) -> list[Pod]:
        """Ready pods that others are in step without. Not those that an election has just put out of step."""
        outside = outsiders(profile, workload)
        return [pod for pod in outside if pod.uid not in self.joined] if len(outside) < workload.serving else []

    def leads(self, pod: Pod, profile: Profile, workload: Workload) -> bool:
        return bool(profile.leader and profile.leader(pod)) or pod.uid in self.leaders.get(workload.id, ())


def outsiders(profile: Profile, workload: Workload) -> list[Pod]:
    """Ready pods that have not joined the app."""
    live = [pod for pod in workload.pods if not pod.terminating]
    return [pod for pod in live if pod.ready and profile.joined and not profile.joined(pod, live)]
