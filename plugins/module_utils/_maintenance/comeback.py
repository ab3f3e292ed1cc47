"""Waits for a maintained node, and then for the workloads, to be as they were."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase

from .._health.baseline import Baseline
from .._kube import kinds
from .._kube.client import ApiError, segment
from .._kube.objects import Node
from .._kube.snapshot import Snapshot, WorkloadId
from .._session import Session
from .._values import some

_NODE_LEASES = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases"
_POLL = 0.5
# Tasks that delete a Node and restart its kubelet bring it back within this time.
_REGISTRATION = 15.0


def boot_id(node: Node) -> str:
    return str((node.status.get("nodeInfo") or {}).get("bootID", ""))


def await_node(session: Session, name: str, new_boot_id: str | None, baseline: Baseline) -> bool:
    """False if it has been deleted. A Node stays Ready for most of a minute after its kubelet has died."""
    last_heartbeat, has_beaten, last_seen = _heartbeat(session, name), False, session.run.clock()

    def missing(snapshot: Snapshot) -> str:
        nonlocal has_beaten, last_seen
        node = snapshot.get(kinds.NODES, name)
        if node is None:
            return f"{name} has no Node" if session.run.clock() < last_seen + _REGISTRATION else ""
        last_seen = session.run.clock()
        if not node.ready or node.startup_taints:
            return f"{name} is not Ready"
        if new_boot_id and boot_id(node) not in ("", new_boot_id.strip()):
            return f"the kubelet of {name} has not reported since the machine started"
        has_beaten = has_beaten or last_heartbeat is None or _heartbeat(session, name) != last_heartbeat
        if not has_beaten:
            return f"the kubelet of {name} has not reported since the tasks ended"
        for pod in snapshot.pods_on(name):
            owner = snapshot.owner_of(pod)[0]
            was_well = owner not in baseline.already_unwell and not _ignored(session, owner)
            if not pod.ready and (owner.kind == "DaemonSet" or pod.mirror) and was_well:
                return f"{pod.key} is not Ready on {name}"
        return ""

    _wait(session, missing)
    return session.cluster.snapshot().get(kinds.NODES, name) is not None


def await_workloads(session: Session, baseline: Baseline) -> None:
    _wait(session, lambda snapshot: some(_shortfalls(session, snapshot, baseline), 3))


def _shortfalls(session: Session, snapshot: Snapshot, baseline: Baseline) -> Iterator[str]:
    for identity, before in baseline.serving.items():
        workload = snapshot.workloads.get(identity)
        if workload and not _ignored(session, identity) and workload.serving < min(before, workload.desired):
            yield f"{identity} serves with {workload.serving} pods, and had {before} before"


def _ignored(session: Session, identity: WorkloadId) -> bool:
    return any(fnmatchcase(identity.key, pattern) for pattern in session.settings.health_ignore)


def _heartbeat(session: Session, name: str) -> str | None:
    """None where there is no Lease to go by."""
    try:
        return str(session.kube.get(f"{_NODE_LEASES}/{segment(name)}")["metadata"]["resourceVersion"])
    except ApiError as error:
        if error.status not in (403, 404):
            raise
        return None


def _wait(session: Session, missing: Callable[[Snapshot], str]) -> None:
    cluster, deadline = session.cluster, session.deadline()
    snapshot = cluster.load(kinds.WORKLOAD_KINDS)
    while reason := missing(snapshot):
        deadline.waiting(reason)
        cluster.watch(kinds.WORKLOAD_KINDS)
        session.run.sleep(_POLL)
        snapshot = cluster.snapshot()
