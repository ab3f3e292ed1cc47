"""A run for one wave, and what a slice of an AWX job refuses."""

import pytest
from ansible_collections.bluegreen.nodepool.plugins.module_utils._errors import InputError
from ansible_collections.bluegreen.nodepool.plugins.module_utils._options.modules import SPECS
from ansible_collections.bluegreen.nodepool.plugins.module_utils._providers.metal.inventory import Inventory
from ansible_collections.bluegreen.nodepool.plugins.plugin_utils._fleet import Fleet
from ansible_collections.bluegreen.nodepool.plugins.plugin_utils._inventory import with_inventory
from ansible_collections.bluegreen.nodepool.plugins.plugin_utils._narrowing import check_narrowing

SLICE = {"awx_job_id": 7, "awx_job_template_name": "converge", "awx_workflow_job_name": "converge"}
PLAN = {"todo": ["grow"], "baking": False, "begun": False, "deferred": ""}
PLAN |= {key: [] for key in ("steps", "kinds", "notes", "attention", "plan_warnings")}


def planned(job, check=False, outcome=None, **settings):
    """Host `a` is of wave 0, and `b` of wave 1."""
    shared = {f"nodepool_{name}": value for name, value in settings.items()}
    hosts = {name: {"nodepool_wave": wave, "__nodepool_plan": PLAN, **shared} for wave, name in enumerate("ab")}
    variables = {**job, "ansible_play_hosts_all": list(hosts), "inventory_hostname": "b", "hostvars": hosts}
    fleet = Fleet(variables, check, "converge", lambda text: None)
    schedule = fleet.plan()
    hosts["b"]["__nodepool_outcome"], hosts["localhost"] = outcome, {"__nodepool_schedule": schedule}
    return fleet, schedule["order"]


def test_only_a_slice_that_writes_needs_its_wave_named():
    assert planned(SLICE | {"awx_workflow_job_name": "nightly"})[1] == planned({})[1] == ["a", "b"]
    assert planned(SLICE, check=True)[1] == planned(SLICE, stop_after="plan")[1] == []
    assert planned(SLICE, only_wave=0)[1] == ["a"]
    with pytest.raises(InputError, match="cannot see the others' canaries"):
        planned(SLICE, only_wave="")


def test_a_wave_that_no_cluster_has_is_refused_unless_another_slice_may_have_it():
    assert planned(SLICE, only_wave=5)[1] == []
    with pytest.raises(InputError, match=r"one of \[0, 1\]"):
        planned({}, only_wave=5)
    with pytest.raises(InputError, match="nodepool_only_wave is 'first'"):
        planned(SLICE, only_wave="first")


def test_the_last_clusters_bake_if_another_run_may_follow():
    assert planned({}, only_wave=1, wave_pause="1m")[0].admit()["pause"] == 60
    assert planned({}, wave_pause="1m")[0].admit()["pause"] == 0


@pytest.mark.parametrize("outcome", [{"todo": ["grow"]}, {"deferred": "closed"}, {"by_hand": "x"}, {"held_back": "x"}])
def test_a_wave_that_has_not_finished_fails(outcome):
    assert list(planned({}, outcome=outcome, only_wave=1)[0].report()["failures"]) == ["b"]
    assert planned({}, outcome=outcome)[0].report()["failures"] == {}


def test_a_wave_that_has_finished_or_was_only_planned_passes():
    assert planned({}, outcome={"todo": []}, only_wave=1)[0].report()["failures"] == {}
    assert planned({}, check=True, only_wave=1)[0].report()["failures"] == {}


def test_a_part_of_the_fleet_leaves_the_plans_artifact_alone():
    parts = planned(SLICE, check=True), planned({"awx_job_id": 7}, only_wave=1), planned({"awx_job_id": 7})

    assert [fleet.report()["artifact"] for fleet, _ in parts] == ["nodepool_fleet_7"] * 2 + ["nodepool_fleet"]


@pytest.mark.parametrize("job", ["migrate_pool", "manage_pool", "replace_control_plane_node", "fleet_status"])
def test_a_job_with_no_waves_refuses_to_be_given_one(job):
    with pytest.raises(InputError, match="not narrowed by nodepool_only_wave"):
        check_narrowing(job, {"nodepool_only_wave": 0}.get, ["nodepool_only_wave"])


def test_a_slice_trusts_no_group_of_machines_and_changes_no_bare_metal():
    groups = {"all": ["m1"], "web": ["m1"], "spares": []}
    variables = SLICE | {"groups": groups, "hostvars": {"m1": {"ip": "192.0.2.1"}}}
    request = SPECS["pool_convergence"], {"provider": "kubeadm"}, variables, variables.get
    inventory = Inventory(with_inventory(*request, writes=False)["kubeadm"]["inventory"])

    assert inventory.machines("192.0.2.9") == [{"address": "192.0.2.9"}]
    for group in ("web", "spares"):
        with pytest.raises(InputError, match=f"only part of the group {group}"):
            inventory.machines(group)
    with pytest.raises(InputError, match="machines that it would log in to"):
        with_inventory(*request, writes=True)
