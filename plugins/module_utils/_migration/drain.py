"""The drain phase: the plan on green's real nodes, then the drain under the health monitor."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial

from .._drain.loop import Selection
from .._drain.marks import SHIELDS
from .._drain.memory import Memory
from .._drain.order import Part
from .._errors import NodePoolError
from .._health.baseline import is_lasting
from .._kube import kinds
from .._kube.objects import Node, Pod
from .._kube.snapshot import Snapshot, WorkloadId
from .._operations.drain import drain_nodes
from .._plan.model import Plan, Repin
from .._workloads.classify import pods_to_move
from .autoscaling import freeze
from .fence import Fence
from .migration import Migration
from .planning import plan_on_real_nodes
from .repin import apply_repins
from .scenario import forward_scenario
from .soak import refuse_lost_green, set_deadline
from .turns import Turns


def drain(migration: Migration) -> None:
    record, cluster = migration.record, migration.cluster
    _refuse_lost_blue(migration)
    plan = plan_on_real_nodes(migration)
    cluster.watch(kinds.WATCHED_KINDS)  # Before the provider's slow step, so that the drain starts from the present.
    freeze(migration, migration.blue)
    if plan.floors:  # Their Pending pods have the user's consent, and are no ill health.
        record.notes.stranded = sorted({*record.notes.stranded, *(item.key for item in plan.floors)})
        migration.save()
    monitor, movers = migration.monitor(), _Movers(migration)
    memory = Memory(baseline=dict(migration.baseline.serving))
    record.notes.at_canary, step_fence = False, Fence.around(migration, migration.leaving)
    step_fence.open()

    def move(select: Selection, plan: Plan, part: Part, watch: Callable[[Snapshot], None]) -> None:
        fence = Fence.around(migration, select)

        def on_pass(snapshot: Snapshot) -> str | None:
            migration.report.observe(snapshot)
            green = migration.nodes_of(migration.green, snapshot)
            _refuse_lost_blue(migration)
            refuse_lost_green(migration)
            movers.note(snapshot, select(snapshot), part)
            fence.keep(snapshot)
            migration.marker.apply(green, put=SHIELDS)
            monitor.check(snapshot, green, moving=memory.touched | set(memory.seen.values()))
            watch(snapshot)
            return monitor.failing_gate()

        movers.note(cluster.snapshot(), select(cluster.snapshot()), part)
        repins = _due_repins(plan, part, cluster.snapshot())
        drain_nodes(
            migration.session,
            select,
            plan.applied_to(migration.policy),
            migration.marker,
            memory=memory,
            on_pass=on_pass,
            canary=migration.request.canary,
            once_closed=partial(apply_repins, migration, repins) if repins else None,
            soak_follows=True,
            part=part,
        )
        step_fence.open()

    try:
        Turns(migration, plan, move).take_all()
    except NodePoolError:
        record.notes.blue_lost = migration.is_blue_lost  # The drain may have noticed its nodes go first.
        raise
    migration.report.note_outcome(partial(forward_scenario, migration, [record.current_batch], predict=False))
    record.notes.elsewhere = _elsewhere(migration, cluster.snapshot())
    record.drained_at = time.time()
    set_deadline(migration)


def _due_repins(plan: Plan, part: Part, snapshot: Snapshot) -> list[Repin]:
    """An edit starts a rollout, so it waits for its workload's turn."""
    later = {snapshot.owner_of(pod)[0] for pod in snapshot.all(kinds.PODS) if pod.uid in part.staying}
    return [repin for repin in plan.repins if repin.workload not in later]


def _elsewhere(migration: Migration, snapshot: Snapshot) -> dict[str, int]:
    record, own = migration.record, {node.name for node in migration.nodes_of_both(snapshot)}
    nodes: Counter[str] = Counter()
    for name, number in record.moved.items():
        pods = workload.pods if (workload := snapshot.workloads.get(WorkloadId.parse(name))) else []
        newest = sorted((pod for pod in pods if pod.created >= int(record.started)), key=lambda pod: -pod.created)
        nodes.update(pod.node for pod in newest[:number] if pod.node and pod.node not in own)
    return dict(nodes)


def _refuse_lost_blue(migration: Migration) -> None:
    """Once. The next run judges what is left, and finishes."""
    if migration.is_blue_lost and not migration.record.notes.blue_lost:
        migration.record.notes.blue_lost = True
        raise NodePoolError(
            f"Something else has deleted pool {migration.blue} before its drain was over, so pods may have ended with "
            "their machines. Check the workloads, then go on."
        )


class _Movers:
    """Before a pod goes, it is counted and its workload joins the baseline, however late it came to blue."""

    def __init__(self, migration: Migration) -> None:
        self._migration = migration
        self._seen: set[str] = set()
        notes = migration.record.notes
        self._counted_until = notes.counted_until if notes.counted_batch == migration.record.batch else -1.0

    def note(self, snapshot: Snapshot, nodes: Sequence[Node], part: Part) -> None:
        migration, record = self._migration, self._migration.record
        pods = pods_to_move(snapshot, [node.name for node in nodes], migration.policy)
        pods = [pod for pod in pods if pod.uid not in self._seen and pod.uid not in part.staying]
        self._seen.update(pod.uid for pod in pods)
        record.notes.counted_batch = record.batch
        by_owner: dict[WorkloadId, list[Pod]] = {}
        for pod in pods:
            by_owner.setdefault(snapshot.owner_of(pod)[0], []).append(pod)
        for identity, own in by_owner.items():
            name = str(identity)
            if name not in record.moved:
                migration.baseline.include(snapshot.workloads[identity], own, snapshot, time.time())
                record.moved[name] = len(own)
            else:
                record.moved[name] += sum(pod.created > self._counted_until for pod in own)
            if is_lasting(identity):
                record.soak_until = 0.0  # It is owed a whole soak.
        if pods:
            record.notes.counted_until = max(record.notes.counted_until, *(pod.created for pod in pods))
            migration.record.baseline = migration.baseline.encode()
            migration.save()
