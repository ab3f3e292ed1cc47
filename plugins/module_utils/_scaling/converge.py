"""`pool_convergence`: carries out steps until the pools are as asked, or until a migration is next."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace

from .._drain.marks import shrink_owner
from .._errors import InputError, NodePoolError
from .._findings import Finding, finding_lines
from .._kube import kinds
from .._operations.ensure import ensure_pool
from .._operations.exclusive import Claim, exclusive, refuse_missing_namespace, refuse_unfinished_work
from .._operations.fleet_job import JobRequest, fleet_row
from .._operations.pools import changes_as_diff, read_pools
from .._session import Session
from .._state.ledger import Ledger
from .._state.record import Records
from .._values import Json, some
from .shrink import abandon_shrink, begin_shrink, check_change, finish_shrink, is_void
from .steps import Kind, Listed, Step, Survey

MIGRATIONS = (Kind.RESUME, Kind.MIGRATE)

FindSteps = Callable[[Survey], list[Step]]


@dataclass(frozen=True)
class ScalingRequest:
    job: JobRequest
    soak: float
    manages_pools: bool
    is_approval: bool = False
    """The run is only for the migrations that wait for one."""


def _survey(session: Session) -> Survey:
    pools, namespace = read_pools(session), session.settings.namespace
    ledger = Ledger(session.kube, namespace)
    if ledger.shrink and is_void(ledger.shrink, pools):
        ledger.shrink = None
    return Survey(session.provider, pools, Records(session.kube, namespace).all(), ledger)


def work_off(session: Session, find_steps: FindSteps, request: ScalingRequest, listing: Sequence[Listed] = ()) -> Json:
    survey, job = _survey(session), request.job
    refuse_missing_namespace(session)
    steps = find_steps(survey)
    if steps and not request.manages_pools:
        raise InputError(
            f"{session.label('manage_pools')} is off, so the tool that owns the pools has to: "
            f"{some((step.words for step in steps), 10)}."
        )
    steps, notes = _awaiting_approval(survey, steps) if request.is_approval and job.planned is None else (steps, [])
    notes += _unlisted(survey, listing)
    findings = _check(session, survey, [step for step in steps if job.planned is None or step.is_within(job.planned)])
    result = fleet_row(session, job.window, survey.ledger, [step.work for step in steps], findings)
    result.update(diff=_diff(steps), migrations=[], notes=notes, attention=_left_unfinished(survey, steps))
    if session.run.read_only:
        migrations = [step.lineage.migration for step in steps if step.kind in MIGRATIONS]
        return {**result, "changed": bool(steps), "migrations": migrations}
    if not steps:
        return result
    # A step that has paused for tasks on hosts still holds the lock, and ends whatever the window says.
    under_way = bool(result["deferred"]) and session.lock.holder() == session.run.holder
    if result["deferred"] and not under_way and steps[0].kind is not Kind.RECORD:
        return result
    planned = result["steps"] if job.planned is None else job.planned
    return result | _take_steps(session, find_steps, request, planned, under_way)


def _unlisted(survey: Survey, listing: Sequence[Listed]) -> list[str]:
    listed = {name for entry in listing for name in survey.ledger.names_of(entry.name, survey.records)}
    others = sorted(survey.pools.keys() - listed)
    return [f"not listed, and left alone: {some(others, 10)}"] if listing and others else []


def _awaiting_approval(survey: Survey, steps: Sequence[Step]) -> tuple[list[Step], list[str]]:
    """The steps that an approval is for, and notes on the others."""
    waiting = {(record.blue, record.green) for record in survey.records if record.awaited_approval}
    own = [
        step for step in steps if step.kind is Kind.RESUME and (step.lineage.pool, step.lineage.successor) in waiting
    ]
    notes = [] if own else ["nothing waits for this approval, so the run changes nothing"]
    return own, notes + [f"not in this run: {step.words}" for step in steps if step not in own]


def _left_unfinished(survey: Survey, steps: Sequence[Step]) -> list[str]:
    pools, shrink = {step.lineage.pool for step in steps}, survey.ledger.shrink
    left = [f"migration of {item.describe()}" for item in survey.records if not (item.finished or item.blue in pools)]
    left += [f"shrink of {shrink.pool}"] if shrink and shrink.pool not in pools else []
    return [f"unfinished, and not this run's work: the {work}" for work in left]


def _take_steps(
    session: Session, find_steps: FindSteps, request: ScalingRequest, planned: Collection[str], under_way: bool
) -> Json:
    taken: set[tuple[Kind, str]] = set()
    with exclusive(session, spans_tasks=True):
        while steps := find_steps(survey := _survey(session)):
            left = {"todo": [step.words for step in steps], "deferred": ""}
            step = next((step for step in steps if step.is_within(planned)), None)
            if step is None:
                session.run.say(f"stopping, since the plan did not list this: {some(left['todo'], 10)}")
                return left | {"notes": ["the plan did not list this work; run again to do it"]}
            if step.kind is Kind.SHRINK and request.job.stops_before("drain"):
                return left
            is_new = step.kind is not Kind.RECORD and (taken or not under_way)
            if is_new and (reason := request.job.window.deferral()):
                session.run.say(f"not starting: {reason}")
                return left | {"deferred": reason}
            _refuse_to_circle(step, taken)
            _refuse_upkeep(session, survey, steps)
            taken.add((step.kind, step.listed.name))
            session.run.say(step.words)
            if not _take(session, survey, step, request):
                session.run.say(
                    f"stopping here, as asked. To go on, run again with a later {session.label('stop_after')}"
                )
                return left
            if step.kind in MIGRATIONS:
                return left | {"migrations": [step.lineage.migration]}
            session.cluster.forget()
    return {"todo": [], "deferred": ""}


def _refuse_to_circle(step: Step, taken: set[tuple[Kind, str]]) -> None:
    name = step.listed.name
    if (step.kind, name) in taken:
        raise NodePoolError(
            f"Pool {name} has just been changed and still differs from its entry; next would be: {step.words}. "
            "Something else changes it back, or the provider stores another value. Compare it with node_pool_info."
        )


def _check(session: Session, survey: Survey, steps: Sequence[Step]) -> list[Finding]:
    """All that can be known before the first write. A migration has its own plan."""
    if not steps:
        return []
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
    return findings


def _refuse_upkeep(session: Session, survey: Survey, steps: Sequence[Step]) -> None:
    """On any node, since the ledger holds one shrink, and room is planned for with every node in service."""
    shrinking = (step.lineage.pool for step in steps if step.kind in (Kind.FINISH_SHRINK, Kind.ABANDON_SHRINK))
    claim = Claim(shrink_owner(next(shrinking, "")), nodes=session.cluster.load([kinds.NODES]).nodes)
    refuse_unfinished_work(session, claim, records=())  # Each step has looked for a migration of its own pool.


def _take(session: Session, survey: Survey, step: Step, request: ScalingRequest) -> bool:
    """False if it has stopped where it was asked to."""
    ledger = survey.ledger
    ledger.lineages[step.listed.name] = step.lineage
    if step.kind is Kind.SHRINK:
        begin_shrink(ledger, survey.pools[step.lineage.pool], step.victims, step.listed.asked)
    ledger.save()
    if ledger.shrink and step.kind is Kind.ABANDON_SHRINK:
        abandon_shrink(session, ledger, ledger.shrink)
    elif ledger.shrink and step.kind in (Kind.SHRINK, Kind.FINISH_SHRINK):
        return finish_shrink(session, ledger, ledger.shrink, request.job, request.soak)
    elif step.request and step.kind in (Kind.CREATE, Kind.UPDATE):
        ensure_pool(session, step.request, step.listed.like)
        ledger.lineages[step.listed.name] = replace(step.lineage, unsettled=False)
        ledger.save()
    return True


def _diff(steps: Sequence[Step]) -> Json:
    sides: Json = {"before": {}, "after": {}}
    for step in steps:
        if step.kind is Kind.CREATE and step.wanted:
            sides["after"][step.listed.name] = {"size": step.wanted.size, **step.wanted.spec}
        elif step.changes:
            for side, values in changes_as_diff(step.changes).items():
                sides[side][step.listed.name] = values
    return sides
