"""An exhaustive search for a packing, for the few pods that neither fit at once nor plainly cannot."""

from __future__ import annotations

from collections.abc import Sequence

from .._kube.objects import HOSTNAME_LABEL
from .._kube.selectors import matches
from .demand import Demand
from .scheduler import Nodes

MOST_PODS = 60
MOST_STEPS = 20_000


class _TooLongError(Exception):
    pass


def _exclusive(demand: Demand) -> list[str]:
    """What a node has one of, as far as this pod is concerned."""
    apart = any(
        term["topologyKey"] == HOSTNAME_LABEL
        and not term.keys() & {"namespaces", "namespaceSelector", "mismatchLabelKeys"}
        and matches(term.get("labelSelector"), demand.labels)
        for term in demand.required("podAntiAffinity")
    )
    return [*map(str, demand.ports), *[demand.workload] * apart]


def cannot_be_packed(nodes: Nodes, demands: Sequence[Demand]) -> bool:
    """True only on proof. Rules between pods are mostly left out, which can only make the packing easier."""
    if len(demands) > MOST_PODS:
        return False
    resources = sorted({name for demand in demands for name in demand.requests})
    tokens = sorted({token for demand in demands for token in _exclusive(demand)})
    room = [(*map(slot.free, resources), *[1] * len(tokens)) for slot in nodes.open]
    pods = [
        (
            (*(demand.requests.get(name, 0) for name in resources), *(token in _exclusive(demand) for token in tokens)),
            tuple(
                slot in nodes.candidates(demand).members and not slot.taken_port(demand.ports) for slot in nodes.open
            ),
        )
        for demand in demands
    ]
    total = [sum(max(0, free[index]) for free in room) or 1 for index in range(len(resources))]
    pods.sort(key=lambda pod: (-max(size / all_of for size, all_of in zip(pod[0], total, strict=False)), pod))
    # Nodes that admit the same pods differ only in their room.
    kinds = [tuple(admits[index] for _unused, admits in pods) for index in range(len(room))]
    kind_of = [kinds.index(kind) for kind in kinds]
    dead_ends: set[object] = set()
    steps = 0

    def packs(position: int) -> bool:
        nonlocal steps
        if position == len(pods):
            return True
        if (steps := steps + 1 + len(room) // 10) > MOST_STEPS:
            raise _TooLongError
        if (state := (position, *sorted(zip(kind_of, room, strict=True)))) in dead_ends:
            return False
        sizes, admits = pods[position]
        for index, before in enumerate(room):
            if admits[index] and all(size <= free for size, free in zip(sizes, before, strict=True) if size):
                room[index] = tuple(free - size for size, free in zip(sizes, before, strict=True))
                if packs(position + 1):
                    return True
                room[index] = before
        dead_ends.add(state)
        return False

    try:
        return not packs(0)
    except _TooLongError:
        return False
