"""Whether other workloads keep a lone pod's Services going while it moves."""

from __future__ import annotations

from .._kube.objects import Pod, Service
from .._kube.selectors import matches
from .._kube.snapshot import Snapshot, Workload

_STARTING_FOR = 600.0


def peers(service: Service, workload: Workload, snapshot: Snapshot) -> list[Workload]:
    """The other workloads behind it, with pods just now or not."""

    def backs(other: Workload) -> bool:
        labels = [pod.labels for pod in other.pods]
        if other.owner and not labels:
            labels = [(other.owner.template.get("metadata") or {}).get("labels") or {}]
        return any(matches(service.selector, item) for item in labels)

    others = (other for other in snapshot.workloads_in(service.namespace) if other.id != workload.id)
    return [other for other in others if other.id.kind != "Job" and backs(other)]


def is_covered(pod: Pod, workload: Workload, snapshot: Snapshot, now: float) -> bool:
    """A peer that is between two pods counts, as it is when the drain has just moved it. The eviction waits for it."""
    services = snapshot.services_of(pod)
    return bool(services) and all(
        any(_will_serve(peer, now) for peer in peers(service, workload, snapshot)) for service in services
    )


def _will_serve(peer: Workload, now: float) -> bool:
    live = [pod for pod in peer.pods if not pod.terminating]
    failing = any(pod.restarts or pod.unschedulable or now > pod.created + _STARTING_FOR for pod in live)
    is_refused = bool(peer.owner and peer.owner.is_true("ReplicaFailure"))
    return bool(peer.serving) or (bool(peer.desired or peer.pods) and not (failing or is_refused))
