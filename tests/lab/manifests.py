"""Builders of manifests. Each labels its pods `app=NAME`, by which the referee knows them.

`spec=`, `pod_spec=` and `container=` are laid over the result, in Kubernetes' own field names. The workload builders
pass their other keywords on to `pod_template`.
"""

from lab.objects import HOSTNAME, ZONE, merged

IMAGE = "lab.test/app:1"  # Every node has it from the start.
CSI_DRIVER = "csi.lab.test"
BEHAVIOURS = {
    "start_seconds",
    "stop_seconds",
    "detach_seconds",
    "crash",
    "crash_after",
    "crash_reason",
    "restarts",
    "never_ready",
    "bad_image",
    "complete_after",
    "fail_after",
}


def behaviour(**settings):
    """Return the annotations that tell a simulated kubelet how a pod behaves. None or False removes one."""
    if unknown := settings.keys() - BEHAVIOURS:
        raise TypeError(f"unknown keywords {sorted(unknown)}; pod behaviours are {sorted(BEHAVIOURS)}")
    return {
        f"lab/{key.replace('_', '-')}": None
        if value is None or value is False
        else "true"
        if value is True
        else str(value)
        for key, value in settings.items()
    }


def pod_template(
    app,
    *,
    labels=None,
    annotations=None,
    cpu="50m",
    memory="32Mi",
    image=IMAGE,
    probe=True,
    node=None,
    node_selector=None,
    tolerations=None,
    claims=(),
    volumes=(),
    one_per_node=False,
    container=None,
    pod_spec=None,
    **behaviours,
):
    volumes = [*volumes, *({"name": name, "persistentVolumeClaim": {"claimName": name}} for name in claims)]
    main = {"name": "main", "image": image, "resources": {"requests": {"cpu": cpu, "memory": memory}}}
    main["volumeMounts"] = [{"name": item["name"], "mountPath": f"/{item['name']}"} for item in volumes]
    if probe and "readinessProbe" not in (container or {}):
        main["readinessProbe"] = {"tcpSocket": {"port": 8080}}
    spec = {"containers": [merged(main, container)], "volumes": volumes}
    spec = merged(spec, {"nodeName": node, "nodeSelector": node_selector, "tolerations": tolerations})
    if one_per_node:
        apart = [{"labelSelector": {"matchLabels": {"app": app}}, "topologyKey": HOSTNAME}]
        spec["affinity"] = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": apart}}
    metadata = {
        "labels": {"app": app, **(labels or {})},
        "annotations": merged(annotations or {}, behaviour(**behaviours)),
    }
    return {"metadata": metadata, "spec": merged(spec, pod_spec)}


def preferring(pool):
    """A `pod_spec` for pods that go to that pool of OVHcloud's stand-in whenever it is open."""
    rule = {"key": "nodepool", "operator": "In", "values": [pool]}
    term = {"weight": 100, "preference": {"matchExpressions": [rule]}}
    return {"affinity": {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [term]}}}


def _object(api_version, kind, name, namespace, spec, overrides):
    metadata = {"name": name, "labels": {"app": name}} | ({"namespace": namespace} if namespace else {})
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": merged(spec, overrides)}


def _selecting(name, pod_options):
    return {"selector": {"matchLabels": {"app": name}}, "template": pod_template(name, **pod_options)}


def deployment(name, replicas=1, *, namespace="default", spec=None, **pod_options):
    return _object(
        "apps/v1", "Deployment", name, namespace, {"replicas": replicas, **_selecting(name, pod_options)}, spec
    )


def replicaset(name, replicas=1, **options):
    return deployment(name, replicas, **options) | {"kind": "ReplicaSet"}


def statefulset(name, replicas=1, *, namespace="default", storage=None, spec=None, **pod_options):
    """`storage` gives each pod a claim `data` of that class: `lab` (CSI, zonal) or `lab-local`."""
    base = {
        "replicas": replicas,
        "serviceName": name,
        "podManagementPolicy": "Parallel",
        **_selecting(name, pod_options),
    }
    if storage:
        base["volumeClaimTemplates"] = [{"metadata": {"name": "data"}, "spec": claim("data", storage=storage)["spec"]}]
        base["template"]["spec"]["containers"][0]["volumeMounts"].append({"name": "data", "mountPath": "/data"})
    return _object("apps/v1", "StatefulSet", name, namespace, base, spec)


def daemonset(name, *, namespace="default", spec=None, **pod_options):
    return _object("apps/v1", "DaemonSet", name, namespace, _selecting(name, pod_options), spec)


def job(name, *, namespace="default", spec=None, **pod_options):
    """It runs until evicted, unless `complete_after` or `fail_after` is given."""
    template = pod_template(name, **pod_options)
    template["spec"].setdefault("restartPolicy", "Never")
    return _object("batch/v1", "Job", name, namespace, {"template": template}, spec)


def cron_job(name, *, namespace="default", spec=None, **pod_options):
    """Its schedule, the 30th of February, never comes."""
    base = {"schedule": "0 0 30 2 *", "jobTemplate": {"spec": job(name, **pod_options)["spec"]}}
    return _object("batch/v1", "CronJob", name, namespace, base, spec)


def pod(name, *, namespace="default", spec=None, **pod_options):
    template = pod_template(name, **pod_options)
    return merged(_object("v1", "Pod", name, namespace, template["spec"], spec), {"metadata": template["metadata"]})


def budget(name, *, app=None, min_available=None, max_unavailable=None, namespace="default", spec=None):
    limits = {"minAvailable": min_available, "maxUnavailable": max_unavailable}
    base = merged({"selector": {"matchLabels": {"app": app or name}}}, limits)
    return _object("policy/v1", "PodDisruptionBudget", name, namespace, base, spec)


def service(name, *, app=None, port=80, target_port=8080, namespace="default", spec=None):
    base = {"selector": {"app": app or name}, "ports": [{"port": port, "targetPort": target_port}]}
    return _object("v1", "Service", name, namespace, base, spec)


def claim(name, *, storage="lab", volume=None, access="ReadWriteOnce", namespace="default", spec=None):
    """A claim that the lab provisions for its first pod, or one bound to the `volume` named."""
    base = {"accessModes": [access], "resources": {"requests": {"storage": "1Gi"}}}
    base |= {"storageClassName": "", "volumeName": volume} if volume else {"storageClassName": storage}
    return _object("v1", "PersistentVolumeClaim", name, namespace, base, spec)


def volume(name, *, zone=None, node=None, access="ReadWriteOnce", spec=None):
    """A CSI volume, tied to a `zone` if one is given, or a local volume on a `node`."""
    base = {"capacity": {"storage": "1Gi"}, "accessModes": [access]}
    base |= {"local": {"path": f"/mnt/{name}"}} if node else {"csi": {"driver": CSI_DRIVER, "volumeHandle": name}}
    if node or zone:
        place = {"key": HOSTNAME if node else ZONE, "operator": "In", "values": [node or zone]}
        base["nodeAffinity"] = {"required": {"nodeSelectorTerms": [{"matchExpressions": [place]}]}}
    return _object("v1", "PersistentVolume", name, None, base, spec)
