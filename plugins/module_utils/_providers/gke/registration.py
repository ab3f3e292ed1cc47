"""What the collection knows of this provider without loading it."""

from __future__ import annotations

from ..._declare import Spec, option
from ..base import Provider, ProviderContext, Registration
from .autopilot import POOL_LABEL, Autopilot

_OPTIONS: Spec = {
    "project": option("The project's id.", env=["GCP_PROJECT"]),
    "location": option("The zone of a zonal cluster, or the region of a regional one.", aliases=["region", "zone"]),
    "cluster": option("The cluster's name."),
    "auth_kind": option(
        "One of V(application), V(serviceaccount), V(machineaccount) and V(accesstoken). Falls back to "
        "E(GCP_AUTH_KIND). When unset, it follows from the key or token that is given, and is V(application) if there "
        "is none.",
        env=["GCP_AUTH_KIND"],
    ),
    "service_account_file": option("A service account's JSON key.", "path", env=["GCP_SERVICE_ACCOUNT_FILE"]),
    "service_account_contents": option(
        "The key itself as text or a map; the file wins.", "raw", env=["GCP_SERVICE_ACCOUNT_CONTENTS"], no_log=True
    ),
    "service_account_email": option(
        "Which of the machine's accounts V(machineaccount) uses.", env=["GCP_SERVICE_ACCOUNT_EMAIL"]
    ),
    "access_token": option(
        "An OAuth access token, which lasts an hour and is not refreshed.", env=["GCP_ACCESS_TOKEN"], no_log=True
    ),
    "scopes": option(
        "OAuth scopes, instead of C(cloud-platform). Falls back to E(GCP_SCOPES). C(userinfo.email) is always added, "
        "so that RBAC sees the account's address.",
        "list",
        env=["GCP_SCOPES"],
        elements="str",
    ),
    "endpoint": option(
        "Which address of the Kubernetes API to use when there is no kubeconfig, V(public), V(dns) or V(private). "
        "V(auto) takes the first of those that the cluster offers, but V(dns) first if it has authorized networks.",
        default="auto",
    ),
    "api_endpoint": option("Replaces C(container.googleapis.com), for example with a Private Service Connect name."),
    "compute_endpoint": option("Replaces C(compute.googleapis.com) likewise."),
}


def _load(context: ProviderContext) -> Provider:
    from .provider import GkeProvider

    return GkeProvider(context)


GKE = Registration(
    "gke",
    "Where the GKE cluster is and how to sign in, for C(provider=gke). Needs C(google-cloud-container). The "
    "credentials have the names and environment variables of the C(google.cloud) collection, which AWX's Google "
    "Compute Engine credential sets. With no kubeconfig, context or host, the cluster is reached from its GKE "
    "description. With one, it must lead to this cluster.",
    _OPTIONS,
    _load,
    pool_labels=(POOL_LABEL,),
    targets=("project", "location", "region", "zone", "cluster"),
    managed_nodes=Autopilot.detect,
)
