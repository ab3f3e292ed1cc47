"""Provision: the record with its baseline, then green, until its nodes could take pods."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Sequence

from .._drain.marks import SHIELDS
from .._health.baseline import Baseline
from .._health.monitor import HEALTH_KINDS
from .._kube import kinds
from .._kube.objects import Node
from .._kube.snapshot import Snapshot, WorkloadId
from .._operations.pools import wait_until_ready
from .._operations.steps import carry_out
from .._plan.model import Plan
from .._plan.node_rules import node_refusal
from .._plan.render import BlockedError
from .._plan.slots import daemons
from .._providers.base import Batch, Pool, Step
from .._state.record import Notes, Record, stored_batch
from .._values import count, some
from .._workloads.classify import pods_to_move
from .adopted import remember_green
from .autoscaling import keep_still
from .migration import Migration
from .planning import review
from .remaining import RemainingSteps, adopted
from .sizing import fewest_nodes
from .surge import begin_step, end_growth, grow


def begin(migration: Migration, remaining: RemainingSteps) -> None:
    """Start the record, or make an unfinished one ready to go on from provision."""
    now, green = time.time(), migration.pools.get(migration.green)
    if record := migration.unfinished:
        if green is None:
            record.green_identity, record.green_created = "", migration.request.managed
        elif record.green_identity not in ("", green.identity):  # Someone else made this one.
            record.green_identity, record.green_created = green.identity, False
        if record.state == "held":
            record.judged_since = now
        record.state, record.failure, record.soak_until = "running", "", 0.0
        migration.enter("provision")
        return
    snapshot = migration.cluster.load(HEALTH_KINDS)
    blue = migration.pools[migration.blue]
    resident = pods_to_move(snapshot, [node.name for node in green.nodes] if green else [], migration.policy)
    migration.stored = Record(
        provider=migration.session.provider_name,
        blue=blue.name,
        green=migration.green,
        request=migration.request.as_recorded(),
        batches=[stored_batch(batch) for batch in remaining.batches],
        blue_identity=blue.identity,
        green_identity=green.identity if green else "",
        green_created=green is None,
        started=now,
        judged_since=now,
        approve_before=sorted(set(migration.request.approve_before)),
        baseline=Baseline.take(snapshot, now).encode(),
        notes=Notes(dict(Counter(str(snapshot.owner_of(pod)[0]) for pod in resident)), soak=migration.request.soak),
    )
    if remaining.pace:
        migration.record.notes.pace = remaining.pace
        migration.record.originals[f"pool/{blue.name}"] = {"design": {**blue.design(), "size": remaining.pace.blue}}
    migration.save()
    if unwell := migration.baseline.already_unwell:
        migration.run.say(f"unhealthy already, and not held against the migration: {some(map(str, unwell), 5)}")


def _write_green(migration: Migration) -> None:
    provider, cluster, record = migration.provider, migration.cluster, migration.record
    wanted, green, pace = record.current_batch.green, migration.pools.get(migration.green), record.notes.pace

    def create(nodes: Sequence[Node]) -> Step:
        step = provider.create(wanted, nodes)
        if not record.green_identity and (made := migration.read_pools(nodes).get(migration.green)):
            migration.record.green_identity = made.identity
            migration.save()  # At once: a rollback deletes only this very pool.
            keep_still(migration)
        # As each node joins, since an idle one can be scaled down before the slowest has come.
        migration.marker.apply(migration.nodes_of(migration.green, cluster.snapshot()), put=SHIELDS)
        return step

    must_grow = green and (record.batch or (record.green_created and 0 < green.size < wanted.size))
    if green and pace and provider.makes_machines and must_grow:
        grow(migration, green.name, wanted.size)
    elif green and not record.green_created and (pace or len(record.batches) == 1):
        wanted = wanted if pace else adopted(migration, green)
        if provider.changes(green, wanted):
            remember_green(migration, green)
            carry_out(lambda nodes: provider.update(wanted, nodes), cluster, migration.deadline)
    elif wanted.size or len(record.batches) == 1:
        if green is None:
            migration.run.say(f"creating pool {wanted.name} with {count(wanted.size, 'node')}")
        carry_out(create, cluster, migration.deadline)


def provision(migration: Migration) -> None:
    provider, cluster, record = migration.provider, migration.cluster, migration.record
    keep_still(migration)
    if pace := record.notes.pace:
        begin_step(migration, pace)
    if migration.request.managed:
        _write_green(migration)
    if not record.current_batch.green.size and migration.green not in migration.read_pools(cluster.snapshot().nodes):
        return  # The first round of a hand-over: green has no machine yet.
    cluster.watch([kinds.NODES, kinds.PODS, kinds.DAEMON_SETS])
    monitor = migration.monitor(with_gates=False)

    def daemons_missing(pool: Pool) -> str:
        snapshot = cluster.snapshot()
        migration.record.green_identity = pool.identity
        migration.save()
        migration.marker.apply(pool.nodes, put=SHIELDS)
        monitor.check(snapshot, pool.nodes, moving=snapshot.workloads.keys())
        return _daemons_missing(snapshot, pool.nodes, migration.baseline)

    pool = wait_until_ready(provider, cluster, migration.green, migration.deadline, daemons_missing)
    migration.read_pools(cluster.snapshot().nodes)
    if record.request["size"] == "auto" and _grow_to_fit(migration, pool):
        pool = wait_until_ready(provider, cluster, migration.green, migration.deadline, daemons_missing)
        migration.read_pools(cluster.snapshot().nodes)
    migration.run.say(f"pool {pool.name} has {count(len(pool.nodes), 'Ready node')}")
    if pace and not end_growth(migration, pace):
        provision(migration)


def _grow_to_fit(migration: Migration, pool: Pool) -> bool:
    """Only real nodes show what a machine type can allocate."""
    if not migration.request.managed or migration.blue not in migration.pools:
        return False
    wanted = fewest_nodes(migration, pool, pool.size)
    if wanted.size <= pool.size:
        return False
    if (objections := Plan(review(migration, wanted))).blockers:
        raise BlockedError(f"Pool {pool.name} needs {count(wanted.size, 'node')}, and cannot have them.", objections)
    migration.run.say(f"growing pool {pool.name} to {count(wanted.size, 'node')}, now that their size is known")
    if not migration.record.green_created:
        remember_green(migration, pool)
    carry_out(lambda nodes: migration.provider.update(wanted, nodes), migration.cluster, migration.deadline)
    migration.record.batches = [stored_batch(Batch(wanted))]
    migration.save()
    return True


def _daemons_missing(snapshot: Snapshot, nodes: Sequence[Node], baseline: Baseline) -> str:
    for daemon in daemons(snapshot):
        identity = WorkloadId.parse(daemon.workload)
        if identity in baseline.desired and not baseline.serving[identity]:
            continue  # It ran nowhere before, either.
        workload = snapshot.workloads.get(identity)
        served = {pod.node for pod in (workload.pods if workload else ()) if pod.ready}
        if missing := [node.name for node in nodes if node.name not in served and not node_refusal(daemon, node)]:
            return f"{identity} is not available on {some(missing)}"
    return ""
