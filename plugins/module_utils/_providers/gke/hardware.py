"""What follows from a pool's machines: the taints that GKE adds for them, and the disks that they can boot from."""

from __future__ import annotations

import re

from ..._kube.google_disks import family_lacks, family_of
from ..._values import Json, at, put

GPU = "nvidia.com/gpu"


def _is_family(config: Json, pattern: str) -> bool:
    return bool(re.fullmatch(pattern, family_of(config.get("machine_type"))))


def is_arm(config: Json) -> bool:
    return _is_family(config, r"[a-z][0-9]+a|a4x")


def is_windows(config: Json) -> bool:
    return (config.get("image_type") or "").startswith("WINDOWS")


def _has_gpus(config: Json) -> bool:
    return bool(config.get("accelerators")) or _is_family(config, r"[ag][0-9]+x?")


def hardware_taints(config: Json) -> list[Json]:
    """Those that mark such machines, as `config.taints` has them."""
    marks = {
        (GPU, "present"): _has_gpus(config),
        ("google.com/tpu", "present"): _is_family(config, r"(ct|tpu)[0-9].*"),
        ("kubernetes.io/arch", "arm64"): is_arm(config),
        ("node.kubernetes.io/os", "windows"): is_windows(config),
    }
    return [{"key": key, "value": value, "effect": "NO_SCHEDULE"} for (key, value), holds in marks.items() if holds]


def automatic_taints(config: Json, cluster: Json) -> list[Json]:
    """Those that GKE adds, reports among a pool's own, and refuses to be sent as well."""
    withheld = {
        # GKE keeps other pods off GPUs only where they have somewhere else to go.
        GPU: all(_has_gpus(pool.get("config", {})) for pool in cluster.get("node_pools", ())),
        "kubernetes.io/arch": at(config, "taint_config.architecture_taint_behavior") == "NONE",
    }
    return [taint for taint in hardware_taints(config) if not withheld.get(taint["key"])]


def without_taints(spec: Json, unwanted: list[Json]) -> Json:
    taints = at(spec, "config.taints") or []
    kept = [taint for taint in taints if taint not in unwanted]
    return spec if kept == taints else put(spec, "config.taints", kept or None)


def bootable_type(config: Json) -> str | None:
    """Its boot disk's type, or else one that its family can boot from."""
    lacking = family_lacks(family_of(config.get("machine_type")))
    lacking |= {"pd-standard"} if _is_family(config, "g2") else set()  # It attaches one, but only as a further disk.
    return next(name for name in (config.get("disk_type"), "pd-balanced", "hyperdisk-balanced") if name not in lacking)
