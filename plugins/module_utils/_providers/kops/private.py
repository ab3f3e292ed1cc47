"""Keeps the fields of an instance group that may hold credentials out of the record and of all output.

A pool's spec has a digest in place of each. The value comes back from whichever stored group has that digest.
"""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable

from ..._errors import InputError
from ..._values import Json

PRIVATE_FIELDS = ("additionalUserData", "fileAssets", "hooks", "containerd")


def _digest(value: object) -> str:
    return f"withheld, sha256 {hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]}"


def withheld(spec: Json) -> Json:
    return {key: _digest(value) if key in PRIVATE_FIELDS else value for key, value in spec.items()}


def restored(spec: Json, stored: Iterable[Json]) -> Json:
    values = {
        _digest(value): value for group in stored for key, value in group["spec"].items() if key in PRIVATE_FIELDS
    }
    if lost := [key for key in PRIVATE_FIELDS if key in spec and spec[key] not in values]:
        raise InputError(f"The {lost[0]} of the group to copy was edited after the plan. Roll back, and start afresh.")
    return {key: values[value] if key in PRIVATE_FIELDS else value for key, value in spec.items()}
