"""Tells a cluster's provider, and each node's pool, from what the cluster shows. It needs no cloud credentials."""

from __future__ import annotations

from collections.abc import Sequence

from .._kube import kinds
from .._kube.client import ApiError, KubeClient
from .._kube.objects import Node
from .._values import Json

POOL_LABELS = {
    # GDC and kOps come first, since their nodes may carry the labels of GKE and of Magnum too.
    "gdc": ("baremetal.cluster.gke.io/node-pool",),
    "kops": ("kops.k8s.io/instancegroup",),
    "gke": ("cloud.google.com/gke-nodepool",),
    "magnum": ("magnum.openstack.org/nodegroup", "node.cluster.x-k8s.io/nodegroup", "capi.stackhpc.com/node-group"),
    "kubeadm": ("node-pool",),
    "ovh": ("nodepool",),
}
_NODES_TO_SAMPLE = 50


def discover(kube: KubeClient, all_nodes: bool) -> Json:
    raw = kube.items(kinds.NODES.path) if all_nodes else kube.get(kinds.NODES.path, limit=_NODES_TO_SAMPLE)["items"]
    nodes = [Node(item) for item in raw or ()]
    provider = provider_by_labels(nodes) or _provider_by_objects(kube, nodes)
    return {"provider": provider, "nodes": [_described(node, provider) for node in nodes] if all_nodes else []}


def provider_by_labels(nodes: Sequence[Node]) -> str | None:
    for provider, labels in POOL_LABELS.items():
        # Anyone may use the plain labels of these two, and Cluster API's are found on every cloud.
        if provider not in ("kubeadm", "ovh") and any(
            label in node.labels and (provider != "magnum" or "openstack" in label + node.provider_id)
            for node in nodes
            for label in labels
        ):
            return provider
    return None


def _provider_by_objects(kube: KubeClient, nodes: Sequence[Node]) -> str | None:
    try:
        if kube.find("/apis/kube.cloud.ovh.com"):
            return "ovh"
        configuration = kube.items(
            "/api/v1/namespaces/kube-system/configmaps", fieldSelector="metadata.name=kubeadm-config"
        )
    except ApiError as error:
        if error.status != 403:
            raise
        return None
    # With a provider id, something else makes and removes the machines.
    return "kubeadm" if configuration and not any(node.provider_id for node in nodes) else None


def _described(node: Node, provider: str | None) -> Json:
    pool = next(filter(None, map(node.labels.get, POOL_LABELS.get(provider or "", ()))), None)
    return {
        "address": next(iter(node.addresses), None),
        "node": node.name,
        "pool": pool,
        "zone": node.zone,
        "version": node.kubelet_version,
        "labels": node.labels,
    }
