"""What a decision consists of: moves to make now, and reasons to wait."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import Enum, auto

from .._kube.objects import Budget, Pod
from .status import WorkloadStatus


class Action(Enum):
    DETACH = auto()
    RELABEL = auto()
    """Take a detached pod out of its Services, or put it back."""
    EVICT = auto()
    DELETE = auto()
    RESTART = auto()
    ANNOTATE = auto()
    """Ask its operator to restart the pod."""
    PREPARE = auto()
    """Run the workload's commands for this pod."""
    VERIFY = auto()
    """Run its check once more, after its last pod."""


class WaitState(Enum):
    """Most urgent first."""

    HOPELESS = 0
    HELD = 1
    MOVING = 2
    QUEUED = 3


@dataclass(frozen=True)
class Move:
    action: Action
    status: WorkloadStatus
    pod: Pod | None = None
    budgets: tuple[Budget, ...] = ()
    without_labels: dict[str, str] = field(default_factory=dict)

    @property
    def asks_to_disrupt(self) -> bool:
        """Whether a refusal is the Eviction API's answer, and no failure."""
        return self.action in (Action.EVICT, Action.DELETE) or bool(self.budgets)


@dataclass(frozen=True)
class Wait:
    state: WaitState
    reason: str
    pods: tuple[Pod, ...] = ()


@dataclass
class Decision:
    moves: list[Move] = field(default_factory=list)
    waits: list[Wait] = field(default_factory=list)
    remaining: int = 0

    @property
    def done(self) -> bool:
        return not self.moves and not self.waits

    @property
    def stuck(self) -> bool:
        """Nothing that is left can end without the user."""
        return not self.moves and {wait.state for wait in self.waits} - {WaitState.QUEUED} == {WaitState.HOPELESS}

    def paused(self, reason: str) -> Decision:
        """Only what puts a pod back into its Services goes ahead."""
        mending = [move for move in self.moves if move.action is Action.RELABEL and not move.without_labels]
        return Decision(mending, [Wait(WaitState.HELD, reason), *self.waits], self.remaining)
