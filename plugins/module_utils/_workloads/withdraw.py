"""Takes a detached pod out of its Services a little before its eviction, by removing a label that they select.

Kubernetes signals a pod and removes its endpoints at the same moment, so one with no preStop hook can drop requests.
A label also decides which budgets and network policies cover a pod, and those must not change.
"""

from __future__ import annotations

import re
from dataclasses import dataclass, field, replace

from .._kube import kinds
from .._kube.objects import DETACHED_ANNOTATION, Pod, Service
from .._kube.selectors import matches
from .._kube.snapshot import Snapshot
from .._values import Json, at, to_json
from .behaviour import app_containers, is_behind_neg
from .classify import Classified, Method
from .policy import Policy

NEG_DRAIN = 120
"""Google's figure for a hook that outlasts its load balancer."""


@dataclass(frozen=True)
class Withdrawal:
    """Both fields are empty for a pod that needs none."""

    labels: dict[str, str] = field(default_factory=dict)
    objection: str = ""


def withdrawal(pod: Pod, item: Classified, snapshot: Snapshot, policy: Policy) -> Withdrawal:
    services = [service for service in snapshot.services_of(pod) if service.spec.get("clusterIP") != "None"]
    if not (services and pod.ready and policy.endpoint_drain) or _outlasts_its_endpoints(pod, item):
        return Withdrawal()
    if objection := _objection(services, item, policy):
        return Withdrawal(objection=objection)
    kept = pod.labels
    for service in services:
        if matches(service.selector, kept):
            choices = ({name: kept[name] for name in kept if name != key} for key in sorted(service.spec["selector"]))
            harmless = next((labels for labels in choices if _is_covered_alike(pod, labels, snapshot, policy)), None)
            if harmless is None:
                return Withdrawal(objection="a budget or a policy selects it by the same labels")
            kept = harmless
    return Withdrawal({key: value for key, value in pod.labels.items() if key not in kept})


def _outlasts_its_endpoints(pod: Pod, item: Classified) -> bool:
    hooks = [at(container, "lifecycle.preStop") for container in app_containers(pod, item.workload)]
    if not is_behind_neg(pod):
        return any(hooks)
    seconds = (re.search(r"sleep\D{1,20}(\d{1,6})", to_json(hook)) for hook in hooks)
    return all(found and int(found[1]) >= NEG_DRAIN / 2 for found in seconds)


def withdrawal_seconds(pod: Pod, policy: Policy) -> float:
    return max(policy.endpoint_drain, policy.balancer_drain if is_behind_neg(pod) else 0.0)


def _objection(services: list[Service], item: Classified, policy: Policy) -> str:
    if item.method is not Method.SURGE:
        return "it gets no successor beforehand"
    if item.rule.has_commands:
        return "its own commands decide when it may go"
    if any(service.node_local for service in services):
        return "a balancer would still send requests to its node"
    if policy.foreign.unreadable:
        return f"{policy.foreign.unreadable} cannot be read, and may select it by the same labels"
    return ""


def _is_covered_alike(pod: Pod, labels: dict[str, str], snapshot: Snapshot, policy: Policy) -> bool:
    selectors = [budget.selector for budget in snapshot.all(kinds.BUDGETS) if budget.namespace == pod.namespace]
    selectors += [selector for _unused, selector in snapshot.policy_selectors]
    alike = all(matches(selector, pod.labels) == matches(selector, labels) for selector in selectors)
    return alike and not policy.foreign.tells_apart(pod.labels, labels)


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
