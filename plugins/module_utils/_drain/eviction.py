"""The Eviction API: ending a pod, or only taking its disruption from its budget."""

from __future__ import annotations

from .._kube import kinds
from .._kube.client import ApiError, KubeClient
from .._kube.objects import Budget, Pod

_NO_POD = "00000000-0000-0000-0000-000000000000"


def evict(kube: KubeClient, pod: Pod, uid: str = "") -> None:
    """One attempt, which can only ever hit this very pod."""
    body = {
        "kind": "Eviction",  # The server supplies its own apiVersion, which is policy/v1 only from 1.22.
        "metadata": {"name": pod.name, "namespace": pod.namespace},
        "deleteOptions": {"preconditions": {"uid": uid or pod.uid}},
    }
    kube.create(f"{pod.path}/eviction", body, retry=False)


def book_disruption(kube: KubeClient, pod: Pod, budget: Budget) -> bool:
    """Whether the budget now counts the pod as gone, though it runs on. A refusal is raised as an eviction's is.

    The server books an eviction before it checks the precondition. A dry run would not do: the budget's controller
    does not recount when a pod loses a label, and would go on offering that pod's disruption to others.
    """
    try:
        evict(kube, pod, _NO_POD)
    except ApiError as error:
        if error.status != 409 or _NO_POD not in error.message:
            raise
    path = kinds.BUDGETS.path_of(budget).rpartition("/")[0]
    now = kube.items(path, fieldSelector=f"metadata.name={budget.name}")
    return any(pod.name in (item["status"].get("disruptedPods") or ()) for item in now)
