"""Plans of hand-made snapshots, for unit tests."""

from ansible_collections.bluegreen.nodepool.plugins.module_utils._findings import (
    Consents,
)
from ansible_collections.bluegreen.nodepool.plugins.module_utils._kube import kinds
from ansible_collections.bluegreen.nodepool.plugins.module_utils._kube.objects import (
    Controller,
    Node,
    Pod,
)
from ansible_collections.bluegreen.nodepool.plugins.module_utils._kube.snapshot import Snapshot
from ansible_collections.bluegreen.nodepool.plugins.module_utils._plan.model import Scenario
from ansible_collections.bluegreen.nodepool.plugins.module_utils._plan.planner import make_plan
from ansible_collections.bluegreen.nodepool.plugins.module_utils._values import format_time
from ansible_collections.bluegreen.nodepool.plugins.module_utils._workloads.policy import Policy
from lab.manifests import deployment
from lab.objects import HOSTNAME, merged

READY = {"conditions": [{"type": "Ready", "status": "True"}]}


def node(name, cpu="4", **labels):
    labels = {HOSTNAME: name, "pool": name.partition("-")[0], **labels}
    allocatable = {"allocatable": {"cpu": cpu, "memory": "64Gi", "pods": "1000"}} if cpu else {}
    return Node({"metadata": {"name": name, "labels": labels}, "status": READY | allocatable})


def started_in(seconds, ready_after=None, **more):
    times = {"ContainersReady": seconds, "Ready": ready_after or seconds}
    conditions = [
        {"type": kind, "status": "True", "lastTransitionTime": format_time(1000 + after)}
        for kind, after in times.items()
    ]
    return {"status": {"startTime": format_time(1000), "conditions": conditions, **more}}


def app(name, replicas, seconds=9, **options):
    """With the reaction, a start of 9 s makes a round of 9.5."""
    manifest = deployment(name, replicas, **options)
    manifest["spec"]["template"] |= started_in(seconds) if seconds else {}
    return manifest


def objects_of(deployments, extra=None, pod=None):
    """Each Deployment has its pods on blue-1, unless its template's annotation `on` names other nodes.

    `pod` is laid over each pod.
    """
    objects = {kinds.DEPLOYMENTS: [], kinds.REPLICA_SETS: [], kinds.PODS: [], **(extra or {})}
    for manifest in deployments:
        name, template = manifest["metadata"]["name"], manifest["spec"]["template"]

        def owned_by(kind, name=name):
            return {
                "ownerReferences": [
                    {"apiVersion": "apps/v1", "kind": kind, "name": name, "uid": name, "controller": True}
                ]
            }

        objects[kinds.DEPLOYMENTS].append(Controller(merged(manifest, {"metadata": {"uid": name}})))
        objects[kinds.REPLICA_SETS].append(Controller(merged(manifest, {"metadata": owned_by("Deployment")})))
        for index in range(manifest["spec"]["replicas"]):
            metadata = {
                "name": f"{name}-{index}",
                "uid": f"{name}-{index}",
                "namespace": "default",
                "labels": {"pod-template-hash": "1"},
                **owned_by("ReplicaSet"),
            }
            homes = template["metadata"]["annotations"].get("on", "blue-1").split(",")
            home = homes[index % len(homes)]
            status = READY | {"phase": "Running"} if home else {}
            made = merged({"status": status}, merged(template, {"metadata": metadata, "spec": {"nodeName": home}}))
            objects[kinds.PODS].append(Pod(merged(made, pod)))
    return objects


def plan_for(deployments, green, others=(), predicted=False, blue=None, extra=None, pod=None, **options):
    objects = objects_of(deployments, extra, pod)
    objects[kinds.NODES] = [blue or node("blue-1", "999"), *others, *(() if predicted else green)]
    policy = options.pop("policy", None) or Policy(Consents.parse(options.pop("allow", ())))
    arriving, destination = tuple(green) if predicted else (), frozenset(item.name for item in green)
    leaving = frozenset(item.name for item in objects[kinds.NODES] if item.name.startswith("blue"))
    return make_plan(Scenario(Snapshot.of(objects), leaving, policy, 0, arriving, destination, **options))


def codes(plan):
    return {"!" * (item.verdict == "blocked") + item.code for item in plan.findings} - {"no_readiness_probe"}
