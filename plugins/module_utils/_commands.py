"""The commands that a message suggests. None does more than the one that was typed."""

from __future__ import annotations

import re
from collections.abc import Mapping

from ._values import to_json


def assignments(variables: Mapping[str, object]) -> list[str]:
    """One `-e`; as JSON where `name=value` would change a value or its type."""
    if not variables:
        return []
    if all(isinstance(value, str) and re.fullmatch(r"[\w.,:/*~@%+-]*", value) for value in variables.values()):
        return ["-e", " ".join(f"{name}={value}" for name, value in variables.items())]
    return ["-e", to_json(variables)]
