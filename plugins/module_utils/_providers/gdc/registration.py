"""What the collection knows of this provider without loading it."""

from __future__ import annotations

from ..._declare import Spec, option
from ..base import Provider, ProviderContext, Registration
from ..metal.options import MACHINES

_OPTIONS: Spec = {
    "cluster": option("The cluster's name. Not needed if the admin cluster has only one."),
    "namespace": option("The namespace of its Cluster object. By default, all are searched."),
    "admin_kubeconfig": option(
        "The admin cluster's kubeconfig. Not needed if the cluster manages itself, unless bmctl is used.", "path"
    ),
    "admin_context": option("The context in that kubeconfig."),
    "config_file": option("The cluster file, C(bmctl-workspace/NAME/NAME.yaml), to keep in step.", "path"),
    "route": option(
        "How a change reaches the cluster. By default V(bmctl) with a cluster file, and V(api) without.",
        choices=["api", "bmctl"],
    ),
    "bmctl": option("The program.", "path", default="bmctl"),
    "bmctl_timeout": option("How long one run of it may take.", default="30m"),
    **MACHINES,
}


def _load(context: ProviderContext) -> Provider:
    from .provider import GdcProvider

    return GdcProvider(context)


GDC = Registration(
    "gdc",
    "Where a cluster of Google Distributed Cloud on bare metal is managed, for the provider V(gdc). With an admin "
    "cluster and no kubeconfig, context or host, the user cluster's kubeconfig is read from it.",
    _OPTIONS,
    _load,
    pool_labels=("baremetal.cluster.gke.io/node-pool",),
    targets=("cluster", "namespace", "admin_kubeconfig", "admin_context"),
)
