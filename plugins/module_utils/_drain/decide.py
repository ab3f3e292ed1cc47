"""The decision: from a snapshot and the drain's memory to the next moves. It changes neither, and does no I/O."""

from __future__ import annotations

from collections.abc import Collection

from .._kube import kinds
from .._kube.objects import Budget, Pod
from .._kube.snapshot import Snapshot, Workload
from .._values import parse_time
from .answers import Answer
from .classify import Method, Tier, classify, classify_all, held_volumes, needs_no_second_pod
from .memory import Memory
from .moves import Action, Decision, Move, Outlook, Wait
from .policy import Policy
from .standing import Standing, ordinal
from .withdraw import withdrawal

MAX_RETURNS = 3
CANARIES = 3
_PREPARED_FOR = 30.0
_DEAD_NODE_GRACE = 15.0


def decide(snapshot: Snapshot, nodes: Collection[str], policy: Policy, memory: Memory, now: float) -> Decision:
    items = classify_all(snapshot, nodes, policy, now)
    awaited = memory.touched - memory.parked - {item.workload.id for item in items}
    for identity in sorted(awaited):
        if workload := snapshot.workloads.get(identity):
            items.append(classify(workload, [], snapshot, policy, now))
    decider = _Decider([Standing(item, snapshot, memory, now) for item in items], snapshot, policy, memory, now)
    for standing in sorted(decider.standings, key=lambda standing: (-standing.rounds_left, standing.id)):
        decider.advance(standing)
    for attachment in held_volumes(snapshot, nodes, policy):
        volume, node = attachment.spec["source"].get("persistentVolumeName"), attachment.spec["nodeName"]
        outlook = Outlook.QUEUED if decider.decision.remaining else Outlook.HELD
        decider.decision.waits.append(Wait(outlook, f"volume {volume} is still attached to {node}"))
    return decider.decision


def decide_canaries(snapshot: Snapshot, nodes: Collection[str], policy: Policy, memory: Memory, now: float) -> Decision:
    """Successors for a few stateless pods, and no eviction: a trial of the new nodes that can be undone."""
    standings = [Standing(item, snapshot, memory, now) for item in classify_all(snapshot, nodes, policy, now)]
    decider = _Decider(standings, snapshot, policy, memory, now)
    suitable = [standing for standing in standings if standing.detached or decider.suits_as_canary(standing)]
    suitable.sort(key=lambda item: (not item.detached, item.item.settle, -item.rounds_left, item.id))
    for standing in suitable[: min(CANARIES, policy.max_in_flight)]:
        if not standing.detached:
            decider.decision.moves.append(Move(Action.DETACH, standing, standing.to_move[0]))
        elif standing.floor and not standing.has_successors:
            decider.wait(Outlook.MOVING, standing.shortfall(), *standing.detached)
    return decider.decision


class _Decider:
    def __init__(
        self, standings: list[Standing], snapshot: Snapshot, policy: Policy, memory: Memory, now: float
    ) -> None:
        self.standings = standings
        self.snapshot = snapshot
        self.policy = policy
        self.memory = memory
        self.now = now
        self.decision = Decision(remaining=sum(len(standing.item.leaving) for standing in standings))
        self.in_flight = sum(standing.starting for standing in standings)
        self.stateful_in_flight = sum(standing.starting for standing in standings if standing.item.stateful)
        self.tier = min((standing.item.tier for standing in standings if standing.item.leaving), default=Tier.ORDINARY)
        self.going = {pod.uid for standing in standings for pod in standing.going}
        self.busy_budgets = set(memory.busy_budgets)

    def wait(self, outlook: Outlook, reason: str, *pods: Pod) -> None:
        self.decision.waits.append(Wait(outlook, reason, pods))

    def suits_as_canary(self, standing: Standing) -> bool:
        item = standing.item
        plain = item.method is Method.SURGE and not item.stateful and item.tier is Tier.ORDINARY
        plain = plain and item.floor_limit is None and standing.id not in self.policy.repinned
        whole = standing.serving >= item.workload.desired > 0 and not self.snapshot.rolling_out(item.workload)
        pod = standing.to_move[0] if standing.to_move else None
        return bool(
            plain and whole and pod and pod.ready and not item.obstacles[pod.uid] and not item.rule.has_commands
        )

    def advance(self, standing: Standing) -> None:
        item = standing.item
        for pod in standing.going:
            self._await_end(pod)
        if not standing.to_move:
            self._finish(standing)
            return
        free = [pod for pod in standing.to_move if not self._held(standing, pod)]
        detached = [pod for pod in free if pod in standing.detached]
        attached = [pod for pod in free if pod not in standing.detached]
        if not free or self._commands_hold(standing, free):
            return
        if standing.shrinking and not self.snapshot.rolling_out(item.workload):
            # Its controller is about to delete pods that look available, and does not say which.
            self.wait(Outlook.MOVING, f"{standing.id} is scaling down", *free)
            return
        self._evict_detached(standing, detached)
        if attached:
            self._move_attached(standing, attached)

    def _move_attached(self, standing: Standing, attached: list[Pod]) -> None:
        item = standing.item
        if self.memory.returns[standing.id] >= MAX_RETURNS:
            reason = f"new pods of {standing.id} keep landing on cordoned nodes; narrow its tolerations or nodeName"
            self.wait(Outlook.HOPELESS, reason, *attached)
        elif item.tier > self.tier:
            self.wait(Outlook.QUEUED, f"{standing.id} leaves after the pods that rely on it", *attached)
        elif self.snapshot.rolling_out(item.workload) and all(pod.ready for pod in attached):
            self.wait(Outlook.HELD, f"{standing.id} is in the middle of a rollout", *attached)
        elif item.method is Method.SURGE:
            self._surge(standing, attached)
        elif item.method is Method.RESTART:
            self._restart(standing, attached)
        elif item.method is Method.EVICT:
            self._evict_in_turn(standing, attached)
        else:
            for pod in attached:
                self._evict(standing, pod)

    def _await_end(self, pod: Pod) -> None:
        node = self.snapshot.get(kinds.NODES, pod.node)
        due = parse_time(pod.metadata.get("deletionTimestamp")) or self.now
        if node and not node.ready:
            reason = (
                f"{pod.key} cannot end, since {pod.node} is not Ready; once sure that the machine is off, run: "
                f"kubectl taint node {pod.node} node.kubernetes.io/out-of-service=nodeshutdown:NoExecute"
            )
            self.wait(Outlook.HOPELESS if self.now > due + _DEAD_NODE_GRACE else Outlook.HELD, reason, pod)
        elif (finalizers := pod.metadata.get("finalizers")) and self.now > due:
            self.wait(Outlook.HELD, f"{pod.key} is held by the finalizer {', '.join(finalizers)}", pod)
        else:
            self.wait(Outlook.MOVING, f"{pod.key} is stopping", pod)

    def _finish(self, standing: Standing) -> None:
        """Its last pod has gone or is going: the move ends when the replacement is as good."""
        if standing.id not in self.memory.touched or standing.id in self.memory.parked:
            return
        if len(standing.available) < standing.floor and not needs_no_second_pod(standing.item.workload):
            self.wait(Outlook.MOVING, standing.shortfall())
            return
        unchecked = standing.item.rule.ready_check and standing.id not in self.memory.verified
        if unchecked and not standing.going and not self._commands_hold(standing, []):
            self.decision.moves.append(Move(Action.VERIFY, standing))

    def _held(self, standing: Standing, pod: Pod) -> bool:
        for obstacle in standing.item.obstacles[pod.uid]:
            if not obstacle.lifted(self.policy.consents, standing.item.workload, pod):
                consent = f" (consent: {obstacle.consent}:{standing.id.key})" if obstacle.consent else ""
                outlook = Outlook.HELD if obstacle.passes else Outlook.HOPELESS
                self.wait(outlook, f"{pod.key}: {obstacle.cause.rstrip('.')}{consent}", pod)
                return True
        return False

    def _commands_hold(self, standing: Standing, pods: list[Pod]) -> bool:
        failure = self.memory.failed_commands.get(standing.id)
        if failure and (self.now < failure.retry_at or standing.id in self.memory.busy):
            self.wait(Outlook.HELD, f"{standing.id}: {failure.reason}", *pods)
        elif standing.id in self.memory.busy:
            self.wait(
                Outlook.MOVING,
                f"{standing.id} awaits {'its command' if standing.item.rule.has_commands else 'a write'}",
                *pods,
            )
        else:
            return False
        return True

    def _evict_detached(self, standing: Standing, detached: list[Pod]) -> None:
        for pod in detached:
            least = max(standing.floor, min(pod.ready, standing.item.workload.desired))
            if standing.available_without(pod) < least:
                self.wait(Outlook.MOVING, standing.shortfall(), pod)
                if pod.withdrawn and pod.ready:  # Its successor has failed, so it is needed again.
                    self.decision.moves.append(Move(Action.RELABEL, standing, pod))
                    return
            elif pod.detachment is None or (standing.item.rule.has_commands and standing.going):
                self.wait(Outlook.QUEUED, f"{pod.key} awaits its turn", pod)
            elif (
                pod.withdrawn
                and self.now < self.memory.withdrawn_at.get(pod.uid, self.now) + self.policy.endpoint_drain
            ):
                self.wait(Outlook.MOVING, f"{pod.key} has left its Services and is finishing its requests", pod)
            elif not pod.withdrawn and (labels := withdrawal(pod, standing.item, self.snapshot, self.policy).labels):
                # One at a time, so that the next decision counts this pod as out.
                self.decision.moves.append(Move(Action.RELABEL, standing, pod, without_labels=labels))
                standing.available.discard(pod.uid)
                return
            else:
                self._evict(standing, pod)
                if standing.item.rule.has_commands:
                    return

    def _surge(self, standing: Standing, attached: list[Pod]) -> None:
        # One whose eviction is only under way may yet be refused.
        surged = (pod for pod in standing.item.workload.pods if self.memory.is_detached(pod, self.now))
        slots = standing.item.max_surge - sum(not pod.terminating for pod in surged)
        for index, pod in enumerate(attached):
            spare = not pod.ready and len(standing.available) >= standing.floor
            if spare and pod.uid not in self.memory.refusals:
                self._evict(standing, pod)
            elif self.snapshot.rolling_out(standing.item.workload) or not self._is_wanted(pod):
                self.wait(Outlook.HELD, f"{standing.id} is in the middle of a rollout", pod)
            elif pod.ready and slots <= 0:
                self.wait(Outlook.QUEUED, f"{standing.id} may surge by {standing.item.max_surge}", *attached[index:])
                return
            elif self._take_slot(standing, attached[index:]):
                slots -= 1
                self.decision.moves.append(Move(Action.DETACH, standing, pod))
            else:
                return

    def _is_wanted(self, pod: Pod) -> bool:
        """False when its ReplicaSet is scaled to zero and about to delete it."""
        is_replica = pod.controller and pod.controller["kind"] == "ReplicaSet"
        replica_set = self.snapshot.get(kinds.REPLICA_SETS, f"{pod.namespace}/{(pod.controller or {}).get('name')}")
        return not is_replica or bool(replica_set and replica_set.replicas)

    def _restart(self, standing: Standing, attached: list[Pod]) -> None:
        asked = all(pod.uid in self.memory.restarted or not self._is_wanted(pod) for pod in attached)
        if asked or self.snapshot.rolling_out(standing.item.workload):
            self.wait(Outlook.MOVING, f"{standing.id} is restarting", *attached)
        elif len(attached) < len(standing.to_move):
            self.wait(Outlook.QUEUED, f"{standing.id} restarts once none of its pods is held", *attached)
        elif self._take_slot(standing, attached):
            self.decision.moves.append(Move(Action.RESTART, standing))

    def _evict_in_turn(self, standing: Standing, pods: list[Pod]) -> None:
        """At most one new eviction a decision. A refused pod gives way only to one that another budget covers."""
        refused_under: set[tuple[str, ...]] = set()
        for index, pod in enumerate(pods):
            budgets = self.snapshot.budgets_of(pod)
            coverage = tuple(budget.key for budget in budgets)
            if pod.ready and coverage in refused_under:
                self.wait(Outlook.QUEUED, f"{pod.key} awaits its turn", pod)
            elif self._still_refused(standing, pod, budgets):
                if self.memory.refusals[pod.uid].answer not in (Answer.WEBHOOK, Answer.FORBIDDEN):
                    refused_under.add(coverage)
            else:
                if wait := self._objection_to_eviction(standing, pod, budgets):
                    self.wait(*wait, *pods[index:])
                elif self._take_slot(standing, pods[index:]):
                    self._evict(standing, pod)
                    self.wait(Outlook.QUEUED, f"{standing.id} moves one pod at a time", *pods[index + 1 :])
                return

    def _objection_to_eviction(self, standing: Standing, pod: Pod, budgets: list[Budget]) -> tuple[Outlook, str] | None:
        item, workload = standing.item, standing.item.workload
        if not pod.ready:
            return (Outlook.QUEUED, f"{standing.id} moves one pod at a time") if standing.going else None
        if self.snapshot.rolling_out(workload):
            return Outlook.HELD, f"{standing.id} is in the middle of a rollout"
        if len(standing.available) < standing.floor or standing.going:
            unsettled = standing.serving - len(standing.available)
            fresh = len(budgets) == 1 and self.memory.spent.get(budgets[0].key) != budgets[0].version
            careful = item.rule.has_commands or item.rule.settle or standing.available_without(pod) < 1
            if careful or not fresh or budgets[0].allowed <= unsettled:
                return Outlook.MOVING, standing.shortfall()
        if blocker := _ordered_blocker(workload, pod):
            return Outlook.HELD, f"{standing.id} would not recreate {pod.name} while {blocker.name} is not Ready"
        consented = item.gap or self.policy.consents.allow("downtime", standing.id.key, pod.key)
        if standing.available_without(pod) < 1 and not consented and not needs_no_second_pod(workload):
            return (
                Outlook.HELD,
                f"{pod.key} is the last serving pod of {standing.id} (consent: downtime:{standing.id.key})",
            )
        return None

    def _take_slot(self, standing: Standing, pods: list[Pod]) -> bool:
        stateful = standing.item.stateful
        if standing.item.tier is Tier.ESSENTIAL_WITH_GAP and (self.in_flight or self.going):
            self.wait(Outlook.QUEUED, f"{standing.id} moves alone, as no pod can start during its gap", *pods)
        elif self.in_flight >= self.policy.max_in_flight:
            self.wait(Outlook.QUEUED, f"{self.in_flight} pods are in flight (max_in_flight)", *pods)
        elif stateful and self.stateful_in_flight >= self.policy.max_stateful_in_flight:
            self.wait(
                Outlook.QUEUED, f"{self.stateful_in_flight} stateful pods are in flight (max_stateful_in_flight)", *pods
            )
        else:
            self.in_flight += 1
            self.stateful_in_flight += stateful
            return True
        return False

    def _may_override(self, standing: Standing, pod: Pod) -> bool:
        refusal = self.memory.refusals.get(pod.uid)
        whole = not pod.ready or len(standing.available) >= standing.floor
        consented = self.policy.consents.allow("override_budget", standing.id.key, pod.key)
        return bool(refusal and refusal.by_budget and whole and consented)

    def _still_refused(self, standing: Standing, pod: Pod, budgets: list[Budget]) -> bool:
        refusal = self.memory.refusals.get(pod.uid)
        if not refusal or refusal.worth_retrying(pod, budgets, self.now) or self._may_override(standing, pod):
            return False
        reason = budgets[0].summary if refusal.answer is Answer.BUDGET and budgets else f"{pod.key}: {refusal.reason}"
        self.wait(Outlook.HOPELESS if refusal.hopeless else Outlook.HELD, reason, pod)
        return True

    def _evict(self, standing: Standing, pod: Pod) -> None:
        item, budgets = standing.item, self.snapshot.budgets_of(pod)
        if self._still_refused(standing, pod, budgets):
            return
        for service, serves in item.essential.items():
            others = self.snapshot.ready_endpoints.get(service, set()) - self.going - {pod.uid}
            if pod.ready and not others and not item.gap and item.workload.desired:
                self.wait(Outlook.HELD, f"{pod.key} is the last endpoint of {serves}", pod)
                return
        # The server settles concurrent evictions under one budget by slow retries.
        if any(budget.key in self.busy_budgets for budget in budgets):
            self.wait(Outlook.MOVING, f"{pod.key} awaits its turn at {budgets[0].key}", pod)
        elif item.rule.has_commands and pod.ready and self.memory.prepared.get(pod.uid, 0) < self.now - _PREPARED_FOR:
            self.decision.moves.append(Move(Action.PREPARE, standing, pod))
        else:
            action = Action.DELETE if self._may_override(standing, pod) else Action.EVICT
            self.decision.moves.append(Move(action, standing, pod, tuple(budgets)))
            self.busy_budgets.update(budget.key for budget in budgets)
            self.going.add(pod.uid)
            standing.note_eviction(pod)


def _ordered_blocker(workload: Workload, pod: Pod) -> Pod | None:
    """An OrderedReady StatefulSet creates no pod while a lower one is not Ready."""
    if (
        workload.id.kind != "StatefulSet"
        or not workload.owner
        or workload.owner.spec.get("podManagementPolicy") == "Parallel"
    ):
        return None
    return next((other for other in workload.pods if not other.ready and ordinal(other) < ordinal(pod)), None)
