"""Gathers what the pure plan needs from the cluster and the provider, and shows its result."""

from __future__ import annotations

import math
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from .._drain.marks import Mark
from .._errors import InputError
from .._findings import Finding
from .._kube.quantities import amounts
from .._operations import preflight
from .._operations.exclusive import refuse_unfinished_work
from .._operations.permissions import load_for_plan
from .._operations.pools import changes_as_diff
from .._operations.rehearse import rehearsed_plan
from .._operations.remove import Target, removal_of
from .._plan.model import Plan, Scenario
from .._plan.planner import PLAN_KINDS
from .._plan.render import BlockedError, plan_data, plan_lines
from .._providers.base import Batch, Intent, Pool
from .._state.ledger import Ledger
from .._state.record import MOST_NODES, MOST_WORKLOADS, PHASES
from .._values import Json, count, format_duration, shown, some
from .._workloads.policy import Policy
from .approval import has_new_stops, is_approval_in_vain, refuse_other_terms, terms_of, waits
from .migration import Migration
from .remaining import RemainingSteps, remaining_steps, stops_before
from .scenario import forward_scenario, missing_nodes
from .sizing import fewest_nodes, unsized_findings
from .summary import summary_data
from .surge import in_steps, step_lines
from .turns import order_findings, order_lines, plan_first

_MEASURES = ("pods", "cpu", "memory")
_STEPS_CHECKED = 6
_UNTOUCHED = "The migration is blocked, and this run has changed nothing."


def plan_phase(migration: Migration) -> Json:
    run = migration.run
    migration.report.check_directory()
    if is_approval_in_vain(migration):
        return {"changed": False, "next": None, "outcome": "unchanged"}
    remaining = remaining_steps(migration)
    if remaining is None:
        return _nothing_to_do(migration)
    record = migration.unfinished
    if record and record.state == "rolling_back":
        return {"changed": False, "next": None if run.read_only else remaining.phase}
    namespace, provider = migration.session.settings.namespace, migration.provider
    refuse_unfinished_work(migration.session, migration.claim, records=())  # `remaining_steps` has looked at those.
    writes = provider.permissions() if migration.request.managed else []
    load_for_plan(migration.cluster, namespace, writes)
    remaining = sized(migration, remaining)
    blue, green = migration.pools.get(migration.blue), remaining.green
    plan = preflight.preflight(migration.session, partial(_plan_ahead, migration, remaining), writes)
    plan.findings += [*_other_runs(migration), *_past_limits(migration, green), *unsized_findings(migration, plan)]
    changes = provider.changes(blue, green) if blue else []
    difference = [{"field": change.field, "blue": change.before, "green": change.after} for change in changes]
    if record:
        run.say(f"continuing the migration of {record.describe()}")
    else:
        migration.report.start_afresh()
    migration.report.note_plan(plan, difference=difference)
    if blue:
        run.say(f"{_outline(blue, len(blue.nodes))} -> {_outline(green, green.size)}")
    for change in changes:
        run.say(f"  {change.field}: {shown(change.before)} -> {shown(change.after)}")
    for line in (*_steps(migration, remaining), *order_lines(migration, plan), *plan_lines(plan)):
        run.say(line)
    terms = terms_of(migration, remaining)
    if plan.blockers:
        error = BlockedError(_UNTOUCHED, plan, difference=difference)
        codes = some(dict.fromkeys(finding.code for finding in plan.blockers), 10)
        error.details["brief"] = f"{_UNTOUCHED} Its blockers are listed above: {codes}."
        raise error
    refuse_other_terms(migration, terms)
    result = {"plan": {**plan_data(plan), "difference": difference}, "diff": changes_as_diff(changes), "terms": terms}
    return {"changed": False, **result, **_where_to_start(migration, remaining)}


def _nothing_to_do(migration: Migration) -> Json:
    message = f"nothing to do: the migration from {migration.blue} to {migration.green} is finished"
    if revision := migration.request.revision:
        ledger = Ledger(migration.session.kube, migration.session.settings.namespace)
        if revision not in (*ledger.visited.values(), *(item.revision for item in ledger.lineages.values())):
            message += f". migrate_pool does not read revision {revision}: for fresh nodes, run converge_pools"
    migration.run.say(message)
    return {"changed": False, "next": None, "finished_before": True, "outcome": "unchanged", "msg": message}


def _where_to_start(migration: Migration, remaining: RemainingSteps) -> Json:
    run, request, record = migration.run, migration.request, migration.unfinished
    only_plans = run.read_only or request.stop_after == "plan"
    stops = stops_before(migration, remaining) or waits(migration)
    if not stops and (closed := request.window.deferral()):
        run.say(f"not starting: {closed}")
        return {"next": None, "deferred": closed, "outcome": "planned" if only_plans else "paused"}
    if run.read_only and not stops:
        run.say("check mode: " + _what_would_happen(migration, remaining))
    if only_plans:
        return {"next": None, "outcome": "planned"}
    if record and stops and not has_new_stops(migration):
        if stops_before(migration, remaining):
            run.say(f"not going on, since {migration.session.label('stop_after')} is {request.stop}")
        return {"next": None, "outcome": record.outcome, "summary": summary_data(record)}
    return {"next": remaining.phase, "outcome": "planned"}


def _steps(migration: Migration, remaining: RemainingSteps) -> list[str]:
    if remaining.pace:
        return step_lines(migration, remaining)
    if len(remaining.batches) == 1:
        return []
    blue, done = migration.pools.get(migration.blue), _steps_done(migration)
    named = {name for batch in remaining.batches for name in batch.nodes or ()}
    rest = [node.name for node in (blue.nodes if blue else ()) if node.name not in named]
    lines = []
    for number, batch in enumerate(remaining.batches, done + 1):
        names = rest if batch.nodes is None else batch.nodes
        leaving = f"; drain, soak and remove {some(names)}" if names else ""
        lines.append(f"  step {number}: {migration.green} has {count(batch.green.size, 'node')}{leaving}")
    since = "now" if done else "once step 1 removes its machines"
    return [*lines, f"  rollback is partial {since}: what has left {migration.blue} does not go back to it"]


def _steps_done(migration: Migration) -> int:
    return migration.unfinished.batch if migration.unfinished else 0


def _outline(pool: Pool, size: int) -> str:
    return f"{pool.name} ({count(size, 'node')}, {pool.machine_type or 'own machines'})"


def _what_would_happen(migration: Migration, remaining: RemainingSteps) -> str:
    request, blue, green = migration.request, migration.blue, migration.green
    steps = {
        "provision": f"{'use' if green in migration.pools else 'create'} {green}",
        "drain": f"move the {'first ' if request.stops_at_canary else ''}workloads off {blue}",
        "soak": f"soak for {format_duration(migration.soak_seconds)}",
        "retire": f"delete {blue}" if request.managed else f"leave {blue} empty",
    }
    todo = PHASES[PHASES.index(remaining.phase) : PHASES.index(request.stop_after) + 1]
    record = migration.unfinished
    stops = {*request.approve_before, *(record.approve_before if record else ())} - {remaining.phase}
    stops -= {record.awaited_approval} if record and request.approved_by else set()
    for phase in [phase for phase in todo if phase in stops and not (record and record.is_approved(phase))][:1]:
        todo, steps[phase] = todo[: todo.index(phase) + 1], f"wait for approval to {phase}"
    return f"a real run would {', '.join(steps[phase] for phase in todo)}"


def sized(migration: Migration, remaining: RemainingSteps) -> RemainingSteps:
    """The steps of a migration that has yet to begin: those of its surge, or for the fewest nodes that will do."""
    request, green = migration.request, migration.pools.get(migration.green)
    if request.surge and not migration.unfinished:
        return in_steps(migration, remaining, request.surge)
    if not (request.auto_size and request.managed) or migration.unfinished:
        return remaining
    if len(remaining.batches) > 1:
        raise InputError("A hand-over moves all its machines, so its size cannot be auto. Unset nodepool_size.")
    blue = migration.pools[migration.blue]
    wanted = fewest_nodes(migration, green or blue, green.size if green else 1)
    return replace(remaining, batches=migration.provider.batches(blue, wanted))


def review(migration: Migration, green: Pool) -> list[Finding]:
    intent = Intent(migration.pools, green, migration.pools.get(migration.blue), migration.request.managed)
    return preflight.review(migration.session, intent)


def _plan_ahead(migration: Migration, remaining: RemainingSteps) -> Plan:
    """On predicted nodes. Of several batches, the whole move is shown, and the tightest step must fit too."""
    batches = remaining.batches
    plan = rehearsed_plan(migration.session, forward_scenario(migration, batches))
    if len(batches) > 1:
        known, done = {(item.verdict, item.code, item.subject) for item in plan.findings}, _steps_done(migration)
        for index in _steps_to_check(migration, remaining):
            where = f"That is at step {done + index + 1} of {done + len(batches)}."
            for finding in rehearsed_plan(
                migration.session, forward_scenario(migration, batches[: index + 1])
            ).findings:
                key = (finding.verdict, finding.code, finding.subject)
                if key not in known and not (remaining.pace and finding.code == "other_nodes"):
                    known.add(key)
                    plan.findings.append(replace(finding, cause=f"{finding.cause} {where}"))
    if remaining.pace and migration.request.order.first and not _steps_done(migration):
        where = f"That is when it moves first, onto the {count(batches[0].green.size, 'node')} of step 1."
        blockers = (item for item in plan_first(migration, batches[0].green).blockers if item not in plan.findings)
        plan.findings += [replace(item, cause=f"{item.cause} {where}") for item in blockers]
    plan.findings += order_findings(migration)
    if remaining.phase == "provision":
        # The quota for a later step of a surge is free only once the earlier ones are over.
        plan.findings += review(migration, batches[0].green if remaining.pace else remaining.green)
    return plan


def _steps_to_check(migration: Migration, remaining: RemainingSteps) -> list[int]:
    batches = remaining.batches
    if remaining.pace:  # All have the same share of the room, and each is planned again before its drain.
        return list(range(0, len(batches) - 1, math.ceil(len(batches) / _STEPS_CHECKED)))
    drains = [index for index, batch in enumerate(batches) if batch.nodes != ()] or [0]
    # The one with the fewest nodes in service need not be the one with the least CPU or memory.
    tightest = {min(drains, key=partial(_in_service, migration, batches, name)) for name in _MEASURES}
    return sorted({*tightest, drains[-1]})


def _in_service(migration: Migration, batches: Sequence[Batch], resource: str, index: int) -> int:
    """How much of it both pools have while that batch is out."""
    scenario = forward_scenario(migration, batches[: index + 1])
    nodes = (node for node in migration.nodes_of_both(scenario.snapshot) if node.name not in scenario.leaving)
    return sum(amounts(node.status.get("allocatable")).get(resource, 0) for node in (*nodes, *scenario.arriving))


def _past_limits(migration: Migration, green: Pool) -> list[Finding]:
    blue = migration.pools.get(migration.blue)
    counted = (
        (
            "nodes in the two pools",
            (len(blue.nodes) if blue else 0) + green.size,
            MOST_NODES,
            "Migrate in smaller pools.",
        ),
        ("workloads", len(migration.cluster.snapshot().workloads), MOST_WORKLOADS, "Use node_pool and node_drain."),
    )
    return [
        Finding("blocked", "record_limit", "Cluster", f"It has {number:,} {what}, and a record holds {most:,}.", remedy)
        for what, number, most, remedy in counted
        if number > most and not migration.unfinished
    ]


def _other_runs(migration: Migration) -> list[Finding]:
    """One on the same pools has been refused already."""
    remedy = "Pods may land on nodes that it is about to empty, and then move twice."
    return [
        Finding("warning", "other_migration", "Cluster", f"The migration of {other.describe()} is unfinished.", remedy)
        for other in migration.others
    ]


def plan_on_real_nodes(migration: Migration) -> Plan:
    record = migration.record
    plan = rehearsed_plan(migration.session, forward_scenario(migration, [record.current_batch], predict=False))
    if len(record.batches) == 1:
        migration.report.note_placement(plan)
    if plan.blockers:
        headline = f"With the real nodes of {migration.green}, the plan is blocked."
        if record.notes.counted_batch is None:
            removal = f", and rollback_pool removes {migration.green}" if record.green_created else ""
            headline += f" Pool {migration.blue} is untouched{removal}."
        raise BlockedError(headline, plan)
    return plan


def plan_rollback(migration: Migration, policy: Policy, deletes_green: bool, predict: bool = True) -> Plan:
    """The same plan in the other direction, onto blue as it will be once our marks are lifted and it has regrown."""
    snapshot = migration.cluster.load(PLAN_KINDS)
    blue = [migration.marker.without(node, list(Mark)) for node in migration.nodes_of(migration.blue, snapshot)]
    if predict and migration.record.notes.pace and migration.record.removed:
        blue += missing_nodes(migration, migration.blue_as_it_was, blue, snapshot)
    scaling = migration.record.originals.get(f"scaling/{migration.blue}", migration.pools[migration.blue].scaling)
    scenario = Scenario(
        snapshot,
        frozenset(node.name for node in migration.nodes_of(migration.green, snapshot)),
        policy,
        time.time(),
        arriving=tuple(blue),
        destination=frozenset(node.name for node in blue),
        can_grow=scaling is not None,
        old_pool=migration.green,
        removal=removal_of(migration.provider, migration.pools, Target(migration.green)) if deletes_green else None,
    )
    return rehearsed_plan(migration.session, scenario)
