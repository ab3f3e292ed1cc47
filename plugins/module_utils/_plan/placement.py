"""Findings about where pods will go."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

from .._findings import Finding, Verdict
from .._kube import kinds
from .._values import some
from .._workloads.classify import Method
from .._workloads.node_data import is_local
from .disks import disk_findings
from .fit import Outcome
from .model import Scenario
from .movers import Mover
from .node_rules import node_refusal
from .pins import most_unavailable
from .scheduler import Nodes

_REMEDIES = {
    "no_nodes": "Add nodes, or uncordon some.",
    "node_name": "Take the node's name out of its template, and select a label that the new nodes have.",
    "architecture": "Choose a machine type of that platform, or build its images for both and widen the selector.",
    "node_selector": "Give the new nodes that label (nodepool_green_spec), or change the selector.",
    "taint": "Take the taint off the new nodes (nodepool_green_spec), or add a toleration.",
    "volume_zone": "Put a new node where the volume is, or restore its data into a new volume.",
    "pod_affinity": "Put new nodes where the pods it seeks can be, or make the affinity preferred.",
    "pod_anti_affinity": "Add nodes or zones, or make the anti-affinity preferred.",
    "topology_spread": "Add nodes or zones, or set nodeTaintsPolicy: Honor so that cordoned nodes do not count.",
    "host_port": "Add nodes: each takes one pod with that port.",
    "volume_limit": "Add nodes, or choose a machine type that attaches more volumes.",
    "resources": "Add nodes or choose a larger machine type; nodepool_size: auto finds the number.",
}
_LOCAL_REMEDY = (
    "With the consent local_data alone, the drain waits at each pod until you delete its claim. "
    "With unschedulable too, it evicts them all and they stay Pending."
)


def placement_findings(
    scenario: Scenario, nodes: Nodes, movers: Sequence[Mover], outcome: Outcome
) -> Iterator[Finding]:
    if movers and (unsized := [slot.node.name for slot in nodes.destination if not slot.capacity]):
        cause = f"The size of {some(unsized, 2)} is not known yet, so CPU and memory are not checked."
        remedy = "The plan runs again on the real nodes before the first cordon."
        yield Finding("warning", "size_unknown", "New nodes", cause, remedy)
    for mover in movers:
        workload = mover.classified.workload
        answer, subject = outcome.answers[workload.id], str(workload.id)
        consent = f"unschedulable:{workload.id.key}"
        if answer.code == "volume_zone" and any(map(is_local, mover.new[0].volumes)):
            cause = "Its claim is bound to a disk of the old node, so its new pod cannot start."
            verdict: Verdict = "warning" if scenario.policy.consents.allow("local_data", workload.id.key) else "blocked"
            yield Finding(verdict, "local_volume", subject, cause, _LOCAL_REMEDY, consent)
        elif answer.fit == "no":
            cause = f"It has nowhere to go: {answer.detail}."
            # Its new pod would come straight back, so the consent would only move the failure into the drain.
            futile = mover.new[0].spec.get("nodeName") in scenario.leaving
            offered = (
                None if futile and not scenario.policy.consents.allow("unschedulable", workload.id.key) else consent
            )
            yield Finding("blocked", answer.code, subject, cause, _REMEDIES[answer.code], offered)
        elif answer.code == "needs_growth":
            cause = f"It needs the autoscaler to add nodes: {answer.detail}."
            yield Finding("warning", answer.code, subject, cause, "Check the autoscaler's maximum, or start larger.")
        elif answer.code:
            remedy = "If its new pod does not start, the drain stops and names it. More room makes that less likely."
            yield Finding("warning", answer.code, subject, f"The plan cannot tell: {answer.detail}.", remedy)
        refusal = outcome.no_overlap.get(workload.id)
        rolls = mover.classified.method is Method.RESTART and workload.id.kind == "Deployment"
        if refusal and rolls and workload.owner and not most_unavailable(workload.owner):
            cause = f"Its rollout restart would wait for ever, since while an old pod runs {refusal.detail}."
            yield Finding("blocked", refusal.rule, subject, cause, "Use the strategy auto or evict for it.", consent)
    yield from _shared_volumes(scenario, movers)
    yield from disk_findings(scenario.snapshot, nodes, movers)


def other_nodes(scenario: Scenario, movers: Sequence[Mover]) -> Iterator[Finding]:
    """Pods that go there tell the soak nothing of the new pool."""
    own = scenario.leaving | scenario.destination
    nodes = {node.name: node for node in (*scenario.snapshot.nodes, *scenario.arriving)}.values()
    others = [node for node in nodes if node.usable and node.name not in own and scenario.destination]
    demands = {mover.new[0].node_rules: mover.new[0] for mover in movers}.values()
    if open_nodes := [node.name for node in others if any(not node_refusal(demand, node) for demand in demands)]:
        cause = f"Pods may also go to {some(open_nodes)}, outside the new pool, where the soak tests nothing new."
        remedy = "To send them all to the new pool, set nodepool_only_green: true."
        yield Finding("warning", "other_nodes", "Cluster", cause, remedy)


def _shared_volumes(scenario: Scenario, movers: Sequence[Mover]) -> Iterator[Finding]:
    """Pods that share a single-writer volume work only while they share a node, which the scheduler does not know."""
    snapshot = scenario.snapshot
    attached = {item.spec["source"].get("persistentVolumeName") for item in snapshot.all(kinds.ATTACHMENTS)}
    users = Counter(volume.name for mover in movers for demand in mover.new for volume in demand.volumes)
    for mover in movers:
        identity = mover.classified.workload.id
        for volume, own in Counter(volume for demand in mover.new for volume in demand.volumes).items():
            if users[volume.name] > 1 and volume.name in attached and volume.spec["accessModes"] == ["ReadWriteOnce"]:
                cause = f"Volume {volume.name} attaches to one node at a time, and {users[volume.name]} pods share it."
                remedy = "Leave one pod on it for the move, or use a ReadWriteMany volume."
                # One at a time, the first new pod waits for the volume and the last old one waits for that pod.
                if own > 1:
                    yield Finding(
                        "blocked", "shared_volume", str(identity), cause, remedy, f"unschedulable:{identity.key}"
                    )
                else:
                    yield Finding("warning", "shared_volume", str(identity), cause, remedy)
