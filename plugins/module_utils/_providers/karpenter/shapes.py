"""A NodePool has no size, zones or machine of its own, so each new node is modelled on one that exists."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from ..._kube.objects import TYPE_LABEL, ZONE_LABEL, KubeObject
from ..._kube.quantities import amounts
from ..._values import Json, at
from .spec import MIXED, admits, listed_values, machine_type_of, requirements

_CAPACITY_TYPE = "karpenter.sh/capacity-type"
_KEPT = ("kubernetes.io/arch", "kubernetes.io/os", _CAPACITY_TYPE)
# Karpenter or the cloud gives these their values. For any other label of a requirement, the claim's maker does.
_RESOLVED = re.compile(r"([^/]*\.)?(karpenter\.[^/]+|kubernetes\.io|k8s\.aws|amazonaws\.com|azure\.com)/")


@dataclass(frozen=True)
class Shape:
    pins: dict[str, str]
    """The labels that the machine must have."""
    custom: dict[str, str]
    """Those of them that only the claim can give it."""
    requests: dict[str, str]
    likely: dict[str, str]
    """The labels that it is expected to have."""
    model: KubeObject | None = None
    """The claim of a machine that is no larger."""


def shapes(spec: Json, others: Sequence[KubeObject], own: Sequence[KubeObject], least: Json) -> Iterator[Shape]:
    """Of the nodes that follow the claims `own`, without end: the zones get the shares that they have now."""
    models = _largest_first(others) + _largest_first(own)
    zones = (model.labels.get(ZONE_LABEL) for model in models)
    weights = Counter(zone for zone in zones if zone and admits(spec, ZONE_LABEL, zone))
    weights = weights or Counter(listed_values(spec, ZONE_LABEL) or [""])
    have = Counter(claim_zone(claim) if "" not in weights else "" for claim in own)
    owed, machine_type = Counter(map(claim_zone, others)), machine_type_of(spec)
    twin = next((model for model in models if model.labels.get(TYPE_LABEL) == machine_type), None)
    while True:
        zone = min(
            weights, key=lambda name: (have[name] >= owed[name], have[name] / weights[name], -weights[name], name)
        )
        near = [model for model in models if model.labels.get(ZONE_LABEL) == zone] or models
        shape = _shape(spec, zone, near[have[zone] % len(near)] if near else None, least)
        yield replace(shape, model=twin) if twin else shape
        have[zone] += 1


def claim_zone(claim: KubeObject) -> str:
    """Also before its launch."""
    named = listed_values({"template": {"spec": claim.spec}}, ZONE_LABEL)
    return claim.labels.get(ZONE_LABEL) or (named[0] if len(named) == 1 else "")


def _largest_first(claims: Sequence[KubeObject]) -> list[KubeObject]:
    sizes = {claim: amounts(claim.status.get("allocatable")) for claim in claims if claim.status.get("allocatable")}
    return sorted(sizes, key=lambda claim: (-sizes[claim].get("cpu", 0), -sizes[claim].get("memory", 0), claim.name))


def _shape(spec: Json, zone: str, model: KubeObject | None, least: Json) -> Shape:
    labels, machine_type = model.labels if model else {}, machine_type_of(spec)
    keys, likely = {item["key"] for item in requirements(spec)}, _carried_over(spec, labels)
    # A spot machine may not be had again, and Karpenter then needs all the choice that the pool allows.
    is_scarce = likely.get(_CAPACITY_TYPE) in ("spot", "reserved")
    pins = {key: likely[key] for key in _KEPT if key in likely and not (is_scarce and key == _CAPACITY_TYPE)}
    pins |= {ZONE_LABEL: zone} if zone else {}
    likely = {**{key: values[0] for key in keys if (values := listed_values(spec, key))}, **likely, **pins}
    custom = _custom_labels(spec, likely)
    pins |= custom
    if machine_type != MIXED:
        return Shape(pins, custom, {}, likely)
    if model and not least and TYPE_LABEL in labels and _would_be_allowed(spec, labels):
        if not is_scarce:
            return Shape({**pins, TYPE_LABEL: labels[TYPE_LABEL]}, custom, {}, likely, model)
        return Shape(pins, custom, _size_of(model), likely, model)
    likely.pop(TYPE_LABEL, None)
    return Shape(pins, custom, least or _size_of(model), likely, None if least else model)


def _carried_over(spec: Json, labels: dict[str, str]) -> dict[str, str]:
    keys = {item["key"] for item in requirements(spec)} | set(filter(_RESOLVED.match, labels))
    return {key: value for key, value in labels.items() if key in keys and admits(spec, key, value)}


def _custom_labels(spec: Json, likely: dict[str, str]) -> dict[str, str]:
    keys = {item["key"] for item in requirements(spec)} - set(at(spec, "template.metadata.labels") or ())
    chosen = {key: likely.get(key, "any") for key in keys if not _RESOLVED.match(key)}
    return {key: value for key, value in chosen.items() if admits(spec, key, value)}


def _would_be_allowed(spec: Json, labels: dict[str, str]) -> bool:
    keys = {item["key"] for item in requirements(spec) if _RESOLVED.match(item["key"])} - {ZONE_LABEL}
    return all(admits(spec, key, labels.get(key)) for key in keys)


def _size_of(model: KubeObject | None) -> dict[str, str]:
    """By Karpenter's own estimate, which the same type meets again; with the devices that its pods asked for."""
    allocatable = model.status["allocatable"] if model else {}
    devices = [name for name in (at(model.spec, "resources.requests") or {} if model else ()) if "/" in name]
    return {name: allocatable[name] for name in ("cpu", "memory", *devices) if name in allocatable}
