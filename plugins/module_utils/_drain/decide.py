"""The decision: from a snapshot and the drain's memory to the next moves. It changes neither, and does no I/O."""

from __future__ import annotations

from collections.abc import Collection
from functools import cached_property
from itertools import product

from .._kube import kinds
from .._kube.objects import Budget, Pod
from .._kube.snapshot import Snapshot, Workload
from .._values import parse_time
from .._workloads.classify import Method, Tier, classify, classify_all, held_volumes, needs_no_second_pod
from .._workloads.cover import peers
from .._workloads.policy import Policy
from .._workloads.withdraw import budgets_to_ask, missed_by, withdrawal, withdrawal_seconds
from .answers import Answer
from .commands import PREPARED_FOR
from .memory import Memory
from .moves import Action, Decision, Move, Wait, WaitState
from .order import needs_beside
from .status import WorkloadStatus, ordinal
from .turns import Turns, with_followers

MAX_RETURNS = 3
CANARIES = 3
_DEAD_NODE_GRACE = 15.0


def decide(snapshot: Snapshot, nodes: Collection[str], policy: Policy, memory: Memory, now: float) -> Decision:
    items = classify_all(snapshot, nodes, policy, now)
    items = [with_followers(item, snapshot, policy, memory, now) for item in items]
    awaited = memory.touched - memory.parked - {item.workload.id for item in items}
    for identity in sorted(awaited):
        if workload := snapshot.workloads.get(identity):
            items.append(classify(workload, [], snapshot, policy, now))
    decider = _Decider([WorkloadStatus(item, snapshot, memory, now) for item in items], snapshot, policy, memory, now)
    for status in sorted(decider.statuses, key=lambda status: (-status.seconds_left, status.id)):
        decider.advance(status)
    for attachment in held_volumes(snapshot, nodes, policy):
        volume, node = attachment.spec["source"].get("persistentVolumeName"), attachment.spec["nodeName"]
        state = WaitState.QUEUED if decider.decision.remaining else WaitState.HELD
        decider.decision.waits.append(Wait(state, f"volume {volume} is still attached to {node}"))
    return decider.decision


def decide_canaries(snapshot: Snapshot, nodes: Collection[str], policy: Policy, memory: Memory, now: float) -> Decision:
    """Successors for a few stateless pods, and no eviction: a trial of the new nodes that can be undone."""
    statuses = [WorkloadStatus(item, snapshot, memory, now) for item in classify_all(snapshot, nodes, policy, now)]
    decider = _Decider(statuses, snapshot, policy, memory, now)
    suitable = [status for status in statuses if status.detached or decider.suits_as_canary(status)]
    # The quickest to start, since all else waits for them.
    suitable.sort(key=lambda item: (not item.detached, item.item.settle + item.start, -item.seconds_left, item.id))
    for status in suitable[: min(CANARIES, policy.max_in_flight)]:
        if not status.detached:
            decider.decision.moves.append(Move(Action.DETACH, status, status.to_move[0]))
        elif status.floor and not status.has_successors:
            decider.wait(WaitState.MOVING, status.shortfall(), *status.detached)
    return decider.decision


class _Decider:
    def __init__(
        self, statuses: list[WorkloadStatus], snapshot: Snapshot, policy: Policy, memory: Memory, now: float
    ) -> None:
        self.statuses = statuses
        self.snapshot = snapshot
        self.policy = policy
        self.memory = memory
        self.now = now
        self.decision = Decision(remaining=sum(len(status.item.leaving) for status in statuses))
        self.in_flight = sum(status.starting for status in statuses)
        self.stateful_in_flight = sum(status.starting for status in statuses if status.item.stateful)
        self.tier = min((status.item.tier for status in statuses if status.item.leaving), default=Tier.ORDINARY)
        self.going = {pod.uid for status in statuses for pod in status.going}
        self.busy_budgets = set(memory.busy_budgets)
        self.turns = Turns(statuses, snapshot, memory, now, self.decision)
        self.gap_namespace: str | None = None
        """The one whose gaps this decision opens."""

    def wait(self, state: WaitState, reason: str, *pods: Pod) -> None:
        self.decision.waits.append(Wait(state, reason, pods))

    def suits_as_canary(self, status: WorkloadStatus) -> bool:
        item = status.item
        plain = item.method is Method.SURGE and not item.stateful and item.tier is Tier.ORDINARY
        plain = plain and item.floor_limit is None and status.id not in self.policy.repinned
        whole = status.serving >= item.workload.desired > 0 and not self.snapshot.rolling_out(item.workload)
        pod = status.to_move[0] if status.to_move else None
        return bool(
            plain and whole and pod and pod.ready and not item.obstacles[pod.uid] and not item.rule.has_commands
        )

    def advance(self, status: WorkloadStatus) -> None:
        item = status.item
        for pod in status.going:
            self._await_end(pod)
        if not status.to_move:
            self._finish(status)
            return
        free = [pod for pod in status.to_move if not self._held(status, pod)]
        if not free or self._commands_hold(status, free):
            return
        free = self.turns.admitted(status, free)
        detached = [pod for pod in free if pod in status.detached]
        attached = [pod for pod in free if pod not in status.detached]
        if status.shrinking and not self.snapshot.rolling_out(item.workload):
            # Its controller is about to delete pods that look available, and does not say which.
            self.wait(WaitState.MOVING, f"{status.id} is scaling down", *free)
            return
        self._evict_detached(status, detached)
        if attached:
            self._move_attached(status, attached)

    def _move_attached(self, status: WorkloadStatus, attached: list[Pod]) -> None:
        item = status.item
        if self.memory.returns[status.id] >= MAX_RETURNS:
            reason = f"new pods of {status.id} keep landing on cordoned nodes; narrow its tolerations or nodeName"
            self.wait(WaitState.HOPELESS, reason, *attached)
        elif (pull := self.memory.awaited_images.get(status.id)) and any(pod.ready for pod in attached):
            self.wait(pull.state, pull.reason, *attached)
        elif item.tier is Tier.GAP and (reason := self._why_no_gap_yet(status)):
            self.wait(WaitState.QUEUED, f"{status.id} has its gap {reason}", *attached)
        elif item.tier > self.tier and item.tier is not Tier.GAP:
            self.wait(WaitState.QUEUED, f"{status.id} leaves after the pods that rely on it", *attached)
        elif self.snapshot.rolling_out(item.workload) and all(pod.ready for pod in attached):
            self.wait(WaitState.HELD, f"{status.id} is in the middle of a rollout; finish or undo that", *attached)
        elif item.method is Method.SURGE:
            self._surge(status, attached)
        elif item.method is Method.RESTART:
            self._restart(status, attached)
        elif item.method is Method.EVICT:
            self._evict_in_turn(status, attached)
        else:
            for pod in attached:
                self._evict(status, pod)

    def _why_no_gap_yet(self, status: WorkloadStatus) -> str:
        """So that it comes back to a quiet cluster. Pods that cannot start without it must not wait for it in turn."""
        if any(_needs_beside(other, status) for other in self._unsettled if other is not status):
            return ""
        if self._unsettled:
            return "once the rest has moved and serves"
        return "" if self.gap_namespace in (None, status.id.namespace) else f"after those of {self.gap_namespace}"

    @cached_property
    def _unsettled(self) -> list[WorkloadStatus]:
        return [
            status
            for status in self.statuses
            if status.is_short(self.memory) or (status.item.leaving and status.item.tier < Tier.GAP)
        ]

    def _await_end(self, pod: Pod) -> None:
        node = self.snapshot.get(kinds.NODES, pod.node)
        due = parse_time(pod.metadata.get("deletionTimestamp")) or self.now
        if node and not node.ready:
            reason = (
                f"{pod.key} cannot end, since {pod.node} is not Ready; once sure that the machine is off, run: "
                f"kubectl taint node {pod.node} node.kubernetes.io/out-of-service=nodeshutdown:NoExecute"
            )
            self.wait(WaitState.HOPELESS if self.now > due + _DEAD_NODE_GRACE else WaitState.HELD, reason, pod)
        elif (finalizers := pod.metadata.get("finalizers")) and self.now > due:
            self.wait(WaitState.HELD, f"{pod.key} is held by the finalizer {', '.join(finalizers)}", pod)
        else:
            self.wait(WaitState.MOVING, f"{pod.key} is stopping", pod)

    def _finish(self, status: WorkloadStatus) -> None:
        """Its last pod has gone or is going: the move ends when the replacement is as good."""
        if status.id not in self.memory.touched or status.id in self.memory.parked or self.turns.holds_end(status):
            return
        if status.is_short(self.memory):
            self.wait(WaitState.MOVING, status.shortfall())
            return
        unchecked = status.item.rule.has_check and status.id not in self.memory.verified
        if unchecked and not status.going and not self._commands_hold(status, []):
            self.decision.moves.append(Move(Action.VERIFY, status))

    def _held(self, status: WorkloadStatus, pod: Pod) -> bool:
        for obstacle in status.item.obstacles[pod.uid]:
            if not obstacle.lifted(self.policy.consents, status.item.workload, pod):
                consent = f" (consent: {obstacle.consent}:{status.id.key})" if obstacle.consent else ""
                state = WaitState.HELD if obstacle.passes else WaitState.HOPELESS
                self.wait(state, f"{pod.key}: {obstacle.cause.rstrip('.')}{consent}", pod)
                return True
        return False

    def _commands_hold(self, status: WorkloadStatus, pods: list[Pod]) -> bool:
        failure = self.memory.failed_commands.get(status.id)
        if failure and (self.now < failure.retry_at or status.id in self.memory.busy):
            self.wait(WaitState.HELD, f"{status.id}: {failure.reason}", *pods)
        elif status.id in self.memory.busy:
            self.wait(
                WaitState.MOVING,
                f"{status.id} awaits {'its command' if status.item.rule.has_commands else 'a write'}",
                *pods,
            )
        else:
            return False
        return True

    def _evict_detached(self, status: WorkloadStatus, detached: list[Pod]) -> None:
        for pod in detached:
            least = max(status.floor, min(pod.ready, status.item.workload.desired))
            budget = missed_by(pod, self.snapshot) if pod.ready else None
            if budget or status.available_without(pod) < least:
                self.wait(WaitState.MOVING, budget.summary if budget else status.shortfall(), pod)
                if pod.withdrawn and pod.ready:  # Another pod has failed, so it is needed again.
                    self.decision.moves.append(Move(Action.RELABEL, status, pod))
                    return
            elif pod.detachment is None or (status.item.rule.has_commands and status.going):
                self.wait(WaitState.QUEUED, f"{pod.key} awaits its turn", pod)
            elif pod.withdrawn and self.now < self.memory.withdrawn_at.get(pod.uid, self.now) + withdrawal_seconds(
                status.item, self.policy
            ):
                self.wait(WaitState.MOVING, f"{pod.key} has left its Services and is finishing its requests", pod)
            elif not pod.withdrawn and (labels := withdrawal(pod, status.item, self.snapshot, self.policy).labels):
                self._withdraw(status, pod, labels)
                return  # One at a time, so that the next decision counts this pod as out.
            else:
                self._evict(status, pod)
                if status.item.rule.has_commands:
                    return

    def _withdraw(self, status: WorkloadStatus, pod: Pod, labels: dict[str, str]) -> None:
        kept = {key: value for key, value in pod.labels.items() if key not in labels}
        budgets = budgets_to_ask(pod, kept, self.snapshot)
        if budgets and self._may_override(status, pod):
            self._evict(status, pod)
        elif budgets and self._still_refused(status, pod, budgets):
            return
        elif any(budget.key in self.busy_budgets for budget in budgets):
            self.wait(WaitState.MOVING, f"{pod.key} awaits its turn at {budgets[0].key}", pod)
        else:
            self.decision.moves.append(Move(Action.RELABEL, status, pod, tuple(budgets), labels))
            self.busy_budgets.update(budget.key for budget in budgets)
            status.available.discard(pod.uid)

    def _surge(self, status: WorkloadStatus, attached: list[Pod]) -> None:
        # One whose eviction is only under way may yet be refused.
        surged = (pod for pod in status.item.workload.pods if self.memory.is_detached(pod, self.now))
        slots = status.item.max_surge - sum(not pod.terminating for pod in surged)
        for index, pod in enumerate(attached):
            spare = not pod.ready and len(status.available) >= status.floor
            if spare and pod.uid not in self.memory.refusals:
                self._evict(status, pod)
            elif self.snapshot.rolling_out(status.item.workload) or not self._is_wanted(pod):
                self.wait(WaitState.HELD, f"{status.id} is in the middle of a rollout; finish or undo that", pod)
            elif pod.ready and slots <= 0:
                self.wait(WaitState.QUEUED, f"{status.id} may surge by {status.item.max_surge}", *attached[index:])
                return
            elif self._take_slot(status, attached[index:]):
                slots -= 1
                self.decision.moves.append(Move(Action.DETACH, status, pod))
            else:
                return

    def _is_wanted(self, pod: Pod) -> bool:
        """False when its ReplicaSet is scaled to zero and about to delete it."""
        is_replica = pod.controller and pod.controller["kind"] == "ReplicaSet"
        replica_set = self.snapshot.get(kinds.REPLICA_SETS, f"{pod.namespace}/{(pod.controller or {}).get('name')}")
        return not is_replica or bool(replica_set and replica_set.replicas)

    def _restart(self, status: WorkloadStatus, attached: list[Pod]) -> None:
        asked = all(pod.uid in self.memory.restarted or not self._is_wanted(pod) for pod in attached)
        if asked or self.snapshot.rolling_out(status.item.workload):
            self.wait(WaitState.MOVING, f"{status.id} is restarting", *attached)
        elif len(attached) < len(status.to_move):
            self.wait(WaitState.QUEUED, f"{status.id} restarts once none of its pods is held", *attached)
        elif self._take_slot(status, attached):
            self.decision.moves.append(Move(Action.RESTART, status))

    def _evict_in_turn(self, status: WorkloadStatus, pods: list[Pod]) -> None:
        """At most one new eviction a decision. A refused pod gives way only to one that another budget covers."""
        refused_under: set[tuple[str, ...]] = set()
        for index, pod in enumerate(pods):
            budgets = self.snapshot.budgets_of(pod)
            coverage = tuple(budget.key for budget in budgets)
            if pod.ready and coverage in refused_under:
                self.wait(WaitState.QUEUED, f"{pod.key} awaits its turn", pod)
            elif self._still_refused(status, pod, budgets):
                if self.memory.refusals[pod.uid].answer not in (Answer.WEBHOOK, Answer.FORBIDDEN):
                    refused_under.add(coverage)
            else:
                if wait := self._objection_to_eviction(status, pod, budgets):
                    self.wait(*wait, *pods[index:])
                elif self._take_slot(status, pods[index:]):
                    self._evict(status, pod)
                    self.wait(WaitState.QUEUED, f"{status.id} moves one pod at a time", *pods[index + 1 :])
                return

    def _objection_to_eviction(
        self, status: WorkloadStatus, pod: Pod, budgets: list[Budget]
    ) -> tuple[WaitState, str] | None:
        item, workload = status.item, status.item.workload
        if not pod.ready:
            return (WaitState.QUEUED, f"{status.id} moves one pod at a time") if status.going else None
        if self.snapshot.rolling_out(workload):
            return WaitState.HELD, f"{status.id} is in the middle of a rollout; finish or undo that"
        if len(status.available) < status.floor or status.going:
            unsettled = status.serving - len(status.available)
            fresh = len(budgets) == 1 and self.memory.spent.get(budgets[0].key) != budgets[0].version
            careful = item.rule.has_commands or item.rule.settle or status.available_without(pod) < 1
            if careful or not fresh or budgets[0].allowed <= unsettled:
                return WaitState.MOVING, status.shortfall()
        if blocker := _ordered_blocker(workload, pod):
            return WaitState.HELD, f"{status.id} would not recreate {pod.name} while {blocker.name} is not Ready"
        return self._objection_of_last_pod(status, pod)

    def _objection_of_last_pod(self, status: WorkloadStatus, pod: Pod) -> tuple[WaitState, str] | None:
        item, workload = status.item, status.item.workload
        consented = item.gap or self.policy.consents.allow("downtime", status.id.key, pod.key)
        if item.covered:
            return self._objection_of_services(status, pod, consented)
        if status.available_without(pod) < 1 and not consented and not needs_no_second_pod(workload):
            return (
                WaitState.HELD,
                f"{pod.key} is the last serving pod of {status.id} (consent: downtime:{status.id.key})",
            )
        return None

    def _objection_of_services(self, status: WorkloadStatus, pod: Pod, consented: bool) -> tuple[WaitState, str] | None:
        """A consent is no reason to go together with a peer that this drain has moved."""
        for service in self.snapshot.services_of(pod):
            others = peers(service, status.item.workload, self.snapshot)
            if any(self._serves(peer, service.key) for other in others for peer in other.pods):
                continue
            if any(
                other.id in self.memory.touched or self.going & {peer.uid for peer in other.pods} for other in others
            ):
                return WaitState.MOVING, f"{pod.key} awaits another endpoint of Service {service.key}"
            if not consented:
                return (
                    WaitState.HELD,
                    f"{pod.key} is the last endpoint of {service.key} (consent: downtime:{status.id.key})",
                )
        return None

    def _serves(self, pod: Pod, service: str) -> bool:
        if not pod.ready or pod.uid in self.going or self.memory.is_going(pod, self.now):
            return False
        status = next((status for status in self.statuses if pod in status.live), None)
        return pod.uid in self.snapshot.ready_endpoints.get(service, ()) and (not status or pod.uid in status.available)

    def _take_slot(self, status: WorkloadStatus, pods: list[Pod]) -> bool:
        stateful = status.item.stateful
        if status.item.tier is Tier.ESSENTIAL_WITH_GAP and (self.in_flight or self.going):
            self.wait(WaitState.QUEUED, f"{status.id} moves alone, as no pod can start during its gap", *pods)
        elif self.in_flight >= self.policy.max_in_flight:
            self.wait(WaitState.QUEUED, f"{self.in_flight} pods are in flight (max_in_flight)", *pods)
        elif stateful and self.stateful_in_flight >= self.policy.max_stateful_in_flight:
            self.wait(
                WaitState.QUEUED,
                f"{self.stateful_in_flight} stateful pods are in flight (max_stateful_in_flight)",
                *pods,
            )
        else:
            self.in_flight += 1
            self.stateful_in_flight += stateful
            return True
        return False

    def _may_override(self, status: WorkloadStatus, pod: Pod) -> bool:
        refusal = self.memory.refusals.get(pod.uid)
        whole = not pod.ready or len(status.available) >= status.floor
        consented = self.policy.consents.allow("override_budget", status.id.key, pod.key)
        return bool(refusal and refusal.by_budget and whole and consented)

    def _still_refused(self, status: WorkloadStatus, pod: Pod, budgets: list[Budget]) -> bool:
        refusal = self.memory.refusals.get(pod.uid)
        if not refusal or refusal.worth_retrying(pod, budgets, self.now) or self._may_override(status, pod):
            return False
        reason = budgets[0].summary if refusal.answer is Answer.BUDGET and budgets else f"{pod.key}: {refusal.reason}"
        reason += f" (consent: override_budget:{status.id.key})" if refusal.by_budget else ""
        self.wait(WaitState.HOPELESS if refusal.hopeless else WaitState.HELD, reason, pod)
        return True

    def _evict(self, status: WorkloadStatus, pod: Pod) -> None:
        item, budgets = status.item, self.snapshot.budgets_of(pod)
        if self._still_refused(status, pod, budgets):
            return
        for service, serves in item.essential.items():
            others = self.snapshot.ready_endpoints.get(service, set()) - self.going - {pod.uid}
            if pod.ready and not others and not item.gap and item.workload.desired:
                self.wait(WaitState.HELD, f"{pod.key} is the last endpoint of {serves}", pod)
                return
        # The server settles concurrent evictions under one budget by slow retries.
        if any(budget.key in self.busy_budgets for budget in budgets):
            self.wait(WaitState.MOVING, f"{pod.key} awaits its turn at {budgets[0].key}", pod)
        elif item.rule.has_commands and pod.ready and self.memory.prepared.get(pod.uid, 0) < self.now - PREPARED_FOR:
            self.decision.moves.append(Move(Action.PREPARE, status, pod))
            failure = self.memory.failed_commands.get(status.id)  # Its reason stays in sight while it is tried again.
            reason = f"{status.id}: {failure.reason}" if failure else f"{status.id} awaits its command"
            self.wait(WaitState.MOVING, reason, pod)
        elif self.turns.is_for_its_operator(status, pod):
            self.decision.moves.append(Move(Action.ANNOTATE, status, pod))
        else:
            action = Action.DELETE if self._may_override(status, pod) else Action.EVICT
            self.decision.moves.append(Move(action, status, pod, tuple(budgets)))
            self.busy_budgets.update(budget.key for budget in budgets)
            self.going.add(pod.uid)
            self.gap_namespace = status.id.namespace if item.tier is Tier.GAP else self.gap_namespace
            status.note_eviction(pod)


def _needs_beside(seeker: WorkloadStatus, sought: WorkloadStatus) -> bool:
    return any(needs_beside(*pair) for pair in product(seeker.item.workload.pods[:1], sought.to_move[:1]))


def _ordered_blocker(workload: Workload, pod: Pod) -> Pod | None:
    """An OrderedReady StatefulSet creates no pod while a lower one is not Ready."""
    if (
        workload.id.kind != "StatefulSet"
        or not workload.owner
        or workload.owner.spec.get("podManagementPolicy") == "Parallel"
    ):
        return None
    return next((other for other in workload.pods if not other.ready and ordinal(other) < ordinal(pod)), None)
