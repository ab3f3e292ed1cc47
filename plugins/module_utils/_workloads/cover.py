"""Whether other workloads keep a lone pod's Services going while it moves."""

from __future__ import annotations

from .._kube.objects import Pod, Service
from .._kube.snapshot import Snapshot, Workload

_STARTING_FOR = 600.0


def peers(service: Service, workload: Workload, snapshot: Snapshot) -> list[Workload]:
    """The other workloads behind it, with pods just now or not."""
    return [other for other in snapshot.workloads_behind(service) if other.id != workload.id and other.id.kind != "Job"]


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
