"""Turns stored JSON into the dataclass that describes it, or refuses it."""

from __future__ import annotations

import math
from dataclasses import is_dataclass
from functools import cache
from types import NoneType, UnionType
from typing import Any, TypeVar, cast, get_args, get_origin, get_type_hints

T = TypeVar("T")

MALFORMED = (ValueError, KeyError, TypeError, AttributeError, IndexError, ArithmeticError, RecursionError)
"""What reading damaged data raises."""

_hints = cache(get_type_hints)


def typed(kind: type[T], value: object) -> T:
    """Raises one of MALFORMED for an unknown field, a missing one, or a value of another type at any depth."""
    return cast(T, _checked(kind, value))


def _checked(kind: Any, value: Any) -> Any:
    origin, arguments = get_origin(kind), get_args(kind)
    if kind is Any or (origin is UnionType and value is None and NoneType in arguments):
        return value
    if origin is UnionType:
        return _checked(arguments[0], value)
    if isinstance(kind, type) and is_dataclass(kind):
        hints = _hints(kind)
        return kind(**{name: _checked(hints[name], item) for name, item in value.items()})
    if origin is dict:
        return {key: _checked(arguments[1], item) for key, item in value.items()}
    if origin is list and isinstance(value, list):
        return [_checked(arguments[0], item) for item in value]
    given = type(value)  # Exactly, since a bool is an int.
    if given in (int, float) and math.isfinite(value) if kind is float else given is kind:
        return value
    raise TypeError(kind)
