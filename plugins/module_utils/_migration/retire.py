"""Retire: the last look at blue, and its removal. A rollback gives up green the same way."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from .._drain.marks import SHIELDS, Mark
from .._errors import NodePoolError
from .._findings import Consents
from .._kube import kinds
from .._kube.objects import Node
from .._kube.snapshot import Snapshot
from .._operations.remove import Target, remove_nodes
from .._operations.steps import NeedsHelpError
from .._providers.base import RunTasks
from .._values import some
from .._workloads.policy import Policy
from .autoscaling import keep_still
from .drain import drain
from .migration import Migration
from .soak import await_soak, set_deadline, soak


def retire(migration: Migration) -> None:
    record, batch = migration.record, migration.record.current_batch
    record.notes.blue_lost = record.notes.blue_lost or migration.is_blue_lost
    if not migration.past_return:
        set_deadline(migration)
        await_soak(migration)
    if batch.nodes != ():
        # The consent to strand them was given when they were evicted.
        stranded = tuple(("unschedulable", key) for key in record.notes.stranded)
        policy = replace(migration.policy, consents=Consents(migration.policy.consents.entries + stranded))
        target = Target(migration.blue, batch.nodes)
        give_up_nodes(migration, target, policy, lambda: _drain_and_soak_again(migration), migration.request.managed)
    if not migration.request.managed:
        _vouch_for_blue(migration)
    record.notes.removing, record.notes.irrevocable = [], False
    if record.batch == len(record.batches) - 1:
        migration.marker.apply(migration.cluster.read_afresh([kinds.NODES]).nodes, lift=SHIELDS)
        keep_still(migration, False)


def _vouch_for_blue(migration: Migration) -> None:
    """Its owner removes machines and not labels, so it matters which nodes were looked at."""
    snapshot = migration.cluster.snapshot()
    seen = [node.name for node in migration.nodes_of(migration.blue, snapshot)]
    closed = (node.name for node in snapshot.nodes if Mark.CORDON in migration.marker.ours(node))
    if strays := [name for name in closed if name not in seen]:
        raise NodePoolError(
            f"{some(strays)} no longer counts as part of pool {migration.blue}, so nothing vouches for what would end "
            "with it. Restore its pool label before you go on."
        )
    if seen:
        migration.run.say(f"nothing would end with {some(seen, 20)}, but for what a consent names")


def _drain_and_soak_again(migration: Migration) -> None:
    """By the record too, so that a run which is cut here does not take the stragglers for soaked."""
    migration.cluster.forget()
    migration.enter("drain")
    drain(migration)
    migration.enter("soak")
    soak(migration)
    migration.enter("retire")


def give_up_nodes(
    migration: Migration,
    target: Target,
    policy: Policy,
    drain_stragglers: Callable[[], object] | None,
    delete: bool = True,
) -> None:
    record = migration.record

    def before_removal(snapshot: Snapshot, nodes: Sequence[Node]) -> None:
        names = {node.name for node in nodes}
        record.removed.update({node.name: node.provider_id for node in nodes})
        record.notes.removing = sorted({*record.notes.removing, *names})
        # Unlike a pool, a node does not show that it is being removed.
        record.notes.irrevocable |= target.victims is not None or target.shrunk_to is not None
        # The account has passed, so these have the user's consent, and a later batch must not miss them.
        services = migration.baseline.services
        ending = [
            key for key in services if (pods := snapshot.backends(key)) and all(pod.node in names for pod in pods)
        ]
        if ending:
            migration.baseline.services = {key: services[key] for key in services.keys() - ending}
            record.baseline = migration.baseline.encode()
        migration.save()

    try:
        remove_nodes(
            migration.session,
            target,
            policy,
            drain=drain_stragglers,
            drained_at=lambda: record.drained_at,
            before_removal=before_removal,
            provider_ids=list(record.removed.values()),
            delete=delete,
        )
    except NeedsHelpError as pause:
        if isinstance(pause.step, RunTasks):  # A machine that was reset still has a Ready Node for a while.
            record.notes.irrevocable = True
            migration.save()
        raise
