"""How each workload moves, and what stands in a pod's way. The plan and the drain both ask here."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from enum import Enum, IntEnum

from .._kube import kinds
from .._kube.objects import HOSTNAME_LABEL, ROLLOUT, TEMPLATE_HASH, Budget, Controller, KubeObject, Pod, Service, scaled
from .._kube.selectors import keys_of, matches, tolerates
from .._kube.snapshot import HANDED_OVER_KINDS, Snapshot, Workload
from .._values import Json
from .balancers import is_targeted, is_vouched_for
from .behaviour import has_clients, has_probe, is_add_on, is_agent
from .cover import is_covered
from .node_data import is_local, state_volumes
from .obstacles import DRAIN_LABEL, Obstacle, pod_obstacles
from .policy import Policy, WorkloadRule
from .rollouts import has_lone_revision, releasing_label, rollout_objections

# The cluster autoscaler would copy a taint of any other prefix into its template for new nodes.
DRAIN_TAINT = {"key": "status-taint.cluster-autoscaler.kubernetes.io/nodepool-draining", "effect": "NoSchedule"}
DRAIN_TAINT_KEYS = (DRAIN_TAINT["key"], "nodepool.bluegreen/draining")
"""With the one that an earlier release may have left on a node."""

_SURGING_KINDS = ("Deployment", ROLLOUT)
_CRITICAL_CLASSES = ("system-cluster-critical", "system-node-critical")
_STORAGE_NAMESPACES = ("longhorn-system", "rook-ceph", "openebs", "portworx")
_STORAGE_CONTAINERS = {"csi-attacher", "csi-provisioner"}
UNPROBED_SETTLE = 10.0
"""Without a readiness probe, a pod is Ready as soon as it starts. So it must also have run for this long."""


class Method(Enum):
    SURGE = "successor first"
    EVICT = "one at a time"
    RESTART = "rollout restart"
    END = "not replaced"


class Tier(IntEnum):
    """Pods leave in this order."""

    ORDINARY = 0
    CRITICAL = 1
    GAP = 2
    STORAGE = 3
    ESSENTIAL_WITH_GAP = 4


@dataclass(frozen=True)
class Classified:
    workload: Workload
    leaving: list[Pod]
    method: Method
    why_no_surge: str
    """Empty unless the method is EVICT."""
    rule: WorkloadRule
    tier: Tier
    stateful: bool
    gap: bool
    """It cannot move without a time in which no pod serves."""
    covered: bool
    """Its one pod stops before the next starts, and other workloads keep each of its Services going."""
    max_surge: int
    label: str
    """The one that a pod loses when it is detached."""
    targeted: bool
    """A cloud's load balancer sends to its pods directly."""
    floor_limit: int | None
    """The most pods that the drain may wait for, where the others have no place."""
    settle: float
    """How long a new pod must have been Ready: the longest of minReadySeconds, its rule and the balancer's delay."""
    essential: dict[str, str]
    """The essential Services that it backs."""
    obstacles: dict[str, list[Obstacle]]
    """By pod UID; whether consented to or not."""


def stays(pod: Pod, snapshot: Snapshot, policy: Policy) -> bool:
    """Whether a drain leaves it where it is. That does not make it safe to remove its node."""
    if pod.finished or pod.namespace in policy.managed_namespaces or pod.uid in policy.resident:
        return True
    return pod.labels.get(DRAIN_LABEL) == "skip" or is_agent(pod, snapshot)


def skipped_pods(snapshot: Snapshot, nodes: Collection[str]) -> list[Pod]:
    """Those that ask not to be drained."""
    pods = (pod for node in sorted(nodes) for pod in snapshot.pods_on(node))
    return [pod for pod in pods if pod.labels.get(DRAIN_LABEL) == "skip" and not is_agent(pod, snapshot)]


def pods_to_move(snapshot: Snapshot, nodes: Collection[str], policy: Policy) -> list[Pod]:
    return [pod for node in sorted(nodes) for pod in snapshot.pods_on(node) if not stays(pod, snapshot, policy)]


def held_volumes(snapshot: Snapshot, nodes: Collection[str], policy: Policy) -> list[KubeObject]:
    """VolumeAttachments on these nodes, but for those of pods that stay."""
    attached = [item for item in snapshot.all(kinds.ATTACHMENTS) if item.spec.get("nodeName") in nodes]
    kept = {
        (node, volume.name)
        for node in {item.spec["nodeName"] for item in attached}
        for pod in snapshot.pods_on(node)
        if stays(pod, snapshot, policy)
        for _claim, volume in snapshot.volumes_of(pod)
        if volume
    }
    return [
        item
        for item in attached
        if (item.spec["nodeName"], item.spec["source"].get("persistentVolumeName")) not in kept
    ]


def ignores(pod: Pod, taint: Json) -> bool:
    return tolerates(pod.spec.get("tolerations"), taint)


def classify_all(snapshot: Snapshot, nodes: Collection[str], policy: Policy, now: float) -> list[Classified]:
    """Each workload with a pod to move off `nodes`."""
    classified = []
    for workload in snapshot.workloads.values():
        leaving = [pod for pod in workload.pods if (pod.node in nodes and not stays(pod, snapshot, policy))]
        if leaving:
            classified.append(classify(workload, leaving, snapshot, policy, now))
    return classified


def classify(workload: Workload, leaving: list[Pod], snapshot: Snapshot, policy: Policy, now: float) -> Classified:
    """`leaving` may be empty, for a workload whose last replacement is still awaited."""
    rule, kind = policy.rule_for(workload), workload.id.kind
    sample = next((pod for pod in (*leaving, *workload.pods) if not pod.detachment), next(iter(workload.pods), None))
    services = snapshot.services_of(sample) if sample else []
    essential = {s.key: snapshot.essential_services[s.key] for s in services if s.key in snapshot.essential_services}
    method, why_no_surge = _method(workload, sample, rule, snapshot, policy)
    stops = sample is not None and any(pod.ready for pod in leaving) and _has_gap(workload, sample, method, snapshot)
    stops = stops or (method is Method.EVICT and has_lone_revision(workload, leaving, snapshot))
    targeted = is_targeted(workload.pods, services, snapshot)
    covered = bool(sample and stops and method is Method.EVICT and is_covered(sample, workload, snapshot, now))
    item = Classified(
        workload=workload,
        leaving=leaving,
        method=method,
        why_no_surge=why_no_surge,
        rule=rule,
        tier=_tier(sample, stops and not covered, bool(essential)),
        stateful=_is_stateful(workload, sample, method),
        gap=stops and not covered,
        covered=covered,
        max_surge=max_surge(workload.owner) if workload.owner and kind in _SURGING_KINDS else 0,
        label=_label(workload, method, snapshot, policy),
        targeted=targeted,
        floor_limit=policy.floors.get(workload.id),
        settle=max(_settle(workload, sample, services, rule, policy), _lag(workload, leaving, targeted, policy)),
        essential=essential,
        obstacles={},
    )
    for pod in leaving:
        item.obstacles[pod.uid] = [*pod_obstacles(pod, workload, snapshot, policy, now), *_costs(item, pod, snapshot)]
    return item


def _method(
    workload: Workload, sample: Pod | None, rule: WorkloadRule, snapshot: Snapshot, policy: Policy
) -> tuple[Method, str]:
    """With the reason why it gets no successor first."""
    kind = workload.id.kind
    orphaned = workload.owner is None and kind in ("DaemonSet", "Deployment", "ReplicaSet")
    orphaned = orphaned or (workload.owner is None and all(pod.detachment for pod in workload.pods))
    if kind in ("Pod", "Job", "InstanceManager") or orphaned or policy.floors.get(workload.id) == 0:
        return Method.END, ""
    if rule.strategy == "restart" and _can_restart(workload):
        return Method.RESTART, ""
    objection = next(_surge_objections(workload, sample, rule, snapshot, policy), "")
    return Method.EVICT if objection else Method.SURGE, objection


def _label(workload: Workload, method: Method, snapshot: Snapshot, policy: Policy) -> str:
    is_chosen = workload.id.kind == ROLLOUT and method is Method.SURGE
    return (releasing_label(workload, snapshot, policy) or "") if is_chosen else TEMPLATE_HASH


def _lag(workload: Workload, leaving: list[Pod], targeted: bool, policy: Policy) -> float:
    """Where no readiness gate says when a balancer has found a new pod."""
    new = (pod for pod in workload.pods if pod.ready and pod not in leaving)
    return policy.balancer_delay if targeted and not all(map(is_vouched_for, new)) else 0.0


def _is_stateful(workload: Workload, sample: Pod | None, method: Method) -> bool:
    is_operated = workload.owner is None and method is Method.EVICT
    return workload.id.kind == "StatefulSet" or bool(sample and sample.claims) or is_operated


def _settle(
    workload: Workload, sample: Pod | None, services: list[Service], rule: WorkloadRule, policy: Policy
) -> float:
    balanced = any(service.node_local for service in services) or bool(sample and sample.host_ports)
    asked = max(workload.owner.spec.get("minReadySeconds", 0) if workload.owner else 0, rule.settle)
    if sample and services and not asked and not has_probe(sample, workload):
        asked = UNPROBED_SETTLE
    return float(max(asked, policy.balancer_delay if balanced else 0.0))


def _costs(item: Classified, pod: Pod, snapshot: Snapshot) -> Iterator[Obstacle]:
    """Of the way in which its workload moves."""
    if item.gap:
        yield _gap(item, pod, snapshot)
    if item.method in (Method.SURGE, Method.RESTART) and pod.ready:
        for budget in [budget for budget in snapshot.budgets_of(pod) if budget.strict][:1]:
            remedy = "Relax the budget, or consent: each pod then gets a Ready successor before it goes."
            yield Obstacle(
                "strict_budget", "strict_budget", f"Budget {budget.key} says that no pod may be evicted.", remedy
            )


def max_surge(deployment: Controller) -> int:
    strategy = deployment.spec.get("strategy") or {}
    if strategy.get("type") == "Recreate":
        return 0
    return scaled((strategy.get("rollingUpdate") or {}).get("maxSurge", "25%"), max(deployment.replicas, 1))


def waits_for_its_node(pod: Pod, snapshot: Snapshot, policy: Policy) -> bool:
    """Its replacement can start only once the node is back."""
    is_tied_by_rook = "rook_cluster" in pod.labels and HOSTNAME_LABEL in (pod.spec.get("nodeSelector") or {})
    return policy.nodes_return and (
        is_tied_by_rook or any(volume and is_local(volume) for _claim, volume in snapshot.volumes_of(pod))
    )


def needs_no_second_pod(workload: Workload) -> bool:
    return workload.id.kind in HANDED_OVER_KINDS


def _can_restart(workload: Workload) -> bool:
    spec = workload.owner.spec if workload.owner else {}
    on_delete = (spec.get("updateStrategy") or {}).get("type") == "OnDelete"
    return workload.id.kind in ("Deployment", "StatefulSet") and not spec.get("paused") and not on_delete


def single_writer_claim(pod: Pod | None, snapshot: Snapshot) -> str | None:
    claims = (claim for claim, _unused in snapshot.volumes_of(pod)) if pod else ()
    shared = {"ReadWriteMany", "ReadOnlyMany"}
    return next((claim.name for claim in claims if not shared & set(claim.spec.get("accessModes") or ())), None)


def _surge_objections(
    workload: Workload, pod: Pod | None, rule: WorkloadRule, snapshot: Snapshot, policy: Policy
) -> Iterator[str]:
    owner = workload.owner
    if workload.id.kind not in _SURGING_KINDS or owner is None:
        yield f"a {workload.id.kind} cannot run a successor beside the old pod"
        return
    if rule.strategy == "evict":
        yield "it has opted out of successors"
    if not max_surge(owner):
        yield "its strategy is Recreate" if owner.spec["strategy"].get("type") == "Recreate" else "its maxSurge is 0"
    if claim := single_writer_claim(pod, snapshot):
        yield f"its volume {claim} attaches to one node at a time"
    if workload.id in policy.no_surge:
        yield policy.no_surge[workload.id]
    is_rollout = workload.id.kind == ROLLOUT
    yield from rollout_objections(workload, snapshot, policy) if is_rollout else _hash_objections(owner, pod, snapshot)


def _hash_objections(owner: Controller, pod: Pod | None, snapshot: Snapshot) -> Iterator[str]:
    if TEMPLATE_HASH in keys_of(owner.spec.get("selector")):
        yield f"its selector uses {TEMPLATE_HASH}"
    if pod is None:
        return
    if not pod.detachment and TEMPLATE_HASH not in pod.labels:
        yield f"its pods have no {TEMPLATE_HASH}"
    selecting: list[Service | Budget] = [*snapshot.services_of(pod), *snapshot.budgets_of(pod)]
    for item in selecting:
        if TEMPLATE_HASH in keys_of(item.selector):
            yield f"{type(item).__name__} {item.key} selects on {TEMPLATE_HASH}"
    for network_policy, selector in snapshot.hash_selecting_policies:
        if matches(selector, pod.labels) or matches(
            selector, {k: v for k, v in pod.labels.items() if k != TEMPLATE_HASH}
        ):
            yield f"NetworkPolicy {network_policy.key} selects on {TEMPLATE_HASH}"


def _has_gap(workload: Workload, pod: Pod | None, method: Method, snapshot: Snapshot) -> bool:
    owner = workload.owner
    if method is Method.RESTART and owner and workload.id.kind == "Deployment":
        if (owner.spec.get("strategy") or {}).get("type") == "Recreate":
            return True
        return workload.desired == 1 and (not max_surge(owner) or bool(single_writer_claim(pod, snapshot)))
    lone = workload.desired == 1 and len(workload.pods) == 1
    return method in (Method.EVICT, Method.RESTART) and lone and not needs_no_second_pod(workload)


def _gap(item: Classified, pod: Pod, snapshot: Snapshot) -> Obstacle:
    cause = f"It has one pod, and {item.why_no_surge or 'its rollout stops the old pod first'}."
    remedy = "Consent to the gap. Do not just raise its replicas: two copies that do not replicate split its data."
    if _may_run_twice(item, pod):
        remedy = "Give it a second replica, or consent to the gap."
    if item.essential:
        cause += f" It backs {next(iter(item.essential.values()))}."
        return Obstacle("essential_gap", "downtime", cause, remedy, by_name=True)
    if is_add_on(pod):
        remedy = "It restarts last. Whatever reads from it misses that time."
        return Obstacle("add_on_gap", None, "It is the cloud's own add-on, with one pod.", remedy, excused=True)
    if not has_clients(pod, snapshot):
        cause += " No Service but for metrics leads to it, so it counts as a background controller."
        return Obstacle("pause", "pause", cause, "Consent to its restart, during which its work waits.")
    return Obstacle("downtime", "downtime", cause, remedy)


def _may_run_twice(item: Classified, pod: Pod) -> bool:
    """Whoever wrote its manifest has said nothing against that, and it keeps no data."""
    owner = item.workload.owner
    is_plain = item.workload.id.kind == "Deployment" and owner is not None and bool(max_surge(owner))
    keeps_data = any("hostPath" in volume for volume in pod.volumes) or state_volumes(pod, item.workload)
    return is_plain and item.rule.strategy == "auto" and not (pod.claims or keeps_data)


def _tier(pod: Pod | None, gap: bool, essential: bool) -> Tier:
    if gap and essential:
        return Tier.ESSENTIAL_WITH_GAP
    if pod is None:
        return Tier.ORDINARY
    if pod.namespace in _STORAGE_NAMESPACES or any(item["name"] in _STORAGE_CONTAINERS for item in pod.containers):
        return Tier.STORAGE
    if gap:
        return Tier.GAP
    return Tier.CRITICAL if pod.spec.get("priorityClassName") in _CRITICAL_CLASSES else Tier.ORDINARY
