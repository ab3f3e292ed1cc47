"""Waits until nothing is wrong, for whichever job."""

from __future__ import annotations

import math
import time
from collections.abc import Callable

from .._health.monitor import HEALTH_KINDS
from .._kube.snapshot import Snapshot
from .._session import Session
from .._values import format_duration, some


def await_health(session: Session, troubles_in: Callable[[Snapshot], list[str]], until: float) -> None:
    """Returns at a moment after `until` when there is no trouble. `troubles_in` raises for one that has lasted."""
    cluster, deadline = session.cluster, None
    snapshot = cluster.load(HEALTH_KINDS)
    while True:
        troubles, left = troubles_in(snapshot), until - time.time()
        if left <= 0 and not troubles:
            return
        if left <= 0:
            deadline = deadline or session.deadline()
            deadline.waiting(some(troubles, 1))
        else:
            step = 60 if left > 60 else 10  # A new line each second would bury the log.
            state = f"watching: {some(troubles, 1)}" if troubles else "healthy"
            session.run.status(f"under {format_duration(math.ceil(left / step) * step)} left; {state}")
        cluster.watch(HEALTH_KINDS)
        session.run.sleep(min(1.0, max(left, 0.2)))
        snapshot = cluster.snapshot()
