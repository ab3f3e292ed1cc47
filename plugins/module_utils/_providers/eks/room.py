"""Whether AWS has room for more nodes: zones, addresses and quotas."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping

from ..._findings import Finding
from ..._values import Json, at, count, some
from ..base import Pool
from .catalogue import Catalogue

_GROUPS_QUOTA, _NODES_QUOTA = "L-6D54EA21", "L-BD136A63"
_CPU_QUOTAS = {"ON_DEMAND": "L-1216C47A", "SPOT": "L-34B43A08"}
# The families that those two count. Others that start with the same letters have quotas of their own.
_STANDARD = re.compile(r"(?!dl|hpc|inf|mac|trn)[acdhimrtz]")


def room_findings(catalogue: Catalogue, cluster: Json, pools: Mapping[str, Pool], wanted: Pool) -> Iterator[Finding]:
    current = pools.get(wanted.name)
    added = wanted.size - (current.size if current else 0)
    if current is None:
        yield from _places(catalogue, wanted)
        yield from _eks_quota(catalogue, wanted, _GROUPS_QUOTA, len(pools) + 1, "node groups in a cluster")
    if added > 0:
        yield from _eks_quota(catalogue, wanted, _NODES_QUOTA, wanted.size, "nodes in a group")
        yield from _addresses(catalogue, cluster, wanted, added)
        yield from _cpus(catalogue, wanted, added)


def _places(catalogue: Catalogue, pool: Pool) -> Iterator[Finding]:
    subject, names, ids = f"Pool {pool.name}", pool.spec["instanceTypes"], pool.spec["subnets"]
    known, subnets = catalogue.machine_types(names), catalogue.subnets(ids)
    if subnets is not None and (lost := sorted(set(ids) - {subnet["SubnetId"] for subnet in subnets})):
        yield Finding("blocked", "eks_subnet", subject, f"EC2 has no subnet {some(lost)}.", "Correct subnets.")
    if known is not None and (unknown := [name for name in names if name not in known]):
        cause = f"EC2 has no machine type {some(unknown)} in this region."
        yield Finding("blocked", "eks_machine_type", subject, cause, "Check its spelling, as in m6i.xlarge.")
        return
    offered = catalogue.zones_with(names)
    if offered is not None and (zones := sorted({subnet["AvailabilityZone"] for subnet in subnets or ()} - offered)):
        cause = f"EC2 does not offer {pool.machine_type} in {some(zones)}."
        remedy = "Choose another machine type, or set subnets to those of zones that have it."
        yield Finding("blocked", "eks_machine_type", subject, cause, remedy)


def _eks_quota(catalogue: Catalogue, pool: Pool, code: str, needed: int, what: str) -> Iterator[Finding]:
    if (most := catalogue.quota("eks", code)) is not None and needed > most:
        cause = f"It would make {needed} {what}, and the account's quota is {most:.0f}."
        yield Finding("blocked", "eks_quota", f"Pool {pool.name}", cause, f"Raise EKS's quota {code}.")


def _addresses(catalogue: Catalogue, cluster: Json, pool: Pool, added: int) -> Iterator[Finding]:
    subnets, types = catalogue.subnets(pool.spec["subnets"]), catalogue.machine_types(pool.spec["instanceTypes"])
    if not subnets:
        return
    free = sum(subnet["AvailableIpAddressCount"] for subnet in subnets)
    # By default the VPC CNI fills one interface with addresses, and keeps a second one warm.
    has_ipv4_pods = at(cluster, "kubernetesNetworkConfig.ipFamily") != "ipv6"
    each = 2 * max(item.addresses for item in types.values()) if types and has_ipv4_pods else 1
    if free < added * each:
        cause = f"Its subnets have {free} free addresses, and {count(added, 'new node')} may take {added * each}."
        remedy = "Add subnets, or set nodepool_surge: during a migration both pools hold addresses."
        yield Finding("blocked" if free < added else "warning", "eks_addresses", f"Pool {pool.name}", cause, remedy)


def _cpus(catalogue: Catalogue, pool: Pool, added: int) -> Iterator[Finding]:
    names, kind = pool.spec["instanceTypes"], pool.spec.get("capacityType", "ON_DEMAND")
    if kind not in _CPU_QUOTAS or not all(map(_STANDARD.match, names)):
        return
    most, types = catalogue.quota("ec2", _CPU_QUOTAS[kind]), catalogue.machine_types(names)
    if most is None or not types or (running := catalogue.running()) is None:
        return
    used = sum(
        (at(item, "CpuOptions.CoreCount") or 0) * (at(item, "CpuOptions.ThreadsPerCore") or 1)
        for item in running
        if _STANDARD.match(item["InstanceType"]) and (item.get("InstanceLifecycle") == "spot") == (kind == "SPOT")
    )
    if used + (needed := added * min(item.cpus for item in types.values())) > most:
        cause = f"Its new nodes need {needed} vCPUs, and {max(most - used, 0):.0f} of the region's quota are left."
        remedy = f"Raise EC2's quota {_CPU_QUOTAS[kind]}, or set nodepool_surge: during a migration both pools count."
        yield Finding("warning", "eks_quota", f"Pool {pool.name}", cause, remedy)
