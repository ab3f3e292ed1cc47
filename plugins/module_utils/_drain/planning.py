"""The plan for a drain by itself: `drain_plan_info`, and the gate of `node_drain`."""

from __future__ import annotations

import time

from .._findings import Finding
from .._kube import kinds
from .._migration.permissions import load_for_plan, needs_of, permission_findings
from .._migration.record import Records
from .._plan.model import Plan, Scenario
from .._plan.planner import make_plan
from .._plan.render import plan_data, plan_lines
from .._session import Session
from .._values import Json
from .commands import refuse_missing_programs
from .managed import adapt, any_managed, cordon_findings
from .policy import Policy
from .selection import NodeSelection


def plan_drain(session: Session, nodes: frozenset[str], policy: Policy) -> Plan:
    params = session.params
    snapshot = load_for_plan(session.cluster, params["namespace"], None)
    can_grow = params.get("can_grow", False) or any_managed(session, nodes)
    plan = make_plan(Scenario(snapshot, nodes, policy, time.time(), can_grow=can_grow))
    refuse_missing_programs(policy, (move.workload for move in plan.moves))
    plan.findings[:0] = cordon_findings(session, nodes)
    if params.get("check_permissions", True):
        needs = needs_of(plan, params["namespace"], None)
        plan.findings += permission_findings(session.kube, needs, params["namespace"])
    return plan


def describe_plan(session: Session) -> Json:
    select, policy = NodeSelection(session.params), session.policy
    session.run.topic = "plan"
    nodes = select.checked(session.cluster.load([kinds.NODES]))
    plan = plan_drain(session, frozenset(node.name for node in nodes), adapt(session, policy))
    for record in Records(session.kube, session.params["namespace"]).all():
        if not record.finished and any(node.uid in record.nodes for node in nodes):
            cause = f"The migration of {record.describe()} is unfinished and uses these nodes."
            remedy = "Finish it with migrate_pool, or undo it with rollback_pool."
            plan.findings.insert(0, Finding("blocked", "other_migration", "Cluster", cause, remedy))
    lines = plan_lines(plan, session.label("allow"))
    for line in lines:
        session.run.say(line)
    return {**plan_data(plan), "nodes": [node.name for node in nodes], "lines": lines}
