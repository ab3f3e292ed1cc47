from ansible_collections.bluegreen.nodepool.plugins.module_utils._kube import kinds
from ansible_collections.bluegreen.nodepool.plugins.module_utils._kube.objects import ZONE_LABEL, KubeObject, Node, Pod
from ansible_collections.bluegreen.nodepool.plugins.module_utils._kube.snapshot import Snapshot
from ansible_collections.bluegreen.nodepool.plugins.module_utils._maintenance.batches import (
    next_batch,
    waiting_findings,
)
from ansible_collections.bluegreen.nodepool.plugins.module_utils._workloads.policy import Policy

POLICY = Policy(nodes_return=True)
CONTROL_PLANE = {"node-role.kubernetes.io/control-plane": ""}


def node(name, **labels):
    return Node({"metadata": {"name": name, "labels": {ZONE_LABEL: name[0], **labels}}})


def with_local_pods(*nodes):
    """One pod of one StatefulSet on each of these nodes, with a local volume."""
    owner = {"apiVersion": "apps/v1", "kind": "StatefulSet", "name": "db", "controller": True}
    pods = [
        Pod(
            {
                "metadata": {"name": f"db-{number}", "namespace": "shop", "ownerReferences": [owner]},
                "spec": {"nodeName": name, "volumes": [{"persistentVolumeClaim": {"claimName": "data"}}]},
                "status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]},
            }
        )
        for number, name in enumerate(nodes)
    ]
    claim = KubeObject({"metadata": {"name": "data", "namespace": "shop"}, "spec": {"volumeName": "disk"}})
    volume = KubeObject({"metadata": {"name": "disk"}, "spec": {"local": {}}})
    return Snapshot.of({kinds.PODS: pods, kinds.CLAIMS: [claim], kinds.VOLUMES: [volume]})


def batch(nodes, most=10, room=10, pods=()):
    return next_batch(with_local_pods(*pods), nodes, most, POLICY, lambda names: len(names) <= room)


def test_a_batch_keeps_to_one_zone_its_size_and_the_spare_room():
    nodes = [node(name) for name in ("b1", "a3", "a1", "a2")]

    assert batch(nodes) == ["a1", "a2", "a3"]
    assert batch(nodes, most=2) == batch(nodes, room=2) == ["a1", "a2"]
    assert batch(nodes, room=0) == ["a1"]


def test_the_control_plane_goes_last_and_one_at_a_time():
    masters = [node("a1", **CONTROL_PLANE), node("a2", **CONTROL_PLANE)]

    assert batch([*masters, node("a3")]) == ["a3"]
    assert batch(masters) == ["a1"]


def test_two_pods_that_wait_for_their_nodes_are_never_down_together():
    assert batch([node("a1"), node("a2"), node("a3")], pods=["a1", "a2"]) == ["a1", "a3"]
    assert not list(waiting_findings(with_local_pods("a1", "a2"), node("a1"), POLICY))
    (finding,) = waiting_findings(with_local_pods("a1", "a1", "a2"), node("a1"), POLICY)
    assert (finding.verdict, finding.subject) == ("blocked", "StatefulSet shop/db")
