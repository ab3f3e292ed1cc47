"""Gathers what the pure plan needs from the cluster and the provider, and shows its result."""

from __future__ import annotations

import time
from collections.abc import Sequence

from .._drain.marks import Mark
from .._drain.policy import Policy
from .._errors import InputError
from .._kube.objects import Node
from .._plan.model import Plan, Scenario
from .._plan.planner import PLAN_KINDS, make_plan
from .._plan.render import finding_lines, plan_data, plan_lines
from .._pools.operations import changes_as_diff
from .._providers.base import Intent
from .._values import Json, count, format_duration
from .course import Course, find_course, stops_before
from .migration import Migration
from .record import PHASES


class BlockedError(InputError):
    def __init__(self, headline: str, plan: Plan) -> None:
        super().__init__("\n".join([headline, *finding_lines(plan.blockers)]), plan=plan_data(plan))


def plan_phase(migration: Migration) -> Json:
    run = migration.run
    course = find_course(migration)
    if course is None:
        message = f"nothing to do: the migration from {migration.blue} to {migration.green} is finished"
        run.say(message)
        return {"changed": False, "next": None, "finished_before": True, "msg": message}
    record = migration.unfinished
    if record and record.state == "rolling_back":
        return {"changed": False, "next": None if run.read_only else course.phase}
    blue, green = migration.pools.get(migration.blue), course.green
    plan = plan_forward(migration, course)
    if record:
        run.say(f"continuing the migration of {record.describe()}")
    if blue:
        run.say(
            f"{blue.name} ({count(len(blue.nodes), 'node')}, {blue.machine_type or 'own machines'}) -> "
            f"{green.name} ({count(green.size, 'node')}, {green.machine_type or 'own machines'})"
        )
    if plan.blockers:
        raise BlockedError("The migration is blocked, and this run has changed nothing.", plan)
    for line in plan_lines(plan):
        run.say(line)
    stops = stops_before(migration, course)
    changes = migration.provider.changes(blue, green) if blue else []
    for change in changes:
        run.say(f"  {change.field}: {change.before} -> {change.after}")
    if run.read_only and not stops:
        run.say("check mode: " + _what_would_happen(migration, course))
    return {
        "changed": False,
        "next": None if stops or run.read_only else course.phase,
        "plan": plan_data(plan),
        "diff": changes_as_diff(changes),
    }


def _what_would_happen(migration: Migration, course: Course) -> str:
    request, blue, green = migration.request, migration.blue, migration.green
    steps = {
        "provision": f"{'use' if green in migration.pools else 'create'} {green}",
        "drain": f"move the workloads off {blue}",
        "soak": f"soak for {format_duration(request.soak)}",
        "retire": f"delete {blue}" if request.managed else f"leave {blue} empty",
    }
    todo = PHASES[PHASES.index(course.phase) : PHASES.index(request.stop_after) + 1]
    return f"a real run would {', '.join(steps[phase] for phase in todo)}"


def plan_forward(migration: Migration, course: Course, predict: bool = True) -> Plan:
    """With `predict`, green's missing nodes are made up; without, only its real ones count."""
    snapshot, batch = migration.cluster.load(PLAN_KINDS), course.batches[0]
    blue, green = migration.pools.get(migration.blue), migration.pools.get(migration.green)
    leaving = [
        node for node in migration.nodes_of(migration.blue, snapshot) if batch.nodes is None or node.name in batch.nodes
    ]
    real = [node for node in migration.nodes_of(migration.green, snapshot) if node.ready]
    arriving: Sequence[Node] = []
    if predict and len(real) < batch.green.size:
        arriving = migration.provider.predict_nodes(batch.green, green if real else blue)[len(real) :]
    scenario = Scenario(
        snapshot,
        frozenset(node.name for node in leaving),
        migration.policy,
        time.time(),
        arriving=tuple(arriving),
        destination=frozenset(node.name for node in (*real, *arriving)),
        can_grow=batch.green.scaling is not None,
    )
    plan = make_plan(scenario)
    if predict and course.phase == "provision":
        intent = Intent(migration.pools, course.green, blue, migration.request.managed)
        plan.findings += map(migration.session.consents.applied_to, migration.provider.review(intent))
    return plan


def plan_rollback(migration: Migration, policy: Policy) -> Plan:
    """The same plan in the other direction, onto blue as it will be once our marks are lifted."""
    snapshot = migration.cluster.load(PLAN_KINDS)
    blue = [migration.marker.without(node, list(Mark)) for node in migration.nodes_of(migration.blue, snapshot)]
    scaling = migration.record.originals.get(f"scaling/{migration.blue}", migration.pools[migration.blue].scaling)
    scenario = Scenario(
        snapshot,
        frozenset(node.name for node in migration.nodes_of(migration.green, snapshot)),
        policy,
        time.time(),
        arriving=tuple(blue),
        destination=frozenset(node.name for node in blue),
        can_grow=scaling is not None,
    )
    return make_plan(scenario)
