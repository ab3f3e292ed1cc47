"""What the collection knows of this provider without loading it."""

from __future__ import annotations

from ..._declare import option
from ..base import Provider, ProviderContext, Registration

POOL_LABEL = "karpenter.sh/nodepool"


def _load(context: ProviderContext) -> Provider:
    from .provider import KarpenterProvider

    return KarpenterProvider(context)


KARPENTER = Registration(
    "karpenter",
    "Settings for Karpenter's NodePools. The kubeconfig alone is enough.",
    {
        "node_resources": option(
            "The least that each new node of a pool with several machine types must be able to allocate, such as "
            "C(cpu) and C(memory). By default, as much as the node that it stands for.",
            "dict",
        )
    },
    _load,
    pool_labels=(POOL_LABEL,),
    replaces_nodes=True,
)
