"""Google Distributed Cloud on bare metal, whose worker pools are NodePool objects in the admin cluster."""

from __future__ import annotations

import ipaddress
from collections.abc import Sequence
from dataclasses import replace

from ..._errors import InputError, NodePoolError
from ..._findings import Finding
from ..._kube.objects import TYPE_LABEL, KubeObject, Node
from ..._values import Json, merge_patch, merged, some, suggestion
from ..base import (
    Done,
    Intent,
    ListedMachine,
    Permission,
    Pool,
    PoolRequest,
    ProviderContext,
    Step,
    Waiting,
    deleted_meanwhile,
)
from ..metal.inventory import DESIGN_KEYS, Machine, addresses, node_addresses, node_at
from ..metal.provider import HAND_OVER, MACHINE_FIELDS, MetalProvider, lasting, machines_of
from .networks import network_findings
from .readiness import is_reconciled, pool_ready
from .rules import checked_kubelet_config, with_fitting_upgrade, with_kubelet_preview
from .site import EMBEDDED_POOLS, GROUP, Site, embedded_machines
from .writer import Edit, Writer

POOL_LABEL = f"{GROUP}/node-pool"
_NAMESPACE_LABEL = f"{GROUP}/namespace"
_FIELDS = (*MACHINE_FIELDS, HAND_OVER, "labels", "taints", "kubeletConfig", "upgradeStrategy")


class GdcProvider(MetalProvider):
    def __init__(self, context: ProviderContext) -> None:
        super().__init__(context)
        self.site = Site(context)
        self.writer = Writer(self.site)
        self.kube = self.site.kube

    def pools(self, nodes: Sequence[Node]) -> dict[str, Pool]:
        self.check_nodes(nodes)
        return {name: _observed(item, nodes) for name, item in self.site.worker_pools().items()}

    def machines(self, pool: Pool, nodes: Sequence[Node]) -> list[ListedMachine]:
        """An address that has left its pool stays a machine until Google has drained and reset it."""
        owners = [(item, other.name) for other in self.site.all_pools() for item in other.spec.get("nodes") or ()]
        listed = [
            ListedMachine(item["address"], name, node.name if (node := node_at(item, nodes)) else None)
            for item, name in owners
        ]
        matched = {machine.node for machine in listed}
        return listed + [
            ListedMachine(address, pool.name, node.name)
            for node in pool.nodes
            if node.name not in matched
            for address in node_addresses(node)
            if self.site.find("BareMetalMachine", address)
        ]

    def check_nodes(self, nodes: Sequence[Node]) -> None:
        """With the wrong kubeconfig, every pool would look empty."""
        site = self.site
        foreign = any(node.labels.get(_NAMESPACE_LABEL, site.namespace) != site.namespace for node in nodes)
        if foreign or not any(node_at(item, nodes) for item in embedded_machines(site.cluster().spec, "controlPlane")):
            raise InputError(
                f"The nodes at {self.kube.server} are not those of cluster {site.namespace}/{site.name}. Give the user "
                "cluster's kubeconfig, or none so that it is read from the admin cluster; the admin cluster's goes in "
                "the provider's admin_kubeconfig."
            )

    def why_not_a_pool(self, name: str) -> str | None:
        pool = self.site.find("NodePool", name)
        if name in self.site.embedded_pool_names or (pool and self.site.is_embedded(pool)):
            return (
                f"{name} names the control-plane or load-balancer pool. Name a worker pool; gdc_cluster and "
                "replace_control_plane_node change those two."
            )
        if pool and pool.spec.get("clusterName") != self.site.name:
            return f"Pool {name} belongs to cluster {pool.spec.get('clusterName')}. Name another."
        return None

    def design(self, request: PoolRequest, base: Pool | None) -> Pool:
        if request.version:
            raise InputError("A pool of Google Distributed Cloud gets its version from bmctl upgrade. Remove version.")
        if reason := self.why_not_a_pool(request.name):
            raise InputError(reason)
        for key in request.spec:
            # What is near no known field may belong to a newer release, and is left to the server.
            if key == "clusterName" or (key not in _FIELDS and suggestion(str(key), _FIELDS)):
                raise InputError(f"The spec cannot set {key}.{suggestion(str(key), _FIELDS)} Correct the spec.")
        pool = self._designed(request, base)
        if wrong := [item for item in addresses(machines_of(pool)) if ipaddress.ip_address(item).version != 4]:
            raise InputError(f"Google Distributed Cloud knows machines by IPv4 address, not {wrong[0]}. Correct it.")
        if merged(pool.spec, {"upgradeStrategy": request.spec.get("upgradeStrategy") or {}}).get(
            "upgradeStrategy"
        ) != pool.spec.get("upgradeStrategy", {}):
            raise InputError(
                f"That parallelUpgrade does not fit {pool.size} nodes. concurrentNodes is at most 15 and half the "
                "pool, and with minimumAvailableNodes at most the whole pool. Lower them."
            )
        spec = {**pool.spec, "clusterName": self.site.name}
        if "kubeletConfig" in spec:
            spec["kubeletConfig"] = checked_kubelet_config(spec["kubeletConfig"], "kubeletConfig")
        return replace(pool, spec=spec)

    def review(self, intent: Intent) -> list[Finding]:
        findings = [*super().review(intent), *self._network_findings(intent)]
        if not intent.managed:
            return findings
        edits = self._edits(intent.wanted, intent.pools.get(intent.wanted.name)) if intent.wanted else []
        if intent.leaving:
            edits.append(Edit("NodePool", intent.leaving.name, lambda item: merged(item, {"spec": {"nodes": None}})))
        return [*findings, *self._cluster_findings(intent), *self.writer.review(edits)]

    def _network_findings(self, intent: Intent) -> list[Finding]:
        wanted, leaving = intent.wanted, intent.leaving
        if not (leaving and leaving.nodes):
            return []
        green = self.predict_nodes(replace(wanted, size=max(wanted.size, 1)), leaving) if wanted else []
        others = [node for pool in intent.pools.values() if pool.name != leaving.name for node in pool.nodes]
        return network_findings(self.site, self.site.cluster().raw, leaving.nodes, green, others)

    def _cluster_findings(self, intent: Intent) -> list[Finding]:
        cluster, findings = self.site.cluster(), []
        subject, version = f"Cluster {cluster.name}", cluster.spec.get("anthosBareMetalVersion")
        if intent.wanted and cluster.spec.get("type") == "admin":
            cause = "An admin cluster has no worker pools."
            findings.append(Finding("blocked", "admin_cluster", subject, cause, "Set cluster to a user cluster."))
        if cluster.status.get("anthosBareMetalVersion", version) != version:
            cause = f"It is being upgraded to {version}."
            findings.append(Finding("blocked", "cluster_upgrading", subject, cause, "Wait for the upgrade to end."))
        enrolment = cluster.spec.get("gkeOnPremAPI")
        if cluster.spec.get("type") == "user" and enrolment and enrolment.get("enabled") is not False:
            cause = "It is enrolled in the GKE On-Prem API, and Google advises changing its pools only through that."
            remedy = "To follow that advice, make green with gcloud and set nodepool_manage_pools: false."
            findings.append(Finding("warning", "enrolled_cluster", subject, cause, remedy))
        return findings

    def create(self, wanted: Pool, nodes: Sequence[Node]) -> Step:
        item = self.site.find("NodePool", wanted.name)
        if item and item.terminating:
            return Waiting(f"an earlier pool {wanted.name} is still being deleted")
        current = _observed(item, nodes) if item else None
        if current:
            new = [item for item in machines_of(wanted) if item["address"] not in addresses(machines_of(current))]
            spec = (
                merged(current.spec, {"upgradeStrategy": wanted.spec.get("upgradeStrategy")}) if new else current.spec
            )
            wanted = self._with_machines(replace(current, spec=spec), machines_of(current) + new)
        return self._converge(wanted, item, nodes)

    def update(self, wanted: Pool, nodes: Sequence[Node]) -> Step:
        if item := self.site.find("NodePool", wanted.name):
            return self._converge(wanted, item, nodes)
        raise deleted_meanwhile(wanted.name)

    def _converge(self, wanted: Pool, item: KubeObject | None, nodes: Sequence[Node]) -> Step:
        current = _observed(item, nodes) if item else None
        present = addresses(machines_of(current)) if current else []
        new = [machine for machine in machines_of(wanted) if machine["address"] not in present]
        if step := self._until_free(new, nodes) or self._hand_over(wanted.name, new):
            return step
        if not self.writer.apply(self._edits(wanted, current)) or item is None:
            return Waiting(f"the admin cluster has yet to take up pool {wanted.name}")
        return pool_ready(item, nodes)

    def _until_free(self, machines: Sequence[Machine], nodes: Sequence[Node]) -> Step | None:
        """A machine that has left a pool is reset after its address has gone, and must not be touched until then."""
        if not machines:
            return None
        pools = [pool for pool in self.site.all_pools() if not pool.terminating]
        owners = {item: pool.name for pool in pools for item in addresses(pool.spec.get("nodes") or ())}
        for machine in machines:
            address = machine["address"]
            if address in owners:
                raise NodePoolError(f"{address} is in pool {owners[address]}. Take it out there, or name another.")
            if node_at(machine, nodes) or self.site.find("BareMetalMachine", address):
                return Waiting(f"machine {address} is still being removed from the cluster")
        return None

    def _edits(self, wanted: Pool, current: Pool | None) -> list[Edit]:
        machines = [{key: item[key] for key in item if key not in DESIGN_KEYS} for item in machines_of(wanted)]
        if current:  # Their order means nothing, so the lines that are there stay where they are.
            order = addresses(machines_of(current)) + addresses(machines)
            machines.sort(key=lambda machine: order.index(machine["address"]))
        spec = {"clusterName": self.site.name, **lasting(wanted.spec), "nodes": machines}
        patch = {"spec": merge_patch({"nodes": [], **current.spec}, spec) if current else spec}
        edits = [Edit("NodePool", wanted.name, lambda item: merged(item, patch))]
        if patch["spec"].get("kubeletConfig"):
            edits.insert(0, Edit("Cluster", self.site.name, with_kubelet_preview))
        return edits

    def set_scaling(self, pool: Pool, scaling: Json | None) -> Step:
        return Done()

    def delete(self, name: str, nodes: Sequence[Node]) -> Step:
        self.writer.apply([Edit("NodePool", name, None)])
        left = [node.name for node in nodes if node.labels.get(POOL_LABEL) == name]
        if left or self.site.find("NodePool", name):
            return Waiting(f"the admin cluster is deleting pool {name}" + (f" ({some(left)} left)" if left else ""))
        return Done()

    def remove_nodes(self, name: str, victims: Sequence[str], nodes: Sequence[Node]) -> Step:
        leaving = [node for node in nodes if node.name in victims]
        if (item := self.site.find("NodePool", name)) is None:
            return self.delete(name, leaving)
        gone = [machine["address"] for machine in item.spec.get("nodes") or () if node_at(machine, leaving)]
        is_applied = self.writer.apply([without_machines(name, gone)])
        if leaving or not is_applied:
            return Waiting(f"the admin cluster is removing {some(node.name for node in leaving)} from pool {name}")
        return Done() if is_reconciled(item) or item.status.get("stalledNodes") else Waiting(f"{name} is reconciling")

    def abandon(self, address: str, node: Node | None) -> Step:
        for pool in self.site.worker_pools().values():
            if address in addresses(pool.spec.get("nodes") or ()) and not pool.terminating:
                self.writer.apply([without_machines(pool.name, [address])])
                return Waiting(f"{address} is leaving pool {pool.name}")
        if node is None and not self.site.find("BareMetalMachine", address):
            return Done()
        self.site.force_removal(address)
        return Waiting(f"the admin cluster is removing {address} by force")

    def permissions(self) -> list[Permission]:
        if not self.site.is_self_managed:
            return []
        return [
            Permission(GROUP, "nodepools", ("create", "patch", "delete"), self.site.namespace),
            Permission(GROUP, "baremetalmachines", ("get",), self.site.namespace),
        ]

    def _pool_labels(self, name: str) -> dict[str, str]:
        return {POOL_LABEL: name, "cloud.google.com/gke-nodepool": name}

    def _reserved(self, nodes: Sequence[Node]) -> dict[str, str]:
        spec = self.site.cluster().spec
        roles = {item["address"]: role for key, role in EMBEDDED_POOLS.items() for item in embedded_machines(spec, key)}
        return roles | super()._reserved(nodes)

    def _with_machines(self, pool: Pool, machines: list[Machine]) -> Pool:
        pool = super()._with_machines(pool, machines)
        return replace(pool, spec=with_fitting_upgrade(pool.spec))


def without_machines(pool: str, gone: Sequence[str]) -> Edit:
    def change(item: Json) -> Json:
        machines = item["spec"].get("nodes") or []
        kept = [machine for machine in machines if machine.get("address") not in gone]
        return item if kept == machines else {**item, "spec": with_fitting_upgrade({**item["spec"], "nodes": kept})}

    return Edit("NodePool", pool, change)


def _observed(item: KubeObject, nodes: Sequence[Node]) -> Pool:
    machines = item.spec.get("nodes") or []
    matched = [node_at(machine, nodes) for machine in machines]
    own = tuple(node for node in nodes if node in matched or node.labels.get(POOL_LABEL) == item.name)
    return Pool(
        item.name,
        len(machines),
        (item.spec.get("labels") or {}).get(TYPE_LABEL),
        item.status.get("anthosBareMetalVersion"),
        item.spec,
        identity=item.uid,
        machines=len(machines),
        nodes=own,
        deleting=item.terminating,
    )
