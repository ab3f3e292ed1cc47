"""Green on other hardware than blue: its taints, image, boot disk, and the disks that its pods bring along."""

from itertools import product

import pytest
import yaml
from ansible_doc import ROOT
from lab.manifests import deployment, statefulset
from lab.standins.gke import system
from lab.standins.gke.disks import add_storage_class

GPU = {"accelerators": [{"acceleratorType": "nvidia-tesla-t4", "acceleratorCount": "1"}]}


def planned(lab, gke, machine_type, **variables):
    """Return the plan's blockers as {(code, workload's name): cause}."""
    variables = gke.migration() | {"nodepool_machine_type": machine_type} | variables
    plan = next(
        item["plan"] for item in lab.playbook("migrate-pool.yml", variables, "--check").results if "plan" in item
    )
    blockers = (item for item in plan["findings"] if item["verdict"] == "blocked")
    return {(item["code"], item["subject"].rpartition("/")[2]): item["cause"] for item in blockers}


@pytest.mark.slow
def test_a_regional_cluster_with_googles_pods_and_zonal_disks_moves_without_a_consent(lab, regional):
    regional.seed_pool("small", 3)
    add_storage_class(lab, "typed", "pd-ssd", in_topology=True)
    disks = {"db": "standard-rwo", "typed": "typed"}
    lab.apply(*(statefulset(name, 3, storage=storage, one_per_node=True) for name, storage in disks.items()))
    regional.seed_system()

    blockers = planned(lab, regional, "n4-standard-4")
    assert blockers.keys() == {("disk_type", "db"), ("volume_zone", "typed")}
    assert "pd-balanced" in blockers["disk_type", "db"]

    lab.playbook("migrate-pool.yml", regional.migration() | {"nodepool_machine_type": "c3-standard-4"}).succeeded()

    assert list(regional.pools()) == ["large"]
    assert (set(lab.referee.dark()), lab.referee.killed) == (set(system.LONE), [])
    assert [name for name, score in lab.referee.report().items() if not score.serving] == []


def test_disk_types_are_known_without_the_nodes_labels_and_without_the_right_to_read_classes(lab, gke):
    gke.cloud.disk_labels = False
    gke.seed_pool("small", 1, "n1-standard-2")
    add_storage_class(lab, "hdd", "pd-standard")
    lab.apply(statefulset("logs", 2, storage="hdd"), statefulset("idle", storage="standard-rwo"))
    lab.apply(statefulset("idle", 0, storage="standard-rwo"))
    lab.wait_for(lambda: not lab.pods("idle"), "the pod to go")

    assert planned(lab, gke, "c3-standard-4").keys() == {("disk_type", "logs")}

    role, *others = yaml.safe_load_all((ROOT / "rbac/nodepool.yml").read_text())
    for rule in role["rules"]:
        rule["resources"] = [name for name in rule["resources"] if name != "storageclasses"]
    lab.apply(role, others[0])
    for kind, item in (("ClusterRoleBinding", role), ("RoleBinding", others[0])):
        reference = {"apiGroup": "rbac.authorization.k8s.io", "kind": item["kind"], "name": item["metadata"]["name"]}
        header = {"apiVersion": item["apiVersion"], "kind": kind, "metadata": item["metadata"]}
        lab.apply(header | {"roleRef": reference, "subjects": [{"kind": "User", "name": "alice"}]})
    alice = {"nodepool_kubeconfig": str(lab.write_kubeconfig("alice"))}
    assert planned(lab, gke, "n4-standard-4", **alice).keys() == {("disk_type", "logs"), ("left_behind", "idle")}


@pytest.mark.feature
def test_any_hardware_can_be_copied_to_any_other(gke, connect):
    own = {"key": "team", "value": "a", "effect": "NoSchedule"}
    hardware = {
        "plain": ("e2-medium", {}, []),
        "hyper": ("n4-standard-4", {}, []),
        "arm": ("t2a-standard-4", {}, ["kubernetes.io/arch"]),
        "gpu": ("n1-standard-4", GPU, ["nvidia.com/gpu"]),
    }
    for name, (machine_type, config, _) in hardware.items():
        gke.seed_pool(name, 0, machine_type, taints=[own], config=config)
    client = connect(gke)

    for blue, (kind, (machine_type, config, taints)) in product(hardware, hardware.items()):
        name, request = (
            f"{blue}-{kind}",
            {"machine_type": machine_type, "spec": {"config": {"accelerators": None} | config}},
        )
        green = client.design(name, blue, size=0, **request)
        client.finish("create", green)

        assert [taint["key"] for taint in gke.body(name)["config"]["taints"]] == ["team", *taints], name
        made = client.pools()[name]
        assert (
            client.provider.changes(made, green) == client.provider.changes(made, client.design(name, **request)) == []
        )

    client.finish("update", client.design("arm", spec={"config": {"taints": []}}))
    assert [taint["key"] for taint in gke.body("arm")["config"]["taints"]] == ["kubernetes.io/arch"]


@pytest.mark.parametrize("config", [{"disk_type": None}, {"boot_disk": {"disk_type": None}}, {"boot_disk": None}])
def test_a_null_disk_type_leaves_the_choice_to_gke_also_on_the_next_run(gke, connect, config):
    gke.seed_pool("small", 0, "c3-standard-4", config={"diskType": "hyperdisk-balanced"})
    client = connect(gke)

    client.finish("create", client.design("large", "small", spec={"config": config}))

    assert gke.body("large")["config"]["bootDisk"] == {"diskType": "pd-balanced", "sizeGb": "100"}
    assert client.provider.changes(client.pools()["large"], client.design("large", spec={"config": config})) == []


@pytest.mark.parametrize("fields", [{"config": {"flexStart": True}}, {"queuedProvisioning": {"enabled": True}}])
def test_a_pool_whose_machines_come_on_demand_starts_empty(gke, connect, fields):
    gke.seed_pool("small", 2, autoscaling=(0, 4), **fields)
    client = connect(gke)

    assert client.review().keys() == {"gke_on_demand"}
    client.finish("create", client.design("large", "small"))

    assert (gke.pools()["large"].size, gke.pools()["large"].autoscaling) == (0, True)


@pytest.mark.slow
def test_a_taint_that_an_agent_lifts_from_each_new_node_blocks_nothing(lab, gke):
    (node,) = gke.seed_pool("small", 1, taints=[{"key": "example.com/starting", "effect": "NoSchedule"}])
    lab.api.patch("nodes", node, {"spec": {"taints": None}})
    lab.apply(deployment("web"))

    assert planned(lab, gke, gke.large) == {}
