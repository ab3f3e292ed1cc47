"""Which nodes go into maintenance together. Pure."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from .._findings import Finding
from .._health.baseline import is_lasting
from .._kube.objects import Node, Pod
from .._kube.snapshot import Snapshot
from .._values import count, some
from .._workloads.classify import pods_to_move, waits_for_its_node
from .._workloads.policy import Policy


def waiting_pods(snapshot: Snapshot, node: Node, policy: Policy) -> list[Pod]:
    """Those that are down for as long as the node is."""
    return [pod for pod in pods_to_move(snapshot, [node.name], policy) if waits_for_its_node(pod, snapshot, policy)]


def _ties(snapshot: Snapshot, pods: Sequence[Pod]) -> set[object]:
    """Their workloads and budgets."""
    return {snapshot.owner_of(pod)[0] for pod in pods} | {item.key for pod in pods for item in snapshot.budgets_of(pod)}


def next_batch(
    snapshot: Snapshot, pending: Sequence[Node], most: int, policy: Policy, fits: Callable[[Sequence[str]], bool]
) -> list[str]:
    """Nodes of one zone, as many as the others have room for. The first is always taken, to be judged by its plan."""
    first, *others = sorted(pending, key=lambda node: (node.control_plane, node.zone or "", node.name))
    batch: list[str] = []
    present: set[object] = set()
    down: set[object] = set()
    for node in [first] if first.control_plane else [first, *others]:
        if len(batch) == most or node.zone != first.zone or node.control_plane != first.control_plane:
            break
        its_present = _ties(snapshot, pods_to_move(snapshot, [node.name], policy))
        its_down = _ties(snapshot, waiting_pods(snapshot, node, policy))
        # While one pod waits for its node, its workload and its budget can spare no other.
        if not (its_present & down or its_down & present):
            batch.append(node.name)
            present |= its_present
            down |= its_down
    while len(batch) > 1 and not fits(batch):
        del batch[max(1, len(batch) * 3 // 4) :]
    return batch


def waiting_findings(snapshot: Snapshot, node: Node, policy: Policy) -> Iterator[Finding]:
    """The drain of a node would never end if a workload's second pod had to wait for its first."""
    pods = [pod for pod in waiting_pods(snapshot, node, policy) if pod.ready]
    for identity in dict.fromkeys(snapshot.owner_of(pod)[0] for pod in pods):
        workload = snapshot.workloads[identity]
        own = [pod for pod in pods if pod in workload.pods]
        number, budgets = len(own), snapshot.budgets_of(own[0])
        if number > 1 and not (len(budgets) == 1 and budgets[0].allowed >= number and workload.serving > number):
            yield Finding(
                "blocked",
                "local_pods_together",
                str(identity),
                f"{number} of its pods have local volumes on {node.name}, and would be down together.",
                f"Move one's data to another node, or give it a budget that allows {number} pods to be away.",
            )


def quorum_findings(snapshot: Snapshot, node: Node) -> Iterator[Finding]:
    """etcd is taken to run on the control plane's nodes, which is the unsafe case."""
    members = [item for item in snapshot.nodes if item.control_plane] if node.control_plane else []
    down = [item.name for item in members if not item.ready and item.name != node.name]
    if 0 < len(members) < 3:
        cause = f"The control plane has {count(len(members), 'node')}, so the Kubernetes API is out while one restarts."
        remedy = "Running pods go on serving, but nothing is scheduled or healed meanwhile. Choose a quiet time."
        yield Finding("warning", "api_outage", f"Node {node.name}", cause, remedy)
    elif members and len(members) - len(down) - 1 <= len(members) // 2:
        cause = f"With {some(down)} not Ready, the control plane's {len(members)} nodes would lose their quorum."
        yield Finding("blocked", "quorum", f"Node {node.name}", cause, f"Bring {some(down)} back first.")


def crowded_workloads(snapshot: Snapshot) -> list[str]:
    """The last node to be drained stays empty, and the others keep what they took in."""
    if sum(node.ready and not (node.cordoned or node.control_plane) for node in snapshot.nodes) < 2:
        return []
    crowded = []
    for identity, workload in sorted(snapshot.workloads.items()):
        nodes = [pod.node for pod in workload.pods if pod.ready and not pod.terminating]
        if is_lasting(identity) and len(nodes) > 1 and len(set(nodes)) == 1:
            crowded.append(f"{identity} has all its {len(nodes)} pods on {nodes[0]}")
    return crowded
