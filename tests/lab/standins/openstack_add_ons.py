"""The system workloads on the workers of OVHcloud and Magnum, as far as they matter to a drain.

Magnum's follow its drivers' manifests. OVHcloud publishes only the names of its own, so the rest is as upstream has it.
"""

from lab.manifests import budget, daemonset, deployment, service

GAPS = ("kube-system/calico-kube-controllers",)
SYSTEM = {"namespace": "kube-system"}
CRITICAL = {"key": "CriticalAddonsOnly", "operator": "Exists"}
EVERYWHERE = [CRITICAL, *({"effect": effect, "operator": "Exists"} for effect in ("NoSchedule", "NoExecute"))]
HOST_NETWORK = {"hostNetwork": True}
TMP = [{"name": "tmp", "emptyDir": {}}]


def _agent(name, *paths):
    volumes = [{"name": f"host-{index}", "hostPath": {"path": path}} for index, path in enumerate(paths)]
    return daemonset(name, tolerations=EVERYWHERE, volumes=volumes, pod_spec=HOST_NETWORK, **SYSTEM)


def _rolling(**limits):
    return {"strategy": {"rollingUpdate": limits}}


def _dns(tolerations):
    return [
        deployment("coredns", 2, spec=_rolling(maxUnavailable=1), tolerations=tolerations, **SYSTEM),
        service("kube-dns", app="coredns", port=53, **SYSTEM),
    ]


def _scaled_dns_and_metrics(dns_tolerations):
    return [
        *_dns(dns_tolerations),
        deployment("kube-dns-autoscaler", probe=False, tolerations=[CRITICAL], **SYSTEM),
        deployment("metrics-server", spec=_rolling(maxUnavailable=0), volumes=TMP, **SYSTEM),
        service("metrics-server", port=443, **SYSTEM),
    ]


def _calico(agent):
    name = "calico-kube-controllers"
    return [
        _agent(agent, "/var/lib/calico", "/var/run/calico"),
        deployment(name, spec={"strategy": {"type": "Recreate"}}, tolerations=[CRITICAL], **SYSTEM),
        budget(name, max_unavailable=1, **SYSTEM),
    ]


def ovh():
    """The Free plan's."""
    return [
        *_calico("canal"),
        *_scaled_dns_and_metrics([CRITICAL]),
        *map(_agent, ("kube-proxy", "ovhcloud-apiserver-proxy")),
        deployment("ovhcloud-konnectivity-agent", 2, probe=False, tolerations=[CRITICAL], **SYSTEM),
    ]


def magnum(driver):
    """Heat's, or else those of magnum-cluster-api."""
    common = [*_calico("calico-node"), _agent("csi-cinder-nodeplugin", "/var/lib/kubelet", "/dev")]
    if driver == "heat":
        dashboard = ("kubernetes-dashboard", "dashboard-metrics-scraper")
        return [
            *common,
            *_scaled_dns_and_metrics(EVERYWHERE),
            *(deployment(name, probe=False, volumes=TMP, **SYSTEM) for name in dashboard),
            *(service(name, **SYSTEM) for name in dashboard),
        ]
    pods = [{"name": "pods-mount-dir", "hostPath": {"path": "/var/lib/kubelet/pods"}}]
    return [
        *common,
        *_dns([CRITICAL]),
        *map(_agent, ("kube-proxy", "csi-nfs-node")),
        deployment("csi-cinder-controllerplugin", spec=_rolling(maxUnavailable=0, maxSurge=1), probe=False, **SYSTEM),
        deployment("csi-nfs-controller", probe=False, volumes=pods, pod_spec=HOST_NETWORK, **SYSTEM),
    ]
