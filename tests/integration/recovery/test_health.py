"""What health stops a migration for, and what it does not."""

import pytest
from lab.manifests import daemonset, deployment, job

ON_GREEN = "nodepool=large"


def uids(lab, *apps):
    return {pod["metadata"]["uid"] for app in apps for pod in lab.pods(app)}


def test_an_app_that_crashes_on_green_costs_one_canary_and_no_cordon(lab, scene):
    scene.deploy(crash=ON_GREEN)
    before = uids(lab, "web", "db")

    run = scene.start("migrate", "-e", "nodepool_timeout=4m", "-e", "chat_token=s3cret").failed()

    assert "Deployment default/web" in run.result["msg"]
    assert "-e nodepool_timeout=4m" in run.result["msg"]
    assert "-e @YOUR_FILE_WITH:chat_token" in run.result["msg"]
    assert "s3cret" not in run.output
    assert "small is schedulable, no pod is detached" in run.result["msg"]
    scene.assert_held()
    lab.wait_for(lambda: uids(lab, "web", "db") == before, "the canary to go, and the old pods to stay")
    assert lab.referee["web"].serving == 1
    assert scene.writes.index("node: +scale-down-disabled +taints") < scene.writes.index("pod of web: detach")
    assert not [write for write in scene.writes if "+unschedulable" in write or "eviction" in write]

    scene.follow_advice(run, "go back", "chat_token=s3cret").succeeded()
    scene.assert_as_it_began()


@pytest.mark.feature
def test_with_rollback_the_cluster_ends_as_it_began(lab, scene):
    lab.api.patch("nodes", scene.blue[0], {"spec": {"unschedulable": True}})  # someone else's, which must stay
    scene.deploy(crash=ON_GREEN)

    run = scene.start(on_failure="rollback").failed()

    assert "Deployment default/web" in run.result["msg"]
    assert "Pool large is deleted" in run.result["msg"]
    assert "To try again: ansible-playbook bluegreen.nodepool.migrate_pool" in run.result["msg"]
    scene.assert_as_it_began()


def test_a_fault_in_the_soak_keeps_blue(lab, scene):
    scene.deploy(replicas=2)
    run = scene.start(soak="1h")
    run.wait_for_line("small stays, empty")

    lab.behave(lab.pods("web")[0]["metadata"]["name"], crash=True, crash_reason="OOMKilled")

    message = run.failed().result["msg"]
    assert "Deployment default/web" in message
    assert "OOMKilled" in message
    scene.assert_held()
    scene.assert_none_dark()


@pytest.mark.feature
def test_the_everyday_troubles_of_a_cluster_fail_nothing(lab, scene):
    """A green node is lost mid-drain. In the soak, one workload doubles past the pool's room, and one is deployed."""
    nightly = {"schedule": "0 0 29 2 *", "jobTemplate": {"spec": job("nightly")["spec"]}}
    lab.apply({"apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"name": "nightly"}, "spec": nightly})
    lab.apply(deployment("broken", crash=True), wait=False)
    lab.wait_for(lambda: "CrashLoopBackOff" in str(lab.pods("broken")), "the broken app to crash")
    scene.deploy(deployment("api", 2, one_per_node=True))

    def lose_a_node():
        lab.machines.remove(next(node for node in scene.green if node not in lab.nodes_of("web")))

    def change_workloads():
        lab.api.patch("deployments", "api", {"spec": {"replicas": 4}})
        lab.api.patch("deployments", "web", {"spec": {"template": {"metadata": {"annotations": {"release": "2"}}}}})
        lab.wait_for(lambda: "Unschedulable" in str(lab.pods("api")), "the doubled workload to find no room")

    lost, changed = scene.at_write("pod of db: eviction", lose_a_node), scene.at_write("soak begins", change_workloads)
    run = scene.start(size=3, soak="8s", health_grace="4s").succeeded()

    assert lost.is_set() and changed.is_set()
    assert list(scene.ovh.pools()) == ["large"]
    assert lab.referee.dark() == []
    assert "unhealthy before the migration began: Deployment default/broken" in run.text
    assert "CronJobs that have not run on large yet: default/nightly" in run.text
    assert "Pods of Deployment default/api find no node" in run.text


def test_nothing_moves_until_the_daemons_serve_on_green(lab, scene):
    scene.deploy(daemonset("agent", never_ready=ON_GREEN))

    run = scene.start(timeout="25s").failed()

    assert "DaemonSet default/agent is not available on large-" in run.result["msg"]
    assert not [write for write in scene.writes if write.startswith("pod") or "+taints" in write]
    scene.assert_held()


def test_a_hold_in_the_soak_is_followed_by_a_fresh_drain_and_a_full_soak(lab, scene):
    scene.deploy()
    scene.at_write("soak begins", lambda: lab.apply(job("report", fail_after=0, spec={"backoffLimit": 0})))
    run = scene.start(soak="20s").failed()
    assert "Job default/report has failed" in run.result["msg"]
    scene.assert_held()
    first_deadline = scene.record["soak_until"]

    scene.follow_advice(run, "go on").succeeded()

    assert scene.record["soak_until"] == scene.record["drained_at"] + 20 > first_deadline
    scene.assert_migrated()
