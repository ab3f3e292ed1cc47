"""Turns a case's apps into Kubernetes objects, and starts them on the nodes that a job will remove."""

from dataclasses import dataclass

from lab import manifests
from lab.custom_owner import herd
from lab.objects import HOSTNAME, is_finished, is_serving
from lab.placing import place, scheduler_held

from harm.cases import REPLICATED

SHARED_LABEL = {"team": "shop"}  # on the nodes of every pool
DATA_PATHS = ("/var/lib/postgresql", "/data", "/var/lib/redis")
CRASH_SECONDS = 2  # Ready for that long, so that only a soak can tell
JOB_SECONDS = 8
BUILDERS = {
    "Deployment": manifests.deployment,
    "StatefulSet": manifests.statefulset,
    "ReplicaSet": manifests.replicaset,
    "Herd": herd,
    "DaemonSet": manifests.daemonset,
    "Job": manifests.job,
    "CronJob": manifests.cron_job,
    "Pod": manifests.pod,
    "StaticPod": manifests.pod,
}


@dataclass
class Site:
    """The nodes on which apps start."""

    nodes: list
    pool_label: dict
    green_label: str  # as a rule for the lab's kubelets

    def nodes_for(self, app):
        is_tied = "node-pin" in app.traits or ("local-volume" in app.traits and app.owner != "StatefulSet")
        steps = range(max(app.replicas, 1))
        return [self.nodes[(app.node + (0 if is_tied else step)) % len(self.nodes)] for step in steps]


def start(lab, apps, site):
    """Return the manifest of each app's workload, once its pods serve."""
    workloads = [_workload(app, site) for app in apps if app.owner != "Claim"]
    services = {app.service for app in apps if app.service}
    others = [manifests.service(name, spec={"selector": {"app": None, "serves": name}}) for name in services]
    others += [item for app in apps for item in _storage(app, site)]
    lab.apply(others, wait=False)
    claims = "persistentvolumeclaims"
    lab.wait_for(lambda: all(item["status"]["phase"] == "Bound" for item in lab.api.list(claims)), "claims to bind")
    placed = [app for app in apps if app.owner in (*REPLICATED, "Pod", "Job") and app.replicas]
    with scheduler_held(lab):
        lab.apply(workloads, wait=False)
        for app in placed:
            place(lab, app.name, site.nodes_for(app))
    lab.wait_serving(*workloads)

    def is_up(app):
        settled = (pod for pod in lab.pods(app.name) if is_finished(pod) or is_serving(pod))
        return len(list(settled)) == app.replicas

    lab.wait_for(lambda: all(map(is_up, placed)), "the apps to serve")
    return workloads


def _claims(app):
    if not {"local-volume", "network-volume"} & set(app.traits):
        return []
    if app.owner == "StatefulSet":
        return [f"data-{app.name}-{ordinal}" for ordinal in range(max(app.replicas, 1))]
    return [f"{app.name}-files"]


def _storage(app, site):
    for claim, node in zip(_claims(app), site.nodes_for(app), strict=False):
        bound = {"claimRef": {"namespace": "default", "name": claim}}
        volume = manifests.volume(f"pv-{claim}", node=node if "local-volume" in app.traits else None, spec=bound)
        volume["metadata"]["labels"] = {"app": app.name}
        yield from (volume, manifests.claim(claim, volume=f"pv-{claim}"))


def _mounts(app):
    """Yield (the volume's source, how it is mounted)."""
    data = DATA_PATHS[int(app.name.removeprefix("app")) % len(DATA_PATHS)]
    host_paths = {
        "host-data": ({"path": data}, {}),
        "agent-state": ({"path": "/var/lib/agent"}, {}),
        "socket": ({"path": "/run/containerd/containerd.sock", "type": "Socket"}, {}),
        "logs": ({"path": f"/var/log/{app.name}"}, {}),
        "read-only": ({"path": data}, {"readOnly": True}),
    }
    for trait in app.traits:
        if trait in host_paths:
            source, how = host_paths[trait]
            path = "/reference" if trait == "read-only" else source["path"]
            yield {"name": trait, "hostPath": source}, {"mountPath": path, **how}
        elif trait in ("cache", "empty-dir-data"):
            yield {"name": trait, "emptyDir": {}}, {"mountPath": "/tmp" if trait == "cache" else data}
    if app.owner != "StatefulSet":
        for claim in _claims(app):
            yield {"name": "files", "persistentVolumeClaim": {"claimName": claim}}, {"mountPath": "/files"}


def _workload(app, site):
    traits, node, mounts = app.traits, site.nodes_for(app)[0], list(_mounts(app))
    pins = {"shared-label": SHARED_LABEL, "pool-pin": site.pool_label, "node-pin": {HOSTNAME: node}}
    options = {
        "labels": ({"serves": app.service} if app.service else {})
        | ({"cluster.x-k8s.io/drain": "skip"} if "skip" in traits else {}),
        "node_selector": {key: value for trait in traits for key, value in pins.get(trait, {}).items()} or None,
        "volumes": [volume for volume, _ in mounts],
        "container": {"volumeMounts": [{"name": volume["name"], **how} for volume, how in mounts]},
    }
    if app.owner in REPLICATED:
        options["replicas"] = app.replicas
    if app.owner == "StatefulSet" and _claims(app):
        options["storage"] = "lab-local" if "local-volume" in traits else "lab"
    if app.owner == "StaticPod":
        options |= {"node": node, "annotations": {"kubernetes.io/config.mirror": app.name}}
    if app.owner == "Job" and ("finished" in traits or "skip" not in traits):  # no drain waits for a skipped one
        options["complete_after"] = 0 if "finished" in traits else JOB_SECONDS
    if "crash-on-green" in traits:
        options |= {"crash": site.green_label, "crash_after": CRASH_SECONDS}
    return BUILDERS[app.owner](app.name, **options)
