"""The spec of OVHcloud's NodePool resource: its fields, defaults and rules."""

from __future__ import annotations

import re
from typing import Any

from ..._errors import InputError
from ..._values import Json, merged, suggestion
from ..base import PoolRequest

ANTI_AFFINITY_LIMIT = 5
FIXED_FIELDS = ("flavor", "antiAffinity", "monthlyBilled", "availabilityZones")

_FIELDS: Json = {
    "flavor": str,
    "desiredNodes": int,
    "minNodes": int,
    "maxNodes": int,
    "autoscale": bool,
    "autoscaling": {
        "scaleDownUnneededTimeSeconds": int,
        "scaleDownUnreadyTimeSeconds": int,
        "scaleDownUtilizationThreshold": str,
    },
    "antiAffinity": bool,
    "monthlyBilled": bool,
    "availabilityZones": list,
    "attachFloatingIPs": {"enabled": bool},
    "template": {
        "metadata": {"labels": dict, "annotations": dict, "finalizers": list},
        "spec": {"taints": list, "unschedulable": bool},
    },
}
_EMPTY_TEMPLATE: Json = {
    "metadata": {"labels": {}, "annotations": {}, "finalizers": []},
    "spec": {"taints": [], "unschedulable": False},
}
_DEFAULTS: Json = {
    "minNodes": 0,
    "autoscale": False,
    "autoscaling": {
        "scaleDownUnneededTimeSeconds": 600,
        "scaleDownUnreadyTimeSeconds": 1200,
        "scaleDownUtilizationThreshold": "0.5",
    },
    "antiAffinity": False,
    "monthlyBilled": False,
    "availabilityZones": [],
    "attachFloatingIPs": {"enabled": False},
    "template": _EMPTY_TEMPLATE,
}
_KIND_NAMES = {str: "text", int: "a whole number", bool: "true or false", list: "a list", dict: "a map"}


def with_defaults(spec: Json) -> Json:
    full = merged(_DEFAULTS, _without_nulls(spec))
    full.setdefault("maxNodes", ANTI_AFFINITY_LIMIT if full["antiAffinity"] else 100)
    full.setdefault("desiredNodes", full["minNodes"])
    return full


def _without_nulls(spec: Json) -> Json:
    return {
        key: _without_nulls(value) if isinstance(value, dict) else value
        for key, value in spec.items()
        if value is not None
    }


def check_name(name: str) -> None:
    if not re.fullmatch(r"[a-z]([-a-z0-9]{0,61}[a-z0-9])?", name):
        raise InputError(
            f"{name!r} is not a legal OVHcloud pool name. Use up to 63 lower-case letters, digits and hyphens, "
            "starting with a letter and not ending with a hyphen."
        )


def designed(request: PoolRequest, base: Json, size: int | None) -> Json:
    """`base` with the request laid over it; `size` applies where the request has none."""
    if request.version:
        raise InputError("On OVHcloud every node has the cluster's version. Remove version, and upgrade the cluster.")
    overrides = _typed(request.spec, _FIELDS, "")
    spec = merged(_without_nulls(base), overrides)
    for field, value in (("flavor", request.machine_type), ("desiredNodes", request.size)):
        if value is not None and overrides.get(field, value) != value:
            raise InputError(f"The spec sets {field} to {overrides[field]}, but {value} is asked for too. Keep one.")
        if value is not None:
            spec[field] = overrides[field] = value
    if "desiredNodes" not in overrides and size is not None:
        spec["desiredNodes"] = size
    if not spec.get("flavor"):
        raise InputError(f"Pool {request.name} needs a flavor. Set machine_type, or copy another pool with like.")
    if "template" in spec:
        spec["template"] = merged(_EMPTY_TEMPLATE, spec["template"])  # OVHcloud wants all five leaves, or none.
    _settle_bounds(spec, overrides)
    return spec


def _settle_bounds(spec: Json, overrides: Json) -> None:
    """A value that was only inherited gives way to one that was asked for."""
    full = with_defaults(spec)
    low, size, high = full["minNodes"], full["desiredNodes"], full["maxNodes"]
    if "desiredNodes" not in overrides:
        size = min(max(size, overrides.get("minNodes") or 0), overrides.get("maxNodes") or max(size, low))
    if "minNodes" not in overrides:
        low = min(low, size)
    if "maxNodes" not in overrides:
        high = max(min(high, ANTI_AFFINITY_LIMIT) if full["antiAffinity"] else high, size)
    if not 0 <= low <= size <= high:
        raise InputError(f"A size of {size} is not within minNodes {low} and maxNodes {high}. Change one of the three.")
    if full["antiAffinity"] and high > ANTI_AFFINITY_LIMIT:
        raise InputError(
            f"An OVHcloud pool with antiAffinity has at most {ANTI_AFFINITY_LIMIT} nodes, not {high}. "
            "Lower the size and maxNodes, or set antiAffinity: false in the spec."
        )
    spec.update(minNodes=low, desiredNodes=size, maxNodes=high)


def _typed(given: Json, fields: Json, path: str) -> Json:
    result = {}
    for key, value in given.items():
        if key not in fields:
            raise InputError(
                f"{path}{key} is not a field of an OVHcloud NodePool.{suggestion(str(key), fields)} "
                f"The fields there are: {', '.join(fields)}."
            )
        nested = isinstance(fields[key], dict)
        value = None if value is None else _converted(value, dict if nested else fields[key], f"{path}{key}")
        result[key] = _typed(value, fields[key], f"{path}{key}.") if nested and value else value
    return result


def _converted(value: object, kind: type, path: str) -> Any:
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
    raise InputError(f"{path} of an OVHcloud NodePool must be {_KIND_NAMES[kind]}, not {value!r}. Correct the spec.")
