"""The variable of a ClusterClass that holds the machine type. Its name is the class's author's choice."""

from __future__ import annotations

from ..._errors import InputError
from ..._values import Json, at, flattened, put
from .spec import OVERRIDES


def _by_name(variables: list[Json] | None) -> Json:
    return {item["name"]: item.get("value") for item in variables or ()}


def _values(spec: Json, topology: Json) -> Json:
    return _by_name(topology.get("variables")) | _by_name(at(spec, OVERRIDES))


def with_overrides(spec: Json, overrides: list[Json]) -> Json:
    """Each takes the place of the one of its name."""
    if not all(isinstance(item, dict) and isinstance(item.get("name"), str) for item in overrides):
        raise InputError(f"Each of {OVERRIDES} needs a name and a value. Correct the spec.")
    named = {item["name"]: item for item in (*(at(spec, OVERRIDES) or ()), *overrides)}
    return put(spec, OVERRIDES, [item for item in named.values() if item.get("value") is not None] or None)


def holder_of(machine_type: str | None, spec: Json, topology: Json) -> str | None:
    """The one variable with that value. The control plane often has the workers' type."""
    for values in (_by_name(at(spec, OVERRIDES)), _values(spec, topology)):
        paths = [path for path, value in flattened(values).items() if value == machine_type]
        if machine_type and (paths := [path for path in paths if "control" not in path.lower()]):
            return paths[0] if len(paths) == 1 else None
    return None


def value_of(path: str, spec: Json, topology: Json) -> str | None:
    value = at(_values(spec, topology), path)
    return value if isinstance(value, str) else None


def with_value(path: str, value: str, spec: Json, topology: Json) -> Json:
    """An override stands for the whole variable, so an object's other fields go with it."""
    name = path.partition(".")[0]
    return with_overrides(spec, [{"name": name, "value": put(_values(spec, topology), path, value)[name]}])
