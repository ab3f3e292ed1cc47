"""The arithmetic of a migration in steps: how much of blue may go as green grows, and which nodes."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from .._kube.objects import Node


@dataclass(frozen=True)
class Pace:
    """One pool shrinks by the share by which the other has grown, so machines of any two sizes keep the room."""

    surge: int
    blue: int
    """Its nodes at the start."""
    green_from: int
    green_to: int

    @property
    def peak(self) -> int:
        """The most nodes that the two pools may have, on the way there or back."""
        return max(self.blue + self.green_from, self.green_to) + self.surge

    def blue_beside(self, green: int) -> int:
        """How many nodes blue still needs."""
        return max(0, math.ceil(self.blue * (self.green_to - green) / (self.green_to - self.green_from)))

    def green_beside(self, blue: int) -> int:
        """The same for green, in a rollback."""
        return self.green_from + max(0, math.ceil((self.green_to - self.green_from) * (self.blue - blue) / self.blue))


def choose_leaving(
    nodes: Sequence[Node],
    number: int,
    arrived: Sequence[Node],
    loads: Mapping[str, float],
    begun: Collection[str] = (),
    late: Collection[str] = (),
) -> list[Node]:
    """Nodes of the zones that have most to spare, which together hold no more than their share of the load.

    Within that share the busiest go, so that the first soak has pods to judge. Those `begun` go first, and the `late`
    last.
    """
    left, chosen = list(nodes), list[Node]()
    zones, reached = Counter(node.zone for node in (*nodes, *arrived)), {node.zone for node in arrived}
    average, allowance = sum(loads[node.name] for node in nodes) / max(len(nodes), 1), 1e-9

    def rank(node: Node) -> tuple[object, ...]:
        load, is_closed = loads[node.name], node.cordoned or not node.ready
        fit = (True, load) if load <= allowance else (False, -load)
        return (node.name in begun, node.zone in reached, node.name not in late, zones[node.zone], is_closed, fit)

    while left and len(chosen) < number:
        allowance += average
        chosen.append(node := max(sorted(left, key=lambda node: node.name), key=rank))
        left.remove(node)
        zones[node.zone] -= 1
        allowance -= loads[node.name]
    return chosen
