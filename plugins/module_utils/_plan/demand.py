"""What a pod asks of the scheduler: one that runs, or the one that will replace it."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache

from .._kube import kinds
from .._kube.objects import TEMPLATE_HASH, KubeObject, Pod
from .._kube.quantities import ONE, Resources, pod_resources
from .._kube.snapshot import Snapshot, Workload
from .._values import Json, merged

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
Port = tuple[str, int, str]
"""Protocol, number, and address; empty for all addresses."""

_CONTAINERS = ("initContainers", "containers")
_REVISION = "deployment.kubernetes.io/revision"
_REVISION_HASH = "controller-revision-hash"


@dataclass(eq=False, slots=True)
class Demand:
    """A plan holds three for each pod, so it has slots."""

    workload: str
    namespace: str
    labels: dict[str, str]
    spec: Json
    volumes: tuple[KubeObject, ...] = ()
    terminating: bool = False
    ports: list[Port] = field(init=False)
    attachments: list[tuple[str, str]] = field(init=False)
    """The driver and name of each CSI volume."""
    minds_other_pods: bool = field(init=False)
    _requests: Resources | None = field(init=False, default=None)
    _node_rules: str = field(init=False, default="")

    def __post_init__(self) -> None:
        self.workload = sys.intern(self.workload)
        self.ports = self._host_ports()
        self.attachments = [(item.spec["csi"]["driver"], item.name) for item in self.volumes if "csi" in item.spec]
        self.minds_other_pods = bool(self.spreads or self.required("podAffinity") or self.required("podAntiAffinity"))

    @property
    def requests(self) -> Resources:
        self._requests = self._requests or _with_one_pod(*pod_resources(self.spec).items())
        return self._requests

    def _host_ports(self) -> list[Port]:
        sidecars = (item for item in self.spec.get("initContainers") or () if item.get("restartPolicy") == "Always")
        number = "containerPort" if self.spec.get("hostNetwork") else "hostPort"
        return [
            (
                port.get("protocol", "TCP"),
                port[number],
                "" if port.get("hostIP") == "0.0.0.0" else port.get("hostIP", ""),
            )
            for container in (*sidecars, *(self.spec.get("containers") or ()))
            for port in container.get("ports") or ()
            if port.get(number)
        ]

    @property
    def priority(self) -> int:
        return int(self.spec.get("priority", 0))

    def required(self, kind: str) -> list[Json]:
        """The hard terms of `podAffinity` or `podAntiAffinity`."""
        return ((self.spec.get("affinity") or {}).get(kind) or {}).get(REQUIRED) or []

    @property
    def spreads(self) -> list[Json]:
        constraints = self.spec.get("topologySpreadConstraints") or ()
        return [item for item in constraints if item.get("whenUnsatisfiable") == "DoNotSchedule"]

    @property
    def node_rules(self) -> str:
        """Equal for pods whose selectors and tolerations admit the same nodes."""
        if not self._node_rules:
            rules = [self.spec.get("nodeSelector"), node_terms(self.spec), self.spec.get("tolerations")]
            self._node_rules = sys.intern(json.dumps(rules))
        return self._node_rules


@lru_cache(maxsize=4096)
def _with_one_pod(*requests: tuple[str, int]) -> Resources:
    return {**dict(requests), "pods": ONE}


def node_terms(spec: Json) -> list[Json] | None:
    required = ((spec.get("affinity") or {}).get("nodeAffinity") or {}).get(REQUIRED)
    return None if required is None else required.get("nodeSelectorTerms") or []


def ports_clash(first: Port, second: Port) -> bool:
    return first[:2] == second[:2] and (first[2] == second[2] or not first[2] or not second[2])


def _volumes(pod: Pod, snapshot: Snapshot) -> tuple[KubeObject, ...]:
    return tuple(volume for _claim, volume in snapshot.volumes_of(pod) if volume)


def _at_least(spec: Json, others: Iterable[Json]) -> Json:
    """With each container's requests raised to those of its namesakes among `others`."""
    own = {item["name"]: item for key in _CONTAINERS for item in spec.get(key) or ()}
    differing = [
        item for item in others if item["name"] in own and item["resources"] != own[item["name"]].get("resources")
    ]
    for other in differing:
        mine, theirs = (pod_resources({"containers": [item]}) for item in (own[other["name"]], other))
        larger = {name: f"{amount}m" for name, amount in theirs.items() if amount > mine.get(name, 0)}
        own[other["name"]] = merged(own[other["name"]], {"resources": {"requests": larger}})
    raised = {key: [own[item["name"]] for item in spec.get(key) or ()] for key in _CONTAINERS if differing}
    return {**spec, **raised} if raised else spec


def as_it_is(pod: Pod, snapshot: Snapshot) -> Demand:
    """While a resize is under way, the scheduler counts the larger of the old size and the new."""
    held = (
        {"name": status["name"], "resources": resources}
        for status in pod.container_statuses
        for resources in (status.get("resources"), {"requests": status.get("allocatedResources")})
        if resources and resources.get("requests")
    )
    name = str(snapshot.owner_of(pod)[0])
    return Demand(name, pod.namespace, pod.labels, _at_least(pod.spec, held), _volumes(pod, snapshot), pod.terminating)


def _before_any_resize(pod: Pod, written: Json) -> Json:
    """A resize counts as a generation, and leaves the template alone. The vertical autoscaler sizes new pods too."""
    if pod.metadata.get("generation", 1) == 1 or "vpaObservedContainers" in pod.annotations:
        return pod.spec
    return _at_least(pod.spec, (item for key in _CONTAINERS for item in written.get(key) or () if "resources" in item))


def replacement(pod: Pod, workload: Workload, snapshot: Snapshot) -> Demand:
    """A pod shows what admission adds to a template, so one is used whenever the template still makes its like."""
    template = workload.owner.template if workload.owner else {}
    written = template.get("spec") or {}
    model = next((item for item in (pod, *workload.pods) if _is_current(item, workload, snapshot)), None)
    if model:
        spec = _before_any_resize(model, written)
        labels = {**model.labels, **model.detachment.labels} if model.detachment else model.labels
    else:
        spec = {**{key: pod.spec[key] for key in ("priority", "overhead") if key in pod.spec}, **written}
        labels = {**template["metadata"].get("labels", {}), TEMPLATE_HASH: "next", _REVISION_HASH: "next"}
    spec = {**spec, "nodeName": written.get("nodeName", "")}
    return Demand(str(workload.id), pod.namespace, labels, spec, _volumes(pod, snapshot))


def _is_current(pod: Pod, workload: Workload, snapshot: Snapshot) -> bool:
    owner = workload.owner
    if owner is None or workload.id.kind == "Job" or owner.spec.get("paused"):
        return True
    if not owner.observed or workload.id.kind == "ReplicaSet":
        written = owner.template["spec"]
        return all(written.get(key) == pod.spec.get(key) for key in ("nodeSelector", "affinity"))
    if workload.id.kind == "StatefulSet":
        partition = ((owner.spec.get("updateStrategy") or {}).get("rollingUpdate") or {}).get("partition", 0)
        ordinal = pod.name.rpartition("-")[2]
        held_back = ordinal.isdigit() and int(ordinal) < partition
        return held_back or pod.labels.get(_REVISION_HASH) == owner.status.get("updateRevision")
    references = pod.detachment.owners if pod.detachment else [pod.controller or {}]
    parents = (snapshot.get(kinds.REPLICA_SETS, f"{pod.namespace}/{item.get('name')}") for item in references)
    return any(parent and parent.annotations.get(_REVISION) == owner.annotations.get(_REVISION) for parent in parents)
