"""How a pool differs from its design, and the requests that close the gap without touching a machine."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ..._values import Json, at, flattened
from ..base import Change, Pool
from .versions import satisfies

# GKE replaces each of these as a whole. Any other update recreates nodes, or might, and so would bypass the drain:
# resource labels live in the machines' template, and a change of locations deletes whole zones.
_UPDATES = {
    "config.labels": "labels",
    "config.taints": "taints",
    "config.tags": "tags",
    "upgrade_settings": None,
    "node_drain_config": None,
    "maintenance_policy": None,
}
METHODS = ("set_node_pool_autoscaling", "set_node_pool_management", "update_node_pool")
_IN_PLACE = ("autoscaling", "management", *_UPDATES)
# Here, silence in a design means "none". Elsewhere it means "whatever GKE chooses".
_NEVER_DEFAULTED = (
    "autoscaling.enabled",
    "autoscaling.min_node_count",
    "autoscaling.total_min_node_count",
    "config.accelerators",
    "config.labels",
    "config.metadata",
    "config.preemptible",
    "config.resource_labels",
    "config.sandbox_config",
    "config.spot",
    "config.tags",
    "config.taints",
)
# Compared apart; never returned; and twins of disk_size_gb and disk_type.
_IGNORED = ("version", "network_config.create_pod_range", "config.boot_disk.size_gb", "config.boot_disk.disk_type")
_ADDED_BY_GKE = ("config.metadata.disable-legacy-endpoints",)
# Where an empty value differs from none.
_MAPS = ("config.labels", "config.resource_labels", "config.metadata")


def changes(current: Pool, wanted: Pool) -> list[Change]:
    old, new = flattened(current.spec), flattened(wanted.spec)
    spoken_for = (*_NEVER_DEFAULTED, *(path for path, value in new.items() if value is None))
    found = []
    for path in sorted((old.keys() | new.keys()) - set(_IGNORED)):
        before, after = old.get(path), new.get(path)
        if path not in new and (path in _ADDED_BY_GKE or not _within(path, *spoken_for)):
            continue
        if before != after if _within(path, *_MAPS) else not _same(path, before, after):
            found.append(Change(path, before, after, not _within(path, *_IN_PLACE) or _evicts(path, before, after)))
    if wanted.spec.get("version") and not satisfies(current.version or "", wanted.spec["version"]):
        found.append(Change("version", current.version, wanted.version, fixed=True))
    if current.size != wanted.size and not (current.scaling and wanted.scaling):
        found.append(Change("size", current.size, wanted.size))
    return found


def updates(found: list[Change], wanted: Pool, etag: str) -> Iterator[tuple[str, str, Json]]:
    """For each field to change in place: its name, the SDK's method, and the request."""
    for field in _IN_PLACE:
        if not any(_within(change.field, field) for change in found):
            continue
        value, name = at(wanted.spec, field), field.removeprefix("config.")
        if field not in _UPDATES:
            yield name, f"set_node_pool_{field}", {field: value or {}}
        elif wrapper := _UPDATES[field]:
            yield name, "update_node_pool", {name: {wrapper: value}, "etag": etag}
        else:
            yield name, "update_node_pool", {name: value or {}, "etag": etag}


def _within(path: str, *prefixes: str) -> bool:
    return any(path == prefix or path.startswith(f"{prefix}.") for prefix in prefixes)


def _same(path: str, before: Any, after: Any) -> bool:
    """GKE leaves out zeros, fills in the items of some lists, and spells a subnetwork out."""
    if isinstance(before, list) and isinstance(after, list):
        return len(before) == len(after) and all(_same(path, *pair) for pair in zip(before, after, strict=True))
    if isinstance(before, dict) and isinstance(after, dict):
        keys = before.keys() | after.keys() if path == "config.taints" else after.keys()
        return all(_same(key, before.get(key), after.get(key)) for key in keys)
    if path.endswith("cidr_block") and before and after and after.startswith("/"):  # Only its size was asked for.
        return bool(before.endswith(after))
    if path.endswith("network") and before and after:
        return bool(before.rpartition("/")[2] == after.rpartition("/")[2])
    return bool((before or None) == (after or None))


def _evicts(path: str, before: Any, after: Any) -> bool:
    """A new NoExecute taint throws pods out at once, whatever their budgets say."""
    return path == "config.taints" and any(
        taint["effect"] == "NO_EXECUTE" and not any(_same(path, old, taint) for old in before or ())
        for taint in after or ()
    )
