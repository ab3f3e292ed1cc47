"""A shrink, a maintenance, a convergence or a drain that an earlier release began goes on, or gives its nodes back."""

import pytest
from upgrade import stored


def ledger_of(planted):
    return stored(planted.sample, "ledger.json")[1]


@pytest.mark.parametrize("name", ["shrink-draining", pytest.param("shrink-removing", marks=pytest.mark.slow)])
def test_a_shrink_removes_the_nodes_that_it_chose(lab, ovh, plant, assert_clean, name):
    planted = plant(name)

    lab.playbook("scale-pool.yml", planted.variables).succeeded()

    assert set(ovh.pools()["small"].nodes) == planted.nodes("small") - set(ledger_of(planted)["shrink"]["victims"])
    assert_clean()


@pytest.mark.slow
def test_the_old_size_gives_a_shrinks_nodes_back(lab, ovh, plant, assert_clean):
    planted = plant("shrink-draining")

    lab.playbook("scale-pool.yml", planted.variables | {"nodepool_size": 3}).succeeded()

    assert set(ovh.pools()["small"].nodes) == planted.nodes("small")
    assert_clean()


def test_maintenance_visits_only_the_nodes_that_it_had_not_finished(lab, plant, assert_clean, tmp_path):
    planted = plant("maintenance")
    ledger, tasks = ledger_of(planted), tmp_path / "tasks.yml"
    # A debug task needs no connection to the machine.
    tasks.write_text('- {name: Visit, ansible.builtin.debug: {msg: "{{ nodepool_node.name }}"}}')

    run = lab.playbook("maintain-nodes.yml", planted.variables | {"nodepool_tasks": str(tasks)}).succeeded()

    visits = [event["result"]["msg"] for event in run.events if event["task"].endswith("Visit")]
    begun = ledger["visit"]["nodes"]
    assert visits == [*begun, *(planted.nodes("small") - {*begun, *ledger["visited"]})]
    assert_clean()


@pytest.mark.slow
def test_a_convergence_goes_on_to_the_same_successor(lab, ovh, plant, assert_clean):
    planted = plant("converge")
    green = ledger_of(planted)["pools"]["small"]["successor"]

    lab.playbook("converge-pools.yml", planted.variables).succeeded()

    assert {pool.name: set(pool.nodes) for pool in ovh.pools().values()} == {green: planted.nodes(green)}
    assert_clean()
    assert lab.playbook("converge-pools.yml", planted.variables).succeeded().changed == 0


@pytest.mark.slow
def test_a_convergence_goes_back(lab, ovh, plant, assert_clean):
    planted = plant("converge")

    lab.playbook("rollback-pool.yml", planted.variables).succeeded()

    assert {pool.name: set(pool.nodes) for pool in ovh.pools().values()} == {"small": planted.nodes("small")}
    assert_clean()


@pytest.mark.slow
def test_drained_nodes_are_given_back(lab, plant, assert_clean):
    planted = plant("node-drain")

    result = lab.module("node_drain", {"nodes": sorted(planted.nodes("small")), "state": "schedulable"})

    assert (result["failed"], result["changed"], result["left_cordoned"]) == (False, True, [])
    assert_clean()
