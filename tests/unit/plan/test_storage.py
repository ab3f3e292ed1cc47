"""Longhorn's replicas and Rook's OSDs, in the account of what ends with a machine."""

import pytest
from ansible_collections.bluegreen.nodepool.plugins.module_utils._findings import Consents, consents_needed
from ansible_collections.bluegreen.nodepool.plugins.module_utils._kube import kinds
from ansible_collections.bluegreen.nodepool.plugins.module_utils._kube.objects import Node
from ansible_collections.bluegreen.nodepool.plugins.module_utils._kube.snapshot import Snapshot
from ansible_collections.bluegreen.nodepool.plugins.module_utils._plan.model import Removal
from ansible_collections.bluegreen.nodepool.plugins.module_utils._plan.storage import STORAGE_KINDS, storage_findings
from lab import longhorn
from lab.longhorn import host, replica, volume
from lab.objects import HOSTNAME, merged
from lab.rook import ceph_cluster, osd

KINDS = dict(zip(("Replica", "Volume", "Node", "Setting", "CephCluster"), STORAGE_KINDS, strict=True)) | kinds.EDITABLE
LOST, COPIED, LAST, UNKNOWN = "local_data", "replicas_copied", "last_replica", "storage_unknown"
FAILED = {"failedAt": "2026-01-01T00:00:00Z"}


def node(name):
    status = {"conditions": [{"type": "Ready", "status": "Unknown" if name == "dead" else "True"}]}
    return Node({"metadata": {"name": name, "labels": {HOSTNAME: f"host-{name}"}}, "status": status})


def findings(objects, machines_end=True, before_drain=False, unreadable=None, allow=(), expected=()):
    found = {kinds.NODES: {name: node(name) for name in ("blue-1", "blue-2", "a", "b", "dead")}}
    for item in (host("a"), host("b"), host("dead"), *objects):
        view = KINDS[item["kind"]].view(item)
        found.setdefault(KINDS[item["kind"]], {})[view.key] = view
    removal = Removal((node("blue-1"), node("blue-2")), tuple(map(node, expected)))
    snapshot = Snapshot(found, unreadable)
    return list(storage_findings(snapshot, removal, Consents.parse(allow), machines_end, before_drain))


def codes(*arguments, **options):
    return [item.code for item in findings(*arguments, **options)]


def db(wanted, *nodes, **options):
    return [volume("db", wanted, **options), *(replica("db", name) for name in nodes)]


def setting(name, value):
    return longhorn.resource("settings", name, {}) | {"value": value}


# What is found by the plan of a removal, by its last look, and by the plan of a drain that keeps the machines.
LONGHORN = {
    "all replicas on blue": (db(2, "blue-1", "blue-2"), [COPIED], [LOST], [COPIED]),
    "one of two": (db(2, "blue-1", "a"), [COPIED], [LOST], []),
    "none": (db(2, "a", "b"), [], [], []),
    "a spare one": (db(2, "blue-1", "a", "b"), [], [], []),
    "too few nodes stay": (db(3, "blue-1", "blue-2", "a"), [LOST, COPIED], [LOST], []),
    "but they may be shared": (db(3, "blue-1", "a", replicaSoftAntiAffinity="enabled"), [COPIED], [LOST], []),
    "a twin that is being rebuilt": ([*db(1, "blue-1"), replica("db", "a", False)], [COPIED], [LOST], [COPIED]),
    "a twin that has failed": ([*db(1, "blue-1"), replica("db", "a", **FAILED)], [COPIED], [LOST], [COPIED]),
    "a twin on a dead node": (db(1, "blue-1", "dead"), [COPIED], [LOST], [COPIED]),
    "only a failed one, to salvage": ([*db(1), replica("db", "blue-1", **FAILED)], [LOST], [LOST], []),
    "one that was never used": ([*db(1), replica("db", "blue-1", False)], [], [], []),
    "a volume that is not listed": ([replica("db", "blue-1")], [COPIED], [LOST], [COPIED]),
    "a strictly local one": (db(1, "blue-1", dataLocality="strict-local"), [LOST, LAST], [LOST], [LAST]),
    "a tag that no node has": (db(1, "blue-1", nodeSelector=["ssd"]), [LOST, LAST], [LOST], [LAST]),
    "nodes with no disk": ([*db(1, "blue-1"), host("a", disks={}), host("b", disks={})], [LOST, LAST], [LOST], [LAST]),
    "a detached one that the policy lets stop": (
        [*db(1, "blue-1", state="detached"), setting("node-drain-policy", "allow-if-replica-is-stopped")],
        [COPIED],
        [LOST],
        [],
    ),
    "a replica of another shape": ([longhorn.resource("replicas", "r", {"node": "a"})], *[[UNKNOWN]] * 3),
    "a volume of another shape": (db("two", "a"), *[[UNKNOWN]] * 3),
}


@pytest.mark.parametrize("case", LONGHORN)
def test_longhorn(case):
    objects, *expected = LONGHORN[case]
    assert [codes(objects, True, True), codes(objects, True, False), codes(objects, False, True)] == expected


def test_a_node_that_is_yet_to_come_counts_if_longhorns_manager_will_run_on_it():
    def plan(**options):
        return codes([*db(3, "blue-1", "a", "b"), longhorn.manager(**options)], before_drain=True, expected=["new"])

    assert (plan(), plan(node_selector={"storage": "yes"})) == ([COPIED], [LOST])


PORTABLE = {"storageClassDeviceSets": [{"portable": True}]}
ROOK = {
    "an OSD on blue": ([osd(0, "host-blue-1")], [LOST]),
    "one that is scaled down": ([merged(osd(0, "host-blue-1"), {"spec": {"replicas": 0}})], [LOST]),
    "one elsewhere": ([osd(0, "host-a"), ceph_cluster()], []),
    "a portable one": ([osd(0)], []),
    "recovery after a purge": ([ceph_cluster("HEALTH_WARN", "PG_DEGRADED")], [LOST]),
    "a warning about something else": ([ceph_cluster("HEALTH_WARN", "RECENT_CRASH")], []),
    "a warning that does not say": ([ceph_cluster("HEALTH_WARN")], [LOST]),
    "recovery on portable claims": ([ceph_cluster("HEALTH_WARN", "PG_DEGRADED", storage=PORTABLE)], []),
    "an external cluster": ([ceph_cluster("HEALTH_ERR", external={"enable": True})], []),
    "a status of another shape": ([ceph_cluster() | {"status": {"ceph": "fine"}}], [UNKNOWN]),
}


@pytest.mark.parametrize("case", ROOK)
def test_rook(case):
    objects, expected = ROOK[case]
    assert codes(objects) == codes(objects, before_drain=True) == expected
    assert codes(objects, machines_end=False, before_drain=True) == []


@pytest.mark.parametrize("kind", STORAGE_KINDS, ids=lambda kind: kind.plural)
def test_what_may_not_be_read_blocks_and_no_consent_is_offered_for_pasting(kind):
    (finding,) = findings([], unreadable={kind: f"this user may not list {kind.name}"})

    assert (finding.verdict, finding.code, consents_needed([finding])) == ("blocked", UNKNOWN, [])
    assert kind.name in finding.cause
    consent = finding.remedy.rstrip(".").split()[-1]
    assert [item.verdict for item in findings([], unreadable={kind: "no"}, allow=[consent])] == ["warning"]
