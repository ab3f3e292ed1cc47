"""Retire: the last look at blue, and its removal. A rollback gives up green the same way."""

from __future__ import annotations

import time
from collections.abc import Sequence

from .._drain.loop import Drain, Selection, await_balancers
from .._drain.marks import Mark, is_set
from .._drain.policy import Policy
from .._errors import NodePoolError
from .._kube import kinds
from .._kube.objects import Node
from .._kube.snapshot import Snapshot
from .._pools.operations import EMPTINESS_KINDS, STRAGGLER_ROUNDS, NotEmptyError, refuse_unless_empty, remove_when_empty
from .._pools.steps import NeedsHelpError, carry_out
from .._providers.base import RunTasks
from .migration import Migration
from .soak import await_health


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
    if any(is_set(node, Mark.EXCLUDE) for node in leaving):
        await_balancers(run, record.drained_at + policy.balancer_drain - time.time())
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
