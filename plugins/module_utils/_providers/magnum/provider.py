"""OpenStack Magnum, whose pools are node groups."""

from __future__ import annotations

from collections.abc import Sequence
from urllib.parse import urlsplit

from ..._errors import InputError
from ..._findings import Finding
from ..._kube.client import ApiError
from ..._kube.kinds import NODES
from ..._kube.objects import Node
from ..._values import Json, some
from ..base import (
    Change,
    Done,
    Intent,
    ListedMachine,
    Pool,
    PoolRequest,
    Provider,
    ProviderContext,
    Step,
    Waiting,
    deleted_meanwhile,
    spec_changes,
)
from ..openstack.capacity import Capacity
from ..openstack.cloud import Cloud, CloudError
from ..openstack.servers import Servers, server_id
from ..prediction import predicted_nodes
from ..victims import Shrinks, spread_victims
from .api import MagnumApi
from .drivers import UNKNOWN, driver_of
from .groups import HIGH, LOW, MUTABLE_FIELDS, SIZE, Groups
from .review import Review, why_it_stays
from .writer import Writer, failure, has_failed, is_busy

_ROOT_CA = "/api/v1/namespaces/kube-system/configmaps/kube-root-ca.crt"


class MagnumProvider(Provider):
    def __init__(self, context: ProviderContext) -> None:
        self._settings = context.settings
        if not self._settings.get("cluster"):
            raise InputError("Magnum needs the cluster's name or UUID. Set nodepool_magnum: {cluster: NAME}.")
        self.kube = context.connect(None)
        cloud = Cloud(self._settings, context.run, min(context.patience, self.kube.patience))
        self._api = MagnumApi(cloud, self._settings["cluster"])
        self._writer = Writer(self._api)
        self._capacity, self._servers = Capacity(cloud), Servers(cloud, self.kube)
        self._shrinks = Shrinks()
        self._known: Groups | None = None
        self._listed: dict[str, Json] = {}
        self._workers: list[Node] = []

    def pools(self, nodes: Sequence[Node]) -> dict[str, Pool]:
        groups = self._groups(nodes)
        self._listed = {group["name"]: group for group in self._api.groups()}
        self._workers = [node for node in nodes if not node.control_plane]
        pools = {
            name: groups.observed(group, nodes)
            for name, group in self._listed.items()
            if group["role"] != "master" and group["status"] != "DELETE_COMPLETE"
        }
        return {name: pool for name, pool in pools.items() if not _is_retired(self._listed[name], pool)}

    def machines(self, pool: Pool, nodes: Sequence[Node]) -> list[ListedMachine]:
        """Only Heat lists a group's servers, by address. Else Nova vouches for each, and its Node names its group."""
        driver = self._groups().driver
        rows = [(name, row) for name, row in self._listed.items() if row["status"] != "DELETE_COMPLETE"]
        homes = {node.name: name for name, row in rows for node in driver.nodes_of(row, self._workers)}
        listed = {address: name for name, row in rows for address in row.get("node_addresses") or ()}
        machines = []
        for node in self._workers:
            home = next((listed[item] for item in node.addresses if item in listed), homes.get(node.name))
            if home in (None, pool.name) and self._servers.may_be_behind(node):
                machines.append(ListedMachine(node.name, home, node.name))
        return machines

    def why_not_a_pool(self, name: str) -> str | None:
        group = self._listed.get(name, {})
        return self._why_it_stays(group) if group.get("role") == "master" else None

    def design(self, request: PoolRequest, base: Pool | None) -> Pool:
        groups, listed = self._groups(), self._listed.get(request.name, {})
        if reason := self.why_not_a_pool(request.name):
            raise InputError(reason)
        if not listed.get("is_default"):
            return self._shrinks.note(groups.designed(request, base), base)
        default = groups.observed({**listed, SIZE: 1}, ())
        wanted = self._shrinks.note(groups.designed(request, base or default), base)
        if not wanted.size:
            raise InputError(f"An empty {request.name} counts as removed. Use state: absent, which shrinks it to 0.")
        fixed = [change.field for change in self.changes(default, wanted) if change.fixed]
        if fixed and not listed[SIZE]:
            raise InputError(
                f"{request.name} is Magnum's default group, which still exists, empty, and its {some(fixed)} cannot "
                "change. Choose another name."
            )
        return wanted

    def changes(self, current: Pool, wanted: Pool) -> list[Change]:
        # Magnum fills in what a new group leaves out.
        filled = {key: value for key, value in current.spec.items() if key in ("image_id", "role", "labels")}
        after = {**filled, **wanted.spec}
        if current.machine_type != wanted.machine_type:  # One flavor may go by its name and by its ID.
            flavor = self._capacity.flavor(current.machine_type)
            if flavor and flavor == self._capacity.flavor(wanted.machine_type):
                after["flavor_id"] = current.machine_type
        changes = spec_changes(current.spec, after, lambda path: path not in MUTABLE_FIELDS)
        # Magnum keeps the count of a resize that failed, which must still be tried again.
        if has_failed(self._listed.get(wanted.name, {})) and len(current.nodes) != wanted.size:
            changes.append(Change("nodes", len(current.nodes), wanted.size))
        return changes

    def review(self, intent: Intent) -> list[Finding]:
        review = Review(intent, self._api.cluster(), self._listed, self._groups(), self._api.microversion)
        findings, wanted = list(review.autoscaling()), intent.wanted
        if intent.managed:
            findings += review.findings()
            findings += self._capacity.review(wanted.name, review.demand(wanted)) if wanted else ()
        return findings

    def predict_nodes(self, wanted: Pool, like: Pool | None) -> list[Node]:
        # Few drivers apply node_labels and node_taints, so count only on those that are seen to arrive.
        seen = like.nodes if like else ()
        labels = {k: v for k, v in wanted.spec.get("node_labels", {}).items() if any(k in node.labels for node in seen)}
        taint_keys = {taint["key"] for node in seen for taint in node.taints}
        taints = [item for item in wanted.spec.get("node_taints", ()) if item.get("key") in taint_keys]
        labels |= self._groups().driver.labels(wanted.name, wanted.spec.get("role", "worker"))
        zone = wanted.spec.get("labels", {}).get("availability_zone")
        allocatable = self._capacity.allocatable(wanted, like)
        return predicted_nodes(wanted, like, labels, taints, allocatable, [zone] if zone else ())

    def create(self, wanted: Pool, nodes: Sequence[Node]) -> Step:
        groups, group = self._groups(nodes), self._find(wanted.name)
        if group is None:
            pinned = {LOW: wanted.size, HIGH: wanted.size} if groups.sized_by_bounds else {}
            return self._writer.create({**wanted.spec, "name": wanted.name, **pinned})
        current = groups.observed(group, nodes)
        if group["status"] == "DELETE_IN_PROGRESS":
            return Waiting(f"an earlier node group {wanted.name} is still being deleted")
        pinned_by_us = groups.sized_by_bounds and group[LOW] == group[HIGH] == wanted.size >= len(current.nodes)
        if pinned_by_us or current.size < wanted.size:
            return self._converge(group, nodes, wanted.size, wanted.spec)
        if groups.sized_by_bounds:
            return self._settled(group, len(current.nodes), current.size)
        return self._converge(group, nodes, current.size, current.spec)

    def update(self, wanted: Pool, nodes: Sequence[Node]) -> Step:
        groups, group = self._groups(nodes), self._existing(wanted.name)
        current = groups.observed(group, nodes)
        if groups.sized_by_bounds and not self.changes(current, wanted):
            return self._settled(group, len(current.nodes), current.size)
        size = self._shrinks.size_for(wanted, current.size)
        if groups.bounds_by_label(wanted.name) and (refusal := groups.why_not_resized(current, wanted)):
            raise InputError(" ".join(refusal))
        if groups.only_autoscaler_shrinks and size < (have := len(current.nodes)):  # A rollback, which cannot refuse.
            self.kube.run.warn(f"Pool {wanted.name} keeps {have} nodes until the autoscaler removes the idle ones.")
            size = have
        return self._converge(group, nodes, size, wanted.spec)

    def set_scaling(self, pool: Pool, scaling: Json | None) -> Step:
        """Magnum has no switch for one group, so off is a minimum and a maximum that meet."""
        groups = self._groups()
        if not groups.autoscaled or groups.bounds_by_label(pool.name):
            return Done()
        group = self._existing(pool.name)
        current = groups.observed(group, self._nodes())  # A maximum below the live count would end a node.
        if current.scaling == scaling:
            return Done()
        size = current.size
        if scaling is None:
            return self._writer.approach(group, size, (size, size)) or Done()
        bounds = (min(scaling[LOW], size), None if scaling[HIGH] is None else max(scaling[HIGH], size))
        return self._writer.approach(group, size, bounds) or Done()

    def delete(self, name: str, nodes: Sequence[Node]) -> Step:
        groups, group = self._groups(nodes), self._find(name)
        if group is None:
            left = [node.name for node in groups.driver.nodes_of({"name": name}, nodes)]
            return Waiting(f"node group {name} is deleted, but not its Nodes {some(left)}") if left else Done()
        if reason := self._why_it_stays(group, bool(groups.driver.nodes_of(group, nodes))):
            raise InputError(reason)
        if not group["is_default"]:
            return self._writer.delete(group)
        return self._converge(group, nodes, 0, {LOW: 0, HIGH: 0 if groups.autoscaled else group[HIGH]})

    def choose_victims(self, current: Pool, wanted: Pool) -> list[Node] | None:
        groups = self._groups()
        if not groups.driver.removes_chosen_nodes or groups.sized_by_bounds:
            return None
        victims = spread_victims(current, wanted)
        for node in victims[:1]:  # The removal cannot do without Nova, so a refusal must come before the drain.
            self._servers.status(node.provider_id)
        return victims

    def remove_nodes(self, name: str, victims: Sequence[str], nodes: Sequence[Node]) -> Step:
        groups, group = self._groups(nodes), self._existing(name)
        if not groups.driver.removes_chosen_nodes or groups.sized_by_bounds:
            raise InputError(
                f"On this cluster Magnum picks the nodes that go. Migrate {name} to a smaller pool instead."
            )
        own = groups.driver.nodes_of(group, nodes)
        left = [node for node in own if node.name in victims]
        if is_busy(group) or not left:
            return Waiting(f"node group {name} is {group['status']}") if is_busy(group) else Done()
        if has_failed(group) and group[SIZE] != len(own):
            raise failure(group)
        # Magnum makes up any difference with nodes of its own choice, so the numbers must agree exactly.
        if group[SIZE] != len(own) or not all(self._servers.status(node.provider_id) for node in left):
            return Waiting(f"node group {name} counts {group[SIZE]} servers, and has {len(own)} Nodes")
        size, servers = len(own) - len(left), [server_id(node.provider_id) for node in left]
        step = self._writer.approach(group, size, (min(group[LOW], size), group[HIGH]), servers)
        return step or Waiting(f"Magnum is removing {some(victims)}")

    def released(self, leaving: Sequence[Node], staying: Sequence[Node]) -> Step:
        return self._servers.released(leaving, staying)

    def machines_gone(self, provider_ids: Sequence[str]) -> Step:
        return self._servers.gone(provider_ids)

    def _converge(self, group: Json, nodes: Sequence[Node], size: int, spec: Json) -> Step:
        groups = self._groups(nodes)
        have = len(groups.driver.nodes_of(group, nodes))
        bounds = (min(spec[LOW], size), spec.get(HIGH) and max(spec[HIGH], size))
        if groups.sized_by_bounds and have != size:  # Helm then sets the count; else the autoscaler grows the group.
            bounds = (size, size)
        if step := self._writer.approach(group, size, bounds):
            return step
        if has_failed(group) and have != size:  # The same count again makes the driver retry.
            return self._writer.resize(group, size)
        return self._settled(group, have, size)

    def _settled(self, group: Json, have: int, size: int) -> Step:
        if group["status"] == "CREATE_FAILED":
            raise failure(group)
        if is_busy(group) or have != size:
            return Waiting(f"node group {group['name']} is {group['status']}, with {have} Nodes for a size of {size}")
        return Done()

    def _why_it_stays(self, group: Json, has_nodes: bool = True) -> str | None:
        return why_it_stays(group, self._groups(), self._api.microversion, has_nodes)

    def _nodes(self) -> list[Node]:
        return [Node(raw) for raw in self.kube.items(NODES.path)]

    def _find(self, name: str) -> Json | None:
        group = self._api.group(name)
        return group if group and group["status"] != "DELETE_COMPLETE" else None

    def _existing(self, name: str) -> Json:
        if group := self._find(name):
            return group
        raise deleted_meanwhile(name)

    def _groups(self, nodes: Sequence[Node] | None = None) -> Groups:
        if self._known is None:
            cluster = self._api.cluster()
            self._check_same_cluster(cluster)
            self._known = Groups(driver_of(self._nodes() if nodes is None else nodes), cluster)
        if self._known.driver is UNKNOWN and nodes:
            self._known = Groups(driver_of(nodes), self._known.cluster)
        return self._known

    def _check_same_cluster(self, cluster: Json) -> None:
        """Else one cluster would be drained and another's nodes deleted. Behind a proxy only the CA can tell."""
        address = cluster.get("api_address") or "no address yet"
        if urlsplit(address).netloc == urlsplit(self.kube.server).netloc:
            return
        problem = f"Magnum's cluster {cluster['name']} is at {address}, but the kubeconfig points at {self.kube.server}"
        remedy = f"Use the kubeconfig from `openstack coe cluster config {cluster['name']}`, or correct cluster."
        try:
            ours = "".join(self._api.certificate_authority().split())
            theirs = "".join(self.kube.get(_ROOT_CA)["data"]["ca.crt"].split())
        except (CloudError, ApiError) as error:
            raise InputError(f"{problem}, and their CAs cannot be compared ({error.status}). {remedy}") from None
        if not ours or ours not in theirs:
            raise InputError(f"{problem}, which is another cluster. {remedy}")


def _is_retired(group: Json, pool: Pool) -> bool:
    """The default group cannot be deleted, so it counts as gone once it is empty."""
    return bool(group["is_default"]) and not (group[SIZE] or pool.size or pool.nodes or is_busy(group))
