"""Sends one write at a time, and follows EKS's updates. Each method answers None when it has nothing left to do."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import Any

from ..._errors import NodePoolError
from ..._values import Json, one_line, some
from ..base import Waiting
from .api import Aws, AwsError
from .groups import FIXED_TAG, SUSPENDED_TAG, Group, Sizes

_REBALANCING = "AZRebalance"
# In these states EKS may take no update, and such a group must still be frozen, emptied and replaced.
_UNWELL = ("DEGRADED", "CREATE_FAILED", "DELETE_FAILED")


class Writer:
    def __init__(self, aws: Aws) -> None:
        self._aws = aws
        self._updates: dict[str, str] = {}
        self._ended: set[str] = set()

    def send(self, what: str, service: str, method: str, **request: Any) -> Waiting:
        return self.attempt(what, service, method, **request)[0]

    def attempt(self, what: str, service: str, method: str, **request: Any) -> tuple[Waiting, Json | None]:
        """With the reply, if AWS has taken it. If not, or if that is unknown, the next step looks again."""
        try:
            return Waiting(f"AWS has been asked to {what}"), self._aws.write(service, method, **request)
        except AwsError as error:
            if not (error.busy or error.passing):
                raise
            return Waiting(f"AWS has not yet agreed to {what}: {error.message}"), None

    def pending(self, name: str) -> Waiting | None:
        """Ask before the group is read, so that what is read is newer than the update."""
        if name not in self._updates:
            return None
        request = {"name": self._aws.cluster_name, "nodegroupName": name, "updateId": self._updates[name]}
        update = (self._aws.find("eks", "describe_update", **request) or {}).get("update", {})
        if update.get("status") == "InProgress":
            return Waiting(f"EKS is updating pool {name}")
        del self._updates[name]
        if update.get("status") in ("Failed", "Cancelled"):
            said = "; ".join(
                f"{item.get('errorCode')}: {item.get('errorMessage')}" for item in update.get("errors", ())
            )
            raise NodePoolError(
                f"EKS could not update pool {name}: {one_line(said or update['status']).rstrip('.')}. "
                "Correct that, and run again."
            )
        return None

    def configure(self, group: Group, fields: Json) -> Waiting:
        what = f"change the {', '.join(fields)} of pool {group.name}, which is {group.status}{group.troubles}"
        request = {"clusterName": self._aws.cluster_name, "nodegroupName": group.name, **fields}
        step, reply = self.attempt(what, "eks", "update_nodegroup_config", **request)
        if reply is None:
            return step
        self._updates[group.name] = reply["update"]["id"]
        return Waiting(f"EKS is updating pool {group.name}")

    def retag(self, group: Group, added: Json | None = None, removed: Iterable[str] = ()) -> Waiting | None:
        what, arn = f"tag pool {group.name}", group.raw["nodegroupArn"]
        if tags := {key: value for key, value in (added or {}).items() if group.tags.get(key) != value}:
            return self.send(what, "eks", "tag_resource", resourceArn=arn, tags=tags)
        if keys := [key for key in removed if key in group.tags]:
            return self.send(what, "eks", "untag_resource", resourceArn=arn, tagKeys=keys)
        return None

    def resize(self, group: Group, sizes: Sizes, is_fixed: bool) -> Waiting | None:
        """`sizes` must come from this very reading of the group: AWS picks the instances that a lower size ends."""
        needs_tag = is_fixed and sizes.low != sizes.high
        if needs_tag and not group.is_tagged_fixed:
            return self.retag(group, {FIXED_TAG: str(group.sizes.high)})
        if group.sizes != sizes:
            return self._send_sizes(group, sizes)
        return self.retag(group, {FIXED_TAG: str(sizes.high)}) if needs_tag else self.retag(group, removed=[FIXED_TAG])

    def _send_sizes(self, group: Group, sizes: Sizes) -> Waiting:
        if group.status in _UNWELL and group.asg:
            request = {"AutoScalingGroupName": group.asg_name, "MinSize": sizes.low, "MaxSize": sizes.high}
            request |= {"DesiredCapacity": sizes.size} if sizes.size != group.sizes.size else {}
            return self.send(f"resize pool {group.name}", "autoscaling", "update_auto_scaling_group", **request)
        config = sizes.config()
        if sizes.size == group.sizes.size == group.raw["scalingConfig"]["desiredSize"]:
            del config["desiredSize"]  # If an autoscaler has just moved it, EKS then refuses and does not undo that.
        try:
            return self.configure(group, {"scalingConfig": config})
        except AwsError as error:
            if "desiredSize" in config or "be greater than" not in error.message:
                raise
            return Waiting(f"the size of pool {group.name} has just changed")

    def end(self, group: Group, instances: Collection[str]) -> Waiting | None:
        """Ends those that are not yet on their way out, and lowers the size with each."""
        left = [key for key in instances if key in group.staying]
        if not left:
            return None
        if self._ended.intersection(left):  # A read can be older than a write, and a second one could lower it twice.
            return Waiting(f"AWS is about to end {some(sorted(self._ended.intersection(left)))}")
        low, size, high = group.sizes
        lowest = min(low, max(size - len(left), 0))
        if step := self._hold_zones(group, left) or self.resize(group, Sizes(lowest, size, high), group.is_fixed):
            return step
        zones = group.zones()
        first = max(left, key=lambda key: (zones[group.staying[key]["AvailabilityZone"]], key))
        request = {"InstanceId": first, "ShouldDecrementDesiredCapacity": True}
        step, reply = self.attempt(f"end {first}", "autoscaling", "terminate_instance_in_auto_scaling_group", **request)
        if reply is not None:
            self._ended.add(first)
        return step

    def _hold_zones(self, group: Group, leaving: Collection[str]) -> Waiting | None:
        """AWS evens out zones by ending busy instances, whatever their pods' budgets say."""
        if _is_even(group, leaving) or _is_suspended(group):
            return None
        return self.retag(group, {SUSPENDED_TAG: _REBALANCING}) or self._switch(group, "suspend")

    def release_zones(self, group: Group) -> Waiting | None:
        """Resumes the rebalancing that we have suspended, once it would end nothing."""
        if SUSPENDED_TAG not in group.tags:
            return None
        if not _is_suspended(group):
            return self.retag(group, removed=[SUSPENDED_TAG])
        if _is_even(group):
            return self._switch(group, "resume")
        self._aws.run.warn(
            f"The zones of pool {group.name} are uneven, so its {_REBALANCING} is suspended: AWS would end a busy "
            "node. The next resize that leaves them even resumes it. To do that now: aws autoscaling resume-processes "
            f"--region {self._aws.region} --auto-scaling-group-name {group.asg_name} --scaling-processes {_REBALANCING}"
        )
        return None

    def _switch(self, group: Group, verb: str) -> Waiting:
        request = {"AutoScalingGroupName": group.asg_name, "ScalingProcesses": [_REBALANCING]}
        return self.send(f"{verb} the rebalancing of pool {group.name}", "autoscaling", f"{verb}_processes", **request)


def _is_even(group: Group, without: Collection[str] = ()) -> bool:
    counts = group.zones(without).values()
    return max(counts, default=0) - min(counts, default=0) <= 1


def _is_suspended(group: Group) -> bool:
    return any(item["ProcessName"] == _REBALANCING for item in group.asg.get("SuspendedProcesses", ()))
