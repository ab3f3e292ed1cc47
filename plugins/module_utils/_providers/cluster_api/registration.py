"""What the collection knows of this provider without loading it."""

from __future__ import annotations

from ..._declare import Spec, option
from ..._kube.objects import Node
from ..base import Provider, ProviderContext, Registration
from .names import OWNER_KIND, OWNER_NAME, VERSIONS

_OPTIONS: Spec = {
    "management_kubeconfig": option(
        "The management cluster's kubeconfig. Not needed if the cluster manages itself.",
        "path",
        env=["CAPI_MANAGEMENT_KUBECONFIG"],
    ),
    "management_context": option("The context in that kubeconfig."),
    "cluster": option("The name of the Cluster object. By default, the one that the Nodes name."),
    "namespace": option("Its namespace. By default, the one that the Nodes name."),
    "api_version": option("The version to speak. By default, the newest that is served.", choices=list(VERSIONS)),
    "machine_type_field": option(
        "The dotted path of the machine type in the infrastructure template's C(spec.template.spec). Well-known "
        "fields are detected."
    ),
    "machine_type_variable": option(
        "With a ClusterClass, the variable that sets the workers' machine type, with a dotted path if it is an "
        "object. By default, the one whose value is the pool's machine type."
    ),
}


def _load(context: ProviderContext) -> Provider:
    from .provider import ClusterApiProvider

    return ClusterApiProvider(context)


def _deployment_of(node: Node) -> str | None:
    """A Node names its MachineSet, which has its MachineDeployment's name and a random ending."""
    is_worker = node.annotations.get(OWNER_KIND) == "MachineSet"
    return node.annotations.get(OWNER_NAME, "").rpartition("-")[0] or None if is_worker else None


CLUSTER_API = Registration(
    "cluster_api",
    "Where a cluster of Cluster API is managed, for the provider V(cluster_api).",
    _OPTIONS,
    _load,
    pool_labels=(),
    targets=("management_kubeconfig", "management_context", "cluster", "namespace"),
    runs=lambda kube, nodes: any(map(_deployment_of, nodes)),
    pool_of=_deployment_of,
)
