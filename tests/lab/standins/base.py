"""What every provider's stand-in offers to tests and to the demo."""

from abc import ABC, abstractmethod
from dataclasses import dataclass


@dataclass(frozen=True)
class MachineType:
    cpu: str
    memory: str
    arch: str = "amd64"


@dataclass
class Pool:
    name: str
    machine_type: str
    size: int  # as asked for
    nodes: list  # the names of the machines that exist
    autoscaling: bool = False


class StandIn(ABC):
    """While it is entered, the lab's playbook runs get its variables and environment."""

    provider: str  # the value of `nodepool_provider`
    small: str  # machine types
    large: str
    is_writable = True  # whether the product makes and removes its pools
    autoscales = True  # whether `seed_pool` takes `autoscaling`
    lists_machines = False  # whether the provider can list a pool's machines, and not just count them
    demo_storage = "lab"  # the class of the demo's claims
    demo_gaps = ()  # the cloud's own workloads of one pod, which lapse as they move

    def __init__(self, lab):
        self.lab = lab

    def __enter__(self):
        self.start()
        self.lab.stand_ins.append(self)
        return self

    def __exit__(self, *exception):
        if self in self.lab.stand_ins:
            self.lab.stand_ins.remove(self)
            self.stop()

    @abstractmethod
    def start(self):
        """Start serving. Nodes come and go through `lab.machines` only."""

    @abstractmethod
    def stop(self):
        """End threads and processes. The lab deletes the objects."""

    @abstractmethod
    def seed_pool(self, name, size, machine_type=None, *, labels=None, taints=(), autoscaling=None):
        """Make a pool (of `small` machines by default) behind the product's back, and wait until it is Ready.

        `autoscaling` is (minimum, maximum). Return the names of its nodes.
        """

    @abstractmethod
    def pools(self):
        """Return {name: Pool} as the provider has them."""

    @property
    @abstractmethod
    def writes(self):
        """How many changing requests the provider has had from the product."""

    def intercept_write(self, what, carry_out):
        """Pass each changing request to the provider's own API through this, so that `make chaos` can cut there.

        `what` must read the same in every run. Return `carry_out()`, or None if the caller has been killed.
        """
        return carry_out()

    def variables(self):
        """Return the inventory variables that select this provider and locate it."""
        return {"nodepool_provider": self.provider}

    def environment(self):
        """Return the environment variables that a run needs."""
        return {}

    def migration(self, blue="small", green="large"):
        """Return the variables of a plain migration to larger machines."""
        return {
            "nodepool_blue": blue,
            "nodepool_green": green,
            "nodepool_machine_type": self.large,
            "nodepool_soak": "1s",
        }

    def pool_task(self, name, size=None, **options):
        """Return a `node_pool` task for a pool of that size. Bare metal names machines instead."""
        sized = {} if size is None else {"size": size}
        return {"bluegreen.nodepool.node_pool": {"use_variables": True, "name": name, **sized, **options}}

    def fixed_change(self):
        """Return `node_pool` options that a pool of `small` machines cannot take in place; None if there are none."""
        return {"machine_type": self.large}

    def blind_spots(self, pool):
        """Return {words of the refusal: context manager} for what hides from the product what ends with a pool.

        One is a worker machine of no pool, where the provider can list such; another, output that cannot be read.
        """
        return {}

    def demo_twist(self):
        """Add to the demo what is peculiar to this provider, once it is seeded. Return further variables."""
        return {}
