"""Takes a detached pod out of its Services a little before its eviction, by removing a label that they select.

Kubernetes signals a pod and removes its endpoints at the same moment, so one with no preStop hook can drop requests.
A label also decides which budgets and network policies cover a pod, and those must not change.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from .._kube import kinds
from .._kube.objects import DETACHED_ANNOTATION, Pod, Service
from .._kube.selectors import matches
from .._kube.snapshot import Snapshot
from .._values import Json
from .classify import Classified, Method
from .policy import Policy

# API groups with policies that select pods by label, and that the drain does not read.
_POLICY_GROUPS = (
    "antrea.io",
    "cilium.io",
    "consul.hashicorp.com",
    "istio.io",
    "k8s.aws",
    "k8s.ovn.org",
    "kubeovn.io",
    "kuma.io",
    "linkerd.io",
    "networking.gke.io",
    "policy.networking.k8s.io",
    "projectcalico.org",
)


@dataclass(frozen=True)
class Withdrawal:
    """Both fields are empty for a pod that needs none."""

    labels: dict[str, str] = field(default_factory=dict)
    objection: str = ""


def withdrawal(pod: Pod, item: Classified, snapshot: Snapshot, policy: Policy) -> Withdrawal:
    services = [service for service in snapshot.services_of(pod) if service.spec.get("clusterIP") != "None"]
    has_hook = any("preStop" in (container.get("lifecycle") or {}) for container in pod.containers)
    if not (services and pod.ready and policy.endpoint_drain) or has_hook:
        return Withdrawal()
    if objection := _objection(services, item, snapshot):
        return Withdrawal(objection=objection)
    kept = pod.labels
    for service in services:
        if matches(service.selector, kept):
            choices = ({name: kept[name] for name in kept if name != key} for key in sorted(service.spec["selector"]))
            harmless = next((labels for labels in choices if _is_covered_alike(pod, labels, snapshot)), None)
            if harmless is None:
                return Withdrawal(objection="a budget or NetworkPolicy selects it by the same labels")
            kept = harmless
    return Withdrawal({key: value for key, value in pod.labels.items() if key not in kept})


def _objection(services: list[Service], item: Classified, snapshot: Snapshot) -> str:
    if item.method is not Method.SURGE:
        return "it gets no successor beforehand"
    if item.rule.has_commands:
        return "its own commands decide when it may go"
    if any(service.node_local for service in services):
        return "a balancer would still send requests to its node"
    groups = (api.spec.get("group", "") for api in snapshot.all(kinds.API_SERVICES))
    if group := min((group for group in groups if group.endswith(_POLICY_GROUPS)), default=""):
        return f"policies of {group} may select it by the same labels"
    return ""


def _is_covered_alike(pod: Pod, labels: dict[str, str], snapshot: Snapshot) -> bool:
    selectors = [budget.selector for budget in snapshot.all(kinds.BUDGETS) if budget.namespace == pod.namespace]
    selectors += [selector for _unused, selector in snapshot.policy_selectors]
    return all(matches(selector, pod.labels) == matches(selector, labels) for selector in selectors)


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
