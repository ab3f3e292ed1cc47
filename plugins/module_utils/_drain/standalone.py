"""`node_drain`: the drain by itself, on any cluster."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence

from .._errors import MustStopError, NodePoolError
from .._kube import kinds
from .._kube.objects import Node
from .._kube.snapshot import WorkloadId
from .._operations.drain import drain_nodes, named
from .._operations.exclusive import Claim, exclusive, refuse_missing_namespace, refuse_unfinished_work
from .._operations.permissions import load_for_plan
from .._operations.preflight import plan_drain, preflight
from .._operations.reopen import reopen_nodes
from .._plan.model import Plan
from .._plan.render import BlockedError, finding_lines, plan_data, plan_lines
from .._providers.gke.autopilot import stuck_in_words
from .._session import Session
from .._values import Json, count, some
from .classify import held_volumes, pods_to_move, skipped_pods
from .detach import detached_pods, reattach_all
from .loop import await_balancers, uses_balancers
from .managed import adapt, cordon_findings, marker_for, what_is_left
from .marks import NODE_DRAIN, Mark, is_set, marks_of, marks_on
from .policy import Policy
from .selection import NodeSelection


def set_node_state(session: Session) -> Json:
    select, policy, state = NodeSelection(session.params), session.policy, session.params["state"]
    session.run.topic = "drain"
    session.deadline()
    nodes = select.checked(session.cluster.load([kinds.NODES]))
    policy = adapt(session, policy)
    work = {"drained": _drain, "cordoned": _cordon, "schedulable": _uncordon}[state]
    names = [node.name for node in nodes]
    return {"nodes": names, "moved": {}, **work(session, select, nodes, policy), **what_is_left(session, names, policy)}


def _claim(nodes: Sequence[Node]) -> Claim:
    return Claim(NODE_DRAIN, nodes=nodes)


def _may_write(session: Session, nodes: Sequence[Node]) -> bool:
    refuse_missing_namespace(session)
    refuse_unfinished_work(session, _claim(nodes))
    return not session.run.read_only


def _diff(nodes: Sequence[Node], after: str, pods: Mapping[str, int] | None = None) -> Json:
    def before(node: Node) -> str:
        state = "cordoned" if node.cordoned else "schedulable"
        return f"{state}, {count(pods[node.name], 'pod')} to move" if pods and pods.get(node.name) else state

    return {"before": {node.name: before(node) for node in nodes}, "after": {node.name: after for node in nodes}}


def _cordon(session: Session, select: NodeSelection, nodes: list[Node], policy: Policy) -> Json:
    todo = [node for node in nodes if not node.cordoned]
    if (plan := Plan(cordon_findings(session, [node.name for node in todo]))).blockers:
        raise BlockedError("Nothing was cordoned.", plan, session.label("allow"))
    if todo and _may_write(session, nodes):
        with exclusive(session, _claim(nodes)):
            marker_for(session).apply(todo, put=[Mark.CORDON])
    return {"changed": bool(todo), "diff": _diff(todo, "cordoned")}


def _uncordon(session: Session, select: NodeSelection, nodes: list[Node], policy: Policy) -> Json:
    cluster, names = session.cluster, {node.name for node in nodes}
    stuck = session.autopilot.stuck(nodes)
    nodes = [node for node in nodes if node.name not in stuck]
    foreign = [node for node in nodes if node.cordoned and Mark.CORDON not in marks_on(node)]
    lifting = foreign if session.params["lift_foreign_cordons"] else []
    todo = [node for node in nodes if marks_on(node) or node in lifting]
    detached = any(pod.node in names for pod in detached_pods(cluster.load([kinds.PODS])))
    if (todo or detached) and _may_write(session, nodes):
        with exclusive(session, _claim(nodes)):
            # No unfinished job claims them, so whichever left them has ended.
            owners = {marks.owner_of(mark) for marks in map(marks_of, todo) for mark in marks.originals}
            for owner in sorted(owners or [NODE_DRAIN]):
                reopen_nodes(cluster, marker_for(session, owner), named({node.name for node in nodes}))
            for node in lifting:
                session.kube.patch(kinds.NODES.path_of(node), {"spec": {"unschedulable": None}})
    if stuck:
        raise NodePoolError(stuck_in_words(stuck), stuck=stuck)
    left = [node.name for node in foreign if node not in lifting]
    if left:
        session.run.warn(f"Someone else cordoned {some(left)}, so that stays. Set lift_foreign_cordons to lift it.")
    return {"changed": bool(todo or detached), "left_cordoned": left, "diff": _diff(todo, "schedulable")}


def _drain(session: Session, select: NodeSelection, nodes: list[Node], policy: Policy) -> Json:
    cluster, run, names = session.cluster, session.run, frozenset(node.name for node in nodes)
    snapshot = load_for_plan(cluster, session.params["namespace"], None)
    pods = pods_to_move(snapshot, names, policy)
    markable = [node for node in nodes if not session.autopilot.manages(node)]
    in_balancers = uses_balancers(snapshot) and not all(is_set(node, Mark.EXCLUDE) for node in markable)
    # Our shield is lifted last, so it marks a drain that was cut short.
    marker = marker_for(session)
    unfinished = any(not node.cordoned or Mark.SHIELD in marker.ours(node) for node in nodes) or detached_pods(snapshot)
    if skipped := [pod.key for pod in skipped_pods(snapshot, names)]:
        run.warn(f"Left on the nodes, since they are labelled cluster.x-k8s.io/drain=skip: {some(skipped, 20)}.")
    if not (pods or unfinished or in_balancers or held_volumes(snapshot, names, policy)):
        return {"changed": False, "skipped_pods": skipped, "diff": _diff([], "drained")}
    plan = preflight(session, lambda: plan_drain(session, names, policy))
    result = {
        "changed": True,
        "skipped_pods": skipped,
        "plan": plan_data(plan),
        "diff": _diff(nodes, "drained", Counter(pod.node for pod in pods)),
    }
    if plan.blockers:
        raise BlockedError("The drain cannot finish, so nothing was changed.", plan, session.label("allow"))
    for line in plan_lines(plan) if run.read_only else finding_lines(plan.findings):
        run.say(line)
    if not _may_write(session, nodes):
        return {**result, "moved": _by_name(Counter(snapshot.owner_of(pod)[0] for pod in pods))}
    del snapshot, pods  # They would keep a second copy of the cluster in memory for the whole drain.
    with exclusive(session, _claim(nodes)):
        try:
            outcome = drain_nodes(session, select, plan.applied_to(policy), marker)
        except MustStopError:
            raise
        except NodePoolError as error:
            reattach_all(cluster, cluster.read_afresh(kinds.WORKLOAD_KINDS))
            marker.apply(select(cluster.snapshot()), lift=[Mark.SHIELD, Mark.TAINT])
            back = ", or use state: schedulable to go back" if markable else ""
            raise NodePoolError(
                f"{error}\nThe nodes stay cordoned, and their pods keep serving. Run again to go on{back}."
            ) from None
        if in_balancers:
            await_balancers(run, policy.balancer_drain)
        marker.apply(select(cluster.snapshot()), lift=[Mark.SHIELD, Mark.TAINT])

    return {**result, "moved": _by_name(outcome.moved), "seconds": round(outcome.seconds, 1)}


def _by_name(moved: Counter[WorkloadId]) -> dict[str, int]:
    return {str(identity): pods for identity, pods in sorted(moved.items())}
