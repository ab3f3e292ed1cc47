"""How two node groups differ, and the requests that change one in place."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from ..._kube.objects import PREFIX
from ..._values import Json, at, flattened
from ..base import Change, Pool, spec_changes
from .fields import CUSTOM

_SETTINGS = ("updateConfig", "nodeRepairConfig", "warmPoolConfig")
_MUTABLE = ("scalingConfig", "autoscaling", "labels", "taints", "tags", *_SETTINGS)
_FILLED_IN = ("amiType", "releaseVersion", "capacityType", "diskSize", *_SETTINGS)
"""EKS has a default for each, so one that a design lacks is no difference."""


def changes(current: Pool, wanted: Pool) -> list[Change]:
    before, after = ({**pool.spec, "autoscaling": pool.scaling is not None} for pool in (current, wanted))
    ignored = ["launchTemplate"] if at(after, "launchTemplate.copy") and "launchTemplate" in before else []
    if before.get("amiType") == after.get("amiType") == CUSTOM:
        ignored += ["version", "releaseVersion"]
    found = []
    for change in spec_changes(before, after, lambda path: path.partition(".")[0] not in _MUTABLE):
        field = change.field.partition(".")[0]
        if field not in ignored and not (field in _FILLED_IN and change.after is None):
            found.append(replace(change, fixed=_evicts(change)) if field == "taints" else change)
    return found


def _evicts(change: Change) -> bool:
    return any(taint["effect"] == "NO_EXECUTE" and taint not in (change.before or ()) for taint in change.after or ())


def config_updates(before: Json, after: Json) -> Iterator[Json]:
    """For `update_nodegroup_config`. What is added comes first, so that a taint which changes is never absent."""
    added, removed = difference(before.get("labels", {}), after.get("labels", {}))
    if labels := {key: value for key, value in (("addOrUpdateLabels", added), ("removeLabels", removed)) if value}:
        yield {"labels": labels}
    old, new = before.get("taints", []), after.get("taints", [])
    if taints := [taint for taint in new if taint not in old]:
        yield {"taints": {"addOrUpdateTaints": taints}}
    if taints := [taint for taint in old if taint not in new]:
        yield {"taints": {"removeTaints": taints}}
    for field in _SETTINGS:
        if difference(flattened(before.get(field, {})), flattened(after.get(field, {})))[0]:
            yield {field: after[field]}


def difference(before: Json, after: Json) -> tuple[Json, list[str]]:
    """What is to be set, and the keys that are to go."""
    return {key: value for key, value in after.items() if before.get(key) != value}, sorted(
        before.keys() - after.keys()
    )


def tag_updates(before: Json, after: Json) -> tuple[Json, list[str]]:
    """Our own marks aside."""
    old, new = ({k: v for k, v in spec.get("tags", {}).items() if not k.startswith(PREFIX)} for spec in (before, after))
    return difference(old, new)
