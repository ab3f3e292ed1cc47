"""The spec of OVHcloud's NodePool resource: its fields, defaults and rules."""

from __future__ import annotations

from ..._errors import InputError
from ..._values import Json, merged
from ..base import PoolRequest
from ..fields import settled_sizes, typed_fields, with_option

ANTI_AFFINITY_LIMIT = 5
FIXED_FIELDS = ("flavor", "antiAffinity", "availabilityZones")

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


def designed(request: PoolRequest, base: Json, size: int | None) -> Json:
    """`base` with the request laid over it; `size` applies where the request has none."""
    if request.version:
        raise InputError("On OVHcloud every node has the cluster's version. Remove version, and upgrade the cluster.")
    overrides = typed_fields(request.spec, _FIELDS, "an OVHcloud NodePool")
    overrides = with_option(with_option(overrides, "flavor", request.machine_type), "desiredNodes", request.size)
    spec = merged(_without_nulls(base), overrides)
    if "desiredNodes" not in overrides and size is not None:
        spec["desiredNodes"] = size
    if not spec.get("flavor"):
        raise InputError(f"Pool {request.name} needs a flavor. Set machine_type, or copy another pool with like.")
    if "template" in spec:
        spec["template"] = merged(_EMPTY_TEMPLATE, spec["template"])  # OVHcloud wants all five leaves, or none.
    _settle_bounds(spec, overrides)
    return spec


def _settle_bounds(spec: Json, overrides: Json) -> None:
    full = with_defaults(spec)
    ceiling = min(full["maxNodes"], ANTI_AFFINITY_LIMIT) if full["antiAffinity"] else full["maxNodes"]
    asked = (overrides.get("minNodes"), overrides.get("desiredNodes"), overrides.get("maxNodes"))
    low, size, high = settled_sizes((full["minNodes"], full["desiredNodes"], ceiling), asked, ("minNodes", "maxNodes"))
    if full["antiAffinity"] and high > ANTI_AFFINITY_LIMIT:
        raise InputError(
            f"An OVHcloud pool with antiAffinity has at most {ANTI_AFFINITY_LIMIT} nodes, not {high}. "
            "Lower the size and maxNodes, or set antiAffinity: false in the spec."
        )
    spec.update(minNodes=low, desiredNodes=size, maxNodes=high)
