"""Stand-ins for the providers. Each is imported only when it is used."""

import importlib

from lab.standins.base import MachineType, Pool, StandIn

STAND_INS = {
    "cluster_api": "lab.standins.cluster_api:ClusterApi",
    "eks": "lab.standins.eks:Eks",
    "gdc": "lab.standins.gdc:Gdc",
    "gke": "lab.standins.gke:Gke",
    "karpenter": "lab.standins.karpenter:Karpenter",
    "kops": "lab.standins.kops:Kops",
    "kubeadm": "lab.standins.kubeadm:Kubeadm",
    "magnum": "lab.standins.magnum:Magnum",
    "ovh": "lab.standins.ovh:Ovh",
}
# With those whose pools the product cannot write.
EVERY_STAND_IN = STAND_INS | {"external": "lab.standins.external:External"}

__all__ = ["EVERY_STAND_IN", "STAND_INS", "MachineType", "Pool", "StandIn", "stand_in"]


def stand_in(provider, lab, **options):
    """Return a provider's stand-in, to be used as a context manager."""
    module, _, name = EVERY_STAND_IN[provider].partition(":")
    return getattr(importlib.import_module(module), name)(lab, **options)
