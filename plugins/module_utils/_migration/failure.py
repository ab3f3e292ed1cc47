"""What follows a failure: hold or roll back, then say how the cluster stands and what to type."""

from __future__ import annotations

import contextlib

from .._errors import NodePoolError, ReportedError
from .._kube import kinds
from .._operations.hold import MigrationHold, Outcome
from .._session import Session
from .._state.record import Record, Records
from .._values import one_line
from . import advice
from .migration import Migration, Request
from .rollback import roll_back


class ExplainedError(NodePoolError):
    """Its text already ends with the cluster's state and the commands."""


def after_failure(migration: Migration, error: NodePoolError, may_roll_back: bool = True) -> NodePoolError:
    """Here, in the failing module, so that no other cluster waits."""
    if not migration.unfinished:
        return error
    state, safe = _hold(migration.session, migration.records, migration.record, str(error))
    if safe and may_roll_back and migration.request.on_failure == "rollback" and not migration.past_return:
        state = roll_back_after(migration, str(error))
    return _explained(migration, error, state, safe)


def _hold(session: Session, records: Records, record: Record, failure: str) -> tuple[str, bool]:
    """How things stand afterwards, and whether nothing is left to make safe."""
    outcome = Outcome()
    try:
        hold = MigrationHold(session, records, record, outcome)
        hold.reopen(failure)
        hold.resume_autoscaling()
    except ReportedError as second:
        return f"The cluster could not be put on hold ({second}) Nodes may be cordoned and pods detached.", False
    return "\n".join([*outcome.lines, *dict.fromkeys(outcome.problems)]), not outcome.problems


def after_unread(session: Session, request: Request, error: NodePoolError) -> NodePoolError:
    """The provider has failed between two phases, when the earlier one may have closed blue."""
    run = session.run
    with contextlib.suppress(NodePoolError):
        session.bypass_provider()
        lock = session.lock
        if lock.inherited if lock.held else lock.holder() == run.holder:
            lock.acquire()
            records = Records(session.kube, session.settings.namespace)
            for record in records.readable()[0]:
                if (record.blue, record.green) == (request.blue, request.green.name) and not record.finished:
                    state, safe = _hold(session, records, record, str(error))
                    ways = advice.commands(run, record.blue, record.green, record, bool(record.notes.removing), safe)
                    return ExplainedError("\n".join([str(error), state, *ways]))
    return error


def roll_back_after(migration: Migration, failure: str) -> str:
    migration.run.say(f"failed, so rolling back: {one_line(failure)}")
    try:
        migration.cluster.forget()
        migration.read_pools(migration.cluster.read_afresh([kinds.NODES]).nodes)
        return roll_back(migration, failure)
    except NodePoolError as second:
        state, _unused = _hold(migration.session, migration.records, migration.record, failure)
        return f"The rollback failed too: {second}\n{state}"


def as_it_stands(migration: Migration, error: ReportedError) -> ReportedError:
    """For a failure that nothing is done about, such as a refusal before the first write."""
    record = migration.unfinished
    if record is None or isinstance(error, ExplainedError):
        return error
    state = f"The migration of {record.describe()} is unfinished, and stays as it is."
    return _explained(migration, error, state, safe=record.state == "held")


def shown_if_blocked(migration: Migration, error: ReportedError) -> ReportedError:
    """As lines, so that the role can fail without the plan's data, which Ansible would print."""
    if "plan" in error.details and "brief" not in error.details:
        for line in (lines := str(error).splitlines()):
            migration.run.say(line)
        error.details["brief"] = f"{lines[0]} Its blockers and the ways on are listed above."
    return error


def _explained(migration: Migration, error: ReportedError, state: str, safe: bool) -> ExplainedError:
    return ExplainedError("\n".join([str(error), state, *commands(migration, safe)]), **error.details)


def commands(migration: Migration, safe: bool = True) -> list[str]:
    return advice.commands(
        migration.run, migration.blue, migration.green, migration.unfinished, not migration.can_go_back, safe
    )
