"""Autopilot, with its restrictions as admission rules on the real API server."""

import pytest
from ansible_collections.bluegreen.nodepool.plugins.module_utils._errors import InputError
from ansible_collections.bluegreen.nodepool.plugins.module_utils._kube.cluster import Cluster
from ansible_collections.bluegreen.nodepool.plugins.module_utils._providers.gke.autopilot import Autopilot
from lab.manifests import deployment, service
from lab.standins.gke.autopilot import WEBHOOK

CONSENT = {"allow": ["irreversible_cordon"]}


def attempts(lab, *arguments):
    """Run `node_drain` with each in one playbook, and return the results."""
    tasks = [{"bluegreen.nodepool.node_drain": item, "failed_when": False} for item in arguments]
    return lab.tasks(tasks).succeeded().results


@pytest.fixture
def node(lab, gke):
    """An Autopilot node that holds kube-dns and all of `web`, beside an empty one."""
    node, spare = gke.seed_autopilot("pool-1", 2)
    lab.api.patch("nodes", spare, {"spec": {"unschedulable": True}})
    lab.apply(deployment("kube-dns", namespace="kube-system"), deployment("web"))
    lab.apply(service("web", spec={"type": "NodePort"}))
    lab.api.patch("nodes", spare, {"spec": {"unschedulable": False}})
    lab.machines.wait_ready(spare)
    lab.audit.mark()
    return node


def test_the_rules_trap_kubectl_as_autopilot_does(lab, node):
    dns = lab.pods("kube-dns")[0]["metadata"]["name"]
    drain = lab.kubectl("drain", node, "--pod-selector=app=kube-dns", "--timeout=60s")
    assert dns in drain.stderr and "managed-namespaces-limitation" in drain.stderr
    assert "Uncordon on nodes is not allowed" in lab.kubectl("uncordon", node).stderr
    assert lab.cordoned() == {node}


def test_nothing_is_written_without_the_consent(lab, gke, node):
    lab.api.patch(
        "nodes", stuck := next(n for n in gke.pools()["pool-1"].nodes if n != node), {"spec": {"unschedulable": True}}
    )

    drained, cordoned, schedulable = attempts(
        lab,
        {"nodes": [node]},
        {"nodes": [node], "state": "cordoned"},
        {"nodes": [stuck], "state": "schedulable", "lift_foreign_cordons": True},
    )
    plan = lab.module("drain_plan_info", {"nodes": [node]})
    migration = lab.playbook("migrate-pool.yml", gke.migration("pool-1")).failed()

    for result in (drained, cordoned):
        assert "a cordon cannot be undone" in result["msg"]
        assert "irreversible_cordon" in result["msg"]
    assert schedulable["stuck"] == [stuck]
    assert "You can still move your own pods off it" in schedulable["msg"]
    assert "is an Autopilot cluster" in migration.text
    assert (lab.audit.writes(), gke.writes) == ([], 0)


def test_with_the_consent_own_pods_move_and_googles_are_left(lab, node):
    first, second = attempts(lab, *[{"nodes": [node], **CONSENT}] * 2)

    assert first["moved"] == {"Deployment default/web": 1}, first
    assert first["left_to_google"] == [f"kube-system/{lab.pods('kube-dns')[0]['metadata']['name']}"]
    assert node not in lab.nodes_of("web") and lab.nodes_of("kube-dns") == {node}
    assert lab.referee.dark() == []
    assert [write for write in lab.audit.writes() if write.code == 403 or write.namespace == "kube-system"] == []
    assert (second["changed"], second["stuck"]) == (False, [node])


def test_either_sign_shows_autopilot_and_look_alikes_do_not(lab, gke, connect):
    def detected():
        cluster = Cluster(connect(gke).provider.kube)
        autopilot = Autopilot.detect(cluster)
        return autopilot.whole_cluster, sum(map(autopilot.manages, cluster.snapshot().nodes))

    lab.machines.add("gk3-not-of-gke")
    assert detected() == (False, 0)
    gke.seed_pool("managed", 1, autopilotConfig={"enabled": True})
    assert detected()[0]
    gke.seed_pool("standard", 1)
    assert detected() == (False, 1)
    webhook = {"apiVersion": "admissionregistration.k8s.io/v1", "kind": "MutatingWebhookConfiguration"}
    lab.api.create(webhook | {"metadata": {"name": WEBHOOK}})
    assert detected()[0]


def test_pools_of_autopilot_are_listed_and_never_changed(gke, connect):
    gke.seed_pool("standard", 0)
    gke.seed_pool("managed", 0, autopilotConfig={"enabled": True})
    client = connect(gke)
    copy = client.design("copy", "standard")
    with pytest.raises(InputError, match="Autopilot manages pool managed"):
        client.design("copy", "managed")
    gke.cluster["autopilot"] = {"clusterPolicyConfig": {"noStandardNodePools": True}}
    with pytest.raises(InputError, match="forbids Standard pools"):
        client.step("create", copy)

    gke.cluster["autopilot"] = {"enabled": True}
    pool = client.pools()["standard"]
    for step in (("create", copy), ("update", pool), ("set_scaling", pool, None), ("delete", "standard")):
        with pytest.raises(InputError, match=r"shop is an Autopilot cluster.* compute class"):
            client.step(*step)
    assert gke.writes == 0
