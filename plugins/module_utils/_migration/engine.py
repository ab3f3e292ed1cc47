"""The `migration` module: one phase a call, under the lock, and what happens when it fails."""

from __future__ import annotations

import time
from collections.abc import Callable

from .._errors import InputError, MustStopError, NodePoolError
from .._kube import kinds
from .._plan.render import plan_data, plan_lines
from .._pools.steps import NeedsHelpError
from .._providers.base import ByHand
from .._session import Session
from .._values import Json, format_time, one_line
from . import phases, recovery
from .course import find_course
from .migration import Migration
from .planning import plan_on_real_nodes, plan_phase, sized
from .provision import begin, provision
from .record import PHASES, Records
from .summary import summary_data, summary_lines

_WORK: dict[str, Callable[[Migration], None]] = {
    "provision": provision,
    "drain": phases.drain,
    "soak": phases.soak,
    "retire": phases.retire,
}


def run_phase(session: Session) -> Json:
    phase = session.run.topic = session.params["phase"]
    session.cluster_reached = phase not in ("plan", "hold", "rollback")
    if phase in ("hold", "rollback") and not _name_pools(session):
        return {"changed": False, "next": None, "locked": False, "msg": "No migration is unfinished."}
    migration = Migration(session)
    try:
        result = {"next": None, **_dispatch(migration, phase)}
    except NeedsHelpError as pause:
        if isinstance(pause.step, ByHand):
            session.run.say(f"stopped for you to act: {pause.step.instructions}")
        result = {"next": None if isinstance(pause.step, ByHand) else phase, **pause.result}
    except NodePoolError as error:
        error.details.update(_report(migration, phase, error.details, str(error)))
        if session.lock.held:
            session.lock.release()
        raise
    result.update(_report(migration, phase, result))
    hook_follows = session.params["hooks"].get(f"after_{phase}") and "by_hand" not in result
    if session.lock.held and result["next"] is None and not hook_follows:
        session.lock.release()
    return {**result, "locked": session.lock.held}


def _report(migration: Migration, phase: str, result: Json, failure: str = "") -> Json:
    """A call that made no plan and changed nothing leaves an earlier report as it is."""
    if "plan" not in result and (phase in ("plan", "release") or not migration.run.changed):
        return {}
    record = migration.unfinished or (migration.stored if phase in PHASES else None)
    if record:
        state = record.stage
    elif migration.run.changed:
        state = "rolled back"
    else:
        state = "blocked" if failure else "planned"
    paths = migration.report.write(state, summary_data(record) if record else None, failure)
    return {"report": paths} if paths else {}


def _name_pools(session: Session) -> bool:
    """Whoever is paged need not know the names, if only one migration is unfinished."""
    params = session.params
    if not (params["blue"] and params["green"]):
        unfinished = [record for record in Records(session.kube, params["namespace"]).all() if not record.finished]
        if len(unfinished) > 1:
            names = "; ".join(record.describe() for record in unfinished)
            raise InputError(f"Several migrations are unfinished: {names}. Set nodepool_blue and nodepool_green.")
        if not unfinished:
            return False
        params.update(blue=unfinished[0].blue, green=unfinished[0].green)
    return True


def _dispatch(migration: Migration, phase: str) -> Json:
    session = migration.session
    if phase == "release":
        if not migration.run.read_only and session.lock.holder() == migration.run.holder:
            session.lock.acquire()
        return {}
    if reason := session.params["reason"]:
        raise _reported_failure(migration, NodePoolError(one_line(reason, 1000)))
    if phase in PHASES and not migration.run.read_only:
        session.lock.acquire(for_playbook=True)
        migration.read()
        return _forward(migration, phase)
    migration.read()
    if phase == "hold":
        return _hold(migration)
    if phase == "rollback":
        return _rollback(migration)
    return plan_phase(migration)


def _reported_failure(migration: Migration, error: NodePoolError) -> NodePoolError:
    """A hook or a host's task has failed. Before this run's first write there is nothing to make safe."""
    lock = migration.session.lock
    if migration.run.read_only or lock.holder() != migration.run.holder:
        return error
    lock.acquire()
    migration.read()
    if migration.unfinished and migration.record.state == "rolling_back":
        return NodePoolError("\n".join([str(error), *_commands(migration, {"finish going back": "rollback_pool"})]))
    return _after_failure(migration, error)


def _lock_and_read_again(migration: Migration) -> None:
    migration.session.lock.acquire(for_playbook=True)
    migration.cluster.forget()
    migration.read()


def _forward(migration: Migration, phase: str) -> Json:
    course = find_course(migration)
    if course is None:
        return {}
    if migration.unfinished and migration.record.state == "rolling_back":
        raise _after_failure(migration, NodePoolError(migration.record.failure))
    if phase == "provision" and course.phase == "provision":
        begin(migration, sized(migration, course))
    record = migration.record
    earlier = PHASES[: PHASES.index(phase)]
    if earlier and (course.phase == "provision" and not (migration.unfinished and record.state == "running")):
        raise InputError(f"The {phase} phase cannot run before provision has. Run migrate_pool, which keeps the order.")
    if missing := [name for name in earlier if not record.has_completed(name)]:
        raise InputError(
            f"The {phase} phase cannot run before {missing[0]} has. Run migrate_pool, which keeps the order."
        )
    # A soak that has ended is judged again: the approval to retire may come days later.
    if not record.has_completed(phase) or (phase == "soak" and record.phase == "soak"):
        try:
            _run_timed(migration, phase)
        except MustStopError:
            raise
        except NodePoolError as error:
            raise _after_failure(migration, error) from None
    return _outcome(migration, phase)


def _run_timed(migration: Migration, phase: str) -> None:
    record, started = migration.record, time.monotonic()
    again = record.has_completed(phase)
    if not again:
        migration.save(phase=phase, completed=False)
    try:
        _WORK[phase](migration)
        if phase == "provision" == migration.request.stop_after:
            plan_on_real_nodes(migration)  # For whoever approves the drain.
    finally:
        if not again:
            record.seconds[phase] = record.seconds.get(phase, 0) + time.monotonic() - started
    if phase != "retire":
        migration.save(completed=True)
    elif record.batch + 1 < len(record.batches):
        migration.save(batch=record.batch + 1, phase="provision", completed=False)
    else:
        migration.save(completed=True, state="finished", nodes={})


def _outcome(migration: Migration, phase: str) -> Json:
    record, run = migration.record, migration.run
    following: str | None = PHASES[(PHASES.index(phase) + 1) % len(PHASES)]
    if record.finished:
        following, run.topic = None, "done:"
        for line in summary_lines(record):
            run.say(line)
    elif phase == migration.request.stop_after != "retire":
        following = None
        until = f"; the soak ends at {format_time(record.soak_until)}" if phase == "drain" else ""
        run.say(f"stopping here, as asked{until}. To go on, run again with a later nodepool_stop_after")
    return {"next": following, "summary": summary_data(record)}


def _after_failure(migration: Migration, error: NodePoolError) -> NodePoolError:
    """Hold or roll back here, so that no other cluster waits. The error says how things stand and what to type."""
    if not migration.unfinished:
        return error
    ways = {"go on": "migrate_pool", "go back": "rollback_pool"}
    try:
        migration.read_pools(migration.cluster.read_afresh([kinds.NODES]).nodes)
        going_back = migration.record.state == "rolling_back"
        state = "" if going_back else recovery.hold(migration, str(error))
        if migration.past_return:
            del ways["go back"]
        elif going_back or migration.request.on_failure == "rollback":
            migration.run.say(f"failed, so rolling back: {one_line(error)}")
            try:
                state, ways = recovery.roll_back(migration, str(error)), {"try again": "migrate_pool"}
            except MustStopError:
                raise
            except NodePoolError as second:
                state = f"The rollback failed too: {second}\n{recovery.hold(migration)}"
    except NodePoolError as second:
        state = f"The cluster could not be put on hold ({second}) Nodes may be cordoned and pods detached."
        ways = {"make it safe": "hold_pool", **ways}
    return NodePoolError("\n".join([str(error), state, *_commands(migration, ways)]), **error.details)


def _commands(migration: Migration, ways: dict[str, str]) -> list[str]:
    return [f"To {aim}: {migration.command(playbook)}" for aim, playbook in ways.items()]


def _hold(migration: Migration) -> Json:
    needed = recovery.needs_hold(migration)
    if not needed or migration.run.read_only:
        return {
            "changed": needed,
            "msg": "The migration would be put on hold." if needed else "There is nothing to make safe.",
        }
    _lock_and_read_again(migration)
    ways = {"go on": "migrate_pool"} | ({} if migration.past_return else {"go back": "rollback_pool"})
    lines = [recovery.hold(migration), *_commands(migration, ways)]
    for line in lines:
        migration.run.say(line)
    return {"msg": "\n".join(lines)}


def _rollback(migration: Migration) -> Json:
    run = migration.run
    if not recovery.can_roll_back(migration):
        note = f"No migration of {migration.blue} to {migration.green} is on record: nothing is moved or deleted."
        run.say(note)
        return {**_hold(migration), "msg": note}
    plan = recovery.checked_rollback_plan(migration)
    for line in plan_lines(plan):
        run.say(line)
    if run.read_only:
        return {"changed": True, "plan": plan_data(plan)}
    _lock_and_read_again(migration)
    if not recovery.can_roll_back(migration):
        return {}
    try:
        message = recovery.roll_back(migration)
    except MustStopError:
        raise
    except NodePoolError as error:
        lines = [str(error), recovery.hold(migration), *_commands(migration, {"finish going back": "rollback_pool"})]
        raise NodePoolError("\n".join(lines), **error.details) from None
    run.say(message)
    return {"msg": message, "plan": plan_data(plan)}
