"""The way back works with the least, and puts back what was there."""

import json
import math
import signal

import pytest
from chaos.state import PREFIX, leftovers, records
from chaos.trial import QUICK
from lab.manifests import deployment, statefulset
from lab.standins import stand_in
from lab.standins.gke.server import Refusal

MARKS = PREFIX + "marks"


@pytest.mark.parametrize("loss", ["other pools", "no record", "a damaged record", "no room"])
def test_a_hold_reopens_blue_whatever_is_lost(lab, scene, loss):
    scene.deploy()
    scene.start(stop_after="drain").succeeded()
    if loss == "no record":
        scene.delete_record()
    elif loss == "a damaged record":
        scene.store_record("{")
    elif loss == "no room":
        lab.api.patch("configmaps", scene.record_name, {"immutable": True}, "kube-system")

    run = scene.start("hold", blue="older", green="newer").wait()

    assert lab.cordoned() == set(), run
    assert (run.rc == 0) == (loss in ("other pools", "no record")), run
    assert scene.ovh.pools()["small"].autoscaling == (loss in ("other pools", "no room"))


def test_a_rollback_that_names_other_pools_says_which_to_name(lab, scene):
    scene.deploy()
    scene.start(stop_after="provision").succeeded()

    run = scene.start("rollback", blue="older", green="newer").failed()

    scene.follow_advice(run, "go back").succeeded()
    scene.assert_as_it_began()


@pytest.mark.parametrize("status", [403, 503])
def test_a_hold_does_not_need_the_cloud(lab, status):
    with stand_in("gke", lab) as gke:
        gke.seed_pool("small", 2, autoscaling=(1, 3))
        lab.apply(deployment("web"))
        variables = gke.migration() | QUICK | {"nodepool_kubeconfig": str(lab.kubeconfig), "nodepool_api_outage": "3s"}
        lab.playbook("migrate-pool.yml", variables | {"nodepool_stop_after": "drain"}).succeeded()
        gke.server.fail("/clusters/", Refusal(status, "not now"), times=math.inf)

        run = lab.playbook("hold-pool.yml", variables).failed()

        assert (lab.cordoned(), records(lab)[0]["state"]) == (set(), "held")
        assert "The autoscaling of small may still be off" in run.result["msg"]


def test_a_hold_leaves_the_cordon_of_an_earlier_node_drain(lab, scene):
    scene.deploy()
    lab.module("node_drain", {"nodes": scene.blue[:1]})
    scene.remember_start()
    scene.start(stop_after="drain").succeeded()

    assert f"{scene.blue[0]} stay cordoned: node_drain closed them" in scene.start("hold").succeeded().text
    assert lab.cordoned() == {scene.blue[0]}

    scene.start("rollback").succeeded()
    scene.assert_as_it_began()


def test_a_hold_lets_an_evicted_singleton_find_its_node_first(lab, scene):
    on_blue = {
        "weight": 100,
        "preference": {"matchExpressions": [{"key": "nodepool", "operator": "In", "values": ["small"]}]},
    }
    affinity = {"affinity": {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [on_blue]}}}
    lab.apply(statefulset("lone", pod_spec=affinity, stop_seconds=3), deployment("other"))
    scene.remember_start()

    def fail_the_run():
        [pod] = [pod for pod in lab.pods("other") if pod["spec"]["nodeName"] not in scene.blue]
        lab.behave(pod["metadata"]["name"], crash=True, crash_reason="OOMKilled")

    scene.at_write("pod of lone: eviction", fail_the_run)
    scene.start(allow=["downtime:default/lone"]).failed()

    scene.assert_held()
    lab.wait_for(lambda: lab.referee["lone"].serving and lab.referee["lone"].starts, "lone to serve again")
    assert lab.nodes_of("lone") <= set(scene.green)


def test_a_rollback_gives_an_older_green_its_size_and_its_pods(lab):
    with stand_in("ovh", lab, rest=True) as ovh:
        ovh.seed_pool("small", 2)
        green = ovh.seed_pool("large", 1, ovh.large)
        term = {"labelSelector": {"matchLabels": {"app": "web"}}, "topologyKey": "kubernetes.io/hostname"}
        apart = {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 100, "podAffinityTerm": term}]}
        lab.apply(deployment("web", 3, pod_spec={"affinity": {"podAntiAffinity": apart}}))

        def on_green():
            return {pod["metadata"]["uid"] for pod in lab.pods("web") if pod["spec"]["nodeName"].startswith("large")}

        before, variables = on_green(), ovh.migration() | QUICK
        assert len(before) == 1
        more = {"nodepool_size": 3, "nodepool_green_spec": {"template": {"metadata": {"labels": {"team": "shop"}}}}}
        lab.playbook("migrate-pool.yml", variables | more | {"nodepool_stop_after": "drain"}).succeeded()
        assert len(ovh.pools()["large"].nodes) == 3

        lab.playbook("rollback-pool.yml", variables).succeeded()

        assert (ovh.pools()["large"].size, ovh.pools()["large"].nodes, on_green()) == (1, green, before)
        assert "shop" not in str(lab.api.get("nodepools", "large")["spec"])
        assert leftovers(lab) == lab.referee.dark() == lab.referee.killed == []


def test_an_ill_typed_annotation_is_named(lab, scene):
    scene.deploy()
    marks = {"format": 1, "since": [], "originals": {"cordon": 5}}
    node = {"metadata": {"annotations": {MARKS: json.dumps(marks)}}, "spec": {"unschedulable": True}}
    lab.api.patch("nodes", scene.blue[0], node)
    detached = {"format": 1, "template_hash": 1, "owners": [7], "deployment": {}, "floor": 1}
    pod = {"labels": {"pod-template-hash": None}, "annotations": {PREFIX + "detached": json.dumps(detached)}}
    lab.api.patch("pods", lab.pods("web")[0]["metadata"]["name"], {"metadata": pod | {"ownerReferences": None}})

    assert "damaged_annotation" in scene.start().failed().result["msg"]
    message = scene.start("hold").failed().result["msg"]

    assert f"{MARKS} of {scene.blue[0]} is damaged" in message
    assert f"{PREFIX}detached of default/web-" in message


@pytest.mark.feature
def test_the_report_follows_an_interruption_and_keeps_the_cause_through_a_hold(lab, scene, tmp_path):
    def report():
        return json.loads((tmp_path / "lab.json").read_text())

    scene.deploy()
    rule = {"match": "default/db", "before_evict": ["sh", "-c", "echo no replica to promote; exit 3"]}
    run = scene.start(report_dir=str(tmp_path), workloads=[rule])
    run.wait_for_line("no replica to promote")
    run.signal(signal.SIGINT)
    run.failed()
    assert report()["state"] == "drain under way"

    scene.start(report_dir=str(tmp_path), workloads=[rule], timeout="8s").failed()
    lab.api.patch("nodepools", "small", {"spec": {"autoscale": False}})
    assert scene.start("hold", report_dir=str(tmp_path)).succeeded().changed == 1
    assert report()["state"] == "held"
    assert "no replica to promote" in report()["failure"]
