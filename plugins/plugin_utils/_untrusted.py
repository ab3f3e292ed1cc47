"""Text from a cluster is never a template."""

from __future__ import annotations

from typing import Any

from ansible.release import __version__ as core_version

TRUSTS_ALL_TEXT = core_version.startswith("2.18.")
"""Later releases run only the templates that they have read themselves, and are retiring the wrapper."""


def untrusted(value: Any) -> Any:
    if not TRUSTS_ALL_TEXT:
        return value
    from ansible.utils.unsafe_proxy import wrap_var

    return wrap_var(value)
