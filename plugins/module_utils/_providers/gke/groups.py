"""A pool's managed instance groups, one a zone. Only they know its size, and only they can lose a chosen machine."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from ..._kube.objects import Node
from ..._values import Json
from .api import GoogleApi, GoogleError

_URL = re.compile(r"projects/([^/]+)/zones/([^/]+)/instanceGroup(?:Manager)?s/([^/]+)$")


@dataclass(frozen=True, order=True)
class Group:
    project: str
    zone: str
    name: str

    @property
    def zone_path(self) -> str:
        return f"projects/{self.project}/zones/{self.zone}"

    @property
    def path(self) -> str:
        return f"{self.zone_path}/instanceGroupManagers/{self.name}"

    def provider_id(self, machine: str) -> str:
        return f"gce://{self.project}/{self.zone}/{machine}"

    def owns(self, node: Node) -> bool:
        """A group's name holds a hash of its own, and its machines are named after it."""
        return node.provider_id.startswith(self.provider_id(f"{self.name.removesuffix('-grp')}-"))


@dataclass(frozen=True)
class Count:
    target: int
    machines: int
    """With those still being deleted, and without those that a stockout may keep from ever being made."""

    @classmethod
    def parse(cls, group: Json) -> Count:
        target, actions = group.get("targetSize", 0), Counter[str](group.get("currentActions", {}))
        return cls(target, target + actions["deleting"] - actions["creating"] - actions["creatingWithoutRetries"])


def groups_of(pool: Json) -> list[Group]:
    return [Group(*found.groups()) for found in map(_URL.search, pool.get("instance_group_urls", ())) if found]


class InstanceGroups:
    def __init__(self, api: GoogleApi) -> None:
        self._api = api
        self._denied = False

    def counts(self, groups: Iterable[Group]) -> dict[Group, Count] | None:
        """Of those that exist; None if the credentials may not read them, as with roles/container.admin alone."""
        if self._denied:
            return None
        wanted, counts = set(groups), {}
        try:
            for sample in {group.zone_path: group for group in wanted}.values():
                for item in self._api.compute_list("list instance groups", f"{sample.zone_path}/instanceGroupManagers"):
                    counts[Group(sample.project, sample.zone, item["name"])] = Count.parse(item)
        except GoogleError as error:
            if error.status != 403:
                raise
            self._denied = True
            self._api.run.warn(
                f"Compute Engine does not show the instance groups ({error.message}), so pool sizes come from Nodes "
                "and a pool can shrink only when it is empty. Grant roles/compute.viewer."
            )
            return None
        return {group: count for group, count in counts.items() if group in wanted}

    def provider_ids(self, groups: Iterable[Group]) -> list[str] | None:
        """Of all their machines; None if the credentials may not list them."""
        if self._denied:
            return None
        found: list[str] = []
        for group in groups:
            try:
                found += map(group.provider_id, self.members(group))
            except GoogleError as error:
                if error.status == 403:
                    return None
                if error.status != 404:  # A pool's groups go before it does.
                    raise
        return found

    def members(self, group: Group) -> dict[str, str]:
        """Each machine's name, with what the group is doing to it."""
        path = f"{group.path}/listManagedInstances"
        listed = self._api.compute_list(f"list the machines of {group.name}", path, "managedInstances", "POST")
        return {(item.get("name") or item["instance"]).rpartition("/")[2]: item["currentAction"] for item in listed}
