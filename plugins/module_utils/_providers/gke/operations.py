"""Sends one write at a time for each pool, and follows its operation, also one that an earlier run started."""

from __future__ import annotations

import re
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial

from ..._errors import NodePoolError
from ..._values import Json, one_line
from ..base import Waiting
from .api import GoogleApi, GoogleError
from .groups import Group

# A create has no request id, so one whose reply was lost gets this long to show before it counts as never received.
LOST_REPLY_SECONDS = 20.0
_LONGEST_BUSY_PAUSE = 15.0


@dataclass
class _Sent:
    method: str
    action: str
    request: object = None
    follow: Callable[[], Json] | None = None
    """Reads its operation; None while its reply is lost."""
    give_up_at: float = 0.0


class Operations:
    def __init__(self, api: GoogleApi) -> None:
        self._api = api
        self._sent: dict[str, _Sent] = {}
        self._completed: dict[str, object] = {}
        self._known: set[str] = set()
        self._refusals = 0
        self._refused_when_idle = False
        self._pause: tuple[float, Waiting] | None = None

    def pending(self, pool: str, methods: Collection[str], others: bool = False) -> Waiting | None:
        """What is under way on a pool from a call of `methods`, whose failure is raised; with `others`, from any."""
        if self._pause and time.monotonic() < self._pause[0]:
            return self._pause[1]
        sent = self._sent.get(pool)
        if sent and sent.method not in methods:  # A create that fails must not stop the rollback's deletion.
            sent = None
        if sent and sent.follow:
            return self._progress(pool, sent, sent.follow()) or self.pending(pool, methods, others)
        # A link may hold the project's number, `zones` for `locations`, and a node at its end.
        target = re.compile(f"/clusters/{re.escape(self._api.cluster_name)}/nodePools/{re.escape(pool)}(/|$)")
        on_pool = [item for item in self._api.operations() if target.search(item.get("target_link", ""))]
        new = [item for item in on_pool if item["name"] not in self._known]
        self._known.update(item["name"] for item in on_pool)
        if sent and new:
            sent.follow = partial(self._api.operation, new[0]["name"])
            return self.pending(pool, methods, others)
        if sent and time.monotonic() < sent.give_up_at:
            return Waiting(f"the reply to the request to {sent.action} was lost; looking for its operation")
        self._sent.pop(pool, None)
        return self._running(pool, on_pool, methods, others)

    def _running(self, pool: str, on_pool: list[Json], methods: Collection[str], others: bool) -> Waiting | None:
        """One that an earlier run, or someone else, has started."""
        for item in on_pool:
            # The types of a create, a resize and a deletion are named after their methods.
            method = str(item.get("operation_type")).lower()
            if item.get("status") != "DONE" and (others or method in methods):
                action = f"finish {method.upper()} of pool {pool}"
                if method in methods:
                    self._sent[pool] = _Sent(method, action, follow=partial(self._api.operation, item["name"]))
                return _waiting(action, item)
        return None

    def send(self, pool: str, action: str, method: str, request: Json) -> Waiting:
        def write() -> Callable[[], Json]:
            return partial(self._api.operation, self._api.write(action, method, request)["name"])

        # A pool that appeared, changed or went since it was read calls for another look.
        outdated = (409,) if method == "create_node_pool" else (404, 409)
        return self._attempt(pool, _Sent(method, action, _gist(method, request)), write, outdated)

    def send_to_group(
        self, pool: str, action: str, group: Group, verb: str, body: Json | None, **query: int
    ) -> Waiting:
        def write() -> Callable[[], Json]:
            name = self._api.compute_write(action, f"{group.path}/{verb}", body, **query)["name"]
            return partial(self._api.compute_get, f"show {name}", f"{group.zone_path}/operations/{name}")

        return self._attempt(pool, _Sent(verb, action, (group, verb, body, query)), write, (404,))

    def has_completed(self, pool: str, method: str, request: Json) -> bool:
        return self._completed.get(pool) == _gist(method, request)

    def settled(self, pool: str) -> None:
        """The last write has had its effect, so the same one may be needed again later."""
        self._completed.pop(pool, None)

    def _attempt(
        self, pool: str, sent: _Sent, write: Callable[[], Callable[[], Json]], outdated: Collection[int]
    ) -> Waiting:
        if self._completed.pop(pool, None) == sent.request:
            raise NodePoolError(
                f"Google reported success for the request to {sent.action}, yet the pool does not show it. "
                "Check whether something else manages the pool, or GKE overrides that value, and run again."
            )
        try:
            sent.follow = write()
        except GoogleError as error:
            if error.busy or error.status in outdated or (error.maybe_busy and self._may_have_been_busy()):
                self._refusals += 1
                waiting = Waiting(f"Google cannot {sent.action} yet: {error.message}")
                self._pause = (time.monotonic() + min(0.25 * self._refusals**2, _LONGEST_BUSY_PAUSE), waiting)
                return waiting
            if not error.unanswered:
                raise
            sent.give_up_at = time.monotonic() + LOST_REPLY_SECONDS
        self._refusals, self._refused_when_idle = 0, False
        self._sent[pool] = sent
        return Waiting(f"for Google to {sent.action}")

    def _may_have_been_busy(self) -> bool:
        """An operation may have ended since the refusal, so only the second on an idle cluster is final."""
        target = re.compile(f"/clusters/{re.escape(self._api.cluster_name)}(/|$)")
        own = (item for item in self._api.operations() if target.search(item.get("target_link", "")))
        before, self._refused_when_idle = self._refused_when_idle, all(item.get("status") == "DONE" for item in own)
        return not (before and self._refused_when_idle)

    def _progress(self, pool: str, sent: _Sent, operation: Json) -> Waiting | None:
        if operation.get("status") != "DONE":
            return _waiting(sent.action, operation)
        del self._sent[pool]
        if reason := _failure(operation):
            raise NodePoolError(
                f"Google failed to {sent.action} ({operation['name']}): {reason.rstrip('.')}. A pool that lacks "
                "machines stays and keeps trying for them. Mend the cause and run the same command again, or remove "
                "the new pool with rollback_pool and choose another machine type or zone."
            )
        self._completed[pool] = sent.request
        return None


def _gist(method: str, request: Json) -> object:
    return method, {**request, "etag": None}


def _failure(operation: Json) -> str:
    """DONE covers failed and cancelled too."""
    error = operation.get("error", {})
    from_compute = "; ".join(item.get("message", "") for item in error.get("errors", ()))
    reason = error.get("message") or from_compute or operation.get("status_message")
    return one_line(reason or (f"error code {error['code']}" if error.get("code") else ""), 1000)


def _waiting(action: str, operation: Json) -> Waiting:
    progress = operation.get("progress")
    metrics = progress.get("metrics", ()) if isinstance(progress, dict) else ()
    values = {item.get("name"): item.get("int_value", 0) for item in metrics}
    notes = [operation["name"], one_line(operation.get("detail", ""), 200)]
    if "NODES_TOTAL" in values:
        notes.append(f"{values.get('NODES_DONE', 0)} of {values['NODES_TOTAL']} nodes")
    notes += [one_line(item.get("message", ""), 200) for item in operation.get("nodepool_conditions", ())]
    return Waiting(f"for Google to {action} ({'; '.join(filter(None, notes))})")
