"""What the collection knows of this provider without loading it."""

from __future__ import annotations

from collections.abc import Sequence

from ..._declare import Spec, option
from ..._kube.client import KubeClient
from ..._kube.objects import Node
from ..base import Provider, ProviderContext, Registration
from ..metal.options import MACHINES

_OPTIONS: Spec = {
    "pool_label": option("The node label whose value is the pool's name.", default="node-pool"),
    "cri_socket": option("The container runtime's socket. By default, kubeadm finds it."),
    "ignore_preflight_errors": option(
        "Checks of C(kubeadm join) whose failure is only a warning.", "list", elements="str", default=[]
    ),
    "join_tasks": option(
        "A task file to run instead of C(kubeadm join). It runs once, and gets C(machines) and C(pool).", "path"
    ),
    "reset_tasks": option(
        "A task file to run instead of C(kubeadm reset). It runs once, and gets C(machines).", "path"
    ),
    **MACHINES,
}


def _runs(kube: KubeClient, nodes: Sequence[Node]) -> bool:
    """With a provider id, something else makes and removes the machines."""
    configured = kube.items("/api/v1/namespaces/kube-system/configmaps", fieldSelector="metadata.name=kubeadm-config")
    return bool(configured) and not any(node.provider_id for node in nodes)


def _load(context: ProviderContext) -> Provider:
    from .provider import KubeadmProvider

    return KubeadmProvider(context)


KUBEADM = Registration(
    "kubeadm",
    "How machines join and leave, for the provider V(kubeadm).",
    _OPTIONS,
    _load,
    pool_labels=("node-pool",),
    targets=("pool_label",),
    runs=_runs,
)
