"""Others who evict: the descheduler and the autoscalers. None of them runs; the test reads what they would."""

import shlex

from lab.manifests import cron_job, deployment, job, pod

IMAGE = "registry.k8s.io/descheduler/descheduler:v0.34.0"
KARPENTER, SHIELD = {"karpenter.sh/nodepool": "default"}, "karpenter.sh/do-not-disrupt"
# The cluster autoscaler copies any other taint of an uncordoned node into its template for new ones.
NOT_COPIED = ("status-taint.cluster-autoscaler.kubernetes.io/", "node.kubernetes.io/")
DRAIN = {"bluegreen.nodepool.node_drain": {"selector": "pool=blue", "taint_first": True}}


def test_a_descheduler_blocks_until_it_is_stopped_and_autoscalers_are_kept_off(lab):
    blue = lab.machines.add_pool("blue", 2, labels=KARPENTER)
    lab.apply(
        deployment(
            "web", 2, spec={"strategy": {"rollingUpdate": {"maxSurge": 2}}}, one_per_node=True, never_ready="pool=green"
        )
    )
    (green, _) = lab.machines.add_pool("green", 2)
    lab.api.patch("nodes", blue[0], {"metadata": {"annotations": {SHIELD: "no"}}})
    there = {"node": green, "image": IMAGE}
    lab.apply(
        cron_job("chart", **there),
        cron_job("suspended", spec={"suspend": True}, **there),
        deployment("looping", **there),
        deployment("rehearsing", container={"args": ["--dry-run"]}, **there),
        job("running", **there),
        pod("bare", **there),
    )
    lab.audit.mark()

    findings = lab.tasks([DRAIN]).failed().result["plan"]["findings"]

    evictors = {item["subject"]: item["command"] for item in findings if item["code"] == "other_evictor"}
    assert evictors.keys() == {
        "CronJob default/chart",
        "Deployment default/looping",
        "Job default/running",
        "Pod default/bare",
    }
    assert lab.audit.writes() == []
    for command in filter(None, evictors.values()):
        lab.kubectl(*shlex.split(command)[1:], check=True)
    lab.api.delete("jobs", "running")
    lab.api.delete("pods", "bare")
    lab.wait_for(lambda: not (lab.pods("running") or lab.pods("bare")), "the deschedulers to end")

    run = lab.start_tasks([DRAIN])
    run.wait_for_line("Deployment default/web awaits")

    for node in lab.api.list("nodes", labels="pool=blue"):
        assert node["metadata"]["annotations"][SHIELD] == "true"
        assert {taint["key"].startswith(NOT_COPIED) for taint in node["spec"]["taints"]} == {True}

    for item in lab.wait_for(lambda: len(pods := lab.pods("web")) == 4 and pods, "both successors"):
        if item["spec"].get("nodeName") not in blue:
            lab.behave(item["metadata"]["name"], never_ready=False)
    run.succeeded()
    assert [lab.api.get("nodes", name)["metadata"]["annotations"].get(SHIELD) for name in blue] == ["no", None]


def test_the_taint_that_an_earlier_release_left_is_lifted(lab):
    (node,) = lab.machines.add_pool("blue", 1)
    marks = {"nodepool.bluegreen/marks": '{"format": 1, "since": 1, "originals": {"taint": null}}'}
    taints = [{"key": key, "effect": "NoSchedule"} for key in ("nodepool.bluegreen/draining", "theirs")]
    lab.api.patch("nodes", node, {"metadata": {"annotations": marks}, "spec": {"taints": taints}})

    lab.tasks([{"bluegreen.nodepool.node_drain": {"nodes": [node], "state": "schedulable"}}]).succeeded()

    assert lab.api.get("nodes", node)["spec"]["taints"] == taints[1:]
