"""One workload's pods, counted the way the decision needs them."""

from __future__ import annotations

from .._kube import kinds
from .._kube.objects import Pod
from .._kube.snapshot import Snapshot
from .._workloads.balancers import has_timed_out
from .._workloads.classify import Classified, Method, needs_no_second_pod
from .._workloads.rollouts import revisions
from .._workloads.timing import replacement_seconds
from .memory import Memory


class WorkloadStatus:
    def __init__(self, item: Classified, snapshot: Snapshot, memory: Memory, now: float) -> None:
        self.item = item
        self.id = item.workload.id
        self._refusal = memory.creation_refusals.get(self.id)
        self.start = memory.starts.get(self.id, 0.0)
        self.floor = 0 if item.method is Method.END else memory.floor(item.workload)
        if item.floor_limit is not None:
            self.floor = min(self.floor, item.floor_limit)
        self.live = [pod for pod in item.workload.pods if not memory.is_going(pod, now)]
        self.going = [pod for pod in item.leaving if memory.is_going(pod, now)]
        self.to_move = sorted((pod for pod in item.leaving if not memory.is_going(pod, now)), key=_leaving_order)
        self.detached = [pod for pod in self.live if memory.is_detached(pod, now)]
        self.serving = sum(pod.ready for pod in self.live)
        self._not_yet = {pod.uid: why for pod in self.live if (why := _unavailable(pod, item, snapshot, memory, now))}
        self._revisions = revisions(item.workload, snapshot)
        self.available = {pod.uid for pod in self.live} - self._not_yet.keys()

    @property
    def starting(self) -> int:
        """The pods that this drain has caused to start and that do not serve yet."""
        there = len(self.available) if self.item.stateful else self.serving
        return max(0, self.floor + len(self.detached) - there)

    @property
    def shrinking(self) -> bool:
        return self.item.method is not Method.END and len(self.live) - len(self.detached) > self.item.workload.desired

    @property
    def seconds_left(self) -> float:
        """Roughly, to start the longest chains first."""
        if not self.to_move:
            return 0.0
        rounds = len(self.to_move) / (max(self.item.max_surge, 1) if self.item.method is Method.SURGE else 1)
        return rounds * (replacement_seconds(self.to_move[0], self.start, self.item.stateful) + self.item.settle)

    @property
    def has_successors(self) -> bool:
        """Whether each detached pod's successor is available. An old pod's own health says nothing of that."""
        unready = sum(pod.uid not in self.available for pod in self.to_move if pod not in self.detached)
        return len(self.available - {pod.uid for pod in self.detached}) >= max(1, self.floor - unready)

    def is_short(self, memory: Memory) -> bool:
        """Whether this drain still owes it a pod."""
        is_awaited = self.id in memory.touched and self.id not in memory.parked
        return is_awaited and len(self.available) < self.floor and not needs_no_second_pod(self.item.workload)

    def available_without(self, pod: Pod) -> int:
        """None, if it is the last of its revision."""
        if pod.ready and any(
            pod in own and not any(other.uid in self.available for other in own if other is not pod)
            for own in self._revisions
        ):
            return 0
        return len(self.available) - (pod.uid in self.available)

    def note_eviction(self, pod: Pod) -> None:
        """So that the rest of this decision counts it as gone."""
        self.available.discard(pod.uid)
        self.detached = [other for other in self.detached if other is not pod]
        self.going.append(pod)

    def shortfall(self) -> str:
        """Why more pods are not available."""
        waited_for = [pod for pod in self.live if pod.uid in self._not_yet and pod not in self.detached]
        if waited_for:
            pod = max(waited_for, key=lambda pod: (bool(pod.unschedulable or pod.waiting_reason), pod.created))
            return f"{self.id} awaits {pod.name}, which {self._not_yet[pod.uid]}"
        owner = self.item.workload.owner
        failure = (owner and owner.condition("ReplicaFailure").get("message")) or self._refusal
        return f"{self.id} awaits a new pod" + (f", which cannot be created: {failure}" if failure else "")


def ordinal(pod: Pod) -> int:
    suffix = pod.name.rpartition("-")[2]
    return int(suffix) if suffix.isdecimal() and not pod.detachment and "pod-template-hash" not in pod.labels else 0


def _leaving_order(pod: Pod) -> tuple[bool, int, str, str]:
    """Pods that serve nobody go first, then from the highest ordinal."""
    return pod.ready, -ordinal(pod), pod.node, pod.name


def _unavailable(pod: Pod, item: Classified, snapshot: Snapshot, memory: Memory, now: float) -> str:
    node = snapshot.get(kinds.NODES, pod.node)
    if pod.node and not (node and node.ready):  # First, since the pod's own status is then out of date.
        return f"is on {pod.node}, which is {'not Ready' if node else 'gone'}"
    if not pod.ready:
        if pod.unschedulable:
            return f"cannot be scheduled: {pod.unschedulable}"
        return f"is not Ready ({pod.waiting_reason})" if pod.waiting_reason else "is not Ready yet"
    if pod.withdrawn:
        return "has left its Services"
    if pod.uid in (memory.original or ()):
        return ""
    if has_timed_out(pod) and pod.ready_since > memory.since - 1:  # An older one is in the floor.
        return "is Ready only since its load balancer's gate timed out; mend the health check, then delete it"
    for service in snapshot.services_of(pod):
        if pod.uid not in snapshot.ready_endpoints.get(service.key, ()):
            return f"is not yet an endpoint of Service {service.key}"
    if now < memory.ready_at.get(pod.uid, now) + item.settle:
        return f"must stay Ready for {item.settle:g}s"
    return ""
