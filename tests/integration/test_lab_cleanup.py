"""Nothing of a lab outlives it, however it ends."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from lab import wait_for
from lab.real import cgroups, sandbox
from lab.runs import ROOT

ONE_CHILD = """
from lab.processes import Processes
processes = Processes()
print(processes.start("child", ["sleep", "600"]).pid, processes.directory, flush=True)
input()
"""
REAL_NODES = """
import subprocess
from lab.manifests import statefulset
from lab.real import RealLab

with RealLab() as lab:
    lab.machines.add_pool("blue", 1)
    command = ["sh", "-c", "hostname >> /data/starts; exec sleep 613"]
    lab.apply(statefulset("db", storage="lab", probe=False, container={"command": command}))
    lab.machines.add_pool("green", 1)
    lab.machines.remove("blue-1")
    assert lab.referee.killed == ["default/db-0"]
    lab.wait_for(lambda: lab.kubectl("exec", "db-0", "--", "cat", "/data/starts").stdout == "db-0\\n" * 2, "the disk")
    assert subprocess.check_output(["busybox", "ps", "-o", "args"], text=True).splitlines().count("sleep 613") == 1
    assert "default" not in subprocess.check_output(["ip", "route"], text=True)
    print("up", flush=True)
    input()
"""


def start(*words):
    environment = {**os.environ, "PYTHONPATH": str(ROOT / "tests")}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    # A shell's background job ignores SIGINT, and so would its children.
    command = ["env", "--default-signal=INT", sys.executable, *words]
    return subprocess.Popen(command, env=environment, text=True, **pipes)


def is_running(pid):
    try:
        return "(zombie)" not in Path(f"/proc/{pid}/status").read_text()
    except OSError:
        return False


def test_children_and_files_go_after_sigkill():
    with start("-c", ONE_CHILD) as owner:
        child, directory = owner.stdout.readline().split()
        assert is_running(child) and Path(directory).is_dir()
        owner.kill()

    wait_for(lambda: not is_running(child) and not Path(directory).exists(), "the janitor", 60)


def host_settings():
    paths = ["sys/vm/overcommit_memory", "sys/kernel/panic", "sys/net/ipv4/ip_forward", "net/route", "self/mounts"]
    return [Path("/proc", path).read_text() for path in paths]


@pytest.mark.slow
@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT])
def test_real_nodes_kill_their_pods_and_leave_the_host_as_it_was(ending):
    if reason := sandbox.obstacle():
        pytest.skip(f"real kubelets cannot run here: {reason}")
    before = host_settings()

    with start("-m", "lab.real", "python", "-c", REAL_NODES) as owner:
        assert owner.stdout.readline() == "up\n"
        groups = [parent / f"lab-{owner.pid}" for parent in cgroups.own().values()]
        members = [pid for path in groups[0].rglob("cgroup.procs") for pid in path.read_text().split()]
        assert len(members) > 10 and host_settings() == before
        owner.send_signal(ending)
        wait_for(lambda: not any(map(is_running, members)) and not any(map(Path.exists, groups)), "the clean-up")

    assert host_settings() == before
    assert not list(sandbox.SCRATCH.iterdir())
