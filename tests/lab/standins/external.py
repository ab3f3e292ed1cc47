"""A cloud that the product has no provider for. Only the test makes and removes its pools, with AKS's node labels."""

from lab.standins.base import MachineType, Pool, StandIn

TYPES = {"Standard_D4s_v5": MachineType("4", "16Gi"), "Standard_D8s_v5": MachineType("8", "32Gi")}


class External(StandIn):
    provider = "external"
    small, large = TYPES
    is_writable = autoscales = False
    writes = 0  # It has no API.

    def __init__(self, lab, label=None):
        """With a `label` that one names the pools, as on nodes that Terraform or Talos has made."""
        super().__init__(lab)
        self._label, self._pools = label, {}

    def start(self):
        pass

    def stop(self):
        pass

    def seed_pool(self, name, size, machine_type=None, *, labels=None, taints=(), autoscaling=None):
        pool = self._pools.setdefault(name, Pool(name, machine_type or self.small, 0, []))
        keys = [self._label] if self._label else ["agentpool", "kubernetes.azure.com/agentpool"]
        own = dict.fromkeys(keys, name) | {"node.kubernetes.io/instance-type": pool.machine_type}
        stem, sizes = name.lower().replace("_", "-"), TYPES[pool.machine_type]
        names = [f"{stem}-vmss{number:06}" for number in range(pool.size, pool.size + size)]
        for node in names:
            options = {"cpu": sizes.cpu, "memory": sizes.memory, "provider_id": f"azure:///{node}"}
            self.lab.machines.add(node, own | (labels or {}), taints, zone="westeurope-1", **options)
        pool.size, pool.nodes = pool.size + size, pool.nodes + names
        self.lab.machines.wait_ready(*names)
        return names

    def remove_pool(self, name):
        """As `terraform destroy` does: every machine, whatever its labels say by now and whatever it runs."""
        for node in self._pools.pop(name).nodes:
            self.lab.machines.remove(node)

    def pools(self):
        return dict(self._pools)

    def variables(self):
        return super().variables() | ({"nodepool_external": {"label": self._label}} if self._label else {})

    def migration(self, blue="small", green="large"):
        return {"nodepool_blue": blue, "nodepool_green": green, "nodepool_soak": "1s"}

    def demo_twist(self):
        self.seed_pool("large", 3, self.large)
        return {}
