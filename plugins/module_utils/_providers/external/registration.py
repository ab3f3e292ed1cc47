"""What the collection knows of this provider without loading it."""

from __future__ import annotations

from ..._declare import option
from ..base import Provider, ProviderContext, Registration
from .labels import WELL_KNOWN


def _load(context: ProviderContext) -> Provider:
    from .provider import ExternalProvider

    return ExternalProvider(context)


EXTERNAL = Registration(
    "external",
    "Settings for pools that something else makes and removes, and that a node label names.",
    {"label": option("The key of the node label whose value is a node's pool. Well-known keys are detected.")},
    _load,
    pool_labels=tuple(key for key in WELL_KNOWN if "/" in key),  # A bare key is no sign of who runs a cluster.
    targets=("label",),
    writes_pools=False,
)
