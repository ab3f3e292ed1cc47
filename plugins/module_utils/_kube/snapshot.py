"""The cluster at one moment, with the indexes that the plan, the drain and the health gate share."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

from .._values import at
from . import kinds
from .kinds import Kind
from .objects import ROLLOUT, TEMPLATE_HASH, Budget, Controller, KubeObject, Node, Pod, Service
from .rollouts import as_controller, is_releasing, is_rollout
from .selectors import SelectorIndex, keys_of

T = TypeVar("T", bound=KubeObject)

_BUILT_IN = {
    ("apps", "Deployment"): kinds.DEPLOYMENTS,
    ("apps", "ReplicaSet"): kinds.REPLICA_SETS,
    ("apps", "StatefulSet"): kinds.STATEFUL_SETS,
    ("apps", "DaemonSet"): kinds.DAEMON_SETS,
    ("batch", "Job"): kinds.JOBS,
}
SCALED_KINDS = ("Deployment", "ReplicaSet", "StatefulSet", ROLLOUT)

# One pod by design, and their operator has moved the work away by the time it lets the pod go.
HANDED_OVER_KINDS = ("VirtualMachineInstance", "InstanceManager")


class WorkloadId(NamedTuple):
    kind: str
    """`Pod` when it has no controller, and `Job` for any controller's pods that end by themselves.

    A custom kind that shares a built-in one's name carries its group.
    """
    namespace: str
    name: str

    @property
    def key(self) -> str:
        return f"{self.namespace}/{self.name}"

    def __str__(self) -> str:
        return f"{self.kind} {self.key}"

    @classmethod
    def parse(cls, text: str) -> WorkloadId:
        kind, _sep, key = text.partition(" ")
        return cls(kind, *key.split("/", 1))


@dataclass
class Workload:
    id: WorkloadId
    owner: Controller | None
    """None for a bare pod, a custom controller, or an owner that is gone."""
    pods: list[Pod] = field(default_factory=list)
    """Those not finished. A detached pod counts as its Deployment's."""

    @property
    def desired(self) -> int:
        if self.owner and self.id.kind in SCALED_KINDS:
            return self.owner.replicas
        return sum(not pod.terminating for pod in self.pods)

    @property
    def serving(self) -> int:
        return sum(pod.ready and not pod.terminating for pod in self.pods)


class Snapshot:
    def __init__(
        self, objects: Mapping[Kind[Any], Mapping[str, Any]], unreadable: Mapping[Kind[Any], str] | None = None
    ) -> None:
        self._objects = objects
        self.unreadable = unreadable or {}
        """The custom kinds that look empty but may not be, each with a clause that says why."""
        self._owners: dict[tuple[object, ...], tuple[WorkloadId, Controller | None]] = {}
        self._behind: dict[str, dict[str, list[Workload]]] = {}

    @classmethod
    def of(cls, objects: Mapping[Kind[Any], Iterable[KubeObject]]) -> Snapshot:
        return cls({kind: {item.key: item for item in items} for kind, items in objects.items()})

    def all(self, kind: Kind[T]) -> Iterable[T]:
        return self._objects.get(kind, {}).values()

    def get(self, kind: Kind[T], key: str) -> T | None:
        return self._objects.get(kind, {}).get(key)

    @cached_property
    def nodes(self) -> list[Node]:
        return sorted(self.all(kinds.NODES), key=lambda node: node.name)

    @cached_property
    def _pods_by_node(self) -> dict[str, list[Pod]]:
        grouped = defaultdict(list)
        for pod in self.all(kinds.PODS):
            if not pod.finished:
                grouped[pod.node].append(pod)
        return grouped

    def pods_on(self, node: str) -> list[Pod]:
        """Those not finished."""
        return self._pods_by_node.get(node, [])

    def owner_of(self, pod: Pod) -> tuple[WorkloadId, Controller | None]:
        if detachment := pod.detachment:
            identity = WorkloadId(detachment.kind, pod.namespace, detachment.deployment)
            if identity.kind == ROLLOUT:
                return identity, self._rollouts.get(identity.key)
            return identity, self.get(kinds.DEPLOYMENTS, identity.key)
        if not (reference := pod.controller) or pod.mirror:
            return WorkloadId("Pod", pod.namespace, pod.name), None
        key = (pod.namespace, reference["name"], reference["kind"], reference.get("apiVersion"), pod.ends_by_itself)
        if key not in self._owners:
            self._owners[key] = self._top_owner(pod, reference)
        return self._owners[key]

    def _top_owner(self, pod: Pod, reference: Mapping[str, Any]) -> tuple[WorkloadId, Controller | None]:
        identity, owner = self._resolve(pod.namespace, reference)
        if identity.kind == "ReplicaSet" and owner and owner.controller:
            if is_rollout(owner.controller):
                identity = WorkloadId(ROLLOUT, pod.namespace, owner.controller["name"])
                return identity, self._rollouts.get(identity.key)
            return self._resolve(pod.namespace, owner.controller)
        if pod.ends_by_itself and owner is None and identity.kind not in HANDED_OVER_KINDS:
            return identity._replace(kind="Job"), None
        return identity, owner

    def _resolve(self, namespace: str, reference: Mapping[str, Any]) -> tuple[WorkloadId, Controller | None]:
        group, name = reference.get("apiVersion", "").rpartition("/")[0], reference["kind"]
        if kind := _BUILT_IN.get((group, name)):
            return WorkloadId(name, namespace, reference["name"]), self.get(kind, f"{namespace}/{reference['name']}")
        if name == "Pod" or any(name == built_in for _unused, built_in in _BUILT_IN):
            name = f"{name}.{group}"
        return WorkloadId(name, namespace, reference["name"]), None

    @cached_property
    def workloads(self) -> dict[WorkloadId, Workload]:
        """Every workload that has a pod, and every Deployment and StatefulSet."""
        found = {}
        for name, kind in (("Deployment", kinds.DEPLOYMENTS), ("StatefulSet", kinds.STATEFUL_SETS)):
            for controller in self.all(kind):
                identity = WorkloadId(name, controller.namespace, controller.name)
                found[identity] = Workload(identity, controller)
        for pod in self.all(kinds.PODS):
            if not pod.finished:
                identity, owner = self.owner_of(pod)
                if identity not in found:
                    found[identity] = Workload(identity, owner)
                found[identity].pods.append(pod)
        return found

    @cached_property
    def _workloads_by_namespace(self) -> dict[str, list[Workload]]:
        grouped = defaultdict(list)
        for workload in self.workloads.values():
            grouped[workload.id.namespace].append(workload)
        return grouped

    def workloads_in(self, namespace: str) -> list[Workload]:
        return self._workloads_by_namespace.get(namespace, [])

    @cached_property
    def _active_replica_sets(self) -> dict[str, list[Controller]]:
        grouped = defaultdict(list)
        for replica_set in self.all(kinds.REPLICA_SETS):
            if replica_set.controller and replica_set.replicas:
                grouped[replica_set.controller["uid"]].append(replica_set)
        return grouped

    @cached_property
    def _rollouts(self) -> dict[str, Controller]:
        """Those that want a pod."""
        return {
            key: as_controller(active, self.get(kinds.ROLLOUTS, key))
            for active in self._active_replica_sets.values()
            if (reference := active[0].controller) and is_rollout(reference)
            for key in [f"{active[0].namespace}/{reference['name']}"]
        }

    def active_replica_sets(self, deployment: Controller) -> list[Controller]:
        return self._active_replica_sets.get(deployment.uid, [])

    def rolling_out(self, workload: Workload) -> bool:
        """Whether its own controller is replacing pods, or has yet to react to an edit."""
        owner = workload.owner
        if owner and workload.id.kind == ROLLOUT and (rollout := self.get(kinds.ROLLOUTS, owner.key)):
            return is_releasing(rollout, len(self.active_replica_sets(owner)))
        if owner is None or workload.id.kind not in ("Deployment", "StatefulSet"):
            return False
        if not owner.observed:
            return True
        if workload.id.kind == "Deployment":
            return len(self.active_replica_sets(owner)) > 1
        strategy = owner.spec.get("updateStrategy") or {}
        to_update = owner.replicas - (strategy.get("rollingUpdate") or {}).get("partition", 0)
        revised = owner.status.get("currentRevision") != owner.status.get("updateRevision")
        return strategy.get("type") != "OnDelete" and revised and owner.status.get("updatedReplicas", 0) < to_update

    @cached_property
    def _budgets(self) -> SelectorIndex[Budget]:
        return SelectorIndex((budget.namespace, budget.selector, budget) for budget in self.all(kinds.BUDGETS))

    def budgets_of(self, pod: Pod) -> list[Budget]:
        return self.budgets_matching(pod.namespace, pod.labels)

    def budgets_matching(self, namespace: str, labels: Mapping[str, str]) -> list[Budget]:
        return self._budgets.matching(namespace, labels)

    @cached_property
    def _services(self) -> SelectorIndex[Service]:
        return SelectorIndex((service.namespace, service.selector, service) for service in self.all(kinds.SERVICES))

    def services_of(self, pod: Pod) -> list[Service]:
        return self.services_matching(pod.namespace, pod.labels)

    def services_matching(self, namespace: str, labels: Mapping[str, str]) -> list[Service]:
        return self._services.matching(namespace, labels)

    def workloads_behind(self, service: Service) -> list[Workload]:
        """With pods just now or not."""
        if service.namespace not in self._behind:
            found = defaultdict(list)
            for workload in self.workloads_in(service.namespace):
                labels = [pod.labels for pod in workload.pods]
                if workload.owner and not labels:
                    labels = [at(workload.owner.template, "metadata.labels") or {}]
                for key in {item.key for own in labels for item in self.services_matching(service.namespace, own)}:
                    found[key].append(workload)
            self._behind[service.namespace] = found
        return self._behind[service.namespace].get(service.key, [])

    @cached_property
    def pod_targeted_services(self) -> set[str]:
        """Those whose pods a load balancer of Google's or AWS's sends to directly."""
        groups = (item.key for item in self.all(kinds.SERVICES) if "cloud.google.com/neg-status" in item.annotations)
        bindings = (item for item in self.all(kinds.TARGET_BINDINGS) if item.spec.get("targetType") != "instance")
        return {*groups, *(f"{item.namespace}/{at(item.spec, 'serviceRef.name')}" for item in bindings)}

    @cached_property
    def ready_endpoints(self) -> dict[str, set[str]]:
        """For each Service, the UIDs of the pods that it sends traffic to."""
        ready: dict[str, set[str]] = defaultdict(set)
        for endpoint_slice in self.all(kinds.ENDPOINT_SLICES):
            ready[endpoint_slice.service] |= endpoint_slice.ready_pods
        return ready

    @cached_property
    def _pods_by_uid(self) -> dict[str, Pod]:
        return {pod.uid: pod for pod in self.all(kinds.PODS)}

    def backends(self, service: str) -> list[Pod]:
        """The pods behind a Service's ready endpoints."""
        return list(filter(None, map(self._pods_by_uid.get, self.ready_endpoints.get(service, ()))))

    def volumes_of(self, pod: Pod) -> list[tuple[KubeObject, KubeObject | None]]:
        """Each claim of the pod, with the volume bound to it."""
        claims = filter(None, (self.get(kinds.CLAIMS, key) for key in pod.claims))
        return [(claim, self.get(kinds.VOLUMES, claim.spec.get("volumeName", ""))) for claim in claims]

    @cached_property
    def webhooks(self) -> list[dict[str, Any]]:
        configurations = (*self.all(kinds.VALIDATING_WEBHOOKS), *self.all(kinds.MUTATING_WEBHOOKS))
        return [webhook for configuration in configurations for webhook in configuration.raw.get("webhooks") or ()]

    @cached_property
    def essential_services(self) -> dict[str, str]:
        """Services without which the cluster itself stops working, and what each one serves."""
        essential = dict.fromkeys(("kube-system/kube-dns", "kube-system/coredns"), "the cluster's DNS")
        for webhook in self.webhooks:
            if (service := webhook["clientConfig"].get("service")) and webhook.get("failurePolicy") != "Ignore":
                essential[f"{service['namespace']}/{service['name']}"] = f"the fail-closed webhook {webhook['name']}"
        for api in self.all(kinds.API_SERVICES):
            if service := api.spec.get("service"):
                essential[f"{service['namespace']}/{service['name']}"] = f"the aggregated API {api.name}"
        return essential

    @cached_property
    def hash_selecting_policies(self) -> list[tuple[KubeObject, dict[str, Any]]]:
        """The pod selectors of NetworkPolicies that would see a detached pod differently."""
        return [(policy, selector) for policy, selector in self.policy_selectors if TEMPLATE_HASH in keys_of(selector)]

    @cached_property
    def policy_selectors(self) -> list[tuple[KubeObject, dict[str, Any]]]:
        """Every NetworkPolicy's selectors of pods, its peers' included."""
        found = []
        for policy in self.all(kinds.NETWORK_POLICIES):
            rules = (*(policy.spec.get("ingress") or ()), *(policy.spec.get("egress") or ()))
            peers = [peer for rule in rules for peer in rule.get("from") or rule.get("to") or ()]
            selectors = (holder.get("podSelector") for holder in (policy.spec, *peers))
            found += [(policy, selector) for selector in selectors if selector]
        return found

    @cached_property
    def _policy_index(self) -> SelectorIndex[str]:
        distinct = {repr(selector): selector for _unused, selector in self.policy_selectors}
        return SelectorIndex(("", selector, text) for text, selector in distinct.items())

    def policies_tell_apart(self, first: Mapping[str, str], second: Mapping[str, str]) -> bool:
        """In any namespace, since a policy's peers may be in any."""
        return {*self._policy_index.matching("", first)} != {*self._policy_index.matching("", second)}
