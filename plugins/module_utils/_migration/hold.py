"""`hold_pool`, and what a rollback does where there is no record."""

from __future__ import annotations

from collections.abc import Callable

from .._drain.marks import migration_owner
from .._errors import NodePoolError
from .._kube.client import ApiError
from .._operations.exclusive import refuse_missing_namespace
from .._operations.hold import ClusterHold
from .._session import Session
from .._state.record import Records
from .._values import Json, some
from .advice import commands
from .report import Report
from .summary import summary_data

# Whoever is paged should hear soon that the cloud is away. The nodes are open by then.
_PATIENCE = 30.0


def hold_pool(session: Session) -> Json:
    session.bypass_provider(_PATIENCE)
    return hold_cluster(session, _chosen(session))


def _chosen(session: Session) -> Callable[[str], bool]:
    """Everything, unless this very run names a migration that is unfinished: an inventory may have moved on."""
    params = session.params
    if {"blue", "green"} <= set(session.run.extra_options):
        owner = migration_owner(params["blue"], params["green"])
        records, _ = Records(session.kube, params["namespace"]).readable()
        if any(record.owner == owner and not record.finished for record in records):
            return owner.__eq__
    return lambda owner: True


def hold_cluster(session: Session, wanted: Callable[[str], bool]) -> Json:
    run, hold = session.run, ClusterHold(session, wanted)
    refuse_missing_namespace(session)
    todo = hold.todo() or [f"turn the autoscaling of {name} back on" for name in hold.frozen_pools()]
    if todo and not run.read_only:
        _lock(session)
        hold = ClusterHold(session, wanted)
        hold.carry_out()
    hold.note_what_stays()
    lines, problems = hold.outcome.lines, list(dict.fromkeys(hold.outcome.problems))
    if todo and run.read_only:
        lines.insert(0, f"A real run would {some(todo, 10)}.")
    elif not todo:
        lines += [f"The migration of {item.record.describe()} stays as it is." for item in hold.migrations]
        lines += [] if problems else ["There is nothing to make safe."]
    result: Json = {"changed": bool(todo)}
    for record in (item.record for item in hold.migrations):
        lines += commands(run, record.blue, record.green, record, bool(record.notes.removing or record.notes.blue_lost))
        report = Report(session.params["report_dir"], run, record.blue, record.green)
        if run.changed and (paths := report.write(record.stage, summary_data(record), record.failure)):
            result["report"] = paths
    if problems:
        raise NodePoolError("\n".join([*lines, *problems, "Run hold_pool again once that is mended."]), **result)
    for line in lines:
        run.say(line)
    return {**result, "msg": "\n".join(lines)}


def _lock(session: Session) -> None:
    try:
        session.lock.acquire(for_playbook=True)
    except ApiError as error:
        if error.status != 403 or "exceeded quota" not in error.message:
            raise
        session.run.warn("A quota leaves no room for the lock. No run holds it, so the hold goes ahead without it.")
