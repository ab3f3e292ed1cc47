"""Disruption budgets that will not let a pod go. Blocking takes a proof; an operator may yet open one."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from .._findings import Finding
from .._kube import kinds
from .._kube.objects import Budget, KubeObject, Pod
from .._kube.selectors import matches
from .._kube.snapshot import Snapshot, WorkloadId
from .._values import Json, one_line
from .._workloads.classify import Classified, Method
from .model import Scenario
from .movers import is_evicted

_FAILING = ("CrashLoopBackOff", "ImagePullBackOff", "ErrImagePull", "CreateContainerConfigError", "InvalidImageName")
_CRASH_LOOP = 3
_BUILT_IN_GROUPS = ("", "apps", "batch")
_OPERATOR_LABELS = {
    "cnpg.io/cluster": "CloudNativePG",
    "spilo-role": "the Zalando operator",
    "longhorn.io/component": "Longhorn",
    "rook_cluster": "Rook",
    "kubevirt.io/created-by": "KubeVirt",
}


def _custom_owner(item: KubeObject | None) -> str:
    references = (item.metadata.get("ownerReferences") or ()) if item else ()
    custom = (owner for owner in references if owner["apiVersion"].rpartition("/")[0] not in _BUILT_IN_GROUPS)
    return next((f"the operator of {owner['kind']} {owner['name']}" for owner in custom), "")


def _sees_evictions(webhook: Json) -> bool:
    return any(
        {"pods/eviction", "*/eviction"} & set(rule.get("resources") or ()) for rule in webhook.get("rules") or ()
    )


def _operator(item: Classified, pod: Pod, budget: Budget, snapshot: Snapshot) -> str:
    """Who may open this budget once the node is cordoned or an eviction is tried."""
    if "cnpg.io/cluster" in pod.labels and len(item.workload.pods) == 1:
        return ""  # It has no replica to switch over to.
    namespace = snapshot.get(kinds.NAMESPACES, pod.namespace)
    for webhook in filter(_sees_evictions, snapshot.webhooks):
        if matches(webhook.get("namespaceSelector") or {}, namespace.labels if namespace else {}):
            return f"the webhook {webhook['name']}"
    if "strimzi.io/cluster" in pod.labels:
        return ""  # Only its Drain Cleaner webhook would.
    known = next((name for label, name in _OPERATOR_LABELS.items() if label in pod.labels), "")
    return known or _custom_owner(budget) or _custom_owner(pod) or _custom_owner(item.workload.owner)


def budget_findings(
    scenario: Scenario, classified: Sequence[Classified], stranded: Mapping[WorkloadId, int]
) -> Iterator[Finding]:
    """`stranded` says how many pods would still run of each workload that has no place."""
    snapshot = scenario.snapshot
    covered: dict[str, list[Pod]] = defaultdict(list)
    for pod in snapshot.all(kinds.PODS):
        if not pod.finished and not pod.terminating:
            for budget in snapshot.budgets_of(pod):
                covered[budget.key].append(pod)
    for item in classified:
        seen = set()
        for pod in item.leaving if item.method is not Method.RESTART else ():
            if pod.terminating or pod.phase == "Pending" or not is_evicted(item, pod, scenario):
                continue
            budgets = snapshot.budgets_of(pod)
            if budgets and (kind := (*budgets, pod.ready)) not in seen:
                seen.add(kind)
                if finding := _check(item, pod, budgets, covered[budgets[0].key], scenario):
                    yield finding
                elif item.workload.id in stranded:
                    lost = item.workload.desired - stranded[item.workload.id]
                    if len(covered[budgets[0].key]) - lost < budgets[0].status.get("desiredHealthy", 0):
                        yield _stranded(item, budgets[0], scenario)


def _stranded(item: Classified, budget: Budget, scenario: Scenario) -> Finding:
    identity = item.workload.id
    return Finding(
        "blocked" if scenario.policy.consents.allow("unschedulable", identity.key) else "warning",
        "budget_stranded",
        str(identity),
        f"If it moves with no place to go, budget {budget.key} will hold its last pods.",
        "Give it a place, and this goes away.",
        f"override_budget:{identity.key}",
    )


def _check(item: Classified, pod: Pod, budgets: list[Budget], covered: list[Pod], scenario: Scenario) -> Finding | None:
    budget, subject = budgets[0], str(item.workload.id)

    def blocked(code: str, cause: str, remedy: str) -> Finding:
        allowed = scenario.policy.consents.allow("override_budget", pod.key)
        consent = f"override_budget:{pod.key if allowed else item.workload.id.key}"
        return Finding("blocked", code, subject, cause, remedy, consent)

    if len(budgets) > 1:
        names = " and ".join(sorted(other.key for other in budgets))
        cause = f"Budgets {names} cover the same pod, and Kubernetes evicts no such pod."
        return blocked("budget_overlap", cause, "Delete one, or narrow their selectors.")
    if not pod.ready and _lets_unready_go(budget):
        return None
    if (condition := budget.condition("DisruptionAllowed")).get("reason") == "SyncFailed":
        cause = f"Budget {budget.key} cannot be computed: {one_line(condition.get('message', ''), 200).rstrip('.')}."
        return blocked("budget_sync_failed", cause, "Give it a whole-number minAvailable, which needs no scale.")
    if not budget.observed:  # Only now: a budget that fails to sync is never marked as observed.
        return None
    if not (finding := _exhausted(item, budget, covered, scenario)) or finding.verdict == "warning":
        return finding
    if operator := _operator(item, pod, budget, scenario.snapshot):
        cause = f"Budget {budget.key} allows no eviction now, but {operator} may open it."
        return Finding("warning", "budget_deferred", subject, cause, "The drain keeps trying, up to the timeout.")
    return blocked(finding.code, finding.cause, finding.remedy)


def _exhausted(item: Classified, budget: Budget, covered: list[Pod], scenario: Scenario) -> Finding | None:
    """Whether the budget would allow no eviction even at the best moment of the move."""
    subject, required, expected = (
        str(item.workload.id),
        budget.status.get("desiredHealthy", 0),
        budget.status.get("expectedPods", 0),
    )
    best = max(expected, sum(not other.detachment for other in covered)) + (item.method is Method.SURGE)
    uncounted = not expected and not any(other.controller or other.detachment for other in covered)
    if best <= required or uncounted:
        cause = f"Budget {budget.key} allows no eviction even with every pod healthy"
        cause += f", and {item.why_no_surge}." if item.why_no_surge else "."
        return Finding("blocked", "budget_zero", subject, cause, "Add a replica, or relax the budget.")
    failing = [other for other in covered if _is_failing(other)]
    if not failing or best - len(failing) > required:
        return None
    example = f"{failing[0].name}: {failing[0].waiting_reason or 'restarting'}"
    cause = f"Budget {budget.key} is used up by failing pods ({example})."
    if _lets_unready_go(budget) and best - sum(other.node not in scenario.leaving for other in failing) > required:
        remedy = "They move first, and the others follow only if they then recover. Better to mend them now."
        return Finding("warning", "budget_unhealthy", subject, cause, remedy)
    remedy = "Mend those pods. If all of them fail, unhealthyPodEvictionPolicy: AlwaysAllow lets them move."
    return Finding("blocked", "budget_unhealthy", subject, cause, remedy)


def _is_failing(pod: Pod) -> bool:
    """Between a crash and the next back-off, a crash loop shows only in its restarts."""
    return not pod.ready and (
        pod.waiting_reason in _FAILING or (pod.restarts >= _CRASH_LOOP and _has_just_crashed(pod))
    )


def _has_just_crashed(pod: Pod) -> bool:
    states = (status.get("state") or {} for status in pod.container_statuses)
    return any((state.get("terminated") or {}).get("exitCode") for state in states)


def _lets_unready_go(budget: Budget) -> bool:
    healthy, required = budget.status.get("currentHealthy", 0), budget.status.get("desiredHealthy", 0)
    return (
        budget.spec.get("unhealthyPodEvictionPolicy") == "AlwaysAllow" or healthy >= required > 0 or budget.allowed > 0
    )
