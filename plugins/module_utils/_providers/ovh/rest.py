"""OVHcloud's REST API, for the one thing that the NodePool resource cannot do: remove chosen nodes."""

from __future__ import annotations

import re
import time
from collections.abc import Callable, Sequence
from typing import TypeVar

from ..._errors import InputError, NodePoolError
from ..._kube.client import segment
from ..._kube.objects import Node
from ..._retry import Outage, patiently
from ..._run import Run
from ..._values import Json, some
from ..base import ListedMachine, Waiting
from .client import Client, RefusedError, UnansweredError

T = TypeVar("T")
_RESEND_SECONDS = 60


class RestApi:
    def __init__(self, settings: Json, run: Run, patience: float) -> None:
        self._settings, self._run, self._patience = settings, run, patience
        self._client = Client(settings, run)
        self._path = f"/cloud/project/{segment(settings['service_name'])}/kube/{segment(settings['kube_id'])}/nodepool"
        self._sent_at: float | None = None

    @classmethod
    def from_settings(cls, settings: Json, run: Run, patience: float) -> RestApi | None:
        if not settings.get("kube_id"):
            return None
        if not settings.get("service_name"):
            raise InputError("ovh has a kube_id but no service_name. Set that to the Public Cloud project's ID.")
        return cls(settings, run, patience)

    def machines(self, name: str, nodes: Sequence[Node]) -> list[ListedMachine]:
        names = {node.name for node in nodes}
        listed = self._patiently(lambda: self._node_names(self._pool(name)))
        return [ListedMachine(item, name, item if item in names else None) for item in sorted(listed)]

    def check_holds(self, name: str, nodes: Sequence[Node]) -> None:
        """So that wrong keys, or the kube_id of another cluster with such a pool, fail before the drain."""
        self._patiently(lambda: self._check_holds(name, nodes))

    def _patiently(self, call: Callable[[], T]) -> T:
        def outage(error: Exception, _attempt: int) -> Outage | None:
            is_away = isinstance(error, UnansweredError) and self._client.has_answered  # Else it is a typo.
            return Outage("OVHcloud's API", str(error)) if is_away else None

        return patiently(self._run, self._patience, call, outage)

    def _check_holds(self, name: str, nodes: Sequence[Node]) -> None:
        pool = self._pool(name)
        known = self._node_names(pool)
        if strangers := [node.name for node in nodes if node.name not in known]:
            raise InputError(
                f"OVHcloud's pool {name} has no node {some(strangers)}, so kube_id and the kubeconfig seem to name "
                "different clusters. Correct one of them."
            )
        if not self._client.uses_oauth2:
            self._check_may_put(f"{self._path}/{pool['id']}")

    def _check_may_put(self, path: str) -> None:
        try:
            rules = self._client.call("GET", "/auth/currentCredential")["rules"]
        except RefusedError:
            self._run.warn(f"OVHcloud does not show the consumer key's rules. Removing nodes will take PUT on {path}.")
            return
        patterns = (re.escape(rule["path"]).replace(r"\*", ".*") for rule in rules if rule["method"] == "PUT")
        if not any(re.fullmatch(pattern, path) for pattern in patterns):
            raise InputError(
                f"The consumer key may not change the pool. Make one that grants GET and PUT on {self._path}*."
            )

    def remove(self, name: str, leaving: Sequence[Node], size: int) -> Waiting:
        """Shrink the pool to `size` by `leaving`."""
        try:
            return self._remove(name, leaving, size)
        except UnansweredError as error:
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
        self._client.call("PUT", f"{self._path}/{pool['id']}", {**body, "minNodes": min(pool["minNodes"], size)})
        return Waiting(f"OVHcloud is removing {some(names)}")

    def _pool(self, name: str) -> Json:
        for pool in self._client.call("GET", self._path):
            if pool["name"] == name:
                return dict(pool)
        raise InputError(f"OVHcloud's cluster {self._settings['kube_id']} has no pool {name}. Check kube_id.")

    def _node_names(self, pool: Json) -> set[str]:
        return {node["name"] for node in self._client.call("GET", f"{self._path}/{pool['id']}/nodes")}
