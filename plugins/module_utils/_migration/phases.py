"""Drain, soak and retire. Each starts from the record and the cluster alone."""

from __future__ import annotations

import math
import time
from collections import Counter
from collections.abc import Sequence
from functools import partial

from .._drain.classify import pods_to_move
from .._drain.loop import Drain, Selection
from .._drain.marks import Mark, is_set
from .._drain.memory import Memory
from .._drain.policy import Policy
from .._errors import NodePoolError
from .._kube import kinds
from .._kube.objects import Node
from .._kube.snapshot import Snapshot
from .._pools.operations import EMPTINESS_KINDS, STRAGGLER_ROUNDS, NotEmptyError, refuse_unless_empty, remove_when_empty
from .._pools.steps import NeedsHelpError, carry_out
from .._providers.base import RunTasks
from .._values import Json, count, format_duration, format_time, some
from .health import untried_cron_jobs
from .migration import Migration
from .planning import plan_on_real_nodes
from .repin import apply_repins
from .scenario import forward_scenario


def freeze(migration: Migration, name: str) -> None:
    """Turn a pool's autoscaling off, once the record holds what it was."""
    pool = migration.pools.get(name)
    if pool and pool.scaling is not None and migration.record.request["manage_pools"]:
        migration.journal.remember(f"scaling/{name}", pool.scaling)
    # Also when it reads as off: a provider may take two writes, and a run may have been cut between them.
    if pool and f"scaling/{name}" in migration.record.originals:
        set_scaling(migration, name, None)


def thaw(migration: Migration, name: str) -> None:
    scaling = migration.record.originals.get(f"scaling/{name}")
    if scaling is not None and name in migration.pools and not migration.pools[name].deleting:
        set_scaling(migration, name, scaling)


def set_scaling(migration: Migration, name: str, scaling: Json | None) -> None:
    provider, deadline = migration.provider, migration.session.deadline()
    carry_out(
        lambda nodes: provider.set_scaling(migration.read_pools(nodes)[name], scaling), migration.cluster, deadline
    )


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

    def on_pass(snapshot: Snapshot) -> None:
        migration.report.observe(snapshot)
        green = migration.nodes_of(migration.green, snapshot)
        migration.marker.apply(green, put=[Mark.SHIELD])
        monitor.check(snapshot, green, moving=memory.touched | set(memory.seen.values()))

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


def soak(migration: Migration) -> None:
    record, asked = migration.record, migration.request.soak
    # The deadline on record stands, unless this run names another length on purpose.
    if migration.session.params["soak"] is not None and asked != record.notes.get("soak"):
        record.notes["soak"] = asked
        migration.save(soak_until=record.drained_at + asked)
    if time.time() < record.soak_until:
        migration.run.say(f"{migration.blue} stays, empty, until {format_time(record.soak_until)}")
    await_health(migration, record.soak_until)
    snapshot = migration.cluster.load([kinds.CRON_JOBS])
    if unplaced := sorted({str(snapshot.owner_of(pod)[0]) for pod in snapshot.pods_on("") if pod.unschedulable}):
        migration.run.warn(f"Pods of {some(unplaced, 5)} find no node, though the migration is not the cause.")
    untried = untried_cron_jobs(snapshot, record.drained_at)
    record.notes["untried_cron_jobs"] = untried[:100]
    migration.run.say(
        "healthy" + (f"; CronJobs that have not run on {migration.green}: {some(untried, 5)}" if untried else "")
    )


def await_health(migration: Migration, until: float) -> None:
    """Returns at a moment after `until` when nothing is wrong."""
    cluster, monitor = migration.cluster, migration.monitor()
    snapshot = cluster.load(kinds.WORKLOAD_KINDS)
    deadline = None
    while True:
        migration.report.observe(snapshot)
        troubles = monitor.check(snapshot, migration.nodes_of(migration.green, snapshot))
        left = until - time.time()
        if left <= 0 and not troubles:
            return
        if left <= 0:
            deadline = deadline or migration.session.deadline()
            deadline.waiting(some(troubles, 1))
        else:
            step = 60 if left > 60 else 10  # A new line each second would bury the log.
            rounded = math.ceil(left / step) * step
            migration.run.status(
                f"under {format_duration(rounded)} left; "
                + (f"watching: {some(troubles, 1)}" if troubles else "healthy")
            )
        cluster.watch(kinds.WORKLOAD_KINDS)
        migration.run.sleep(min(1.0, max(left, 0.2)))
        snapshot = cluster.snapshot()


def retire(migration: Migration) -> None:
    record, batch = migration.record, migration.record.current_batch
    if not migration.past_return:
        if migration.green not in migration.pools and batch.green.size:
            raise NodePoolError(f"Pool {migration.green} is gone, so {migration.blue} stays.")
        await_health(migration, record.soak_until)
    if batch.nodes != ():
        give_up_nodes(
            migration, migration.blue, batch.nodes, migration.leaving, migration.policy, migration.request.managed
        )
    record.notes.pop("removing", None)
    record.notes.pop("irrevocable", None)
    if record.batch == len(record.batches) - 1:
        snapshot = migration.cluster.read_afresh([kinds.NODES])
        migration.marker.apply(migration.nodes_of_both(snapshot), lift=[Mark.SHIELD])


def give_up_nodes(
    migration: Migration, pool: str, victims: Sequence[str] | None, select: Selection, policy: Policy, remove: bool
) -> None:
    """Drain stragglers, let the balancers and the cloud let go, and then, if `remove`, delete."""
    provider, cluster, record, deadline = migration.provider, migration.cluster, migration.record, migration.deadline

    def before_removal(nodes: Sequence[Node]) -> None:
        record.removed.update({node.name: node.provider_id for node in nodes})
        record.notes["removing"] = sorted({*record.notes.get("removing", ()), *(node.name for node in nodes)})
        if victims is not None:  # Unlike a pool, a node does not show that it is being removed.
            record.notes["irrevocable"] = True
        migration.save()

    for attempt in range(STRAGGLER_ROUNDS + 1):
        try:
            current = migration.pools.get(pool)
            if current and not current.deleting:
                _settle(migration, select, policy, force_drain=attempt > 0)
            if remove:
                remove_when_empty(provider, cluster, pool, victims, policy, deadline, before_removal)
                carry_out(
                    lambda _: provider.machines_gone(list(filter(None, record.removed.values()))), cluster, deadline
                )
            return
        except NeedsHelpError as pause:
            if isinstance(pause.step, RunTasks):  # A machine that was reset still has a Ready Node for a while.
                migration.save(notes={**record.notes, "irrevocable": True})
            raise
        except NotEmptyError:
            if attempt == STRAGGLER_ROUNDS:
                raise


def _settle(migration: Migration, select: Selection, policy: Policy, force_drain: bool) -> None:
    cluster, record, run = migration.cluster, migration.record, migration.run
    snapshot = cluster.load(EMPTINESS_KINDS)
    if force_drain or not _is_drained(snapshot, select(snapshot), policy):
        run.say("draining what has arrived since the drain")
        cluster.load(kinds.DRAIN_KINDS)
        Drain(cluster, select, policy, migration.marker, migration.deadline).run()
        migration.save(drained_at=time.time())
    leaving = select(cluster.snapshot())
    left = record.drained_at + policy.balancer_drain - time.time()
    if left > 0 and any(is_set(node, Mark.EXCLUDE) for node in leaving):
        run.status(f"waiting: {format_duration(left)} for load balancers to drop the old nodes")
        run.sleep(left)
    names = {node.name for node in leaving}
    carry_out(
        lambda nodes: migration.provider.released(leaving, [n for n in nodes if n.name not in names]),
        cluster,
        migration.deadline,
    )


def _is_drained(snapshot: Snapshot, nodes: Sequence[Node], policy: Policy) -> bool:
    try:
        refuse_unless_empty(snapshot, nodes, policy)
    except NotEmptyError:
        return False
    return all(node.cordoned for node in nodes)
