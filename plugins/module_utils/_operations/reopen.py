"""Gives nodes and detached pods back. It needs the Kubernetes API alone, so that the way back always works."""

from __future__ import annotations

import time
from collections.abc import Collection, Iterable

from .._drain.detach import reattach_all
from .._drain.loop import Selection
from .._drain.marks import Mark, Marker
from .._drain.puller import pullers, remove_pullers
from .._kube import kinds
from .._kube.cluster import Cluster
from .._kube.snapshot import Snapshot, Workload
from .replicas import withdraw_evictions

BIND_SECONDS = 5.0


def reopen_nodes(
    cluster: Cluster,
    marker: Marker,
    select: Selection,
    marks: Collection[Mark] = tuple(Mark),
    still_draining: Collection[str] = (),
) -> None:
    """Lifts the job's own marks, and re-attaches every pod but those on the nodes `still_draining`."""
    snapshot, end = cluster.read_afresh(kinds.WORKLOAD_KINDS), time.monotonic() + BIND_SECONDS
    closed = {node.name for node in select(snapshot) if marker.ours(node).keys() & {Mark.CORDON, Mark.TAINT}}
    # Else it would come back to the node that it has just left, and have a second gap when that is drained.
    while closed and any(map(_is_between_nodes, _scaled(snapshot))) and time.monotonic() < end:
        cluster.kube.run.sleep(0.3)
        snapshot = cluster.read_afresh(kinds.WORKLOAD_KINDS)
    remove_pullers(cluster.kube, pullers(snapshot))
    marker.apply(select(snapshot), lift=marks)
    reattach_all(cluster, snapshot, except_on=still_draining)
    withdraw_evictions(cluster, snapshot, select)


def _scaled(snapshot: Snapshot) -> Iterable[Workload]:
    return (item for item in snapshot.workloads.values() if item.id.kind not in ("Pod", "Job", "DaemonSet"))


def _is_between_nodes(workload: Workload) -> bool:
    """Its last pod has gone, and the next has no node yet. One that finds none is waiting for just these nodes."""
    wanted = workload.desired or (workload.owner is None and workload.pods)
    live = [pod for pod in workload.pods if not pod.terminating]
    return bool(wanted) and not any(pod.node or pod.unschedulable for pod in live)
