"""Cluster API through `ansible-playbook`. With LAB_CAPI_MANAGER these run on the real manager."""

from pathlib import Path

import pytest
import yaml
from lab import Lab
from lab.manifests import budget, deployment, service, statefulset
from lab.standins import stand_in
from lab.standins.cluster_api.resources import INFRASTRUCTURE, NAMESPACE

pytestmark = pytest.mark.slow
QUICK = {"nodepool_soak": "0", "nodepool_timeout": "2m"}


def seed(lab, capi):
    nodes = capi.seed_pool("small", 2, autoscaling=(1, 3))
    lab.apply(deployment("web"), service("web"), statefulset("db", 2), budget("db", max_unavailable=1))
    return nodes


def assert_only(lab, capi, name, machine_type):
    lab.wait_for(lambda: capi.pools()[name].autoscaling, "its autoscaling")
    (pool,) = capi.pools().values()
    assert (pool.name, pool.machine_type, pool.size, len(pool.nodes)) == (name, machine_type, 2, 2)
    assert sorted(node["metadata"]["name"] for node in lab.api.list("nodes")) == pool.nodes
    assert lab.nodes_of("web") | lab.nodes_of("db") <= set(pool.nodes)
    assert (lab.referee.dark(), lab.referee.killed, lab.cordoned()) == ([], [], set())


@pytest.mark.parametrize(("version", "topology"), [("v1beta2", False), ("v1beta1", False), ("v1beta2", True)])
def test_a_migration_is_rolled_back_and_then_finished(lab, start, version, topology):
    capi = start("cluster_api", 0, version=version, topology=topology)
    blue, variables = seed(lab, capi), capi.migration() | QUICK

    lab.playbook("migrate-pool.yml", variables | {"nodepool_stop_after": "soak"}).succeeded()

    assert lab.nodes_of("web") <= set(capi.pools()["large"].nodes)
    assert not capi.pools()["small"].autoscaling

    lab.playbook("rollback-pool.yml", variables).succeeded()

    assert_only(lab, capi, "small", capi.small)
    assert capi.pools()["small"].nodes == blue

    lab.playbook("migrate-pool.yml", variables).succeeded()

    assert_only(lab, capi, "large", capi.large)


@pytest.mark.parametrize("topology", [False, True])
def test_a_surge_removes_just_the_emptied_machines(lab, start, topology):
    capi = start("cluster_api", 0, topology=topology)
    seed(lab, capi)

    run = lab.playbook("migrate-pool.yml", capi.migration() | QUICK | {"nodepool_surge": 1}).succeeded()

    assert "step 2 of 2" in run.text
    assert_only(lab, capi, "large", capi.large)


def test_a_pool_whose_machines_never_come_is_rolled_back(lab, start):
    capi = start("cluster_api", 0)
    seed(lab, capi)
    capi.cloud.out_of_stock.add(capi.large)

    run = lab.playbook("migrate-pool.yml", capi.migration() | {"nodepool_timeout": "8s"})
    lab.playbook("rollback-pool.yml", capi.migration() | QUICK).succeeded()

    assert run.rc and "has 0 Machines with a Node" in run.text
    assert_only(lab, capi, "small", capi.small)


def test_the_shipped_role_is_enough_in_a_management_cluster_of_its_own(lab):
    roles = yaml.safe_load_all((Path(__file__).parents[3] / "rbac/nodepool.yml").read_text())
    role = next(item for item in roles if item["metadata"]["name"] == "bluegreen-nodepool-cluster-api")
    next(rule for rule in role["rules"] if rule["apiGroups"] == [INFRASTRUCTURE])["resources"].append(
        "labmachinetemplates"
    )
    binding = {
        "apiVersion": role["apiVersion"],
        "kind": "RoleBinding",
        "metadata": {"name": "pools", "namespace": NAMESPACE},
    }
    binding |= {
        "roleRef": {"kind": "ClusterRole", "name": role["metadata"]["name"]},
        "subjects": [{"kind": "User", "name": "alice"}],
    }
    with Lab() as management, stand_in("cluster_api", lab, management=management) as capi:
        seed(lab, capi)
        variables = capi.migration() | QUICK
        lost = lab.playbook("migrate-pool.yml", variables | {"nodepool_cluster_api": None})
        assert lost.rc and "no management cluster" in lost.text

        only_reads = [rule | {"verbs": ["get", "list"]} for rule in role["rules"]]
        management.apply(role | {"rules": only_reads}, wait=False)
        management.api.create(binding)
        variables["nodepool_cluster_api"] = None
        alice = {"CAPI_MANAGEMENT_KUBECONFIG": management.write_kubeconfig("alice")}
        blocked = lab.playbook("migrate-pool.yml", variables, env=alice)
        assert blocked.rc and "may not create, delete, patch them" in blocked.text
        assert management.audit.writes("alice") == []

        management.apply(role, wait=False)
        lab.playbook("migrate-pool.yml", variables, env=alice).succeeded()

        assert_only(lab, capi, "large", capi.large)
        assert not [
            item for item in management.audit.requests("alice") if item.resource in ("secrets", "nodes", "leases")
        ]
