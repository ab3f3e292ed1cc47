"""Takes a pod from its ReplicaSet, so that a successor starts while it still serves; and gives it back."""

from __future__ import annotations

from collections.abc import Collection

from .._kube import kinds
from .._kube.client import ApiError
from .._kube.cluster import Cluster
from .._kube.objects import DETACHED_ANNOTATION, ROLLOUT, TEMPLATE_HASH, Controller, Detachment, Pod
from .._kube.rollouts import API_VERSION
from .._kube.snapshot import Snapshot, Workload
from .._values import Json
from .._workloads.balancers import gates_of
from .._workloads.withdraw import withdrawal_patch

_DELETION_COST = "controller.kubernetes.io/pod-deletion-cost"


def detach_patch(pod: Pod, owner: Controller, floor: int, label: str = TEMPLATE_HASH) -> Json:
    """With no `label` to lose, it gets another controller, and its ReplicaSet no longer counts it."""
    owners, kind = pod.metadata["ownerReferences"], owner.raw.get("kind", "Deployment")
    detachment = Detachment(pod.labels.get(label, ""), owners, owner.name, floor, kind=kind, label=label)
    # Argo CD prunes only what has no owner at all. And so the pod ends with its Deployment.
    keeper = {"apiVersion": API_VERSION if kind == ROLLOUT else "apps/v1", "kind": kind, "name": owner.name}
    identity = {"uid": owner.uid, **({} if label else {"controller": True})}
    metadata = {
        "uid": pod.uid,
        "resourceVersion": pod.version,
        "labels": dict.fromkeys(detachment.labels),
        "annotations": {DETACHED_ANNOTATION: detachment.encode()},
        "ownerReferences": [keeper | identity, *(other for other in owners if not other.get("controller"))],
    }
    return {"metadata": metadata}


def detached_pods(snapshot: Snapshot) -> list[Pod]:
    return [pod for pod in snapshot.all(kinds.PODS) if pod.detachment and not pod.terminating]


def reattach_all(cluster: Cluster, snapshot: Snapshot, except_on: Collection[str] = ()) -> None:
    """Undo every detachment. The ReplicaSet then has a pod too many, and removes one that is not Ready first."""
    for pod in detached_pods(snapshot):
        if pod.node not in except_on:
            workload = snapshot.workloads.get(snapshot.owner_of(pod)[0])
            _reattach(cluster, pod, workload, snapshot)


def _reattach(cluster: Cluster, pod: Pod, workload: Workload | None, snapshot: Snapshot) -> None:
    kube, detachment = cluster.kube, pod.detachment
    assert detachment is not None
    active = snapshot.active_replica_sets(workload.owner) if workload and workload.owner else []
    superseded = not any(item.uid == owner["uid"] for item in active for owner in detachment.owners)
    if superseded and workload and pod.ready:
        # Its old ReplicaSet would delete it at once, whether or not the new revision serves.
        others = sum(other.ready and not other.terminating and not other.detachment for other in workload.pods)
        if others < min(detachment.floor, workload.desired):
            kube.run.warn(
                f"Pod {pod.key} stays detached: {workload.id} has a new revision that is not yet available. "
                "Once it is, run hold_pool or the same command again."
            )
            if pod.withdrawn:
                rejoin = withdrawal_patch(pod, {})["metadata"]
                _restore(cluster, pod, {key: rejoin[key] for key in ("uid", "labels", "annotations")})
            return
    # Its balancer has dropped it, so of the two it is the one that the ReplicaSet can remove unnoticed.
    is_dropped = pod.withdrawn and bool(gates_of(pod))
    metadata = {
        "uid": pod.uid,
        "labels": detachment.labels,
        "annotations": {DETACHED_ANNOTATION: None, **({_DELETION_COST: "-1"} if is_dropped else {})},
        "ownerReferences": detachment.owners,
    }
    _restore(cluster, pod, metadata)


def _restore(cluster: Cluster, pod: Pod, metadata: Json) -> None:
    try:
        cluster.note(kinds.PODS, cluster.kube.patch(pod.path, {"metadata": metadata}))
    except ApiError as error:
        if error.status not in (404, 409, 422):  # Gone, or the name is another pod's now.
            raise
