"""What a drain has seen and done. All of it may be lost: a new run rebuilds what safety needs from the cluster."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from .._kube.objects import Pod
from .._kube.snapshot import SCALED_KINDS, Snapshot, Workload, WorkloadId
from .._workloads.behaviour import CORDON_TAINT
from .._workloads.classify import ignores
from .._workloads.timing import start_seconds
from .answers import Refusal
from .app_memory import AppMemory

if TYPE_CHECKING:
    from .moves import Wait


@dataclass
class Memory:
    began: float | None = None
    """When an earlier run started on these nodes, if one did."""
    baseline: dict[WorkloadId, int] = field(default_factory=dict)
    """Pods that served before the first write, where that is on record."""

    since: float = 0.0
    """When this run, or that one, took its first look."""
    floors: dict[WorkloadId, int] = field(default_factory=dict)
    starts: dict[WorkloadId, float] = field(default_factory=dict)
    """How long the pods on the nodes took to start."""
    ready_at: dict[str, float] = field(default_factory=dict)
    withdrawn_at: dict[str, float] = field(default_factory=dict)
    """When each withdrawn pod was first seen to have left its Services' endpoints."""
    seen: dict[str, WorkloadId] = field(default_factory=dict)
    """Every pod met on the nodes."""
    original: set[str] | None = None
    """The pods that were on the nodes at the first look."""
    returns: Counter[WorkloadId] = field(default_factory=Counter)

    going: dict[str, float] = field(default_factory=dict)
    """Pods to count as evicted, and until when: for ever once accepted, a moment longer after a lost reply."""
    detaching: dict[str, float] = field(default_factory=dict)
    busy: set[WorkloadId] = field(default_factory=set)
    """Workloads with a command or a restart under way."""
    busy_budgets: set[str] = field(default_factory=set)
    spent: dict[str, str] = field(default_factory=dict)
    """For each budget, the version that our last eviction has made stale."""
    refusals: dict[str, Refusal] = field(default_factory=dict)
    failed_commands: dict[WorkloadId, Refusal] = field(default_factory=dict)
    creation_refusals: dict[WorkloadId, str] = field(default_factory=dict)
    """Why a controller cannot create a pod, where only its events say so."""
    restarts: dict[str, int] = field(default_factory=dict)
    prepared: dict[str, float] = field(default_factory=dict)
    restarted: set[str] = field(default_factory=set)
    touched: set[WorkloadId] = field(default_factory=set)
    verified: set[WorkloadId] = field(default_factory=set)
    parked: set[WorkloadId] = field(default_factory=set)
    """Workloads with a pod that can start again only when its node is back."""
    awaited_images: dict[WorkloadId, Wait] = field(default_factory=dict)
    """Workloads that stay until the nodes have their images."""
    apps: AppMemory = field(default_factory=AppMemory)

    def observe(self, snapshot: Snapshot, nodes: Collection[str], now: float) -> None:
        first_look = self.original is None
        self.since = self.since or self.began or now
        ready_at, withdrawn_at = {}, {}
        for workload in snapshot.workloads.values():
            for pod in workload.pods:
                if self.restarts.get(pod.uid, 0) != pod.restarts:  # A quick one may never show as unready.
                    self.restarts[pod.uid] = pod.restarts
                    self.ready_at.pop(pod.uid, None)
                if pod.ready:
                    # Our own clock wherever we saw it happen: a node's may be off, and gives whole seconds.
                    ready_at[pod.uid] = self.ready_at.get(pod.uid, min(pod.ready_since + 1, now) if first_look else now)
                if pod.withdrawn and not _is_lingering_endpoint(pod, snapshot):
                    withdrawn_at[pod.uid] = self.withdrawn_at.get(pod.uid, now)
                if pod.node in nodes and pod.uid not in self.seen:
                    self.seen[pod.uid] = workload.id
                    if workload.id not in self.starts:
                        self.starts[workload.id] = start_seconds(workload) or 0.0
                    self.returns[workload.id] += workload.id in self.touched and _passes_cordons(pod, workload)
            self._observe_floor(workload)
        self.ready_at, self.withdrawn_at = ready_at, withdrawn_at
        if first_look:
            self.original = set(self.seen)

    def _observe_floor(self, workload: Workload) -> None:
        stored = [pod.detachment.floor for pod in workload.pods if pod.detachment]
        if stored:
            self.touched.add(workload.id)
        if workload.id not in self.floors:
            self.floors[workload.id] = max(stored) if stored else self._first_floor(workload)
        elif (
            workload.id.kind in SCALED_KINDS and not stored and not any(p.uid in self.detaching for p in workload.pods)
        ):
            self.floors[workload.id] = max(self.floors[workload.id], min(workload.serving, workload.desired))

    def _first_floor(self, workload: Workload) -> int:
        if workload.id in self.baseline:
            return max(self.baseline[workload.id], min(workload.serving, workload.desired))
        if self.began is None:
            return workload.serving
        # What is missing may be a pod that the earlier run evicted; only older trouble lowers the floor.
        broken = sum(not pod.ready and not pod.terminating and pod.created < self.began - 1 for pod in workload.pods)
        return workload.desired - broken

    def floor(self, workload: Workload) -> int:
        """How many pods must be available before the next one goes."""
        cap = workload.desired if workload.id.kind in SCALED_KINDS else math.inf
        return int(min(self.floors.get(workload.id, 0), cap))

    def is_going(self, pod: Pod, now: float) -> bool:
        return pod.terminating or self.going.get(pod.uid, 0) > now

    def is_detached(self, pod: Pod, now: float) -> bool:
        return pod.detachment is not None or self.detaching.get(pod.uid, 0) > now


def _is_lingering_endpoint(pod: Pod, snapshot: Snapshot) -> bool:
    """Whether a Service that its withdrawal took it from has yet to drop it."""
    left = snapshot.services_matching(
        pod.namespace, {**pod.labels, **(pod.detachment.labels if pod.detachment else {})}
    )
    kept = snapshot.services_of(pod)
    return any(pod.uid in snapshot.ready_endpoints.get(item.key, ()) for item in left if item not in kept)


def _passes_cordons(pod: Pod, workload: Workload) -> bool:
    """Any other new pod only came in before its node was cordoned."""
    template = workload.owner.template.get("spec", {}) if workload.owner else None
    return template is None or "nodeName" in template or ignores(pod, CORDON_TAINT)
