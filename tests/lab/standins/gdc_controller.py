"""The admin cluster's controller: slow, and with no regard for what runs on a machine that it removes."""

import ipaddress
import time
from dataclasses import dataclass

from lab.api import unless_gone
from lab.mirror import Mirror
from lab.objects import is_ready, is_terminating
from lab.standins.gdc_crd import GROUP
from lab.standins.metal import name_of
from lab.waiting import Worker

TICK_SECONDS = 0.15
CONTROL_PLANE = "node-role.kubernetes.io/control-plane"
MAINTENANCE = [{"key": f"{GROUP}/maintenance", "effect": effect} for effect in ("NoSchedule", "NoExecute")]


@dataclass
class Member:
    pool: str
    due: float  # when it reaches its next stage
    stage: str = "joining"  # then joined, leaving and resetting
    marks: tuple = ()


def addresses_of(spec):
    return [node["address"] for node in (spec or {}).get("nodes") or []]


class Controller:
    def __init__(self, gdc):
        self._gdc, self._lab, self._admin = gdc, gdc.lab, gdc.admin
        self.members = {}
        self._mirrors = {
            "clusters": Mirror(self._admin, "clusters", self._lab.errors),
            "nodepools": Mirror(self._admin, "nodepools", self._lab.errors),
            "nodes": Mirror(self._lab.api, "nodes", self._lab.errors),
        }
        self.worker = Worker("gdc", self._lab.errors)
        self.worker.soon(self._tick)

    def stop(self):
        self.worker.stop()
        for mirror in self._mirrors.values():
            mirror.stop()

    def _named(self, resource):
        return {item["metadata"]["name"]: item for item in self._mirrors[resource].all()}

    def _tick(self):
        pools, nodes = self._named("nodepools"), self._named("nodes")
        if cluster := self._named("clusters").get(self._gdc.cluster):
            embedded = self._mirror_embedded_pools(cluster, pools)
            wanted = {
                (name, address)
                for name, pool in pools.items()
                for address in addresses_of(pool["spec"])
                if not is_terminating(pool)
            }
            for name, address in sorted(wanted):
                if address not in self.members and address not in self._gdc.unreachable:
                    self._admit(name, address)
            for address, member in list(self.members.items()):
                is_wanted = (member.pool, address) in wanted
                self._advance(address, member, pools[member.pool] if is_wanted else None, cluster, nodes)
            settled = {name: self._report(pool, nodes) for name, pool in pools.items()}
            is_settled = all(settled.get(name) and pools[name]["spec"] == spec for name, spec in embedded.items())
            self._set_status("clusters", cluster, {"anthosBareMetalVersion": self._gdc.version}, is_settled)
        self.worker.later(TICK_SECONDS, self._tick)

    def _mirror_embedded_pools(self, cluster, pools):
        embedded = {}
        for section, name in (("controlPlane", self._gdc.cluster), ("loadBalancer", f"{self._gdc.cluster}-lb")):
            if spec := cluster["spec"].get(section, {}).get("nodePoolSpec"):
                embedded[name] = spec = {"clusterName": self._gdc.cluster, **spec}
                if name not in pools:
                    self._gdc.put(self._gdc.manifest("NodePool", name, spec))
                elif pools[name]["spec"] != spec:
                    patch = [{"op": "replace", "path": "/spec", "value": spec}]
                    self._admin.patch("nodepools", name, patch, self._gdc.namespace, kind="json")
        return embedded

    def _admit(self, pool, address):
        for kind in ("BareMetalMachine", "Machine"):
            self._gdc.put(self._gdc.manifest(kind, address, {}))
        self.members[address] = Member(pool, time.monotonic() + self._gdc.node_seconds)

    def _advance(self, address, member, pool, cluster, nodes):
        name, now = name_of(address), time.monotonic()
        if member.stage in ("joining", "joined") and pool is None:
            member.stage, member.due = "leaving", now + self._gdc.node_seconds
            unless_gone(self._lab.api.patch, "nodes", name, {"spec": {"unschedulable": True}})
        elif member.stage == "joined" and name in nodes:
            self._sync(member, self._marks(pool, address, cluster), nodes[name])
        elif now < member.due or self._gdc.paused:
            return
        elif member.stage == "joining":
            member.marks = labels, taints = self._marks(pool, address, cluster)
            if name not in self._lab.machines:
                self._gdc.boot(address, labels, taints)
            member.stage = "joined"
        elif member.stage == "leaving" and self._can_leave(address):
            self._lab.machines.remove(name)
            member.stage, member.due = "resetting", now + self._gdc.reset_seconds
        elif member.stage == "resetting":
            for resource in ("baremetalmachines", "machines"):
                self._admin.delete(resource, address, self._gdc.namespace)
            del self.members[address]

    def _can_leave(self, address):
        """A dead machine cannot be reset, and holds its removal up for ever."""
        machine = self._lab.machines.get(name_of(address))
        if machine is None or machine.alive:
            return True
        metadata = self._admin.get("machines", address, self._gdc.namespace)["metadata"]
        return f"{GROUP}/force-remove" in metadata.get("annotations", {})

    def _marks(self, pool, address, cluster):
        name, spec = pool["metadata"]["name"], pool["spec"]
        labels = {f"{GROUP}/node-pool": name, "cloud.google.com/gke-nodepool": name, f"{GROUP}/k8s-ip": address}
        labels |= {f"{GROUP}/namespace": self._gdc.namespace, **spec.get("labels", {})}
        taints = list(spec.get("taints", []))
        if name == self._gdc.cluster:
            labels[CONTROL_PLANE] = ""
        if name in (self._gdc.cluster, f"{self._gdc.cluster}-lb"):
            taints.append({"key": CONTROL_PLANE, "effect": "NoSchedule"})
        for block in cluster["spec"].get("maintenanceBlocks", {}).get("cidrBlocks", []):
            first, _, last = block.partition("-")
            if ipaddress.ip_address(first) <= ipaddress.ip_address(address) <= ipaddress.ip_address(last or first):
                taints += MAINTENANCE
        return labels, taints

    def _sync(self, member, marks, node):
        """Taints that were added by hand go at once, and such labels with the next write. An annotation stops both."""
        labels, taints = marks
        own = [taint for taint in node["spec"].get("taints", []) if taint["key"].startswith("node.kubernetes.io/")]
        is_in_step = marks == member.marks and len(node["spec"].get("taints", [])) == len(own + taints)
        if is_in_step or f"{GROUP}/label-taint-no-sync" in node["metadata"].get("annotations", {}):
            return
        foreign = dict.fromkeys(key for key in node["metadata"]["labels"] if not key.startswith("kubernetes.io/"))
        metadata = {"labels": foreign | labels, "resourceVersion": node["metadata"]["resourceVersion"]}
        self._lab.api.patch("nodes", node["metadata"]["name"], {"metadata": metadata, "spec": {"taints": own + taints}})
        member.marks = marks

    def _report(self, pool, nodes):
        name, addresses = pool["metadata"]["name"], addresses_of(pool["spec"])
        own = {address: member for address, member in self.members.items() if member.pool == name}
        joined = [address for address, member in own.items() if member.stage == "joined"]
        stalled = [address for address in addresses if address in self._gdc.unreachable and address not in own]
        counts = {
            "readyNodes": sum(is_ready(nodes.get(name_of(address), {})) for address in joined),
            "reconcilingNodes": len(own) - len(joined),
            "stalledNodes": len(stalled),
            "maintenanceNodes": sum(MAINTENANCE[0] in own[address].marks[1] for address in joined),
        }
        is_settled = sorted(joined) == sorted(own) == sorted(addresses)
        failure = stalled and f"machine-preflight failed on {stalled[0]}: ssh: connection timed out"
        self._set_status("nodepools", pool, {key: value or None for key, value in counts.items()}, is_settled, failure)
        return is_settled

    def _set_status(self, resource, item, status, is_settled, failure=None):
        seen = {"observedGeneration": item["metadata"]["generation"]}
        reason = "ReconciliationCompleted" if is_settled else "Reconciling"
        conditions = [{"type": "Reconciling", "status": str(not is_settled), "reason": reason, **seen}]
        if failure:
            conditions.append({"type": "PreflightCheckSuccessful", "status": "False", "message": failure, **seen})
        status = status | {"conditions": conditions}
        if any(item.get("status", {}).get(key) != value for key, value in status.items()):
            name, patch = item["metadata"]["name"], {"status": status}
            unless_gone(self._admin.patch, resource, name, patch, self._gdc.namespace, subresource="status")
