"""Whether OpenStack has the flavor and the quota for a pool, and how large its nodes will be. Read-only."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ..._findings import Finding
from ..._kube.quantities import ONE, quantity
from ..._values import count, suggestion
from ..base import Pool
from .cloud import Cloud

_MIB = 1 << 20
# The kernel's page tables grow with the machine.
_KERNEL_SHARE = 0.03


@dataclass(frozen=True)
class Flavor:
    id: str
    name: str
    vcpus: int
    ram: int
    """In MiB."""


@dataclass(frozen=True)
class Demand:
    """What a run will add to the project."""

    flavor: str
    servers: int
    server_groups: int = 0
    volumes: tuple[int, ...] = ()
    """The sizes, in GiB, of each server's own volumes."""
    fellows: int | None = None
    """The servers that are in their server group already; None if they join none."""


class Capacity:
    def __init__(self, cloud: Cloud) -> None:
        self._cloud = cloud

    @cached_property
    def _flavors(self) -> list[Flavor] | None:
        listed = self._read("flavors", lambda connection: list(connection.compute.flavors()))
        return None if listed is None else [Flavor(item.id, item.name, item.vcpus, item.ram) for item in listed]

    def _read(self, what: str, call: Callable[[Any], Any]) -> Any:
        return self._cloud.if_allowed(what, lambda: self._cloud.read(f"show {what}", call))

    def flavor(self, name: str | None) -> Flavor | None:
        return next((flavor for flavor in self._flavors or () if name in (flavor.id, flavor.name)), None)

    def review(self, pool: str, demand: Demand) -> list[Finding]:
        if demand.servers <= 0 and not demand.server_groups:
            return []
        flavor, subject = self.flavor(demand.flavor), f"Pool {pool}"
        if flavor is None and self._flavors is not None:
            names = sorted(item.name for item in self._flavors)
            cause = f"This project has no flavor {demand.flavor!r} in this region."
            remedy = f"{suggestion(demand.flavor.lower(), names, 0.5)} `openstack flavor list` shows them all.".strip()
            return [Finding("blocked", "unknown_flavor", subject, cause, remedy)]
        short = [
            f"{needed} more {unit}, and {max(limit - (used or 0), 0)} of {limit} are free"
            for unit, needed, limit, used in self._quotas(flavor, demand)
            if needed > 0 and limit is not None and 0 <= limit < (used or 0) + needed  # -1 is no limit.
        ]
        if not short:
            return []
        cause = (
            f"The project's quota is too small for {count(demand.servers, 'more node')}: it takes {'; '.join(short)}."
        )
        remedy = "Have the quota raised, free some of it, or choose fewer or smaller nodes. Both pools count at once."
        return [Finding("blocked", "quota", subject, cause, remedy)]

    def _quotas(self, flavor: Flavor | None, demand: Demand) -> Iterator[tuple[str, int, int | None, int | None]]:
        """The unit, what is needed, the limit, and what is used."""
        if nova := self._read("compute quotas", lambda connection: connection.compute.get_limits().absolute):
            yield "instances", demand.servers, nova.instances, nova.instances_used
            if flavor:
                yield "cores", demand.servers * flavor.vcpus, nova.total_cores, nova.total_cores_used
                yield "MiB of RAM", demand.servers * flavor.ram, nova.total_ram, nova.total_ram_used
            yield "server groups", demand.server_groups, nova.server_groups, nova.server_groups_used
            if demand.fellows is not None:
                yield "members of one server group", demand.servers, nova.server_group_members, demand.fellows
        if not (demand.volumes and self._cloud.has_service("block-storage")):
            return
        if cinder := self._read("volume quotas", lambda connection: connection.block_storage.get_limits().absolute):
            volumes, gigabytes = demand.servers * len(demand.volumes), demand.servers * sum(demand.volumes)
            yield "volumes", volumes, cinder.max_total_volumes, cinder.total_volumes_used
            yield "GiB of volumes", gigabytes, cinder.max_total_volume_gigabytes, cinder.total_gigabytes_used

    def allocatable(self, wanted: Pool, like: Pool | None) -> dict[str, str] | None:
        """The flavor's size, less what the system is seen to keep on a node of `like`. None if that says no more."""
        flavor = self.flavor(wanted.machine_type)
        sample = like.nodes[0].status.get("allocatable") if like and like.nodes else None
        if flavor is None or (like and sample and like.machine_type == wanted.machine_type):
            return None
        cpu, memory = flavor.vcpus * 1000, flavor.ram
        if like and sample and (old := self.flavor(like.machine_type)):
            cpu -= max(old.vcpus * 1000 - quantity(sample["cpu"]), 0)
            cpu -= 5 * max(flavor.vcpus - old.vcpus, 0)
            memory -= max(old.ram - quantity(sample["memory"]) // ONE // _MIB, 0)
            memory -= int(_KERNEL_SHARE * max(flavor.ram - old.ram, 0))
        return {"pods": "110", **(sample or {}), "cpu": f"{max(cpu, 0)}m", "memory": f"{max(memory, 0)}Mi"}
