"""Karpenter: a stand-in for its controllers, or the program that LAB_KARPENTER names."""

import os

from lab.api import unless_gone
from lab.objects import ZONE, has_condition, is_terminating, merged
from lab.standins.base import Pool, StandIn
from lab.standins.karpenter import crds, real
from lab.standins.karpenter.catalogue import CAPACITY_TYPE, TYPE, ZONES
from lab.standins.karpenter.claims import HASH, claim_for, name_of, pool_of, status_of
from lab.standins.karpenter.controller import Controller
from lab.waiting import wait_for

PROGRAM = os.environ.get("LAB_KARPENTER")
AT_ONCE = {"consolidateAfter": "0s", "consolidationPolicy": "WhenEmpty", "budgets": [{"nodes": "100%"}]}
"""A pool's `disruption` under which no empty node lasts."""


def allowing(key, *values):
    return {"key": key, "operator": "In", "values": list(values)}


class Karpenter(StandIn):
    provider = "karpenter"
    small, large = "m6i.large", "m6i.2xlarge"
    lists_machines = True

    def __init__(self, lab, static=False):
        super().__init__(lab)
        self.static = static  # whether seeded pools have `replicas`
        self.sold_out = set()  # machine types; kwok has no such fault
        self._api = lab.api

    def start(self):
        self._audit_mark = self.lab.control_plane.audit_log.stat().st_size
        for item in real.definitions(os.environ["LAB_KARPENTER_CRDS"]) if PROGRAM else crds.definitions():
            plural = self._api.create(item)["spec"]["names"]["plural"]
            wait_for(lambda plural=plural: unless_gone(self._api.list, plural) is not None, f"the resource {plural}")
        self.add_node_class("default")
        self._controller = real.RealController(self.lab, PROGRAM) if PROGRAM else Controller(self.lab, self)

    def stop(self):
        self._controller.stop()

    def add_node_class(self, name):
        header = {"apiVersion": f"{crds.CLASS_GROUP}/v1alpha1", "kind": crds.CLASS_KIND}
        self._api.create(header | {"metadata": {"name": name}, "spec": {}})

    def seed_pool(
        self, name, size, machine_type=None, *, labels=None, taints=(), autoscaling=None, zones=ZONES[:1], **spec
    ):
        """Its nodes go over `zones` in turn, and stay when empty. Further keywords are fields of the `spec`."""
        machine_type = machine_type or self.small
        template = {
            "requirements": [
                allowing(TYPE, machine_type),
                allowing(CAPACITY_TYPE, "on-demand"),
                allowing(ZONE, *zones),
            ],
            "nodeClassRef": {"group": crds.CLASS_GROUP, "kind": crds.CLASS_KIND, "name": "default"},
            "taints": list(taints) or None,
        }
        base = {
            "template": {"metadata": {"labels": labels} if labels else None, "spec": template},
            "disruption": {"consolidateAfter": "Never"},
            "limits": {"nodes": str(autoscaling[1])} if autoscaling else None,
            "replicas": size if self.static else None,
        }
        header = {"apiVersion": f"{crds.GROUP}/v1", "kind": "NodePool", "metadata": {"name": name}}
        self._api.create(header | {"spec": merged(merged({}, base), spec)})

        def taken_up():
            pool = self._api.get("nodepools", name)
            return has_condition(pool, "Ready") and HASH in pool["metadata"].get("annotations", {}) and pool

        pool = wait_for(taken_up, f"pool {name} to be Ready")
        for number in range(0 if self.static else size):
            self._api.create(claim_for(pool, {TYPE: machine_type, ZONE: zones[number % len(zones)]}))
        wait_for(
            lambda: sum(has_condition(claim, "Initialized") for claim in self.claims(name)) == size,
            lambda: f"pool {name} to have {size} nodes: {[claim.get('status') for claim in self.claims(name)]}",
        )
        return self.pools()[name].nodes

    def claims(self, pool):
        return [claim for claim in self._api.list("nodeclaims") if pool_of(claim) == pool]

    def spec(self, pool):
        return self._api.get("nodepools", pool)["spec"]

    def pools(self):
        """A deleted pool is listed until its last claim has gone. One that is closed in any way is not autoscaling."""
        pools = {}
        for item in self._api.list("nodepools"):
            spec, notes = item["spec"], item["metadata"].get("annotations", {})
            types = [rule["values"] for rule in spec["template"]["spec"]["requirements"] if rule["key"] == TYPE]
            is_closed = "0" in spec.get("limits", {}).values() or {"nodes": "0"} in spec["disruption"]["budgets"]
            is_open = "replicas" not in spec and not is_closed and not any("bluegreen" in key for key in notes)
            pools[name_of(item)] = Pool(name_of(item), ",".join(types[0] if types else ()), 0, [], is_open)
        for claim in self._api.list("nodeclaims"):
            pool = pools.setdefault(pool_of(claim), Pool(pool_of(claim), "", 0, []))
            pool.size += not is_terminating(claim)
            pool.nodes = sorted(filter(None, [*pool.nodes, status_of(claim, "nodeName")]))
        return pools

    @property
    def writes(self):
        writes = self.lab.audit.writes(since=self._audit_mark)
        return sum(write.resource in ("nodepools", "nodeclaims") for write in writes)

    def demo_twist(self):
        """As by default, Karpenter removes a node as soon as it is empty."""
        self._api.patch("nodepools", "small", {"spec": {"disruption": AT_ONCE}})
        return {}
