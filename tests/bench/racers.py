"""Each racer empties the pool `small`. Ours give back their run."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from lab.runs import ROOT

DRAIN = ("drain", "--ignore-daemonsets", "--delete-emptydir-data", "--timeout=15m")
PEER_PACKAGE = "ansible==12.*"
PEER_COLLECTIONS = ROOT / "build/peer-collections"


def kubectl_loop(lab, ovh, blue):
    lab.kubectl("cordon", *blue, check=True)
    for node in blue:
        lab.kubectl(*DRAIN, node, check=True)


def kubectl_at_once(lab, ovh, blue):
    lab.kubectl("cordon", *blue, check=True)
    command = [
        lab.bin / "kubectl",
        f"--kubeconfig={lab.write_kubeconfig('peer')}",
        f"--cache-dir={lab.directory}/cache",
    ]
    drains = [lab.processes.start("kubectl", [*command, *DRAIN, node]) for node in blue]
    assert [drain.wait() for drain in drains] == [0] * len(blue)


def install_k8s_drain():
    """kubernetes.core, out of the `ansible` package."""
    if PEER_COLLECTIONS.exists():
        return
    with tempfile.TemporaryDirectory() as directory:
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-compile", "--target", directory]
        subprocess.run([*pip, PEER_PACKAGE], check=True)
        part = Path("ansible_collections/kubernetes")
        shutil.copytree(directory / part, PEER_COLLECTIONS / part)


def k8s_drain(lab, ovh, blue):
    node = {"name": "{{ item }}", "kubeconfig": str(lab.write_kubeconfig("peer"))}
    options = {"ignore_daemonsets": True, "wait_timeout": 120, "wait_sleep": 1}
    retries = {"register": "drained", "until": "drained is succeeded", "retries": 100, "delay": 1}
    tasks = [
        {"kubernetes.core.k8s_drain": node | {"state": "cordon"}, "loop": blue},
        {"kubernetes.core.k8s_drain": node | {"state": "drain", "delete_options": options}, "loop": blue, **retries},
    ]
    lab.tasks(tasks, env={"ANSIBLE_COLLECTIONS_PATH": PEER_COLLECTIONS}, timeout=1800).succeeded()


def start_node_drain(lab):
    return lab.start_tasks([{"bluegreen.nodepool.node_drain": {"selector": "nodepool=small"}}])


def node_drain(lab, ovh, blue):
    return finished(start_node_drain(lab))


def migrate_pool(lab, ovh, blue):
    return finished(lab.start_playbook("migrate-pool.yml", ovh.migration() | {"nodepool_soak": 0}))


def finished(run):
    """The time ends with the command, and not with the lock's keeper."""
    assert run.process.wait() == 0, run
    return run
