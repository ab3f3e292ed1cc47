"""The options that say where to work. Left out, each means something wider or other, so a blank one is an error."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping

from .._errors import InputError
from .._values import Json, at

TARGETS = ("kubeconfig", "kubeconfig_content", "context", "host", "pool", "name", "like", "nodes", "selector")
_OF_PROVIDERS = {
    "gdc": ("cluster", "namespace", "admin_kubeconfig", "admin_context"),
    "gke": ("project", "location", "region", "zone", "cluster"),
    "kops": ("name", "state"),
    "kubeadm": ("pool_label",),
    "magnum": ("cluster", "cloud"),
}


def is_blank(value: object) -> bool:
    if isinstance(value, list | tuple):
        return all(map(is_blank, value))
    if isinstance(value, str):
        return value.strip(" \t\r\n,") in ("", "[]", "{}")
    return value is None or value == {}


def blank_error(name: str) -> InputError:
    return InputError(
        f"{name} is empty. Give it a value, or leave it out; in a template, `default(omit, true)` leaves it out."
    )


def refuse_blank_keys(settings: object, keys: Iterable[str], where: str) -> None:
    if isinstance(settings, Mapping) and (blank := [key for key in keys if is_blank(settings.get(key, True))]):
        raise blank_error(f"{blank[0]} of {where}")


def refuse_blanks(options: Json, label: Callable[[str], str]) -> None:
    """A pool's spec is its provider's to check."""
    for key in TARGETS:
        if is_blank(options.get(key, True)):
            raise blank_error(label(key))
    provider, pools = str(options.get("provider") or "gdc").strip().lower(), options.get("pools")
    refuse_blank_keys(options.get(provider), _OF_PROVIDERS.get(provider, ()), label(provider))
    if provider == "ovh":
        refuse_blank_keys(at(options, "ovh.openstack"), ["cloud"], f"openstack of {label('ovh')}")
    refuse_blank_keys(options.get("control_plane"), ["nodes"], label("control_plane"))
    for pool in pools if isinstance(pools, list) else ():
        refuse_blank_keys(pool, ("name", "like"), f"an entry of {label('pools')}")
