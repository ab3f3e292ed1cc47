"""Argument specs that several modules share. Light enough for the action plugins to import."""

from __future__ import annotations

import os
from typing import Any

from ansible.module_utils.basic import AnsibleFallbackNotFound

Spec = dict[str, dict[str, Any]]


def first_set(*names: str) -> str:
    """As Ansible's env_fallback, but an empty variable is unset."""
    for name in names:
        if os.getenv(name):
            return os.environ[name]
    raise AnsibleFallbackNotFound


def _connection_option(name: str, alias: str | None = None, **spec: Any) -> Spec:
    variables = [f"K8S_AUTH_{word.upper()}" for word in (name, alias) if word]
    return {
        name: {"type": "str", **spec, "fallback": (first_set, variables), **({"aliases": [alias]} if alias else {})}
    }


CONNECTION: Spec = {
    **_connection_option("kubeconfig", type="raw"),
    "kubeconfig_content": {"type": "str", "no_log": True},
    **_connection_option("context"),
    **_connection_option("host"),
    **_connection_option("api_key", no_log=True),
    **_connection_option("validate_certs", "verify_ssl", type="bool"),
    **_connection_option("ca_cert", "ssl_ca_cert", type="path"),
    **_connection_option("client_cert", "cert_file", type="path"),
    **_connection_option("client_key", "key_file", type="path", no_log=False),
    **_connection_option("proxy"),
    **_connection_option("no_proxy"),
    **_connection_option("impersonate_user"),
    **_connection_option("impersonate_groups", type="list", elements="str"),
    "api_outage": {"type": "str", "default": "20m"},
    "use_variables": {"type": "bool", "default": False},
}

CONSENT: Spec = {"allow": {"type": "list", "elements": "str", "default": []}}

CHANGING: Spec = {
    "timeout": {"type": "str", "default": "1h"},
    "namespace": {"type": "str", "default": "kube-system"},
}

NODES: Spec = {"nodes": {"type": "list", "elements": "str"}, "selector": {"type": "raw"}}

DRAIN: Spec = {
    "workloads": {
        "type": "list",
        "elements": "dict",
        "default": [],
        "options": {
            "match": {"type": "str", "required": True},
            "strategy": {"type": "str", "default": "auto", "choices": ["auto", "evict", "restart"]},
            "settle": {"type": "str", "default": "0"},
            "before_evict": {"type": "raw"},
            "ready_check": {"type": "raw"},
        },
    },
    "max_in_flight": {"type": "int", "default": 80},
    "max_stateful_in_flight": {"type": "int", "default": 10},
    "batch_size": {"type": "int", "default": 0},
    "batch_pause": {"type": "str", "default": "0"},
    "taint_first": {"type": "bool", "default": False},
    "balancer_delay": {"type": "str", "default": "60s"},
    "balancer_drain": {"type": "str", "default": "60s"},
    "endpoint_drain": {"type": "str", "default": "5s"},
}
