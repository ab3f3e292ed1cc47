"""Turns a request into a whole pool. Our sizes are totals; GKE's are mostly per zone."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ..._errors import InputError
from ..._values import Json, at, count, merged
from ..base import Pool, PoolRequest
from ..fields import check_pool_name
from . import versions
from .fields import NOT_COPIED, OUTPUT_ONLY, check_sendable, has_custom_image, is_gkes_own, typed, without
from .hardware import automatic_taints, bootable_type, hardware_taints, without_taints

MAX_LABEL_CHARACTERS = 1024
_PER_ZONE = ("min_node_count", "max_node_count")
_TOTAL = ("total_min_node_count", "total_max_node_count")
_DISK_TWINS = {"disk_size_gb": "size_gb", "disk_type": "disk_type"}
_HYPERDISK_ONLY = ("config.boot_disk.provisioned_iops", "config.boot_disk.provisioned_throughput")
# A partial `management` would turn the other half off.
_FRESH: Json = {"management": {"auto_upgrade": True, "auto_repair": True}}


def pool_from(name: str, size: int, version: str | None, spec: Json) -> Pool:
    scaling = spec["autoscaling"] if at(spec, "autoscaling.enabled") else None
    low, high = _limits(scaling, len(spec.get("locations") or ())) if scaling else (None, None)
    return Pool(name, size, at(spec, "config.machine_type"), version, spec, scaling, low, high)


def comes_on_demand(spec: Json) -> bool:
    """Its machines are queued for, and only by the autoscaler."""
    is_queued = at(spec, "config.flex_start") or at(spec, "queued_provisioning.enabled")
    return bool(is_queued and at(spec, "autoscaling.enabled"))


@dataclass(frozen=True)
class Designer:
    cluster: Json
    node_versions: Callable[[], list[str]]
    warn: Callable[[str], None]

    def design(self, request: PoolRequest, base: Pool | None) -> Pool:
        check_pool_name(request.name, "GKE", longest=40)
        exists = base is not None and base.name == request.name
        overrides = _overrides(request)
        asked_version = _one_of("version", overrides.pop("version", None), request.version)
        per_zone = overrides.pop("initial_node_count", None)
        overrides, left_to_gke = _without_null_disk(overrides)
        inherited = _FRESH if base is None else base.spec
        if base and not exists:
            inherited = _suited(without(inherited, (*NOT_COPIED, "version", *left_to_gke)), overrides)
        spec = _overlaid(without(inherited, _displaced(overrides)), overrides)
        spec = without_taints(spec, automatic_taints(spec["config"], self.cluster))
        spec["locations"] = spec.get("locations") or sorted(self.cluster.get("locations", ()))
        _check(request.name, spec)
        if base and exists:
            size = self._new_size(base, request.size, spec)
        else:
            asked = None if per_zone is None else per_zone * len(spec["locations"])
            size = self._first_size(request.name, _one_of("a total size", asked, request.size), base, spec, overrides)
        version = (base.version if base else None) or self.cluster["current_master_version"]
        if asked_version:
            asked_version = str(asked_version).strip().lower().removeprefix("v")
            control_plane = self.cluster["current_master_version"]
            version = versions.resolved(
                asked_version, base.version if base else None, control_plane, self.node_versions
            )
            # Only a version that was asked for can drift, since auto-upgrade moves any other.
            spec["version"] = asked_version if asked_version[0].isdigit() else version
        return pool_from(request.name, size, version, spec)

    def _new_size(self, current: Pool, asked: int | None, spec: Json) -> int:
        if asked is None or asked == current.size:
            return current.size
        if not at(spec, "autoscaling.enabled"):
            return self._divisible(current.name, asked, len(spec["locations"]))
        self.warn(
            f"GKE's autoscaler sets the size of pool {current.name}, now {current.size}, so a size of {asked} is not "
            "applied. Change the limits in autoscaling, or turn it off."
        )
        return current.size

    def _size_like(self, name: str, like: Pool | None, spec: Json, limits: tuple[float, float], is_capped: bool) -> int:
        zones, (low, high) = len(spec["locations"]), limits
        # The autoscaler does not grow a pool to its minimum, so the pool must start there.
        live = (len(like.nodes) or like.size) if like else zones
        per_zone = math.ceil(max(live, low) / zones)
        if like and like.nodes and like.spec.get("locations") == spec["locations"]:
            # Pods with zonal disks cannot change zone, so each zone gets the room of the fullest.
            fullest = max(Counter(node.zone for node in like.nodes).values())
            per_zone = max(per_zone, int(min(fullest, high / zones)))
        size = zones * (int(min(per_zone, max(high / zones, 1))) if is_capped else per_zone)
        if like and size != live:
            self.warn(
                f"Pool {name} starts with {count(size, 'node')}, {size // zones} in each zone, where {like.name} "
                f"has {live}: GKE gives every zone the same number, within the autoscaler's limits."
            )
        return size

    def _first_size(self, name: str, asked: int | None, like: Pool | None, spec: Json, overrides: Json) -> int:
        zones = len(spec["locations"])
        scaling = spec["autoscaling"] if at(spec, "autoscaling.enabled") else None
        low, high = _limits(scaling, zones) if scaling else (0, math.inf)
        given = overrides.get("autoscaling") or {}
        given_low, given_high = (
            any(given.get(key) is not None for key in keys) for keys in zip(_PER_ZONE, _TOTAL, strict=True)
        )
        if asked is None and comes_on_demand(spec):
            size = 0
        elif asked is None:
            size = self._size_like(name, like, spec, (low, high), given_high)
        else:
            size = self._divisible(name, asked, zones)
            if (given_low and size < low) or (given_high and asked > high):
                raise InputError(
                    f"A size of {asked} is not within the autoscaler's limits, {low} to {high} nodes over all zones. "
                    "Change the size or the limits."
                )
        if scaling and ((size < low and not given_low) or (size > high and not given_high)):
            # A limit that was only inherited gives way.
            keys, share = (_TOTAL, 1) if scaling.get(_TOTAL[1]) else (_PER_ZONE, zones)
            spec["autoscaling"] = {**scaling, keys[size > high]: size // share}
            self.warn(f"The autoscaler's {keys[size > high]} for {name} becomes {size // share}, to admit its size.")
        return size

    def _divisible(self, name: str, total: int, zones: int) -> int:
        if total < 0:
            raise InputError(f"Pool {name} cannot have {total} nodes. Give a size of 0 or more.")
        rounded = math.ceil(total / zones) * zones
        if rounded != total:
            self.warn(
                f"A total of {count(total, 'node')} does not divide over the {zones} zones of pool {name}, so it gets "
                f"{rounded}: {rounded // zones} in each."
            )
        return rounded


def _limits(scaling: Json, zones: int) -> tuple[int, int]:
    keys, share = (_TOTAL, 1) if scaling.get(_TOTAL[1]) else (_PER_ZONE, zones)
    return (scaling.get(keys[0]) or 0) * share, (scaling.get(keys[1]) or 0) * share


def _one_of(what: str, in_spec: Any, in_option: Any) -> Any:
    if None not in (in_spec, in_option) and in_spec != in_option:
        raise InputError(f"The spec sets {what} to {in_spec}, but {in_option} is asked for too. Keep one.")
    return in_option if in_spec is None else in_spec


def _overrides(request: PoolRequest) -> Json:
    overrides = typed(request.spec)
    for path in OUTPUT_ONLY:
        if at(overrides, path) is not None:
            raise InputError(f"GKE sets {path} of a pool itself. Remove it from the spec.")
    _one_of("name", overrides.pop("name", None), request.name)
    config = overrides["config"] = overrides.get("config") or {}
    if machine_type := _one_of("config.machine_type", config.get("machine_type"), request.machine_type):
        config["machine_type"] = machine_type
    if config.get("image_type"):
        config["image_type"] = config["image_type"].upper()
    for field in ("labels", "resource_labels", "metadata", "taints"):
        for item in config.get(field) or ():
            if is_gkes_own(field, key := (item.get("key") or "") if isinstance(item, dict) else item):
                raise InputError(f"The key {key} in config.{field} is reserved for GKE. Remove it from the spec.")
    # The boot disk is described twice, and the two must agree.
    for flat, nested in _DISK_TWINS.items():
        if value := _one_of(f"config.boot_disk.{nested}", at(config, f"boot_disk.{nested}"), config.get(flat)):
            config.update({flat: value, "boot_disk": {**(config.get("boot_disk") or {}), nested: value}})
    scaling = overrides.get("autoscaling") or {}
    if any(map(scaling.get, _PER_ZONE)) and any(map(scaling.get, _TOTAL)):
        raise InputError("The spec gives autoscaling both limits per zone and total limits. Keep one pair.")
    if any(map(scaling.get, (*_PER_ZONE, *_TOTAL))):
        scaling.setdefault("enabled", True)
    if scaling.get("enabled") is False:
        overrides["autoscaling"] = None
    return overrides


def _without_null_disk(overrides: Json) -> tuple[Json, list[str]]:
    """Every node has a boot disk, so null means "as GKE chooses". Also gives the fields that a copy must then lose."""
    config, paths = overrides["config"], []
    disk = config.get("boot_disk", {})
    for flat, nested in _DISK_TWINS.items():
        if config.get(flat) is None and (flat in config or disk is None or nested in disk):
            paths += [f"config.{flat}", f"config.boot_disk.{nested}"]
    paths += _HYPERDISK_ONLY if disk is None or "config.disk_type" in paths else ()
    config = {
        key: value for key, value in config.items() if value is not None or key not in (*_DISK_TWINS, "boot_disk")
    }
    if disk:
        config["boot_disk"] = {k: v for k, v in disk.items() if v is not None or k not in _DISK_TWINS.values()}
    return {**overrides, "config": config}, paths


def _suited(copy: Json, overrides: Json) -> Json:
    """Without what belongs to the original's machines, and cannot go with those asked for."""
    old, new = copy["config"], _overlaid(copy["config"], overrides["config"])
    copy = without_taints(copy, [taint for taint in hardware_taints(old) if taint not in hardware_taints(new)])
    is_inherited = "disk_type" not in overrides["config"] and new.get("machine_type") != old.get("machine_type")
    disk_type = bootable_type(new) if is_inherited else new.get("disk_type")
    if is_inherited and disk_type != old.get("disk_type"):
        copy = _overlaid(copy, {"config": {"disk_type": disk_type, "boot_disk": {"disk_type": disk_type}}})
    unfit = [] if disk_type == old.get("disk_type") else list(_HYPERDISK_ONLY)
    return without(copy, unfit if has_custom_image(new) else [*unfit, "config.node_image_config"])


def _displaced(overrides: Json) -> list[str]:
    """Inherited fields that cannot stand beside what was asked for."""
    scaling, paths = overrides.get("autoscaling") or {}, []
    for pair, other in ((_PER_ZONE, _TOTAL), (_TOTAL, _PER_ZONE)):
        if any(map(scaling.get, pair)):
            paths += [f"autoscaling.{key}" for key in other]
    if at(overrides, "network_config.create_pod_range"):
        paths.append("network_config.pod_range")
    for field, rival in (("spot", "preemptible"), ("preemptible", "spot")):
        if overrides["config"].get(field):
            paths.append(f"config.{rival}")
    return paths


def _overlaid(base: Json, overrides: Json) -> Json:
    """A field set to null stays as null, so that drift can tell "none" from "whatever GKE chooses"."""
    result = dict(base)
    for key, value in overrides.items():
        if not isinstance(value, dict):
            result[key] = value
        elif key in ("labels", "resource_labels", "metadata", "sysctls", "tags"):
            result[key] = merged(base.get(key) or {}, value)
        else:
            result[key] = _overlaid(base.get(key) or {}, value)
    return result


def _check(name: str, spec: Json) -> None:
    if not at(spec, "config.machine_type"):
        raise InputError(f"Pool {name} needs a machine type. Set machine_type, or copy another pool with like.")
    if at(spec, "config.node_image_config") and not has_custom_image(spec["config"]):
        raise InputError(
            "GKE chooses the image of that config.image_type. Remove config.node_image_config from the spec."
        )
    if at(spec, "autoscaling.enabled"):
        low, high = _limits(spec["autoscaling"], len(spec["locations"]))
        if not 0 <= low <= high or not high:
            raise InputError(
                f"The autoscaler's limits for {name} come to {low} to {high} nodes. Set max_node_count (per zone) or "
                "total_max_node_count, no lower than the minimum."
            )
    if sum(len(key) + len(value) for key, value in (at(spec, "config.labels") or {}).items()) > MAX_LABEL_CHARACTERS:
        raise InputError(f"GKE takes {MAX_LABEL_CHARACTERS:,} characters of config.labels in all. Shorten them.")
    for taint in at(spec, "config.taints") or ():
        if not taint.get("key") or taint.get("effect") in (None, "EFFECT_UNSPECIFIED"):
            raise InputError("Each of config.taints needs a key and an effect, such as NO_SCHEDULE. Correct the spec.")
    check_sendable(spec)
