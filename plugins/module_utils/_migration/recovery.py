"""Hold and rollback: the two ways to leave a cluster safe."""

from __future__ import annotations

import time
from dataclasses import replace
from functools import partial

from .._drain.detach import detached_pods, reattach_all
from .._drain.loop import Drain
from .._drain.marks import Mark
from .._drain.policy import Policy
from .._errors import InputError
from .._findings import Finding
from .._kube import kinds
from .._kube.objects import Node
from .._kube.snapshot import Snapshot
from .._plan.model import Plan
from .._plan.render import BlockedError
from .._values import count, format_duration, some
from .autoscaling import freeze, thaw
from .course import check_blue_identity
from .health import parse_workload
from .migration import Migration
from .planning import plan_rollback
from .repin import undo_repins
from .retire import give_up_nodes

_PODS_STAY = "partial_rollback"
_CLOSING = (Mark.CORDON, Mark.TAINT, Mark.EXCLUDE)


def needs_hold(migration: Migration) -> bool:
    snapshot, record = migration.cluster.load(kinds.WORKLOAD_KINDS), migration.unfinished
    if migration.stored and not record:
        return False
    if detached_pods(snapshot) or migration.past_return:
        return bool(detached_pods(snapshot))
    marks = set(_CLOSING if record else Mark)
    if any(migration.marker.ours(node).keys() & marks for node in _reopened(migration, snapshot)):
        return True
    frozen = (name for name, pool in migration.pools.items() if pool.scaling is None and not pool.deleting)
    return bool(record and (_can_be_held(migration) or any(f"scaling/{name}" in record.originals for name in frozen)))


def _green_stays(migration: Migration) -> bool:
    green = migration.pools.get(migration.green)
    is_being_reset = migration.unfinished and migration.unfinished.notes.get("irrevocable")
    return green is not None and not green.deleting and not is_being_reset


def _can_be_held(migration: Migration) -> bool:
    """A rollback can be called off too, until green is on its way out."""
    state = migration.record.state
    return state == "running" or (state == "rolling_back" and _green_stays(migration))


def _reopened(migration: Migration, snapshot: Snapshot) -> list[Node]:
    blue = migration.nodes_of(migration.blue, snapshot)
    return migration.nodes_of_both(snapshot) if _green_stays(migration) else blue


def _change_course(migration: Migration, state: str, failure: str) -> None:
    record = migration.record
    for name in record.notes.pop("removing", ()):  # Or a later step would wait for these machines to end.
        record.removed.pop(name, None)
    migration.save(state=state, failure=migration.run.masked(failure)[:2000])


def hold(migration: Migration, failure: str = "") -> str:
    """Stop where we are: pods re-attached, both pools schedulable and able to grow. Says how things stand."""
    cluster, record = migration.cluster, migration.unfinished
    snapshot = cluster.read_afresh(kinds.WORKLOAD_KINDS)
    migration.read_pools(snapshot.nodes)
    if migration.past_return:
        reattach_all(cluster, snapshot)
        return f"Pool {migration.blue} is being removed, and the workloads have left it."
    if record and _can_be_held(migration):
        _change_course(migration, "held", failure)  # First, so that no later run takes the drain or the soak for done.
    migration.marker.apply(_reopened(migration, snapshot), lift=_CLOSING if record else list(Mark))
    reattach_all(cluster, snapshot)
    if record:
        migration.journal.forget_nodes(_CLOSING)
        migration.save()
        thaw(migration, migration.blue)
        thaw(migration, migration.green)
    left = detached_pods(snapshot) and detached_pods(cluster.read_afresh([kinds.PODS]))
    pods = f"{some(pod.key for pod in left)} must stay detached for now" if left else "no pod is detached"
    kept = f"both pools are kept, {migration.green} with what has moved to it"
    if not _green_stays(migration):
        kept = f"{migration.green} {'is being deleted' if migration.green in migration.pools else 'does not exist'}"
    return f"The migration is on hold: {migration.blue} is schedulable, {pods}, and {kept}."


def can_roll_back(migration: Migration) -> bool:
    """False when there is nothing to undo."""
    record = migration.stored
    if record is None:
        return False
    if migration.past_return and not record.finished and record.current_batch.nodes:
        raise InputError(
            f"The removal of {some(record.current_batch.nodes)} has begun. Let migrate_pool finish this step; with "
            "nodepool_stop_after=provision it stops before the next drain, and can be rolled back there."
        )
    if migration.past_return or (record.finished and record.request["manage_pools"]):
        lead = "To return" if record.finished else "Let migrate_pool finish; then, to return"
        raise InputError(
            f"Pool {migration.blue} has been retired, so there is nothing to go back to. "
            f"{lead}, migrate again with nodepool_blue={migration.green} and nodepool_green={migration.blue}."
        )
    check_blue_identity(migration, record)
    return True


def _policy(migration: Migration) -> Policy:
    resident = frozenset(map(parse_workload, migration.record.notes.get("resident", ())))
    return replace(migration.policy, resident=resident)


def checked_rollback_plan(migration: Migration) -> Plan:
    plan = plan_rollback(migration, _policy(migration))
    if plan.blockers and migration.record.batch:  # Blue has handed machines over, and may be too small by now.
        cause = f"Its pods stay, since not all could move back. {plan.blockers[0].subject}: {plan.blockers[0].cause}"
        remedy = f"For a full return, migrate from {migration.green} to {migration.blue} with a hand-over."
        return Plan([Finding("warning", _PODS_STAY, f"Pool {migration.green}", cause, remedy)])
    if plan.blockers:
        raise BlockedError(f"The rollback to {migration.blue} is blocked.", plan)
    return plan


def roll_back(migration: Migration, failure: str = "") -> str:
    """The same drain in the other direction; then every recorded value goes back, and the record with them."""
    cluster, record = migration.cluster, migration.record
    migration.run.topic, migration.deadline = "rollback", migration.session.deadline()
    on_green = partial(migration.nodes_of, migration.green)
    green = migration.pools.get(migration.green)
    plan = checked_rollback_plan(migration)
    policy, pods_stay = plan.applied_to(_policy(migration)), any(item.code == _PODS_STAY for item in plan.findings)
    if record.state != "rolling_back":
        _change_course(migration, "rolling_back", failure)
    cluster.watch(kinds.WATCHED_KINDS)  # Before the provider's slow steps, so that the drain starts from the present.
    snapshot = cluster.read_afresh(kinds.WORKLOAD_KINDS)
    migration.marker.apply(migration.nodes_of(migration.blue, snapshot), lift=_CLOSING)
    reattach_all(cluster, snapshot, except_on=set() if pods_stay else {node.name for node in on_green(snapshot)})
    thaw(migration, migration.blue)
    if not pods_stay:
        undo_repins(migration)
    is_same = green is None or record.green_identity in ("", green.identity)
    ours = record.green_created and is_same and not record.batch
    outcome = ""
    if green and not green.deleting and not pods_stay:
        freeze(migration, migration.green)
        moving = Drain(
            cluster, on_green, policy, migration.marker, migration.deadline, on_pass=migration.report.observe
        )
        result = moving.run()
        migration.save(drained_at=time.time())
        outcome = f" {count(result.moved.total(), 'pod')} moved back in {format_duration(result.seconds)}."
    if ours:
        give_up_nodes(migration, migration.green, None, on_green, policy, remove=True)
    snapshot = cluster.read_afresh([kinds.NODES])
    migration.read_pools(snapshot.nodes)
    migration.marker.apply(migration.nodes_of_both(snapshot), lift=list(Mark))
    thaw(migration, migration.green)
    migration.records.delete(record)
    migration.stored = None
    if record.batch:
        return _partly_rolled_back(migration, list(record.removed), outcome)
    fate = "is deleted" if ours else "stays, since this migration did not create it"
    fate = fate if green else "does not exist"
    return f"Rolled back to {migration.blue}.{outcome} Pool {migration.green} {fate}."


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
