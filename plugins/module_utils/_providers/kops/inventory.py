"""One look at a kOps cluster: its instance groups, their machines, and the Nodes of those."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ..._errors import InputError
from ..._kube.objects import Node
from ..._values import Json
from .cli import Kops
from .groups import GROUP_LABEL
from .names import is_cloud_group


@dataclass(frozen=True)
class Inventory:
    stored: dict[str, Json]
    machines: dict[str, int]
    group_of_machine: dict[str, str | None]
    """By the machine's ID, and by the name of its Node where kops knows that."""

    @classmethod
    def read(cls, kops: Kops) -> Inventory:
        stored = kops.groups()
        instances = [item for item in kops.instances() if item.get("state") != "WarmPool"]
        owners = {
            cloud_name: next((name for name in stored if is_cloud_group(cloud_name, name, kops.name)), None)
            for cloud_name in {item["instanceGroup"] for item in instances}
        }
        machines = {name: sum(owners[item["instanceGroup"]] == name for item in instances) for name in stored}
        by_key = {
            key: owners[item["instanceGroup"]]
            for item in instances
            for key in (item["id"], item.get("nodeName"))
            if key
        }
        return cls(stored, machines, by_key)

    def has_machine(self, provider_id: str) -> bool:
        return provider_id.rpartition("/")[2] in self.group_of_machine

    def nodes_of(self, group: str, nodes: Sequence[Node]) -> list[Node]:
        return [node for node in nodes if self._group_of(node) == group]

    def never_joined(self, group: str, nodes: Sequence[Node]) -> bool:
        """Whether every Node is known to be another group's machine, so that this group's can hold no pod."""
        return bool(nodes) and all(map(self._key, nodes)) and not self.nodes_of(group, nodes)

    def check_same_cluster(self, nodes: Sequence[Node], name: str) -> None:
        if nodes and not any(self._key(node) for node in nodes) and self.group_of_machine:
            raise InputError(
                f"No Node of the kubeconfig's cluster is a machine of the kOps cluster {name}, so they are different "
                "clusters. Correct the context, or the name."
            )

    def _key(self, node: Node) -> str | None:
        keys = (node.provider_id.rpartition("/")[2], node.name)
        return next((key for key in keys if key in self.group_of_machine), None)

    def _group_of(self, node: Node) -> str | None:
        """The label may be missing, or copied from another group, so it serves only for machines that have ended."""
        key = self._key(node)
        return self.group_of_machine[key] if key else node.labels.get(GROUP_LABEL)
