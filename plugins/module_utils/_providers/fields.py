"""Checks the fields of a spec as users write them, and settles a pool's size against its bounds."""

from __future__ import annotations

import re
from typing import Any

from .._errors import InputError
from .._values import Json, suggestion

_KIND_NAMES = {str: "text", int: "a whole number", bool: "true or false", list: "a list", dict: "a map"}


def check_pool_name(name: str, provider: str, longest: int = 63) -> None:
    if len(name) > longest or not re.fullmatch(r"[a-z]([-a-z0-9]*[a-z0-9])?", name):
        raise InputError(
            f"{name!r} is not a legal {provider} pool name. Use up to {longest} lower-case letters, digits and "
            "hyphens, starting with a letter and not ending with a hyphen."
        )


def typed_fields(given: Json, fields: Json, what: str, path: str = "") -> Json:
    """`given` converted to the types in `fields`, which may nest. `what` is like "an OVHcloud NodePool"."""
    result = {}
    for key, value in given.items():
        if key not in fields:
            raise InputError(
                f"{path}{key} is not a field of {what}.{suggestion(str(key), fields)} "
                f"The fields there are: {', '.join(fields)}."
            )
        nested = isinstance(fields[key], dict)
        value = None if value is None else _converted(value, dict if nested else fields[key], f"{path}{key} of {what}")
        result[key] = typed_fields(value, fields[key], what, f"{path}{key}.") if nested and value else value
    return result


def _converted(value: object, kind: type, what: str) -> Any:
    text = str(value).strip().lower()
    if kind is bool and text in ("true", "false"):
        return text == "true"
    if kind is int and text.isdecimal():
        return int(text)
    if kind is str and isinstance(value, (str, int, float)):
        return str(value)
    if kind is list and isinstance(value, list):
        return value
    if kind is dict and isinstance(value, dict):
        return value
    raise InputError(f"{what} must be {_KIND_NAMES[kind]}, not {value!r}. Correct the spec.")


def with_option(overrides: Json, field: str, value: object) -> Json:
    """`overrides` with an option of the module under the provider's name for it."""
    if value is None:
        return overrides
    if overrides.get(field, value) != value:
        raise InputError(f"The spec sets {field} to {overrides[field]}, but {value} is asked for too. Keep one.")
    return {**overrides, field: value}


def settled_sizes(
    inherited: tuple[int, int, int], asked: tuple[int | None, int | None, int | None], bounds: tuple[str, str]
) -> tuple[int, int, int]:
    """Minimum, size and maximum. A value that was only inherited gives way to one that was asked for."""
    low, size, high = (old if new is None else new for old, new in zip(inherited, asked, strict=True))
    if asked[1] is None:
        size = max(size, asked[0] or 0)
        size = size if asked[2] is None else min(size, high)
    if asked[0] is None:
        low = min(low, size)
    if asked[2] is None:
        high = max(high, size)
    if not 0 <= low <= size <= high:
        raise InputError(
            f"A size of {size} is not within {bounds[0]} {low} and {bounds[1]} {high}. Change one of the three."
        )
    return low, size, high
