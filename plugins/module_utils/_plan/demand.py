"""What a pod asks of the scheduler: one that runs, or the one that will replace it."""

from __future__ import annotations

import json
from dataclasses import dataclass
from functools import cached_property

from .._kube import kinds
from .._kube.objects import TEMPLATE_HASH, KubeObject, Pod
from .._kube.quantities import ONE, Resources, pod_resources
from .._kube.snapshot import Snapshot, Workload
from .._values import Json

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
Port = tuple[str, int, str]
"""Protocol, number, and address; empty for all addresses."""

_REVISION = "deployment.kubernetes.io/revision"
_REVISION_HASH = "controller-revision-hash"


@dataclass(eq=False)
class Demand:
    workload: str
    namespace: str
    labels: dict[str, str]
    spec: Json
    volumes: tuple[KubeObject, ...] = ()
    terminating: bool = False

    @cached_property
    def requests(self) -> Resources:
        return {**pod_resources(self.spec), "pods": ONE}

    @cached_property
    def ports(self) -> list[Port]:
        sidecars = (item for item in self.spec.get("initContainers") or () if item.get("restartPolicy") == "Always")
        field = "containerPort" if self.spec.get("hostNetwork") else "hostPort"
        return [
            (
                port.get("protocol", "TCP"),
                port[field],
                "" if port.get("hostIP") == "0.0.0.0" else port.get("hostIP", ""),
            )
            for container in (*sidecars, *(self.spec.get("containers") or ()))
            for port in container.get("ports") or ()
            if port.get(field)
        ]

    @cached_property
    def attachments(self) -> list[tuple[str, str]]:
        """The driver and name of each CSI volume."""
        return [(volume.spec["csi"]["driver"], volume.name) for volume in self.volumes if "csi" in volume.spec]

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

    @cached_property
    def minds_other_pods(self) -> bool:
        return bool(self.spreads or self.required("podAffinity") or self.required("podAntiAffinity"))

    @cached_property
    def node_rules(self) -> str:
        """Equal for pods whose selectors and tolerations admit the same nodes."""
        spec = self.spec
        return json.dumps([spec.get("nodeSelector"), node_terms(spec), spec.get("tolerations")])


def node_terms(spec: Json) -> list[Json] | None:
    required = ((spec.get("affinity") or {}).get("nodeAffinity") or {}).get(REQUIRED)
    return None if required is None else required.get("nodeSelectorTerms") or []


def ports_clash(first: Port, second: Port) -> bool:
    return first[:2] == second[:2] and (first[2] == second[2] or not first[2] or not second[2])


def _volumes(pod: Pod, snapshot: Snapshot) -> tuple[KubeObject, ...]:
    return tuple(volume for _claim, volume in snapshot.volumes_of(pod) if volume)


def as_it_is(pod: Pod, snapshot: Snapshot) -> Demand:
    name = str(snapshot.owner_of(pod)[0])
    return Demand(name, pod.namespace, pod.labels, pod.spec, _volumes(pod, snapshot), pod.terminating)


def replacement(pod: Pod, workload: Workload, snapshot: Snapshot) -> Demand:
    """A pod shows what admission adds to a template, so one is used whenever the template still makes its like."""
    template = workload.owner.template if workload.owner else {}
    written = template.get("spec") or {}
    model = next((item for item in (pod, *workload.pods) if _is_current(item, workload, snapshot)), None)
    if model:
        spec = model.spec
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
