"""An option is declared once, with its description. Argument specs and documentation both come from that."""

from __future__ import annotations

import os
from typing import Any

from ansible.module_utils.basic import AnsibleFallbackNotFound

Spec = dict[str, dict[str, Any]]


def option(description: str, kind: str = "str", env: list[str] | None = None, **spec: Any) -> dict[str, Any]:
    """`spec` has Ansible's own keys. `env` are the environment variables that it falls back to."""
    if env:
        spec["fallback"] = (_first_set, env)
        description += "" if "Falls back" in description else f" Falls back to E({env[-1]})."
    return {"description": description, "type": kind, **spec}


def _first_set(*names: str) -> str:
    """As Ansible's env_fallback, but an empty variable is unset."""
    for name in names:
        if os.getenv(name):
            return os.environ[name]
    raise AnsibleFallbackNotFound


def argument_spec(spec: Spec) -> Spec:
    return _without(spec, ("description",), "options")


def documented(spec: Spec) -> Spec:
    return _without(spec, ("fallback", "no_log", "apply_defaults"), "suboptions")


def _without(spec: Spec, keys: tuple[str, ...], nested: str) -> Spec:
    return {
        name: {key: value for key, value in item.items() if key not in (*keys, "options")}
        | ({nested: _without(item["options"], keys, nested)} if "options" in item else {})
        for name, item in spec.items()
    }
