"""The account of what ends with machines. Whatever is not shown to be harmless blocks. Pure.

The plan asks it before the first write, and a removal again at its last look.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator

from .._findings import Finding
from .._kube import kinds
from .._kube.google_disks import is_google_disk
from .._kube.objects import KubeObject
from .._kube.snapshot import Snapshot, WorkloadId
from .._workloads.behaviour import is_agent
from .._workloads.classify import stays
from .._workloads.node_data import data_on_node, is_local
from .._workloads.obstacles import data_obstacle
from .._workloads.policy import Policy
from .dependents import Dependents, left_behind
from .disks import never_attaches
from .model import Removal
from .node_rules import volume_admits, volume_terms
from .storage import STORAGE_KINDS, storage_findings

ACCOUNT_KINDS = (
    *(kinds.SERVICES, kinds.ENDPOINT_SLICES, kinds.CRON_JOBS, kinds.CLAIMS, kinds.VOLUMES, kinds.ATTACHMENTS),
    *kinds.WORKLOAD_KINDS,
    *STORAGE_KINDS,
)


def account(
    snapshot: Snapshot, removal: Removal, policy: Policy, placed: Collection[WorkloadId] | None = None
) -> list[Finding]:
    """All but the pods that a drain moves. Only a plan gives `placed`: those for which it has sought a place."""
    dependents = Dependents(snapshot, removal, policy)
    findings = [
        *_pods(snapshot, removal, policy),
        *_volumes(snapshot, removal, dependents),
        *storage_findings(snapshot, removal, policy.consents, machines_end=True, before_drain=placed is not None),
        *dependents.findings(placed or ()),
    ]
    return [policy.consents.applied_to(finding) for finding in dict.fromkeys(findings)]


def _lost_data(subject: str, name: str, volumes: list[str]) -> Iterator[Finding]:
    if obstacle := data_obstacle(volumes):
        yield Finding("blocked", obstacle.code, subject, obstacle.cause, obstacle.remedy, f"local_data:{name}")


def _pods(snapshot: Snapshot, removal: Removal, policy: Policy) -> Iterator[Finding]:
    for pod in (pod for node in removal.old for pod in snapshot.pods_on(node.name)):
        identity = snapshot.owner_of(pod)[0]
        if is_agent(pod, snapshot) or pod.terminating:
            continue
        if stays(pod, snapshot, policy):
            cause = "No drain moves its pods, so they would be killed with their machines."
            yield left_behind(identity, cause, "Remove their label cluster.x-k8s.io/drain=skip, or move them yourself.")
        elif identity.kind != "Job":  # The drain itself stops at any other pod's data.
            continue
        yield from _lost_data(str(identity), identity.key, data_on_node(pod, snapshot.workloads[identity], snapshot))


def _volumes(snapshot: Snapshot, removal: Removal, dependents: Dependents) -> Iterator[Finding]:
    """Those that no pod on a node has mounted. Any other is judged with its pod."""
    mounted = {key for pod in snapshot.all(kinds.PODS) if pod.node and not pod.finished for key in pod.claims}
    old = {node.name for node in removal.old}
    on_old = {key for name in old for pod in snapshot.pods_on(name) if is_agent(pod, snapshot) for key in pod.claims}
    users = _ClaimUsers(snapshot)
    for volume in snapshot.all(kinds.VOLUMES):
        reference = volume.spec.get("claimRef") or {}
        claim = f"{reference.get('namespace')}/{reference.get('name')}"
        is_judged = claim in mounted and claim not in on_old
        if is_judged or not _holds_data(volume, snapshot.get(kinds.CLAIMS, claim)):
            continue
        if not _ends(volume, snapshot, removal, dependents):
            continue
        user = users.of(claim)
        subject, name = (str(user), user.key) if user else (f"PersistentVolumeClaim {claim}", claim)
        if is_local(volume) or not _is_zonal(volume):
            yield from _lost_data(subject, name, [reference["name"]])
        elif user:
            cause = f"No node that stays can attach its volume {reference['name']}, so it could never run again."
            yield left_behind(user, cause, "Put a new node that can attach it where the volume is.")


def _holds_data(volume: KubeObject, claim: KubeObject | None) -> bool:
    """Not one that was never used, that ends with its pod, or that its user has deleted."""
    if not volume.spec.get("claimRef") or volume.status.get("phase") == "Available":
        return False
    if claim:
        return not (claim.controller and claim.controller["kind"] == "Pod")
    return not volume.terminating and volume.spec.get("persistentVolumeReclaimPolicy") == "Retain"


def _ends(volume: KubeObject, snapshot: Snapshot, removal: Removal, dependents: Dependents) -> bool:
    if volume_terms(volume) is None and is_local(volume):
        return bool(removal.old)  # Nothing says which node holds it.
    home = next((node for node in removal.old if volume_admits(volume, node)), None)
    return home is not None and not any(
        volume_admits(volume, node) and not never_attaches(volume, snapshot, home, node)
        for node in dependents.remaining
    )


def _is_zonal(volume: KubeObject) -> bool:
    keys = (item["key"] for term in volume_terms(volume) or () for item in term.get("matchExpressions") or ())
    return is_google_disk(volume) or all(key.endswith(("zone", "region")) for key in keys)


class _ClaimUsers:
    """The workload that would mount each claim, so that one consent names it with or without pods."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._by_claim: dict[str, WorkloadId] = {}
        self._by_stem: dict[str, WorkloadId] = {}
        for identity, workload in snapshot.workloads.items():
            self._by_claim.update((key, identity) for pod in workload.pods for key in pod.claims)
            if owner := workload.owner:
                for volume in owner.template.get("spec", {}).get("volumes") or ():
                    if source := volume.get("persistentVolumeClaim"):
                        self._by_claim[f"{identity.namespace}/{source['claimName']}"] = identity
                for template in owner.spec.get("volumeClaimTemplates") or ():
                    self._by_stem[f"{identity.namespace}/{template['metadata']['name']}-{identity.name}"] = identity

    def of(self, claim: str) -> WorkloadId | None:
        return self._by_claim.get(claim) or self._by_stem.get(claim.rpartition("-")[0])
