"""A pool's labels and taints, checked before a machine is given them."""

from __future__ import annotations

import re

from ..._errors import InputError
from ..._values import Json, as_text, parse_choice

_NAME = r"[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
_KEY = rf"([a-z0-9]([-a-z0-9.]{{0,251}}[a-z0-9])?/)?{_NAME}"
_EFFECTS = {effect.lower(): effect for effect in ("NoSchedule", "PreferNoSchedule", "NoExecute")}


def checked_labels(labels: object) -> dict[str, str]:
    if not isinstance(labels, dict):
        raise InputError(f"labels must be a map of names to values, not {labels!r}. Correct the spec.")
    return dict(_pair(key, value, "label") for key, value in labels.items())


def checked_annotations(annotations: Json) -> dict[str, str | None]:
    """None removes one."""
    for key, value in annotations.items():
        if not re.fullmatch(_KEY, str(key)):
            raise InputError(f"{key!r} is not a legal name for an annotation. Write it as example.com/name.")
        if isinstance(value, (dict, list)):
            raise InputError(f"The annotation {key} must be text, not a map or a list. Quote it.")
    return {str(key): None if value is None else as_text(value) for key, value in annotations.items()}


def checked_taints(taints: object) -> list[Json]:
    if not isinstance(taints, list) or not all(
        isinstance(taint, dict) and {"key", "effect"} <= taint.keys() <= {"key", "value", "effect"} for taint in taints
    ):
        raise InputError("taints must be a list of maps with key, effect and perhaps value. Correct the spec.")
    checked = []
    for taint in taints:
        key, value = _pair(taint["key"], taint.get("value"), "taint")
        effect = _EFFECTS[parse_choice(taint["effect"], _EFFECTS, f"The effect of taint {key}")]
        checked.append({"key": key, **({"value": value} if value else {}), "effect": effect})
    return checked


def _pair(key: object, value: object, what: str) -> tuple[str, str]:
    text = "" if value is None else as_text(value)
    if not re.fullmatch(_KEY, str(key)) or not re.fullmatch(f"({_NAME})?", text):
        raise InputError(
            f"{f'{key}={text}'!r} is not a legal {what}. Its name and value take up to 63 letters, digits, hyphens, "
            "underscores and dots, and the name may have a domain and a slash before it."
        )
    return str(key), text
