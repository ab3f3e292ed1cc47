"""Each provider's own option. Its documentation is the doc fragment of the same name."""

from __future__ import annotations

from .common import Spec, first_set

PROVIDER_SETTINGS: dict[str, Spec] = {
    "gke": {
        "project": {"type": "str", "fallback": (first_set, ["GCP_PROJECT"])},
        "location": {"type": "str", "aliases": ["region", "zone"]},
        "cluster": {"type": "str"},
        "auth_kind": {"type": "str", "fallback": (first_set, ["GCP_AUTH_KIND"])},
        "service_account_file": {"type": "path", "fallback": (first_set, ["GCP_SERVICE_ACCOUNT_FILE"])},
        "service_account_contents": {
            "type": "jsonarg",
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
    "ovh": {"plan": {"type": "str", "choices": ["free", "standard"]}},
}

PROVIDER: Spec = {
    "provider": {"type": "str"},
    **{name: {"type": "dict", "apply_defaults": True, "options": spec} for name, spec in PROVIDER_SETTINGS.items()},
}
