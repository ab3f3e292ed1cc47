"""The drain: observe, decide, act, report, until the nodes are empty."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from .._errors import NodePoolError
from .._kube import kinds
from .._kube.client import ApiError
from .._kube.cluster import Cluster
from .._kube.objects import Node, Pod
from .._kube.snapshot import Snapshot, WorkloadId
from .._run import Deadline, Run
from .._values import count, format_duration, one_line, some
from .._workloads.app_status import resource_kinds
from .._workloads.behaviour import CORDON_TAINT
from .._workloads.classify import ignores, pods_to_move
from .._workloads.policy import Policy
from .._workloads.steering import heeds_our_taint
from .cordons import cordon_rounds
from .decide import decide, decide_canaries
from .detach import reattach_all
from .marks import SHIELDS, Mark, Marker, marked_since
from .memory import Memory
from .mover import Mover
from .moves import Decision, Wait, WaitState
from .order import WHOLE, Part

_TICK = 0.25
_SHORTEST_TICK = 0.03
# A decision reads the whole cluster. Resting this many times its cost keeps CPU time in step with the drain's length.
_REST_FACTOR = 8
_STUCK_FOR = 3.0
_REASONS_SHOWN = 40
_EVENTS_EVERY = 5.0

Selection = Callable[[Snapshot], Sequence[Node]]
Decide = Callable[[Snapshot, frozenset[str], Policy, Memory, float], Decision]


@dataclass
class DrainResult:
    moved: Counter[WorkloadId] = field(default_factory=Counter)
    seconds: float = 0.0


def uses_balancers(snapshot: Snapshot) -> bool:
    return any(service.through_nodes for service in snapshot.all(kinds.SERVICES))


def await_balancers(run: Run, seconds: float) -> None:
    if seconds > 0:
        run.status(f"waiting: {format_duration(seconds)} for load balancers to drop the nodes")
        run.sleep(seconds)


class Drain:
    """`select` is asked on every pass, so a node that joins late is drained too.

    `on_pass` may raise, to stop the drain, or give a reason why no further pod may move for now.
    """

    def __init__(
        self,
        cluster: Cluster,
        select: Selection,
        policy: Policy,
        marker: Marker,
        deadline: Deadline,
        memory: Memory | None = None,
        on_pass: Callable[[Snapshot], str | None] = lambda snapshot: None,
        part: Part = WHOLE,
    ) -> None:
        self._cluster = cluster
        self._run = cluster.kube.run
        self._select = select
        self._policy, self._part = policy, part
        self._due = replace(policy, resident=policy.resident | part.staying)
        self._marker = marker
        self._deadline = deadline
        self._on_pass = on_pass
        self._memory = memory or Memory()
        self._to_move: dict[str, WorkloadId] = {}
        self._extra_taint = False
        self._tenants: dict[str, list[Pod]] = {}
        self._lacking_since: dict[WorkloadId, float] = {}

    def run(self, canary: bool = False, once_closed: Callable[[], None] | None = None) -> DrainResult:
        started = time.monotonic()
        self._cluster.watch(kinds.WATCHED_KINDS)
        self._cluster.watch(resource_kinds(self._cluster.snapshot(), self._policy))
        self._take_over()
        stage = "moving the first workloads" if self._part.is_trial else ""
        if canary and not all(node.cordoned for node in self._select(self._cluster.snapshot())):
            self._repeat(decide_canaries, None, "trying the new nodes")
        if once_closed:
            self._close_nodes(self._cluster.snapshot(), self._select(self._cluster.snapshot()), bool(stage), Decision())
            once_closed()
        first = True
        while batch := self._next_batch():
            if not first:
                self._pause()
            self._repeat(decide, batch, stage)
            first = False
        self._repeat(decide, None, stage)
        snapshot = self._cluster.snapshot()
        # Only now: behind externalTrafficPolicy Local, a node with the only pod is the only way in.
        if uses_balancers(snapshot) and self._part == WHOLE:
            self._marker.apply(self._select(snapshot), put=[Mark.EXCLUDE])
        moved = Counter(identity for uid, identity in self._to_move.items() if uid not in self._part.staying)
        return DrainResult(moved, time.monotonic() - started)

    def _take_over(self) -> None:
        """What an earlier run has left."""
        snapshot = self._cluster.snapshot()
        nodes = self._select(snapshot)
        self._memory.began = self._memory.began or marked_since(nodes)
        if self._memory.began:  # The earlier run may have been stopped before a workload's last check.
            checked = (item for item in snapshot.workloads.values() if self._policy.rule_for(item).has_check)
            self._memory.touched.update(item.id for item in checked)
        reattach_all(self._cluster, snapshot, except_on={node.name for node in nodes})

    def _next_batch(self) -> frozenset[str]:
        """Empty unless the user asked for batches."""
        snapshot = self._cluster.snapshot()
        occupied = [node.name for node in self._select(snapshot) if pods_to_move(snapshot, [node.name], self._due)]
        return frozenset(occupied[: self._policy.batch_size])

    def _pause(self) -> None:
        end = time.monotonic() + self._policy.batch_pause
        while time.monotonic() < end:
            self._deadline.waiting(f"a pause of {format_duration(self._policy.batch_pause)} between batches")
            self._on_pass(self._cluster.snapshot())
            self._run.sleep(min(1.0, end - time.monotonic()))

    def _close_nodes(self, snapshot: Snapshot, nodes: Sequence[Node], canary: bool, last: Decision) -> None:
        """Every node is closed to new pods before any pod moves, so that each moves once."""
        pods = pods_to_move(snapshot, {node.name for node in nodes}, self._policy)
        self._to_move.update((pod.uid, snapshot.owner_of(pod)[0]) for pod in pods if pod.uid not in self._to_move)
        if canary:  # Database operators act on a cordon alone.
            self._marker.apply(nodes, put=[*SHIELDS, Mark.TAINT])
            return
        self._extra_taint |= any(ignores(pod, CORDON_TAINT) and heeds_our_taint(pod) for pod in pods)
        rounds = cordon_rounds(nodes, pods, snapshot, self._policy, last)
        # The taint would keep a restarted DaemonSet pod away, so it stays only where it is needed.
        keeps_taint = self._extra_taint or self._policy.taint_first
        put, lift = ([Mark.CORDON, Mark.TAINT], []) if keeps_taint else ([Mark.CORDON], [Mark.TAINT])
        due = {node.name for some_nodes in rounds for node in some_nodes}
        self._marker.apply([node for node in nodes if node.name not in due], put=[*SHIELDS, Mark.TAINT])
        for some_nodes in rounds:
            self._marker.apply(some_nodes, put=[*SHIELDS, *put], lift=lift)

    def _repeat(self, decide_next: Decide, batch: frozenset[str] | None, stage: str = "") -> None:
        mover = Mover(self._cluster, self._policy, self._memory)
        decision = Decision()
        stuck_since = None
        try:
            while True:
                # Outcomes first: a snapshot taken after them shows at least what they did.
                mover.collect()
                snapshot = self._cluster.snapshot()
                self._close_nodes(snapshot, nodes := self._select(snapshot), bool(stage), decision)
                cpu_before, now = time.thread_time(), time.time()
                names = frozenset(node.name for node in nodes)
                self._refuse_lost_nodes(snapshot, names)
                pause = self._observed(snapshot)
                self._memory.observe(snapshot, names, now)
                self._memory.apps.observe(snapshot, names, self._memory.seen.values(), self._policy, now)
                self._read_refusals(snapshot)
                decision = decide_next(snapshot, names & batch if batch else names, self._due, self._memory, now)
                if decision.done and mover.idle:
                    return
                if pause:
                    decision = decision.paused(pause)
                if now >= mover.paused_until:
                    for move in decision.moves:
                        mover.start(move, snapshot)
                stuck_since = (stuck_since or now) if decision.stuck and mover.idle else None
                if stuck_since and now > stuck_since + _STUCK_FOR:
                    raise NodePoolError(f"The drain cannot go on.\n{self._holds(snapshot, decision.waits)}")
                if self._deadline.passed:
                    raise self._deadline.error(f"\n{self._holds(snapshot, decision.waits)}")
                self._report(snapshot, names, decision, stage)
                self._run.sleep(max(_SHORTEST_TICK, min(2.0, (time.thread_time() - cpu_before) * _REST_FACTOR)))
                self._cluster.wait(_TICK)
        finally:
            mover.close()

    def _read_refusals(self, snapshot: Snapshot) -> None:
        """A StatefulSet says only in events why it creates no pod. They are read when one has been missing a while."""
        moved = filter(None, map(snapshot.workloads.get, self._memory.touched))
        lacking = {item.id: item for item in moved if item.id.kind == "StatefulSet" and len(item.pods) < item.desired}
        now = time.monotonic()
        self._lacking_since = {identity: self._lacking_since.get(identity, now) for identity in lacking}
        for identity, workload in lacking.items():
            if workload.owner and now > self._lacking_since[identity] + _EVENTS_EVERY:
                self._lacking_since[identity] = now
                path = f"/api/v1/namespaces/{identity.namespace}/events"
                with suppress(ApiError):
                    query = f"reason=FailedCreate,involvedObject.uid={workload.owner.uid}"
                    for event in self._cluster.kube.items(path, fieldSelector=query)[-1:]:
                        self._memory.creation_refusals[identity] = one_line(event.get("message", ""))

    def _observed(self, snapshot: Snapshot) -> str | None:
        try:
            return self._on_pass(snapshot)
        except NodePoolError as error:
            if held := self._holds(snapshot, []):
                raise NodePoolError(f"{error}\nThe drain was held up by:\n{held}") from None
            raise

    def _refuse_lost_nodes(self, snapshot: Snapshot, names: frozenset[str]) -> None:
        """A node that vanishes looks just like one that was emptied."""
        lost = {name: pods for name, pods in self._tenants.items() if not snapshot.get(kinds.NODES, name)}
        if killed := [pod.key for pods in lost.values() for pod in pods if self._memory.going.get(pod.uid, 0) <= 0]:
            raise NodePoolError(
                f"Something else removed {some(sorted(lost))} during the drain, and {some(killed, 10)} ended with "
                "that, unmoved. Find out what did, and check those workloads before you go on."
            )
        tenants = ((name, pods_to_move(snapshot, [name], self._policy)) for name in names)
        self._tenants = {
            name: [pod for pod in pods if not pod.terminating and (pod.ready or pod.uid in self._served(name))]
            for name, pods in tenants
        }

    def _served(self, node: str) -> set[str]:
        """A machine that is switched off turns its pods unready a while before its Node goes."""
        return {pod.uid for pod in self._tenants.get(node, ())}

    def _holds(self, snapshot: Snapshot, waits: Sequence[Wait]) -> str:
        """Also what has failed and is being tried again just now, of which a decision says nothing."""
        memory = self._memory
        failing = [f"{identity}: {failure.reason}" for identity, failure in memory.failed_commands.items()]
        failing += [
            f"{pod.key}: {memory.refusals[pod.uid].reason}"
            for pod in snapshot.all(kinds.PODS)
            if pod.uid in memory.refusals and not pod.terminating and not memory.refusals[pod.uid].by_budget
        ]
        return _listed([*waits, *(Wait(WaitState.HELD, reason) for reason in failing)])

    def _report(self, snapshot: Snapshot, nodes: frozenset[str], decision: Decision, stage: str) -> None:
        left = sum(pod.uid in self._to_move for node in nodes for pod in snapshot.pods_on(node))
        headline = stage or f"{len(self._to_move) - left}/{len(self._to_move)} moved"
        moved = filter(None, map(snapshot.workloads.get, sorted(self._memory.touched)))
        if dark := [
            item.id.key
            for item in moved
            if self._memory.floor(item) and item.id.kind not in ("Job", "Pod") and not item.serving
        ]:
            headline = f"dark: {some(dark)}; {headline}"
        worst = min((wait.state.value for wait in decision.waits), default=None)
        reasons = dict.fromkeys(wait.reason for wait in decision.waits if wait.state.value == worst)
        more = f" (and {count(len(reasons) - 1, 'other wait')})" if len(reasons) > 1 else ""
        self._run.status(f"{headline}; waiting: {next(iter(reasons))}{more}" if reasons else headline)


def _listed(waits: Sequence[Wait]) -> str:
    """Each pod that is left, and what holds it."""
    by_reason: dict[str, list[str]] = {}
    for wait in sorted(waits, key=lambda wait: wait.state.value):
        by_reason.setdefault(wait.reason, []).extend(pod.key for pod in wait.pods if pod.key not in wait.reason)
    lines = [f"- {reason}" + (f" (holds {some(pods, 20)})" if pods else "") for reason, pods in by_reason.items()]
    hidden = len(lines) - _REASONS_SHOWN
    return "\n".join(lines[:_REASONS_SHOWN] + ([f"- and {count(hidden, 'more reason')}"] if hidden > 0 else []))
