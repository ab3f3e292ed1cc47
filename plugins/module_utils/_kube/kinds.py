"""The kinds of object that are listed and watched."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Generic, TypeVar

from .objects import Budget, Controller, EndpointSlice, KubeObject, Node, Pod, Service

T_co = TypeVar("T_co", bound=KubeObject, covariant=True)


@dataclass(frozen=True)
class Kind(Generic[T_co]):
    group: str
    plural: str
    view: type[T_co]
    version: str = "v1"
    custom: bool = False
    """A cluster may lack it, which costs no request, or keep it from us: see `Snapshot.unreadable`."""

    @property
    def name(self) -> str:
        return f"{self.plural}.{self.group}".rstrip(".")

    @property
    def root(self) -> str:
        return f"/apis/{self.group}/{self.version}" if self.group else f"/api/{self.version}"

    @property
    def path(self) -> str:
        return f"{self.root}/{self.plural}"

    def path_of(self, item: KubeObject) -> str:
        scope = f"/namespaces/{item.namespace}" if item.namespace else ""
        return f"{self.root}{scope}/{self.plural}/{item.name}"


NODES = Kind("", "nodes", Node)
PODS = Kind("", "pods", Pod)
SERVICES = Kind("", "services", Service)
CLAIMS = Kind("", "persistentvolumeclaims", KubeObject)
VOLUMES = Kind("", "persistentvolumes", KubeObject)
NAMESPACES = Kind("", "namespaces", KubeObject)
QUOTAS = Kind("", "resourcequotas", KubeObject)
LIMIT_RANGES = Kind("", "limitranges", KubeObject)
DEPLOYMENTS = Kind("apps", "deployments", Controller)
REPLICA_SETS = Kind("apps", "replicasets", Controller)
STATEFUL_SETS = Kind("apps", "statefulsets", Controller)
DAEMON_SETS = Kind("apps", "daemonsets", Controller)
JOBS = Kind("batch", "jobs", Controller)
CRON_JOBS = Kind("batch", "cronjobs", KubeObject)
BUDGETS = Kind("policy", "poddisruptionbudgets", Budget)
ENDPOINT_SLICES = Kind("discovery.k8s.io", "endpointslices", EndpointSlice)
ATTACHMENTS = Kind("storage.k8s.io", "volumeattachments", KubeObject)
CSI_NODES = Kind("storage.k8s.io", "csinodes", KubeObject)
STORAGE_CLASSES = Kind("storage.k8s.io", "storageclasses", KubeObject, custom=True)
"""Listed with the volumes, if one of those is a disk of Google's."""
NETWORK_POLICIES = Kind("networking.k8s.io", "networkpolicies", KubeObject)
VALIDATING_WEBHOOKS = Kind("admissionregistration.k8s.io", "validatingwebhookconfigurations", KubeObject)
MUTATING_WEBHOOKS = Kind("admissionregistration.k8s.io", "mutatingwebhookconfigurations", KubeObject)
API_SERVICES = Kind("apiregistration.k8s.io", "apiservices", KubeObject)
ROLLOUTS = Kind("argoproj.io", "rollouts", KubeObject, "v1alpha1", custom=True)
TARGET_BINDINGS = Kind("elbv2.k8s.aws", "targetgroupbindings", KubeObject, "v1beta1", custom=True)

EDITABLE: dict[str, Kind[KubeObject]] = {
    "Deployment": DEPLOYMENTS,
    "StatefulSet": STATEFUL_SETS,
    "ReplicaSet": REPLICA_SETS,
    "DaemonSet": DAEMON_SETS,
    "CronJob": CRON_JOBS,
}
"""Those whose pod template can be changed."""

WORKLOAD_KINDS: tuple[Kind[KubeObject], ...] = (
    NODES,
    PODS,
    DEPLOYMENTS,
    REPLICA_SETS,
    STATEFUL_SETS,
    DAEMON_SETS,
    JOBS,
)
"""Enough to tell whose each pod is."""
WATCHED_KINDS = (*WORKLOAD_KINDS, BUDGETS, SERVICES, ENDPOINT_SLICES, ATTACHMENTS, CLAIMS, VOLUMES)
DRAIN_KINDS = (
    *WATCHED_KINDS,
    NETWORK_POLICIES,
    VALIDATING_WEBHOOKS,
    MUTATING_WEBHOOKS,
    API_SERVICES,
    ROLLOUTS,
    TARGET_BINDINGS,
)
