"""Tells a cluster's provider, and each node's pool, from what the cluster shows. It needs no cloud credentials."""

from __future__ import annotations

from collections.abc import Sequence

from ..module_utils._errors import InputError
from ..module_utils._kube import kinds
from ..module_utils._kube.client import ApiError, KubeClient
from ..module_utils._kube.objects import Node
from ..module_utils._providers.base import Registration
from ..module_utils._providers.external.labels import pool_label
from ..module_utils._providers.external.registration import EXTERNAL
from ..module_utils._providers.registry import PROVIDERS
from ..module_utils._values import Json

_NODES_TO_SAMPLE = 50


def discover(kube: KubeClient, all_nodes: bool, external_label: str | None = None) -> Json:
    """`external_label` is for a cluster that no provider of its own runs."""
    raw = kube.items(kinds.NODES.path) if all_nodes else kube.get(kinds.NODES.path, limit=_NODES_TO_SAMPLE)["items"]
    nodes = [Node(item) for item in raw or ()]
    providers = sorted(PROVIDERS.values(), key=lambda item: item is EXTERNAL)
    found = next((item for item in providers if _runs(item, kube, nodes)), None)
    labels = found.pool_labels if found else ()
    notes: Json = {}
    if found in (None, EXTERNAL) and external_label and any(node.labels.get(external_label) for node in nodes):
        found, labels, notes = EXTERNAL, (external_label,), {"external": {"label": external_label}}
    elif found is EXTERNAL:
        try:
            labels = (pool_label(nodes, None),)
        except InputError as error:
            labels, notes = (), {"warning": str(error)}
    return {
        **notes,
        "provider": found and found.name,
        "nodes": [_described(node, labels, found) for node in nodes] if all_nodes else [],
    }


def _runs(provider: Registration, kube: KubeClient, nodes: Sequence[Node]) -> bool:
    if provider.runs is None:
        return any(label in node.labels for node in nodes for label in provider.pool_labels)
    try:
        return provider.runs(kube, nodes)
    except ApiError as error:
        if error.status != 403:
            raise
        return False


def _described(node: Node, pool_labels: Sequence[str], provider: Registration | None) -> Json:
    unlabelled = provider.pool_of(node) if provider and provider.pool_of else None
    pool = next(filter(None, map(node.labels.get, pool_labels)), unlabelled)
    return {
        "address": next(iter(node.addresses), None),
        "node": node.name,
        "pool": pool,
        "zone": node.zone,
        "version": node.kubelet_version,
        "labels": node.labels,
    }
