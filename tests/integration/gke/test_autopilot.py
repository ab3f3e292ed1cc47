"""Autopilot, with its restrictions as admission rules on the real API server."""

import pytest
from ansible_collections.bluegreen.nodepool.plugins.module_utils._errors import InputError
from ansible_collections.bluegreen.nodepool.plugins.module_utils._kube.cluster import Cluster
from ansible_collections.bluegreen.nodepool.plugins.module_utils._providers.gke.autopilot import Autopilot
from lab.manifests import deployment, service
from lab.standins.gke import system
from lab.standins.gke.autopilot import WEBHOOK


def drain(**arguments):
    return {"bluegreen.nodepool.node_drain": arguments, "failed_when": False}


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


def test_nothing_is_written_without_the_consent(lab, gke, node):
    stuck = next(name for name in gke.pools()["pool-1"].nodes if name != node)
    assert lab.kubectl("cordon", stuck).returncode == 0
    assert "Uncordon on nodes is not allowed" in lab.kubectl("uncordon", stuck).stderr
    assert "managed-namespaces-limitation" in lab.kubectl("drain", node, "--pod-selector=app=kube-dns").stderr
    lab.api.patch("nodes", node, {"spec": {"unschedulable": False}})
    tasks = [
        drain(nodes=[node]),
        drain(nodes=[node], state="cordoned"),
        drain(nodes=[stuck], state="schedulable", lift_foreign_cordons=True),
        {"bluegreen.nodepool.drain_plan_info": {"nodes": [node]}},
    ]

    drained, cordoned, schedulable, plan = lab.tasks(tasks).succeeded().results

    for result in (drained, cordoned):
        assert "a cordon cannot be undone" in result["msg"]
        assert "irreversible_cordon" in result["msg"]
        assert "billed by the node" in result["msg"]
    assert schedulable["stuck"] == [stuck]
    assert "You can still move your own pods off it" in schedulable["msg"]
    verdicts = {finding["code"]: finding["verdict"] for finding in plan["findings"]}
    assert (verdicts["autopilot_cordon"], verdicts["autopilot_stuck"]) == ("blocked", "warning")
    assert lab.audit.writes() == []


def test_with_the_consent_own_pods_move_and_googles_are_left(lab, node):
    first, second = lab.tasks([drain(nodes=[node], allow=["irreversible_cordon"])] * 2).succeeded().results

    assert first.get("moved") == {"Deployment default/web": 1}, first
    assert first["left_to_google"] == [f"kube-system/{lab.pods('kube-dns')[0]['metadata']['name']}"]
    assert node not in lab.nodes_of("web")
    assert (lab.nodes_of("kube-dns"), lab.referee.dark()) == ({node}, [])
    assert [write for write in lab.audit.writes() if write.code == 403 or write.namespace == "kube-system"] == []
    assert (second["changed"], second["stuck"]) == (False, [node])


def test_a_migration_is_refused_even_with_the_consent(lab, gke):
    gke.seed_autopilot("small", 1)

    run = lab.playbook("migrate-pool.yml", gke.migration() | {"nodepool_allow": ["irreversible_cordon"]}).failed()

    assert "is an Autopilot cluster" in run.text
    assert (lab.audit.writes(), gke.writes) == ([], 0)


def test_in_a_standard_cluster_only_autopilots_own_nodes_need_the_consent(lab, gke):
    (standard,), (managed,) = gke.seed_pool("standard", 1), gke.seed_autopilot("managed", 1, whole_cluster=False)
    lab.apply(system.balloon(managed))
    tasks = [
        drain(nodes=[standard, managed]),
        drain(nodes=[standard]),
        drain(nodes=[managed], allow=["irreversible_cordon"]),
        drain(nodes=[standard, managed], state="schedulable"),
    ]

    both, plain, consented, back = lab.tasks(tasks).succeeded().results

    assert "irreversible_cordon" in both["msg"]
    assert (both["changed"], plain["changed"], consented["stuck"]) == (False, True, [managed])
    assert (back["stuck"], lab.cordoned()) == ([managed], {managed})
    assert lab.nodes_of("gke-system-balloon-pod") == {managed}


def test_maintenance_is_refused_since_no_node_would_come_back(lab, gke):
    nodes = gke.seed_autopilot("pool-1", 1)
    options = {"nodes": nodes, "revision": "1", "tasks": "patch_and_reboot", "allow": ["irreversible_cordon"]}

    plan = lab.module("node_maintenance", options, "--check")

    assert "The maintenance is blocked" in plan["msg"]
    assert "a cordon cannot be undone" in plan["msg"]


def test_either_sign_shows_autopilot_and_look_alikes_do_not(lab, gke, connect):
    def detected():
        cluster = Cluster(connect(gke).provider.kube)
        autopilot = Autopilot.detect(cluster) or Autopilot()
        return autopilot.whole_cluster, sum(map(autopilot.manages, cluster.snapshot().nodes))

    lab.machines.add("gk3-not-of-gke")
    assert detected() == (False, 0)
    gke.seed_pool("managed", 1, autopilotConfig={"enabled": True})
    assert detected()[0]
    gke.seed_pool("standard", 1)
    webhook = {"apiVersion": "admissionregistration.k8s.io/v1", "kind": "MutatingWebhookConfiguration"}
    lab.api.create(webhook | {"metadata": {"name": "warden-mutating.config.common-webhooks.networking.gke.io"}})
    assert detected() == (False, 1)
    lab.machines.add(
        "gke-by-label", {"cloud.google.com/gke-nodepool": "a", "cloud.google.com/autopilot-managed-node": "true"}
    )
    assert detected() == (False, 2)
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
