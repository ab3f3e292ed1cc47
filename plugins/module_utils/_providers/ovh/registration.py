"""What the collection knows of this provider without loading it."""

from __future__ import annotations

from ..._declare import Spec, option
from ..base import Provider, ProviderContext, Registration
from ..openstack.options import OPENSTACK

_OPTIONS: Spec = {
    "plan": option(
        "The cluster's plan, which sets how many nodes it should have. Needed only beyond 100 nodes.",
        choices=["free", "standard"],
    ),
    "openstack": option(
        "Credentials for read-only checks of flavor, quota, volumes, balancers and servers. Needs C(openstacksdk). "
        "Without any, here or in the environment, those checks are left out, and the plan says so.",
        "dict",
        options=OPENSTACK,
    ),
    "service_name": option("The Public Cloud project's ID, for the REST API.", env=["OVH_CLOUD_PROJECT_SERVICE"]),
    "kube_id": option(
        "The cluster's ID. It turns on the REST API, through which a pool shrinks by chosen nodes. Needs C(ovh). The "
        "endpoint and keys fall back to the C(OVH_*) variables and C(ovh.conf), as that library reads them."
    ),
    "endpoint": option("V(ovh-eu), V(ovh-ca), V(ovh-us), or the API's https URL."),
    "application_key": option("The application's key.", no_log=True),
    "application_secret": option("The application's secret.", no_log=True),
    "consumer_key": option("The consumer key.", no_log=True),
    "client_id": option("An OAuth2 client's ID, in place of the three keys."),
    "client_secret": option("That client's secret.", no_log=True),
}


def _load(context: ProviderContext) -> Provider:
    from .provider import OvhProvider

    return OvhProvider(context)


OVH = Registration(
    "ovh",
    "Settings for OVHcloud Managed Kubernetes. The kubeconfig alone is enough.",
    _OPTIONS,
    _load,
    pool_labels=("nodepool",),
    targets=("openstack.cloud",),
    runs=lambda kube, nodes: bool(kube.find("/apis/kube.cloud.ovh.com")),
)
