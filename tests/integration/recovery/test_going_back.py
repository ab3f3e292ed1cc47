"""Stopping on purpose, going back, and what may follow."""

import time

import pytest
from chaos.state import leftovers, records
from lab.manifests import deployment


@pytest.mark.slow
def test_each_phase_can_be_the_last_and_the_soak_runs_between_runs(lab, scene):
    scene.deploy()
    scene.start(stop_after="provision").succeeded()
    assert len(scene.green) == 2
    assert lab.cordoned() == set()
    assert lab.nodes_of("web") | lab.nodes_of("db") <= set(scene.blue)

    run = scene.start(stop_after="drain", soak="24h").succeeded()
    record = scene.record
    assert "the soak ends at" in run.text
    assert lab.cordoned() == set(scene.blue)
    assert record["soak_until"] == record["drained_at"] + 86400

    deadline = time.time() + 12  # as a day later
    scene.store_record(record | {"soak_until": deadline})
    scene.start(stop_after="soak", soak="24h").succeeded()
    assert time.time() >= deadline
    assert "small" in scene.ovh.pools()

    scene.start(soak=None).succeeded()
    assert scene.record["soak_until"] == deadline
    scene.assert_migrated()


@pytest.mark.slow
def test_a_run_that_has_reached_its_stop_writes_nothing(lab, scene):
    scene.deploy()
    for phase in ("plan", "provision", "drain", "soak"):
        scene.start(stop_after=phase).succeeded()
        lab.audit.mark()
        assert scene.start(stop_after=phase).succeeded().changed == 0
        assert lab.audit.writes() == []
    assert scene.start("rollback", "--check").succeeded().changed == 1
    assert lab.audit.writes() == []


@pytest.mark.parametrize(
    "point",
    [
        "nodepools: POST",
        pytest.param("provision ends", marks=pytest.mark.slow),
        "pod of web: detach",
        pytest.param("pod of db: eviction", marks=pytest.mark.slow),
        pytest.param("soak begins", marks=pytest.mark.slow),
        "retire, removed",
    ],
)
def test_rollback_from_any_point(lab, scene, point):
    scene.deploy()
    killed = scene.at_write(point, lambda: run.signal(9))
    run = scene.start()
    run.failed()
    assert killed.wait(10)

    scene.start("rollback", blue=None, green=None).succeeded()

    scene.assert_as_it_began()


def test_what_may_follow_a_rollback_and_a_finished_migration(lab, scene):
    scene.deploy()
    scene.start(stop_after="soak").succeeded()
    scene.start("rollback").succeeded()
    scene.assert_as_it_began()
    assert scene.start("rollback").succeeded().changed == 0

    scene.start().succeeded()
    scene.assert_migrated()
    assert "there is nothing to go back to" in scene.start("rollback").failed().result["msg"]

    scene.start(blue="large", green="small", machine_type=scene.ovh.small).succeeded()
    scene.assert_migrated("small")
    scene.start().succeeded()  # the first migration's names, and its finished record
    scene.start(blue="large", green="third").succeeded()
    scene.assert_migrated("third")
    assert {record["state"] for record in records(lab)} == {"finished"}


@pytest.mark.parametrize("managed", [True, False])
def test_rollback_keeps_a_green_that_it_did_not_create_and_what_lived_there(lab, scene, managed):
    scene.deploy()
    scene.ovh.seed_pool("large", 2, scene.ovh.large, autoscaling=(2, 4))
    lab.apply(deployment("tenant", node_selector={"nodepool": "large"}))
    scene.remember_start()
    tenant = lab.pods("tenant")[0]["metadata"]["uid"]
    scene.start(stop_after="drain", manage_pools=managed).succeeded()

    run = scene.start("rollback").succeeded()

    assert "stays, since this migration did not create it" in run.text
    assert lab.pods("tenant")[0]["metadata"]["uid"] == tenant
    assert bool(scene.ovh.writes) == managed
    scene.assert_as_it_began()


def test_a_green_that_never_got_its_machines_is_rolled_back(scene):
    scene.deploy()
    scene.ovh.quota = 3

    run = scene.start(timeout="25s", on_failure="rollback").failed()

    assert "quota is exceeded" in run.result["msg"]
    scene.assert_as_it_began()


def test_rollback_has_its_own_consents_and_one_that_fails_leaves_both_ways_open(lab, scene):
    scene.deploy()
    scene.start(stop_after="drain").succeeded()
    lab.apply(deployment("lone", spec={"strategy": {"type": "Recreate"}}))
    lab.audit.mark()
    run = scene.start("rollback").failed()
    assert '"pause"' in run.result["msg"]
    assert "To go on:" in run.result["msg"]
    assert lab.audit.writes() == []

    lab.api.delete("deployments", "lone")
    lab.apply(deployment("picky", never_ready="nodepool=small"))
    run = scene.start("rollback", timeout="20s").failed()
    assert "default/picky" in run.result["msg"]
    scene.assert_held()

    scene.start().succeeded()
    assert list(scene.ovh.pools()) == ["large"]
    assert leftovers(lab) == []
    assert lab.referee["picky"].fewest == lab.referee["web"].fewest == 1
