"""Whose turn it is in an app that has a profile: one pod at a time, only while the app is whole, the leader last."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from .._kube.objects import Budget, Pod
from .._kube.snapshot import Snapshot
from .._workloads.app_status import Reading, read_status, resource_name
from .._workloads.classify import UNPROBED_SETTLE, Classified, Method, classify, stays
from .._workloads.policy import Policy
from .._workloads.profiles import Profile
from .app_memory import outsiders
from .commands import PREPARED_FOR, filled
from .memory import Memory
from .moves import Decision, Wait, WaitState
from .status import WorkloadStatus

OPERATOR_HEAD_START = 120.0
"""After the cordon, before we do what an operator that goes first would have done."""

Objection = tuple[WaitState, str] | None


def with_followers(item: Classified, snapshot: Snapshot, policy: Policy, memory: Memory, now: float) -> Classified:
    """A leader whose batch has come takes along those of later batches, or it would have nobody to hand over to."""
    profile, workload = item.rule.app, item.workload
    if not (profile and any(memory.apps.leads(pod, profile, workload) for pod in item.leaving)):
        return item
    later = (pod for pod in workload.pods if pod.node in memory.apps.nodes and pod not in item.leaving)
    followers = [
        pod for pod in later if not (memory.apps.leads(pod, profile, workload) or stays(pod, snapshot, policy))
    ]
    return classify(workload, [*item.leaving, *followers], snapshot, policy, now) if followers else item


class Turns:
    """Adds its waits to the decision. An app may be several workloads, as Elasticsearch's node sets are."""

    def __init__(
        self, statuses: Sequence[WorkloadStatus], snapshot: Snapshot, memory: Memory, now: float, decision: Decision
    ) -> None:
        self._snapshot, self._memory, self._now, self._decision = snapshot, memory, now, decision
        self._apps: dict[tuple[str, ...], list[WorkloadStatus]] = defaultdict(list)
        for status in statuses:
            if profile := _profile(status):
                self._apps[_app_key(status, profile)].append(status)

    def admitted(self, status: WorkloadStatus, pods: list[Pod]) -> list[Pod]:
        """Those of these pods that may go, as far as the app is concerned. One that serves nobody always may."""
        if not (profile := _profile(status)) or self._is_lone(status, profile):
            return pods
        if not (serving := [pod for pod in pods if pod.ready]):
            return pods
        first, wait = self._first(status, profile, serving)
        if held := tuple(pod for pod in serving if wait or pod not in first):
            state, reason = wait or (WaitState.QUEUED, f"{status.id} moves its followers first")
            self._decision.waits.append(Wait(state, reason, held))
        return [pod for pod in pods if pod not in held]

    def _first(self, status: WorkloadStatus, profile: Profile, serving: list[Pod]) -> tuple[list[Pod], Objection]:
        """Those whose turn is next, and why it has not come."""
        followers = [pod for pod in serving if not self._leads(status, pod)]
        # A Ready pod that has never joined serves nobody either, and may need a new node to recover.
        strays = [pod for pod in self._memory.apps.strays(profile, status.item.workload) if pod in followers]
        return strays or followers or serving, (
            self._operator_goes_first(status, profile, serving)
            or self._busy(status, profile)
            or self._unwell(status, profile, strays)
            or self._closed_budget(status, profile, serving[0])
            or (None if followers else self._leader_stays(status, profile, serving[0]))
        )

    def holds_end(self, status: WorkloadStatus) -> bool:
        """Whether an app that was whole has yet to be so again, after its last pod."""
        profile = _profile(status)
        if not profile or status.id not in self._memory.apps.was_whole:
            return False
        if wait := self._awaits_person(status, profile) or (
            None if status.is_short(self._memory) or status.going else self._unwell(status, profile, [])
        ):
            self._decision.waits.append(Wait(*wait))
        return wait is not None

    def is_for_its_operator(self, status: WorkloadStatus, pod: Pod) -> bool:
        """Whether to ask the operator for the restart. A budget that never opens is a webhook's to get past."""
        profile = _profile(status)
        if not (profile and profile.restart_annotation and pod.ready) or self._is_lone(status, profile):
            return False
        is_open = all(budget.allowed > 0 for budget in self._snapshot.budgets_of(pod))
        return is_open and self._reading(status, profile).is_operated

    def _app(self, status: WorkloadStatus, profile: Profile) -> list[WorkloadStatus]:
        return self._apps[_app_key(status, profile)]

    def _is_lone(self, status: WorkloadStatus, profile: Profile) -> bool:
        return status.item.gap and len(self._app(status, profile)) == 1

    def _reading(self, status: WorkloadStatus, profile: Profile) -> Reading:
        return read_status(profile, status.item.workload, self._snapshot)

    def _leads(self, status: WorkloadStatus, pod: Pod) -> bool:
        profile = _profile(status)
        return bool(profile and self._memory.apps.leads(pod, profile, status.item.workload))

    def _busy(self, status: WorkloadStatus, profile: Profile) -> Objection:
        memory = self._memory
        for other in self._app(status, profile):
            if wait := self._awaits_person(other, profile):
                return wait
            if other.going or (len(other.available) < other.floor and other.id not in memory.parked - {status.id}):
                return WaitState.MOVING, other.shortfall()
            if asked := [pod for pod in other.live if pod.annotations.get(profile.restart_annotation) == "true"]:
                return WaitState.HELD, f"{asked[0].key} awaits its operator, which restarts it once that is safe"
            is_prepared = any(memory.prepared.get(pod.uid, 0) > self._now - PREPARED_FOR for pod in other.to_move)
            has_move = any(move.status is other for move in self._decision.moves)
            if other is not status and (is_prepared or has_move or other.id in memory.busy):
                return WaitState.QUEUED, f"{status.id} takes turns with {other.id}"
        return None

    def _awaits_person(self, status: WorkloadStatus, profile: Profile) -> Objection:
        if not profile.advice or status.id not in self._memory.touched:
            return None
        started = [pod for pod in status.live if pod.phase == "Running" and pod.uid not in self._memory.seen]
        late = [pod for pod in started if not pod.ready or pod in outsiders(profile, status.item.workload)]
        if not late or not (late[0].ready or len(status.available) < status.floor):
            return None
        advice = filled(profile.advice, {"NODEPOOL_NAMESPACE": late[0].namespace, "NODEPOOL_POD": late[0].name})
        return WaitState.HELD, f"{late[0].key} has started and does not serve; {advice}"

    def _unwell(self, status: WorkloadStatus, profile: Profile, strays: list[Pod]) -> Objection:
        memory, reading = self._memory, self._reading(status, profile)
        if waited_for := [pod for pod in outsiders(profile, status.item.workload) if pod not in strays]:
            return WaitState.HELD, f"{status.id} awaits {waited_for[0].name}, which is Ready but has not caught up"
        if not strays and (why := reading.unwell or (status.id in memory.apps.understood and reading.unknown)):
            return WaitState.HELD, f"{status.id} is not whole: {why}"
        settle = max(profile.settle, UNPROBED_SETTLE if reading.unknown else 0.0)
        for pod in (pod for other in self._app(status, profile) for pod in other.live if pod.ready):
            if pod.uid not in memory.seen and self._now < memory.ready_at.get(pod.uid, self._now) + settle:
                return WaitState.MOVING, f"{status.id} awaits {pod.name}, which must stay Ready for {settle:g}s"
        return None

    def _closed_budget(self, status: WorkloadStatus, profile: Profile, pod: Pod) -> Objection:
        """An eviction could get through as it opens, and so pass the operator by."""
        budgets = self._snapshot.budgets_of(pod) if profile.restart_annotation else ()
        closed = [budget for budget in budgets if not budget.allowed and not _never_opens(budget)]
        return (WaitState.HELD, closed[0].summary) if closed and self._reading(status, profile).is_operated else None

    def _has_operator(self, status: WorkloadStatus, profile: Profile, leader: Pod) -> bool:
        """A budget for the leader alone shows one too."""
        budgets = self._snapshot.budgets_of(leader)
        is_guarded = any(_never_opens(budget) and budget.status.get("expectedPods") == 1 for budget in budgets)
        return len(status.item.workload.pods) > 1 and (is_guarded or self._reading(status, profile).is_operated)

    def _operator_goes_first(self, status: WorkloadStatus, profile: Profile, serving: list[Pod]) -> Objection:
        """At the cordon it deletes a follower of its own choice, and we might take the last other one just then."""
        if profile.operator_hands_over != "first" or not profile.leader:
            return None
        pods = (pod for pod in status.item.workload.pods if pod.node in self._memory.apps.nodes)
        leader = next(filter(profile.leader, pods), None)
        if not (leader and self._has_operator(status, profile, leader)):
            return None
        cordoned_at = self._memory.apps.cordoned_at.get(leader.node, self._now)
        if _can_hand_over(status, profile) and self._now > cordoned_at + OPERATOR_HEAD_START:
            return None
        if leader.node not in self._memory.apps.cordoned_at and leader not in serving:
            # A held pod's node is cordoned even under taint_first.
            self._decision.waits.append(Wait(WaitState.HELD, _awaits_operator(status, leader), (leader,)))
        return WaitState.HELD, _awaits_operator(status, leader)

    def _leader_stays(self, status: WorkloadStatus, profile: Profile, leader: Pod) -> Objection:
        for other in self._app(status, profile):
            # One of a later tier waits for this one.
            if other.item.tier <= status.item.tier and any(not self._leads(other, pod) for pod in other.to_move):
                return WaitState.QUEUED, f"{leader.key} leads, and moves after its followers"
        is_operators = profile.operator_hands_over and not _can_hand_over(status, profile)
        if is_operators and self._has_operator(status, profile, leader):
            return WaitState.HELD, _awaits_operator(status, leader)
        return None


def _profile(status: WorkloadStatus) -> Profile | None:
    """None too where the user has consented to pods that find no place, since it will never be whole."""
    item = status.item
    return item.rule.app if item.method in (Method.EVICT, Method.SURGE) and item.floor_limit is None else None


def _app_key(status: WorkloadStatus, profile: Profile) -> tuple[str, ...]:
    item = status.item
    if profile.resource_label:
        return status.id.namespace, profile.resource, resource_name(profile, item.workload)
    return status.id.namespace, profile.name, item.rule.match if item.rule.profile else status.id.name


def _never_opens(budget: Budget) -> bool:
    return bool(budget.status.get("desiredHealthy", 0) >= budget.status.get("expectedPods", 0))


def _can_hand_over(status: WorkloadStatus, profile: Profile) -> bool:
    return bool(profile.client or profile.hand_over or status.item.rule.before_evict)


def _awaits_operator(status: WorkloadStatus, leader: Pod) -> str:
    return f"{status.id} awaits its operator's switchover from {leader.name}; if none comes, switch over by hand"
