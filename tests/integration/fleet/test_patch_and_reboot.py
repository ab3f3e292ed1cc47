"""The shipped task file, through Ansible's ssh plugin and reboot action. No package manager runs."""

import sys

import pytest
from lab.manifests import deployment
from lab.standins import scripted_machine
from lab.standins.programs import write_script


class Machine:
    def __init__(self, lab, directory):
        self.lab, self.directory = lab, directory
        self._ssh = write_script(
            directory / "ssh", f'#!/bin/sh\nexec {sys.executable} {scripted_machine.__file__} "$@"\n'
        )
        (directory / "steps").touch()
        (directory / "boot_id").write_text("first")
        lab.machines.add("a", overrides={"status": {"nodeInfo": {"bootID": "first"}}})
        lab.machines.wait_ready("a")
        lab.apply(deployment("shop"))
        lab.machines.add("b")
        lab.machines.wait_ready("b")

    def start(self, packages):
        (self.directory / "packages").write_text(packages)
        own = {"nodepool_revision": "2027-01", "nodepool_tasks": "patch_and_reboot", "nodepool_nodes": "a"}
        hosts = {"a": {"ansible_python_interpreter": "/usr/bin/python3", "ansible_pipelining": True}}
        inventory = {"clusters": {"hosts": {"lab": self.lab.variables() | own}}, "machines": {"hosts": hosts}}
        env = {"ANSIBLE_SSH_EXECUTABLE": self._ssh, "ANSIBLE_SSH_USETTY": "false", "LAB_MACHINE": self.directory}
        return self.lab.start_playbook("maintain-nodes.yml", inventory=inventory, env=env)

    def finish(self, run):
        run.wait_for_line("waiting: the kubelet of a has not reported since the machine started")
        assert self.lab.cordoned() == {"a"}
        status = {"nodeInfo": {"bootID": (self.directory / "boot_id").read_text()}}
        self.lab.api.patch("nodes", "a", {"status": status}, subresource="status")
        run.succeeded()
        assert (self.lab.cordoned(), self.lab.referee.dark()) == (set(), [])

    @property
    def steps(self):
        return (self.directory / "steps").read_text().splitlines()


@pytest.fixture
def machine(lab, tmp_path):
    return Machine(lab, tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("packages", ["apt", "dnf"])
def test_it_upgrades_and_reboots_and_the_node_returns_with_its_new_boot(machine, packages):
    machine.finish(machine.start(packages))

    assert machine.steps == [f"{packages} as root", "shutdown as root"]


@pytest.mark.slow
def test_another_package_manager_is_refused(lab, machine):
    run = machine.start("zypper").failed()

    assert "patch_and_reboot knows apt and dnf" in run.text
    assert (machine.steps, lab.cordoned()) == ([], {"a"})


def test_a_machine_that_drops_the_connection_stays_cordoned_until_the_next_run(lab, machine):
    (machine.directory / "drops").touch()
    machine.start("apt").failed()
    assert (machine.steps, lab.cordoned()) == ([], {"a"})

    (machine.directory / "drops").unlink()
    machine.finish(machine.start("apt"))

    assert machine.steps == ["apt as root", "shutdown as root"]
