"""How Magnum's drivers differ. The API hides which one runs a cluster, but each labels its Nodes in its own way."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

from ..._kube.objects import Node
from ..._values import Json


@dataclass(frozen=True)
class Driver:
    name: str
    group_label: str
    removes_chosen_nodes: bool
    cluster_api: bool
    """With autoscaling on, Cluster API is given only the bounds, and node_count goes stale."""
    smallest_group: int = 0
    makes_server_groups: bool = True
    """One for each node group."""

    def label_value(self, group: str) -> str:
        return re.sub("[^a-z0-9]+", "-", group.lower()).strip("-") if self is HELM else group

    def labels(self, group: str, role: str) -> dict[str, str]:
        roles = {HEAT: {"magnum.openstack.org/role": role}, CLUSTER_API: {f"node-role.kubernetes.io/{role}": ""}}
        return {**roles.get(self, {}), **({self.group_label: self.label_value(group)} if self.group_label else {})}

    def nodes_of(self, group: Json, nodes: Sequence[Node]) -> tuple[Node, ...]:
        """By label, and by address for a Node that has none."""
        value, addresses = self.label_value(group["name"]), set(group.get("node_addresses") or ())
        return tuple(
            node
            for node in nodes
            if node.labels.get(self.group_label) == value
            or (self.group_label not in node.labels and addresses.intersection(node.addresses))
        )


HEAT = Driver("Heat", "magnum.openstack.org/nodegroup", removes_chosen_nodes=True, cluster_api=False)
CLUSTER_API = Driver("magnum-cluster-api", "node.cluster.x-k8s.io/nodegroup", True, cluster_api=True)
# A minimum of 0 on any group makes every later update of the cluster fail.
HELM = Driver(
    "magnum-capi-helm",
    "capi.stackhpc.com/node-group",
    False,
    cluster_api=True,
    smallest_group=1,
    makes_server_groups=False,
)
UNKNOWN = Driver("unknown", "", removes_chosen_nodes=False, cluster_api=False, makes_server_groups=False)


def driver_of(nodes: Sequence[Node]) -> Driver:
    labels = {key for node in nodes for key in node.labels}
    return next((driver for driver in (HELM, CLUSTER_API, HEAT) if driver.group_label in labels), UNKNOWN)
