"""What EKS would refuse, what a copy would lose, and who else may act while a migration runs."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from ..._findings import Finding
from ..._kube.objects import Node
from ..._values import Json, at, release, some
from ..base import Intent, Pool
from .api import Aws
from .catalogue import Catalogue
from .dependents import lone_balancers, orphaned_role
from .fields import CUSTOM
from .groups import Group
from .registration import POOL_LABEL
from .room import room_findings
from .templates import EKSCTL_NAME, OWNER_TAGS, Templates, user_data

_LAST_AL2 = (1, 32)
_TIED_TO_TYPE = ("CpuOptions", "CreditSpecification", "CapacityReservationSpecification", "Placement")
_EKS_HOOKS = ("Launch-LC-Hook", "Terminate-LC-Hook")
_ON_THE_ASG = (
    ("describe_lifecycle_hooks", "LifecycleHooks", "LifecycleHookName", "the hook"),
    ("describe_scheduled_actions", "ScheduledUpdateGroupActions", "ScheduledActionName", "the schedule"),
    ("describe_policies", "ScalingPolicies", "PolicyName", "the policy"),
)


@dataclass(frozen=True)
class Review:
    aws: Aws
    catalogue: Catalogue
    templates: Templates
    cluster: Json
    groups: Mapping[str, Group]
    others: Sequence[Node]
    """The Nodes of no managed group."""
    intent: Intent

    def findings(self) -> Iterator[Finding]:
        wanted, leaving, managed = self.intent.wanted, self.intent.leaving, self.intent.managed
        if wanted and managed:
            yield from room_findings(self.catalogue, self.cluster, self.intent.pools, wanted)
            if wanted.name not in self.intent.pools:
                yield from self._version(wanted)
                yield from self._image(wanted)
                yield from self._template(wanted)
        for group in (self.groups[pool.name] for pool in (leaving, wanted) if pool and pool.name in self.groups):
            yield from self._state(group)
        yield from self._balancers()
        if leaving and managed and not leaving.deleting:
            yield from self._removal(self.groups[leaving.name])
        if leaving and wanted:
            yield from self._other_launchers()
        if denied := self.catalogue.denied:
            cause = f"The credentials may not call {some(denied, 10)}, so not all that green needs was checked."
            yield Finding("warning", "not_checked", "Credentials", cause, "Grant the policy of docs/providers/eks.md.")

    def _version(self, pool: Pool) -> Iterator[Finding]:
        control_plane, subject = self.cluster["version"], f"Pool {pool.name}"
        if pool.spec.get("amiType") == CUSTOM or pool.version == control_plane:
            return
        if release(pool.version) > release(control_plane):
            cause = f"Its version {pool.version} is newer than the control plane's, {control_plane}."
            major, minor = release(control_plane)[:2]
            words = ["aws", "eks", "update-cluster-version", "--region", self.aws.region]
            words += ["--name", self.aws.cluster_name, "--kubernetes-version", f"{major}.{minor + 1}"]
            remedy = "Upgrade the control plane first, one minor version at a time."
            yield Finding("blocked", "eks_version", subject, cause, remedy, command=shlex.join(words))
        else:
            cause = f"Its version {pool.version} is behind the control plane's, and EKS may refuse to create it."
            yield Finding(
                "warning", "eks_version", subject, cause, f'To upgrade, set nodepool_version: "{control_plane}".'
            )

    def _image(self, pool: Pool) -> Iterator[Finding]:
        """An image fixes the architecture and the drivers, so it must follow the machine type."""
        image, subject = pool.spec.get("amiType", ""), f"Pool {pool.name}"
        types = self.catalogue.machine_types(pool.spec["instanceTypes"]) or {}
        if image.startswith("AL2_") and release(pool.version) > _LAST_AL2:
            cause = f"Amazon Linux 2 has no image for Kubernetes {pool.version}."
            remedy = "Set amiType to one of AL2023 or Bottlerocket. They take user data of another form."
            yield Finding("blocked", "eks_image", subject, cause, remedy)
        elif (is_arm := self._is_arm(pool)) is not None and (odd := [n for n in types if types[n].is_arm != is_arm]):
            cause = f"Its image ({image}) is for {'Arm' if is_arm else 'x86'}, and {some(odd)} is not."
            other = image.replace("ARM_64", "x86_64") if is_arm else image.replace("x86_64", "ARM_64")
            remedy = "Name a launchTemplate with such an image" if image == CUSTOM else f"Set amiType: {other}"
            yield Finding("blocked", "eks_image", subject, cause, f"{remedy} in the spec, or keep the architecture.")
        elif any(item.gpus for item in types.values()) and image and not re.search("NVIDIA|GPU|CUSTOM|WINDOWS", image):
            cause = f"Its image ({image}) has no driver for the GPUs of {pool.machine_type}."
            yield Finding("warning", "eks_image", subject, cause, "Set amiType to one with NVIDIA in its name.")

    def _is_arm(self, pool: Pool) -> bool | None:
        image = pool.spec.get("amiType")
        if image != CUSTOM:
            return "ARM_64" in image if image else None
        source = self._source(pool)
        types = self.catalogue.machine_types(source.spec.get("instanceTypes", [])) if source else None
        return next((item.is_arm for item in (types or {}).values()), None)

    def _source(self, pool: Pool) -> Pool | None:
        """A pool that runs on the template from which this one's is made."""
        own = {key: value for key, value in pool.spec.get("launchTemplate", {}).items() if key != "copy"}
        return next((other for other in self.intent.pools.values() if other.spec.get("launchTemplate") == own), None)

    def _template(self, pool: Pool) -> Iterator[Finding]:
        if not (reference := pool.spec.get("launchTemplate")):
            return
        subject, source, data = f"Pool {pool.name}", self._source(pool), self.templates.data(pool.spec)
        if not self.templates.find(reference):
            cause = f"Version {reference['version']} of its launch template {reference['id']} is gone."
            yield Finding(
                "blocked", "eks_template", subject, cause, "Name another in launchTemplate, or set it to null."
            )
        if source and source.machine_type != pool.machine_type and (tied := list(filter(data.get, _TIED_TO_TYPE))):
            cause = f"Its launch template sets {', '.join(tied)}, which may not suit {pool.machine_type}."
            yield Finding("warning", "eks_template", subject, cause, "Check that, or name another in launchTemplate.")
        named = re.findall(rf"(?:{POOL_LABEL}|{EKSCTL_NAME})=([-\w]+)", user_data(data))
        if wrong := sorted(set(named) - {pool.name}):
            cause = f"Its user data labels nodes as {some(wrong)}. The run goes by instances, but selectors do not."
            yield Finding("warning", "eks_template", subject, cause, "Name a corrected template in launchTemplate.")

    def _state(self, group: Group) -> Iterator[Finding]:
        subject = f"Pool {group.name}"
        if group.status == "UPDATING" and self._is_rolling(group):
            cause = "EKS is replacing its nodes for a new version, and has raised its sizes for that."
            yield Finding("blocked", "eks_updating", subject, cause, "Wait until that update has ended.")
        elif group.status == "DEGRADED":
            cause = f"EKS reports it as degraded{group.troubles}."
            yield Finding(
                "warning", "eks_degraded", subject, cause, "Make sure that a copy does not inherit the cause."
            )

    def _is_rolling(self, group: Group) -> bool:
        request = {"name": self.aws.cluster_name, "nodegroupName": group.name}
        ids = self.aws.read("eks", "list_updates", **request).get("updateIds", ())
        updates = (self.aws.read("eks", "describe_update", **request, updateId=key)["update"] for key in ids)
        return any((item["status"], item["type"]) == ("InProgress", "VersionUpdate") for item in updates)

    def _balancers(self) -> Iterator[Finding]:
        wanted, leaving = self.intent.wanted, self.intent.leaving
        emptied = leaving or (wanted if wanted and not wanted.size else None)
        if emptied and (blue := self.groups.get(emptied.name)) and blue.staying and blue.status != "DELETING":
            green = self.groups.get(wanted.name) if wanted and leaving else None
            staying = (item for item in self.groups.values() if item is green or (item is not blue and item.staying))
            yield from lone_balancers(self.aws, blue, staying, green)

    def _removal(self, blue: Group) -> Iterator[Finding]:
        wanted, subject = self.intent.wanted, f"Pool {blue.name}"
        kept = {item.raw["nodeRole"] for item in self.groups.values() if item is not blue and item.status != "DELETING"}
        kept |= {wanted.spec["nodeRole"]} if wanted else set()
        yield from orphaned_role(self.aws, self.cluster, blue, kept, self.others)
        if owner := next((name for tag, name in OWNER_TAGS.items() if tag in blue.tags), None):
            cause = f"Its tags show that {owner} owns it, and perhaps the role and security groups that a copy shares."
            remedy = "Keep those when you remove the pool there; or add green there, with nodepool_manage_pools: false."
            yield Finding("warning", "eks_owned_elsewhere", subject, cause, remedy)
        if wanted and wanted.name not in self.groups and blue.asg and (lost := list(self._put_on_the_asg(blue))):
            cause = f"Its Auto Scaling group has {some(lost, 5)}, which EKS does not give to a copy."
            remedy = "Add them to green's, after a run with nodepool_stop_after: provision."
            yield Finding("warning", "eks_not_copied", subject, cause, remedy)

    def _put_on_the_asg(self, group: Group) -> Iterator[str]:
        for method, items, key, what in _ON_THE_ASG:
            listed = self.catalogue.read("autoscaling", method, AutoScalingGroupName=group.asg_name) or {}
            yield from (f"{what} {item[key]}" for item in listed.get(items, ()) if item[key] not in _EKS_HOOKS)
        keys = (tag["Key"] for tag in group.asg.get("Tags", ()))
        yield from (f"the tag {key}" for key in keys if key.startswith("k8s.io/cluster-autoscaler/node-template/"))

    def _other_launchers(self) -> Iterator[Finding]:
        has_karpenter = any("karpenter.sh/nodepool" in node.labels for node in self.others)
        if (is_auto := at(self.cluster, "computeConfig.enabled")) or has_karpenter:
            cause = f"{'Auto Mode' if is_auto else 'Karpenter'} launches a node for any pod that does not fit at once."
            yield Finding("warning", "eks_other_launcher", "Cluster", cause, "Give the new pool room to spare.")
