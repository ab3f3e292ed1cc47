# Copyright (c) The bluegreen.nodepool contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

# The ovh fragment has these too.
OPENSTACK_OPTIONS = r"""
      cloud:
        description:
          - The name of an entry in C(clouds.yaml). Falls back to E(OS_CLOUD), the other C(OS_*) variables, or the
            file's only entry, which is what AWX's OpenStack credential provides.
          - Or such an entry itself, as a map.
        type: raw
      auth:
        description: A login. With its C(auth_url) and no C(cloud), no file or variable is consulted.
        type: dict
        suboptions:
          auth_url: {description: Keystone's address., type: str}
          username: {description: The user's name., type: str}
          user_id: {description: The user's ID., type: str}
          password: {description: The user's password., type: str}
          user_domain_name: {description: The name of the user's domain., type: str}
          user_domain_id: {description: The ID of the user's domain., type: str}
          project_name: {description: The project's name., type: str}
          project_id: {description: The project's ID., type: str}
          project_domain_name: {description: The name of the project's domain., type: str}
          project_domain_id: {description: The ID of the project's domain., type: str}
          domain_name: {description: The domain of both user and project., type: str}
          application_credential_id: {description: An application credential's ID., type: str}
          application_credential_name: {description: Its name; the user must be given too., type: str}
          application_credential_secret: {description: Its secret., type: str}
          token: {description: A token for the C(auth_type) V(token)., type: str}
      auth_type:
        description: The keystoneauth plugin. It is V(v3applicationcredential) when C(auth) has such a secret.
        type: str
      region_name:
        description: The cluster's region.
        type: str
      interface:
        description: Which of the catalog's addresses to use, such as V(public) or V(internal).
        type: str
      validate_certs:
        description: Whether OpenStack's certificates are verified. They are, unless C(clouds.yaml) says otherwise.
        type: bool
      ca_cert:
        description: The CA bundle for OpenStack's certificates.
        type: path
      client_cert:
        description: A client certificate for OpenStack.
        type: path
      client_key:
        description: The key of that certificate.
        type: path
"""


class ModuleDocFragment:
    DOCUMENTATION = (
        r"""
options:
  magnum:
    description:
      - The Magnum cluster and the OpenStack credentials, for O(provider=magnum). Needs C(openstacksdk).
      - The credentials have the names of the C(openstack.cloud) collection.
    type: dict
    suboptions:
      cluster:
        description: The cluster's name or UUID. The kubeconfig must lead to this cluster.
        type: str"""
        + OPENSTACK_OPTIONS
    )
