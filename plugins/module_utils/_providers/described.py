"""Reaches a cluster by the address and CA that its cloud describes, with no kubeconfig."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Callable
from typing import Any

from .._files import read_file
from .._kube.client import KubeClient
from .._kube.connection import new_configuration, set_bearer_token


def token_loader(server: str, authority: str | None, token: Callable[[bool], str], temp_dir: str) -> Callable[[], Any]:
    """A `Connection.load`. `token` is told whether it must be a new one. No `authority` means a public certificate."""
    loaded = False

    def load() -> Any:
        nonlocal loaded
        configuration = new_configuration()
        configuration.host = server
        if authority is not None:
            os.makedirs(temp_dir, 0o700, exist_ok=True)  # The lock's keeper outlives the module and its directory.
            with tempfile.NamedTemporaryFile("w", dir=temp_dir, suffix=".crt", delete=False) as file:
                file.write(authority)
            configuration.ssl_ca_cert = file.name
        # A second load follows a 401, when the token in hand is of no use.
        set_bearer_token(configuration, token(loaded))
        configuration.refresh_api_key_hook = lambda stale: set_bearer_token(stale, token(False))
        loaded = True
        return configuration

    return load


def trusts_only(kube: KubeClient, authority: str) -> bool:
    """Each cluster has a CA of its own, so that proves where the connection leads."""
    configuration = kube.connection.load()
    if not (configuration.verify_ssl and configuration.ssl_ca_cert):
        return False
    return read_file(configuration.ssl_ca_cert, "CA certificate").split() == authority.encode().split()
