"""`lab.machines` with real kubelets."""

from lab.cluster import Lab
from lab.machines import Machine, Machines
from lab.objects import merged
from lab.real import images, sandbox
from lab.real.host import Host


class RealMachines(Machines):
    """Each node reports the CPU, memory and version that it really has, whatever was asked for."""

    def __init__(self, lab):
        super().__init__(lab)
        self.hosts = {}

    def add_host(self, name, address=None):
        """Return a machine with containerd but no kubelet and no Node, to be joined by other means.

        An `address` must lie in 10.10.0.0/16.
        """
        number = next(self._numbers)
        host = self.hosts[name] = Host(self._lab, name, number, address or self._address_for(name))
        self._machines.setdefault(name, Machine(name, host.address, {}))
        return host

    def fail(self, name):
        self._destroy(self._machines[name])
        self._set_ready(name, "Unknown")

    def revive(self, name):
        """Bring a machine back as if reinstalled."""
        machine = self._machines[name]
        self._destroy(machine)
        host = self.add_host(name, machine.address)
        host.start_kubelet()
        host.start_kube_proxy()
        machine.alive = True

    def _boot(self, machine, node):
        # The kubelet adopts this Node, with labels and taints that it could not set itself.
        self._api.create(merged(node, {"status": None}))
        self._machines[machine.name] = machine
        if machine.alive:
            self.revive(machine.name)

    def _destroy(self, machine):
        machine.alive = False
        if host := self.hosts.pop(machine.name, None):
            host.destroy()


class RealLab(Lab):
    address = sandbox.GATEWAY

    def _start(self):
        if not sandbox.is_inside():
            raise RuntimeError("real nodes run only in the sandbox: PYTHONPATH=tests python -m lab.real COMMAND")
        super()._start()

    def _start_machines(self):
        self.images = images.write_archive(self.directory / "images.tar")
        self.volumes.host_directory = self.directory / "disks"
        self.machines = RealMachines(self)
        self._cleanup.callback(self.machines.reset)
