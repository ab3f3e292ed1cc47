"""Drains, cordons and reopens nodes outside any other job: `node_drain`, and the drains of GDC's own modules."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from .._drain.detach import detached_pods
from .._drain.loop import await_balancers, uses_balancers
from .._drain.marks import NODE_DRAIN, SHIELDS, Mark, Marker, is_set, marks_of, marks_on
from .._errors import NodePoolError
from .._findings import finding_lines
from .._kube import kinds
from .._kube.objects import Node
from .._kube.selection import NodeSelection
from .._kube.snapshot import WorkloadId
from .._plan.model import Plan
from .._plan.render import BlockedError, plan_data, plan_lines
from .._session import Session
from .._values import Json, count, some
from .._workloads.classify import held_volumes, pods_to_move, skipped_pods
from .._workloads.policy import Policy
from .drain import drain_nodes, named
from .exclusive import Claim, exclusive, refuse_missing_namespace, refuse_unfinished_work
from .permissions import load_for_plan
from .preflight import cordon_findings, plan_drain, preflight
from .reopen import reopen_nodes


def set_node_state(
    session: Session, select: NodeSelection, state: str, lift_foreign_cordons: bool = False, can_grow: bool = False
) -> Json:
    nodes = select.checked(session.cluster.load([kinds.NODES]))
    session.keep_to_own_namespaces()
    if state == "drained":
        result = _drain(session, select, nodes, can_grow)
    else:
        result = _cordon(session, nodes) if state == "cordoned" else _uncordon(session, nodes, lift_foreign_cordons)
    return {"nodes": [node.name for node in nodes], "moved": {}, **result, **_left_to_the_cloud(session, nodes)}


def _left_to_the_cloud(session: Session, nodes: Sequence[Node]) -> Json:
    if not any(map(session.managed.manages, nodes)):
        return {}
    snapshot = session.cluster.load([kinds.PODS, kinds.DAEMON_SETS])
    pods = pods_to_move(
        snapshot, [node.name for node in nodes], replace(session.policy, managed_namespaces=frozenset())
    )
    left = [pod.key for pod in pods if pod.namespace in session.managed.namespaces]
    return session.managed.what_is_left(left, snapshot.nodes, session.run.warn)


def _marker(session: Session, owner: str = NODE_DRAIN) -> Marker:
    return Marker(session.cluster, owner, cordon_only=session.managed.manages)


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


def _cordon(session: Session, nodes: list[Node]) -> Json:
    todo = [node for node in nodes if not node.cordoned]
    if (plan := Plan(cordon_findings(session, [node.name for node in todo]))).blockers:
        raise BlockedError("Nothing was cordoned.", plan, session.label("allow"))
    if todo and _may_write(session, nodes):
        with exclusive(session, _claim(nodes)):
            _marker(session).apply(todo, put=[Mark.CORDON])
    return {"changed": bool(todo), "diff": _diff(todo, "cordoned")}


def _uncordon(session: Session, chosen: list[Node], lift_foreign: bool) -> Json:
    nodes = [node for node in chosen if not session.managed.manages(node)]
    foreign = [node for node in nodes if node.cordoned and Mark.CORDON not in marks_on(node)]
    lifting, left = (foreign, []) if lift_foreign else ([], [node.name for node in foreign])
    todo = [node for node in nodes if marks_on(node) or node in lifting]
    names = {node.name for node in chosen}
    changed = bool(todo) or any(pod.node in names for pod in detached_pods(session.cluster.load([kinds.PODS])))
    if changed and _may_write(session, nodes):
        _reopen(session, nodes, lifting)
    session.managed.refuse_to_reopen(chosen)
    if left:
        session.run.warn(f"Someone else cordoned {some(left)}, so that stays. Set lift_foreign_cordons to lift it.")
    return {"changed": changed, "left_cordoned": left, "diff": _diff(todo, "schedulable")}


def _reopen(session: Session, nodes: Sequence[Node], foreign: Sequence[Node]) -> None:
    with exclusive(session, _claim(nodes)):
        # No unfinished job claims them, so whichever left them has ended.
        owners = {marks.owner_of(mark) for marks in map(marks_of, nodes) for mark in marks.originals}
        for owner in sorted(owners or [NODE_DRAIN]):
            reopen_nodes(session.cluster, _marker(session, owner), named({node.name for node in nodes}))
        for node in foreign:
            session.kube.patch(kinds.NODES.path_of(node), {"spec": {"unschedulable": None}})


def _drain(session: Session, select: NodeSelection, nodes: list[Node], can_grow: bool) -> Json:
    run, policy, names = session.run, session.policy, frozenset(node.name for node in nodes)
    snapshot = load_for_plan(session.cluster, session.settings.namespace, None)
    pods = pods_to_move(snapshot, names, policy)
    markable = [node for node in nodes if not session.managed.manages(node)]
    in_balancers = uses_balancers(snapshot) and not all(is_set(node, Mark.EXCLUDE) for node in markable)
    if skipped := [pod.key for pod in skipped_pods(snapshot, names)]:
        run.warn(f"Left on the nodes, since they are labelled cluster.x-k8s.io/drain=skip: {some(skipped, 20)}.")
    is_empty = not (pods or detached_pods(snapshot) or held_volumes(snapshot, names, policy))
    if is_empty and not in_balancers and _are_closed(session, nodes):
        return {"changed": False, "skipped_pods": skipped, "diff": _diff([], "drained")}

    plan = preflight(session, lambda: plan_drain(session, names, policy, can_grow=can_grow))
    if plan.blockers:
        raise BlockedError("The drain cannot finish, so nothing was changed.", plan, session.label("allow"))
    for line in plan_lines(plan) if run.read_only else finding_lines(plan.findings):
        run.say(line)
    diff = _diff(nodes, "drained", Counter(pod.node for pod in pods))
    result = {"changed": True, "skipped_pods": skipped, "plan": plan_data(plan), "diff": diff}
    if not _may_write(session, nodes):
        return {**result, "moved": _by_name(Counter(snapshot.owner_of(pod)[0] for pod in pods))}
    del snapshot, pods  # They would keep a second copy of the cluster in memory for the whole drain.
    with exclusive(session, _claim(nodes)):
        return result | _carry_out(session, select, plan.applied_to(policy), in_balancers, bool(markable))


def _are_closed(session: Session, nodes: Sequence[Node]) -> bool:
    """Our shield is lifted last, so it marks a drain that was cut short."""
    return all(node.cordoned and _marker(session).ours(node).keys().isdisjoint(SHIELDS) for node in nodes)


def _carry_out(session: Session, select: NodeSelection, policy: Policy, in_balancers: bool, can_return: bool) -> Json:
    marker, passing = _marker(session), [*SHIELDS, Mark.TAINT]
    try:
        outcome = drain_nodes(session, select, policy, marker)
    except NodePoolError as error:
        reopen_nodes(session.cluster, marker, select, passing)
        back = ", or use state: schedulable to go back" if can_return else ""
        raise NodePoolError(
            f"{error}\nThe nodes stay cordoned, and their pods keep serving. Run again to go on{back}."
        ) from None
    if in_balancers:
        await_balancers(session.run, policy.balancer_drain)
    marker.apply(select(session.cluster.snapshot()), lift=passing)
    return {"moved": _by_name(outcome.moved), "seconds": round(outcome.seconds, 1)}


def _by_name(moved: Counter[WorkloadId]) -> dict[str, int]:
    return {str(identity): pods for identity, pods in sorted(moved.items())}
