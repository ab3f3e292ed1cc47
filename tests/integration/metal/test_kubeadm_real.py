"""The real `kubeadm join` and `reset`, over SSH. Run by `make test-real`, inside the sandbox."""

import pytest
from lab.manifests import deployment
from lab.real import RealLab, is_inside
from lab.standins import stand_in

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not is_inside(), reason="needs the sandbox: make test-real")]


def test_a_real_machine_is_joined_and_another_is_handed_over(tmp_path):
    with RealLab() as lab, stand_in("kubeadm", lab, spares=1) as kubeadm:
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
        lab.raise_errors()
