"""The `migration` module: one phase a call, under the lock, and what happens when it fails."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Callable, Iterator
from dataclasses import replace

from .._drain.marks import UNNAMED
from .._errors import InputError, MustStopError, NodePoolError, ReportedError
from .._health.gates import failing_now
from .._operations.exclusive import exclusive, refuse_unfinished_work
from .._operations.steps import NeedsHelpError
from .._options.common import STOPS
from .._plan.render import plan_data, plan_lines
from .._providers.base import ByHand, RunTasks
from .._session import Session
from .._state.record import PHASES, Records
from .._values import Json, format_time
from .approval import is_approval_in_vain, note_approvals, waits
from .drain import drain
from .failure import (
    ExplainedError,
    after_failure,
    after_unread,
    as_it_stands,
    commands,
    roll_back_after,
    shown_if_blocked,
)
from .hold import hold_cluster
from .migration import Call, Migration, Request
from .planning import plan_on_real_nodes, plan_phase, sized
from .provision import begin, provision
from .remaining import RemainingSteps, remaining_steps
from .retire import retire
from .rollback import can_roll_back, checked_rollback_plan, roll_back
from .soak import soak
from .summary import summary_data, summary_lines
from .turns import PausedError

_WORK: dict[str, Callable[[Migration], None]] = {
    "provision": provision,
    "drain": drain,
    "soak": soak,
    "retire": retire,
}


def run_phase(session: Session, request: Request, call: Call) -> Json:
    """`hold` alone needs no request, and does not come here."""
    session.cluster_reached = call.phase in PHASES
    try:
        result = {"next": None, **_start(session, request, call)}
    except Exception:
        if session.has_lock:
            session.lock.release()
        raise
    hook_follows = call.hook_after and "by_hand" not in result
    if session.has_lock and result["next"] is None and not hook_follows:
        session.lock.release()
    return {**result, "locked": session.has_lock}


def lock_only(session: Session, keep: bool) -> Json:
    """For the hooks before a run's first phase and after its last."""
    session.cluster_reached = not keep
    lock = session.lock
    if not session.run.read_only and (keep or lock.holder() == session.run.holder):
        lock.acquire(for_playbook=True)
        if not keep:
            lock.release()
    return {"next": None, "locked": lock.held}


def _start(session: Session, request: Request, call: Call) -> Json:
    phase = call.phase
    with _held_if_unread(session, request, phase):
        if phase != "plan" and call.hook_before and not (session.run.read_only or call.reason):
            session.lock.acquire(for_playbook=True)  # Taken for the hook, and this call's to give back.
        if not (named := _with_pools(session, request)):
            if call.reason:
                raise NodePoolError(f"{call.reason}\nNo migration is unfinished.")
            return _without_record(session, "No migration is unfinished.")
        migration = Migration(session, named, call.receivers)
    if phase == "plan" and any(session.run.masked(name) != name for name in PHASES):
        # Ansible would mask it in `next`, and the playbook would end there as if it were done.
        raise InputError("A password, token or header is so short that it hides part of this task's result. Change it.")
    try:
        result = _dispatch(migration, phase, call.reason)
    except NeedsHelpError as pause:
        result = {"next": None if isinstance(pause.step, ByHand) else phase, **pause.result}
    except ReportedError as error:
        error.details["outcome"] = _outcome_of_failure(migration, error)
        error.details.update(_report(migration, phase, error.details, str(error)))
        migration.herald.note_failure(migration.rolled_back or migration.unfinished, error)
        raise shown_if_blocked(migration, as_it_stands(migration, error)) from None
    except KeyboardInterrupt:
        _report(migration, phase, {}, "Interrupted. Run the same command to continue.")
        raise
    record = migration.rolled_back or migration.stored
    result.setdefault("outcome", record.outcome if record else "unchanged")
    _tell_end(migration, result)
    return {**result, **_report(migration, phase, result)}


def _tell_end(migration: Migration, result: Json) -> None:
    record = migration.rolled_back or migration.stored
    has_worked = migration.rolled_back or (migration.run.changed and result.keys() & {"summary", "by_hand"})
    if record and has_worked and not result.get("next"):
        migration.herald.tell_end(migration.records, record, result.get("by_hand") or result.get("deferred", ""))


def _outcome_of_failure(migration: Migration, error: ReportedError) -> str:
    record = migration.rolled_back or migration.stored
    if record and migration.run.changed and record.outcome != "paused":
        return record.outcome
    return str(error.details.get("outcome", "invalid" if isinstance(error, InputError) else "blocked"))


@contextlib.contextmanager
def _held_if_unread(session: Session, request: Request, phase: str) -> Iterator[None]:
    try:
        yield
    except NodePoolError as error:
        raise (
            after_unread(session, request, error) if phase in PHASES and not session.run.read_only else error
        ) from None


def _report(migration: Migration, phase: str, result: Json, failure: str = "") -> Json:
    """A call that made no plan and changed nothing leaves an earlier report as it is."""
    if "plan" not in result and (phase == "plan" or not migration.run.changed):
        return {}
    record = migration.rolled_back or migration.unfinished or (migration.stored if phase in PHASES else None)
    state = record.stage if record else "blocked" if failure else "planned"
    outcome = result.get("outcome") or (record.outcome if record else "planned")
    failure = failure or (record.failure if record else "")
    paths = migration.report.write(state, outcome, summary_data(record) if record else None, failure)
    return {"report": paths} if paths else {}


def _with_pools(session: Session, request: Request) -> Request | None:
    """Whoever is paged need not know the names, if only one migration is unfinished."""
    blue, green = request.blue, request.green.name
    if blue and green:
        return request
    unfinished = [
        record
        for record in Records(session.kube, session.settings.namespace).all()
        if not record.finished and (blue or record.blue, green or record.green) == (record.blue, record.green)
    ]
    if len(unfinished) > 1:
        names = "; ".join(record.describe() for record in unfinished)
        raise InputError(f"Several migrations are unfinished: {names}. Set nodepool_blue and nodepool_green.")
    return next(
        (replace(request, blue=item.blue, green=replace(request.green, name=item.green)) for item in unfinished), None
    )


def _dispatch(migration: Migration, phase: str, reason: str | None) -> Json:
    session = migration.session
    if reason:
        raise _reported_failure(migration, phase, NodePoolError(reason))
    if phase in PHASES and not migration.run.read_only:
        with exclusive(session, spans_tasks=True, keep=True):
            with _held_if_unread(session, migration.request, phase):
                migration.read()
            return _forward(migration, phase)
    migration.read()
    if phase == "rollback":
        return _rollback(migration)
    result = plan_phase(migration)
    if "plan" in result:
        for problem in failing_now(migration.request.health.gates):
            migration.run.warn(f"Already, {problem}. Blue is retired only once it passes.")
    return result


def _reported_failure(migration: Migration, phase: str, error: NodePoolError) -> NodePoolError:
    """A hook or a host's task has failed. Without the lock, this run has written nothing that needs making safe."""
    lock = migration.session.lock
    if not migration.run.read_only and lock.holder() == migration.run.holder:
        lock.acquire()
    migration.read()
    if migration.unfinished:
        return after_failure(migration, error, may_roll_back=phase != "rollback") if lock.held else error
    if phase in ("retire", "rollback"):
        return NodePoolError(f"{error}\nNo migration of {migration.blue} to {migration.green} is unfinished.")
    return NodePoolError("\n".join([str(error), "The migration has not begun.", *commands(migration)]))


def _forward(migration: Migration, phase: str) -> Json:
    if is_approval_in_vain(migration):
        return {"outcome": "unchanged"}
    remaining = remaining_steps(migration)
    if remaining is None:
        return {"finished_before": True, "outcome": "unchanged"}
    if migration.unfinished and migration.record.state == "rolling_back":
        failure = migration.record.failure
        raise ExplainedError("\n".join([failure, roll_back_after(migration, failure), *commands(migration)]))
    refuse_unfinished_work(migration.session, migration.claim, records=())  # `remaining_steps` has looked at those.
    if not migration.session.lock.inherited and (closed := migration.request.window.deferral()):
        migration.run.say(f"not starting: {closed}")
        return {"deferred": closed, "outcome": "paused"}
    if migration.unfinished:
        note_approvals(migration)
    if _is_past_the_stop(migration, phase, remaining):
        migration.run.say(f"not run, since {migration.session.label('stop_after')} is {migration.request.stop}")
        return {}
    if migration.unfinished and not migration.record.has_completed(phase) and waits(migration):
        return {"summary": summary_data(migration.record)}
    if phase == "provision" and remaining.phase == "provision":
        begin(migration, sized(migration, remaining))
    _refuse_out_of_order(migration, phase, remaining)
    # A soak that has ended is judged again: the approval to retire may come days later.
    if not migration.record.has_completed(phase) or phase == migration.record.phase == "soak":
        with _held_on_failure(migration):
            try:
                _run_timed(migration, phase)
            except PausedError as pause:
                migration.save()
                migration.run.say(str(pause))
                return {"deferred": str(pause), "summary": summary_data(migration.record)}
    return _outcome(migration, phase)


def _is_past_the_stop(migration: Migration, phase: str, remaining: RemainingSteps) -> bool:
    """A play of the user's own calls every phase. A hand-over's removal that has begun must end all the same."""
    stop = migration.request.stop_after
    is_due = phase == remaining.phase == "retire" and len(remaining.batches) > 1 and stop != "plan"
    return STOPS.index(phase) > STOPS.index(stop) and not is_due


def _refuse_out_of_order(migration: Migration, phase: str, remaining: RemainingSteps) -> None:
    record = migration.record
    has_begun = remaining.phase != "provision" or (migration.unfinished and record.state == "running")
    for name in PHASES[: PHASES.index(phase)]:
        if not (has_begun and record.has_completed(name)):
            raise InputError(
                f"The {phase} phase cannot run before {name} has. Run migrate_pool, which keeps the order."
            )


@contextlib.contextmanager
def _held_on_failure(migration: Migration) -> Iterator[None]:
    try:
        yield
    except NodePoolError as error:
        raise after_failure(migration, error) from None
    except Exception as error:  # Even a bug of ours must not leave blue cordoned.
        if not isinstance(error, NeedsHelpError | MustStopError):
            after_failure(migration, NodePoolError(f"Unexpected {type(error).__name__}."), may_roll_back=False)
        raise


def _run_timed(migration: Migration, phase: str) -> None:
    record, holder = migration.record, migration.run.holder
    # A phase that pauses for tasks on hosts takes several calls, and those tasks are part of its time.
    started, record.notes.paused = record.notes.paused.get(holder) or time.time(), {}
    again = record.has_completed(phase)
    if not again:
        migration.enter(phase)
        migration.herald.tell_phase(migration.records, record)
        _report(migration, phase, {})  # A run that is killed writes nothing more.
    try:
        _WORK[phase](migration)
        if phase == "provision" and (migration.request.stop_after == phase or record.needs_approval("drain")):
            plan_on_real_nodes(migration)  # For whoever approves the drain.
    except NeedsHelpError as pause:
        if isinstance(pause.step, RunTasks):
            record.notes.paused = {holder: started}
            migration.save()
        raise
    finally:
        if not again:
            record.seconds[phase] = record.seconds.get(phase, 0) + max(0.0, time.time() - started)
    if phase == "retire" and record.batch + 1 < len(record.batches):
        record.batch += 1
        migration.enter("provision")
        return
    record.completed, record.notes.advanced_by = True, record.notes.advanced_by if again else holder
    if phase == "retire":
        record.state, record.nodes = "finished", {}
    migration.save()


def _outcome(migration: Migration, phase: str) -> Json:
    record, run = migration.record, migration.run
    following: str | None = PHASES[(PHASES.index(phase) + 1) % len(PHASES)]
    if record.finished:
        following, run.topic = None, "done:"
        for line in summary_lines(record):
            run.say(line)
    elif following == record.awaited_approval and waits(migration):
        following = None
    elif phase == migration.request.stop_after != "retire":
        following = None
        until = f"; the soak ends at {format_time(record.soak_until)}" if phase == "drain" else ""
        run.say(f"stopping here, as asked{until}. To go on, run again with a later nodepool_stop_after")
    return {"next": following, "batches": len(record.batches) - record.batch, "summary": summary_data(record)}


def _without_record(session: Session, note: str) -> Json:
    """Nothing moves, but a lost record's cordons must not stand."""
    session.run.say(note)
    return {**hold_cluster(session, lambda owner: owner == UNNAMED or owner.startswith("migration")), "msg": note}


def _rollback(migration: Migration) -> Json:
    run = migration.run
    if not migration.unfinished and migration.others and not (migration.stored and "blue" in run.extra_options):
        other = migration.others[0]
        back = run.command("rollback_pool", {"nodepool_blue": other.blue, "nodepool_green": other.green})
        raise InputError(
            f"This run names {migration.blue} and {migration.green}, but the migration that is unfinished is that of "
            f"{other.describe()}. Nothing was changed.\nTo go back: {back}"
        )
    if not can_roll_back(migration):
        note = f"No migration of {migration.blue} to {migration.green} is on record: nothing is moved or deleted."
        return _without_record(migration.session, note)
    plan = checked_rollback_plan(migration)
    for line in plan_lines(plan):
        run.say(line)
    if run.read_only:
        return {"changed": True, "plan": plan_data(plan), "outcome": "planned"}
    green = migration.pools.get(migration.green)
    with exclusive(
        migration.session, replace(migration.claim, nodes=green.nodes if green else ()), spans_tasks=True, keep=True
    ):
        migration.cluster.forget()
        migration.read()
        if not can_roll_back(migration):
            return {}
        try:
            message = roll_back(migration)
        except NodePoolError as error:
            raise after_failure(migration, error, may_roll_back=False) from None
    run.say(message)
    return {"msg": message, "plan": plan_data(plan)}
