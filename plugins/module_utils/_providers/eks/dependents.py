"""What outside Kubernetes depends on a node group: load balancers, and other nodes that share its role."""

from __future__ import annotations

import shlex
from collections.abc import Collection, Iterable, Iterator, Sequence

from ..._findings import Finding
from ..._kube.objects import Node
from ..._values import Json, at, some
from .api import Aws, AwsError
from .groups import Group, instance_of

_IDS_AT_ONCE = 200


def balancers_of(group: Group) -> set[str]:
    """Target groups and VPC Lattice's by their ARNs, and classic balancers by their names."""
    sources = (source["Identifier"] for source in group.asg.get("TrafficSources", ()))
    return {*group.asg.get("TargetGroupARNs", ()), *group.asg.get("LoadBalancerNames", ()), *sources}


def _short(balancer: str) -> str:
    return (
        "/".join(balancer.rpartition(":")[2].split("/")[:2]) if balancer.startswith("arn:") else f"classic/{balancer}"
    )


def lone_balancers(aws: Aws, blue: Group, staying: Iterable[Group], green: Group | None = None) -> Iterator[Finding]:
    """EKS knows nothing of them, so a copy does not get them."""
    for balancer in sorted(balancers_of(blue).difference(*map(balancers_of, staying))):
        cause = f"It is attached to pool {blue.name} alone, and would be left with no target."
        remedy = (
            "Attach it to the Auto Scaling group of a pool that stays, or detach it. For green, first create that "
            f"with node_pool and like: {blue.name}; the migration then uses it."
        )
        command = None
        if green and green.asg:
            remedy = f"Attach it to the Auto Scaling group of pool {green.name} too."
            words = ["aws", "autoscaling", "attach-traffic-sources", "--region", aws.region]
            source = f"Identifier={balancer}" + ("" if balancer.startswith("arn:") else ",Type=elb")
            words += ["--auto-scaling-group-name", green.asg_name, "--traffic-sources", source]
            command = shlex.join(words)
        name = _short(balancer)
        yield Finding("blocked", "eks_target_group", name, cause, remedy, f"left_behind:{name}", command)


def served_only_by(aws: Aws, group: Group, leaving: Collection[str | None]) -> Iterator[str]:
    """The group's target groups whose every healthy target is leaving."""
    for arn in group.asg.get("TargetGroupARNs", ()):
        targets = (aws.find("elbv2", "describe_target_health", TargetGroupArn=arn) or {}).get(
            "TargetHealthDescriptions"
        )
        healthy = [item["Target"]["Id"] for item in targets or () if at(item, "TargetHealth.State") == "healthy"]
        if healthy and all(key in leaving for key in healthy):
            yield _short(arn)


def orphaned_role(aws: Aws, cluster: Json, blue: Group, kept: Collection[str], others: Sequence[Node]) -> list[Finding]:
    """With the last managed group of a role, EKS takes the role out of aws-auth.

    `kept` are the roles of the groups that stay, and `others` the Nodes of no managed group.
    """
    role, mode = blue.raw["nodeRole"], at(cluster, "accessConfig.authenticationMode") or "CONFIG_MAP"
    nodes = {key: node.name for node in others if (key := instance_of(node))}
    if role in kept or mode == "API" or not nodes:
        return []
    remedy = "Give green blue's nodeRole, or give the role an access entry of type EC2_LINUX."
    try:
        entry = {"clusterName": aws.cluster_name, "principalArn": role}
        if mode != "CONFIG_MAP" and aws.find("eks", "describe_access_entry", **entry):
            return []
        names = sorted(nodes[key] for key in _instances_with(aws, role, list(nodes)))
        doubt = "use too"
    except AwsError as error:
        if not error.denied:
            raise
        names, doubt, remedy = sorted(nodes.values()), "may use too", f"Grant {error.action}, to find out. {remedy}"
    cause = f"Deleting it takes {role} out of aws-auth, which {some(names)} {doubt}. They would turn NotReady."
    return [Finding("blocked", "eks_shared_role", f"Pool {blue.name}", cause, remedy)] if names else []


def _instances_with(aws: Aws, role: str, ids: Sequence[str]) -> Iterator[str]:
    profiles: dict[str, list[str]] = {}
    for start in range(0, len(ids), _IDS_AT_ONCE):
        chosen = [{"Name": "instance-id", "Values": ids[start : start + _IDS_AT_ONCE]}]
        for reservation in aws.read("ec2", "describe_instances", Filters=chosen)["Reservations"]:
            for instance in reservation["Instances"]:
                if arn := at(instance, "IamInstanceProfile.Arn"):
                    profiles.setdefault(arn.rpartition("/")[2], []).append(instance["InstanceId"])
    for name, instances in profiles.items():
        roles = at(aws.find("iam", "get_instance_profile", InstanceProfileName=name) or {}, "InstanceProfile.Roles")
        # A role's name is unique in its account, and its ARN is written with or without a path.
        if any(item["RoleName"] == role.rpartition("/")[2] for item in roles or ()):
            yield from instances
