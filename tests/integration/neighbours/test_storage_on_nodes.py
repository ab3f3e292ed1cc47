"""Storage that lives on the nodes, against stand-ins for Longhorn and Rook."""

import pytest
from chaos.trial import QUICK
from lab import rook
from lab.custom_owner import define
from lab.longhorn import Longhorn
from lab.manifests import deployment
from lab.standins import stand_in


@pytest.fixture
def longhorn(lab):
    with Longhorn(lab) as manager:
        yield manager


def test_a_migration_moves_every_replica_though_longhorns_default_policy_moves_none(lab, ovh, longhorn):
    blue = ovh.seed_pool("small", 2)
    longhorn.add_volume("both", blue)
    longhorn.add_volume("lone", blue[:1])
    lab.apply(deployment("web"))

    run = lab.playbook("migrate-pool.yml", ovh.migration() | QUICK).succeeded()

    green = set(ovh.pools()["large"].nodes)
    assert list(ovh.pools()) == ["large"]
    assert longhorn.nodes_of("both") == green and longhorn.nodes_of("lone") < green
    assert longhorn.fewest == {"both": 2, "lone": 1}
    assert longhorn.evicting() == set()
    assert "replicas_copied" in run.text
    assert lab.referee.dark() == lab.referee.killed == []


def test_a_pool_that_looks_empty_is_not_deleted_with_two_replicas_of_three_or_an_osd(lab, ovh, longhorn):
    blue, (other,) = ovh.seed_pool("small", 2), ovh.seed_pool("other", 1)
    longhorn.add_volume("db", [*blue, other])
    define(lab, rook.GROUP, "CephCluster", "cephclusters")
    osd = rook.osd(0, blue[0])
    osd["spec"]["replicas"] = 0
    lab.apply(osd, rook.ceph_cluster("HEALTH_WARN", "OSD_DOWN"))
    delete = {"name": "small", "state": "absent", "provider": "ovh", "allow": ["left_behind"]}

    run = lab.tasks(
        [{"bluegreen.nodepool.node_drain": {"nodes": blue}}, {"bluegreen.nodepool.node_pool": delete}]
    ).failed()

    message = run.result["msg"]
    assert "Longhorn volume default/db: It has data on" in message and "left with 1 of its 3 replicas" in message
    assert "local_data:rook-ceph/rook-ceph-osd-0" in message and "local_data:rook-ceph/main" in message
    assert sorted(ovh.pools()) == ["other", "small"]


def test_a_killed_runs_requests_to_longhorn_end_when_its_nodes_are_reopened(lab, longhorn):
    blue, green = lab.machines.add_pool("blue", 2), lab.machines.add_pool("green", 1)
    longhorn.add_volume("db", blue)
    longhorn.rebuilds = False
    drain = {"selector": "pool=blue"}

    run = lab.start_tasks([{"bluegreen.nodepool.node_drain": drain}])
    run.wait_for_line("waiting: Longhorn to rebuild 1 volume on the nodes that stay; default/db has 0 of 1 there")
    run.kill()
    assert longhorn.evicting() == set(blue)
    lab.api.delete("leases", "bluegreen-nodepool", "kube-system")
    lab.tasks([{"bluegreen.nodepool.node_drain": drain | {"state": "schedulable"}}]).succeeded()

    assert longhorn.evicting() == set()
    longhorn.rebuilds = True
    lab.tasks([{"bluegreen.nodepool.node_drain": drain}]).succeeded()
    assert longhorn.nodes_of("db") == set(green)


def test_a_shrink_moves_the_replicas_of_the_node_that_goes(lab, longhorn):
    with stand_in("ovh", lab, rest=True) as ovh:
        nodes = ovh.seed_pool("small", 3)
        for index in range(3):
            longhorn.add_volume(f"db-{index}", nodes[:index] + nodes[index + 1 :])

        lab.playbook("scale-pool.yml", QUICK | {"nodepool_pool": "small", "nodepool_size": 2}).succeeded()

        assert longhorn.fewest == {f"db-{index}": 2 for index in range(3)}
        assert all(longhorn.nodes_of(f"db-{index}") == set(ovh.pools()["small"].nodes) for index in range(3))
