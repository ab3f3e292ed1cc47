"""How an Argo Rollout's pod can be taken from its ReplicaSet, though Services may select on its revision's hash."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from .._kube import kinds
from .._kube.objects import ROLLOUT, Controller, Pod
from .._kube.rollouts import PHASES
from .._kube.selectors import matches
from .._kube.snapshot import Snapshot, Workload
from .policy import Policy

ROLLOUT_HASH = "rollouts-pod-template-hash"
NO_LABEL = ""
"""The pod keeps them all, and the Rollout itself becomes its controller."""


def why_unknown(workload: Workload, snapshot: Snapshot) -> str:
    """Only the Rollout says whether it may have a pod more, and whether a release is under way."""
    if why := snapshot.unreadable.get(kinds.ROLLOUTS):
        return why
    rollout = snapshot.get(kinds.ROLLOUTS, workload.id.key)
    if rollout is None or rollout.status.get("phase") not in PHASES:
        return f"{workload.id.key} of {kinds.ROLLOUTS.name} has no status.phase of the known form"
    return ""


def rollout_objections(workload: Workload, snapshot: Snapshot, policy: Policy) -> Iterator[str]:
    if why := why_unknown(workload, snapshot):
        yield why
    elif releasing_label(workload, snapshot, policy) is None:
        yield "its pods need all their labels, and their budget is no whole-number minAvailable"


def releasing_label(workload: Workload, snapshot: Snapshot, policy: Policy) -> str | None:
    """One of its ReplicaSets' selectors that nothing else would miss. None if there is no way to detach its pods."""
    assert workload.owner
    pods = [pod for pod in workload.pods if not pod.detachment]
    selected = (_selected_by(item) for item in snapshot.active_replica_sets(workload.owner))
    for key in sorted(set.intersection(*selected), key=lambda key: (key != ROLLOUT_HASH, key)):
        if not policy.foreign.unreadable and all(_can_spare(pod, key, snapshot, policy) for pod in pods):
            return key
    # Any other budget asks each pod's controller for its scale, and would count the Rollout's beside its ReplicaSet's.
    budgets = (budget for pod in pods for budget in snapshot.budgets_of(pod))
    return NO_LABEL if all(isinstance(budget.spec.get("minAvailable"), int) for budget in budgets) else None


def _selected_by(replica_set: Controller) -> set[str]:
    return set(replica_set.spec["selector"].get("matchLabels") or ())


def _can_spare(pod: Pod, key: str, snapshot: Snapshot, policy: Policy) -> bool:
    rest = {name: value for name, value in pod.labels.items() if name != key}
    budgets = (budget.selector for budget in snapshot.all(kinds.BUDGETS) if budget.namespace == pod.namespace)
    selectors = (*budgets, *(selector for _unused, selector in snapshot.policy_selectors))
    return (
        len(snapshot.services_matching(pod.namespace, rest)) == len(snapshot.services_of(pod))
        and all(matches(selector, pod.labels) == matches(selector, rest) for selector in selectors)
        and not policy.foreign.tells_apart(pod.labels, rest)
    )


def revisions(workload: Workload, snapshot: Snapshot) -> list[list[Pod]]:
    """A Rollout's pods by ReplicaSet, where it has several: each may be all that one of its Services has."""
    active = snapshot.active_replica_sets(workload.owner) if workload.owner and workload.id.kind == ROLLOUT else []
    return [[pod for pod in workload.pods if _is_of(pod, item)] for item in active] if len(active) > 1 else []


def has_lone_revision(workload: Workload, leaving: Sequence[Pod], snapshot: Snapshot) -> bool:
    return any(len(pods) == 1 and pods[0].ready and pods[0] in leaving for pods in revisions(workload, snapshot))


def _is_of(pod: Pod, replica_set: Controller) -> bool:
    owners = pod.detachment.owners if pod.detachment else [pod.controller or {}]
    return any(owner.get("uid") == replica_set.uid for owner in owners)
