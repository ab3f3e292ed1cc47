"""What a provider itself runs on the workers needs no consent."""

import pytest
from lab.standins import system_workloads

PROMETHEUS = "kube-system/stackdriver-prometheus-k8s"


@pytest.mark.slow
@pytest.mark.parametrize("name", ["gdc", "kops", "kubeadm"])
def test_a_cluster_with_its_system_workloads_migrates_by_default(lab, start, name):
    provider = start(name)
    workers = provider.seed_pool("small", 2)
    if name == "gdc":
        lab.apply(system_workloads.of_gdc(workers, with_prometheus=True))
    else:
        provider.demo_twist()

    lab.playbook("migrate-pool.yml", provider.migration()).succeeded()

    assert list(provider.pools()) == ["large"]
    assert lab.nodes_of("coredns") <= set(provider.pools()["large"].nodes)
    assert (lab.referee.dark(), lab.referee.killed) == ([PROMETHEUS] if name == "gdc" else [], [])
