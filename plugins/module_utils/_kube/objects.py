"""Typed views of raw API objects. A view never changes: a new version of an object gets a new view."""

from __future__ import annotations

import json
import math
from dataclasses import dataclass, field
from functools import cached_property

from .._typed import MALFORMED, typed
from .._values import Json, parse_time

PREFIX = "nodepool.bluegreen/"
DETACHED_ANNOTATION = PREFIX + "detached"
PULLER_LABEL = PREFIX + "puller"
NO_COMMAND = ["/dev/null/only-pulling"]
"""No image can supply it: the runtime mounts /dev, where null is no directory."""
TEMPLATE_HASH = "pod-template-hash"
ROLLOUT = "Rollout"
ZONE_LABEL = "topology.kubernetes.io/zone"
HOSTNAME_LABEL = "kubernetes.io/hostname"
TYPE_LABEL = "node.kubernetes.io/instance-type"
EXCLUDE_FROM_BALANCERS = "node.kubernetes.io/exclude-from-external-load-balancers"
_CONTROL_PLANE_LABELS = ("node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master")

_STARTUP_TAINTS = (
    "node.kubernetes.io/not-ready",
    "node.kubernetes.io/network-unavailable",
    "node.cloudprovider.kubernetes.io/uninitialized",
    "node.cluster.x-k8s.io/uninitialized",
    "karpenter.sh/unregistered",
    "cni.istio.io/not-ready",
    "readiness.k8s.io/",
    "startup-taint.cluster-autoscaler.kubernetes.io/",
)
_REMOVAL_TAINTS = ("ToBeDeletedByClusterAutoscaler", "karpenter.sh/disrupted")


def scaled(value: int | str, total: int, round_up: bool = True) -> int:
    """A count, or a percentage of `total`."""
    if isinstance(value, str) and value.endswith("%"):
        share = int(value[:-1]) * total / 100
        return math.ceil(share) if round_up else math.floor(share)
    return int(value)


class KubeObject:
    # A large cluster has hundreds of thousands, so only what is cached goes into a dict.
    __slots__ = (
        "__dict__",
        "annotations",
        "key",
        "labels",
        "metadata",
        "name",
        "namespace",
        "raw",
        "spec",
        "status",
        "terminating",
        "uid",
        "version",
    )

    def __init__(self, raw: Json) -> None:
        self.raw = raw
        self.metadata: Json = raw["metadata"]
        self.name: str = self.metadata["name"]
        self.namespace: str = self.metadata.get("namespace", "")
        self.key = f"{self.namespace}/{self.name}" if self.namespace else self.name
        self.uid: str = self.metadata.get("uid", "")
        self.version: str = self.metadata.get("resourceVersion", "")
        self.labels: dict[str, str] = self.metadata.get("labels") or {}
        self.annotations: dict[str, str] = self.metadata.get("annotations") or {}
        self.spec: Json = raw.get("spec") or {}
        self.status: Json = raw.get("status") or {}
        self.terminating = "deletionTimestamp" in self.metadata

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.key}>"

    @cached_property
    def controller(self) -> Json | None:
        return next((owner for owner in self.metadata.get("ownerReferences") or () if owner.get("controller")), None)

    @cached_property
    def created(self) -> float:
        return parse_time(self.metadata.get("creationTimestamp")) or 0.0

    @property
    def observed(self) -> bool:
        """Whether its controller has seen the current spec."""
        return bool(self.status.get("observedGeneration", 0) >= self.metadata.get("generation", 0))

    def condition(self, kind: str) -> Json:
        return next((item for item in self.status.get("conditions") or () if item.get("type") == kind), {})

    def is_true(self, kind: str) -> bool:
        return self.condition(kind).get("status") == "True"


class Node(KubeObject):
    @cached_property
    def ready(self) -> bool:
        return self.is_true("Ready")

    @property
    def cordoned(self) -> bool:
        return bool(self.spec.get("unschedulable"))

    @property
    def taints(self) -> list[Json]:
        return self.spec.get("taints") or []

    @property
    def startup_taints(self) -> list[str]:
        keys = (taint["key"] for taint in self.taints)
        # Cilium and the clouds' volume drivers each have one of that name.
        return [key for key in keys if key.startswith(_STARTUP_TAINTS) or key.endswith("/agent-not-ready")]

    @property
    def being_removed(self) -> bool:
        return self.terminating or any(taint["key"] in _REMOVAL_TAINTS for taint in self.taints)

    @property
    def usable(self) -> bool:
        return self.ready and not (self.cordoned or self.being_removed or self.startup_taints)

    @property
    def control_plane(self) -> bool:
        return any(label in self.labels for label in _CONTROL_PLANE_LABELS)

    @property
    def zone(self) -> str | None:
        return self.labels.get(ZONE_LABEL)

    @property
    def architecture(self) -> str | None:
        return self.labels.get("kubernetes.io/arch")

    @property
    def provider_id(self) -> str:
        return str(self.spec.get("providerID", ""))

    @property
    def addresses(self) -> list[str]:
        return [item["address"] for item in self.status.get("addresses") or () if item["type"] == "InternalIP"]

    @property
    def image_sizes(self) -> dict[str, int]:
        """Bytes by name, of the images that it lists."""
        return self.status.get("imageSizes") or {}

    @property
    def kubelet_version(self) -> str:
        return str((self.status.get("nodeInfo") or {}).get("kubeletVersion", ""))


@dataclass(frozen=True)
class Detachment:
    """What a pod that was taken from its ReplicaSet carries, so that any later run can finish or undo that."""

    template_hash: str
    owners: list[Json]
    deployment: str
    floor: int
    withdrawn: dict[str, str] = field(default_factory=dict)
    """Labels removed to take it out of its Services."""
    kind: str = "Deployment"
    """Of the owner that `deployment` names."""
    label: str = TEMPLATE_HASH
    """The one that had the value `template_hash`. Empty if the pod lost none, and has its Rollout for a controller."""

    @property
    def labels(self) -> dict[str, str]:
        """All that the pod had, and lacks now."""
        return {**self.withdrawn, **({self.label: self.template_hash} if self.label else {})}

    def encode(self) -> str:
        implied = () if self.kind == ROLLOUT else ("kind", "label")
        return json.dumps({"format": 1, **{key: value for key, value in vars(self).items() if key not in implied}})


class Pod(KubeObject):
    __slots__ = ("ends_by_itself", "finished", "mirror", "node", "phase", "ready")

    def __init__(self, raw: Json) -> None:
        super().__init__(raw)
        self.node: str = self.spec.get("nodeName", "")
        self.phase: str = self.status.get("phase", "Pending")
        self.is_puller = PULLER_LABEL in self.labels and any(
            item.get("command") == NO_COMMAND for item in self.containers
        )
        # A puller will never run, so nothing counts it, moves it or waits for it.
        self.finished = self.phase in ("Succeeded", "Failed") or self.is_puller
        self.ready = self.is_true("Ready") and not self.finished
        self.mirror = "kubernetes.io/config.mirror" in self.annotations
        self.ends_by_itself = self.spec.get("restartPolicy", "Always") != "Always"

    @cached_property
    def ready_since(self) -> float:
        return parse_time(self.condition("Ready").get("lastTransitionTime")) or 0.0

    @cached_property
    def detachment(self) -> Detachment | None:
        if self._is_attached or DETACHED_ANNOTATION not in self.annotations:
            return None
        try:
            stored = json.loads(self.annotations[DETACHED_ANNOTATION])
            is_ours, detachment = stored.pop("format") == 1, typed(Detachment, stored)
            named = all(isinstance(owner[key], str) for owner in detachment.owners for key in ("kind", "uid"))
        except MALFORMED:
            return None
        return detachment if is_ours and named and detachment.owners else None

    @property
    def _is_attached(self) -> bool:
        return self.controller is not None and self.controller["kind"] != ROLLOUT

    @property
    def has_damaged_detachment(self) -> bool:
        return DETACHED_ANNOTATION in self.annotations and not (self._is_attached or self.detachment)

    @property
    def withdrawn(self) -> bool:
        return bool(self.detachment and self.detachment.withdrawn)

    @property
    def containers(self) -> list[Json]:
        return [*(self.spec.get("initContainers") or ()), *(self.spec.get("containers") or ())]

    @property
    def container_statuses(self) -> list[Json]:
        return [*(self.status.get("initContainerStatuses") or ()), *(self.status.get("containerStatuses") or ())]

    @cached_property
    def restarts(self) -> int:
        return sum(status.get("restartCount", 0) for status in self.container_statuses)

    @cached_property
    def waiting_reason(self) -> str:
        reasons = (
            ((status.get("state") or {}).get("waiting") or {}).get("reason") for status in self.container_statuses
        )
        return next(filter(None, reasons), "")

    @property
    def unschedulable(self) -> str:
        """The scheduler's explanation, if it found no node."""
        condition = self.condition("PodScheduled")
        return condition.get("message", "no node fits") if condition.get("reason") == "Unschedulable" else ""

    @property
    def volumes(self) -> list[Json]:
        return self.spec.get("volumes") or []

    @cached_property
    def claims(self) -> list[str]:
        """Keys of the claims that outlive the pod."""
        sources = filter(None, (volume.get("persistentVolumeClaim") for volume in self.volumes))
        return [f"{self.namespace}/{source['claimName']}" for source in sources]

    @cached_property
    def host_ports(self) -> list[Json]:
        return [port for container in self.containers for port in container.get("ports") or () if port.get("hostPort")]

    @property
    def path(self) -> str:
        return f"/api/v1/namespaces/{self.namespace}/pods/{self.name}"


class Controller(KubeObject):
    """A Deployment, ReplicaSet, StatefulSet, DaemonSet or Job."""

    @property
    def replicas(self) -> int:
        return int(self.spec.get("replicas", 1))

    @property
    def template(self) -> Json:
        return self.spec.get("template") or {}


class Budget(KubeObject):
    @property
    def selector(self) -> Json | None:
        return self.spec.get("selector")

    @property
    def allowed(self) -> int:
        return int(self.status.get("disruptionsAllowed", 0))

    @property
    def strict(self) -> bool:
        """Whether it says "never evict", whatever the number of replicas."""
        return self.spec.get("maxUnavailable") in (0, "0%") or self.spec.get("minAvailable") == "100%"

    @property
    def summary(self) -> str:
        healthy, expected = self.status.get("currentHealthy", 0), self.status.get("expectedPods", 0)
        return f"budget {self.key} allows {self.allowed} ({healthy} of {expected} healthy)"


class Service(KubeObject):
    @cached_property
    def selector(self) -> Json | None:
        selects = self.spec.get("selector") and self.spec.get("type") != "ExternalName"
        return {"matchLabels": self.spec["selector"]} if selects else None

    @property
    def through_nodes(self) -> bool:
        """Whether an outside balancer may send its traffic to nodes."""
        return self.spec.get("type") in ("LoadBalancer", "NodePort")

    @property
    def node_local(self) -> bool:
        return self.spec.get("externalTrafficPolicy") == "Local"


class EndpointSlice(KubeObject):
    @property
    def service(self) -> str:
        return f"{self.namespace}/{self.labels.get('kubernetes.io/service-name', '')}"

    @cached_property
    def ready_pods(self) -> frozenset[str]:
        """The UIDs of its ready endpoints."""
        return frozenset(
            (endpoint.get("targetRef") or {}).get("uid", "")
            for endpoint in self.raw.get("endpoints") or ()
            if (endpoint.get("conditions") or {}).get("ready", True)
        )
