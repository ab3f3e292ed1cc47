"""All that a run has moved is judged by what its clients see, and no wait is without an end or a reason."""

import re
import time

import pytest
from lab.manifests import deployment, service, statefulset

ON_GREEN = "nodepool=large"


def names(lab, app):
    return [pod["metadata"]["name"] for pod in lab.pods(app)]


def test_an_app_that_came_after_the_baseline_is_judged(lab, scene):
    scene.deploy()
    scene.start(stop_after="provision").succeeded()
    for node in scene.green:
        lab.api.patch("nodes", node, {"spec": {"unschedulable": True}})
    lab.apply(statefulset("late", 2, crash=ON_GREEN, crash_after=2))
    for node in scene.green:
        lab.api.patch("nodes", node, {"spec": {"unschedulable": None}})

    run = scene.start(soak="20s").failed()

    assert "StatefulSet default/late" in run.result["msg"]
    scene.assert_held()


def test_a_straggler_is_soaked_and_counted(lab, scene):
    scene.deploy()
    tolerant = [{"key": "node.kubernetes.io/unschedulable", "operator": "Exists"}]
    near_blue = {
        "weight": 100,
        "preference": {"matchExpressions": [{"key": "nodepool", "operator": "In", "values": ["small"]}]},
    }
    affinity = {"affinity": {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [near_blue]}}}

    def arrive():
        lab.apply(deployment("late", tolerations=tolerant, pod_spec=affinity))
        assert lab.nodes_of("late") <= set(scene.blue)

    moments = []
    scene.at_write("retire begins", arrive)
    for write in ("pod of late: eviction", "nodepools: DELETE"):
        scene.at_write(write, lambda: moments.append(time.time()))
    run = scene.start(soak="6s").succeeded()

    assert moments[1] - moments[0] >= 6
    assert "moved 4 pods of 3 workloads" in run.text
    scene.assert_migrated()


def test_a_service_that_loses_its_last_endpoint_keeps_blue(lab, scene):
    """The leader's label does not come back, though every pod does."""
    scene.deploy()
    lab.api.patch("pods", "db-0", {"metadata": {"labels": {"role": "leader"}}})
    lab.apply(service("leader", app="db", spec={"selector": {"role": "leader"}}))
    lab.wait_for(lambda: "db-0" in str(lab.api.list("endpointslices", "default")), "the leader's endpoint")

    run = scene.start(health_grace="2s").failed()

    assert "Service default/leader has no ready endpoint" in run.result["msg"]
    scene.assert_held()


def test_blue_deleted_by_someone_else_is_no_clean_success(lab, scene):
    scene.deploy(start_seconds=3)
    scene.at_write("pod of web: detach", lambda: lab.api.delete("nodepools", "small"))

    message = scene.start().failed().result["msg"]
    assert re.search("Something else (has deleted pool small|removed small-)", message)
    assert "To go back" not in message

    lab.wait_for(lambda: "small" not in scene.ovh.pools(), "blue to be gone")
    assert "something else deleted pool small" in scene.start().succeeded().text


def test_green_that_vanishes_in_the_soak_is_a_hold_at_once(lab, scene):
    scene.deploy()
    run = scene.start(soak="1h", health_grace="1h")
    run.wait_for_line("small stays, empty")

    lab.api.delete("nodepools", "large")

    run.wait(120).failed()
    scene.assert_held()
    lab.wait_for(lambda: lab.nodes_of("web") and lab.nodes_of("web") <= set(scene.blue), "web to return to blue")


@pytest.mark.feature
def test_a_client_may_restart_while_its_database_is_in_a_gap(lab, scene):
    lab.apply(deployment("client"), statefulset("lone", start_seconds=8))
    run = scene.start(allow=["downtime:default/lone"])

    def on_green():
        return [pod["metadata"]["name"] for pod in lab.pods("client") if "large" in pod["spec"].get("nodeName", "")]

    [client] = lab.wait_for(lambda: lab.referee["lone"].serving == 0 and on_green(), "the gap", 120)
    lab.behave(client, restarts=4)

    run.succeeded()
    assert list(scene.record["notes"]["excused_restarts"].values()) == [4]


def test_a_detached_canary_that_goes_unready_does_not_wait_for_itself(lab, scene):
    scene.deploy(start_seconds=3)
    [old] = names(lab, "web")
    run = scene.start(timeout="60s")
    lab.wait_for(lambda: len(lab.pods("web")) == 2, "the canary", 120)

    lab.behave(old, never_ready=True)

    run.succeeded()
    assert lab.nodes_of("web") <= set(scene.green)


@pytest.mark.feature
def test_a_timeout_names_a_dead_node_and_a_command_that_fails(lab, scene):
    lab.apply(deployment("web"), statefulset("db", 2))
    lab.start_seconds = 600
    rule = {"match": "default/db", "before_evict": ["sh", "-c", "echo no replica to promote; exit 3"]}
    run = scene.start(timeout="12s", canary=False, workloads=[rule])
    [node] = lab.wait_for(lambda: lab.nodes_of("web") - set(scene.blue), "a successor", 120)

    lab.machines.fail(node)

    message = run.failed().result["msg"]
    assert f"is on {node}, which is not Ready" in message
    assert "before_evict command exits with 3: no replica to promote" in message
    assert "no replica to promote" in scene.record["failure"]


def test_only_the_runs_own_variable_shortens_a_recorded_soak(lab, scene):
    scene.deploy()
    scene.start("migrate", "-e", "nodepool_soak=24h", "-e", "nodepool_stop_after=drain").succeeded()
    deadline = scene.record["soak_until"]

    run = scene.start(soak="1s")
    run.wait_for_line("the soak on record, 24h, stands")
    run.kill()
    assert scene.record["soak_until"] == deadline

    run.wait()
    scene.start("migrate", "-e", "nodepool_soak=1s").succeeded()
    scene.assert_migrated()
