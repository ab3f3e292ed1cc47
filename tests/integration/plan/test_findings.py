"""Each finding beside its near miss, a namespace each, in one cluster and one playbook run."""

import re
from collections import defaultdict

from lab import manifests
from lab.manifests import CSI_DRIVER, budget, claim, daemonset, job, service, volume
from lab.objects import HOSTNAME, ZONE, merged
from lab.runs import ROOT

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
SAFE_TO_EVICT = "cluster-autoscaler.kubernetes.io/safe-to-evict"
PROBE = {"readinessProbe": {"tcpSocket": {"port": 8080}}}
# Tainted nodes for one case each, so that no case takes another's room: name, CPU and number.
LANES = [
    ("tainted", 4, 1),
    ("gaps", 4, 2),
    ("gaps-ok", 4, 2),
    ("daemon", 4, 1),
    ("daemon-ok", 4, 1),
    ("tight", 4, 2),
    ("disks", 4, 1),
    ("disks-ok", 4, 1),
]


def probed(build):
    def builder(name="app", *args, container=None, **options):
        return build(name, *args, container=merged(PROBE, container), **{"cpu": "5m", **options})

    return builder


deployment, statefulset, pod = map(probed, (manifests.deployment, manifests.statefulset, manifests.pod))


def with_metadata(manifest, **metadata):
    return merged(manifest, {"metadata": metadata})


def operated(**options):
    """Two pods of a custom resource."""
    owner = {"apiVersion": "lab.test/v1", "kind": "Database", "name": "app", "uid": "1", "controller": True}
    pods = (pod(f"app-{index}", labels={"app": "app"}, **options) for index in range(2))
    return [with_metadata(item, ownerReferences=[owner]) for item in pods]


def lane(name):
    return {"node_selector": {f"lane-{name}": "yes"}, "tolerations": [{"key": "lane", "operator": "Exists"}]}


def relation(kind, key, app="app"):
    return {"affinity": {kind: {REQUIRED: [{"labelSelector": {"matchLabels": {"app": app}}, "topologyKey": key}]}}}


def spread(key, **options):
    constraint = {"topologyKey": key, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule", **options}
    return {"topologySpreadConstraints": [constraint | {"labelSelector": {"matchLabels": {"app": "app"}}}]}


def port(number):
    return {"ports": [{"containerPort": number, "hostPort": number}]}


def disk(name, zone, access="ReadWriteOnce"):
    return [volume(name, zone=zone, access=access), claim(name, volume=name, access=access)]


def quota(**hard):
    return {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "limit"}, "spec": {"hard": hard}}


def webhook(namespace, policy):
    hook = {"name": "check.lab.test", "admissionReviewVersions": ["v1"], "sideEffects": "None", "failurePolicy": policy}
    hook["clientConfig"] = {"service": {"namespace": namespace, "name": "app"}}
    header = {"apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration"}
    return header | {"metadata": {"name": namespace}, "webhooks": [hook]}


def scratch(*paths, **source):
    volumes = [{"name": f"v{number}", "emptyDir": source} for number in range(len(paths))]
    mounts = [{"name": item["name"], "mountPath": path} for item, path in zip(volumes, paths, strict=True)]
    return {"volumes": volumes, "container": {"volumeMounts": mounts}}


def served(*objects):
    """Behind a Service, with the hook that spares it a warning."""
    hook = {"lifecycle": {"preStop": {"sleep": {"seconds": 1}}}}
    for item in objects:
        if "template" in item["spec"]:
            item["spec"]["template"]["spec"]["containers"][0] |= hook
    return [*objects, service("app")]


def pinned(**metadata):
    return with_metadata(deployment(node_selector={"pool": "blue"}), **metadata)


BY_TWIN = {
    "selector": {"matchLabels": {"app": "app", "twin": "yes"}},
    "template": {"metadata": {"labels": {"twin": "yes"}}},
}
RECREATE = {"strategy": {"type": "Recreate"}}
BOTH_POOLS = {
    "nodeSelectorTerms": [{"matchExpressions": [{"key": "pool", "operator": "In", "values": ["blue", "green"]}]}]
}

# Namespace: the findings, with `!` for a blocker, and the objects. One whose name ends in `-ok` is a near miss.
CASES = {
    "overlap": (
        "!budget_overlap",
        [deployment("app", 2), budget("app", min_available=1), budget("too", app="app", min_available=1)],
    ),
    "overlap-ok": ("", [deployment("app", 2), budget("app", min_available=1), budget("other", min_available=1)]),
    "sync": ("!budget_sync_failed", [*operated(), budget("app", max_unavailable=1)]),
    "sync-ok": ("", [*operated(), budget("app", min_available=1)]),
    "operator": ("budget_deferred", [*operated(), budget("app", min_available=2)]),
    "zero": ("!budget_zero", [statefulset("app", 2), budget("app", min_available=2)]),
    "zero-past-surge": ("!budget_zero", [deployment(), budget("app", min_available=2)]),
    "zero-ok": ("", [deployment(), budget("app", min_available=1)]),
    "strict": ("!strict_budget", [deployment(), budget("app", max_unavailable=0)]),
    "strict-ok": ("", [deployment(), budget("app", max_unavailable=1)]),
    "crashing": ("!budget_unhealthy workload_unhealthy", [statefulset("app", 2), budget("app", min_available=1)]),
    "crashing-ok": (
        "workload_unhealthy",
        [statefulset("app", 2), budget("app", min_available=1, spec={"unhealthyPodEvictionPolicy": "AlwaysAllow"})],
    ),
    "bare": ("!unmanaged_pod", [pod()]),
    "bare-ok": ("", [pod(annotations={SAFE_TO_EVICT: "true"})]),
    "local": ("!local_data !local_volume", [statefulset("app", 2, storage="lab-local")]),
    "scratch": ("!local_data", [statefulset("app", 2, **scratch("/srv"))]),
    "scratch-ok": ("", [statefulset("app", 2, **scratch("/tmp", "/home/app", "/opt/app/conf", "/var/cache/app"))]),
    "memory-ok": ("", [statefulset("app", 2, **scratch("/data", medium="Memory"))]),
    "claimed-ok": (
        "",
        [*disk("claimed", "a", "ReadWriteMany"), statefulset("app", 2, claims=["claimed"], **scratch("/srv"))],
    ),
    "state": ("!local_data", [deployment(**scratch("/var/lib/app"))]),
    "database": ("!local_data", served(deployment(image="library/postgres:17"))),
    "database-ok": ("", served(deployment(image="library/postgres-exporter:1"))),
    "state-ok": ("", [deployment(**scratch("/srv", "/var/lib/app/tmp"))]),
    "lone": ("!downtime", served(statefulset())),
    "controller": ("!pause", [statefulset(), service("app", spec={"ports": [{"name": "metrics", "port": 80}]})]),
    "gke-managed-cim": ("add_on_gap", served(statefulset(**scratch("/srv")))),
    "covered-ok": ("", served(statefulset(), statefulset("twin", labels={"app": "app"}, spec=BY_TWIN))),
    "workflow": ("running_job", operated(pod_spec={"restartPolicy": "Never"})[:1]),
    "evictor": ("!other_evictor", [with_metadata(deployment(), labels={"app.kubernetes.io/name": "descheduler"})]),
    "recreate": ("!downtime", served(deployment(spec=RECREATE))),
    "recreate-ok": ("", [deployment("app", 2, spec=RECREATE)]),
    "writer": ("!downtime", served(*disk("writer", "a"), deployment(claims=["writer"]))),
    "writer-ok": ("", [*disk("writers", "a", "ReadWriteMany"), deployment("app", 2, claims=["writers"])]),
    "shared": ("!shared_volume", [*disk("shared", "a"), deployment("app", 2, claims=["shared"])]),
    "essential": ("!essential_gap", [statefulset(), service("app"), webhook("essential", "Fail")]),
    "essential-ok": ("", [deployment(), service("app"), webhook("essential-ok", "Fail")]),
    "marked": ("!hold_marker", [deployment(annotations={"karpenter.sh/do-not-disrupt": "true"})]),
    "marked-ok": ("hold_marker", [deployment(annotations={"karpenter.sh/do-not-disrupt": "1h"})]),
    "job": ("running_job", [job("app")]),
    "job-ok": ("", [job("app", complete_after=0.1)]),
    "probe": ("no_readiness_probe", served(manifests.deployment("app", probe=False))),
    "returns": ("tolerates_cordon", [deployment(tolerations=[{"operator": "Exists"}], node_selector={"disk": "ssd"})]),
    "pinned": ("!pinned", [pinned()]),
    "pinned-helm": ("!pinned", [pinned(annotations={"meta.helm.sh/release-name": "shop"})]),
    "pinned-argo": ("!pinned", [pinned(annotations={"argocd.argoproj.io/tracking-id": "shop"})]),
    "pinned-flux": ("!pinned", [pinned(labels={"kustomize.toolkit.fluxcd.io/name": "shop"})]),
    "pinned-ok": ("", [deployment(pod_spec={"affinity": {"nodeAffinity": {REQUIRED: BOTH_POOLS}}})]),
    "stranded": (
        "!node_name budget_stranded",
        [deployment(node_selector={HOSTNAME: "blue-a"}), budget("app", min_available=1)],
    ),
    "named": ("!node_name", [deployment(node="blue-a")]),
    "label": ("!node_selector", [deployment(node_selector={"licence": "yes"})]),
    "label-ok": ("", [deployment(node_selector={"disk": "ssd"})]),
    "arch": (
        "!architecture",
        [deployment(node_selector={"kubernetes.io/arch": "arm64"}, tolerations=[{"key": "arm", "operator": "Exists"}])],
    ),
    "arch-ok": ("", [deployment(node_selector={"kubernetes.io/arch": "amd64"})]),
    "taint": ("!taint", [deployment(node_selector=lane("tainted")["node_selector"])]),
    "taint-ok": ("", [deployment(**lane("tainted"))]),
    "zone": ("!volume_zone", [*disk("far", "c", "ReadWriteMany"), deployment(claims=["far"])]),
    "disks": ("!volume_limit", [statefulset("app", 3, storage="lab", **lane("disks"))]),
    "disks-ok": ("", [statefulset("app", 2, storage="lab", **lane("disks-ok"))]),
    "port": ("!host_port", [deployment("app", 3, container=port(8001))]),
    "port-ok": ("", [deployment("app", 2, container=port(8002))]),
    "together": ("!pod_affinity", [deployment("app", 2, pod_spec=relation("podAffinity", HOSTNAME))]),
    "together-ok": ("", [deployment("cache"), deployment(pod_spec=relation("podAffinity", HOSTNAME, "cache"))]),
    "apart": ("!pod_anti_affinity", [deployment("app", 3, one_per_node=True)]),
    "apart-ok": ("", [deployment("app", 2, one_per_node=True)]),
    "no-overlap": ("!pause", [deployment(node_selector={ZONE: "a"}, pod_spec=relation("podAntiAffinity", ZONE))]),
    "no-overlap-ok": ("", [deployment(pod_spec=relation("podAntiAffinity", ZONE))]),
    "spread": ("!topology_spread", [deployment("app", 3, pod_spec=spread(HOSTNAME))]),
    "spread-ok": ("", [deployment("app", 3, pod_spec=spread(HOSTNAME, nodeTaintsPolicy="Honor"))]),
    "large": ("!resources", [deployment(cpu="4100m")]),
    "gaps": ("!resources", [deployment("app", 3, cpu="2100m", **lane("gaps"))]),
    "gaps-ok": ("", [deployment("app", 4, cpu="2", **lane("gaps-ok"))]),
    "daemon": (
        "!resources",
        [daemonset("agent", cpu="1", **lane("daemon")), deployment(cpu="3100m", **lane("daemon"))],
    ),
    "daemon-ok": ("", [daemonset("agent", cpu="1", **lane("daemon-ok")), deployment(cpu="3", **lane("daemon-ok"))]),
    "tight": (
        "fit_unknown",
        [deployment("small", 2, cpu="1500m", **lane("tight")), deployment(cpu="3", **lane("tight"))],
    ),
    "scheduler": ("fit_unknown", operated(node="blue-a", pod_spec={"schedulerName": "batch"})),
    "rollout": ("rollout_under_way", [deployment(node_selector={"disk": "ssd"})]),
    "quota": ("!quota", [deployment("app", 2)]),
    "quota-limits": ("!quota", [deployment()]),
    "quota-full": ("!downtime", served(deployment())),
    "quota-ok": ("", [deployment()]),
}
QUOTAS = {
    "quota": quota(pods="1"),
    "quota-limits": quota(**{"limits.cpu": "4"}),
    "quota-full": quota(pods="1"),
    "quota-ok": quota(pods="2"),
}
# The findings that the other tests of this directory, and those of the drain and the providers, bring about.
ELSEWHERE = {
    "pinned_idle",
    "repinned",
    "repin_downtime",
    "size_unknown",
    "permission",
    "permissions_unknown",
    "other_migration",
    "own_pod",
    *("pod_refused", "not_rehearsed", "rollout_stuck", "other_nodes", "no_requests", "downgrade", "quorum"),
    *("left_behind", "skipped_pod", "evicting_taint", "damaged_annotation", "record_limit"),
    *("other_shrink", "other_maintenance", "unused_rule", "unused_consent", "unused_ignore"),
}


def in_namespace(namespace, manifest):
    cluster_wide = manifest["kind"] in ("PersistentVolume", "ValidatingWebhookConfiguration")
    return manifest if cluster_wide else with_metadata(manifest, namespace=namespace)


def build_cluster(lab):
    lanes = {f"lane-{name}": "yes" for name, _, _ in LANES}
    for zone in "abc":
        # Volumes follow their first pod's zone, and the lanes are in zone a.
        labels = {"pool": "blue", "disk": "ssd", "licence": "yes", **(lanes if zone == "a" else {})}
        lab.machines.add(f"blue-{zone}", labels, zone=zone, cpu="64", memory="256Gi")
    lab.machines.add("blue-arm", {"pool": "blue"}, [{"key": "arm", "effect": "NoSchedule"}], zone="c", arch="arm64")
    lab.machines.wait_ready(*lab.machines.names())
    objects = [in_namespace(name, item) for name, (_, items) in CASES.items() for item in items]
    budgets = [item for item in objects if item["kind"] == "PodDisruptionBudget"]
    lab.apply(*(item for item in objects if item not in budgets))
    lab.apply(*(in_namespace(name, item) for name, item in QUOTAS.items()))
    for namespace in ("crashing", "crashing-ok"):
        for name in ("app-0", "app-1"):
            lab.behave(name, namespace, crash=True)
    stuck = {"metadata": {"annotations": manifests.behaviour(never_ready=True)}}
    lab.api.patch("deployments", "app", {"spec": {"template": stuck}}, "rollout")
    lab.wait_for(lambda: len(lab.pods("app", "rollout")) == 2, "the rollout to start")

    for zone in "ab":
        lab.machines.add(f"green-{zone}", {"pool": "green", "disk": "ssd"}, zone=zone)
    for name, cpu, number in LANES:
        for index in range(number):
            taints = [{"key": "lane", "effect": "NoSchedule"}]
            lab.machines.add(f"{name}-{index}", {f"lane-{name}": "yes"}, taints, cpu=cpu, zone="a")
    for name in ("disks-0", "disks-ok-0"):
        driver = {"name": CSI_DRIVER, "nodeID": name, "allocatable": {"count": 2}}
        lab.api.create(
            {
                "apiVersion": "storage.k8s.io/v1",
                "kind": "CSINode",
                "metadata": {"name": name},
                "spec": {"drivers": [driver]},
            }
        )
    lab.machines.wait_ready(*lab.machines.names())
    lab.machines.add("dead", ready=False)

    def has_settled():
        crashing = [*lab.pods("app", "crashing"), *lab.pods("app", "crashing-ok")]
        agents = [item for item in lab.pods("agent") if item["status"]["phase"] == "Running"]
        return (
            all("CrashLoopBackOff" in str(item["status"]) for item in crashing)
            and len(agents) == 4
            and all("used" in item["status"] for item in lab.api.list("resourcequotas"))
            and lab.api.get("jobs", "app", "job-ok")["status"].get("succeeded")
        )

    lab.wait_for(has_settled, "crashes, DaemonSets, quotas and the Job")
    lab.apply(*budgets)


def by_namespace(plan):
    found = defaultdict(set)
    for finding in plan["findings"]:
        place = finding["subject"].rpartition(" ")[2].partition("/")[0]
        found[place].add("!" * (finding["verdict"] == "blocked") + finding["code"])
    return found


def finding_of(plan, namespace):
    return next(finding for finding in plan["findings"] if f" {namespace}/" in finding["subject"])


def test_each_finding_and_its_near_miss(lab):
    build_cluster(lab)
    lab.audit.mark()
    module, blue, everything = "bluegreen.nodepool.drain_plan_info", {"selector": "pool=blue"}, {"selector": HOSTNAME}

    run = lab.tasks(
        [
            {module: blue, "register": "plan"},
            {module: blue | {"allow": "{{ plan.allow + ['unschedulable', 'other_evictor'] }}"}},
            {module: everything},
            {module: everything | {"can_grow": True}},
        ]
    ).succeeded()

    plan, consented, nowhere, growing = run.results
    expected = {name: set(codes.split()) for name, (codes, _) in CASES.items() if codes}
    expected["dead"] = {"node_not_ready"}
    found = by_namespace(plan)
    assert not {name: found.get(name) for name in {*found, *expected} if found.get(name) != expected.get(name)}
    assert plan["blocked"]
    assert run.changed == 0
    assert lab.audit.writes() == []
    assert f"  allow: {plan['allow']}".replace("'", '"') in plan["lines"]
    assert finding_of(plan, "named")["consent"] is None
    assert not [line for line in plan["allow"] if line.startswith(("unschedulable", "other_evictor")) or "*" in line]
    assert "Give it a second" in finding_of(plan, "quota-full")["remedy"]
    assert all("second replica" not in finding_of(plan, name)["remedy"] for name in ("lone", "recreate", "writer"))
    assert [item["code"] for item in consented["findings"] if item["verdict"] == "blocked"] == ["budget_zero"]
    assert by_namespace(nowhere)["label-ok"] == {"!no_nodes"}
    assert by_namespace(growing)["label-ok"] == {"needs_growth"}
    assert by_namespace(growing)["named"] == {"!node_name"}

    how = {item["namespace"]: item["how"] for item in plan["workloads"]}
    shown = [how[name] for name in ("zero-ok", "recreate-ok", "job", "lone", "bare", "quota-full")]
    assert shown == ["successor first", "one at a time", "waits", "gap", "not replaced", "gap"]
    assert "ResourceQuota quota-full/limit" in finding_of(plan, "quota-full")["cause"]
    assert "emptied nodes still count" in finding_of(plan, "spread")["cause"]
    assert "Git" not in finding_of(plan, "pinned")["remedy"]
    for namespace, owner in (("pinned-helm", "Helm"), ("pinned-argo", "Argo CD"), ("pinned-flux", "Flux")):
        assert f"{owner} owns it, so the change belongs in Git" in finding_of(plan, namespace)["remedy"]


def test_the_manual_lists_every_finding():
    tested = {code.lstrip("!") for codes, _ in CASES.values() for code in codes.split()}
    first_cells = re.findall(r"^\| (`[^|]+`) \|", (ROOT / "docs/findings.md").read_text(), re.MULTILINE)
    listed = set(re.findall(r"\w+", " ".join(first_cells)))

    assert tested | ELSEWHERE | {"node_not_ready", "no_nodes", "needs_growth"} <= listed
