"""OpenStack credentials, under the names that the `openstack.cloud` collection uses."""

from __future__ import annotations

from ..._declare import Spec, option

# Key by key, since no_log on the whole map would blank words like `default` in every result.
_AUTH: Spec = {
    "auth_url": option("Keystone's address."),
    "username": option("The user's name."),
    "user_id": option("The user's ID."),
    "user_domain_name": option("The name of the user's domain."),
    "user_domain_id": option("The ID of the user's domain."),
    "project_name": option("The project's name."),
    "project_id": option("The project's ID."),
    "project_domain_name": option("The name of the project's domain."),
    "project_domain_id": option("The ID of the project's domain."),
    "domain_name": option("The domain of both user and project."),
    "application_credential_id": option("An application credential's ID."),
    "application_credential_name": option("Its name; the user must be given too."),
    "password": option("The user's password.", no_log=True),
    "application_credential_secret": option("Its secret.", no_log=True),
    "token": option("A token for the C(auth_type) V(token).", no_log=True),
}
OPENSTACK: Spec = {
    "cloud": option(
        "The name of an entry in C(clouds.yaml). Falls back to E(OS_CLOUD), the other C(OS_*) variables, or the file's"
        " only entry, which is what AWX's OpenStack credential provides. Or such an entry itself, as a map.",
        "raw",
    ),
    "auth": option(
        "A login. With its C(auth_url) and no C(cloud), no file or variable is consulted.", "dict", options=_AUTH
    ),
    "auth_type": option("The keystoneauth plugin. It is V(v3applicationcredential) when C(auth) has such a secret."),
    "region_name": option("The cluster's region."),
    "interface": option("Which of the catalog's addresses to use, such as V(public) or V(internal)."),
    "validate_certs": option(
        "Whether OpenStack's certificates are verified. They are, unless C(clouds.yaml) says otherwise.", "bool"
    ),
    "ca_cert": option("The CA bundle for OpenStack's certificates.", "path"),
    "client_cert": option("A client certificate for OpenStack.", "path"),
    "client_key": option("The key of that certificate.", "path", no_log=False),
}
