"""The decision for Rollouts, pods behind a gate and Rook's pods, in states that the lab passes through too quickly."""

import pytest
from ansible_collections.bluegreen.nodepool.plugins.module_utils._drain.decide import decide
from ansible_collections.bluegreen.nodepool.plugins.module_utils._drain.memory import Memory
from ansible_collections.bluegreen.nodepool.plugins.module_utils._drain.moves import Action
from ansible_collections.bluegreen.nodepool.plugins.module_utils._drain.status import WorkloadStatus
from ansible_collections.bluegreen.nodepool.plugins.module_utils._kube import kinds
from ansible_collections.bluegreen.nodepool.plugins.module_utils._kube.objects import Node, Pod
from ansible_collections.bluegreen.nodepool.plugins.module_utils._kube.snapshot import Snapshot
from ansible_collections.bluegreen.nodepool.plugins.module_utils._plan.neighbours import neighbour_findings
from ansible_collections.bluegreen.nodepool.plugins.module_utils._workloads.classify import (
    classify_all,
    waits_for_its_node,
)
from ansible_collections.bluegreen.nodepool.plugins.module_utils._workloads.foreign_policies import ForeignPolicies
from ansible_collections.bluegreen.nodepool.plugins.module_utils._workloads.node_data import data_on_node
from ansible_collections.bluegreen.nodepool.plugins.module_utils._workloads.policy import Policy
from lab import rook
from lab.objects import merged
from lab.rollouts import HASH, replica_set, rollout

NOW = 1_800_000_000.0
READY = {"conditions": [{"type": "Ready", "status": "True"}]}
NODES = {name: Node({"metadata": {"name": name}, "status": READY}) for name in ("blue", "green")}


def pod_of(owner, name, node, ready=True):
    reference = {"apiVersion": "apps/v1", "kind": owner["kind"], "name": owner["metadata"]["name"], "controller": True}
    identity = {"name": name, "uid": name, "ownerReferences": [reference | {"uid": reference["name"]}]}
    place = {"metadata": identity | {"namespace": "default"}, "spec": {"nodeName": node}}
    return Pod(merged(owner["spec"]["template"], place) | {"status": {**READY} if ready else {}})


def cluster(revisions, status=None, unreadable=None, **options):
    """`revisions` has the nodes of each one's pods; a pod on `green?` is not Ready."""
    status = {"phase": "Paused", "observedGeneration": "10", **(status or {})}
    web = merged(rollout("web", **options), {"metadata": {"uid": "web", "generation": 10}, "status": status})
    found = {kinds.NODES: NODES, kinds.ROLLOUTS: {"default/web": kinds.ROLLOUTS.view(web)}, kinds.PODS: {}}
    for revision, nodes in revisions.items():
        own = {"metadata": {"namespace": "default", "uid": f"web-{revision}"}}
        owner = kinds.REPLICA_SETS.view(merged(replica_set(web, revision, len(nodes)), own))
        found.setdefault(kinds.REPLICA_SETS, {})[owner.key] = owner
        pods = (pod_of(owner.raw, f"{revision}{n}", node.rstrip("?"), "?" not in node) for n, node in enumerate(nodes))
        found[kinds.PODS] |= {pod.key: pod for pod in pods}
    return Snapshot(found, unreadable)


def actions(snapshot):
    memory = Memory()
    memory.observe(snapshot, {"blue"}, NOW)
    return [move.action for move in decide(snapshot, {"blue"}, Policy(), memory, NOW).moves]


TWO = {"old": ["blue"] * 8, "new": ["blue"] * 2}
NO_SURGE = {"strategy": {"canary": {"maxSurge": 0}}}
CASES = {
    "one revision surges by a quarter": (cluster({"old": ["blue"] * 8}), [Action.DETACH] * 2),
    "and does so though it lacks a pod": (cluster({"old": ["blue"]}, {"phase": "Progressing"}), [Action.DETACH]),
    "a paused release surges by one": (cluster(TWO), [Action.DETACH]),
    "a release that goes on is waited for": (cluster(TWO, {"phase": "Progressing"}), []),
    "and so is an edit": (cluster(TWO, {"observedGeneration": "9"}), []),
    "an old controller's generation is a hash": (cluster(TWO, {"observedGeneration": "5f7c"}), [Action.DETACH]),
    "an unknown phase": (cluster(TWO, {"phase": "Fine"}), [Action.EVICT]),
    "a revision's last serving pod": (cluster({"old": ["blue", "green?"], "new": ["green"] * 2}, **NO_SURGE), []),
}


@pytest.mark.parametrize("case", CASES)
def test_a_rollouts_first_moves(case):
    snapshot, expected = CASES[case]
    assert actions(snapshot) == expected


def test_a_pod_keeps_the_hash_that_a_meshes_subset_selects():
    def label(*policies):
        foreign = ForeignPolicies.of(policies)
        return classify_all(cluster(TWO), {"blue"}, Policy(foreign=foreign), NOW)[0].label

    assert (label(), label({"spec": {"subsets": [{"labels": {HASH: "new"}}]}})) == (HASH, "app")


def test_what_may_not_be_read_is_named():
    snapshot = cluster(TWO, unreadable={kind: kind.name for kind in (kinds.ROLLOUTS, kinds.TARGET_BINDINGS)})

    findings = neighbour_findings(snapshot, classify_all(snapshot, {"blue"}, Policy(), NOW))

    assert actions(snapshot) == [Action.EVICT]
    assert [(item.verdict, item.cause.split()[-1]) for item in findings] == [
        ("warning", "targetgroupbindings.elbv2.k8s.aws."),
        ("warning", "rollouts.argoproj.io."),
    ]


@pytest.mark.parametrize(
    ("reason", "age", "counts"),
    [("LoadBalancerNegReady", 0, True), ("LoadBalancerNegTimeout", 0, False), ("LoadBalancerNegTimeout", 900, True)],
)
def test_a_gate_that_times_out_during_the_drain_does_not_count(reason, age, counts):
    snapshot, gate = cluster({"old": ["blue", "green"]}), "cloud.google.com/load-balancer-neg-ready"
    pod, memory = snapshot.get(kinds.PODS, "default/old1"), Memory()
    pod.spec["readinessGates"] = [{"conditionType": gate}]
    pod.status["conditions"], pod.ready_since = [{"type": gate, "status": "True", "reason": reason}], NOW - age
    memory.observe(snapshot, {"blue"}, NOW)

    (item,) = classify_all(snapshot, {"blue"}, Policy(), NOW)

    assert (pod.uid in WorkloadStatus(item, snapshot, memory, NOW + 600).available) == counts


@pytest.mark.parametrize("host", ["blue", None])
def test_only_an_osd_that_is_tied_to_its_node_has_data_there_and_waits_for_it(host):
    pod = pod_of(rook.osd(0, host), "osd", "blue")
    snapshot = Snapshot.of({kinds.PODS: [pod]})
    (workload,) = snapshot.workloads.values()

    assert bool(data_on_node(pod, workload, snapshot)) == bool(host)
    assert waits_for_its_node(pod, snapshot, Policy(nodes_return=True)) == bool(host)
