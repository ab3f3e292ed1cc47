"""How ordinary workloads move."""

import json
import sys
from datetime import datetime

from lab.manifests import budget, daemonset, deployment, pod, service, statefulset
from lab.objects import is_serving, node_of
from lab.webhook import Webhook, configuration

BALANCER_LABEL = "node.kubernetes.io/exclude-from-external-load-balancers"


def when(write):
    return datetime.fromisoformat(write.time).timestamp()


def test_nothing_goes_dark_and_each_pod_starts_once(lab, drains):
    opted_out = deployment("opted-out", 2)
    opted_out["metadata"]["annotations"] = {"nodepool.bluegreen/strategy": "evict"}
    replicas = {"lone": 1, "guarded": 1, "wide": 6, "recreate": 2, "opted-out": 2, "db": 3, "queue": 4}
    lab.apply(
        deployment("lone"),
        service("lone"),
        deployment("guarded"),
        budget("guarded", min_available=1),
        deployment("wide", 6, start_seconds=1, spec={"strategy": {"rollingUpdate": {"maxSurge": 3}}}),
        deployment("recreate", 2, spec={"strategy": {"type": "Recreate"}}),
        opted_out,
        deployment("restarted", 2),
        statefulset("db", 3, storage="lab", detach_seconds=1, spec={"podManagementPolicy": "OrderedReady"}),
        statefulset("queue", 4, start_seconds=2),
        budget("queue", max_unavailable=2),
        daemonset("agent"),
        pod("static", node="blue-1", annotations={"kubernetes.io/config.mirror": "x"}),
    )
    lab.api.patch("nodes", "blue-2", {"spec": {"unschedulable": True}})

    result = drains.start(workloads=[{"match": "*/restarted", "strategy": "restart"}]).succeeded().result

    assert drains.on_green(*replicas, "restarted")
    assert result["moved"]["Deployment default/wide"] == 6
    assert {name: lab.referee[name].starts for name in replicas} == replicas
    fewest = {name: lab.referee[name].fewest for name in (*replicas, "restarted")}
    assert fewest == replicas | {"recreate": 1, "opted-out": 1, "db": 2, "queue": 2, "restarted": 2}
    assert lab.referee["wide"].most <= 9
    assert lab.referee["opted-out"].most == 2
    edited = [item["metadata"]["name"] for item in lab.api.list("deployments") if item["metadata"]["generation"] > 1]
    assert edited == ["restarted"]
    assert [name for name in drains.evicted() if name.startswith("db")] == ["db-2", "db-1", "db-0"]
    assert not [name for name in drains.evicted() if name.startswith(("agent", "static"))]
    assert not {item["spec"]["nodeName"] for item in lab.api.list("volumeattachments")} & set(drains.blue)
    assert not any(BALANCER_LABEL in node["metadata"]["labels"] for node in lab.api.list("nodes"))
    pod_writes = [write.resource for write in lab.audit.writes() if write.name.startswith("wide")]
    assert pod_writes[:4] == ["pods"] * 3 + ["pods/eviction"]

    assert not drains.start().succeeded().result["changed"]
    assert lab.audit.writes() == []

    assert drains.start(state="schedulable").succeeded().result["left_cordoned"] == ["blue-2"]
    assert lab.cordoned() == {"blue-2"}
    assert not any(
        "nodepool.bluegreen" in json.dumps(node["metadata"].get("annotations")) for node in lab.api.list("nodes")
    )


def test_a_detached_pod_waits_for_its_gate_and_is_undone_or_finished_after_a_kill(lab, drains):
    gated = deployment("gated", pod_spec={"readinessGates": [{"conditionType": "lab.test/registered"}]})
    lab.apply(gated, wait=False)

    def open_gate(node_names):
        (waiting,) = lab.wait_for(lambda: [p for p in lab.pods("gated") if node_of(p) in node_names], "a pod")
        patch = {"status": {"conditions": [{"type": "lab.test/registered", "status": "True"}]}}
        lab.api.patch("pods", waiting["metadata"]["name"], patch, subresource="status", kind="strategic")
        return waiting["metadata"]["name"]

    def kill_while_waiting():
        run = drains.start()
        run.wait_for_line(r"waiting: Deployment default/gated awaits gated-\S+, which is not Ready")
        run.kill()
        lab.wait_for(lambda: not lab.api.find("leases", "bluegreen-nodepool", "kube-system"), "the lock to go")
        assert [pod["metadata"]["name"] for pod in drains.detached()] == [old]
        assert drains.evicted() == []

    old = open_gate(drains.blue)
    lab.apply(gated)
    kill_while_waiting()

    drains.start(state="schedulable").succeeded()

    lab.wait_for(lambda: [pod["metadata"]["name"] for pod in lab.pods("gated")] == [old], "the successor to go")
    assert (drains.detached(), lab.cordoned()) == ([], set())
    assert lab.pods("gated")[0]["metadata"]["ownerReferences"][0]["kind"] == "ReplicaSet"

    kill_while_waiting()
    open_gate(drains.green)
    drains.start().succeeded()

    assert drains.evicted() == [old]
    assert lab.referee["gated"].fewest == 1


def test_a_detached_pod_is_not_given_back_to_a_replica_set_that_would_delete_it(lab, drains):
    hasty = {"strategy": {"rollingUpdate": {"maxUnavailable": 1}}}
    lab.apply(deployment("web", never_ready="pool=green", spec=hasty))
    run = drains.start()
    (old,) = lab.wait_for(drains.detached, "the detached pod")
    run.kill()
    lab.wait_for(lambda: not lab.api.find("leases", "bluegreen-nodepool", "kube-system"), "the lock to go")
    lab.api.patch("deployments", "web", {"spec": {"template": {"metadata": {"annotations": {"release": "2"}}}}})
    lab.wait_for(lambda: 0 in [item["spec"]["replicas"] for item in lab.api.list("replicasets")], "the rollout")

    assert "has a new revision that is not yet available" in drains.start(state="schedulable").succeeded().text

    assert [pod["metadata"]["uid"] for pod in drains.detached()] == [old["metadata"]["uid"]]
    (new,) = [pod for pod in lab.pods("web") if "release" in pod["metadata"]["annotations"]]
    lab.behave(new["metadata"]["name"], never_ready=False)
    lab.wait_for(lambda: lab.referee["web"].serving == 2, "the new revision to serve")
    drains.start(state="schedulable").succeeded()
    lab.wait_for(lambda: len(lab.pods("web")) == 1, "the old pod to go")
    assert (drains.detached(), lab.referee.dark()) == ([], [])


def test_a_timeout_names_each_pod_and_a_refused_pod_holds_up_no_other(lab, drains):
    lab.apply(deployment("web", 2), deployment("sick", never_ready="pool=green"), statefulset("db", 2))

    def judge(request):
        return (429, "db-1 is taking a backup") if request["name"] == "db-1" else None

    with Webhook(lab, "backup", "pods/eviction", judge):
        run = drains.start(timeout="15s").failed()

    (sick,) = [pod for pod in lab.pods("sick") if is_serving(pod)]
    assert "default/db-1: admission webhook" in run.result["msg"]
    assert "db-1 is taking a backup" in run.result["msg"]
    assert "Deployment default/sick awaits" in run.result["msg"]
    assert f"holds default/{sick['metadata']['name']}" in run.result["msg"]
    assert drains.on_green("web")
    assert "db-0" in drains.evicted()
    assert drains.detached() == []
    assert lab.referee.dark() == []


def test_old_pods_and_nodes_stay_until_a_balancer_can_have_noticed(lab, drains):
    lab.apply(
        deployment("ingress"),
        service("ingress", spec={"type": "LoadBalancer", "externalTrafficPolicy": "Local"}),
        deployment("edge", container={"ports": [{"containerPort": 80, "hostPort": 8080}]}),
        deployment("steady", spec={"minReadySeconds": 4}),
    )

    run = drains.start(balancer_delay="4", balancer_drain="3", taint_first=True).succeeded()

    writes = lab.audit.writes()
    for app in ("ingress", "edge", "steady"):
        own = [write for write in writes if write.name.startswith(app)]
        assert when(own[-1]) - when(own[0]) >= 4, app
    last_eviction = max(when(write) for write in writes if write.resource == "pods/eviction")
    node_writes = [write for write in writes if write.resource == "nodes"]
    excluded = [when(write) for write in node_writes if BALANCER_LABEL in write.body["metadata"].get("labels", {})]
    assert last_eviction < min(excluded) <= when(node_writes[-1]) - 3
    assert node_writes[0].body["spec"]["taints"][0]["key"].endswith("/nodepool-draining")
    cordons = [when(write) for write in node_writes if write.body["spec"].get("unschedulable")]
    assert max(cordons) > last_eviction
    assert lab.cordoned() == set(drains.blue)
    assert "must stay Ready for 4s" in run.text


def test_dns_and_webhook_backends_keep_an_endpoint_and_critical_pods_leave_last(lab, drains):
    critical = {"priorityClassName": "system-cluster-critical"}
    lab.apply(
        deployment("web", 2, start_seconds=1),
        deployment("policy", namespace="guard"),
        service("policy", namespace="guard", port=443),
        deployment("coredns", namespace="kube-system", pod_spec=critical),
        service("kube-dns", app="coredns", namespace="kube-system"),
        deployment("attacher", container={"name": "csi-attacher"}),
        # No pod network exists here, so this names the backend and the server below stands in for its pods.
        configuration("policy", {"service": {"name": "policy", "namespace": "guard"}}, ["bindings"], "nowhere"),
    )
    outages = []

    def judge(request):
        slices = lab.api.list("endpointslices", "guard")
        if not any(point["conditions"]["ready"] for item in slices for point in item["endpoints"] or ()):
            outages.append(request["name"])
            return 500, "no endpoint"
        return None

    with Webhook(lab, "served", "pods", judge):
        drains.start().succeeded()

    order = [name.split("-")[0] for name in drains.evicted()]
    assert order[-2:] == ["coredns", "attacher"]
    assert outages == lab.referee.dark() == []


def test_commands_gate_each_eviction_and_batches_go_node_by_node(lab, drains, tmp_path):
    lab.apply(statefulset("cache", 2, one_per_node=True), deployment("web", 2, one_per_node=True))
    log, synced = tmp_path / "log", tmp_path / "synced"
    note = f"import os, sys; print(sys.argv[1], os.environ['NODEPOOL_POD'], file=open({str(log)!r}, 'a'))"
    homes = {pod["metadata"]["name"]: node_of(pod) for pod in lab.pods()}
    rule = {
        "match": "default/cache",
        "before_evict": [sys.executable, "-c", note, "failover; $(not a shell)"],
        "ready_check": f"sh -c 'test -e {synced} || {{ echo still syncing; exit 3; }}'",
    }

    run = drains.start(workloads=[rule], batch_size=1, batch_pause="1")
    run.wait_for_line("its ready_check command exits with 3: still syncing")

    assert not any(name.startswith("cache") for name in drains.evicted())
    assert lab.cordoned() == set(drains.blue)
    synced.touch()
    run.succeeded()
    evicted = drains.evicted()
    assert [homes[name] for name in evicted] == ["blue-1", "blue-1", "blue-2", "blue-2"]
    assert log.read_text().splitlines() == [f"failover; $(not a shell) {name}" for name in evicted if "cache" in name]
