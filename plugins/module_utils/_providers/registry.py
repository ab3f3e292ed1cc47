"""Every provider, by one static import each: Ansible bundles only what it sees imported."""

from __future__ import annotations

from .._kube.cluster import Cluster
from .base import ManagedNodes, Registration

# isort: off
# ruff: noqa: F401
# pylint: disable=unused-import
# In the order in which they are recognised: the nodes of GDC and kOps may carry the labels of GKE and Magnum too.
from .gdc.registration import GDC
from .kops.registration import KOPS
from .gke.registration import GKE
from .eks.registration import EKS
from .magnum.registration import MAGNUM
from .ovh.registration import OVH
from .kubeadm.registration import KUBEADM
from .cluster_api.registration import CLUSTER_API
from .karpenter.registration import KARPENTER
from .external.registration import EXTERNAL

PROVIDERS = {item.name: item for item in list(globals().values()) if isinstance(item, Registration)}


def managed_nodes(cluster: Cluster) -> ManagedNodes:
    """Through the Kubernetes API alone, since a drain needs no provider."""
    found = (item.managed_nodes(cluster) for item in PROVIDERS.values() if item.managed_nodes)
    return next(filter(None, found), ManagedNodes())
