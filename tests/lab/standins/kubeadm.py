"""A cluster as kubeadm makes it, and hosts that Ansible reaches through its ssh plugin."""

import json
import tempfile
from pathlib import Path

from lab.objects import merged
from lab.standins import kubeadm_cluster, system_workloads
from lab.standins.base import Pool
from lab.standins.kubeadm_hosts import SimulatedHosts
from lab.standins.metal import TYPE_LABEL, Metal, name_of

POOL_LABEL = "node-pool"


class Kubeadm(Metal):
    """Its hosts are simulated, but on a `RealLab`, where they run sshd and the real kubeadm."""

    provider = "kubeadm"

    def start(self):
        self._audit_mark = self.lab.control_plane.audit_log.stat().st_size
        directory = Path(tempfile.mkdtemp(prefix="kubeadm-", dir=self.lab.directory))
        if hasattr(self.lab.machines, "add_host"):
            from lab.real.kubeadm_hosts import RealHosts

            self.hosts = RealHosts(self.lab, directory)
            del self.spares[3:]
        else:
            self.hosts = SimulatedHosts(self.lab, directory, self._capacity, lambda *call: self.intercept_write(*call))
        kubeadm_cluster.prepare(self.lab, self.hosts.kubelet_settings)
        for address in self.spares:
            self.hosts.add(address)

    def stop(self):
        self.hosts.stop()

    def seed_pool(self, name, size, machine_type=None, *, labels=None, taints=(), autoscaling=None):
        """With None for a name, the nodes are in no pool."""
        assert not autoscaling, "bare metal has no autoscaler"
        addresses = self._rack(size, machine_type)
        for address in addresses:
            self.hosts.add(address)
        own = merged({TYPE_LABEL: machine_type or self.small}, {POOL_LABEL: name, **(labels or {})})
        self.hosts.seed(addresses, own, list(taints))
        self.lab.machines.wait_ready(*map(name_of, addresses))
        return sorted(map(name_of, addresses))

    def pools(self):
        stored = (self.lab.api.find("configmaps", "kubeadm-node-pools", "kube-system") or {}).get("data", {})
        types = {name: json.loads(text).get("labels", {}).get(TYPE_LABEL) for name, text in stored.items()}
        pools = {name: Pool(name, machine_type, 0, []) for name, machine_type in types.items()}
        for metadata in (node["metadata"] for node in self.lab.api.list("nodes", labels=POOL_LABEL)):
            name = metadata["labels"][POOL_LABEL]
            pool = pools.setdefault(name, Pool(name, metadata["labels"].get(TYPE_LABEL), 0, []))
            pool.nodes.append(metadata["name"])
            pool.size += 1
        return pools

    @property
    def writes(self):
        def is_ours(write):
            is_removal = (write.verb, write.resource) == ("delete", "nodes")
            return is_removal or write.resource == "secrets" or write.name == "kubeadm-node-pools"

        return len(self.hosts.calls) + sum(map(is_ours, self.lab.audit.writes(since=self._audit_mark)))

    def settings(self, **more):
        """Return the provider's option."""
        return merged({"spares": self.spares, **self.hosts.settings}, more)

    def variables(self):
        return {"nodepool_provider": self.provider, "nodepool_kubeadm": self.settings()}

    def pool_task(self, name, size=None, **options):
        """The role runs the hosts' tasks, which the module alone cannot."""
        task = super().pool_task(name, size, **options)
        request = merged(task["bluegreen.nodepool.node_pool"], {"use_variables": None})
        return {"import_role": {"name": "bluegreen.nodepool.manage_pool"}, "vars": {"nodepool_request": request}}

    def demo_twist(self):
        self.lab.apply(system_workloads.of_kubeadm())
        return {}

    def environment(self):
        return self.hosts.environment()
