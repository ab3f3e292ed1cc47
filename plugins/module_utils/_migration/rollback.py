"""Rollback: the same drain in the other direction, after which everything is as it was."""

from __future__ import annotations

import time
from dataclasses import replace
from functools import partial

from .._drain.marks import CLOSING, Mark, marks_of
from .._errors import InputError
from .._findings import Finding
from .._kube import kinds
from .._kube.objects import Node, Pod
from .._kube.snapshot import Snapshot
from .._operations.drain import drain_nodes
from .._operations.remove import Target
from .._operations.reopen import reopen_nodes
from .._plan.model import Plan
from .._plan.planner import PLAN_KINDS
from .._plan.render import BlockedError
from .._state.record import Record
from .._values import count, format_duration, some
from .._workloads.classify import pods_to_move
from .._workloads.policy import Policy
from .adopted import restore_design, restore_size
from .autoscaling import freeze, keep_still, thaw
from .migration import Migration
from .planning import plan_rollback
from .remaining import check_blue_identity
from .repin import undo_repins
from .retire import give_up_nodes
from .surge_rollback import finish_removal, restore_blue, step_back

_PODS_STAY = "partial_rollback"


def can_roll_back(migration: Migration) -> bool:
    """False when there is nothing to undo."""
    record = migration.stored
    if record is None:
        return False
    if not migration.can_go_back and not record.finished and record.current_batch.nodes:
        raise InputError(
            f"The removal of {some(record.current_batch.nodes)} has begun. Let migrate_pool finish this step; with "
            "nodepool_stop_after=provision it stops before the next drain, and can be rolled back there."
        )
    if not migration.can_go_back or (record.finished and record.request["manage_pools"]):
        lead = "To return" if record.finished else "Let migrate_pool finish; then, to return"
        raise InputError(
            f"Pool {migration.blue} has been retired, so there is nothing to go back to. "
            f"{lead}, migrate again with nodepool_blue={migration.green} and nodepool_green={migration.blue}."
        )
    check_blue_identity(migration, record)
    return True


def _has_handed_over(record: Record) -> bool:
    return bool(record.batch) and not record.notes.pace


def _deletes_green(migration: Migration) -> bool:
    record, green = migration.record, migration.pools.get(migration.green)
    is_same = green is None or record.green_identity in ("", green.identity)
    return record.green_created and is_same and not _has_handed_over(record)


def _policy(migration: Migration) -> Policy:
    """Of a green that was there before, only as many pods leave as the migration brought: the newest."""
    record, snapshot = migration.record, migration.cluster.load(PLAN_KINDS)
    if record.green_created:
        return migration.policy
    on_green: dict[str, list[Pod]] = {}
    names = [node.name for node in migration.nodes_of(migration.green, snapshot)]
    for pod in sorted(pods_to_move(snapshot, names, migration.policy), key=lambda pod: (pod.terminating, pod.created)):
        on_green.setdefault(str(snapshot.owner_of(pod)[0]), []).append(pod)
    staying = (
        pods[: max(record.notes.resident.get(name, 0), len(pods) - record.moved.get(name, 0))]
        for name, pods in on_green.items()
    )
    return replace(migration.policy, resident=frozenset(pod.uid for pods in staying for pod in pods))


def checked_rollback_plan(migration: Migration) -> Plan:
    plan = plan_rollback(migration, _policy(migration), _deletes_green(migration))
    if plan.blockers and _has_handed_over(migration.record):  # Blue may be too small by now.
        cause = f"Its pods stay, since not all could move back. {plan.blockers[0].subject}: {plan.blockers[0].cause}"
        remedy = f"For a full return, migrate from {migration.green} to {migration.blue} with a hand-over."
        return Plan([Finding("warning", _PODS_STAY, f"Pool {migration.green}", cause, remedy)])
    if plan.blockers:
        raise BlockedError(f"The rollback to {migration.blue} is blocked.", plan)
    return plan


def roll_back(migration: Migration, failure: str = "") -> str:
    cluster, record = migration.cluster, migration.record
    migration.run.topic = "rollback"
    green, ours = migration.pools.get(migration.green), _deletes_green(migration)
    plan = checked_rollback_plan(migration)
    pods_stay, pace = any(item.code == _PODS_STAY for item in plan.findings), record.notes.pace
    finish_removal(migration)
    _begin(migration, failure)
    cluster.watch(kinds.WATCHED_KINDS)  # Before the provider's slow steps, so that the drain starts from the present.
    draining = [] if pods_stay or not green else [node.name for node in green.nodes]
    reopen_nodes(cluster, migration.marker, partial(_outside_green, migration), CLOSING, draining)
    if pace and migration.has_shrunk_blue:
        step_back(migration, pace, ours)
        plan = plan_rollback(migration, _policy(migration), ours, predict=False)
    policy = plan.applied_to(_policy(migration))
    thaw(migration, migration.blue)
    if not pods_stay:
        undo_repins(migration)

    outcome = ""
    if green and not green.deleting and not pods_stay:
        freeze(migration, migration.green)
        outcome = _drain_green(migration, policy)
    if ours:
        give_up_nodes(migration, Target(migration.green), policy, partial(_drain_green, migration, policy))
    kept = "" if record.green_created else restore_size(migration)
    if migration.has_shrunk_blue:
        restore_blue(migration)
    migration.marker.apply(cluster.read_afresh([kinds.NODES]).nodes, lift=list(Mark))
    thaw(migration, migration.green)
    keep_still(migration, False)
    kept = kept or ("" if record.green_created else restore_design(migration))
    record.state, record.nodes = "rolled_back", {}
    migration.save()
    migration.stored, migration.rolled_back = None, record
    if _has_handed_over(record):
        migration.read_pools(cluster.read_afresh([kinds.NODES]).nodes)
        return _partly_rolled_back(migration, list(record.removed), outcome)
    if kept:
        migration.run.warn(kept)
    fate = "is deleted" if ours else "stays, since this migration did not create it"
    return f"Rolled back to {migration.blue}.{outcome} Pool {migration.green} {fate if green else 'does not exist'}."


def _outside_green(migration: Migration, snapshot: Snapshot) -> list[Node]:
    green = {node.name for node in migration.nodes_of(migration.green, snapshot)}
    return [node for node in snapshot.nodes if node.name not in green]


def _begin(migration: Migration, failure: str) -> None:
    record = migration.record
    if record.finished:  # It has dropped its journal, and marks of format 1 do not say that they are its.
        marks = {node.uid: marks_of(node) for node in migration.pools[migration.blue].nodes}
        record.nodes = {uid: dict(own.originals) for uid, own in marks.items() if not own.owners}
    if record.state != "rolling_back":
        record.change_course("rolling_back", migration.run.masked(failure)[:4000])
        migration.save()


def _drain_green(migration: Migration, policy: Policy) -> str:
    on_green = partial(migration.nodes_of, migration.green)
    result = drain_nodes(migration.session, on_green, policy, migration.marker, on_pass=migration.report.observe)
    migration.record.drained_at = time.time()
    migration.save()
    return f" {count(result.moved.total(), 'pod')} moved back in {format_duration(result.seconds)}."


def _partly_rolled_back(migration: Migration, handed_over: list[str], outcome: str) -> str:
    green = migration.pools.get(migration.green)
    joined = {node.name for node in (green.nodes if green else ())}
    lines = [f"Rolled back in part: {migration.blue} is schedulable, without {some(handed_over, 10)}.{outcome}"]
    if joined:
        lines.append(
            f"Pool {migration.green} stays. To give its machines back, migrate from {migration.green} to "
            f"{migration.blue} with a hand-over."
        )
    if outside := [name for name in handed_over if name not in joined]:
        lines.append(f"No pool has a Node named {some(outside, 10)} now; add what is missing to one with manage_pool.")
    return " ".join(lines)
