"""Every provider. Each is imported only when it is used; its option is declared in `_options/providers.py`."""

from __future__ import annotations

from collections.abc import Callable

from .base import Provider, ProviderContext


def _gdc(context: ProviderContext) -> Provider:
    from .gdc.provider import GdcProvider

    return GdcProvider(context)


def _gke(context: ProviderContext) -> Provider:
    from .gke.provider import GkeProvider

    return GkeProvider(context)


def _kops(context: ProviderContext) -> Provider:
    from .kops.provider import KopsProvider

    return KopsProvider(context)


def _kubeadm(context: ProviderContext) -> Provider:
    from .kubeadm.provider import KubeadmProvider

    return KubeadmProvider(context)


def _magnum(context: ProviderContext) -> Provider:
    from .magnum.provider import MagnumProvider

    return MagnumProvider(context)


def _ovh(context: ProviderContext) -> Provider:
    from .ovh.provider import OvhProvider

    return OvhProvider(context)


PROVIDERS: dict[str, Callable[[ProviderContext], Provider]] = {
    "gdc": _gdc,
    "gke": _gke,
    "kops": _kops,
    "kubeadm": _kubeadm,
    "magnum": _magnum,
    "ovh": _ovh,
}
