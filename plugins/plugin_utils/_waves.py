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
    """At the phase that `stop_after` names."""
    BY_HAND = "needs you"
    DEFERRED = "deferred"
    FAILED = "failed"
    HELD_BACK = "not started"


FAILURES = (State.BLOCKED, State.FAILED)
_PASSED = (State.CURRENT, State.DONE, State.PAUSED)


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


@dataclass(frozen=True)
class Rules:
    canaries: int | str = 1
    size: int | str = 5
    max_failures: int | str = 0


def schedule(members: Sequence[Member], rules: Rules) -> list[list[Member]]:
    """Numbers the waves of those with work to start now. Shares are of the whole fleet, so a rerun keeps them."""
    ready = sorted((member for member in members if member.state is State.PLANNED), key=lambda member: member.rank)
    size = max(1, scaled(rules.size, len(members), round_up=False))
    waves: list[list[Member]] = []
    for _unused, same_rank in groupby(ready, key=lambda member: member.rank):
        left = list(same_rank)
        if not waves and (canaries := scaled(rules.canaries, len(members))):
            waves.append(left[:canaries])
            del left[:canaries]
            for member in waves[0]:
                member.canary = True
        waves += [left[start : start + size] for start in range(0, len(left), size)]
    for number, wave in enumerate(waves, 1):
        for member in wave:
            member.wave = number
    return waves


def why_not(member: Member, members: Sequence[Member], rules: Rules) -> str:
    """Empty if this cluster may start."""
    failed = [other.name for other in members if _has_failed(other, member.wave or 0)]
    unproven = [] if member.canary else [other.name for other in members if other.canary and other.state not in _PASSED]
    if set(unproven) & set(failed):
        return f"the canary {some(name for name in unproven if name in failed)} has failed"
    allowed = scaled(rules.max_failures, len(members), round_up=False)
    if len(failed) > allowed:
        return f"{count(len(failed), 'cluster')} failed ({some(failed)}), and nodepool_max_failures allows {allowed}"
    if unproven:
        return f"the canary {some(unproven)} has not finished"
    earlier = (other for other in members if other.rank < member.rank and other.name not in failed)
    if waiting := [other.name for other in earlier if other.state not in _PASSED]:
        return f"{some(waiting)}, with a lower nodepool_wave, must finish first"
    return ""


def _has_failed(member: Member, present_wave: int) -> bool:
    """A cluster of an earlier wave that never reported has dropped out of the play."""
    return member.state in FAILURES or (member.state is State.RUNNING and (member.wave or 0) < present_wave)
