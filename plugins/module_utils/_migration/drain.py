"""The drain phase: the plan on green's real nodes, then the drain under the health monitor."""

from __future__ import annotations

import time
from collections import Counter
from functools import partial

from .._drain.classify import pods_to_move
from .._drain.loop import Drain
from .._drain.marks import Mark
from .._drain.memory import Memory
from .._kube import kinds
from .._kube.snapshot import Snapshot
from .._values import count, format_duration
from .autoscaling import freeze
from .migration import Migration
from .planning import plan_on_real_nodes
from .repin import apply_repins
from .scenario import forward_scenario


def drain(migration: Migration) -> None:
    record, cluster = migration.record, migration.cluster
    plan = plan_on_real_nodes(migration)
    cluster.watch(kinds.WATCHED_KINDS)  # Before the provider's slow step, so that the drain starts from the present.
    freeze(migration, migration.blue)
    if plan.floors:  # Their Pending pods have the user's consent, and are no ill health.
        record.notes["stranded"] = sorted({*record.notes.get("stranded", ()), *(item.key for item in plan.floors)})
        migration.save()
    memory, monitor = Memory(baseline=dict(migration.baseline.serving)), migration.monitor()
    _note_what_moves(migration)

    def on_pass(snapshot: Snapshot) -> str | None:
        migration.report.observe(snapshot)
        green = migration.nodes_of(migration.green, snapshot)
        migration.marker.apply(green, put=[Mark.SHIELD])
        monitor.check(snapshot, green, moving=memory.touched | set(memory.seen.values()))
        return monitor.failing_gate()

    policy = plan.applied_to(migration.policy)
    repin = partial(apply_repins, migration, plan.repins) if plan.repins else None
    moving = Drain(cluster, migration.leaving, policy, migration.marker, migration.deadline, memory, on_pass)
    result = moving.run(migration.session.params["canary"], repin)
    migration.report.note_outcome(partial(forward_scenario, migration, [record.current_batch], predict=False))
    record.drained_at = time.time()
    # The last round of a hand-over moves nothing, and has no blue to keep.
    record.soak_until = record.drained_at + (0 if record.current_batch.nodes == () else migration.request.soak)
    record.notes["soak"] = migration.request.soak
    migration.run.say(f"{count(result.moved.total(), 'pod')} moved in {format_duration(result.seconds)}")


def _note_what_moves(migration: Migration) -> None:
    """Before the first pod goes, so that the summary is whole after an interruption."""
    record, snapshot = migration.record, migration.cluster.snapshot()
    if record.notes.get("counted_batch") != record.batch:
        pods = pods_to_move(snapshot, [node.name for node in migration.leaving(snapshot)], migration.policy)
        record.moved = dict(Counter(record.moved) + Counter(str(snapshot.owner_of(pod)[0]) for pod in pods))
        record.notes["counted_batch"] = record.batch
