"""Cloud load balancers that send to pods directly, GKE's and AWS's. They learn late that a pod has come or gone."""

from __future__ import annotations

from collections.abc import Iterable

from .._kube.objects import Pod, Service
from .._kube.snapshot import Snapshot, Workload
from .._values import Json
from .behaviour import app_containers
from .timing import hook_sleep

HOOK_SECONDS = 120
"""Google's figure for a preStop hook that outlasts its load balancer."""
_GATES = ("cloud.google.com/load-balancer-neg-ready", "target-health.")
# Google opens its gate without a passed health check in these two cases.
_TIMED_OUT, _UNCHECKED = "LoadBalancerNegTimeout", "LoadBalancerNegWithoutHealthCheck"


def gates_of(pod: Pod) -> list[Json]:
    """The condition of each balancer's readiness gate; empty for one that has none yet."""
    named = (gate["conditionType"] for gate in pod.spec.get("readinessGates") or ())
    return [pod.condition(name) for name in named if name.startswith(_GATES)]


def is_targeted(pods: Iterable[Pod], services: Iterable[Service], snapshot: Snapshot) -> bool:
    """A pod gets its gate only when it is created, and on AWS only in a namespace that asks for that."""
    return any(map(gates_of, pods)) or any(item.key in snapshot.pod_targeted_services for item in services)


def is_vouched_for(pod: Pod) -> bool:
    """Whether its being Ready means that the balancer sends to it."""
    return bool(gates := gates_of(pod)) and not any(gate.get("reason") in (_TIMED_OUT, _UNCHECKED) for gate in gates)


def has_timed_out(pod: Pod) -> bool:
    return any(gate.get("reason") == _TIMED_OUT for gate in gates_of(pod))


def sleeps_through(pod: Pod, workload: Workload, seconds: float) -> bool:
    """Whether each of its containers is known to go on for that long after its eviction."""
    return all((hook_sleep(item, pod) or 0.0) >= seconds for item in app_containers(pod, workload))
