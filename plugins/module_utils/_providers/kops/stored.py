"""Compares specs as kOps stores them: it leaves out what is empty, and rewrites durations and quantities."""

from __future__ import annotations

import re
from typing import Any

from ..._kube.quantities import quantity
from ..._values import Json, try_duration
from ..base import Change, spec_changes
from .groups import LIVE_FIELDS

_KEPT_AS_GIVEN = re.compile(r"(^|\.)(nodeLabels|cloudLabels)\.")
_QUANTITY = re.compile(r"\d{1,9}(\.\d{1,9})?(m|[kMGT]|[KMGT]i)?")


def differences(before: Json, after: Json) -> list[Change]:
    changes = spec_changes(before, after, lambda path: path not in LIVE_FIELDS)
    return [item for item in changes if _meaning(item.field, item.before) != _meaning(item.field, item.after)]


def _meaning(path: str, value: Any) -> Any:
    """None for what is not stored."""
    if _KEPT_AS_GIVEN.search(path):
        return value
    if isinstance(value, dict):
        fields = {key: _meaning(f"{path}.{key}", item) for key, item in value.items()}
        return {key: item for key, item in fields.items() if item is not None} or None
    if isinstance(value, list):
        return [_meaning(path, item) for item in value] or None
    if value == "" or (path, value) == ("autoscalePriority", 0):
        return None
    if ".instanceRequirements." in path and _QUANTITY.fullmatch(str(value)):
        return quantity(value)
    if isinstance(value, str) and value.endswith(("h", "m", "s")) and (seconds := try_duration(value)) is not None:
        return seconds
    return value
