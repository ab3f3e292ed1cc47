"""Each provider's own option. Its documentation is the doc fragment of the same name."""

from __future__ import annotations

from .common import Spec, first_set
from .metal import GDC, KUBEADM
from .openstack import OPENSTACK

PROVIDER_SETTINGS: dict[str, Spec] = {
    "gdc": GDC,
    "gke": {
        "project": {"type": "str", "fallback": (first_set, ["GCP_PROJECT"])},
        "location": {"type": "str", "aliases": ["region", "zone"]},
        "cluster": {"type": "str"},
        "auth_kind": {"type": "str", "fallback": (first_set, ["GCP_AUTH_KIND"])},
        "service_account_file": {"type": "path", "fallback": (first_set, ["GCP_SERVICE_ACCOUNT_FILE"])},
        "service_account_contents": {
            "type": "raw",  # jsonarg would rewrite it into a form that no_log does not recognise.
            "no_log": True,
            "fallback": (first_set, ["GCP_SERVICE_ACCOUNT_CONTENTS"]),
        },
        "service_account_email": {"type": "str", "fallback": (first_set, ["GCP_SERVICE_ACCOUNT_EMAIL"])},
        "access_token": {"type": "str", "no_log": True, "fallback": (first_set, ["GCP_ACCESS_TOKEN"])},
        "scopes": {"type": "list", "elements": "str", "fallback": (first_set, ["GCP_SCOPES"])},
        "endpoint": {"type": "str", "default": "auto"},
        "api_endpoint": {"type": "str"},
        "compute_endpoint": {"type": "str"},
    },
    "kops": {
        "name": {"type": "str", "fallback": (first_set, ["KOPS_CLUSTER_NAME"])},
        "state": {"type": "str", "fallback": (first_set, ["KOPS_STATE_STORE"])},
        "target": {"type": "str", "default": "direct", "choices": ["direct", "terraform"]},
        "executable": {"type": "str", "default": "kops"},
        "environment": {"type": "dict"},
    },
    "kubeadm": KUBEADM,
    "magnum": {"cluster": {"type": "str"}, **OPENSTACK},
    "ovh": {
        "plan": {"type": "str", "choices": ["free", "standard"]},
        "openstack": {"type": "dict", "options": OPENSTACK},
        "service_name": {"type": "str", "fallback": (first_set, ["OVH_CLOUD_PROJECT_SERVICE"])},
        "kube_id": {"type": "str"},
        "endpoint": {"type": "str"},
        "application_key": {"type": "str", "no_log": True},
        "application_secret": {"type": "str", "no_log": True},
        "consumer_key": {"type": "str", "no_log": True},
        "client_id": {"type": "str"},
        "client_secret": {"type": "str", "no_log": True},
    },
}

PROVIDER: Spec = {
    "provider": {"type": "str"},
    **{name: {"type": "dict", "apply_defaults": True, "options": spec} for name, spec in PROVIDER_SETTINGS.items()},
}
