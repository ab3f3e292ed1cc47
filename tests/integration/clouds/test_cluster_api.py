"""Cluster API's own traps, in this process. With LAB_CAPI_MANAGER they run on the real manager."""

import json

import pytest
from ansible_collections.bluegreen.nodepool.plugins.module_utils._errors import InputError, NodePoolError
from ansible_collections.bluegreen.nodepool.plugins.module_utils._kube.objects import TYPE_LABEL
from ansible_collections.bluegreen.nodepool.plugins.module_utils._providers.base import Done, Intent
from ansible_collections.bluegreen.nodepool.plugins.plugin_utils._discovery import discover
from lab.objects import is_terminating
from lab.standins.cluster_api import resources
from lab.standins.cluster_api.controllers import name_of
from lab.standins.cluster_api.resources import CLUSTER, DELETE_MACHINE, DEPLOYMENT_NAME, MAX_SIZE, MIN_SIZE, NAMESPACE

slow = pytest.mark.slow
SHAPES = [
    pytest.param("v1beta2", False, id="v1beta2"),
    pytest.param("v1beta1", False, id="v1beta1", marks=slow),
    pytest.param("v1beta2", True, id="v1beta2-class"),
    pytest.param("v1beta1", True, id="v1beta1-class", marks=slow),
]
TEAM = "node.cluster.x-k8s.io/team"


def stays_waiting(capi, run, words, *step):
    writes = capi.writes
    capi.lab.wait_for(lambda: words in run.step(*step).reason, lambda: f"{words}: {run.last_step}", 30)
    assert capi.writes == writes


def mark(capi, node, value):
    capi.patch("Machine", capi.machine_of(node), {"metadata": {"annotations": {DELETE_MACHINE: value}}})


@pytest.mark.parametrize(("version", "topology"), SHAPES)
def test_an_autoscaled_pool_is_copied_frozen_shrunk_and_deleted(lab, start, connect, version, topology):
    capi = start(
        "cluster_api", 2, {"autoscaling": (1, 3), "labels": {TEAM: "shop"}}, version=version, topology=topology
    )
    run, blue = connect(capi), capi.pools()["small"]
    assert run.review(machine_type=capi.large) == {}
    wanted = run.design("large", "small", machine_type=capi.large)
    predicted = run.provider.predict_nodes(wanted, run.pools()["small"])

    run.finish("create", wanted)

    green = run.pools()["large"]
    assert run.provider.changes(green, wanted) == []
    assert (green.machine_type, len(green.nodes), green.min_size, green.max_size) == (capi.large, 2, 1, 3)
    assert {(node.labels[TEAM], node.labels[TYPE_LABEL]) for node in predicted} == {("shop", capi.large)}
    lab.wait_for(lambda: all(node.labels.get(TEAM) for node in run.pools()["large"].nodes), "its labels")
    assert "in-the-bootstrap-template" not in json.dumps(green.spec)
    selector = capi.objects("MachineDeployment", "large")[0]["spec"]["selector"]["matchLabels"]
    assert not any(selector.items() <= item["metadata"]["labels"].items() for item in capi.objects("Machine", "small"))

    for scaling in (None, green.scaling, None):
        run.finish("set_scaling", green, scaling)
        run.finish("create", wanted)
        assert (capi.pools()["large"].autoscaling, capi.pools()["large"].size) == (bool(scaling), 2)

    victim, survivor = (node.name for node in green.nodes)
    run.finish("remove_nodes", "large", [victim])
    assert (capi.pools()["large"].size, capi.pools()["large"].nodes) == (1, [survivor])

    changed = run.design("large", size=2, spec={"metadata": {"labels": {"cost": 7}}})
    assert run.provider.review(Intent(run.pools(), changed)) == []
    run.finish("update", changed)
    assert run.provider.changes(run.pools()["large"], changed) == []
    assert survivor in capi.pools()["large"].nodes

    run.finish("delete", "large")
    assert capi.pools() == {"small": blue}
    assert sorted(map(name_of, lab.api.list("nodes"))) == blue.nodes
    assert topology or list(map(name_of, capi.objects("LabMachineTemplate"))) == ["small"]


def test_nothing_is_removed_while_another_machine_could_go_instead(lab, start, connect):
    capi = start("cluster_api", 3)
    run, (victim, marked, other) = connect(capi), capi.pools()["small"].nodes
    removal = ("remove_nodes", "small", [victim])

    mark(capi, marked, "")
    stays_waiting(capi, run, "might go instead", *removal)
    assert [item.code for item in run.provider.review(Intent(run.pools(), run.design("small", size=2)))] == [
        "marked_machine"
    ]
    mark(capi, marked, "bluegreen.nodepool")  # as a run that was cancelled leaves it

    capi.patch("Cluster", CLUSTER, {"spec": {"paused": True}})
    stays_waiting(capi, run, "Cluster shop is paused", *removal)
    stays_waiting(capi, run, "Cluster shop is paused", "delete", "small")
    assert "paused" in run.review()
    capi.patch("Cluster", CLUSTER, {"spec": {"paused": False}})

    capi.cloud.holds_deletions = True
    capi.api.delete("Machine", capi.machine_of(other), NAMESPACE)
    stays_waiting(capi, run, "is being deleted", *removal)
    capi.cloud.holds_deletions = False
    lab.wait_for(lambda: len(nodes := capi.pools()["small"].nodes) == 3 and other not in nodes, "a replacement")

    capi.cloud.holds_deletions = True
    lab.wait_for(lambda: run.step(*removal) and any(map(is_terminating, capi.objects("Machine"))), "the removal")
    stays_waiting(capi, connect(capi), "is removing", *removal)  # A second run does not lower the size again.
    capi.cloud.holds_deletions = False
    run.finish(*removal)

    assert capi.pools()["small"].size == 2
    assert {name for name, _ in lab.machines.ended} == {victim, other}
    assert not any(DELETE_MACHINE in item["metadata"].get("annotations", {}) for item in capi.objects("Machine"))


def test_machines_that_never_came_go_first_and_a_rollout_stops_a_shrink(lab, start, connect):
    capi = start("cluster_api", 2)
    run, nodes = connect(capi), capi.pools()["small"].nodes
    capi.cloud.out_of_stock.add(capi.small)
    grown = run.design("small", size=3)
    lab.wait_for(lambda: run.step("update", grown) and len(capi.objects("Machine")) == 3, "a third Machine")
    assert capi.is_real or lab.wait_for(lambda: "no capacity" in run.step("update", grown).reason, "the cause")
    assert run.pools()["small"].machines == 2
    lab.machines.add("just-joined")
    assert run.pools()["small"].machines == 3  # It has no provider ID yet, and may be that Machine's.
    lab.machines.remove("just-joined")

    with pytest.raises(NodePoolError, match="was not shrunk"):
        run.step("update", run.design("small", size=1))
    run.finish("update", run.design("small", size=2))
    assert (capi.pools()["small"].nodes, lab.machines.ended) == (nodes, [("just-joined", [])])

    capi.patch("MachineDeployment", "small", {"spec": {"template": {"spec": {"failureDomain": "zone-b"}}}})
    lab.wait_for(lambda: sum(bool(item["spec"]["replicas"]) for item in capi.objects("MachineSet")) == 2, "a rollout")
    stays_waiting(capi, run, "in a rollout", "remove_nodes", "small", nodes[:1])
    with pytest.raises(InputError, match="in a rollout"):
        run.provider.choose_victims(run.pools()["small"], run.design("small", size=1))


def test_the_plan_knows_what_would_be_refused_or_held_back(lab, start, connect):
    capi = start("cluster_api", 1, {"metadata": {"annotations": {"meta.helm.sh/release-name": "shop"}}})
    run, nodes = connect(capi), capi.pools()["small"].nodes
    others = json.loads(json.dumps(capi.objects("MachineDeployment")[0]["spec"]).replace(f'"{CLUSTER}"', '"other"'))
    capi.create("MachineDeployment", "taken", others)
    capi.create("MachineDrainRule", "last", {"drain": {"behavior": "Skip"}})
    selector = {"matchLabels": {DEPLOYMENT_NAME: "small"}}
    capi.create("MachineHealthCheck", "workers", {"clusterName": CLUSTER, "selector": selector})
    older = "v1.{}.0".format(int(resources.VERSION.split(".")[1]) - 1)
    missing = {"template": {"spec": {"bootstrap": {"configRef": {"name": "none"}}}}}
    writes, usual = capi.writes, run.review()

    def further(*names, **request):
        return {code: item.verdict for code, item in run.review(*names, **request).items() if code not in usual}

    assert {code: item.verdict for code, item in usual.items()} == dict.fromkeys(
        ("drain_rules", "owned_elsewhere", "no_health_check"), "warning"
    )
    assert further("taken") == {"name_taken": "blocked"}
    assert further(version=older) == {"version_skew": "blocked", "same_image": "warning"}
    assert further(spec=missing) == {"no_template": "blocked"}
    typo = run.review(spec={"infrastructure": {"template": {"spec": {"diskGB": 5}}}})["pool_refused"]
    assert "diskGB" in typo.cause
    assert discover(run.provider.kube, all_nodes=True)["provider"] == "cluster_api"
    assert [(node["node"], node["pool"]) for node in discover(run.provider.kube, True)["nodes"]] == [
        (nodes[0], "small")
    ]
    assert "control plane" in run.provider.why_not_a_pool("plane")
    for words, settings in {
        "Did you mean shop": {"cluster": "shoq"},
        "needs management_kubeconfig": {"management_context": "a"},
    }.items():
        with pytest.raises(InputError, match=words):
            connect(capi, **settings).pools()
    assert capi.writes == writes

    held = run.design("large", "small", version=older)
    lab.wait_for(lambda: "KubeadmVersionSkew" in run.step("create", held).reason, lambda: f"the cause: {run.last_step}")

    # It has a pool and no machine, and these Nodes are not its.
    capi.create("Cluster", "other", capi.objects("Cluster")[0]["spec"] | {"paused": True})
    with pytest.raises(InputError, match="are not those of Cluster fleet/other"):
        connect(capi, cluster="other").pools()


def test_a_topology_never_loses_a_machine_or_an_entry_by_our_write(lab, start, connect):
    capi = start("cluster_api", 2, {"autoscaling": (1, 3)}, topology=True)
    run, nodes = connect(capi), capi.pools()["small"].nodes
    assert "Name its entry, small" in run.provider.why_not_a_pool(name_of(capi.objects("MachineDeployment")[0]))

    run.finish("set_scaling", run.pools()["small"], None)
    run.finish("set_scaling", run.pools()["small"], {MIN_SIZE: "0", MAX_SIZE: "1"})
    lab.wait_for(lambda: capi.pools()["small"].autoscaling, "the bounds")
    assert (capi.pools()["small"].size, capi.pools()["small"].nodes, run.pools()["small"].max_size) == (2, nodes, 2)

    send = run.provider.kube.request

    def overtaken(method, *arguments, **options):
        if method == "PATCH" and len(capi.entries()) == 1:
            capi.seed_pool("theirs", 0)
        return send(method, *arguments, **options)

    run.provider.kube.request = overtaken
    run.create(size=0)
    del run.provider.kube.request
    assert [entry["name"] for entry in capi.entries()] == ["small", "theirs", "large"]

    decoyed = connect(capi, machine_type_variable="bastionType")
    with pytest.raises(InputError, match=f"the machine type {capi.small}, not {capi.large}"):
        decoyed.create("wrong", machine_type=capi.large, size=0)

    capi.patch("Cluster", CLUSTER, {"metadata": {"labels": {"kustomize.toolkit.fluxcd.io/name": "fleet"}}})
    assert run.review("next")["owned_elsewhere"].verdict == "blocked"
    for name in ("wrong", "large", "theirs"):
        run.finish("delete", name)
    (worker,) = capi.objects("ClusterClass")[0]["spec"]["workers"]["machineDeployments"]
    worker["metadata"] = {"annotations": {MIN_SIZE: "1", MAX_SIZE: "5"}}
    capi.patch("ClusterClass", resources.CLASS, {"spec": {"workers": {"machineDeployments": [worker]}}})
    assert "class_autoscaling" in run.review("next")


def test_a_template_in_other_use_stays_and_a_stale_node_is_named(lab, start, connect):
    capi = start("cluster_api", 1)
    run = connect(capi)
    run.create(machine_type=capi.large, size=0)
    reference = capi.objects("MachineDeployment", "large")[0]["spec"]["template"]["spec"]["infrastructureRef"]
    capi.seed_pool("theirs", 0, spec={"template": {"spec": {"infrastructureRef": reference}}})

    run.finish("delete", "large")

    assert reference["name"] in map(name_of, capi.objects("LabMachineTemplate"))
    lab.machines.add("stale", provider_id="lab:///stale", ready=False)
    assert run.step("machines_gone", ["lab:///stale"]) == Done()
    assert "stale have outlived" in run.run.warnings[0]
