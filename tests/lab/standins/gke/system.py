"""What Google runs on a default Standard cluster with managed Prometheus' rules in use.

Names, replicas, strategies, marks, volumes and priorities follow published listings of real clusters and the manifests
of managed Prometheus. Each pod has one container, with about the requests of all of the real one's.
"""

from lab.manifests import daemonset, deployment, pod, service, statefulset
from lab.objects import merged

SYSTEM, PROMETHEUS, METRICS = "kube-system", "gmp-system", "gke-managed-cim"
LONE = (f"{METRICS}/kube-state-metrics", f"{PROMETHEUS}/alertmanager")  # StatefulSets of one pod, which must lapse
ADMISSION = "admissionregistration.k8s.io/v1"
EVICTABLE = {"cluster-autoscaler.kubernetes.io/safe-to-evict": "true"}
EVERYWHERE = [{"operator": "Exists", "effect": effect} for effect in ("NoSchedule", "NoExecute")]
ADD_ONS = [
    {"key": "CriticalAddonsOnly", "operator": "Exists"},
    {"key": "components.gke.io/gke-managed-components", "operator": "Exists"},
    {"key": "kubernetes.io/arch", "value": "arm64", "effect": "NoSchedule"},
]
CRITICAL = {"priorityClassName": "system-cluster-critical"}
NODE_CRITICAL = {"priorityClassName": "system-node-critical", "hostNetwork": True}


def _component(name):
    return {"components.gke.io/component-name": name}


def _mounted(sources):
    """`sources` has a volume for each path."""
    names = {path: path.strip("/").replace("/", "-") for path in sources}
    return {
        "volumes": [{"name": names[path], **source} for path, source in sources.items()],
        "container": {"volumeMounts": [{"name": name, "mountPath": path} for path, name in names.items()]},
    }


def _scratch(path):
    return _mounted({path: {"emptyDir": {}}})


def _host(*paths):
    return _mounted({path: {"hostPath": {"path": path}} for path in paths})


def _add_on(build, name, *replicas, cpu, memory, namespace=SYSTEM, **options):
    defaults = {"probe": False, "tolerations": ADD_ONS, "node_selector": {"kubernetes.io/os": "linux"}}
    made = build(name, *replicas, namespace=namespace, cpu=cpu, memory=memory, **defaults | options)
    return merged(made, {"metadata": {"labels": {"addonmanager.kubernetes.io/mode": "Reconcile"}}})


def _agent(name, **options):
    return _add_on(daemonset, name, tolerations=EVERYWHERE, **options)


def _services():
    surge_only = {"strategy": {"rollingUpdate": {"maxSurge": "10%", "maxUnavailable": 0}}}
    dns = {"annotations": _component("kubedns"), "pod_spec": CRITICAL, "probe": True, "spec": surge_only}
    tunnel = {"annotations": _component("konnectivitynetworkproxy-combined") | EVICTABLE, "pod_spec": CRITICAL}
    balancer = {"annotations": _component("l7-lb-controller-combined")}
    return [
        _add_on(deployment, "kube-dns", 2, cpu="270m", memory="155Mi", **dns),
        service("kube-dns", namespace=SYSTEM, port=53, target_port=53),
        _add_on(deployment, "kube-dns-autoscaler", cpu="20m", memory="10Mi", pod_spec=CRITICAL),
        _add_on(deployment, "konnectivity-agent", 3, cpu="15m", memory="60Mi", **tunnel),
        _add_on(deployment, "konnectivity-agent-autoscaler", cpu="10m", memory="10M", **tunnel),
        _add_on(deployment, "l7-default-backend", cpu="10m", memory="20Mi", **balancer),
        service("default-http-backend", app="l7-default-backend", namespace=SYSTEM, spec={"type": "NodePort"}),
        _add_on(deployment, "metrics-server", cpu="48m", memory="105Mi", pod_spec=CRITICAL, **_scratch("/tmp")),
        service("metrics-server", namespace=SYSTEM, port=443, target_port=10250),
    ]


def _monitoring():
    events = {"annotations": _component("event-exporter"), **_host("/etc/ssl/certs")}
    state = {"namespace": METRICS, "annotations": _component("cluster-infra-metrics"), "probe": True}
    operator = {"namespace": PROMETHEUS, "cpu": "1m", "memory": "16M", "probe": True}
    rules = operator | {"annotations": _component("managed_prometheus") | EVICTABLE}
    return [
        _add_on(deployment, "event-exporter-gke", cpu="3m", memory="100Mi", **events),
        _add_on(statefulset, "kube-state-metrics", cpu="105m", memory="130Mi", **state),
        _add_on(deployment, "gmp-operator", **operator, **_scratch("/etc/tls/private")),
        service("gmp-operator", namespace=PROMETHEUS, port=443, target_port=10250),
        _add_on(deployment, "rule-evaluator", **rules, **_scratch("/prometheus/rules-out")),
        _add_on(statefulset, "alertmanager", **rules | {"probe": False}, **_scratch("/alertmanager-data")),
        service("alertmanager", namespace=PROMETHEUS, port=9093, target_port=9093, spec={"clusterIP": "None"}),
    ]


def _agents():
    logs = _host("/var/log", "/var/run/google-fluentbit/pos-files")
    return [
        _agent("fluentbit-gke", cpu="105m", memory="230Mi", pod_spec=NODE_CRITICAL, **logs),
        _agent("gke-metrics-agent", cpu="20m", memory="150Mi", pod_spec=NODE_CRITICAL),
        _agent("pdcsi-node", cpu="10m", memory="20Mi", pod_spec=NODE_CRITICAL, **_host("/var/lib/kubelet", "/dev")),
        _agent("collector", cpu="5m", memory="36M", namespace=PROMETHEUS, **_scratch("/prometheus/data")),
    ]


def _webhooks():
    """Managed Prometheus' fails closed. Warden's is on Standard clusters too, and so no sign of Autopilot."""
    name, header = "gmp-operator.gmp-system.monitoring.googleapis.com", {"apiVersion": ADMISSION}
    rule = {"apiGroups": ["monitoring.googleapis.com"], "apiVersions": ["v1"], "resources": ["podmonitorings"]}
    hook = {
        "name": f"default.podmonitorings.{name}",
        "clientConfig": {"service": {"namespace": PROMETHEUS, "name": "gmp-operator"}},
        "rules": [rule | {"operations": ["CREATE", "UPDATE"]}],
        "failurePolicy": "Fail",
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
    }
    header["kind"] = "MutatingWebhookConfiguration"
    return [
        header | {"metadata": {"name": name}, "webhooks": [hook]},
        header | {"metadata": {"name": "warden-mutating.config.common-webhooks.networking.gke.io"}},
    ]


def workloads():
    return [*_agents(), *_services(), *_monitoring(), *_webhooks()]


def _on_node(name, node, **options):
    return pod(
        name, namespace=SYSTEM, node=node, probe=False, tolerations=EVERYWHERE, pod_spec=NODE_CRITICAL, **options
    )


def kube_proxy(node):
    """A static pod, as its kubelet mirrors it."""
    mirror = {"kubernetes.io/config.mirror": "0", "kubernetes.io/config.source": "file"}
    return _on_node(f"kube-proxy-{node}", node, cpu="100m", labels={"app": "kube-proxy"}, annotations=mirror)


def balloon(node):
    """With no owner, it holds the part of a resizable Autopilot machine that is not in use."""
    return _on_node(
        "gke-system-balloon-pod", node, annotations={"cluster-autoscaler.kubernetes.io/daemonset-pod": "true"}
    )
