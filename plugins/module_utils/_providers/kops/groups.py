"""Instance groups as pools: what one is, and what one that is asked for should be."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ..._errors import InputError
from ..._kube.objects import Node
from ..._values import Json, merged
from ..base import Pool, PoolRequest
from ..fields import check_pool_name, settled_sizes, typed_fields, with_option
from .private import PRIVATE_FIELDS

GROUP_LABEL = "kops.k8s.io/instancegroup"
LIVE_FIELDS = ("minSize", "maxSize", "autoscale", "autoscalePriority")
"""Any other reaches only machines that start later."""

_TEMPLATE_TAG = f"k8s.io/cluster-autoscaler/node-template/label/{GROUP_LABEL}"
_TAINT = re.compile(r"([^=:]+)(?:=([^=:]*))?:(NoSchedule|PreferNoSchedule|NoExecute)")
_DEFAULT_SIZE = 2
_FIELDS_BY_TYPE = {
    str: "role manager image machineType rootVolumeType rootVolumeEncryptionKey maxPrice cpuCredits tenancy "
    "securityGroupOverride instanceInterruptionBehavior updatePolicy maxInstanceLifetime gcpProvisioningModel",
    int: "minSize maxSize autoscalePriority rootVolumeSize rootVolumeIops rootVolumeThroughput spotDurationInMinutes",
    bool: "autoscale rootVolumeOptimization rootVolumeDeleteOnTermination rootVolumeEncryption associatePublicIp "
    "capacityRebalance detailedInstanceMonitoring instanceProtection compressUserData",
    list: "volumes volumeMounts subnets zones hooks additionalSecurityGroups fileAssets taints additionalUserData "
    "suspendProcesses externalLoadBalancers sysctlParameters packages guestAccelerators",
    dict: "cloudLabels nodeLabels kubelet mixedInstancesPolicy iam rollingUpdate instanceMetadata warmPool containerd",
}
_FIELDS: Json = {name: kind for kind, names in _FIELDS_BY_TYPE.items() for name in names.split()}


def why_not_a_pool(name: str, spec: Json) -> str | None:
    if spec.get("role") != "Node":
        return f"Instance group {name} has the role {spec.get('role')}. Only groups with the role Node are pools."
    if spec.get("manager") == "Karpenter":
        return f"Karpenter manages instance group {name}, which so has no size. Change its Karpenter NodePool instead."
    return None


def bounds(spec: Json) -> tuple[int, int]:
    low = int(spec.get("minSize", _DEFAULT_SIZE))
    return low, int(spec.get("maxSize", max(low, _DEFAULT_SIZE)))


def taints(spec: Json) -> list[Json]:
    parsed = []
    for text in spec.get("taints") or ():
        if not (isinstance(text, str) and (match := _TAINT.fullmatch(text))):
            raise InputError(f"{text!r} is not a kOps taint. Write it as text, such as key=value:NoSchedule.")
        parsed.append({"key": match[1], "effect": match[3], **({"value": match[2]} if match[2] else {})})
    return parsed


@dataclass(frozen=True)
class Groups:
    cluster: Json
    """The cluster's spec."""
    direct: bool
    """False when Terraform applies it."""
    release: tuple[int, ...]
    """That of the kops program."""

    @property
    def cloud(self) -> str:
        return str(self.cluster.get("cloudProvider", ""))

    @property
    def version(self) -> str:
        return "v" + str(self.cluster.get("kubernetesVersion", "")).rpartition("/")[2].lstrip("v")

    @property
    def keeps_machines(self) -> bool:
        """Whether minSize can be lowered after the start. Elsewhere it is the number of machines."""
        return self.direct and (self.cloud == "aws" or self.is_never_resized)

    @property
    def is_never_resized(self) -> bool:
        """Earlier releases set a group on GCE to its minSize at each update."""
        return self.cloud == "gce" and self.release >= (1, 32, 1)

    def is_listed(self, spec: Json) -> bool:
        """Whether the autoscaler add-on has the group in its list."""
        return bool((self.cluster.get("clusterAutoscaler") or {}).get("enabled")) and spec.get("autoscale") is not False

    def zones(self, spec: Json) -> list[str]:
        subnets = [item for item in self.cluster.get("subnets") or () if item["name"] in spec.get("subnets", ())]
        return spec.get("zones") or sorted({item["zone"] for item in subnets if item.get("zone")})

    def observed(self, group: Json, machines: int, nodes: Sequence[Node]) -> Pool:
        pool = self._pool(group["metadata"]["name"], max(machines, bounds(group["spec"])[0]), group["spec"])
        version = nodes[0].kubelet_version if nodes else None
        identity = group["metadata"].get("creationTimestamp") or ""
        return replace(pool, version=version, identity=identity, machines=machines, nodes=tuple(nodes))

    def designed(self, request: PoolRequest, base: Pool | None) -> Pool:
        is_new = base is None or base.name != request.name
        if is_new:
            check_pool_name(request.name, "kOps")
        if request.version and f"v{request.version.lstrip('v')}" not in (self.version, base and base.version):
            raise InputError(
                f"On kOps new nodes get the cluster's version, {self.version}. Remove version, or set that."
            )
        overrides = typed_fields(request.spec, _FIELDS, "a kOps InstanceGroup")
        if private := [key for key in PRIVATE_FIELDS if key in overrides]:
            raise InputError(
                f"{private[0]} may hold credentials, so it is only ever copied, not set. Create the group with "
                "`kops create -f` instead; a migration then uses it as green."
            )
        overrides = with_option(overrides, "machineType", request.machine_type)
        spec = merged(base.spec if base else self._blank(), overrides)
        if is_new:
            spec = _relabelled(spec, request.name)
        self._check(request.name, spec, overrides, base)
        size = self._settle_sizes(spec, overrides, request.size, base, is_new)
        version = f"v{request.version.lstrip('v')}" if request.version else base.version if base else None
        return replace(self._pool(request.name, size, spec), version=version)

    def _blank(self) -> Json:
        subnets = [item["name"] for item in self.cluster.get("subnets") or () if item.get("type") != "Utility"]
        return {"role": "Node", "subnets": subnets, "minSize": 1, "maxSize": 1}

    def _check(self, name: str, spec: Json, overrides: Json, base: Pool | None) -> None:
        if reason := why_not_a_pool(name, spec):
            raise InputError(reason)
        if not spec.get("machineType"):
            raise InputError(f"Pool {name} needs a machine type. Set machine_type, or copy another pool with like.")
        mixed = (spec.get("mixedInstancesPolicy") or {}).get("instances")
        if base and mixed and spec["machineType"] not in (base.machine_type, *mixed):
            raise InputError(
                f"{base.name} takes its types from mixedInstancesPolicy ({', '.join(map(str, mixed))}), which would "
                f"win over {spec['machineType']}. In the spec, set mixedInstancesPolicy to the new instances or null."
            )
        known = [item["name"] for item in self.cluster.get("subnets") or ()]
        if unknown := [item for item in overrides.get("subnets") or () if item not in known]:
            raise InputError(f"The cluster has no subnet {unknown[0]!r}. Choose from: {', '.join(known)}.")
        taints(spec)

    def _settle_sizes(self, spec: Json, overrides: Json, asked: int | None, base: Pool | None, is_new: bool) -> int:
        low, high = bounds(base.spec if base else self._blank())
        size = ((len(base.nodes) or base.size) if is_new else base.size) if base else low
        wishes = (overrides.get("minSize"), asked, overrides.get("maxSize"))
        new_low, new_size, new_high = settled_sizes((low, size, high), wishes, ("minSize", "maxSize"))
        if low == high and (is_new or asked is not None) and wishes[0] is None and wishes[2] is None:
            new_low = new_high = new_size
        if not self.keeps_machines and (is_new or new_size != size):
            new_low = new_size
        if is_new or (new_low, new_high) != (low, high):
            spec.update(minSize=new_low, maxSize=new_high)
        return new_size

    def _pool(self, name: str, size: int, spec: Json) -> Pool:
        low, high = bounds(spec)
        scaling = {"autoscale": spec.get("autoscale")} if self.direct and self.is_listed(spec) and low < high else None
        return Pool(name, size, spec.get("machineType"), None, spec, scaling, low, high)


def _relabelled(spec: Json, name: str) -> Json:
    """On AWS this label is only what the spec says, so a plain copy would label the new nodes as the old group's."""
    patch: Json = {"nodeLabels": {GROUP_LABEL: name}}
    if _TEMPLATE_TAG in (spec.get("cloudLabels") or {}):
        patch["cloudLabels"] = {_TEMPLATE_TAG: name}
    if GROUP_LABEL in ((spec.get("kubelet") or {}).get("nodeLabels") or {}):
        patch["kubelet"] = {"nodeLabels": {GROUP_LABEL: name}}
    return merged(spec, patch)
