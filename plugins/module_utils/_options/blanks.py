"""The options that say where to work. Left out, each means something wider or other, so a blank one is an error."""

from __future__ import annotations

from collections.abc import Callable

from .._providers.registry import PROVIDERS
from .._values import Json, at, blank_error, is_blank, refuse_blank_keys

TARGETS = ("kubeconfig", "kubeconfig_content", "context", "host", "pool", "name", "like", "nodes", "selector")


def refuse_blanks(options: Json, label: Callable[[str], str]) -> None:
    """A pool's spec is its provider's to check."""
    for key in TARGETS:
        if is_blank(options.get(key, True)):
            raise blank_error(label(key))
    provider, pools = str(options.get("provider") or "gdc").strip().lower(), options.get("pools")
    for path in PROVIDERS[provider].targets if provider in PROVIDERS else ():
        *inside, key = path.split(".")
        refuse_blank_keys(at(options, ".".join([provider, *inside])), [key], " of ".join([*inside, label(provider)]))
    refuse_blank_keys(options.get("control_plane"), ["nodes"], label("control_plane"))
    for pool in pools if isinstance(pools, list) else ():
        refuse_blank_keys(pool, ("name", "like"), f"an entry of {label('pools')}")
