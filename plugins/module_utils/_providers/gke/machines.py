"""What a GKE node of a given design will look like: its room after GKE's reservations, its labels and taints."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

from ..._kube.google_disks import DISK_TYPE_LABEL, DISK_TYPES, family_lacks, family_of
from ..._kube.objects import EXCLUDE_FROM_BALANCERS, TYPE_LABEL, Node
from ..._values import Json, at, merged
from ..base import Pool
from ..prediction import predicted_nodes
from .autopilot import POOL_LABEL
from .fields import SANDBOX_KEY
from .hardware import GPU, automatic_taints, is_arm, is_windows
from .versions import numbers

DEFAULT_MAX_PODS = 110
# Each pair is the size of a band, and the share of it that GKE keeps.
_CPU_BANDS = ((1000, 0.06), (1000, 0.01), (2000, 0.005), (math.inf, 0.0025))
_MEMORY_BANDS = ((4000, 0.25), (4000, 0.2), (8000, 0.1), (112000, 0.06), (math.inf, 0.02))
_STREAMING_SHARE = 0.04
_SMALLER_RESERVATIONS = (1, 37)
_EVICTION_MIB = 100
_EFFECTS = {"NO_SCHEDULE": "NoSchedule", "PREFER_NO_SCHEDULE": "PreferNoSchedule", "NO_EXECUTE": "NoExecute"}
_GKE_LABEL = re.compile(r"(cloud\.google\.com|node\.kubernetes\.io|[a-z.]*gke\.io)/")
_OWN = "cloud.google.com/"
_DRIVER_ZONE = "topology.gke.io/zone"


@dataclass(frozen=True)
class MachineType:
    cpus: int
    memory_mib: int
    shared_cpu: bool = False
    gpus: tuple[Json, ...] = ()
    """Those that are built in, in the form of `config.accelerators`."""
    arm: bool = False

    @classmethod
    def parse(cls, raw: Json) -> MachineType:
        gpus = tuple(
            {"accelerator_type": item["guestAcceleratorType"], "accelerator_count": item["guestAcceleratorCount"]}
            for item in raw.get("accelerators", ())
            if item["guestAcceleratorType"].startswith("nvidia")
        )
        return cls(
            raw["guestCpus"], raw["memoryMb"], raw.get("isSharedCpu", False), gpus, raw.get("architecture") == "ARM64"
        )


def family(pool: Pool) -> str:
    return family_of(pool.machine_type)


def max_pods(pool: Pool, cluster: Json) -> int:
    default = at(cluster, "default_max_pods_constraint.max_pods_per_node") or DEFAULT_MAX_PODS
    return int(at(pool.spec, "max_pods_constraint.max_pods_per_node") or default)


def predict(wanted: Pool, like: Pool | None, machine: MachineType | None, cluster: Json) -> list[Node]:
    config: Json = wanted.spec["config"]
    sample = like.nodes[0] if like and like.nodes else None
    arm = bool(machine and machine.arm) or is_arm(config)
    gpus = config.get("accelerators") or (machine.gpus if machine else ())
    pods = max_pods(wanted, cluster)
    # Add-ons choose nodes by labels that GKE sets for the whole cluster.
    declared = (at(like.spec, "config.labels") or {}) if like else {}
    shared = (
        {key: sample.labels[key] for key in sample.labels.keys() - declared if _GKE_LABEL.match(key)} if sample else {}
    )
    labels = merged(shared, _own_labels(wanted, arm, gpus, pods)) | _disk_labels(wanted, like)
    allocatable = _allocatable(
        wanted, like, sample.status.get("allocatable", {}) if sample else {}, machine, gpus, pods
    )
    taints, labels = _taints(config, labels, cluster), labels | (config.get("labels") or {})
    return predicted_nodes(wanted, like, labels, taints, allocatable, wanted.spec["locations"], [_DRIVER_ZONE])


def _own_labels(wanted: Pool, arm: bool, gpus: Sequence[Json], pods: int) -> dict[str, str | None]:
    """None for one that such a node lacks."""
    config: Json = wanted.spec["config"]
    labels: dict[str, str | None] = {
        POOL_LABEL: wanted.name,
        TYPE_LABEL: wanted.machine_type,
        f"{_OWN}machine-family": family(wanted),
        f"{_OWN}gke-max-pods-per-node": str(pods),
        f"{_OWN}gke-spot": "true" if config.get("spot") else None,
        f"{_OWN}gke-preemptible": "true" if config.get("preemptible") else None,
        f"{_OWN}gke-provisioning": next((kind for kind in ("spot", "preemptible") if config.get(kind)), "standard"),
        f"{_OWN}gke-accelerator": gpus[0].get("accelerator_type") if gpus else None,
        f"{_OWN}gke-gpu": "true" if gpus else None,
        SANDBOX_KEY: "gvisor" if at(config, "sandbox_config.type") == "GVISOR" else None,
        EXCLUDE_FROM_BALANCERS: None,
        **dict.fromkeys(("kubernetes.io/arch", "beta.kubernetes.io/arch"), "arm64" if arm else "amd64"),
        **dict.fromkeys(("kubernetes.io/os", "beta.kubernetes.io/os"), "windows" if is_windows(config) else "linux"),
    }
    if config.get("image_type"):
        labels[f"{_OWN}gke-os-distribution"] = config["image_type"].lower().removesuffix("_containerd")
    if config.get("disk_type"):
        labels[f"{_OWN}gke-boot-disk"] = config["disk_type"]
    if mode := at(config, "workload_metadata_config.mode"):
        labels["iam.gke.io/gke-metadata-server-enabled"] = "true" if mode == "GKE_METADATA" else None
    return labels


def _disk_labels(wanted: Pool, like: Pool | None) -> dict[str, str]:
    """For another family, every type that it is not known to lack. Its real nodes then tell."""
    if like and like.nodes and family(like) == family(wanted):
        return {key: value for key, value in like.nodes[0].labels.items() if key.startswith(DISK_TYPE_LABEL)}
    return {DISK_TYPE_LABEL + name: "true" for name in sorted(DISK_TYPES - family_lacks(family(wanted)))}


def _taints(config: Json, labels: dict[str, str], cluster: Json) -> list[Json]:
    taints = [*(config.get("taints") or ()), *automatic_taints(config, cluster)]
    if SANDBOX_KEY in labels:
        taints.append({"key": SANDBOX_KEY, "value": labels[SANDBOX_KEY], "effect": "NO_SCHEDULE"})
    return [{**taint, "effect": _EFFECTS.get(taint["effect"], "NoSchedule")} for taint in taints]


def _allocatable(
    wanted: Pool, like: Pool | None, seen: Json, machine: MachineType | None, gpus: Sequence[Json], pods: int
) -> Json:
    """What a node of `like` shows, where the designs agree; else an estimate. Empty if the type is unknown."""

    def as_before(*fields: str) -> bool:
        return bool(like and seen) and all(
            at(wanted.spec, f"config.{f}") == at(like.spec if like else {}, f"config.{f}") for f in fields
        )

    room = {**seen, "pods": str(pods)}
    if not as_before("machine_type", "advanced_machine_features"):
        if machine is None:
            return {}
        room |= _compute_room(machine, wanted, pods)
    elif machine and not (as_before("gcfs_config") and seen.get("pods") == str(pods)):  # Both move the reservations.
        room |= _compute_room(machine, wanted, pods)
    if not as_before("disk_size_gb", "ephemeral_storage_local_ssd_config"):
        room["ephemeral-storage"] = f"{_disk_room_gib(wanted.spec['config'])}Gi"
    if not as_before("machine_type", "accelerators"):
        room[GPU] = str(sum(map(_gpu_slots, gpus)))
    return room


def _compute_room(machine: MachineType, pool: Pool, pods: int) -> Json:
    config = pool.spec["config"]
    one_thread = at(config, "advanced_machine_features.threads_per_core") == 1
    millicores = machine.cpus * (500 if one_thread else 1000)
    is_fraction = machine.shared_cpu and family(pool) == "e2"
    cpu = (1060 if is_fraction else int(_reserved(millicores, _CPU_BANDS))) + (400 if pods > DEFAULT_MAX_PODS else 0)
    memory = _reserved(machine.memory_mib, _MEMORY_BANDS)
    streaming = int(memory * _STREAMING_SHARE) if at(config, "gcfs_config.enabled") else 0
    memory = 255 if machine.memory_mib <= 1000 else int(memory) + streaming
    # Nothing shows whether GKE has turned these on. Too much room is safe: the plan runs again on the real nodes.
    if numbers(pool.version or "") >= _SMALLER_RESERVATIONS and not is_windows(config):
        base = 700 if (config.get("image_type") or "").startswith("UBUNTU") else 500
        cpu, memory = cpu if is_fraction else min(cpu, 1000), min(memory, base + 15 * pods + streaming)
    # The kernel keeps about this much before the kubelet counts anything.
    visible = machine.memory_mib * 63 / 64 - 128
    return {"cpu": f"{millicores - cpu}m", "memory": f"{max(int(visible - memory - _EVICTION_MIB), 0)}Mi"}


def _reserved(amount: float, bands: Sequence[tuple[float, float]]) -> float:
    total = 0.0
    for size, share in bands:
        total += min(amount, size) * share
        amount -= min(amount, size)
    return total


def _disk_room_gib(config: Json) -> int:
    if ssds := at(config, "ephemeral_storage_local_ssd_config.local_ssd_count"):
        return int(ssds * 375 * 0.88 - min(25 + 25 * ssds, 100))
    size = config.get("disk_size_gb") or 100
    return max(int((size * 0.984 - 4.2) * 0.9 - min(size * 0.5, size * 0.35 + 6, 100)), 0)


def _gpu_slots(gpu: Json) -> int:
    """A partition such as 2g.10gb takes two of a GPU's seven slices, and sharing multiplies what is left."""
    slices = re.match(r"([1-7])g\.", gpu.get("gpu_partition_size") or "")
    sharers = at(gpu, "gpu_sharing_config.max_shared_clients_per_gpu") or 1
    return int((gpu.get("accelerator_count") or 0) * (7 // int(slices[1]) if slices else 1) * sharers)
