"""Pods that the scheduler may put on a machine which cannot attach their disks, where they would hang."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cache

from .._findings import Finding
from .._kube import kinds
from .._kube.google_disks import DISK_TYPE_LABEL, declared_type, is_google_disk, node_lacks, possible_types
from .._kube.objects import TYPE_LABEL, KubeObject, Node, Pod
from .._kube.snapshot import Snapshot
from .._values import some
from .movers import Mover
from .node_rules import node_refusal
from .scheduler import Candidates, Nodes

_OTHER_FAMILY = "Choose a machine family that takes it, or first restore its data into a disk of a type that both take."


def _declared(volume: KubeObject, snapshot: Snapshot) -> str | None:
    return declared_type(volume, snapshot.get(kinds.STORAGE_CLASSES, volume.spec.get("storageClassName", "")))


def never_attaches(volume: KubeObject, snapshot: Snapshot, home: Node, node: Node) -> bool:
    """Whether it is sure to fail on `node`, though not on `home`."""
    types = possible_types(_declared(volume, snapshot), home) if is_google_disk(volume) else frozenset()
    return bool(types) and types <= node_lacks(node)


def _disks(pod: Pod, snapshot: Snapshot) -> Iterator[tuple[str, str | None]]:
    """The claim and type of each. An ephemeral one is made anew, to suit its node unless its class names a type."""
    for source in pod.volumes:
        is_ephemeral = "ephemeral" in source
        name = (
            f"{pod.name}-{source['name']}" if is_ephemeral else source.get("persistentVolumeClaim", {}).get("claimName")
        )
        claim = snapshot.get(kinds.CLAIMS, f"{pod.namespace}/{name}")
        volume = snapshot.get(kinds.VOLUMES, claim.spec.get("volumeName", "")) if claim else None
        if volume and is_google_disk(volume) and ((declared := _declared(volume, snapshot)) or not is_ephemeral):
            yield name, declared


def disk_findings(snapshot: Snapshot, nodes: Nodes, movers: Sequence[Mover]) -> Iterator[Finding]:
    """One for each workload: its worst."""
    lacks = cache(node_lacks)

    @cache
    def lacking(candidates: Candidates, types: frozenset[str]) -> list[Node]:
        return [slot.node for slot in candidates.slots if types & lacks(slot.node)]

    def of(mover: Mover) -> Iterator[Finding]:
        for pod, demand in zip(mover.old, mover.new, strict=True):
            for claim, declared in _disks(pod, snapshot):
                types = possible_types(declared, nodes.slots[pod.node].node)
                candidates = nodes.candidates(demand)
                fresh = [slot.node for slot in nodes.fresh if not node_refusal(demand, slot.node)]
                doubtful = [*lacking(candidates, types), *(node for node in fresh if types & lacks(node))]
                if unfit := [node for node in doubtful if types <= lacks(node)]:
                    yield _unfit(mover, claim, types, unfit, len(unfit) < len(candidates.slots) + len(fresh))
                elif doubtful:
                    cause = (
                        f"The plan cannot tell the type of its disk {claim}, and {_kinds_of(doubtful)} cannot attach "
                        f"{some(sorted({name for node in doubtful for name in types & lacks(node)}))}."
                    )
                    remedy = f"Look it up with `gcloud compute disks list`. If so: {_OTHER_FAMILY.lower()}"
                    yield Finding("warning", "disk_type", str(mover.classified.workload.id), cause, remedy)

    for mover in movers:
        if worst := min(of(mover), key=lambda finding: finding.verdict, default=None):
            yield worst


def _unfit(mover: Mover, claim: str, types: frozenset[str], unfit: list[Node], has_others: bool) -> Finding:
    identity, name = mover.classified.workload.id, " or ".join(sorted(types))
    cause = f"Its disk {claim} is {name}, which {_kinds_of(unfit)} cannot attach: its pod would hang there."
    remedy, consent = _OTHER_FAMILY, f"unschedulable:{identity.key}"
    if has_others:  # It has a place, so a consent to leave it without one would be bad advice.
        remedy = (
            "The scheduler does not know that. Keep it off those nodes by a cordon, or by a selector on "
            f"{DISK_TYPE_LABEL}TYPE or cloud.google.com/machine-family."
        )
    return Finding("blocked", "disk_type", str(identity), cause, remedy, None if has_others else consent)


def _kinds_of(nodes: list[Node]) -> str:
    return some(sorted({node.labels.get(TYPE_LABEL, node.name) for node in nodes}))
