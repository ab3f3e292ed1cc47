# GNU General Public License v3.0 or later (see LICENSE)

from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  gke:
    description:
      - Where the GKE cluster is and how to sign in, for O(provider=gke). Needs C(google-cloud-container).
      - The credentials have the names and environment variables of the C(google.cloud) collection, which AWX's
        Google Compute Engine credential sets.
      - With no kubeconfig, context or host, the cluster is reached from its GKE description. With one, it must lead
        to this cluster.
    type: dict
    suboptions:
      project:
        description: The project's id. Falls back to E(GCP_PROJECT).
        type: str
      location:
        description: The zone of a zonal cluster, or the region of a regional one.
        type: str
        aliases: [region, zone]
      cluster:
        description: The cluster's name.
        type: str
      auth_kind:
        description:
          - One of V(application), V(serviceaccount), V(machineaccount) and V(accesstoken).
            Falls back to E(GCP_AUTH_KIND).
          - When unset, it follows from the key or token that is given, and is V(application) if there is none.
        type: str
      service_account_file:
        description: A service account's JSON key. Falls back to E(GCP_SERVICE_ACCOUNT_FILE).
        type: path
      service_account_contents:
        description: The key itself as text or a map; the file wins. Falls back to E(GCP_SERVICE_ACCOUNT_CONTENTS).
        type: raw
      service_account_email:
        description: Which of the machine's accounts V(machineaccount) uses. Falls back to E(GCP_SERVICE_ACCOUNT_EMAIL).
        type: str
      access_token:
        description: An OAuth access token, which lasts an hour and is not refreshed. Falls back to E(GCP_ACCESS_TOKEN).
        type: str
      scopes:
        description:
          - OAuth scopes, instead of C(cloud-platform). Falls back to E(GCP_SCOPES).
          - C(userinfo.email) is always added, so that RBAC sees the account's address.
        type: list
        elements: str
      endpoint:
        description:
          - Which address of the Kubernetes API to use when there is no kubeconfig, V(public), V(dns) or V(private).
          - V(auto) takes the first of those that the cluster offers, but V(dns) first if it has authorized networks.
        type: str
        default: auto
      api_endpoint:
        description: Replaces C(container.googleapis.com), for example with a Private Service Connect name.
        type: str
      compute_endpoint:
        description: Replaces C(compute.googleapis.com) likewise.
        type: str
"""
