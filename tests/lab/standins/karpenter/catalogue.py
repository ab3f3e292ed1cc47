"""The cloud behind Karpenter: its machine types and zones, and which of them meet a claim's requirements."""

import itertools
import operator
from dataclasses import dataclass

from kubernetes.utils import parse_quantity

from lab.objects import ZONE

TYPE, CAPACITY_TYPE = "node.kubernetes.io/instance-type", "karpenter.sh/capacity-type"
ZONES = ("zone-a", "zone-b", "zone-c")
BOUNDS = {"Gt": operator.gt, "Lt": operator.lt, "Gte": operator.ge, "Lte": operator.le}


@dataclass(frozen=True)
class Size:
    cpu: int
    gibibytes: int
    price: float

    @property
    def capacity(self):
        return {"cpu": str(self.cpu), "memory": f"{self.gibibytes}Gi", "pods": "110"}

    @property
    def allocatable(self):
        return self.capacity | {"cpu": f"{self.cpu * 1000 - 100}m", "memory": f"{self.gibibytes * 1024 - 10}Mi"}


TYPES = {
    "c6i.medium": Size(1, 1, 0.02),
    "m6i.large": Size(2, 8, 0.1),
    "m7i.large": Size(2, 8, 0.11),
    "m6i.2xlarge": Size(8, 32, 0.4),
}


def offerings():
    """Yield (price, labels)."""
    for (name, size), zone, market in itertools.product(TYPES.items(), ZONES, ("on-demand", "spot")):
        family, _, word = name.partition(".")
        own = {"family": family, "size": word, "cpu": str(size.cpu)}
        labels = {f"karpenter.kwok.sh/instance-{key}": value for key, value in own.items()}
        labels |= {TYPE: name, ZONE: zone, CAPACITY_TYPE: market}
        yield (
            size.price * (0.7 if market == "spot" else 1),
            labels | {"kubernetes.io/arch": "amd64", "kubernetes.io/os": "linux"},
        )


def meets(labels, requirement):
    value, values = labels.get(requirement["key"]), requirement.get("values", [])
    if bound := BOUNDS.get(requirement["operator"]):
        return value is not None and bound(int(value), int(values[0]))
    answers = {"In": value in values, "NotIn": value not in values, "Exists": value is not None}
    return answers.get(requirement["operator"], value is None)


def cheapest(requirements, requests, sold_out=()):
    """Return the labels of the cheapest machine that will do, or None. Only labels that machines have count."""
    fitting = [
        (price, labels)
        for price, labels in offerings()
        if labels[TYPE] not in sold_out
        and all(meets(labels, item) for item in requirements if item["key"] in labels)
        and holds(TYPES[labels[TYPE]].allocatable, requests)
    ]
    return min(fitting, key=lambda item: item[0])[1] if fitting else None


def holds(room, requests):
    return all(parse_quantity(amount) <= parse_quantity(room.get(name, 0)) for name, amount in requests.items())
