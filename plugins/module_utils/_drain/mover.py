"""Carries out moves on worker threads, and writes what came of them into the drain's memory."""

from __future__ import annotations

import math
import time
from concurrent.futures import Future, ThreadPoolExecutor, wait

from .._kube import kinds
from .._kube.client import ApiError
from .._kube.cluster import Cluster
from .._kube.objects import Pod
from .._kube.snapshot import Snapshot
from .._values import format_time
from .._workloads.classify import waits_for_its_node
from .._workloads.policy import Policy
from .._workloads.withdraw import withdrawal_patch
from .answers import Answer, Refusal, refusal_for
from .commands import Commands, Outcome
from .detach import detach_patch
from .eviction import book_disruption, evict
from .memory import Memory
from .moves import Action, Move

_WRITERS = 8
_COMMAND_RETRY = 2.0
# Time for the watch to show whether a write with no reply was applied.
_DOUBT = 2.0
_COMMANDS = (Action.PREPARE, Action.VERIFY)


class Mover:
    """Only the drain's own thread touches the memory: `start` before a move, `collect` after it."""

    def __init__(self, cluster: Cluster, policy: Policy, memory: Memory) -> None:
        self._cluster = cluster
        self._kube = cluster.kube
        self._policy = policy
        self._memory = memory
        self._writers = ThreadPoolExecutor(_WRITERS)
        self._commands = ThreadPoolExecutor(policy.max_in_flight)
        self._under_way: dict[Future[Outcome], Move] = {}
        self.paused_until = 0.0

    @property
    def idle(self) -> bool:
        return not self._under_way

    def start(self, move: Move, snapshot: Snapshot) -> None:
        note_start(self._memory, move)
        if move.pod and waits_for_its_node(move.pod, snapshot, self._policy):
            self._memory.parked.add(move.status.id)
        if move.action in _COMMANDS:
            commands = Commands(self._kube, move.status.item, move.pod, snapshot, self._policy, self._memory.apps)
            future = self._commands.submit(commands.run)
        else:
            future = self._writers.submit(self._perform, move, time.monotonic(), self._kube.run.recovered_at)
        future.add_done_callback(lambda _unused: self._cluster.wake())
        self._under_way[future] = move

    def collect(self) -> None:
        for future in [future for future in self._under_way if future.done()]:
            move, now = self._under_way.pop(future), time.time()
            try:
                note_outcome(self._memory, move, future.result(), now)
            except ApiError as error:
                if error.status == 429 and "budget" not in error.message and error.transient:
                    self.paused_until = now + max(error.retry_after, 1.0)
                if not (move.asks_to_disrupt or error.transient or error.status in (404, 409)):
                    raise
                note_error(self._memory, move, error, now)

    def close(self) -> None:
        """No write may land after this, or a hold could miss a pod that was still being detached."""
        self._commands.shutdown(wait=False, cancel_futures=True)
        self._writers.shutdown(wait=False, cancel_futures=True)
        wait([future for future, move in self._under_way.items() if move.action not in _COMMANDS and future.running()])

    def _perform(self, move: Move, decided_at: float, recovered_at: float) -> Outcome:
        run, item, pod = self._kube.run, move.status.item, move.pod
        run.before_write()
        if run.recovered_at != recovered_at or time.monotonic() > decided_at + 5:
            raise ApiError("a move", 409, {"message": "decided too long ago"})
        owner = item.workload.owner
        if move.action is Action.RESTART and owner:
            kind = kinds.DEPLOYMENTS if item.workload.id.kind == "Deployment" else kinds.STATEFUL_SETS
            stamp = {"annotations": {"kubectl.kubernetes.io/restartedAt": format_time(time.time())}}
            patch = {"spec": {"template": {"metadata": stamp}}}
            self._cluster.note(kind, self._kube.patch(kind.path_of(owner), patch, retry=False))
        elif move.action is Action.DETACH and owner and pod:
            patch = detach_patch(pod, owner, move.status.floor, item.label)
            self._cluster.note(kinds.PODS, self._kube.patch(pod.path, patch, retry=False))
        elif move.action is Action.RELABEL and pod and self._may_leave_its_budget(move, pod):
            patch = withdrawal_patch(pod, move.without_labels)
            self._cluster.note(kinds.PODS, self._kube.patch(pod.path, patch, retry=False))
        elif move.action is Action.ANNOTATE and pod and item.rule.app:
            metadata = {"uid": pod.uid, "annotations": {item.rule.app.restart_annotation: "true"}}
            self._cluster.note(kinds.PODS, self._kube.patch(pod.path, {"metadata": metadata}, retry=False))
        elif move.action is Action.DELETE and pod:
            run.say(f"deleting {pod.key} past its budget, as override_budget allows")
            self._kube.delete(pod.path, pod.uid, retry=False)
        elif pod:
            evict(self._kube, pod)
        return Outcome()

    def _may_leave_its_budget(self, move: Move, pod: Pod) -> bool:
        """If not, it is evicted as it is."""
        return not move.budgets or book_disruption(self._kube, pod, move.budgets[0])


def note_start(memory: Memory, move: Move) -> None:
    memory.touched.add(move.status.id)
    memory.busy_budgets.update(budget.key for budget in move.budgets)
    if move.action is Action.DETACH and move.pod:
        memory.detaching[move.pod.uid] = math.inf
    elif move.action in (Action.EVICT, Action.DELETE) and move.pod:
        memory.going[move.pod.uid] = math.inf
        memory.prepared.pop(move.pod.uid, None)
        memory.verified.discard(move.status.id)
    else:
        memory.busy.add(move.status.id)


def _note_end(memory: Memory, move: Move) -> None:
    memory.busy_budgets.difference_update(budget.key for budget in move.budgets)
    if move.action in (*_COMMANDS, Action.RESTART, Action.RELABEL, Action.ANNOTATE):
        memory.busy.discard(move.status.id)


def note_outcome(memory: Memory, move: Move, outcome: Outcome, now: float) -> None:
    _note_end(memory, move)
    identity, pod = move.status.id, move.pod
    if outcome.failure:
        memory.failed_commands[identity] = Refusal(Answer.RETRY, outcome.failure, now + _COMMAND_RETRY)
        return
    memory.failed_commands.pop(identity, None)
    memory.spent.update({budget.key: budget.version for budget in move.budgets})
    if outcome.leaders is not None:
        memory.apps.leaders[identity] = outcome.leaders
    elif move.action is Action.VERIFY:
        memory.verified.add(identity)
    elif move.action is Action.RESTART:
        memory.restarted.update(pod.uid for pod in move.status.to_move)
    elif move.action is Action.PREPARE and pod:
        memory.prepared[pod.uid] = now
    elif move.action is Action.DETACH and pod:
        del memory.detaching[pod.uid]
    elif move.action is Action.RELABEL and pod:
        memory.refusals.pop(pod.uid, None)


def note_error(memory: Memory, move: Move, error: ApiError, now: float) -> None:
    _note_end(memory, move)
    pod = move.pod
    if pod is None or move.action is Action.ANNOTATE or (move.action is Action.RELABEL and not move.asks_to_disrupt):
        memory.failed_commands[move.status.id] = Refusal(Answer.RETRY, error.message, now + _DOUBT)
    elif move.action is Action.DETACH:
        memory.detaching[pod.uid] = now + (_DOUBT if error.transient else 0.2)
    else:
        refusal = refusal_for(error, pod, move.budgets, memory.refusals.get(pod.uid), now)
        if refusal.answer is not Answer.GONE:
            memory.refusals[pod.uid] = refusal
            memory.going[pod.uid] = now + _DOUBT if refusal.answer is Answer.UNKNOWN else 0.0
