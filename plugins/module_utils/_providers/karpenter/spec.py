"""The spec of Karpenter's NodePool: its fields, its requirements, and how a copy differs."""

from __future__ import annotations

import re
from collections.abc import Mapping

from ..._errors import InputError
from ..._kube.objects import TYPE_LABEL
from ..._kube.selectors import expression_matches
from ..._values import Json, at, merged, put
from ..base import PoolRequest
from ..fields import typed_fields, with_option

MIXED = "mixed"
"""The machine type of a pool that allows several."""
REQUIREMENTS, NODE_CLASS = "template.spec.requirements", "template.spec.nodeClassRef"

_WHAT = "a Karpenter NodePool"
_FIELDS: Json = {
    "template": {
        "metadata": {"labels": dict, "annotations": dict},
        "spec": {
            "requirements": list,
            "nodeClassRef": {"group": str, "kind": str, "name": str},
            "taints": list,
            "startupTaints": list,
            "expireAfter": str,
            "terminationGracePeriod": str,
        },
    },
    "disruption": {"consolidationPolicy": str, "consolidateAfter": str, "budgets": list},
    "limits": dict,
    "weight": int,
    "replicas": int,
}
_DEFAULTS: Json = {
    "template": {"spec": {"expireAfter": "720h", "requirements": []}},
    "disruption": {
        "consolidateAfter": "0s",
        "consolidationPolicy": "WhenEmptyOrUnderutilized",
        "budgets": [{"nodes": "10%"}],
    },
}
_REQUIREMENT: Json = {"key": str, "operator": str, "values": list, "minValues": int}
_INCLUSIVE = {"Gte": "Gt", "Lte": "Lt"}
# As in karpenter.k8s.aws/instance-family and karpenter.azure.com/sku-cpu.
_OF_THE_TYPE = re.compile(r"[^/]+/(instance|sku)-")


def requirements(spec: Json) -> list[Json]:
    return at(spec, REQUIREMENTS) or []


def admits(spec: Json, key: str, value: str | None) -> bool:
    labels = {} if value is None else {key: value}
    return all(_holds(item, labels) for item in requirements(spec) if item["key"] == key)


def _holds(requirement: Json, labels: Mapping[str, str]) -> bool:
    if strict := _INCLUSIVE.get(requirement["operator"]):
        return any(expression_matches({**requirement, "operator": name}, labels) for name in (strict, "In"))
    return expression_matches(requirement, labels)


def listed_values(spec: Json, key: str) -> list[str]:
    """Those that the requirements name for a label, and allow."""
    named = (value for item in requirements(spec) if item["key"] == key for value in item.get("values") or ())
    has_list = any(item["key"] == key and item["operator"] == "In" for item in requirements(spec))
    return [value for value in dict.fromkeys(named) if has_list and admits(spec, key, value)]


def machine_type_of(spec: Json) -> str:
    types = listed_values(spec, TYPE_LABEL)
    return types[0] if len(types) == 1 else MIXED


def is_static(spec: Json) -> bool:
    return "replicas" in spec


def comparable(spec: Json) -> Json:
    """With the requirements by key and in words, since their order means nothing."""
    rules: dict[str, list[str]] = {}
    for item in requirements(spec):
        least = f"(at least {item['minValues']})" if "minValues" in item else ""
        words = (item["operator"], ",".join(sorted(item.get("values") or ())), least)
        rules.setdefault(item["key"], []).append(" ".join(filter(None, words)))
    return put(spec, REQUIREMENTS, {key: "; ".join(sorted(own)) for key, own in rules.items()})


def designed(request: PoolRequest, base: Json) -> Json:
    """`base` with the request laid over it."""
    if request.version:
        raise InputError(
            "Karpenter takes a node's version from its NodeClass. Remove version, and name a NodeClass with the new "
            f"image in the spec's {NODE_CLASS}.name."
        )
    overrides = typed_fields(request.spec, _FIELDS, _WHAT)
    if given := requirements(overrides):
        overrides = put(overrides, REQUIREMENTS, [_checked(item) for item in given])
    if is_static(merged(base, overrides)):
        overrides = with_option(overrides, "replicas", request.size)
    spec = merged(_DEFAULTS, merged(base, overrides))
    if not all(at(spec, f"{NODE_CLASS}.{part}") for part in ("group", "kind", "name")):
        raise InputError(
            f"Pool {request.name} needs the group, kind and name of a NodeClass. Set them in the spec's {NODE_CLASS}, "
            "or copy another pool with like."
        )
    if request.machine_type not in (None, machine_type_of(spec)):
        spec = put(spec, REQUIREMENTS, _for_type(spec, str(request.machine_type), bool(given)))
    return spec


def _checked(item: object) -> Json:
    checked = merged({}, typed_fields(item, _REQUIREMENT, _WHAT, f"{REQUIREMENTS}.")) if isinstance(item, dict) else {}
    if not checked.keys() >= {"key", "operator"}:
        raise InputError(f"Each entry of {REQUIREMENTS} needs a key and an operator, and {item!r} lacks one.")
    return checked | ({"values": list(map(str, checked["values"]))} if "values" in checked else {})


def _for_type(spec: Json, machine_type: str, are_given: bool) -> list[Json]:
    """Inherited rules about the family, the size and the like could only contradict it."""
    if machine_type == MIXED or (are_given and not admits(spec, TYPE_LABEL, machine_type)):
        raise InputError(
            f"The machine type is {machine_type}, but the pool's {REQUIREMENTS} say otherwise. Change them in the "
            "spec, or leave the machine type out."
        )
    kept = (item for item in requirements(spec) if are_given or not _OF_THE_TYPE.match(item["key"]))
    own = {"key": TYPE_LABEL, "operator": "In", "values": [machine_type]}
    return [*(item for item in kept if item["key"] != TYPE_LABEL), own]
