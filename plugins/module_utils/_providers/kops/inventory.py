"""One look at a kOps cluster: its instance groups, their machines, and the Nodes of those."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ..._errors import InputError
from ..._kube.objects import Node
from ..._values import Json
from ..base import ListedMachine
from .cli import Kops
from .groups import GROUP_LABEL
from .names import is_cloud_group, machine_name

_OTHER_ROLES = {"control-plane", "controlplane", "master", "apiserver", "bastion"}


@dataclass(frozen=True)
class Instance:
    name: str
    group: str | None
    is_worker: bool
    """Also when kops does not say, as on DigitalOcean and Azure."""


@dataclass(frozen=True)
class Inventory:
    stored: dict[str, Json]
    machines: dict[str, int]
    instances: dict[str, Instance]
    """By the machine's name, and by that of its Node where kops knows it."""

    @classmethod
    def read(cls, kops: Kops) -> Inventory:
        stored = kops.groups()
        listed = [item for item in kops.instances() if item.get("state") != "WarmPool"]
        owners = {
            cloud_name: next((name for name in stored if is_cloud_group(cloud_name, name, kops.name)), None)
            for cloud_name in {item["instanceGroup"] for item in listed}
        }
        machines = {name: sum(owners[item["instanceGroup"]] == name for item in listed) for name in stored}
        instances: dict[str, Instance] = {}
        for item in listed:
            is_worker = _OTHER_ROLES.isdisjoint(role.lower() for role in item.get("roles") or ())
            instance = Instance(machine_name(item["id"]), owners[item["instanceGroup"]], is_worker)
            instances |= dict.fromkeys(filter(None, (instance.name, item.get("nodeName"))), instance)
        return cls(stored, machines, instances)

    @property
    def specs(self) -> dict[str, Json]:
        return {name: group["spec"] for name, group in self.stored.items()}

    def workers(self, nodes: Sequence[Node]) -> list[ListedMachine]:
        joined = {self._instance(node): node.name for node in nodes}
        instances = dict.fromkeys(self.instances.values())
        return [ListedMachine(item.name, item.group, joined.get(item)) for item in instances if item.is_worker]

    def has_machine(self, provider_id: str) -> bool:
        return machine_name(provider_id) in self.instances

    def nodes_of(self, group: str, nodes: Sequence[Node]) -> list[Node]:
        return [node for node in nodes if self._group_of(node) == group]

    def never_joined(self, group: str, nodes: Sequence[Node]) -> bool:
        """Whether every Node is known to be another group's machine, so that this group's can hold no pod."""
        return bool(nodes) and all(map(self._instance, nodes)) and not self.nodes_of(group, nodes)

    def check_same_cluster(self, nodes: Sequence[Node], name: str) -> None:
        if nodes and not any(map(self._instance, nodes)) and self.instances:
            raise InputError(
                f"No Node of the kubeconfig's cluster is a machine of the kOps cluster {name}, so they are different "
                "clusters. Correct the context, or the name."
            )

    def _instance(self, node: Node) -> Instance | None:
        return self.instances.get(machine_name(node.provider_id)) or self.instances.get(node.name)

    def _group_of(self, node: Node) -> str | None:
        """The label may be missing, or copied from another group, so it serves only where the machine does not tell."""
        instance = self._instance(node)
        return (instance and instance.group) or node.labels.get(GROUP_LABEL)
