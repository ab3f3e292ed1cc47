"""The states on the way: a workload's own old pods can keep its new ones from starting."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from .._kube.objects import TEMPLATE_HASH
from .._kube.snapshot import Snapshot
from .board import Board
from .demand import Demand, as_it_is
from .movers import Mover
from .node_rules import HOSTNAME, Refusal
from .slots import Slot

_BETWEEN_PODS = ("pod_affinity", "pod_anti_affinity", "topology_spread")


class Handover:
    def __init__(self, mover: Mover, snapshot: Snapshot) -> None:
        self._mover = mover
        self._attached = [as_it_is(pod, snapshot) for pod in mover.old]
        self._detached = [
            replace(item, labels={key: value for key, value in item.labels.items() if key != TEMPLATE_HASH})
            for item in self._attached
        ]

    @property
    def old(self) -> list[Demand]:
        return [*self._attached, *self._detached]

    def against_eviction(self, board: Board) -> Refusal | None:
        return self._try(board, range(len(self._attached)), surge=False)

    def against_surge(self, board: Board) -> Refusal | None:
        """The last old pod meets the most new ones, so one from each domain is tried as the last."""
        first = self._mover.new[0]
        rules = (*first.spreads, *first.required("podAntiAffinity"))
        keys = {rule["topologyKey"] for rule in rules} - {HOSTNAME}
        lasts = {
            tuple(board.nodes.slots[pod.node].node.labels.get(key) for key in keys): index
            for index, pod in enumerate(self._mover.old)
        }
        for last in lasts.values():
            order = [*(index for index in range(len(self._attached)) if index != last), last]
            if refusal := self._try(board, order, surge=True):
                return refusal
        return None

    def _try(self, board: Board, order: Sequence[int], surge: bool) -> Refusal | None:
        """Replay the move with every other workload at its end, and leave the board as it was."""
        mover = self._mover
        homes = [board.nodes.slots[pod.node] for pod in mover.old]
        for demand, slot in mover.placed.items():
            board.remove(demand, slot)
        trial: dict[Demand, Slot] = dict(zip(self._attached, homes, strict=True))
        for demand, slot in trial.items():
            board.add(demand, slot)
        refusal = None
        for index in order:
            board.remove(self._attached[index], trial.pop(self._attached[index]))
            if surge:
                board.add(self._detached[index], homes[index])
            new = mover.new[index]
            if chosen := board.place(new):
                trial[new] = chosen
            else:
                refusal = board.why_not(new)
            if surge:
                board.remove(self._detached[index], homes[index])
            if refusal:
                break
        for demand, slot in trial.items():
            board.remove(demand, slot)
        for demand, slot in mover.placed.items():
            board.add(demand, slot)
        return refusal if refusal and refusal.rule in _BETWEEN_PODS else None
