"""The operator's order of moves: which workloads have their turn, and which stay for now."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from fnmatch import fnmatchcase

from .._kube.objects import Pod
from .._kube.selectors import matches
from .._values import Json, at
from .._workloads.classify import Classified, Tier


class Turn(IntEnum):
    FIRST = 0
    OTHERS = 1
    LAST = 2
    RELIED_ON = 3
    """Storage, and what no pod can start without. No order puts them before the pods that need them."""


@dataclass(frozen=True)
class Order:
    first: tuple[str, ...] = ()
    last: tuple[str, ...] = ()

    def turn_of(self, item: Classified) -> Turn:
        if item.tier >= Tier.STORAGE:
            return Turn.RELIED_ON
        named = ((Turn.FIRST, self.first), (Turn.LAST, self.last))
        key = item.workload.id.key
        return next((turn for turn, globs in named if any(fnmatchcase(key, glob) for glob in globs)), Turn.OTHERS)


@dataclass(frozen=True)
class Part:
    """How much of a drain to do."""

    staying: frozenset[str] = frozenset()
    """The UIDs of the pods whose turn has not come."""
    is_trial: bool = False
    """The nodes are tainted and not cordoned, as for the canaries."""


WHOLE = Part()


@dataclass(frozen=True)
class Round:
    turn: Turn
    due: list[Classified]
    waiting: list[Classified]
    """Those of this turn that have, or need, a gap while none may begin."""
    part: Part


def next_round(items: Sequence[Classified], order: Order, gaps_may_begin: bool) -> Round:
    turns, barred = _standing(items, order, gaps_may_begin)
    turn = min(turns, default=Turn.OTHERS)
    own = [index for index in range(len(items)) if turns[index] is turn]
    due = {index for index in own if not barred[index]}
    staying = frozenset(pod.uid for index, item in enumerate(items) if index not in due for pod in item.leaving)
    return Round(
        turn,
        [items[index] for index in sorted(due)],
        [items[index] for index in own if barred[index]],
        Part(staying, turn is Turn.FIRST),
    )


def _standing(items: Sequence[Classified], order: Order, gaps_may_begin: bool) -> tuple[list[Turn], list[bool]]:
    """Each one's turn, and whether it must wait. A workload takes along those that it cannot start without."""
    turns = [order.turn_of(item) for item in items]
    barred = [item.gap and not gaps_may_begin for item in items]
    pods = list(enumerate(item.leaving[0] for item in items))
    seekers = ((index, pod) for index, pod in pods if pod.claims or _sought_by(pod))
    needs = [(one, two) for one, pod in seekers for two, other in pods if needs_beside(pod, other)]
    while ties := [(one, two) for one, two in needs if turns[two] > turns[one] or barred[two] > barred[one]]:
        for one, two in ties:
            turns[two], barred[one] = min(turns[one], turns[two]), barred[one] or barred[two]
    return turns, barred


def needs_beside(pod: Pod, other: Pod) -> bool:
    """By a required affinity, or a volume that both mount."""
    is_sought = any(matches(term.get("labelSelector"), other.labels) for term in _sought_by(pod))
    return is_sought or (pod.namespace == other.namespace and not set(pod.claims).isdisjoint(other.claims))


def _sought_by(pod: Pod) -> list[Json]:
    return at(pod.spec, "affinity.podAffinity.requiredDuringSchedulingIgnoredDuringExecution") or []
