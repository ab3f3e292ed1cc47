"""Magnum's writes are one-way messages: a 202 may be dropped, and overlapping ones are not refused.

So one goes at a time, to an idle cluster, and it counts only once its value can be read back.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ..._errors import NodePoolError
from ..._values import Json, one_line
from ..base import Waiting
from .api import MagnumApi
from .groups import HIGH, LOW, SIZE

RESEND_SECONDS = 30.0
ATTEMPTS = 3

Bounds = tuple[int, int | None]


def is_busy(item: Json) -> bool:
    return str(item.get("status")).endswith("_IN_PROGRESS")


def has_failed(item: Json) -> bool:
    return str(item.get("status")).endswith("_FAILED")


def failure(group: Json) -> NodePoolError:
    return NodePoolError(
        f"Magnum reports {group['status']} for node group {group['name']}: "
        f"{one_line(group.get('status_reason') or 'no reason given').rstrip('.')}. Mend the cause"
        + (", remove the group," if group["status"] == "CREATE_FAILED" else "")
        + " and run again."
    )


@dataclass
class _Sent:
    request: str
    at: float
    attempts: int
    status: str | None
    """The group's status when it was sent; None once that has been seen to change."""


class Writer:
    def __init__(self, api: MagnumApi) -> None:
        self._api = api
        self._last: _Sent | None = None

    def create(self, body: Json) -> Waiting:
        return self._send(f"create node group {body['name']}", None, lambda: self._api.create(body))

    def delete(self, group: Json) -> Waiting:
        if group["status"] == "DELETE_IN_PROGRESS":
            return self._busy(group)
        return self._send(f"delete node group {group['name']}", group, lambda: self._api.delete(group))

    def approach(self, group: Json, size: int, bounds: Bounds, servers: Sequence[str] = ()) -> Waiting | None:
        """The next write towards these values; None once the group has them and is idle.

        Magnum checks new bounds against the old count and a new count against the old bounds, hence the order.
        """
        if is_busy(group):
            return self._busy(group)
        if group["status"] == "CREATE_FAILED":
            raise failure(group)
        now = (group[LOW], group[HIGH])
        if now != bounds and _admits(bounds, group[SIZE]):
            return self._set_bounds(group, bounds)
        if group[SIZE] == size:
            if self._last and not has_failed(group):
                self._last = None
            return None
        if _admits(now, size):
            return self.resize(group, size, servers)
        return self._set_bounds(group, (min(now[0], size), now[1] and max(now[1], size)))

    def resize(self, group: Json, size: int, servers: Sequence[str] = ()) -> Waiting:
        request = f"resize node group {group['name']} to {size}"
        return self._send(request, group, lambda: self._api.resize(group, size, list(servers)))

    def _set_bounds(self, group: Json, bounds: Bounds) -> Waiting:
        request = f"set the bounds of node group {group['name']} to {bounds[0]} and {bounds[1]}"
        return self._send(request, group, lambda: self._api.set_bounds(group, *bounds))

    def _busy(self, group: Json) -> Waiting:
        if self._last:
            self._last.status = None
        return Waiting(f"node group {group['name']} is {group['status']}")

    def _send(self, request: str, group: Json | None, write: Callable[[], None]) -> Waiting:
        last = self._last if self._last and self._last.request == request else None
        if last:
            overdue = time.monotonic() - last.at >= RESEND_SECONDS
            if group and has_failed(group) and (overdue or group["status"] != last.status):
                raise failure(group)
            if not overdue:
                return Waiting(f"Magnum is yet to {request}")
        cluster = self._api.cluster()
        # A group that never finishes keeps the cluster busy, and must still be removable.
        if is_busy(cluster) and not (group and is_busy(group)):
            return Waiting(f"cluster {cluster['name']} is {cluster['status']}, and would drop a request to {request}")
        if last and last.attempts >= ATTEMPTS:
            raise NodePoolError(
                f"Magnum was asked {ATTEMPTS} times to {request}, and did not. The cluster is {cluster['status']}. "
                "Ask the cloud's operator to look at the conductor's log, then run again."
            )
        write()
        attempts = last.attempts + 1 if last else 1
        self._last = _Sent(request, time.monotonic(), attempts, group["status"] if group else None)
        return Waiting(f"Magnum is yet to {request}")


def _admits(bounds: Bounds, size: int) -> bool:
    """To the API a maximum of 0 is none."""
    return bounds[0] <= size and (not bounds[1] or size <= bounds[1])
