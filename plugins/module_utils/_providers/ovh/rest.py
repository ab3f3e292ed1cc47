"""OVHcloud's REST API, for the one thing that the NodePool resource cannot do: remove chosen nodes."""

from __future__ import annotations

import time
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from ..._errors import InputError, MissingLibraryError, NodePoolError
from ..._kube.client import segment
from ..._kube.objects import Node
from ..._run import Run
from ..._secrets import spellings
from ..._values import Json, one_line, some
from ..base import Waiting

_CREDENTIALS = ("application_key", "application_secret", "consumer_key", "client_id", "client_secret")
_REQUEST_SECONDS = 45
_RESEND_SECONDS = 60


class _UnansweredError(NodePoolError):
    """The request may or may not have arrived."""


class RestApi:
    def __init__(self, settings: Json, run: Run) -> None:
        self._settings, self._run = settings, run
        self._path = f"/cloud/project/{segment(settings['service_name'])}/kube/{segment(settings['kube_id'])}/nodepool"
        self._sent_at: float | None = None

    @classmethod
    def from_settings(cls, settings: Json, run: Run) -> RestApi | None:
        if not settings.get("kube_id"):
            return None
        if not settings.get("service_name"):
            raise InputError("ovh has a kube_id but no service_name. Set that to the Public Cloud project's ID.")
        return cls(settings, run)

    def check_holds(self, name: str, nodes: Sequence[Node]) -> None:
        """So that wrong keys, or the kube_id of another cluster with such a pool, fail before the drain."""
        known = self._node_names(self._pool(name))
        if strangers := [node.name for node in nodes if node.name not in known]:
            raise InputError(
                f"OVHcloud's pool {name} has no node {some(strangers)}, so kube_id and the kubeconfig seem to name "
                "different clusters. Correct one of them."
            )

    def remove(self, name: str, leaving: Sequence[Node], size: int) -> Waiting:
        """Shrink the pool to `size` by `leaving`."""
        try:
            return self._remove(name, leaving, size)
        except _UnansweredError as error:
            return Waiting(str(error))

    def _remove(self, name: str, leaving: Sequence[Node], size: int) -> Waiting:
        pool, names = self._pool(name), [node.name for node in leaving]
        just_sent = self._sent_at is not None and time.monotonic() - self._sent_at < _RESEND_SECONDS
        if pool["desiredNodes"] == size or just_sent:
            return Waiting(f"OVHcloud is removing {some(names)}")
        if "ERROR" in pool["status"]:
            raise NodePoolError(f"OVHcloud reports {pool['status']} for pool {name}. Mend that, and run again.")
        # OVHcloud would make up any difference with nodes of its own choice, so the numbers must agree exactly.
        known, expected = self._node_names(pool), size + len(leaving)
        agree = pool["desiredNodes"] == len(known) == expected and known.issuperset(names)
        if pool["status"] != "READY" or not agree or any(node.provider_id.endswith("/") for node in leaving):
            return Waiting(f"pool {name} is {pool['status']}, wants {pool['desiredNodes']} nodes and has {expected}")
        # The IDs are those that OVHcloud's own autoscaler sends.
        body = {"desiredNodes": size, "nodesToRemove": [node.provider_id for node in leaving]}
        self._run.before_write()
        self._sent_at = time.monotonic()
        self._call("PUT", f"/{pool['id']}", {**body, "minNodes": min(pool["minNodes"], size)})
        return Waiting(f"OVHcloud is removing {some(names)}")

    def _pool(self, name: str) -> Json:
        for pool in self._call("GET", ""):
            if pool["name"] == name:
                return dict(pool)
        raise InputError(f"OVHcloud's cluster {self._settings['kube_id']} has no pool {name}. Check kube_id.")

    def _node_names(self, pool: Json) -> set[str]:
        return {node["name"] for node in self._call("GET", f"/{pool['id']}/nodes")}

    def _call(self, method: str, path: str, body: Json | None = None) -> Any:
        client = self._client
        from oauthlib.oauth2 import OAuth2Error
        from ovh.exceptions import APIError, HTTPError, InvalidResponse

        try:
            return client.call(method, self._path + path, body)
        except (APIError, OAuth2Error) as error:
            status = getattr(getattr(error, "response", None), "status_code", 0)
            detail = one_line(error.args[-1] if error.args else error, 300).rstrip(".")
            if status >= 500 or status == 429 or isinstance(error, (HTTPError, InvalidResponse)):
                raise _UnansweredError(f"OVHcloud's API is not answering ({detail}). Check endpoint.") from None
            raise InputError(
                f"OVHcloud's API refused {method} {self._path}{path}: {detail}. Check service_name and kube_id, and "
                "that the keys are current and grant GET and PUT there."
            ) from None

    @cached_property
    def _client(self) -> Any:
        try:
            import ovh
        except ImportError:
            raise MissingLibraryError("ovh") from None
        endpoint = self._settings.get("endpoint") or None
        if endpoint and endpoint.startswith("https://"):  # The library knows endpoints only by name.
            ovh.client.ENDPOINTS[endpoint] = endpoint.rstrip("/")
        credentials = {key: self._settings.get(key) or None for key in _CREDENTIALS}
        try:
            client = ovh.Client(endpoint, timeout=_REQUEST_SECONDS, **credentials)
        except ovh.exceptions.InvalidRegion:
            raise InputError("ovh needs an endpoint for its API. Set ovh-eu, ovh-ca, ovh-us or an https URL.") from None
        except Exception as error:  # Also a malformed ovh.conf, whose line must not be quoted.
            cause = error if isinstance(error, ovh.exceptions.APIError) else "ovh.conf cannot be read"
            raise InputError(f"Cannot use OVHcloud's API: {one_line(cause)}. Correct the keys.") from None
        stored = (getattr(client, f"_{key}", None) for key in ("application_secret", "consumer_key", "client_secret"))
        self._run.secrets.update(*map(spellings, filter(None, stored)))
        return client
