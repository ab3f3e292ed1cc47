"""Nothing ends with a machine, and no change in place does harm, unless a consent names it."""

import json
import re

import pytest
from lab.manifests import budget, claim, daemonset, deployment, job, service, statefulset, volume

SKIP = {"cluster.x-k8s.io/drain": "skip"}
BLUE = {"nodepool": "small"}


def host_path(path, read_only=False):
    return {
        "volumes": [{"name": "host", "hostPath": {"path": path}}],
        "container": {"volumeMounts": [{"name": "host", "mountPath": path, "readOnly": read_only}]},
    }


def cron_job(name, **pod_options):
    spec = {"schedule": "0 0 29 2 *", "jobTemplate": {"spec": job(name, **pod_options)["spec"]}}
    return {"apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"name": name}, "spec": spec}


def idle_database(lab, node):
    """A StatefulSet that is scaled to zero, and whose volume is on that node."""
    lab.apply(volume("disk", node=node), claim("data-idle-0", volume="disk"), statefulset("idle", 0, storage="lab"))
    lab.wait_for(lambda: lab.api.get("persistentvolumes", "disk")["status"]["phase"] == "Bound", "the volume to bind")


def pasted(run):
    return json.loads(re.search(r"allow: (\[.*\])", run.result["msg"])[1])


def test_what_would_end_with_blue_blocks_until_a_consent_names_it(lab, scene):
    balancer = service("front", app="web", spec={"type": "LoadBalancer"})
    balancer["metadata"]["annotations"] = {"loadbalancer.openstack.org/node-selector": "nodepool=small"}
    scene.deploy(
        statefulset("skipped", 2, labels=SKIP),
        statefulset("postgres", 2, **host_path("/var/lib/postgresql")),
        daemonset("ingress", node_selector=BLUE),
        service("ingress"),
        cron_job("backup", node_selector=BLUE),
        balancer,
    )
    idle_database(lab, scene.blue[0])
    lab.audit.mark()

    run = scene.start().failed()

    assert lab.audit.writes() == []
    assert pasted(run) == [
        *(f"left_behind:default/{name}" for name in ("backup", "front", "ingress", "skipped")),
        *(f"local_data:default/{name}" for name in ("idle", "postgres")),
    ]
    assert "kubectl -n default patch cronjob backup" in run.result["msg"]

    scene.start(allow=pasted(run)).succeeded()
    assert list(scene.ovh.pools()) == ["large"]
    assert sorted(lab.referee.killed) == ["default/skipped-0", "default/skipped-1"]


@pytest.mark.feature
def test_an_ordinary_cluster_needs_no_consent(lab, scene):
    scene.deploy(
        daemonset("logs", **host_path("/var/lib/fluent")),
        service("logs"),
        daemonset("blue-only", node_selector=BLUE),
        deployment("builder", **host_path("/var/run/docker.sock")),
        deployment("writer", **host_path("/var/log/writer")),
        statefulset("reader", 2, **host_path("/srv/models", read_only=True)),
        service("web"),
        cron_job("backup"),
    )

    scene.start().succeeded()

    scene.assert_migrated()


def test_the_last_look_finds_what_came_after_the_plan(lab, scene):
    scene.deploy()

    def arrive():
        lab.apply(cron_job("backup", node_selector=BLUE), deployment("late", node=scene.blue[0], labels=SKIP))
        idle_database(lab, scene.blue[1])

    scene.at_write("soak begins", arrive)
    run = scene.start().failed()

    assert pasted(run) == ["left_behind:default/backup", "left_behind:default/late", "local_data:default/idle"]
    scene.assert_held()
    scene.assert_none_dark()


def test_node_drain_leaves_skipped_pods_and_node_pool_does_not_end_them(lab, scene):
    scene.ovh.seed_pool("other", 1)
    lab.apply(statefulset("skipped", node=scene.blue[0], labels=SKIP))

    drained = lab.module("node_drain", {"nodes": scene.blue})
    assert drained["skipped_pods"] == ["default/skipped-0"]

    run = lab.tasks([scene.ovh.pool_task("small", state="absent")]).failed()
    assert pasted(run) == ["left_behind:default/skipped"]
    assert (set(scene.ovh.pools()), lab.referee.killed) == ({"small", "other"}, [])


@pytest.mark.parametrize("check", [False, True])
def test_a_change_in_place_is_planned(lab, ovh, check):
    ovh.seed_pool("edge", 2, labels={"role": "edge"})
    lab.apply(deployment("web", 2), budget("web", max_unavailable=1))
    lab.apply(daemonset("ingress", node_selector={"role": "edge"}), service("ingress"))

    def change(template):
        return lab.tasks([ovh.pool_task("edge", spec={"template": template})], *["--check"] * check)

    taint = {"key": "dedicated", "value": "batch", "effect": "NoExecute"}
    assert "Deployment default/web: The new taint" in change({"spec": {"taints": [taint]}}).failed().result["msg"]
    assert pasted(change({"metadata": {"labels": {"role": "gateway"}}}).failed()) == ["left_behind:default/ingress"]
    assert ovh.writes == 0

    assert change({"metadata": {"labels": {"team": "shop"}}}).succeeded().changed == 1
    assert lab.referee["web"].fewest == lab.referee["ingress"].fewest == 2


def test_what_matches_nothing_is_named(lab, scene):
    scene.deploy()
    rules = [{"match": "default/dbb", "settle": "1s"}, {"match": "default/w*", "strategy": "auto"}]

    run = scene.start("migrate", "--check", workloads=rules, allow=["downtime:tools/wiki"], health_ignore=["a/b"])

    plan = next(result["plan"] for result in run.succeeded().results if "plan" in result)
    unused = {item["subject"]: item["cause"] for item in plan["findings"] if item["code"].startswith("unused")}
    assert set(unused) == {"Rule default/dbb", "Consent downtime:tools/wiki", "Ignore entry a/b"}
    assert "Did you mean default/db?" in unused["Rule default/dbb"]
    assert {item["name"]: item["rule"] for item in plan["workloads"]} == {"db": "", "web": "default/w*"}
    assert "The rule default/w* applies to default/web" in run.text


def test_a_name_that_does_not_exist_is_no_success(lab, scene):
    scene.ovh.seed_pool("large", 1, scene.ovh.large)

    assert "Did you mean small?" in scene.start(blue="smal").failed().result["msg"]
    assert "'nodepools' does not exist" in scene.start("migrate", "--check", namespace="nodepools").failed().text
