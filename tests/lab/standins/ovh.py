"""OVHcloud Managed Kubernetes: the real resource, and a controller as unkind as OVHcloud's may be."""

import math
import secrets
import time
import uuid
from collections import Counter
from dataclasses import dataclass, field

from lab.api import unless_gone
from lab.mirror import Mirror
from lab.objects import has_condition, is_ready, is_tenant, is_terminating, merged, node_of, timestamp
from lab.standins import openstack_add_ons, ovh_crd
from lab.standins.base import MachineType, Pool, StandIn
from lab.standins.openstack import OpenStack
from lab.standins.ovh_rest import OvhRest
from lab.waiting import Worker, wait_for

FLAVORS = {
    "b2-7": MachineType("1840m", "5410Mi"),
    "b2-15": MachineType("3830m", "13410Mi"),
    "b2-30": MachineType("7810m", "28410Mi"),
    "b3-8": MachineType("1840m", "6410Mi"),
    "b3-16": MachineType("3830m", "14410Mi"),
    "b3-32": MachineType("7810m", "30410Mi"),
    "b3-64": MachineType("15770m", "62410Mi"),
    "c3-4": MachineType("1840m", "2410Mi"),
    "d2-4": MachineType("1840m", "2410Mi"),
}
EMPTY_TEMPLATE = {
    "metadata": {"labels": {}, "annotations": {}, "finalizers": []},
    "spec": {"taints": [], "unschedulable": False},
}
SCALE_DOWN_DISABLED = "cluster-autoscaler.kubernetes.io/scale-down-disabled"
TICK_SECONDS = 0.2


@dataclass
class Group:
    """The machines behind one NodePool."""

    flavor: str
    nodes: list = field(default_factory=list)
    template: dict = field(default_factory=lambda: EMPTY_TEMPLATE)
    due: float | None = None  # when the next machine comes or goes


class Ovh(StandIn):
    """The attributes set in `__init__` may be changed at any time, but for `schema`."""

    provider = "ovh"
    small, large = "b3-8", "b3-32"
    demo_gaps = openstack_add_ons.GAPS

    def __init__(
        self,
        lab,
        schema="current",
        node_seconds=0.4,
        quota=None,
        autoscaler=False,
        unneeded_seconds=2.0,
        openstack=False,
        rest=False,
    ):
        super().__init__(lab)
        self.cloud = self.rest = None  # with `openstack` and `rest`, whose credentials the runs then get
        self.chosen = set()  # the nodes that the REST API was asked to remove
        self._with_openstack, self._with_rest = openstack, rest
        self.lists_machines = rest
        self.schema = schema
        self.node_seconds = node_seconds  # for each machine to come or go, one after another
        self.quota = quota  # the most machines that the project may have
        self.autoscaler = autoscaler
        self.unneeded_seconds = unneeded_seconds  # before the autoscaler removes an empty node
        self._api = lab.api
        self._groups = {}
        self._seeding = set()
        self._empty_since = {}

    def start(self):
        self._audit_mark = self.lab.control_plane.audit_log.stat().st_size
        self._api.create(ovh_crd.definition(self.schema))
        wait_for(lambda: unless_gone(self._api.list, "nodepools") is not None, "the NodePool resource")
        self._pools = Mirror(self._api, "nodepools", self.lab.errors)
        self._nodes = Mirror(self._api, "nodes", self.lab.errors)
        self._worker = Worker("ovh", self.lab.errors)
        self._worker.soon(self._tick)
        if self._with_openstack:
            self.cloud = OpenStack(self.lab, {name: _nova_size(size) for name, size in FLAVORS.items()})
        if self._with_rest:
            self.rest = OvhRest(self.lab, self)

    def stop(self):
        self._worker.stop()
        self._pools.stop()
        self._nodes.stop()
        for service in filter(None, (self.cloud, self.rest)):
            service.web.stop()

    def variables(self):
        settings = (self.rest.settings() if self.rest else {}) | (
            {"openstack": self.cloud.settings()} if self.cloud else {}
        )
        return super().variables() | ({"nodepool_ovh": settings} if settings else {})

    def environment(self):
        return {"REQUESTS_CA_BUNDLE": self.rest.web.ca_file} if self.rest else {}

    def seed_pool(self, name, size, machine_type=None, *, labels=None, taints=(), autoscaling=None, **spec):
        """Further keywords are fields of the NodePool's `spec`."""
        base = {"flavor": machine_type or self.small, "desiredNodes": size}
        if autoscaling:
            base |= {"autoscale": True, "minNodes": autoscaling[0], "maxNodes": autoscaling[1]}
        if labels or taints or "template" in spec:
            given = {"metadata": {"labels": labels or {}}, "spec": {"taints": list(taints)}}
            base["template"] = merged(EMPTY_TEMPLATE, given)
        self._seeding.add(name)
        header = {"apiVersion": f"{ovh_crd.GROUP}/v1alpha1", "kind": "NodePool", "metadata": {"name": name}}
        self._api.create(header | {"spec": merged(base, spec)})

        def is_available():
            pool = self._api.get("nodepools", name)
            status = pool.get("status", {})
            is_observed = status.get("observedGeneration") == pool["metadata"]["generation"]
            return is_observed and status.get("availableNodes", 0) == size

        wait_for(is_available, f"pool {name} to have {size} nodes")
        self._seeding.discard(name)
        nodes = self.pools()[name].nodes
        self.lab.machines.wait_ready(*nodes)
        return nodes

    def pools(self):
        """A deleted pool is listed, with size 0, until its last machine has gone."""
        with self._worker.busy:
            pools = {name: Pool(name, group.flavor, 0, sorted(group.nodes)) for name, group in self._groups.items()}
        pools = {name: pool for name, pool in pools.items() if pool.nodes}
        for item in self._api.list("nodepools"):
            name, spec = item["metadata"]["name"], item["spec"]
            nodes = pools[name].nodes if name in pools else []
            pools[name] = Pool(name, spec["flavor"], spec.get("desiredNodes", 0), nodes, bool(spec.get("autoscale")))
        return pools

    @property
    def writes(self):
        by_rest = len(self.rest.web.sent("PUT .*")) if self.rest else 0
        return by_rest + sum(
            write.resource.startswith("nodepools") for write in self.lab.audit.writes(since=self._audit_mark)
        )

    def demo_twist(self):
        self.lab.apply(openstack_add_ons.ovh())
        return {}

    def _tick(self):
        pools = {pool["metadata"]["name"]: pool for pool in self._pools.all()}
        nodes = {node["metadata"]["name"]: node for node in self._nodes.all()}
        for name, pool in pools.items():
            group = self._groups.setdefault(name, Group(pool["spec"]["flavor"]))
            if is_terminating(pool):
                self._dismantle(group, nodes)
            elif not self._fill_defaults(pool):
                self._apply_template(pool, group)
                if not (self.autoscaler and pool["spec"]["autoscale"] and self._autoscale(pool, group, nodes)):
                    self._resize(pool, group, nodes)
                    self._report(pool, group, nodes)
        for name in self._groups.keys() - pools.keys():
            self._dismantle(self._groups[name], nodes)
            if not self._groups[name].nodes:
                del self._groups[name]
        self._worker.later(TICK_SECONDS, self._tick)

    def _patch_spec(self, pool, spec):
        """Fails, to be tried again, if the pool has changed since it was read."""
        patch = {"metadata": {"resourceVersion": pool["metadata"]["resourceVersion"]}, "spec": spec}
        self._api.patch("nodepools", pool["metadata"]["name"], patch)

    def _fill_defaults(self, pool):
        spec = pool["spec"]
        defaults = {"antiAffinity": False, "autoscale": False, "monthlyBilled": False, "minNodes": 0}
        defaults["maxNodes"] = 5 if spec.get("antiAffinity") else 100
        changes = {key: value for key, value in defaults.items() if spec.get(key) is None}
        if spec.get("desiredNodes", -1) < (minimum := spec.get("minNodes") or 0):
            changes["desiredNodes"] = minimum
        if changes:
            self._patch_spec(pool, changes)
        return bool(changes)

    def _obstacle(self, pool, group):
        """Why a pool that lacks machines cannot have another."""
        spec = pool["spec"]
        if len(group.nodes) >= spec["desiredNodes"]:
            return None
        if spec["flavor"] not in FLAVORS:
            return f"flavor {spec['flavor']} is not available in this region"
        if spec["desiredNodes"] > spec["maxNodes"]:
            return "desiredNodes is above maxNodes"
        if spec["antiAffinity"] and len(group.nodes) >= 5:
            return "an anti-affinity pool holds 5 nodes at most"
        if self.quota is not None and sum(len(other.nodes) for other in self._groups.values()) >= self.quota:
            return "the project's instance quota is exceeded"
        return None

    def _is_due(self, group):
        group.due = group.due or time.monotonic() + self.node_seconds
        if time.monotonic() < group.due:
            return False
        group.due = None
        return True

    def _resize(self, pool, group, nodes):
        name, wanted = pool["metadata"]["name"], pool["spec"]["desiredNodes"]
        while name in self._seeding and len(group.nodes) < wanted and not self._obstacle(pool, group):
            self._add_node(pool, group)
        if len(group.nodes) < wanted and not self._obstacle(pool, group) and self._is_due(group):
            self._add_node(pool, group)
        elif len(group.nodes) > wanted and self._is_due(group):
            # The order is undocumented, so take the worst: a schedulable node, and the busiest of those.
            load = self._load()
            ranks = {node: (node in self.chosen, _is_schedulable(nodes.get(node)), load[node]) for node in group.nodes}
            self._remove_node(group, max(ranks, key=ranks.get))

    def _dismantle(self, group, nodes):
        for name in group.nodes:
            if _is_schedulable(nodes.get(name)):
                unless_gone(self._api.patch, "nodes", name, {"spec": {"unschedulable": True}})
        if group.nodes and self._is_due(group):
            self._remove_node(group, group.nodes[0])

    def _add_node(self, pool, group):
        pool_name, spec, template = pool["metadata"]["name"], pool["spec"], group.template
        name, flavor = f"{pool_name[:30]}-node-{secrets.token_hex(3)}", FLAVORS[spec["flavor"]]
        labels = {"nodepool": pool_name, "node.kubernetes.io/instance-type": spec["flavor"]}
        self.lab.machines.add(
            name,
            template["metadata"]["labels"] | labels | {"topology.kubernetes.io/region": "GRA11"},
            template["spec"]["taints"],
            cpu=flavor.cpu,
            memory=flavor.memory,
            zone=(spec.get("availabilityZones") or ["nova"])[0],
            provider_id=self.cloud.boot(name, spec["flavor"]) if self.cloud else f"openstack:///{uuid.uuid4()}",
            annotations=template["metadata"]["annotations"],
            unschedulable=template["spec"]["unschedulable"],
            overrides={"metadata": {"finalizers": template["metadata"]["finalizers"]}},
        )
        group.nodes.append(name)

    def _remove_node(self, group, name):
        self.lab.machines.remove(name, keep_node=bool(group.template["metadata"]["finalizers"]))
        self._api.delete("nodes", name)
        group.nodes.remove(name)
        if self.cloud:
            self.cloud.destroy(name)

    def _apply_template(self, pool, group):
        """Carry an edit of the template to the nodes that exist."""
        old, new = group.template, pool["spec"].get("template") or EMPTY_TEMPLATE
        if old == new:
            return
        for node in filter(None, (self._api.find("nodes", name) for name in group.nodes)):
            metadata = {
                key: dict.fromkeys(old["metadata"][key]) | new["metadata"][key] for key in ("labels", "annotations")
            }
            metadata |= {
                "finalizers": new["metadata"]["finalizers"],
                "resourceVersion": node["metadata"]["resourceVersion"],
            }
            ours = {(taint["key"], taint["effect"]) for taint in old["spec"]["taints"] + new["spec"]["taints"]}
            others = [taint for taint in node["spec"].get("taints", []) if (taint["key"], taint["effect"]) not in ours]
            spec = {"taints": others + new["spec"]["taints"]}
            if old["spec"]["unschedulable"] != new["spec"]["unschedulable"]:
                spec["unschedulable"] = new["spec"]["unschedulable"]
            self._api.patch("nodes", node["metadata"]["name"], {"metadata": metadata, "spec": spec})
        group.template = new

    def _report(self, pool, group, nodes):
        old, obstacle = pool.get("status", {}), self._obstacle(pool, group)
        # Counters are blank rather than 0, and a healthy pool may count no node as up to date.
        status = {
            "observedGeneration": pool["metadata"]["generation"],
            "currentNodes": len(group.nodes) or None,
            "availableNodes": sum(is_ready(nodes.get(name, {})) for name in group.nodes) or None,
            "upToDateNodes": 0 if group.nodes else None,
        }
        said = next((condition["message"] for condition in old.get("conditions", [])), None)
        if said != obstacle or any(old.get(key) != value for key, value in status.items()):
            failure = {"type": "Provisioned", "status": "False", "reason": "Error", "message": obstacle}
            status["conditions"] = [failure | {"lastTransitionTime": timestamp()}] if obstacle else None
            unless_gone(
                self._api.patch, "nodepools", pool["metadata"]["name"], {"status": status}, subresource="status"
            )

    def _load(self):
        return Counter(node_of(pod) for pod in self.lab.pod_mirror.all() if is_tenant(pod))

    def _autoscale(self, pool, group, nodes):
        """Grow for a pod that found no place, or remove a node that has been empty. Return whether it did either."""
        spec, now, load = pool["spec"], time.monotonic(), self._load()
        if len(group.nodes) != spec["desiredNodes"] or not all(_has_settled(nodes.get(name)) for name in group.nodes):
            return False
        labels = group.template["metadata"]["labels"] | {"nodepool": pool["metadata"]["name"]}
        if any(_waits_for(labels, pod) for pod in self.lab.pod_mirror.all()):
            can_grow = spec["desiredNodes"] < spec["maxNodes"] and not group.template["spec"]["unschedulable"]
            if can_grow and self._is_due(group):
                self._patch_spec(pool, {"desiredNodes": spec["desiredNodes"] + 1})
                return True
            return False
        for name in group.nodes:
            if load[name] or nodes[name]["metadata"].get("annotations", {}).get(SCALE_DOWN_DISABLED) == "true":
                self._empty_since.pop(name, None)
            elif now - self._empty_since.setdefault(name, now) > self.unneeded_seconds:
                if spec["desiredNodes"] <= spec["minNodes"]:
                    return False
                self._patch_spec(pool, {"desiredNodes": spec["desiredNodes"] - 1})
                self._remove_node(group, name)
                self._pools.catch_up()
                return True
        return False


def _nova_size(allocatable):
    """Cores and MiB, before OVHcloud takes its share."""
    return math.ceil(int(allocatable.cpu[:-1]) / 1000), int(allocatable.memory[:-2]) + 1590


def _is_schedulable(node):
    return bool(node) and not node["spec"].get("unschedulable")


def _has_settled(node):
    return bool(node) and not any(t["key"] == "node.kubernetes.io/not-ready" for t in node["spec"].get("taints", []))


def _waits_for(labels, pod):
    was_refused = pod["status"].get("conditions") and not node_of(pod) and not has_condition(pod, "PodScheduled")
    return was_refused and is_tenant(pod) and pod["spec"].get("nodeSelector", {}).items() <= labels.items()
