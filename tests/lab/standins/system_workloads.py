"""What kOps, kubeadm and Google Distributed Cloud run on workers, in the fields that decide how a pod can move.

Those of kOps and kubeadm follow their manifests. Google publishes only names, kinds and counts, so the rest of its
are the defaults, or those of the upstream projects.
"""

from lab.manifests import budget, daemonset, deployment, service, statefulset, volume
from lab.objects import HOSTNAME, ZONE

SYSTEM = "kube-system"
ADD_ONS_ONLY = [{"key": "CriticalAddonsOnly", "operator": "Exists"}]
CONTROL_PLANE = "node-role.kubernetes.io/control-plane"
DNS_PORTS = [{"name": "dns", "port": 53, "protocol": "UDP"}, {"name": "metrics", "port": 9153}]


def _agent(name, *paths, namespace=SYSTEM, port=None, host_network=True):
    volumes = [{"name": f"host-{number}", "hostPath": {"path": path}} for number, path in enumerate(paths)]
    return daemonset(
        name,
        namespace=namespace,
        cpu="10m",
        volumes=volumes,
        tolerations=[{"operator": "Exists"}],
        container={"ports": [{"containerPort": port, "hostPort": port}]} if port else None,
        pod_spec={"hostNetwork": host_network},
    )


def _add_on(name, replicas=1, namespace=SYSTEM, rolling=None, spread=None, **options):
    """With `spread`, the further fields of its rule, no two of its pods may share a node while another has none."""
    pod_spec = {"priorityClassName": "system-cluster-critical"} if namespace == SYSTEM else {}
    if spread is not None:
        rule = {"maxSkew": 1, "labelSelector": {"matchLabels": {"app": name}}}
        pod_spec["topologySpreadConstraints"] = [
            rule | {"topologyKey": ZONE, "whenUnsatisfiable": "ScheduleAnyway"},
            rule | {"topologyKey": HOSTNAME, "whenUnsatisfiable": "DoNotSchedule"} | spread,
        ]
    spec = {"strategy": {"rollingUpdate": rolling}} if rolling else None
    return deployment(name, replicas, namespace=namespace, cpu="20m", spec=spec, pod_spec=pod_spec, **options)


def _service(name, port, app=None, namespace=SYSTEM, port_name="https"):
    return service(name, app=app, namespace=namespace, spec={"ports": [{"name": port_name, "port": port}]})


def _dns(**options):
    return [
        _add_on("coredns", 2, **options),
        service("kube-dns", app="coredns", namespace=SYSTEM, spec={"ports": DNS_PORTS}),
    ]


def _scratch(name):
    return [{"name": name, "emptyDir": {}}]


def of_kops():
    """On AWS, with metrics-server, and with IAM roles for service accounts, which put the EBS controller on workers."""
    on_control_plane = {
        "node_selector": {CONTROL_PLANE: ""},
        "tolerations": [{"key": CONTROL_PLANE, "operator": "Exists"}],
    }
    rolling = {"maxSurge": "10%", "maxUnavailable": 1}
    return [
        *_dns(rolling=rolling, spread={"nodeTaintsPolicy": "Honor"}, tolerations=ADD_ONS_ONLY),
        budget("kube-dns", app="coredns", max_unavailable="33%", namespace=SYSTEM),
        _add_on("coredns-autoscaler", probe=False, tolerations=ADD_ONS_ONLY),
        _add_on("metrics-server", 2, spread={}, volumes=_scratch("tmp")),
        _service("metrics-server", 443),
        budget("metrics-server", min_available=1, namespace=SYSTEM),
        _add_on("ebs-csi-controller", rolling={"maxUnavailable": 1}, spread={}, volumes=_scratch("socket-dir")),
        _service("ebs-csi-controller", 3301, port_name="metrics"),
        budget("ebs-csi-controller", max_unavailable=1, namespace=SYSTEM),
        deployment("dns-controller", namespace=SYSTEM, spec={"strategy": {"type": "Recreate"}}, **on_control_plane),
        _agent("ebs-csi-node", "/var/lib/kubelet", "/dev", host_network=False),
        _agent("cilium", "/var/run/cilium", "/sys/fs/bpf", "/opt/cni/bin", "/etc/cni/net.d"),
    ]


def of_kubeadm():
    """With flannel."""
    tolerations = [*ADD_ONS_ONLY, {"key": CONTROL_PLANE, "effect": "NoSchedule"}]
    return [
        *_dns(rolling={"maxUnavailable": 1}, tolerations=tolerations),
        _agent("kube-proxy", "/run/xtables.lock", "/lib/modules"),
        _agent("kube-flannel-ds", "/run/flannel", "/opt/cni/bin", "/etc/cni/net.d", namespace="kube-flannel"),
    ]


def of_eks():
    """The three add-ons of a new cluster."""
    return [
        *_dns(rolling={"maxSurge": "25%", "maxUnavailable": 1}, tolerations=ADD_ONS_ONLY),
        budget("coredns", max_unavailable=1, namespace=SYSTEM),
        _agent(
            "aws-node", "/opt/cni/bin", "/etc/cni/net.d", "/var/log/aws-routed-eni", "/var/run/aws-node", port=61678
        ),
        _agent("kube-proxy", "/var/log", "/run/xtables.lock", "/lib/modules"),
    ]


def of_gdc(workers, with_prometheus=False):
    """Early releases ran a lone Prometheus. Every worker has a local volume that nothing has claimed."""
    lone = ("anet-operator", "core-dns-autoscaler", "stackdriver-operator", "stackdriver-metadata-agent-cluster-level")
    metrics = "gke-managed-metrics-server"
    prometheus = [
        statefulset("stackdriver-prometheus-k8s", namespace=SYSTEM, storage="lab"),
        _service("stackdriver-prometheus-k8s", 9090, port_name="web"),
    ]
    return [
        *_dns(),
        *(_add_on(name, probe=False) for name in lone),
        _add_on("kube-state-metrics"),
        _service("kube-state-metrics", 9443),
        _add_on("metrics-server", namespace=metrics, volumes=_scratch("tmp")),
        _service("metrics-server", 443, namespace=metrics),
        _add_on("gke-connect-agent", namespace="gke-connect"),
        _service("gke-connect-monitoring", 8080, "gke-connect-agent", "gke-connect", "monitoring"),
        _add_on("istio-ingress", 2, "gke-system"),
        _service("istio-ingress", 443, namespace="gke-system"),
        _agent("anetd", "/var/run/cilium", "/sys/fs/bpf", "/opt/cni/bin"),
        _agent("localpv", "/mnt/localpv-share", "/mnt/localpv-disk", host_network=False),
        _agent("node-exporter", "/proc", "/sys", port=9100),
        _agent("stackdriver-log-forwarder", "/var/log", host_network=False),
        *(volume(f"local-pv-{node}", node=node, spec={"storageClassName": "local-shared"}) for node in workers),
        *(prometheus if with_prometheus else ()),
    ]
