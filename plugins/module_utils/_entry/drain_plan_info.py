"""`drain_plan_info`: the plan for a drain by itself."""

from __future__ import annotations

from functools import partial

from .._drain.marks import NODE_DRAIN
from .._kube import kinds
from .._kube.selection import NodeSelection
from .._operations.exclusive import Claim, unfinished_work
from .._operations.preflight import plan_drain, preflight
from .._options.reader import Options
from .._plan.render import plan_data, plan_lines
from .._session import Session
from .._values import Json


def drain_plan_info(session: Session, options: Options) -> Json:
    select, session.run.topic = NodeSelection(options["nodes"], options["selector"]), "plan"
    nodes = select.checked(session.cluster.load([kinds.NODES]))
    session.keep_to_own_namespaces()
    names = [node.name for node in nodes]
    make = partial(plan_drain, session, names, session.policy, can_grow=options["can_grow"])
    plan = preflight(session, make, None, options["check_permissions"])
    plan.findings[:0] = unfinished_work(session, Claim(NODE_DRAIN, nodes=nodes))
    lines = plan_lines(plan, session.label("allow"))
    for line in lines:
        session.run.say(line)
    return {**plan_data(plan), "nodes": names, "lines": lines}
