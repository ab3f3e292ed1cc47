"""The order in which a fleet's clusters are changed, and when the next may start. Pure."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from itertools import groupby

from ..module_utils._kube.objects import scaled
from ..module_utils._values import count, some


class State(StrEnum):
    CURRENT = "up to date"
    PLANNED = "planned"
    BLOCKED = "blocked"
    RUNNING = "running"
    DONE = "done"
    PAUSED = "paused"
    """At the phase that `stop_after` names, before an approval, or before work that the plan did not list."""
    BY_HAND = "needs you"
    DEFERRED = "deferred"
    FAILED = "failed"
    HELD_BACK = "not started"


FAILURES = (State.BLOCKED, State.FAILED)
PASSED = (State.CURRENT, State.DONE)


@dataclass
class Member:
    name: str
    state: State
    rank: int = 0
    """The host's `nodepool_wave`."""
    todo: list[str] = field(default_factory=list)
    detail: str = ""
    notes: list[str] = field(default_factory=list)
    wave: int | None = None
    canary: bool = False
    kinds: list[str] = field(default_factory=lambda: ["any"])
    """Of its work."""
    steps: list[str] = field(default_factory=list)
    begun: bool = False
    """An earlier run has left its work half done."""
    baking: bool = False
    attention: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    outcome: str = ""


@dataclass(frozen=True)
class Rules:
    canaries: int | str = 1
    size: int | str = 5
    max_failures: int | str = 0
    pause: float = 0.0


def schedule(members: Sequence[Member], rules: Rules) -> list[list[Member]]:
    """Numbers the waves of those with work to start now. Shares are of the whole fleet, so a rerun keeps them."""
    ready = sorted((member for member in members if member.state is State.PLANNED), key=_turn)
    size = max(1, scaled(rules.size, len(members), round_up=False))
    canaries, tried = scaled(rules.canaries, len(members)), set[str]()
    waves: list[list[Member]] = []
    for _unused, same_turn in groupby(ready, key=_turn):
        left = list(same_turn)
        while canaries and (untried := [kind for member in left for kind in member.kinds if kind not in tried]):
            waves.append([member for member in left if untried[0] in member.kinds][:canaries])
            tried.update(set.intersection(*(set(member.kinds) for member in waves[-1])))
            for member in waves[-1]:
                member.canary = True
                left.remove(member)
        waves += [left[start : start + size] for start in range(0, len(left), size)]
    for number, wave in enumerate(waves, 1):
        for member in wave:
            member.wave = number
    return waves


def _turn(member: Member) -> tuple[int, bool]:
    """What an earlier run began was an earlier wave."""
    return member.rank, not member.begun


def why_not(member: Member, members: Sequence[Member], rules: Rules) -> str:
    """Empty if this cluster may start."""
    failed = [other.name for other in members if _has_failed(other, member.wave or 0)]
    before = [other for other in members if _comes_before(other, member) and other.state not in PASSED]
    unproven = [other.name for other in before if other.canary]
    if set(unproven) & set(failed):
        return f"the canary {some(name for name in unproven if name in failed)} has failed"
    allowed = scaled(rules.max_failures, len(members), round_up=False)
    if len(failed) > allowed:
        return f"{count(len(failed), 'cluster')} failed ({some(failed)}), and nodepool_max_failures allows {allowed}"
    if unproven:
        return f"the canary {some(unproven)} has not finished"
    waiting = [other for other in before if other.name not in failed]
    why = "with a lower nodepool_wave" if all(other.rank < member.rank for other in waiting) else "of an earlier wave"
    return f"{some(other.name for other in waiting)}, {why}, must finish first" if waiting else ""


def _comes_before(other: Member, member: Member) -> bool:
    """One whose window is closed has no wave in this run."""
    return other.wave < (member.wave or 0) if other.wave else _turn(other) < _turn(member)


def _has_failed(member: Member, present_wave: int) -> bool:
    """A cluster of an earlier wave that never reported has dropped out of the play."""
    return member.state in FAILURES or (member.state is State.RUNNING and (member.wave or 0) < present_wave)
