"""Nodes that do not exist yet, for the plan to place pods on."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

from .._kube.objects import HOSTNAME_LABEL, TYPE_LABEL, ZONE_LABEL, Node
from .._values import Json
from .base import Pool

_TYPE_LABELS = (TYPE_LABEL, "beta.kubernetes.io/instance-type")
_ZONE_LABELS = (ZONE_LABEL, "failure-domain.beta.kubernetes.io/zone")
# Set by the kubelet, the cloud or a storage driver. Any other label that the pool does not declare was added by hand.
_INHERITED = ("kubernetes.io/os", "kubernetes.io/arch", "beta.kubernetes.io/", "failure-domain.", "topology.")


def predicted_nodes(
    wanted: Pool,
    like: Pool | None,
    labels: Mapping[str, str],
    taints: Sequence[Json],
    allocatable: Mapping[str, str] | None = None,
    zones: Sequence[str] = (),
    zone_labels: Sequence[str] = (),
) -> list[Node]:
    """`wanted.size` nodes, in turn over `zones` or else those of `like`, whose size they take if of the same type.

    `zone_labels` are the cloud's own keys for a node's zone.
    """
    samples = list(like.nodes) if like else []
    if allocatable is None and like and samples and like.machine_type == wanted.machine_type:
        allocatable = samples[0].status.get("allocatable")
    zones = zones or sorted({node.zone for node in samples if node.zone})
    nodes = []
    for index in range(wanted.size):
        name = f"{wanted.name}-predicted-{index + 1}"
        zone = zones[index % len(zones)] if zones else None
        sample = next((node for node in samples if node.zone == zone), samples[0] if samples else None)
        own = {**_inherited(sample, zone, wanted.machine_type), **labels}
        own |= dict.fromkeys(zone_labels, zone) if zone else {}
        status: Json = {"conditions": [{"type": "Ready", "status": "True"}]}
        if allocatable:
            status["allocatable"] = dict(allocatable)
        metadata = {"name": name, "labels": {"kubernetes.io/os": "linux", **own, HOSTNAME_LABEL: name}}
        nodes.append(Node({"metadata": metadata, "spec": {"taints": list(taints)}, "status": status}))
    return nodes


def once_started(predict: Callable[[Pool, Pool | None], list[Node]], wanted: Pool, like: Pool | None) -> list[Node]:
    """Its nodes, less the taints that `like` declares too and none of its Ready nodes has: an agent lifts those."""
    nodes = predict(wanted, like)
    ready = [node for node in like.nodes if node.ready] if like else []
    lasting = {taint["key"] for node in ready for taint in node.taints}
    if not (like and ready and any(taint["key"] not in lasting for node in nodes for taint in node.taints)):
        return nodes
    lifted = {taint["key"] for node in predict(like, like) for taint in node.taints} - lasting
    kept = ([taint for taint in node.taints if taint["key"] not in lifted] for node in nodes)
    return [
        Node({**node.raw, "spec": {**node.spec, "taints": taints}}) for node, taints in zip(nodes, kept, strict=True)
    ]


def _inherited(sample: Node | None, zone: str | None, machine_type: str | None) -> dict[str, str]:
    labels = {key: value for key, value in (sample.labels if sample else {}).items() if key.startswith(_INHERITED)}
    if zone:
        labels.update({key: zone for key in labels if key.endswith("/zone")} | dict.fromkeys(_ZONE_LABELS, zone))
    if machine_type:
        labels.update(dict.fromkeys(_TYPE_LABELS, machine_type))
    return labels
