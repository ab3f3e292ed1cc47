"""The Nodes that a node group will have: EKS's labels, and what its kubelets keep for themselves."""

from __future__ import annotations

import re
from collections import Counter

from ..._kube.objects import TYPE_LABEL, Node
from ..._values import Json, merged
from ..base import Pool
from ..prediction import predicted_nodes
from .catalogue import Catalogue, MachineType
from .fields import CUSTOM, EFFECTS
from .registration import POOL_LABEL
from .templates import user_data

_OWN = "eks.amazonaws.com/"
_ZONE_ID = "topology.k8s.aws/zone-id"
_NODE_LABELS = re.compile(r"--node-labels[= ][\"']?([-\w./=,]+)")
_GPU = "nvidia.com/gpu"
_CPU_SHARES = (60, 10, 5, 5)  # Millicores that are reserved of the first cores.
_CPU_SHARE_OF_THE_REST = 2.5
_EVICTION_MIB = 100
_VISIBLE_MEMORY = 0.95


def predict(wanted: Pool, like: Pool | None, catalogue: Catalogue, template: Json) -> list[Node]:
    spec, sample = wanted.spec, like.nodes[0] if like and like.nodes else None
    names, allocatable = spec.get("instanceTypes", []), None
    labels = _from_user_data(template) | _labels(wanted)
    if not (like and sample and like.machine_type == wanted.machine_type and len(names) == 1):
        known = catalogue.machine_types(names) or {}
        if known and len(known) == len(names):
            allocatable = _allocatable(list(known.values()), wanted, like, catalogue)
            arch = "arm64" if known[names[0]].is_arm else "amd64"
            labels |= dict.fromkeys(("kubernetes.io/arch", "beta.kubernetes.io/arch"), arch)
    taints = [{**taint, "effect": EFFECTS[taint["effect"]]} for taint in spec.get("taints", ())]
    subnets = catalogue.subnets(spec["subnets"]) or ()
    ids = {subnet["AvailabilityZone"]: subnet.get("AvailabilityZoneId") for subnet in subnets}
    # AWS spreads evenly, and nothing tells which zones get the odd ones. The plan on the real nodes decides.
    used = Counter(node.zone for node in (like.nodes if like else ()))
    nodes = predicted_nodes(wanted, like, labels, taints, allocatable, sorted(ids, key=lambda z: (-used[z], z)))
    if not (ids and sample and _ZONE_ID in sample.labels):
        return nodes
    return [Node(merged(node.raw, {"metadata": {"labels": {_ZONE_ID: ids[node.zone]}}})) for node in nodes]


def _labels(wanted: Pool) -> dict[str, str]:
    spec = wanted.spec
    labels = {POOL_LABEL: wanted.name, f"{_OWN}capacityType": spec.get("capacityType", "ON_DEMAND")}
    if types := spec.get("instanceTypes"):
        labels |= dict.fromkeys((TYPE_LABEL, "beta.kubernetes.io/instance-type"), types[0])
    if (image := spec.get("amiType", CUSTOM)) != CUSTOM:
        system = "windows" if image.startswith("WINDOWS") else "linux"
        labels |= dict.fromkeys(("kubernetes.io/os", "beta.kubernetes.io/os"), system)
    return labels | spec.get("labels", {})


def _from_user_data(template: Json) -> dict[str, str]:
    """The kubelet's `--node-labels`, of which EKS knows nothing."""
    pairs = (pair for flag in _NODE_LABELS.findall(user_data(template)) for pair in flag.split(","))
    return {key: value for key, equals, value in (pair.partition("=") for pair in pairs) if equals}


def _allocatable(types: list[MachineType], wanted: Pool, like: Pool | None, catalogue: Catalogue) -> Json:
    """What the smallest of the types is sure to have."""
    sample = like.nodes[0] if like and like.nodes else None
    room = dict(sample.status.get("allocatable") or {}) if sample else {}
    pods = min(map(_pods_by_addresses, types))
    if sample and (seen := int(room.get("pods", 0))):
        before = (catalogue.machine_types([sample.labels[TYPE_LABEL]]) or {}) if TYPE_LABEL in sample.labels else {}
        if any(seen > _pods_by_addresses(old) for old in before.values()):  # Prefix delegation, or another network.
            pods = min(seen, *map(_most_pods, types))
    cpus = min(item.cpus for item in types)
    reserved = sum(_CPU_SHARES[:cpus]) + _CPU_SHARE_OF_THE_REST * max(cpus - len(_CPU_SHARES), 0)
    memory = min(item.memory_mib for item in types) * _VISIBLE_MEMORY - (255 + 11 * pods) - _EVICTION_MIB
    room |= {"cpu": f"{int(cpus * 1000 - reserved)}m", "memory": f"{max(int(memory), 0)}Mi", "pods": str(pods)}
    room[_GPU] = str(min(item.gpus for item in types))
    disk = wanted.spec.get("diskSize")
    if "ephemeral-storage" not in room or (like and disk and disk != like.spec.get("diskSize")):
        room["ephemeral-storage"] = f"{max(int((disk or 20) * 0.9) - 1, 0)}Gi"
    return room


def _most_pods(machine: MachineType) -> int:
    return 250 if machine.cpus > 30 else 110


def _pods_by_addresses(machine: MachineType) -> int:
    return min(machine.interfaces * (machine.addresses - 1) + 2, _most_pods(machine))
