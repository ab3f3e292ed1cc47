"""Workloads in states that the property test's healthy ones never reach, each beside its near miss."""

from ansible_collections.bluegreen.nodepool.plugins.module_utils._drain.decide import decide
from ansible_collections.bluegreen.nodepool.plugins.module_utils._drain.memory import Memory
from ansible_collections.bluegreen.nodepool.plugins.module_utils._drain.moves import Action
from ansible_collections.bluegreen.nodepool.plugins.module_utils._findings import Consents
from ansible_collections.bluegreen.nodepool.plugins.module_utils._kube import kinds
from ansible_collections.bluegreen.nodepool.plugins.module_utils._kube.objects import Controller, Node, Pod
from ansible_collections.bluegreen.nodepool.plugins.module_utils._kube.snapshot import Snapshot
from ansible_collections.bluegreen.nodepool.plugins.module_utils._workloads.policy import Policy

NOW = 1_800_000_000.0
SERVES, BROKEN, LEAVES = ("green", True), ("green", False), ("blue", True)


def status(ready):
    return {"phase": "Running", "conditions": [{"type": "Ready", "status": str(ready)}]}


def decision_for(pods, *, replicas=None, management="Parallel", allow=()):
    """The pods that are evicted, and the reasons to wait. `pods` are those of one StatefulSet, by ordinal."""
    owner = {"apiVersion": "apps/v1", "kind": "StatefulSet", "name": "db", "uid": "db", "controller": True}
    spec = {"replicas": replicas or len(pods), "podManagementPolicy": management}
    snapshot = Snapshot.of(
        {
            kinds.NODES: [Node({"metadata": {"name": name}, "status": status(True)}) for name in ("blue", "green")],
            kinds.STATEFUL_SETS: [
                Controller({"metadata": {"name": "db", "namespace": "ns", "uid": "db"}, "spec": spec})
            ],
            kinds.PODS: [
                Pod(
                    {
                        "metadata": {"name": f"db-{n}", "namespace": "ns", "uid": str(n), "ownerReferences": [owner]},
                        "spec": {"nodeName": node},
                        "status": status(ready),
                    }
                )
                for n, (node, ready) in enumerate(pods)
            ],
        }
    )
    memory = Memory()
    memory.observe(snapshot, {"blue"}, NOW)
    decision = decide(snapshot, {"blue"}, Policy(Consents.parse(list(allow))), memory, NOW)
    evicted = [move.pod.name for move in decision.moves if move.action is Action.EVICT]
    return evicted, [wait.reason for wait in decision.waits if wait.pods]


def test_the_last_serving_pod_goes_only_with_consent():
    reason = "ns/db-1 is the last serving pod of StatefulSet ns/db (consent: downtime:ns/db)"

    assert decision_for([BROKEN, LEAVES]) == ([], [reason])
    assert decision_for([BROKEN, LEAVES], allow=["downtime:ns/db"]) == (["db-1"], [])


def test_a_pod_stays_that_its_ordered_set_would_not_recreate():
    reason = "StatefulSet ns/db would not recreate db-2 while db-0 is not Ready"

    assert decision_for([BROKEN, SERVES, LEAVES], management="OrderedReady") == ([], [reason])
    assert decision_for([BROKEN, SERVES, LEAVES]) == (["db-2"], [])
    assert decision_for([LEAVES, SERVES, BROKEN], management="OrderedReady") == (["db-0"], [])


def test_pods_that_a_scale_down_is_about_to_delete_do_not_count():
    assert decision_for([LEAVES, SERVES, SERVES], replicas=2) == ([], ["StatefulSet ns/db is scaling down"])
    assert decision_for([LEAVES, SERVES, SERVES]) == (["db-0"], [])
