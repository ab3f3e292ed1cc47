"""Which nodes to cordon now. An operator answers a cordon of its leader's node with a switchover to any open node."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

from .._kube.objects import Node, Pod
from .._kube.snapshot import Snapshot, WorkloadId
from .._workloads.policy import Policy
from .moves import Decision, WaitState


def cordon_rounds(
    nodes: Sequence[Node], pods: Sequence[Pod], snapshot: Snapshot, policy: Policy, last: Decision
) -> tuple[list[Node], list[Node]]:
    """The nodes to cordon first, and those to cordon once these are. `pods` are to move; `last` was decided on them."""
    if all(node.cordoned for node in nodes):  # As on nearly every pass.
        return list(nodes), []
    held = {pod.node for wait in last.waits if wait.state is WaitState.HELD for pod in wait.pods}
    # Under taint_first a node is cordoned once it is empty, or when a pod is refused, as an operator may do until then.
    spared = {pod.node for pod in pods} - held if policy.taint_first else set()
    leading = set()
    for leader, followers, hands_over in _operators_leaders(pods, snapshot, policy):
        leading.add(leader.node)
        # The switchover would come when one follower has moved, and so just as the next is evicted.
        if hands_over == "last" and followers and not (leader.node in held and _wait_for_others(followers, last)):
            spared.add(leader.node)
    due = [node for node in nodes if node.cordoned or node.name not in spared]
    return [node for node in due if node.name not in leading], [node for node in due if node.name in leading]


def _operators_leaders(pods: Sequence[Pod], snapshot: Snapshot, policy: Policy) -> Iterator[tuple[Pod, list[Pod], str]]:
    members: dict[WorkloadId, list[Pod]] = defaultdict(list)
    for pod in pods:
        members[snapshot.owner_of(pod)[0]].append(pod)
    for workload in filter(None, map(snapshot.workloads.get, members)):
        profile = policy.rule_for(workload).app
        if profile and profile.operator_hands_over and profile.leader:
            followers = [pod for pod in members[workload.id] if not profile.leader(pod)]
            for leader in filter(profile.leader, members[workload.id]):
                yield leader, followers, profile.operator_hands_over


def _wait_for_others(followers: Sequence[Pod], last: Decision) -> bool:
    """Nothing moves, and these are queued or of a later batch: perhaps behind a pod that needs the cordon."""
    if last.moves or any(wait.state is WaitState.MOVING for wait in last.waits):
        return False
    return all(wait.state is WaitState.QUEUED for wait in last.waits for pod in followers if pod in wait.pods)
