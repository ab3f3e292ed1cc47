"""Asks a provider again and again until its step is done."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from dataclasses import asdict

from .._kube import kinds
from .._kube.cluster import Cluster
from .._kube.objects import Node
from .._providers.base import ByHand, Done, RunTasks, Step, Waiting
from .._run import Deadline
from .._values import Json

_FIRST_POLL = 0.15
_SLOWEST_POLL = 10.0


class NeedsHelpError(Exception):
    """No failure: the module returns, so that the role or the user can do what it cannot."""

    def __init__(self, step: RunTasks | ByHand) -> None:
        super().__init__(step)
        self.step = step

    @property
    def result(self) -> Json:
        if isinstance(self.step, RunTasks):
            return {"host_tasks": asdict(self.step), "msg": self.step.reason}
        return {"by_hand": self.step.instructions, "msg": self.step.instructions}


def carry_out(step: Callable[[Sequence[Node]], Step], cluster: Cluster, deadline: Deadline) -> None:
    """`step` gets the cluster's nodes. It is asked less often the longer it takes, to spare the provider's API."""
    started = time.monotonic()
    snapshot = cluster.load([kinds.NODES])
    while not isinstance(answer := step(snapshot.nodes), Done):
        if not isinstance(answer, Waiting):
            raise NeedsHelpError(answer)
        deadline.waiting(answer.reason)
        cluster.watch([kinds.NODES])
        cluster.kube.run.sleep(min(_FIRST_POLL + (time.monotonic() - started) / 10, _SLOWEST_POLL))
        snapshot = cluster.snapshot()
