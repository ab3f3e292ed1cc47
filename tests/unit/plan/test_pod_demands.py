"""What a pod needs beyond its plain requests: its scheduler, its size after a resize, its disks, a started node."""

from dataclasses import replace

import pytest
from ansible_collections.bluegreen.nodepool.plugins.module_utils._kube import kinds
from ansible_collections.bluegreen.nodepool.plugins.module_utils._kube.objects import (
    TYPE_LABEL,
    KubeObject,
    Node,
    Pod,
    Service,
)
from ansible_collections.bluegreen.nodepool.plugins.module_utils._providers import prediction
from ansible_collections.bluegreen.nodepool.plugins.module_utils._providers.base import Pool
from hand_made_plans import READY, codes, node, plan_for
from lab import manifests
from lab.objects import merged

CLAIMED = {"resourceClaims": [{"name": "gpu"}]}


@pytest.mark.parametrize(
    ("pod_spec", "too_large", "small"),
    [
        ({"schedulerName": "gke.io/optimize-utilization-scheduler"}, {"!resources"}, set()),
        (CLAIMED, {"!resources"}, {"fit_unknown"}),
        ({"schedulingGates": [{"name": "queue"}]}, {"!resources"}, {"fit_unknown"}),
        ({"schedulerName": "volcano"} | CLAIMED, {"fit_unknown"}, {"fit_unknown"}),
    ],
)
def test_only_a_scheduler_that_is_not_known_undoes_a_lack_of_room(pod_spec, too_large, small):
    for cpu, expected in (("3", too_large), ("1", small)):
        assert (
            codes(plan_for([manifests.deployment("web", cpu=cpu, pod_spec=pod_spec)], [node("green-1", "2")]))
            == expected
        )


@pytest.mark.parametrize(
    ("metadata", "expected"),
    [
        ({"generation": 2}, {"!resources"}),
        ({"generation": 1}, set()),  # admission made it so, and will again
        ({"generation": 2, "annotations": {"vpaObservedContainers": "main"}}, set()),
    ],
)
def test_a_pod_that_was_resized_comes_back_at_its_templates_size(metadata, expected):
    resized = {"metadata": metadata, "spec": {"containers": manifests.pod("web", cpu="1")["spec"]["containers"]}}
    web = merged(manifests.deployment("web", cpu="3"), {"status": {"observedGeneration": 1}})
    web["metadata"]["annotations"] = {"deployment.kubernetes.io/revision": "1"}

    assert codes(plan_for([web], [node("green-1", "2")], pod=resized)) == expected


@pytest.mark.parametrize("status", [{"resources": {"requests": {"cpu": "2"}}}, {"allocatedResources": {"cpu": "2"}}])
def test_a_pod_that_stays_holds_its_room_until_the_kubelet_has_shrunk_it(status):
    def staying(status):
        raw = manifests.pod("other", node="green-1", cpu="100m")
        return {kinds.PODS: [Pod(raw | {"status": READY | {"containerStatuses": [{"name": "main", **status}]}})]}

    web, green = manifests.deployment("web", cpu="1"), [node("green-1", "2")]
    assert codes(plan_for([web], green, extra=staying({}))) == set()
    assert codes(plan_for([web], green, extra=staying(status))) == {"!resources"}


@pytest.mark.parametrize(
    ("metadata", "manager"),
    [
        ({"annotations": {"configmanagement.gke.io/managed": "enabled"}}, "Config Sync"),
        ({"labels": {"addonmanager.kubernetes.io/mode": "Reconcile"}}, "The add-on manager"),
        ({"annotations": {"configmanagement.gke.io/managed": "disabled"}}, None),
        ({"labels": {"addonmanager.kubernetes.io/mode": "EnsureExists"}}, None),
    ],
)
def test_a_pin_is_not_edited_where_that_would_be_reverted(metadata, manager):
    web = merged(manifests.deployment("web", 2, node_selector={"pool": "blue"}), {"metadata": metadata})

    plan = plan_for([web], [node("green-1")], repin=True)

    assert (codes(plan), len(plan.repins)) == (({"!pinned"}, 0) if manager else ({"repinned"}, 1))
    assert all(f"{manager} would revert" in finding.remedy for finding in plan.blockers)


@pytest.mark.parametrize(("mode", "quiet"), [("Reconcile", True), ("EnsureExists", False)])
def test_nobody_is_told_to_mend_what_the_add_on_manager_would_revert(mode, quiet):
    web = manifests.deployment("web", probe=False)
    web["metadata"]["labels"]["addonmanager.kubernetes.io/mode"] = mode

    plan = plan_for([web], [node("green-1")], extra={kinds.SERVICES: [Service(manifests.service("web"))]})

    assert [(item.code, item.quiet) for item in plan.findings] == [("no_readiness_probe", quiet)]


def tainted(item, *keys):
    return Node(item.raw | {"spec": {"taints": [{"key": key, "effect": "NoExecute"} for key in keys]}})


@pytest.mark.parametrize("key", ["ebs.csi.aws.com", "efs.csi.aws.com", "disk.csi.azure.com", "node.cilium.io"])
def test_a_drivers_start_up_taint_is_waited_out_and_blocks_nothing(key):
    green = tainted(node("green-1"), f"{key}/agent-not-ready")

    assert not green.usable
    assert codes(plan_for([manifests.deployment("web")], [green], predicted=True)) == set()


def test_a_taint_that_blue_declares_and_has_lost_is_not_expected_to_stay_on_green():
    def predict(pool, like):
        return prediction.predicted_nodes(
            pool, like, {}, [{"key": key, "effect": "NoSchedule"} for key in pool.spec["taints"]]
        )

    blue = Pool("blue", 1, spec={"taints": ["starting", "team"]}, nodes=(tainted(node("blue-1"), "team"),))
    green = Pool("green", 1, spec={"taints": ["starting", "team", "new"]})

    def expected(like):
        return [taint["key"] for taint in prediction.once_started(predict, green, like)[0].taints]

    assert expected(blue) == ["team", "new"]
    assert expected(replace(blue, nodes=())) == ["starting", "team", "new"]


MADE = {
    "annotations": {"pv.kubernetes.io/provisioned-by": "pd.csi.storage.gke.io"},
    "creationTimestamp": "2025-01-01T00:00:00Z",
}
REMADE = {"metadata": {"creationTimestamp": "2026-01-01T00:00:00Z"}}


def machine(name, family, *listed):
    return node(name, **{TYPE_LABEL: f"{family}-standard-4"}, **{f"disk-type.gke.io/{item}": "true" for item in listed})


def disk_plan(old, new, disk_type, volume=None, storage_class=None, source=None, **options):
    spec = {"csi": {"driver": "pd.csi.storage.gke.io"}, "storageClassName": "disks"}
    header = {"metadata": {"name": "disks"}, "parameters": {"type": disk_type} if disk_type else {}}
    claim = "db-0-data" if source else "data"
    extra = {
        kinds.VOLUMES: [KubeObject(merged(merged(manifests.volume("pv", spec=spec), {"metadata": MADE}), volume))],
        kinds.CLAIMS: [KubeObject(manifests.claim(claim, volume="pv"))],
        kinds.STORAGE_CLASSES: [KubeObject(merged(header, storage_class))],
    }
    mounted = {"volumes": [{"name": "data", **source}]} if source else {"claims": ["data"]}
    green = [new if isinstance(new, Node) else machine("green-1", new)]
    db = manifests.deployment("db", **mounted)
    return plan_for([db], green, blue=machine("blue-1", old), extra=extra, allow=["downtime"], **options)


@pytest.mark.parametrize(
    ("old", "new", "disk_type", "changes", "expected"),
    [
        ("e2", "n4", "pd-balanced", {}, "blocked"),
        ("n2", "c4a", "pd-ssd", {}, "blocked"),
        ("n4", "e2", "hyperdisk-balanced", {}, "blocked"),
        ("n2", "c3", None, {}, "blocked"),  # the driver's default is pd-standard
        ("n2", "c3", None, {"volume": {"spec": {"csi": None, "gcePersistentDisk": {"pdName": "a"}}}}, "blocked"),
        ("n2", "c3", "pd-balanced", {}, None),
        ("c3", "n4", "hyperdisk-balanced", {}, None),
        ("e2", "n4", "pd-balanced", {"volume": {"spec": {"csi": {"driver": "filestore.csi.storage.gke.io"}}}}, None),
        # A real node's own list outranks the table, both ways.
        ("e2", machine("green-1", "n4", "pd-balanced"), "pd-balanced", {}, None),
        ("e2", machine("green-1", "q1", "hyperdisk-balanced"), "pd-balanced", {}, "blocked"),
        # Where the class does not tell, the old node still does.
        ("e2", "n4", "dynamic", {}, "blocked"),
        ("e2", "n4", "hyperdisk-balanced", {"storage_class": REMADE}, "blocked"),
        ("e2", "n2", "dynamic", {}, None),
        ("e2", "c3", "pd-standard", {"volume": {"metadata": {"annotations": None}}}, "warning"),
        ("c3", "n4", "pd-balanced", {"volume": {"spec": {"volumeAttributesClassName": "converted"}}}, "warning"),
        ("e2", "n4", "pd-balanced", {"source": {"ephemeral": {}}}, "blocked"),
        ("e2", "n4", "dynamic", {"source": {"ephemeral": {}}}, None),
    ],
)
def test_a_disk_must_suit_the_machine_that_its_pod_goes_to(old, new, disk_type, changes, expected):
    plan = disk_plan(old, new, disk_type, **changes)

    assert [item.verdict for item in plan.findings if item.code == "disk_type"] == [expected] * bool(expected)
    assert [move.fit for move in plan.moves] == ["no" if expected == "blocked" else "fits"]


def test_a_node_that_suits_the_disk_does_not_keep_the_scheduler_from_one_that_does_not():
    (blocker,) = disk_plan("e2", "n4", "pd-balanced", others=[machine("other-1", "e2")]).blockers
    assert "Keep it off those nodes" in blocker.remedy
    assert blocker.consent is None
