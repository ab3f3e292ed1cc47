"""What the collection knows of this provider without loading it."""

from __future__ import annotations

from collections.abc import Sequence

from ..._declare import Spec, option
from ..._kube.client import KubeClient
from ..._kube.objects import Node
from ..base import Provider, ProviderContext, Registration
from ..openstack.options import OPENSTACK

_OPTIONS: Spec = {
    "cluster": option("The cluster's name or UUID. The kubeconfig must lead to this cluster."),
    **OPENSTACK,
}
_POOL_LABELS = ("magnum.openstack.org/nodegroup", "node.cluster.x-k8s.io/nodegroup", "capi.stackhpc.com/node-group")


def _runs(kube: KubeClient, nodes: Sequence[Node]) -> bool:
    """Cluster API's labels are found on every cloud."""
    return any(
        label in node.labels and "openstack" in label + node.provider_id for node in nodes for label in _POOL_LABELS
    )


def _load(context: ProviderContext) -> Provider:
    from .provider import MagnumProvider

    return MagnumProvider(context)


MAGNUM = Registration(
    "magnum",
    "The Magnum cluster and the OpenStack credentials, for C(provider=magnum). Needs C(openstacksdk). The credentials "
    "have the names of the C(openstack.cloud) collection.",
    _OPTIONS,
    _load,
    pool_labels=_POOL_LABELS,
    targets=("cluster", "cloud"),
    runs=_runs,
)
