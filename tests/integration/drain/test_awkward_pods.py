"""Each of these ends in progress, or in a named reason."""

from lab.manifests import budget, deployment, job, pod, statefulset
from lab.objects import is_serving, node_of

CORDON = {"key": "node.kubernetes.io/unschedulable", "operator": "Exists"}


def test_jobs_and_timed_marks_are_waited_for_and_consents_let_the_rest_go(lab, drains):
    lab.apply(
        job("report"),
        job("long"),
        deployment("timed", annotations={"karpenter.sh/do-not-disrupt": "1h"}),
        deployment("marked", annotations={"cluster-autoscaler.kubernetes.io/safe-to-evict": "false"}),
        deployment("skipped", labels={"cluster.x-k8s.io/drain": "skip"}),
        deployment("strict"),
        budget("strict", max_unavailable=0),
        pod("bare"),
        statefulset("wiki"),
    )
    consents = [
        "interrupt:default/marked",
        "interrupt:*/long",
        "unmanaged_pods",
        "downtime:default/wiki",
        "strict_budget",
    ]

    blocked = drains.start().failed()

    assert lab.audit.writes() == []
    for consent in (
        "interrupt:default/marked",
        "unmanaged_pods:default/bare",
        '"pause"',
        "strict_budget",
    ):
        assert consent in blocked.result["msg"]

    run = drains.start(allow=consents)
    lab.wait_for(lambda: drains.on_green("marked", "long", "strict") and not lab.pods("bare"), "the rest to move")
    run.wait_for_line("running to completion|do-not-disrupt until")

    assert not any(name.startswith(("report", "timed", "wiki")) for name in drains.evicted())
    lab.behave(lab.pods("report")[0]["metadata"]["name"], complete_after=0.1)
    mark = {"metadata": {"annotations": {"karpenter.sh/do-not-disrupt": "1s"}}}
    lab.api.patch("pods", lab.pods("timed")[0]["metadata"]["name"], mark)
    run.succeeded()
    assert drains.on_green("timed", "wiki")
    assert lab.nodes_of("skipped") <= set(drains.blue)
    assert not any(name.startswith("report") for name in drains.evicted())
    assert all(lab.referee[name].fewest == 1 for name in ("timed", "marked", "strict"))


def test_a_crash_looping_pod_that_holds_its_own_budget_goes_only_by_name(lab, drains):
    lab.apply(statefulset("broken", 2, crash=True), budget("broken", max_unavailable=1), wait=False)
    lab.apply(deployment("careless", crash=True), wait=False)
    lab.wait_for(lambda: sum("CrashLoopBackOff" in str(pod["status"]) for pod in lab.pods()) == 3, "three crash loops")
    lab.wait_serving(budget("broken", max_unavailable=1))

    assert "override_budget:default/broken" in drains.start().failed().result["msg"]
    assert lab.audit.writes() == []

    drains.start(allow=["override_budget:default/broken"]).succeeded()

    deleted = [write.name for write in lab.audit.writes() if (write.verb, write.resource) == ("delete", "pods")]
    assert deleted == ["broken-1", "broken-0"]
    assert not any(node_of(pod) in drains.blue for pod in lab.pods())


def test_a_rollout_a_scale_change_a_late_node_and_a_pod_that_tolerates_the_cordon(lab, drains):
    slow = {"start_seconds": 2}
    lab.apply(
        deployment("rolled", 3, **slow),
        deployment("grown", 2, **slow),
        deployment("shrunk", 4, **slow),
        deployment("tolerant", 2, tolerations=[CORDON]),
        job("keeps-it-open"),
    )

    run = drains.start()
    lab.wait_for(
        lambda: len({pod["metadata"]["labels"]["app"] for pod in drains.detached()} - {"tolerant"}) == 3, "successors"
    )
    lab.api.patch("deployments", "rolled", {"spec": {"template": {"metadata": {"annotations": {"release": "2"}}}}})
    lab.api.patch("deployments", "grown", {"spec": {"replicas": 4}})
    lab.api.patch("deployments", "shrunk", {"spec": {"replicas": 1}})
    lab.machines.add("blue-3", {"pool": "blue"})
    lab.apply(
        pod("late", node="blue-3", annotations={"cluster-autoscaler.kubernetes.io/safe-to-evict": "true"}), wait=False
    )
    lab.wait_for(lambda: "blue-3" in lab.cordoned() and not lab.pods("late"), "the late node to be drained")
    lab.behave(lab.pods("keeps-it-open")[0]["metadata"]["name"], complete_after=0.1)
    run.succeeded()

    assert drains.on_green("rolled", "grown", "shrunk", "tolerant")
    assert drains.detached() == []
    fewest = {name: lab.referee[name].fewest for name in ("rolled", "grown", "shrunk", "tolerant")}
    assert fewest == {"rolled": 3, "grown": 2, "shrunk": 1, "tolerant": 2}
    assert lab.referee["tolerant"].starts == 2
    assert not any(
        taint["key"].startswith("nodepool")
        for node in lab.api.list("nodes")
        for taint in node["spec"].get("taints", ())
    )


def test_a_pod_that_keeps_coming_back_is_named_and_keeps_serving(lab, drains):
    prefers_blue = {
        "weight": 100,
        "preference": {"matchExpressions": [{"key": "pool", "operator": "In", "values": ["blue"]}]},
    }
    affinity = {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [prefers_blue]}}
    lab.apply(deployment("dns-controller", tolerations=[{"operator": "Exists"}], pod_spec={"affinity": affinity}))

    message = drains.start().failed().result["msg"]

    assert "new pods of Deployment default/dns-controller keep landing on cordoned nodes" in message
    assert lab.referee["dns-controller"].fewest == 1
    assert drains.detached() == []


def test_a_pod_on_a_dead_node_is_never_forced(lab, drains):
    lab.apply(deployment("web", 2, one_per_node=True, pod_spec={"terminationGracePeriodSeconds": 1}))
    lab.machines.fail("blue-1")

    message = drains.start().failed().result["msg"]

    assert "cannot end, since blue-1 is not Ready" in message
    assert "kubectl taint node blue-1 node.kubernetes.io/out-of-service" in message
    assert not any(write.verb == "delete" and write.resource == "pods" for write in lab.audit.writes())
    assert sum(is_serving(pod) and node_of(pod) in drains.green for pod in lab.pods("web")) >= 1


def test_the_pod_that_runs_the_playbook_is_never_evicted(lab, drains):
    lab.apply(pod("automation-job-7", namespace="awx"))
    inside = {"KUBERNETES_SERVICE_HOST": "127.0.0.1", "POD_NAME": "automation-job-7"}

    message = drains.start(env=inside, allow=["unmanaged_pods"]).failed().result["msg"]

    assert "awx/automation-job-7" in message
    assert "It runs this playbook" in message
    assert lab.audit.writes() == []
