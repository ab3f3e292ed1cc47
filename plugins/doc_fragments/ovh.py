# Copyright (c) The bluegreen.nodepool contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from textwrap import indent

from .magnum import OPENSTACK_OPTIONS


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  ovh:
    description: Settings for OVHcloud Managed Kubernetes. The kubeconfig alone is enough.
    type: dict
    suboptions:
      plan:
        description: The cluster's plan, which sets its node limit. Needed only beyond 100 nodes.
        type: str
        choices: [free, standard]
      service_name:
        description: The Public Cloud project's ID, for the REST API. Falls back to E(OVH_CLOUD_PROJECT_SERVICE).
        type: str
      kube_id:
        description:
          - The cluster's ID. It turns on the REST API, through which a pool shrinks by chosen nodes. Needs C(ovh).
          - The endpoint and keys fall back to the C(OVH_*) variables and C(ovh.conf), as that library reads them.
        type: str
      endpoint:
        description: V(ovh-eu), V(ovh-ca), V(ovh-us), or the API's https URL.
        type: str
      application_key:
        description: The application's key.
        type: str
      application_secret:
        description: The application's secret.
        type: str
      consumer_key:
        description: The consumer key.
        type: str
      client_id:
        description: An OAuth2 client's ID, in place of the three keys.
        type: str
      client_secret:
        description: That client's secret.
        type: str
      openstack:
        description:
          - Credentials for read-only checks of flavor, quota, volumes, balancers and servers. Needs C(openstacksdk).
          - Without any, here or in the environment, those checks are left out, and the plan says so.
        type: dict
        suboptions:""" + indent(OPENSTACK_OPTIONS, "    ")
