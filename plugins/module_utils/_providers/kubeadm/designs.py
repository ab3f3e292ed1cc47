"""A pool's members are the Nodes with its label. What they should have, and who is joining, is in a ConfigMap."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence

from ..._errors import NodePoolError
from ..._kube.client import KubeClient
from ..._kube.objects import PREFIX, TYPE_LABEL, Node
from ..._kube.stored import config_maps, store
from ..._values import Json

_NAMESPACE = "kube-system"
NAME = "kubeadm-node-pools"

# Set by the kubelet, Kubernetes, an autoscaler, a drain or a probe of the hardware, and so no part of a pool's design.
_AUTOMATIC = re.compile(
    rf"([^/]*\.)?(kubernetes\.io|k8s\.io|nvidia\.com|cilium\.io)/|{re.escape(PREFIX)}|\w+ByClusterAutoscaler|Deletion"
)
_CHOSEN = ("node-role.kubernetes.io/", "node-restriction.kubernetes.io/", TYPE_LABEL)
_KUBELET_MAY_SET = re.compile(r"(?!([^/]*\.)?(kubernetes|k8s)\.io/)|([^/]*\.)?(kubelet|node)\.kubernetes\.io/")


def kubelet_may_set(label: str) -> bool:
    """With any other in --node-labels it does not start, or is not let in."""
    return bool(_KUBELET_MAY_SET.match(label))


def is_chosen(key: str) -> bool:
    return key.startswith(_CHOSEN) or not _AUTOMATIC.match(key)


def shared_by(nodes: Sequence[Node], pool_label: str) -> Json:
    """The design of a pool that has none stored: what people have put on all of its nodes."""
    first, *rest = nodes
    labels = {
        key: value
        for key, value in first.labels.items()
        if key != pool_label and is_chosen(key) and all(node.labels.get(key) == value for node in rest)
    }
    taints = [
        taint
        for taint in plain_taints(first)
        if is_chosen(taint["key"]) and all(taint in plain_taints(n) for n in rest)
    ]
    return {key: value for key, value in (("labels", labels), ("taints", taints)) if value}


def plain_taints(node: Node) -> list[Json]:
    return [{key: taint[key] for key in ("key", "value", "effect") if taint.get(key)} for taint in node.taints]


class Designs:
    def __init__(self, kube: KubeClient) -> None:
        self._kube = kube

    def read(self) -> dict[str, Json]:
        stored = (self._kube.find(f"{config_maps(_NAMESPACE)}/{NAME}") or {}).get("data") or {}
        try:
            return {name: dict(json.loads(text)) for name, text in stored.items()}
        except (ValueError, TypeError, RecursionError):
            raise NodePoolError(
                f"ConfigMap kube-system/{NAME} is damaged. Delete it: pools are then described by their nodes' labels."
            ) from None

    def write(self, name: str, design: Json | None) -> None:
        if self.read().get(name) == design:
            return
        data = {name: None if design is None else json.dumps(design, sort_keys=True)}
        store(self._kube, _NAMESPACE, {"metadata": {"name": NAME}, "data": data}, exists=True)
