"""What counts as data, and what as left behind: the relatives of the cases that run on a control plane."""

import pytest
from ansible_collections.bluegreen.nodepool.plugins.module_utils._kube import kinds
from ansible_collections.bluegreen.nodepool.plugins.module_utils._kube.objects import Node
from ansible_collections.bluegreen.nodepool.plugins.module_utils._kube.snapshot import Snapshot
from ansible_collections.bluegreen.nodepool.plugins.module_utils._plan.account import account
from ansible_collections.bluegreen.nodepool.plugins.module_utils._plan.model import Removal
from ansible_collections.bluegreen.nodepool.plugins.module_utils._workloads.node_data import host_paths
from ansible_collections.bluegreen.nodepool.plugins.module_utils._workloads.policy import Policy
from lab import manifests
from lab.objects import HOSTNAME, ZONE, merged

BLUE = {"pool": "blue"}
READY = {"conditions": [{"type": "Ready", "status": "True"}]}
KINDS = {
    "Pod": kinds.PODS,
    "Service": kinds.SERVICES,
    "EndpointSlice": kinds.ENDPOINT_SLICES,
    "Job": kinds.JOBS,
    "PersistentVolume": kinds.VOLUMES,
    "PersistentVolumeClaim": kinds.CLAIMS,
    **kinds.EDITABLE,
}


@pytest.mark.parametrize(
    ("path", "mount", "is_data"),
    [
        ("/var/lib/postgresql", {}, True),
        ("/mnt/disks/ssd0", {}, True),
        ("/var/lib/kafka/logs", {}, True),
        ("/tmp/data", {"mountPath": "/var/lib/mysql"}, True),
        ("/", {"subPath": "srv/uploads"}, True),
        ("/dev/nvme1n1", {}, True),
        ("/usr/local/pgsql", {}, True),
        ("/etcd-data", {}, True),
        ("/var/lib/postgresql", {"readOnly": True}, False),
        ("/var/run/docker.sock", {}, False),
        ("/opt/agent/agent.sock", {}, False),
        ("/var/log/shop", {}, False),
        ("/data/logs/shop", {}, False),
        ("/srv/shop", {"mountPath": "/var/log/shop"}, False),
        ("/etc/localtime", {}, False),
        ("/var/lib/kubelet/plugins", {}, False),
        ("/dev/fuse", {}, False),
        ("/tmp", {}, False),
    ],
)
def test_which_host_paths_are_data(path, mount, is_data):
    container = {"volumeMounts": [{"name": "host", "mountPath": path, **mount}]}
    spec = {"volumes": [{"name": "host", "hostPath": {"path": path}}], "initContainers": [container]}
    assert bool(host_paths(spec, {})) == is_data
    assert not host_paths(spec, {"cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes": "a, host"})


def node(name, zone="a", taints=()):
    metadata = {"name": name, "labels": {"pool": name, HOSTNAME: name, ZONE: zone}}
    addresses = [{"type": "InternalIP", "address": f"address-of-{name}"}]
    return Node({"metadata": metadata, "spec": {"taints": list(taints)}, "status": READY | {"addresses": addresses}})


def agent(name, on, ready=True, static=False, **options):
    owner = {"apiVersion": "apps/v1", "kind": "DaemonSet", "name": name, "uid": name, "controller": True}
    own = {"annotations": {"kubernetes.io/config.mirror": "1"}} if static else {"ownerReferences": [owner]}
    identity = {"name": f"{name}-{on}", "uid": f"{name}-{on}", **own}
    return merged(manifests.pod(name, node=on, **options), {"metadata": identity, "status": READY if ready else {}})


def serving(name, *endpoints):
    metadata = {"name": name, "namespace": "default", "labels": {"kubernetes.io/service-name": name}}
    listed = [{"addresses": [item]} | ({} if "address" in item else {"targetRef": {"uid": item}}) for item in endpoints]
    return [manifests.service(name), {"kind": "EndpointSlice", "metadata": metadata, "endpoints": listed}]


def disk(phase="Bound", claim=None, **place):
    spec = {"claimRef": {"namespace": "default", "name": "data-db-0"}, "persistentVolumeReclaimPolicy": "Retain"}
    volume = merged(
        manifests.volume("disk", spec=merged(spec, place.pop("spec", {})), **place), {"status": {"phase": phase}}
    )
    return [volume, *[merged(manifests.claim("data-db-0", volume="disk"), claim or {})] * (phase == "Bound")]


def balancer(key, value):
    return merged(
        manifests.service("front", spec={"type": "LoadBalancer"}), {"metadata": {"annotations": {key: value}}}
    )


IDLE_DB = manifests.statefulset("db", 0, storage="lab")
PORT = {"container": {"ports": [{"containerPort": 443, "hostPort": 443}]}}
AWS = "service.beta.kubernetes.io/aws-load-balancer-target-node-labels"
OCTAVIA = "loadbalancer.openstack.org/node-selector"
OF_A_POD = {"metadata": {"ownerReferences": [{"kind": "Pod", "name": "db-0", "controller": True}]}}
CASES = {
    "an idle Deployment": ([manifests.deployment("a", 0, node_selector=BLUE)], ["left_behind:default/a"]),
    "one pinned to a node": ([manifests.deployment("a", 0, node="blue")], ["left_behind:default/a"]),
    "one that could never run": ([manifests.deployment("a", 0, node_selector={"pool": "gone"})], []),
    "a suspended Job": ([manifests.job("a", node_selector=BLUE, spec={"suspend": True})], ["left_behind:default/a"]),
    "a Pending pod": ([manifests.pod("a", node_selector=BLUE)], ["left_behind:default/a"]),
    "a finished pod": ([merged(manifests.pod("a", node="blue"), {"status": {"phase": "Succeeded"}})], []),
    "a static pod's Service": (
        [agent("a", "blue", static=True), *serving("a", "a-blue")],
        ["left_behind:default/a-blue"],
    ),
    "an agent that is not Ready on green": (
        [manifests.daemonset("a"), agent("a", "blue"), agent("a", "green", False), *serving("a", "a-blue")],
        ["left_behind:default/a"],
    ),
    "an agent that serves on green": (
        [manifests.daemonset("a"), agent("a", "blue"), agent("a", "green"), *serving("a", "a-blue", "a-green")],
        [],
    ),
    "an agent's host port": ([manifests.daemonset("a"), agent("a", "blue", **PORT)], ["left_behind:default/a"]),
    "an agent that nothing needs": ([manifests.daemonset("a"), agent("a", "blue")], []),
    "endpoints by hand": (serving("a", "address-of-blue"), ["left_behind:default/a"]),
    "endpoints by hand, elsewhere too": (serving("a", "address-of-blue", "address-of-a-server"), []),
    "a balancer on blue": ([balancer(AWS, "pool=blue")], ["left_behind:default/front"]),
    "a balancer on any pool": ([balancer(AWS, "pool")], []),
    "Octavia on blue": ([balancer(OCTAVIA, "pool=blue")], ["left_behind:default/front"]),
    "Octavia on blue, with any zone": ([balancer(OCTAVIA, f"{ZONE}=, pool=blue")], ["left_behind:default/front"]),
    "Octavia on any pool": ([balancer(OCTAVIA, "pool=")], []),
    "a balancer that cannot be read": ([balancer(AWS, "pool=(")], ["left_behind:default/front"]),
    "a volume with no workload": (disk(node="blue"), ["local_data:default/data-db-0"]),
    "a retained volume": ([*disk("Released", node="blue"), IDLE_DB], ["local_data:default/db"]),
    "a volume that is being deleted": (
        disk("Released", node="blue", spec={"persistentVolumeReclaimPolicy": "Delete"}),
        [],
    ),
    "a volume that ends with its pod": (disk(claim=OF_A_POD, node="blue"), []),
    "a volume on another node": (disk(node="green"), []),
    "a disk in blue's zone alone": ([*disk(zone="b"), IDLE_DB], ["left_behind:default/db"]),
    "a disk in green's zone": ([*disk(zone="a"), IDLE_DB], []),
}


def consents(objects, green, **more):
    blue = node("blue", zone="b", taints=[{"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}])
    found = {kinds.NODES: [blue, *green]}
    for item in objects:
        found.setdefault(KINDS[item["kind"]], []).append(KINDS[item["kind"]].view(item))
    return [finding.consent for finding in account(Snapshot.of(found), Removal((blue,), **more), Policy())]


@pytest.mark.parametrize("case", CASES)
def test_the_account(case):
    objects, expected = CASES[case]
    assert consents(objects, [node("green")]) == expected


def test_a_taint_strands_too_and_a_pool_that_can_grow_does_not():
    idle, tainted = [manifests.deployment("a", 0)], node("green", taints=[{"key": "gpu", "effect": "NoSchedule"}])
    assert consents(idle, [tainted]) == ["left_behind:default/a"]
    assert consents(idle, [tainted], possible=(node("dormant"),)) == []
