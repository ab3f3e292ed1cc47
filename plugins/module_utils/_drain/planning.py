"""`drain_plan_info`: the plan for a drain by itself."""

from __future__ import annotations

from .._kube import kinds
from .._operations.exclusive import Claim, unfinished_work
from .._operations.preflight import plan_drain, preflight
from .._plan.render import plan_data, plan_lines
from .._session import Session
from .._values import Json
from .managed import adapt
from .marks import NODE_DRAIN
from .selection import NodeSelection


def describe_plan(session: Session) -> Json:
    select, policy = NodeSelection(session.params), session.policy
    session.run.topic = "plan"
    nodes = select.checked(session.cluster.load([kinds.NODES]))
    names, adapted = [node.name for node in nodes], adapt(session, policy)
    plan = preflight(session, lambda: plan_drain(session, names, adapted), None, session.params["check_permissions"])
    plan.findings[:0] = unfinished_work(session, Claim(NODE_DRAIN, nodes=nodes))
    lines = plan_lines(plan, session.label("allow"))
    for line in lines:
        session.run.say(line)
    return {**plan_data(plan), "nodes": names, "lines": lines}
