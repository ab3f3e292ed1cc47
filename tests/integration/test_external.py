"""The provider `external`: the whole migration, on pools that only the test makes and removes."""

import json

import pytest
from lab.manifests import daemonset, deployment, service, statefulset
from lab.standins import stand_in

MIGRATE, REMOVE_IT = "migrate-pool.yml", "is empty and cordoned: remove it"


@pytest.fixture
def cloud(lab):
    with stand_in("external", lab) as provider:
        yield provider


def unchanged(lab, playbook, variables, *args):
    lab.audit.mark()
    run = lab.playbook(playbook, variables, *args).succeeded()
    assert (run.changed, lab.audit.writes()) == (0, [])
    return run


def test_blue_is_emptied_for_its_owner_to_remove(lab, tmp_path):
    with stand_in("external", lab, label="example.com/pool") as cloud:
        blue = cloud.seed_pool("Old_1", 2)
        lab.apply(deployment("web", 2), service("web"), statefulset("db", 2, storage="lab"), daemonset("agent"))
        green = cloud.seed_pool("2027", 2, cloud.large)
        lab.machines.add("edge", taints=[{"key": "edge", "effect": "NoSchedule"}])
        variables = cloud.migration("Old_1", 2027) | {"nodepool_report_dir": str(tmp_path)}

        run = lab.playbook(MIGRATE, variables).succeeded()

        assert f"Old_1 {REMOVE_IT}" in run.text and f"nothing would end with {', '.join(blue)}" in run.text
        assert "example.com/pool is missing on 1 worker: edge" in run.text
        assert lab.cordoned() == set(blue) and lab.nodes_of("web") | lab.nodes_of("db") <= set(green)
        unchanged(lab, MIGRATE, variables)
        assert "2027 2/2" in unchanged(lab, "fleet-status.yml", variables).output
        status = json.loads((tmp_path / "fleet-status.json").read_text())["clusters"]["lab"]
        assert status["attention"] == ["pool Old_1 was emptied, and awaits its removal"]

        cloud.remove_pool("Old_1")

        unchanged(lab, MIGRATE, variables)
        assert lab.referee.dark() == lab.referee.killed == []


def test_blue_is_not_called_empty_while_something_would_end_with_it(lab, cloud):
    cloud.seed_pool("small", 2)
    lab.apply(deployment("web"))
    cloud.seed_pool("large", 1, cloud.large)
    variables = cloud.migration()
    lab.playbook(MIGRATE, variables | {"nodepool_stop_after": "soak"}).succeeded()

    lab.apply(daemonset("ingress", node_selector={"agentpool": "small"}), service("ingress"))
    run = lab.playbook(MIGRATE, variables).failed()

    assert "left_behind" in run.text and REMOVE_IT not in run.text


def test_a_node_that_loses_blues_label_is_not_forgotten(lab, cloud):
    first, _ = cloud.seed_pool("small", 2)
    cloud.seed_pool("large", 1, cloud.large)
    variables = cloud.migration()
    lab.playbook(MIGRATE, variables | {"nodepool_stop_after": "soak"}).succeeded()
    labels = dict.fromkeys(["agentpool", "kubernetes.azure.com/agentpool"])
    lab.api.patch("nodes", first, {"metadata": {"labels": labels}})

    run = lab.playbook(MIGRATE, variables).failed()

    assert f"{first} no longer counts as part of pool small" in run.text and REMOVE_IT not in run.text


def test_a_hold_a_rollback_after_the_end_and_maintenance_of_one_pool(lab, cloud):
    blue = cloud.seed_pool("small", 2)
    lab.apply(deployment("web", 2))
    green = cloud.seed_pool("large", 1, cloud.large)
    variables = cloud.migration()
    lab.playbook(MIGRATE, variables | {"nodepool_stop_after": "drain"}).succeeded()

    lab.playbook("hold-pool.yml", variables).succeeded()
    assert (lab.cordoned(), lab.nodes_of("web")) == (set(), set(green))

    assert REMOVE_IT in lab.playbook(MIGRATE, variables).succeeded().text
    lab.playbook("hold-pool.yml", variables).succeeded()
    assert lab.cordoned() == set(blue)  # Its owner may be removing it.

    lab.playbook("rollback-pool.yml", variables).succeeded()
    assert not lab.cordoned() and lab.nodes_of("web") <= set(blue)
    assert lab.machines.ended == lab.referee.dark() == []


def test_what_it_cannot_do_is_said_before_any_write(lab, cloud, tmp_path):
    cloud.seed_pool("small", 2)
    cloud.seed_pool("large", 1, cloud.large, labels={"cloud.google.com/gke-nodepool": "large"})
    cloud.seed_pool("servers", 1, labels={"node-role.kubernetes.io/control-plane": "true"})
    lab.machines.add("gk3-auto-1", {"agentpool": "auto", "cloud.google.com/gke-nodepool": "auto"})
    small = {"name": "small", "size": 2, "machine_type": cloud.small}
    plan = {"blue": "small", "green": "large"}
    calls = [
        ("cannot change the size of pool small from 2 to 1", "pool_scaling", {"pool": "small", "size": 1}),
        ("cannot change the size of pool small from 2 to 3", "pool_convergence", {"pools": [small | {"size": 3}]}),
        ("agentpool=new, and the provider external cannot create", "pool_convergence", {"pools": [{"name": "new"}]}),
        ("cannot change the machine type of pool large", "migration", plan | {"machine_type": cloud.small}),
        ("There is no pool 'larg'. Did you mean large?", "migration", plan | {"green": "larg"}),
        ("run the control plane", "migration", plan | {"blue": "servers"}),
        ("autopilot_cordon", "migration", plan | {"blue": "auto"}),
        ("label of external is empty", "migration", plan | {"external": {"label": " "}}),
    ]

    def task(module, options):
        return {f"bluegreen.nodepool.{module}": {"provider": "external", **options}, "ignore_errors": True}

    tasks = [task(module, options) for _, module, options in calls]
    tasks += [task("pool_convergence", {"pools": [small]})]
    (tmp_path / "service.yml").write_text("- debug: {}")
    maintenance = task("node_maintenance", {"pool": "small", "revision": "1", "tasks": str(tmp_path / "service.yml")})
    lab.audit.mark()

    *refusals, converged, upkeep = lab.tasks([*tasks, maintenance | {"check_mode": True}]).succeeded().results

    for (expected, *_), result in zip(calls, refusals, strict=True):
        assert expected in result["msg"]
    assert not converged.get("failed") and converged["todo"] == []
    assert not upkeep.get("failed"), upkeep["msg"]
    assert sorted(machine["name"] for machine in upkeep["planned_machines"]) == cloud.pools()["small"].nodes
    assert lab.audit.writes() == []
