"""What the bare-metal stand-ins share: racks of machines, each known by its address."""

import itertools

from lab.standins.base import MachineType, StandIn

TYPE_LABEL = "node.kubernetes.io/instance-type"
HARDWARE = {"rack-s": MachineType("2", "8Gi"), "rack-l": MachineType("8", "32Gi")}


def name_of(address):
    return "metal-{}-{}".format(*address.split(".")[2:])


class Metal(StandIn):
    small, large = HARDWARE
    autoscales = False

    def __init__(self, lab, spares=8):
        super().__init__(lab)
        self.spares = [f"10.10.102.{number}" for number in range(1, spares + 1)]
        self.hardware = {}  # of the machines that are not large
        self._seeded = (f"10.10.101.{number}" for number in itertools.count(1))

    def address_of(self, node):
        return "10.10.{}.{}".format(*node.split("-")[1:])

    def _rack(self, size, machine_type):
        addresses = [next(self._seeded) for _ in range(size)]
        self.hardware |= dict.fromkeys(addresses, machine_type or self.small)
        return addresses

    def _capacity(self, address):
        hardware = HARDWARE[self.hardware.get(address, self.large)]
        return {"cpu": hardware.cpu, "memory": hardware.memory}
