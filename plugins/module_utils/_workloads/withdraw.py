"""Takes a detached pod out of its Services a little before its eviction, by removing a label that they select.

Kubernetes signals a pod and removes its endpoints at the same moment, so one with no preStop hook can drop requests.
A label also decides which network policies cover a pod, and those must not change. A budget that selects by the same
label loses the pod then, and not at its eviction, so that is when it is asked.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from .._kube.objects import DETACHED_ANNOTATION, Budget, Pod, Service
from .._kube.selectors import matches
from .._kube.snapshot import Snapshot
from .._values import Json, at
from .balancers import sleeps_through
from .behaviour import app_containers
from .classify import Classified, Method
from .policy import Policy


@dataclass(frozen=True)
class Withdrawal:
    """Both fields are empty for a pod that needs none."""

    labels: dict[str, str] = field(default_factory=dict)
    objection: str = ""


def withdrawal(pod: Pod, item: Classified, snapshot: Snapshot, policy: Policy) -> Withdrawal:
    services = [service for service in snapshot.services_of(pod) if _is_balanced(service, snapshot)]
    if not (services and pod.ready and policy.endpoint_drain) or _outlasts_its_endpoints(pod, item, policy):
        return Withdrawal()
    if objection := _objection(services, item, snapshot, policy):
        return Withdrawal(objection=objection)
    kept = pod.labels
    for service in services:
        if matches(service.selector, kept):
            choices = ({name: kept[name] for name in kept if name != key} for key in sorted(service.spec["selector"]))
            harmless = [labels for labels in choices if _is_harmless(pod, labels, snapshot, policy)]
            if not harmless:
                return Withdrawal(objection="a policy selects it by the same labels")
            kept = min(harmless, key=lambda labels: len(_budgets_left(pod.namespace, pod.labels, labels, snapshot)))
    return Withdrawal({key: value for key, value in pod.labels.items() if key not in kept})


def _is_balanced(service: Service, snapshot: Snapshot) -> bool:
    return service.spec.get("clusterIP") != "None" or service.key in snapshot.pod_targeted_services


def _outlasts_its_endpoints(pod: Pod, item: Classified, policy: Policy) -> bool:
    if item.targeted and policy.balancer_drain:
        return sleeps_through(pod, item.workload, policy.balancer_drain)
    return any(at(container, "lifecycle.preStop") for container in app_containers(pod, item.workload))


def withdrawal_seconds(item: Classified, policy: Policy) -> float:
    """For its balancer to stop sending, and then for its last requests."""
    return (policy.balancer_drain if item.targeted else 0.0) + policy.endpoint_drain


def _objection(services: list[Service], item: Classified, snapshot: Snapshot, policy: Policy) -> str:
    if item.method is not Method.SURGE:
        return "it gets no successor beforehand"
    if item.rule.has_commands:
        return "its own commands decide when it may go"
    if any(service.node_local and service.key not in snapshot.pod_targeted_services for service in services):
        return "a balancer would still send requests to its node"
    if policy.foreign.unreadable:
        return f"{policy.foreign.unreadable} cannot be read, and may select it by the same labels"
    return ""


def _is_harmless(pod: Pod, labels: dict[str, str], snapshot: Snapshot, policy: Policy) -> bool:
    alike = not snapshot.policies_tell_apart(pod.labels, labels)
    # It would make another workload's budget look healthier than it is.
    joins_a_budget = _budgets_left(pod.namespace, labels, pod.labels, snapshot)
    return alike and not joins_a_budget and not policy.foreign.tells_apart(pod.labels, labels)


def _budgets_left(
    namespace: str, before: Mapping[str, str], after: Mapping[str, str], snapshot: Snapshot
) -> list[Budget]:
    """Those that stop covering a pod whose labels change like this."""
    return [budget for budget in snapshot.budgets_matching(namespace, before) if not matches(budget.selector, after)]


def budgets_to_ask(pod: Pod, kept: Mapping[str, str], snapshot: Snapshot) -> list[Budget]:
    """Those that it would leave, but for one that has booked its disruption already and can still spare it."""
    return [
        budget
        for budget in _budgets_left(pod.namespace, pod.labels, kept, snapshot)
        if pod.name not in (budget.status.get("disruptedPods") or ()) or _spare_pods(budget, snapshot) < 1
    ]


def _spare_pods(budget: Budget, snapshot: Snapshot) -> int:
    """By the pods themselves, since its status lags behind a change of labels."""
    pods = (pod for workload in snapshot.workloads_in(budget.namespace) for pod in workload.pods)
    healthy = sum(pod.ready and not pod.terminating and matches(budget.selector, pod.labels) for pod in pods)
    return healthy - int(budget.status.get("desiredHealthy", 0))


def missed_by(pod: Pod, snapshot: Snapshot) -> Budget | None:
    """A budget that a withdrawn pod has left, and that has fallen short since."""
    if not (pod.detachment and pod.withdrawn):
        return None
    left = _budgets_left(pod.namespace, {**pod.labels, **pod.detachment.withdrawn}, pod.labels, snapshot)
    return next((item for item in left if _spare_pods(item, snapshot) < 0), None)


def withdrawal_patch(pod: Pod, labels: dict[str, str]) -> Json:
    """Remove these labels and keep them in the pod's detachment. With none, put back those that it keeps."""
    assert pod.detachment is not None
    metadata = {
        "uid": pod.uid,
        "resourceVersion": pod.version,
        "labels": {**pod.detachment.withdrawn, **dict.fromkeys(labels)},
        "annotations": {DETACHED_ANNOTATION: replace(pod.detachment, withdrawn=labels).encode()},
    }
    return {"metadata": metadata}
