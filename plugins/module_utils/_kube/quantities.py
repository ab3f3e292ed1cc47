"""Resource quantities, and what a pod asks for. Every amount is in thousandths, so that sums are exact."""

from __future__ import annotations

import math
from collections.abc import Mapping
from functools import lru_cache

from .._values import Json

Resources = dict[str, int]
ONE = 1000


@lru_cache(maxsize=4096)
def quantity(text: str | int | float) -> int:
    from kubernetes.utils import parse_quantity

    return math.ceil(parse_quantity(str(text)) * ONE)


def amounts(quantities: Mapping[str, str] | None) -> Resources:
    return {name: quantity(text) for name, text in (quantities or {}).items()}


def format_amount(resource: str, amount: float) -> str:
    if not any(word in resource for word in ("memory", "storage", "hugepages")):
        return f"{amount / ONE:g}"
    mebibytes = amount / ONE / 2**20
    return f"{round(mebibytes / 1024, 1):g}Gi" if mebibytes >= 1024 else f"{round(mebibytes)}Mi"


def _declared(holder: Json, field: str) -> Resources:
    resources = holder.get("resources") or {}
    # In a template, a limit with no request has yet to become one.
    return amounts({**(resources.get("limits") or {}), **(resources.get(field) or {})})


def _add(total: Resources, more: Resources) -> Resources:
    return {**total, **{name: total.get(name, 0) + amount for name, amount in more.items()}}


def pod_resources(spec: Json, field: str = "requests") -> Resources:
    """The larger of the running containers and the peak of initialisation, then the runtime's overhead."""
    sidecars: Resources = {}
    peaks = []
    for container in spec.get("initContainers") or ():
        peaks.append(_add(sidecars, _declared(container, field)))
        if container.get("restartPolicy") == "Always":
            sidecars = peaks[-1]
    total = sidecars
    for container in spec.get("containers") or ():
        total = _add(total, _declared(container, field))
    for peak in peaks:
        total = {**total, **{name: max(total.get(name, 0), amount) for name, amount in peak.items()}}
    total = {**total, **amounts((spec.get("resources") or {}).get(field))}
    return {name: amount for name, amount in _add(total, amounts(spec.get("overhead"))).items() if amount}
