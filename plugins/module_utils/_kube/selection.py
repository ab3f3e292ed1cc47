"""The nodes that a module's `nodes` or `selector` option names."""

from __future__ import annotations

from .._errors import InputError
from .._values import some, suggestion
from .objects import Node
from .selectors import matches, parse_selector
from .snapshot import Snapshot


class NodeSelection:
    def __init__(self, names: list[str] | None, selector: object = None) -> None:
        self._names = {name.strip() for name in names or () if name.strip()}
        self._text = selector
        if bool(self._names) == bool(self._text):
            raise InputError("Say which nodes are meant: set either nodes or selector, and not both.")
        self._selector = parse_selector(self._text) if self._text else None

    def __call__(self, snapshot: Snapshot) -> list[Node]:
        return [node for node in snapshot.nodes if node.name in self._names or matches(self._selector, node.labels)]

    def checked(self, snapshot: Snapshot) -> list[Node]:
        """A typo must not pass for nodes that are already empty."""
        nodes = self(snapshot)
        if unknown := sorted(self._names - {node.name for node in nodes}):
            nearest = suggestion(unknown[0], (node.name for node in snapshot.nodes))
            raise InputError(f"The cluster has no node {some(unknown)}.{nearest} Check the names and the context.")
        if not nodes:
            raise InputError(
                f"The selector {self._text!r} matches no node. Check it with kubectl get nodes --show-labels."
            )
        return nodes
