"""Nodes in order of their load, without trying the same full ones for every pod."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from heapq import heappop, heappush, heapreplace

from .._kube.objects import ZONE_LABEL
from .demand import Demand
from .node_rules import Refusal
from .slots import Slot

_RECALLED_AT_ONCE = 16
"""With more nodes than this set aside, the one found may not be the least loaded. The real scheduler samples too."""

_Place = tuple[float, int]
"""A node's load when it joined the line, and its index."""


class Line:
    """A node that was short of a resource stands aside, until a pod leaves it or one comes that asks for less."""

    def __init__(self, slots: Sequence[Slot]) -> None:
        self._slots = slots
        self._zones: dict[str | None, list[_Place]] = defaultdict(list)
        self._aside: dict[Slot, _Place] = {}
        self._roomiest: dict[str, list[tuple[float, _Place]]] = defaultdict(list)
        for index, slot in enumerate(slots):
            self._join((slot.load, index))

    def first(self, demand: Demand, objection: Callable[[Demand, Slot], Refusal | None]) -> Slot | None:
        """The least loaded node that has room, and meets no objection."""
        refused: list[_Place] = []
        closed: set[str | None] = set()
        self._recall_for(demand)
        while not (found := self._search(demand, objection, refused, closed)) and self._recall_for(demand):
            pass
        for place in refused:
            self._join(place)
        return found

    def recall(self, slot: Slot) -> None:
        if place := self._aside.pop(slot, None):
            self._join(place)

    def _join(self, place: _Place) -> None:
        heappush(self._zones[self._slots[place[1]].node.zone], place)

    def _recall_for(self, demand: Demand) -> bool:
        recalled = False
        for resource, heap in self._roomiest.items():
            for _unused in range(_RECALLED_AT_ONCE):
                if not heap or -heap[0][0] < demand.requests.get(resource, 0):
                    break
                self.recall(self._slots[heappop(heap)[1][1]])
                recalled = True
        return recalled

    def _search(
        self,
        demand: Demand,
        objection: Callable[[Demand, Slot], Refusal | None],
        refused: list[_Place],
        closed: set[str | None],
    ) -> Slot | None:
        while heads := [(heap[0], zone) for zone, heap in self._zones.items() if heap and zone not in closed]:
            place, zone = min(heads)
            slot = self._slots[place[1]]
            if (load := slot.load) > place[0]:  # It has filled up since it joined.
                heapreplace(self._zones[zone], (load, place[1]))
            elif resource := slot.lacks(demand):
                self._aside[slot] = heappop(self._zones[zone])
                heappush(self._roomiest[resource], (-slot.free(resource), place))
                slot.on_release.add(self.recall)
            elif not (refusal := objection(demand, slot)):
                return slot
            elif refusal.key == ZONE_LABEL:
                closed.add(zone)
            else:
                refused.append(heappop(self._zones[zone]))
        return None
