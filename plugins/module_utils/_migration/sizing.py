"""`size: auto`: the fewest green nodes that hold blue's pods with room to spare."""

from __future__ import annotations

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from .._errors import InputError
from .._findings import Finding
from .._kube.quantities import pod_resources
from .._plan.model import Plan, usage
from .._plan.planner import PLAN_KINDS, make_plan
from .._providers.base import Batch, Pool
from .._values import count, some
from .._workloads.classify import pods_to_move
from .migration import Migration
from .scenario import forward_scenario

_MOST_NODES = 1000
_ZONES = 3


def fewest_nodes(migration: Migration, base: Pool, least: int = 1) -> Pool:
    """Green's design, from `base`. While the size of its nodes is unknown, only placement rules raise the count."""
    snapshot, blue = migration.cluster.load(PLAN_KINDS), migration.pools[migration.blue]
    moving = Counter(
        snapshot.owner_of(pod)[0]
        for pod in pods_to_move(snapshot, [node.name for node in blue.nodes], migration.policy)
    )
    pods = moving.total()
    if any(number > 1 and identity.kind != "Job" for identity, number in moving.items()):
        least = max(least, 2)  # Replicas are there to outlive a node.
    designs = _designs(migration, base, range(least, max(least, min(max(pods, blue.size, _ZONES), _MOST_NODES)) + 1))

    def plan_for(design: Pool) -> Plan:
        return make_plan(replace(forward_scenario(migration, [Batch(design)]), can_grow=False))

    # What the largest pool cannot mend is no reason to grow; the plan reports it.
    incurable = _shortfalls(plan_for(designs[-1]))

    def suffices(design: Pool) -> bool:
        plan = plan_for(design)
        fullest = max(usage(plan.after).values(), default=0.0)
        return _shortfalls(plan) <= incurable and fullest <= 1 - migration.request.headroom

    return designs[bisect_left(designs, True, hi=len(designs) - 1, key=suffices)]


def unsized_findings(migration: Migration, plan: Plan) -> Iterator[Finding]:
    workloads = filter(None, (migration.cluster.snapshot().workloads.get(move.workload) for move in plan.moves))
    unsized = [item.id.key for item in workloads if item.pods and not pod_resources(item.pods[0].spec)]
    if unsized and migration.request.auto_size:
        cause = (
            f"The size counts nothing for the {count(len(unsized), 'workload')} that request nothing: {some(unsized)}."
        )
        yield Finding(
            "warning", "no_requests", f"Pool {migration.green}", cause, "Give them requests, or set the size."
        )


def _designs(migration: Migration, base: Pool, sizes: range) -> list[Pool]:
    """Those that the provider takes: it may have limits, or need the same number in each zone."""
    designs, refusal = {}, None
    for size in sizes:
        try:
            design = migration.provider.design(replace(migration.request.green, size=size), base)
            designs[design.size] = design
        except InputError as error:
            refusal = refusal or error
    if refusal and not designs:
        raise refusal
    return [designs[size] for size in sorted(designs)]


def _shortfalls(plan: Plan) -> set[object]:
    doubts = {finding.subject for finding in plan.findings if finding.code == "fit_unknown"}
    return {
        *doubts,
        *(move.workload for move in plan.moves if move.fit == "no"),
        *(("surge", item) for item in plan.no_surge),
    }
