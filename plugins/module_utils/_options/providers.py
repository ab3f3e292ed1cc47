"""Each provider's own option. Its documentation is the doc fragment of the same name."""

from __future__ import annotations

from .common import Spec

PROVIDER_SETTINGS: dict[str, Spec] = {
    "ovh": {"plan": {"type": "str", "choices": ["free", "standard"]}},
}

PROVIDER: Spec = {
    "provider": {"type": "str"},
    **{name: {"type": "dict", "apply_defaults": True, "options": spec} for name, spec in PROVIDER_SETTINGS.items()},
}
