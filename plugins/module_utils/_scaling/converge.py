"""`pool_convergence`: carries out steps until the pools are as asked, or until a migration is next."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from .._drain.marks import shrink_owner
from .._errors import InputError, NodePoolError
from .._findings import finding_lines
from .._kube import kinds
from .._operations.ensure import ensure_pool
from .._operations.exclusive import Claim, exclusive, refuse_missing_namespace, refuse_unfinished_work
from .._operations.fleet_job import Window, fleet_row
from .._operations.pools import changes_as_diff, read_pools
from .._session import Session
from .._state.ledger import Ledger
from .._state.record import Records
from .._values import Json, some
from .shrink import abandon_shrink, begin_shrink, check_change, finish_shrink, is_void
from .steps import Kind, Step, Survey

MIGRATIONS = (Kind.RESUME, Kind.MIGRATE)

FindSteps = Callable[[Survey], list[Step]]


def _survey(session: Session) -> Survey:
    pools, namespace = read_pools(session), session.settings.namespace
    ledger = Ledger(session.kube, namespace)
    if ledger.shrink and is_void(ledger.shrink, pools):
        ledger.shrink = None
    return Survey(session.provider, pools, Records(session.kube, namespace).all(), ledger)


def work_off(session: Session, find_steps: FindSteps, window: Window, manages_pools: bool) -> Json:
    survey = _survey(session)
    refuse_missing_namespace(session)
    steps = find_steps(survey)
    if steps and not manages_pools:
        raise InputError(
            f"{session.label('manage_pools')} is off, so the tool that owns the pools has to: "
            f"{some((step.words for step in steps), 10)}."
        )
    _check(session, survey, steps)
    result = {**fleet_row(session, window, [step.words for step in steps]), "diff": _diff(steps), "migrations": []}
    if session.run.read_only:
        migrations = [step.lineage.migration for step in steps if step.kind in MIGRATIONS]
        return {**result, "changed": bool(steps), "migrations": migrations}
    if not steps:
        return result
    # A step that has paused for tasks on hosts still holds the lock, and ends whatever the window says.
    under_way = bool(result["deferred"]) and session.lock.holder() == session.run.holder
    if result["deferred"] and not under_way and steps[0].kind is not Kind.RECORD:
        return result
    return result | _take_steps(session, find_steps, window, under_way)


def _take_steps(session: Session, find_steps: FindSteps, window: Window, under_way: bool) -> Json:
    taken: set[tuple[Kind, str]] = set()
    with exclusive(session, spans_tasks=True):
        while steps := find_steps(survey := _survey(session)):
            step = steps[0]
            if step.kind is not Kind.RECORD and (taken or not under_way) and (reason := window.deferral()):
                session.run.say(f"not starting: {reason}")
                return {"todo": [step.words for step in steps], "deferred": reason}
            _refuse_to_circle(step, taken)
            _refuse_upkeep(session, survey, steps)
            taken.add((step.kind, step.listed.name))
            if step.kind is Kind.RECORD and survey.ledger.lineages[step.listed.name].asked == step.listed.asked:
                taken.add((Kind.MIGRATE, step.listed.name))
            session.run.say(step.words)
            _take(session, survey, step)
            if step.kind in MIGRATIONS:
                todo = [step.words for step in steps]
                return {"todo": todo, "deferred": "", "migrations": [step.lineage.migration]}
            session.cluster.forget()
    return {"todo": [], "deferred": ""}


def _refuse_to_circle(step: Step, taken: set[tuple[Kind, str]]) -> None:
    name = step.listed.name
    new_revision = any(change.field == "revision" for change in step.changes)
    if (step.kind, name) in taken and not new_revision:
        raise NodePoolError(
            f"Pool {name} has just been changed and still differs from its entry; next would be: {step.words}. "
            "Something else changes it back, or the provider stores another value. Compare it with node_pool_info."
        )


def _check(session: Session, survey: Survey, steps: Sequence[Step]) -> None:
    """All that can be known before the first write. A migration has its own plan."""
    if not steps:
        return
    _refuse_upkeep(session, survey, steps)
    room_comes_first = any(step.kind < Kind.SHRINK for step in steps)
    findings = []
    for step in steps:
        if step.wanted and step.kind is not Kind.MIGRATE:
            # After steps that may add room, a shrink is planned when its turn comes.
            victims = [] if room_comes_first else [node.name for node in step.victims]
            findings += check_change(session, survey.pools, step.wanted, victims).findings
    for line in finding_lines(list(dict.fromkeys(findings))) if session.run.read_only else ():
        session.run.say(line)


def _refuse_upkeep(session: Session, survey: Survey, steps: Sequence[Step]) -> None:
    """On any node, since the ledger holds one shrink, and room is planned for with every node in service."""
    shrinking = (step.lineage.pool for step in steps if step.kind in (Kind.FINISH_SHRINK, Kind.ABANDON_SHRINK))
    claim = Claim(shrink_owner(next(shrinking, "")), nodes=session.cluster.load([kinds.NODES]).nodes)
    refuse_unfinished_work(session, claim, records=())  # Each step has looked for a migration of its own pool.


def _take(session: Session, survey: Survey, step: Step) -> None:
    ledger = survey.ledger
    ledger.lineages[step.listed.name] = step.lineage
    if step.kind is Kind.SHRINK:
        begin_shrink(ledger, survey.pools[step.lineage.pool], step.victims, step.listed.asked)
    ledger.save()
    if ledger.shrink and step.kind is Kind.ABANDON_SHRINK:
        abandon_shrink(session, ledger, ledger.shrink)
    elif ledger.shrink and step.kind in (Kind.SHRINK, Kind.FINISH_SHRINK):
        finish_shrink(session, ledger, ledger.shrink)
    elif step.request and step.kind in (Kind.CREATE, Kind.UPDATE):
        ensure_pool(session, step.request, step.listed.like)
        ledger.lineages[step.listed.name] = replace(step.lineage, unsettled=False)
        ledger.save()


def _diff(steps: Sequence[Step]) -> Json:
    sides: Json = {"before": {}, "after": {}}
    for step in steps:
        if step.kind is Kind.CREATE and step.wanted:
            sides["after"][step.listed.name] = {"size": step.wanted.size, **step.wanted.spec}
        elif step.changes:
            for side, values in changes_as_diff(step.changes).items():
                sides[side][step.listed.name] = values
    return sides
