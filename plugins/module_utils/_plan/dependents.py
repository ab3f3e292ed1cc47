"""What needs particular nodes without having a pod to move off them: Services, balancers and templates. Pure."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from functools import cached_property

from .._errors import InputError
from .._findings import Finding
from .._kube import kinds
from .._kube.objects import EXCLUDE_FROM_BALANCERS, Node, Pod, Service
from .._kube.selectors import matches, parse_octavia_selector, parse_selector
from .._kube.snapshot import Snapshot, WorkloadId
from .._values import Json, at, merged, put, some
from .._workloads.behaviour import NODE_TERMS, is_agent
from .._workloads.classify import stays
from .._workloads.policy import Policy
from .demand import Demand
from .model import Removal
from .node_rules import Refusal, node_refusal
from .pins import pod_spec_of
from .slots import daemons, settled

NODE_SELECTORS = (
    "loadbalancer.openstack.org/node-selector",
    "load-balancer.hetzner.cloud/node-selector",
    "oci.oraclecloud.com/node-label-selector",
    "oci-network-load-balancer.oraclecloud.com/node-label-selector",
    "service.beta.kubernetes.io/alibaba-cloud-loadbalancer-backend-label",
    "service.beta.kubernetes.io/aws-load-balancer-target-node-labels",
    "service.beta.kubernetes.io/scw-loadbalancer-target-node-labels",
)
"""The annotations by which a Service limits its cloud balancer to some nodes."""
_WIDEN = "Let it run on the nodes that stay, or give those what it needs."


def left_behind(identity: WorkloadId, cause: str, remedy: str) -> Finding:
    return Finding("blocked", "left_behind", str(identity), cause, remedy, f"left_behind:{identity.key}")


def _named(service: Service) -> WorkloadId:
    return WorkloadId("Service", service.namespace, service.name)


class Dependents:
    def __init__(self, snapshot: Snapshot, removal: Removal, policy: Policy) -> None:
        self._snapshot, self._policy = snapshot, policy
        self._old = [settled(node) for node in removal.old]
        self._old_names = {node.name for node in removal.old}
        self._expected = [settled(node) for node in removal.expected]
        replaced = self._old_names | {node.name for node in removal.expected}
        others = [settled(node) for node in snapshot.nodes if node.name not in replaced and not node.being_removed]
        self._staying = [*self._expected, *others]
        self.remaining = [*self._staying, *removal.possible]
        """Every node that a pod could have afterwards."""
        self._refusals: dict[tuple[str, object], Refusal | None] = {}

    def findings(self, placed: Collection[WorkloadId] = ()) -> Iterator[Finding]:
        yield from self._agents()
        yield from self._endpoints_on_nodes()
        yield from self.balancers()
        for identity, spec in self._templates():
            is_judged = identity in placed or self._policy.consents.allow("unschedulable", identity.key)
            if not is_judged and (refusal := self._stranded(Demand("", identity.namespace, {}, spec))):
                yield left_behind(identity, f"It could never run again: {refusal.detail}.", _WIDEN)

    def balancers(self) -> Iterator[Finding]:
        """This alone holds for any drain, which takes its nodes out of the balancers."""
        members = [node for node in self._staying if node.ready and EXCLUDE_FROM_BALANCERS not in node.labels]
        for service in self._snapshot.all(kinds.SERVICES):
            keys = [key for key in NODE_SELECTORS if service.annotations.get(key, "").strip()]
            for key in keys if service.spec.get("type") == "LoadBalancer" and self._old else ():
                text, remedy = service.annotations[key], f"Let its annotation {key} select nodes that stay."
                try:
                    selector = (parse_octavia_selector if "openstack" in key else parse_selector)(text.strip())
                except InputError:
                    yield left_behind(_named(service), f"Its balancer's node selector {text!r} cannot be read.", remedy)
                    continue
                had, has = (any(matches(selector, node.labels) for node in side) for side in (self._old, members))
                if had and not has:
                    cause = f"Its load balancer selects nodes with {text}, and would be left with none."
                    yield left_behind(_named(service), cause, remedy)

    def _stranded(self, demand: Demand) -> Refusal | None:
        """Why it has no node afterwards, if it has one now."""
        rules = (demand.node_rules, demand.spec.get("nodeName"))
        if rules not in self._refusals:
            is_lost = all(node_refusal(demand, node) for node in self.remaining)
            is_lost = is_lost and not all(node_refusal(demand, node) for node in self._old)
            nearest = next((node_refusal(demand, node) for node in self.remaining if not node.control_plane), None)
            self._refusals[rules] = (nearest or Refusal("no_nodes", "no other node takes it")) if is_lost else None
        return self._refusals[rules]

    def _templates(self) -> Iterator[tuple[WorkloadId, Json]]:
        """The pod specs that will be scheduled some day. A DaemonSet asks for no node, so it lacks none."""
        snapshot = self._snapshot
        for name in ("Deployment", "StatefulSet", "ReplicaSet", "CronJob"):
            for owner in snapshot.all(kinds.EDITABLE[name]):
                if not owner.terminating and not (name == "ReplicaSet" and owner.controller):
                    yield WorkloadId(name, owner.namespace, owner.name), pod_spec_of(name, owner)
        for job in snapshot.all(kinds.JOBS):
            if job.spec.get("suspend") and not job.terminating:
                yield WorkloadId("Job", job.namespace, job.name), pod_spec_of("Job", job)
        for pod in snapshot.pods_on(""):
            identity, controller = snapshot.owner_of(pod)
            if (controller is None or identity.kind == "Job") and not pod.terminating:
                yield identity, pod.spec

    @cached_property
    def _daemons(self) -> dict[str, Demand]:
        return {daemon.workload: daemon for daemon in daemons(self._snapshot)}

    def _agents(self) -> Iterator[Finding]:
        pods = (pod for name in sorted(self._old_names) for pod in self._snapshot.pods_on(name))
        agents = [pod for pod in pods if pod.ready and is_agent(pod, self._snapshot)]
        yield from self._last_endpoints(agents)
        yield from self._last_host_ports(agents)

    def _last_endpoints(self, agents: list[Pod]) -> Iterator[Finding]:
        snapshot = self._snapshot
        services = {item.key: item for pod in agents for item in snapshot.services_of(pod)}
        for key, service in services.items():
            backends = snapshot.backends(key)
            if not any(map(self._serves_afterwards, backends)) and not self._static_pod_is_coming(service, backends):
                cause = f"It has the last endpoints of Service {key}, and does not serve on any node that stays."
                yield from (left_behind(snapshot.owner_of(pod)[0], cause, _WIDEN) for pod in backends)

    def _last_host_ports(self, agents: list[Pod]) -> Iterator[Finding]:
        snapshot = self._snapshot
        for identity, pod in {snapshot.owner_of(pod)[0]: pod for pod in agents if not pod.mirror}.items():
            ports = [str(port["hostPort"]) for port in pod.host_ports if "metrics" not in port.get("name", "")]
            peers = (peer for peer in snapshot.workloads[identity].pods if peer.ready)
            if ports and not snapshot.services_of(pod) and not any(map(self._serves_afterwards, peers)):
                cause = f"Clients reach it on host port {some(ports)}, and it does not serve on any node that stays."
                yield left_behind(identity, cause, _WIDEN)

    def _serves_afterwards(self, pod: Pod) -> bool:
        """It, or its like."""
        if pod.node not in self._old_names:
            return True
        if not is_agent(pod, self._snapshot):
            return not stays(pod, self._snapshot, self._policy)
        if pod.mirror:
            return any(node.name == pod.node for node in self._expected)
        daemon = self._daemons.get(str(self._snapshot.owner_of(pod)[0])) or _unbound(pod)
        return not all(node_refusal(daemon, node) for node in self._expected)

    def _static_pod_is_coming(self, service: Service, backends: list[Pod]) -> bool:
        """Only a real node shows its static pods, and the plan runs again on those."""
        return any(pod.mirror for pod in backends) and any(
            self._snapshot.get(kinds.NODES, node.name) is None
            or any(service in self._snapshot.services_of(pod) for pod in self._snapshot.pods_on(node.name))
            for node in self._expected
        )

    def _endpoints_on_nodes(self) -> Iterator[Finding]:
        """Services whose endpoints someone has written by hand, as the nodes' own addresses."""
        ending = _addresses(self._old) - _addresses(self._staying)
        written: dict[str, set[str]] = {}
        for item in self._snapshot.all(kinds.ENDPOINT_SLICES):
            for endpoint in item.raw.get("endpoints") or ():
                if not endpoint.get("targetRef"):
                    written.setdefault(item.service, set()).update(endpoint["addresses"])
        for key, addresses in written.items():
            service = self._snapshot.get(kinds.SERVICES, key)
            if service and addresses <= ending and not self._snapshot.backends(key):
                cause = f"Its only endpoints are the addresses of nodes that go: {some(sorted(addresses))}."
                yield left_behind(_named(service), cause, "Add an endpoint that stays.")


def _unbound(agent: Pod) -> Demand:
    """What another controller's per-node agent asks of a node, besides its name."""
    terms = [
        {"matchExpressions": term["matchExpressions"]}
        for term in at(agent.spec, NODE_TERMS) or ()
        if term.get("matchExpressions")
    ]
    spec = merged(agent.spec, {"nodeName": None, "affinity": None})
    return Demand("", agent.namespace, {}, put(spec, NODE_TERMS, terms) if terms else spec)


def _addresses(nodes: Collection[Node]) -> set[str]:
    return {item["address"] for node in nodes for item in node.status.get("addresses") or ()}
