"""A migration that an earlier release began goes on, holds and goes back."""

import json

import pytest
from chaos.state import detached, record_maps
from upgrade import SAMPLES, product, stored

BOTH_POOLS = ["provision-done", "drain-killed-early", "drain-killed", "drain-done", "soak-done", "retire-killed"]
BOTH_POOLS += ["held", "existing-green", "repinned"]
BLUE_GONE = ["retire-killed-blue-gone", "finished"]


def samples(names, quick=None):
    marked = [pytest.param(name, marks=() if name == quick else pytest.mark.slow) for name in names]
    return pytest.mark.parametrize("name", marked)


def record_in(lab):
    (config_map,) = record_maps(lab)
    return product.read_record(config_map)


def was_autoscaled(name):
    return name != "existing-green"


@samples([*BOTH_POOLS, "retire-killed-blue-gone"], quick="drain-killed")
def test_it_goes_on_to_its_end(lab, ovh, plant, assert_clean, tmp_path, name):
    planted = plant(name)
    _, before = stored(planted.sample, "record.json")

    lab.playbook("migrate-pool.yml", planted.variables, "-e", "nodepool_soak=0").succeeded()

    assert {pool.name: (set(pool.nodes), pool.autoscaling) for pool in ovh.pools().values()} == {
        "large": (planted.nodes("large"), True)
    }
    assert lab.nodes_of("web") | lab.nodes_of("db") <= planted.nodes("large")
    assert_clean()
    after = record_in(lab)
    kept = ("started", "blue_identity", "green_identity", "green_created", "request")
    assert {key: after[key] for key in kept} == {key: before[key] for key in kept}
    assert after["originals"].items() >= before["originals"].items()
    assert (after["state"], after["moved"]) == ("finished", {"Deployment default/web": 1, "StatefulSet default/db": 2})
    report, earlier = json.loads((tmp_path / "lab.json").read_text()), planted.sample["reports"]["lab.json"]
    assert report["state"] == "finished"
    for workload, points in earlier["timeline"].items():
        assert report["timeline"][workload][: len(points)] == points


@samples([*BOTH_POOLS, "rolling-back"], quick="drain-killed-early")
def test_it_goes_back(lab, ovh, plant, assert_clean, name):
    planted = plant(name)
    tenants = [pod["metadata"]["uid"] for pod in lab.pods("tenant")]

    lab.playbook("rollback-pool.yml", planted.variables).succeeded()

    expected = {"small": (planted.nodes("small"), was_autoscaled(name))}
    expected |= {"large": (planted.nodes("large"), True)} if name == "existing-green" else {}
    assert {pool.name: (set(pool.nodes), pool.autoscaling) for pool in ovh.pools().values()} == expected
    assert lab.nodes_of("web") | lab.nodes_of("db") <= planted.nodes("small")
    assert [pod["metadata"]["uid"] for pod in lab.pods("tenant")] == tenants
    spec = lab.api.get("deployments", "web")["spec"]["template"]["spec"]
    assert (spec.get("nodeSelector"), spec.get("affinity")) == (
        {"nodepool": "small"} if name == "repinned" else None,
        None,
    )
    assert record_maps(lab) == []
    assert_clean()


@samples(["drain-killed", "drain-done", "retire-killed", "rolling-back"])
def test_it_holds(lab, ovh, plant, name):
    planted = plant(name)

    lab.playbook("hold-pool.yml", planted.variables).succeeded()

    assert (lab.cordoned(), detached(lab), record_in(lab)["state"]) == (set(), [], "held")
    assert {pool.name: pool.autoscaling for pool in ovh.pools().values()} == {"small": True, "large": True}
    assert [write for write in lab.audit.writes() if write.resource == "pods/eviction"] == []
    assert lab.referee.dark() == []


@pytest.mark.slow
def test_its_marks_are_lifted_without_its_record(lab, plant, assert_clean):
    planted = plant("drain-killed")
    lab.api.delete("configmaps", record_maps(lab)[0]["metadata"]["name"], "kube-system")

    lab.playbook("hold-pool.yml", planted.variables).succeeded()

    assert_clean()


def test_its_soak_keeps_its_deadline(lab, plant):
    planted = plant("drain-done")
    _, before = stored(planted.sample, "record.json")

    run = lab.start_playbook("migrate-pool.yml", planted.variables | {"nodepool_soak": None})
    run.wait_for_line("^lab soak ")

    assert record_in(lab)["soak_until"] == before["soak_until"] > before["drained_at"] + 86000
    assert run.rc is None, run


@pytest.mark.parametrize("name", BLUE_GONE)
def test_there_is_no_way_back_once_blue_is_gone(lab, ovh, plant, name):
    planted = plant(name)

    run = lab.playbook("rollback-pool.yml", planted.variables).failed()

    assert "nothing to go back to" in run.text
    assert set(ovh.pools()["large"].nodes) == planted.nodes("large")
    assert lab.cordoned() == set()


def test_a_finished_one_is_left_alone(lab, plant):
    run = lab.playbook("migrate-pool.yml", plant("finished").variables).succeeded()

    assert (run.changed, lab.audit.writes()) == (0, [])


@samples(sorted(SAMPLES))
def test_a_look_names_what_is_unfinished_and_writes_nothing(lab, plant, name):
    sample = plant(name).sample

    status = lab.module("cluster_info", {"use_variables": True})

    assert bool(status["unfinished"]) == (name not in ("finished", "node-drain"))
    assert set(status["our_cordons"]) == {name for name, node in sample["nodes"].items() if node["unschedulable"]}
    assert len(status["detached_pods"]) == sum("detached" in pod for pod in sample["pods"])
    assert lab.audit.writes() == []
