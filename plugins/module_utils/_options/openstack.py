"""OpenStack credentials, under the names that the `openstack.cloud` collection uses."""

from __future__ import annotations

from .common import Spec

# Key by key, since no_log on the whole map would blank words like `default` in every result.
_NAMES = (
    "auth_url username user_id user_domain_name user_domain_id project_name project_id project_domain_name "
    "project_domain_id domain_name application_credential_id application_credential_name"
)
_SECRETS = "password application_credential_secret token"

OPENSTACK: Spec = {
    "cloud": {"type": "raw"},
    "auth": {
        "type": "dict",
        "options": {
            **{name: {"type": "str"} for name in _NAMES.split()},
            **{name: {"type": "str", "no_log": True} for name in _SECRETS.split()},
        },
    },
    "auth_type": {"type": "str"},
    "region_name": {"type": "str"},
    "interface": {"type": "str"},
    "validate_certs": {"type": "bool"},
    "ca_cert": {"type": "path"},
    "client_cert": {"type": "path"},
    "client_key": {"type": "path", "no_log": False},
}
