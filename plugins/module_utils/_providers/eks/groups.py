"""A managed node group with its Auto Scaling group. Only that knows the sizes and the instances: EKS trails it."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from ..._kube.objects import PREFIX, Node
from ..._values import Json, at, one_line
from .api import Aws
from .registration import POOL_LABEL

FIXED_TAG = PREFIX + "fixed-size"
"""Its limits differ only because it is empty, or is losing nodes. Void once `maxSize` exceeds the tag's value."""
SUSPENDED_TAG = PREFIX + "suspended"
"""The process of its Auto Scaling group that we have suspended, and so may resume."""

_NAMES_AT_ONCE = 50


class Sizes(NamedTuple):
    low: int
    size: int
    high: int

    @classmethod
    def fixed(cls, size: int) -> Sizes:
        return cls(size, size, max(size, 1))  # EKS takes no maximum of 0.

    @classmethod
    def of(cls, config: Json) -> Sizes:
        return cls(config["minSize"], config["desiredSize"], config["maxSize"])

    @classmethod
    def within(cls, limits: Json, size: int) -> Sizes:
        """The limits give way: AWS would add or end instances to meet them."""
        return cls(min(limits["minSize"], size), size, max(limits["maxSize"], size))

    def config(self) -> Json:
        return {"minSize": self.low, "desiredSize": self.size, "maxSize": self.high}


def instance_of(node: Node) -> str | None:
    found = re.fullmatch(r"aws://.*/(i-[0-9a-f]+)", node.provider_id)
    return found[1] if found else None


@dataclass(frozen=True)
class Group:
    raw: Json
    asg: Json
    """Empty before EKS has made it, and once it is gone."""

    @property
    def name(self) -> str:
        return str(self.raw["nodegroupName"])

    @property
    def asg_name(self) -> str:
        return str(self.asg["AutoScalingGroupName"])

    @property
    def status(self) -> str:
        return str(self.raw.get("status"))

    @property
    def tags(self) -> Json:
        return self.raw.get("tags") or {}

    @property
    def sizes(self) -> Sizes:
        if not self.asg or self.status == "CREATING":
            return Sizes.of(self.raw["scalingConfig"])
        return Sizes(self.asg["MinSize"], self.asg["DesiredCapacity"], self.asg["MaxSize"])

    @property
    def is_tagged_fixed(self) -> bool:
        tag = self.tags.get(FIXED_TAG, "")
        return bool(tag.isdecimal() and self.sizes.high <= int(tag))

    @property
    def is_fixed(self) -> bool:
        """A group has no switch for autoscaling: an autoscaler may move it wherever its limits allow."""
        return self.sizes.low == self.sizes.high or self.is_tagged_fixed

    @cached_property
    def instances(self) -> dict[str, Json]:
        """With those on their way out, and without those of a warm pool."""
        listed = self.asg.get("Instances", ())
        return {item["InstanceId"]: item for item in listed if not item["LifecycleState"].startswith("Warmed")}

    @cached_property
    def staying(self) -> dict[str, Json]:
        leaving = ("Terminat", "Detach")
        return {key: item for key, item in self.instances.items() if not item["LifecycleState"].startswith(leaving)}

    @property
    def troubles(self) -> str:
        """For the end of a message."""
        issues = (f"{item.get('code')}: {item.get('message')}" for item in at(self.raw, "health.issues") or ())
        said = one_line("; ".join(issues), 800).rstrip(".")
        return f" ({said})" if said else ""

    def zones(self, without: Collection[str] = ()) -> Counter[str]:
        """The instances in each of its zones."""
        counts = Counter(dict.fromkeys(self.asg.get("AvailabilityZones", ()), 0))
        counts.update(item["AvailabilityZone"] for key, item in self.staying.items() if key not in without)
        return counts


def members(groups: Iterable[Group], nodes: Sequence[Node]) -> dict[str | None, list[Node]]:
    """The Nodes of each group. The instance decides, since the label comes from user data, which may be blue's."""
    owners = {instance: group.name for group in groups for instance in group.instances}
    found: dict[str | None, list[Node]] = {}
    for node in nodes:
        found.setdefault(owners.get(instance_of(node) or "") or node.labels.get(POOL_LABEL), []).append(node)
    return found


def read_groups(aws: Aws, names: Iterable[str] | None = None) -> dict[str, Group]:
    """Those of the `names` that exist, or all."""
    cluster = aws.cluster_name
    if names is None:
        names = aws.read("eks", "list_nodegroups", clusterName=cluster).get("nodegroups", [])
    answers = [aws.find("eks", "describe_nodegroup", clusterName=cluster, nodegroupName=name) for name in names]
    if None in answers:
        aws.cluster()  # A cluster that is missing gives the same code as a group that is gone.
    raws = [answer["nodegroup"] for answer in answers if answer]
    wanted = list(filter(None, map(_asg_name, raws)))
    asgs: dict[str, Json] = {}
    for start in range(0, len(wanted), _NAMES_AT_ONCE):
        some = wanted[start : start + _NAMES_AT_ONCE]
        listed = aws.read("autoscaling", "describe_auto_scaling_groups", AutoScalingGroupNames=some)
        asgs |= {item["AutoScalingGroupName"]: item for item in listed["AutoScalingGroups"]}
    return {raw["nodegroupName"]: Group(raw, asgs.get(_asg_name(raw), {})) for raw in raws}


def _asg_name(raw: Json) -> str:
    return next((item["name"] for item in at(raw, "resources.autoScalingGroups") or ()), "")
