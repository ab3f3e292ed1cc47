"""The planner's arithmetic and its rarer branches, on hand-made snapshots."""

import itertools
import json
import random

import pytest
from ansible_collections.bluegreen.nodepool.plugins.module_utils._findings import (
    Consents,
    Finding,
    consents_needed,
    finding_lines,
)
from ansible_collections.bluegreen.nodepool.plugins.module_utils._kube import kinds
from ansible_collections.bluegreen.nodepool.plugins.module_utils._kube.objects import (
    Budget,
    Controller,
    KubeObject,
    Pod,
)
from ansible_collections.bluegreen.nodepool.plugins.module_utils._kube.quantities import pod_resources, quantity
from ansible_collections.bluegreen.nodepool.plugins.module_utils._kube.snapshot import Workload, WorkloadId
from ansible_collections.bluegreen.nodepool.plugins.module_utils._plan.node_rules import unmet_selectors
from ansible_collections.bluegreen.nodepool.plugins.module_utils._plan.render import plan_lines
from ansible_collections.bluegreen.nodepool.plugins.module_utils._workloads.behaviour import has_probe
from ansible_collections.bluegreen.nodepool.plugins.module_utils._workloads.node_data import state_volumes
from hand_made_plans import READY, codes, node, plan_for
from lab import manifests
from lab.objects import HOSTNAME, ZONE, merged

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


@pytest.mark.parametrize(
    ("text", "thousandths"),
    [
        ("1", 1000),
        ("250m", 250),
        ("0.1", 100),
        ("1n", 1),
        ("1Ki", 1_024_000),
        ("1.5G", 15 * 10**11),
        ("1e3", 10**6),
        ("1E", 10**21),
    ],
)
def test_quantities(text, thousandths):
    assert quantity(text) == thousandths


def test_requests_follow_the_schedulers_formula():
    def asking(cpu, **more):
        return {"resources": {"requests": {"cpu": cpu}}, **more}

    spec = {"containers": [asking("1"), {"resources": {"limits": {"cpu": "1"}}}]}
    sidecar = asking("1", restartPolicy="Always")

    assert pod_resources(spec | {"initContainers": [asking("1"), sidecar]}) == {"cpu": 3000}
    assert pod_resources(spec | {"initContainers": [asking("4"), sidecar]}) == {"cpu": 4000}
    assert pod_resources(spec | {"initContainers": [sidecar, asking("4")]}) == {"cpu": 5000}
    assert pod_resources(spec | asking("7") | {"overhead": {"cpu": "250m"}}) == {"cpu": 7250}


@pytest.mark.parametrize("seed", range(60))
def test_a_lack_of_room_is_claimed_exactly_when_no_packing_exists(seed):
    rng = random.Random(seed)
    rooms = [rng.randint(6, 10) for _ in range(3)]
    sizes = [rng.randint(2, 6) for _ in range(6)]
    packable = any(
        all(
            sum(size for size, home in zip(sizes, homes, strict=True) if home == index) <= room
            for index, room in enumerate(rooms)
        )
        for homes in itertools.product(range(3), repeat=len(sizes))
    )

    plan = plan_for(
        [manifests.deployment(f"app{index}", cpu=str(size)) for index, size in enumerate(sizes)],
        [node(f"green-{index}", str(room)) for index, room in enumerate(rooms)],
    )

    assert bool(plan.blockers) != packable


def test_nodes_of_unknown_size_block_on_selectors_but_not_on_room():
    green = [node("green-1", None)]

    roomy = plan_for([manifests.deployment("web", cpu="64")], green, predicted=True)
    picky = plan_for([manifests.deployment("web", node_selector={"disk": "ssd"})], green, predicted=True)

    assert (codes(roomy), roomy.moves[0].fit) == ({"size_unknown"}, "unknown")
    assert codes(picky) == {"size_unknown", "!node_selector"}


def test_what_a_node_learns_only_once_it_runs_is_unknown_until_then():
    gpu = manifests.deployment("gpu", container={"resources": {"limits": {"nvidia.com/gpu": "1"}}})
    labelled = manifests.deployment("avx", node_selector={"feature.node.kubernetes.io/avx": "true"})

    assert codes(plan_for([gpu, labelled], [node("green-1")], predicted=True)) == {"fit_unknown"}
    assert codes(plan_for([gpu, labelled], [node("green-1")])) == {"!resources", "!node_selector"}


def test_an_autoscaler_makes_room_but_not_larger_nodes():
    def verdict(replicas, cpu):
        return codes(plan_for([manifests.deployment("web", replicas, cpu=cpu)], [node("green-1")], can_grow=True))

    assert verdict(3, "3") == {"needs_growth"}
    assert verdict(1, "5") == {"!resources"}


def test_pending_pods_take_their_room_first():
    waiting = manifests.deployment("waiting", cpu="3", annotations={"on": ""})

    assert "!resources" in codes(plan_for([manifests.deployment("web", cpu="2"), waiting], [node("green-1")]))


def test_room_that_preemption_would_make_is_unknown():
    def verdict(priority):
        filler = manifests.deployment("filler", cpu="3", annotations={"on": "green-1"}, pod_spec={"priority": priority})
        return codes(plan_for([manifests.deployment("web", cpu="2"), filler], [node("green-1")]))

    assert (verdict(-1), verdict(0)) == ({"fit_unknown"}, {"!resources"})


def test_another_namespaces_anti_affinity_keeps_a_pod_out():
    def verdict(team):
        term = {"labelSelector": {}, "namespaceSelector": {"matchLabels": {"team": team}}, "topologyKey": ZONE}
        rule = {"affinity": {"podAntiAffinity": {REQUIRED: [term]}}}
        hermit = Pod(manifests.pod("hermit", namespace="far", node="green-1", pod_spec=rule) | {"status": READY})
        extra = {
            kinds.PODS: [hermit],
            kinds.NAMESPACES: [KubeObject({"metadata": {"name": "default", "labels": {"team": "shop"}}})],
        }
        return codes(plan_for([manifests.deployment("web")], [node("green-1", **{ZONE: "a"})], extra=extra))

    assert (verdict("shop"), verdict("bank")) == ({"!pod_anti_affinity"}, set())


def test_a_change_of_architecture_is_a_warning():
    def with_arch(name, arch):
        return node(name, **{"kubernetes.io/arch": arch})

    plan = plan_for(
        [manifests.deployment("web")],
        [with_arch("green-1", "arm64")],
        [with_arch("other-1", "amd64")],
        blue=with_arch("blue-1", "amd64"),
    )

    assert "from amd64 to arm64" in next(item.cause for item in plan.findings if item.code == "fit_unknown")


def test_a_workload_that_moves_by_consent_keeps_the_pods_that_have_a_place():
    apps = [manifests.deployment("wide", 3, one_per_node=True), manifests.deployment("picky", node_selector={"a": "b"})]

    plan = plan_for(apps, [node("green-1"), node("green-2")], allow=["unschedulable"])

    assert {workload.name: floor for workload, floor in plan.floors.items()} == {"wide": 2, "picky": 0}
    assert [move.how for move in plan.moves] == ["not replaced", "successor first"]
    assert plan_for(apps, [node("green-1")]).floors == {}


def test_two_spreads_that_can_corner_a_successor_rule_it_out():
    def plan_with(zones):
        rule = {"whenUnsatisfiable": "DoNotSchedule", "labelSelector": {"matchLabels": {"app": "web"}}}
        by_node = rule | {"topologyKey": HOSTNAME, "maxSkew": 1, "nodeTaintsPolicy": "Honor"}
        spreads = {"topologySpreadConstraints": [by_node, rule | {"topologyKey": ZONE, "maxSkew": 2}]}
        green = [node(f"green-{index}", **{ZONE: zone}) for index, zone in enumerate(zones)]
        blue = [node(f"blue-{index + 1}", **{ZONE: zone}) for index, zone in enumerate("abab")]
        web = manifests.deployment("web", 4, pod_spec=spreads, annotations={"on": "blue-1,blue-2,blue-3,blue-4"})
        return plan_for([web], green, blue[1:], blue=blue[0])

    assert plan_with("aba").no_surge
    assert not plan_with("aaaabbbb").no_surge


def with_budget(healthy, required, expected=None):
    counts = {"currentHealthy": healthy, "desiredHealthy": required, "expectedPods": expected or healthy}
    return {kinds.BUDGETS: [Budget(manifests.budget("db", min_available=required) | {"status": counts})]}


@pytest.mark.parametrize(
    ("replicas", "label", "webhook", "code"),
    [
        (2, "team", None, "!budget_zero"),
        (2, "cnpg.io/cluster", None, "budget_deferred"),
        (1, "cnpg.io/cluster", None, "!budget_zero"),
        (2, "strimzi.io/cluster", "pods", "!budget_zero"),
        (2, "strimzi.io/cluster", "pods/eviction", "budget_deferred"),
    ],
)
def test_a_closed_budget_blocks_unless_an_operator_can_open_it(replicas, label, webhook, code):
    database = manifests.deployment("db", replicas, labels={label: "db"}, spec={"strategy": {"type": "Recreate"}})
    hooks = [{"name": "cleaner", "clientConfig": {}, "rules": [{"resources": [webhook]}]}] if webhook else []
    configuration = KubeObject({"metadata": {"name": "hooks"}, "webhooks": hooks})
    extra = with_budget(replicas, replicas) | {kinds.VALIDATING_WEBHOOKS: [configuration]}

    assert codes(plan_for([database], [node("green-1")], extra=extra)) - {"!pause"} == {code}


@pytest.mark.parametrize(("state", "blocked"), [({"terminated": {"exitCode": 1}}, True), ({"running": {}}, False)])
def test_a_crash_loop_holds_its_budget_between_back_offs_too(state, blocked):
    status = {"phase": "Running", "containerStatuses": [{"restartCount": 5, "state": state}]}
    sibling = Pod(manifests.pod("sibling", labels={"app": "db"}, node="green-1") | {"status": status})
    database = manifests.deployment("db", spec={"strategy": {"type": "Recreate"}})

    plan = plan_for([database], [node("green-1")], extra=with_budget(1, 1, 2) | {kinds.PODS: [sibling]})

    assert ("!budget_unhealthy" in codes(plan)) == blocked


def test_a_quota_takes_a_request_of_zero_and_minds_its_scope():
    def verdict(**spec):
        quota = KubeObject({"metadata": {"name": "limit", "namespace": "default"}, "spec": spec})
        return codes(plan_for([manifests.deployment("web", cpu="0")], [node("green-1")], extra={kinds.QUOTAS: [quota]}))

    assert verdict(hard={"requests.cpu": "1"}) == set()
    assert verdict(hard={"pods": "0"}, scopes=["BestEffort"]) == set()
    assert verdict(hard={"pods": "0"}, scopes=["NotBestEffort"]) == {"!pause"}


def _terms(*terms):
    listed = [
        {"matchExpressions": [{"key": key, "operator": "In", "values": [value]} for key, value in term.items()]}
        for term in terms
    ]
    return {"affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": listed}}}}


@pytest.mark.parametrize(
    "pin",
    [
        {"nodeSelector": {"pool": "blue"}},
        {"nodeSelector": {"pool": "blue", "disk": "ssd"}},
        {"nodeSelector": {"pool": "blue"}, **_terms({"disk": "ssd"}, {"disk": "nvme"})},
        _terms({"pool": "blue", "disk": "ssd"}, {"disk": "nvme"}),
    ],
)
def test_a_repin_admits_both_pools_and_no_other_and_can_be_undone(pin):
    manifest, blue, green = (
        manifests.deployment("web", pod_spec=pin),
        node("blue-1", disk="ssd"),
        node("green-1", disk="ssd"),
    )

    (repin,) = plan_for([manifest], [green], blue=blue, repin=True).repins

    edited = merged(manifest, repin.patch)
    admitted = [
        not unmet_selectors(edited["spec"]["template"]["spec"], item)
        for item in (blue, green, node("red-1", disk="ssd"))
    ]
    assert admitted == [True, True, False]
    assert merged(edited, repin.undo) == manifest


@pytest.mark.parametrize(
    "overrides",
    [
        {"metadata": {"labels": {"helm.toolkit.fluxcd.io/name": "web"}}},
        {"metadata": {"labels": {"app.kubernetes.io/instance": "web", "app.kubernetes.io/managed-by": "Helm"}}},
        {
            "metadata": {
                "ownerReferences": [{"apiVersion": "a.test/v1", "kind": "App", "name": "web", "controller": True}]
            }
        },
        {"spec": {"paused": True}},
        {"metadata": {"annotations": {"nodepool.bluegreen/settle": "1m"}}},
    ],
)
def test_repin_leaves_alone_what_would_be_reverted_or_rushed(overrides):
    manifest = merged(manifests.deployment("web", node_selector={"pool": "blue"}), overrides)

    plan = plan_for([manifest], [node("green-1")], repin=True)

    assert (plan.repins, codes(plan)) == ([], {"!pinned"})


def test_a_large_healthy_plan_fits_one_screen():
    plan = plan_for([manifests.deployment(f"app{index}", 2, cpu="1m") for index in range(200)], [node("green-1")])

    lines = plan_lines(plan)

    assert len(lines) <= 10
    assert lines[0] == "To move off 1 node: 400 pods of 200 workloads"
    assert "Requests on the new nodes afterwards: CPU 10%, memory 20%" in lines


def test_blockers_come_last_and_whole_and_their_consents_cover_no_more():
    findings = [Finding("warning", "scratch_data", "Pod a/b", "Evil\x1b[2J\ntext.", "None.")]
    findings += [
        Finding("blocked", "unmanaged_pod", f"Pod ci/p{n}", "Bare.", "Mend.", f"unmanaged_pods:ci/p{n}")
        for n in range(200)
    ]

    lines = finding_lines(findings, Consents.parse(["interrupt"]))

    assert (lines[0], lines[3]) == ("WARNING scratch_data", "BLOCKED unmanaged_pod")
    assert " ".join(lines[4:-3]).count("Pod ci/p") == 200
    assert json.loads(lines[-1].partition(": ")[2]) == ["interrupt", *sorted(item.consent for item in findings[1:])]
    assert all(line.isprintable() for line in lines)


def test_an_injected_sidecar_is_not_the_app():
    owner = Controller(manifests.statefulset("db", probe=False))
    proxy = {
        "name": "istio-proxy",
        "readinessProbe": {},
        "volumeMounts": [{"name": "x", "mountPath": "/var/lib/istio/data"}],
    }
    spec = owner.template["spec"]
    injected = {**spec, "containers": [*spec["containers"], proxy], "volumes": [{"name": "x", "emptyDir": {}}]}
    pod = Pod({"metadata": {"name": "db-0"}, "spec": injected})

    for controller in (owner, None):
        workload = Workload(WorkloadId("StatefulSet", "default", "db"), controller, [pod])
        assert (state_volumes(pod, workload), has_probe(pod, workload)) == ([], False)


def test_a_consent_that_needs_a_name_is_never_a_glob():
    findings = [Finding("blocked", "budget_zero", "", "", "", f"override_budget:db/p{n}") for n in range(20)]

    assert len(consents_needed(findings)) == 20
