"""One reading of a Cluster: each pool's objects, and which Nodes are its."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from ..._kube.objects import KubeObject, Node
from ..._values import Json, at, one_line
from .management import Management
from .names import DELETE_MACHINE, DEPLOYMENT_NAME, ENTRY_NAME, MAX_SIZE, MIN_SIZE, OUR_MARK, OWNER_NAME, PAUSED

ENTRIES = "topology.workers.machineDeployments"
# Of both API versions. Each has a message only while something is under way or wrong.
_TELLING = ("ScalingUp", "MachinesCreated", "Deleting", "InfrastructureReady", "Ready")


def bounds_in(metadata: Json | None) -> dict[str, str] | None:
    """The autoscaler takes a pool only if it has both."""
    annotations = (metadata or {}).get("annotations") or {}
    bounds = {key: str(annotations.get(key, "")) for key in (MIN_SIZE, MAX_SIZE)}
    return bounds if all(value.isdecimal() for value in bounds.values()) else None


def pool_named_by(item: KubeObject) -> str | None:
    return item.labels.get(ENTRY_NAME) or item.labels.get(DEPLOYMENT_NAME)


@dataclass
class Group:
    """The objects behind one pool."""

    name: str
    cluster: KubeObject
    entry: Json | None = None
    """Its entry in the Cluster's topology, from which the MachineDeployment is generated."""
    deployment: KubeObject | None = None
    sets: list[KubeObject] = field(default_factory=list)
    machines: list[KubeObject] = field(default_factory=list)

    @property
    def is_generated(self) -> bool:
        return self.entry is not None or bool(self.deployment and ENTRY_NAME in self.deployment.labels)

    @property
    def deleting(self) -> bool:
        return self.entry is None if self.is_generated else bool(self.deployment and self.deployment.terminating)

    @property
    def replicas(self) -> int:
        return int(self.deployment.spec.get("replicas", 0)) if self.deployment else 0

    @property
    def size(self) -> int:
        unborn = int((self.bounds or {}).get(MIN_SIZE, 0))
        return int((self.entry or {}).get("replicas", self.replicas if self.deployment else unborn))

    @property
    def bounds(self) -> dict[str, str] | None:
        source = self.entry or (self.deployment.raw if self.deployment else {})
        return bounds_in(source.get("metadata"))

    @property
    def in_step(self) -> bool:
        """Whether the MachineDeployment has the size and the bounds of its entry."""
        made = self.deployment
        return bool(made and self.replicas == self.size and bounds_in(made.metadata) == self.bounds)

    @property
    def machine_spec(self) -> Json:
        return (at(self.deployment.spec, "template.spec") if self.deployment else None) or {}

    @property
    def is_rolling(self) -> bool:
        """Then the MachineDeployment chooses which MachineSet shrinks, whatever Machine is marked."""
        in_use = {item.uid for item in self.sets if item.spec.get("replicas")}
        return len(in_use | {item.controller["uid"] for item in self.living if item.controller}) > 1

    @property
    def living(self) -> list[KubeObject]:
        return [machine for machine in self.machines if not machine.terminating]

    @property
    def marked_by_others(self) -> list[KubeObject]:
        return [machine for machine in self.living if machine.annotations.get(DELETE_MACHINE, OUR_MARK) != OUR_MARK]

    @property
    def paused_by(self) -> str | None:
        """A paused object takes writes, and acts on them at some later time."""
        kinds = [("Cluster", self.cluster), ("MachineDeployment", self.deployment)]
        kinds += [("MachineSet", item) for item in self.sets]
        paused = (
            (kind, item) for kind, item in kinds if item and (item.spec.get("paused") or PAUSED in item.annotations)
        )
        return next((f"{kind} {item.name}" for kind, item in paused), None)

    def remarks(self) -> list[str]:
        """What the controllers say, such as the preflight check that holds Machines back."""
        said = [f"{self.paused_by} is paused" if self.paused_by else None]
        said += [self.cluster.condition("TopologyReconciled").get("message") if self.is_generated else None]
        for item in filter(None, [*self.sets, *self.machines, self.deployment]):
            said += [item.status.get("failureMessage"), *(item.condition(kind).get("message") for kind in _TELLING)]
        return [one_line(message, 400) for message in dict.fromkeys(said) if message][:3]


class Survey:
    def __init__(self, management: Management, nodes: Sequence[Node]) -> None:
        self.cluster = cluster = management.cluster()
        self.groups = {item["name"]: Group(item["name"], cluster, item) for item in at(cluster.spec, ENTRIES) or ()}
        self.nodes = nodes
        owners: dict[str, Group] = {}
        for item in management.own("machinedeployments"):
            name = item.labels.get(ENTRY_NAME) or item.name
            group = self.groups.setdefault(name, Group(name, cluster))
            if group.deployment or (group.entry and ENTRY_NAME not in item.labels):
                raise management.two_of_a_name(name)
            group.deployment, owners[item.uid] = item, group
        for item in management.own("machinesets"):
            if owner := self._owner(item, owners):
                owner.sets.append(item)
                owners[item.uid] = owner
        self.machines = management.own("machines")
        for item in self.machines:
            if owner := self._owner(item, owners):
                owner.machines.append(item)
        self._by_id = {node.provider_id: node for node in nodes if node.provider_id}
        ids = {machine.spec.get("providerID") for machine in self.machines}
        self._unclaimed = [node for node in nodes if node.provider_id not in ids]

    def _owner(self, item: KubeObject, owners: dict[str, Group]) -> Group | None:
        """What has no controller is adopted by its labels."""
        return owners.get((item.controller or {}).get("uid", "")) or self.groups.get(pool_named_by(item) or "")

    def node_of(self, machine: KubeObject) -> Node | None:
        """By ID, as Cluster API does: two clusters may have Nodes of one name."""
        return self._by_id.get(machine.spec.get("providerID", ""))

    def nodes_of(self, group: Group) -> tuple[Node, ...]:
        """With those that name its MachineSet and have no Machine, for as long as they are Ready."""
        sets = {item.name for item in group.sets}
        orphans = (node for node in self._unclaimed if node.ready and node.annotations.get(OWNER_NAME) in sets)
        return (*filter(None, map(self.node_of, group.machines)), *orphans)

    def may_hold_pods(self, machine: KubeObject) -> bool:
        """One that never came holds none. But until both have their IDs, any unclaimed Node may be its."""
        candidates = (node for node in self._unclaimed if not (node.control_plane or OWNER_NAME in node.annotations))
        return bool(self.node_of(machine)) or any(
            node.created >= machine.created and not (node.provider_id and machine.spec.get("providerID"))
            for node in candidates
        )

    @property
    def has_foreign_nodes(self) -> bool:
        """Machines have joined a cluster, or Nodes have Machines, and no two of them match."""
        joined = any(machine.status.get("nodeRef") and not machine.terminating for machine in self.machines)
        claimed = any(node.ready and OWNER_NAME in node.annotations for node in self.nodes)
        return (joined or claimed) and not any(map(self.node_of, self.machines))
