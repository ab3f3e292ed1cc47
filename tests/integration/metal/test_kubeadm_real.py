"""The real `kubeadm join` and `reset`, and the real apt, over SSH. Run by `make test-real`, inside the sandbox."""

from functools import partial
from pathlib import Path

import pytest
from lab.manifests import deployment
from lab.objects import is_ready
from lab.real import RealLab, is_inside
from lab.real.patching import PatchableHost
from lab.standins import stand_in

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not is_inside(), reason="needs the sandbox: make test-real")]


def test_a_real_machine_is_joined_and_another_is_handed_over(tmp_path):
    with RealLab() as lab, stand_in("kubeadm", lab, spares=1) as kubeadm:
        kubeadm.hosts.bridged = True
        (old,) = kubeadm.seed_pool("old", 1, labels={"node-role.kubernetes.io/worker": ""})
        lab.apply(deployment("web", probe=False))
        tasks = tmp_path / "rework.yml"
        tasks.write_text("- name: Rework\n  ansible.builtin.shell: ls /etc/kubernetes/pki > /var/tmp/reworked\n")
        variables = {
            "nodepool_blue": "old",
            "nodepool_green": "new",
            "nodepool_soak": "0",
            "nodepool_green_spec": {"hand_over": 1, "addresses": kubeadm.spares},
            "nodepool_kubeadm": kubeadm.settings(hand_over_tasks=tasks),
        }

        lab.playbook("migrate-pool.yml", variables).succeeded()

        assert kubeadm.hosts.calls == [("join", "metal-102-1"), ("reset", old), ("join", old)]
        assert {name: pool.nodes for name, pool in kubeadm.pools().items()} == {"new": [old, "metal-102-1"]}
        assert lab.machines.hosts[old].path("/var/tmp/reworked").read_text() == ""
        assert not lab.machines.hosts["metal-102-1"].path("/var/tmp/reworked").exists()
        assert "node-role.kubernetes.io/worker" in lab.api.get("nodes", old)["metadata"]["labels"]
        assert lab.api.list("secrets", "kube-system") == []
        assert lab.referee.dark() == lab.referee.killed == []
        assert lab.playbook("migrate-pool.yml", variables).succeeded().changed == 0

        # It has not been rebooted, and its Node has another pod range than before.
        lab.apply(deployment("after", node=old, probe=False), wait=False)
        events = partial(lab.api.list, "events", fields="reason=FailedCreatePodSandBox")
        lab.wait_for(
            lambda: any(map(is_ready, lab.pods("after"))),
            lambda: f"a pod to start on {old}: {[event['message'] for event in events()][-1:]}",
            90,
        )
        lab.raise_errors()


@pytest.mark.skipif(not Path("/usr/lib/python3/dist-packages/apt").exists(), reason="needs Debian's python3-apt")
def test_the_real_apt_patches_a_drained_node_and_leaves_what_is_on_hold():
    with RealLab() as lab, stand_in("kubeadm", lab, spares=0) as kubeadm:
        (name,) = kubeadm.seed_pool("old", 1)
        lab.apply(deployment("web", probe=False))
        kubeadm.seed_pool("other", 1)
        machine = PatchableHost(lab.machines.hosts[name], ["libshop", "kubelet"], held=["kubelet"])
        boot_id = lab.api.get("nodes", name)["status"]["nodeInfo"]["bootID"]
        own = {"nodepool_revision": "2027-01", "nodepool_tasks": "patch_and_reboot", "nodepool_nodes": name}
        hosts = {name: {"ansible_host": machine.host.address, "ansible_python_interpreter": "/usr/bin/python3"}}
        inventory = {"clusters": {"hosts": {"lab": lab.variables() | own}}, "machines": {"hosts": hosts}}

        lab.playbook("maintain-nodes.yml", inventory=inventory).succeeded()

        assert machine.versions() == {"kubelet": "1", "libshop": "2"}
        assert lab.api.get("nodes", name)["status"]["nodeInfo"]["bootID"] != boot_id
        assert (lab.cordoned(), lab.referee.dark(), name in lab.nodes_of("web")) == (set(), [], False)
        lab.raise_errors()
