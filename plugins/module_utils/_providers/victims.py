"""Whether a pool gives up nodes, and which."""

from __future__ import annotations

from collections import Counter

from .._kube.objects import Node
from .base import Pool


class Shrinks:
    """The pools that were designed smaller, and so seen to be empty. An autoscaler may grow any other meanwhile."""

    def __init__(self) -> None:
        self._names: set[str] = set()

    def note(self, wanted: Pool, base: Pool | None) -> Pool:
        if base and base.name == wanted.name and wanted.size < base.size:
            self._names.add(wanted.name)
        return wanted

    def size_for(self, wanted: Pool, size_now: int) -> int:
        """What an update may set: never less than there is, unless that was the point."""
        return wanted.size if wanted.name in self._names else max(wanted.size, size_now)


def spread_victims(current: Pool, wanted: Pool) -> list[Node]:
    """Cordoned nodes first, so that a resumed run chooses the same; then broken ones; then from the fullest zone."""
    left, victims = list(current.nodes), []
    while len(left) > wanted.size:
        zones = Counter(node.zone for node in left)
        ranks = {node: (node.cordoned, not node.ready, zones[node.zone], node.created, node.name) for node in left}
        victims.append(max(left, key=ranks.__getitem__))
        left.remove(victims[-1])
    return victims
