"""Empties nodes, for whichever job."""

from __future__ import annotations

import time
from collections.abc import Callable, Collection
from contextlib import closing
from dataclasses import replace

from .._drain.loop import Drain, DrainResult, Selection
from .._drain.marks import Marker
from .._drain.memory import Memory
from .._drain.order import WHOLE, Part
from .._health.baseline import Baseline
from .._health.troubles import dark_services, service_trouble
from .._kube import kinds
from .._kube.objects import Node
from .._kube.snapshot import Snapshot
from .._plan.longhorn import REPLICAS
from .._session import Session
from .._values import count, format_duration, some
from .._workloads.policy import Policy
from .pull import ImagePulls
from .replicas import move_replicas


def named(names: Collection[str]) -> Selection:
    def select(snapshot: Snapshot) -> list[Node]:
        return [node for node in snapshot.nodes if node.name in names]

    return select


def drain_nodes(
    session: Session,
    select: Selection,
    policy: Policy,
    marker: Marker,
    *,
    memory: Memory | None = None,
    on_pass: Callable[[Snapshot], str | None] = lambda snapshot: None,
    canary: bool = False,
    once_closed: Callable[[], None] | None = None,
    soak_follows: bool = False,
    part: Part = WHOLE,
) -> DrainResult:
    """Returns when the nodes are cordoned and empty, and the Services of what has moved have endpoints again."""
    cluster, memory, deadline = session.cluster, memory or Memory(), session.deadline()
    has_replicas = bool(cluster.load([*kinds.DRAIN_KINDS, REPLICAS]).all(REPLICAS))
    cluster.watch([kinds.ROLLOUTS])

    def replicas_first() -> None:
        move_replicas(cluster, select, policy.machines_end, deadline, on_pass)
        if once_closed:
            once_closed()

    before = None if soak_follows else Baseline.take(cluster.snapshot(), time.time())
    pulls = ImagePulls(cluster, select, replace(policy, resident=policy.resident | part.staying), memory)

    def each_pass(snapshot: Snapshot) -> str | None:
        pause = on_pass(snapshot)
        pulls.step(snapshot)
        return pause

    with closing(pulls):
        drain = Drain(cluster, select, policy, marker, deadline, memory, each_pass, part)
        result = drain.run(canary, replicas_first if has_replicas and not part.is_trial else once_closed)
    moved = set(result.moved) - memory.parked - policy.floors.keys()
    while before and (dark := [item for item in dark_services(cluster.snapshot(), before) if item[1] <= moved]):
        deadline.waiting(some((service_trouble(*item).text for item in dark), 3))
        cluster.wait(1.0)
    session.run.say(f"{count(result.moved.total(), 'pod')} moved in {format_duration(result.seconds)}")
    return result
