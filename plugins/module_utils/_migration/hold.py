"""`hold_pool`, and what a rollback does where there is no record."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator

from .._errors import NodePoolError
from .._kube.client import ApiError
from .._operations.exclusive import exclusive, refuse_missing_namespace
from .._operations.hold import ClusterHold
from .._session import Session
from .._state.record import Records
from .._values import Json, some
from .advice import commands
from .news import Herald
from .report import Report
from .summary import summary_data

# Whoever is paged should hear soon that the cloud is away. The nodes are open by then.
_PATIENCE = 30.0


def hold_pool(session: Session, named: str | None, report_dir: str | None, herald: Herald) -> Json:
    """Holds everything, unless the migration that this very run has `named` is unfinished: an inventory moves on."""
    session.bypass_provider(_PATIENCE)
    records = Records(session.kube, session.settings.namespace).readable()[0] if named else []
    is_alone = any(record.owner == named and not record.finished for record in records)
    return hold_cluster(session, lambda owner: owner == named or not is_alone, report_dir, herald)


def hold_cluster(
    session: Session, wanted: Callable[[str], bool], report_dir: str | None = None, herald: Herald | None = None
) -> Json:
    run, hold = session.run, ClusterHold(session, wanted)
    refuse_missing_namespace(session)
    todo = hold.todo() or [f"turn the autoscaling of {name} back on" for name in hold.frozen_pools()]
    if todo and not run.read_only:
        hold = _carried_out(session, wanted, herald or Herald(session))
    hold.note_what_stays()
    lines, problems = hold.outcome.lines, list(dict.fromkeys(hold.outcome.problems))
    if todo and run.read_only:
        lines.insert(0, f"A real run would {some(todo, 10)}.")
    elif not todo:
        lines += [f"The migration of {item.record.describe()} stays as it is." for item in hold.migrations]
        lines += [] if problems else ["There is nothing to make safe."]
    outcome = "planned" if run.read_only else "held"
    result: Json = {"changed": bool(todo), "outcome": outcome if todo else "unchanged"}
    for record in (item.record for item in hold.migrations):
        lines += commands(run, record.blue, record.green, record, bool(record.notes.removing or record.notes.blue_lost))
        report = Report(report_dir, run, record.blue, record.green)
        if run.changed and (paths := report.write(record.stage, record.outcome, summary_data(record), record.failure)):
            result["report"] = paths
    if problems:
        raise NodePoolError("\n".join([*lines, *problems, "Run hold_pool again once that is mended."]), **result)
    for line in lines:
        run.say(line)
    return {**result, "msg": "\n".join(lines)}


def _carried_out(session: Session, wanted: Callable[[str], bool], herald: Herald) -> ClusterHold:
    with _locked(session):
        hold = ClusterHold(session, wanted)
        running = [item.record for item in hold.migrations if item.record.state != "held"]
        hold.carry_out()
    for record in running:
        herald.tell_hold(record)
    return hold


@contextlib.contextmanager
def _locked(session: Session) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        try:
            stack.enter_context(exclusive(session))
        except ApiError as error:
            if error.status != 403 or "exceeded quota" not in error.message:
                raise
            session.run.warn("A quota leaves no room for the lock. No run holds it, so the hold goes ahead without it.")
        yield
