"""What each answer of the Eviction API means, and when to ask again."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

from .._kube.client import ApiError
from .._kube.objects import Budget, Pod

_FALLBACK_RETRY = 30.0
_MAX_SERVER_ERRORS = 8


class Answer(Enum):
    GONE = auto()
    """Or it will be without our help."""
    BUDGET = auto()
    MANY_BUDGETS = auto()
    WEBHOOK = auto()
    FORBIDDEN = auto()
    RETRY = auto()
    SERVER_ERROR = auto()
    OVERLOAD = auto()
    UNKNOWN = auto()
    """No reply, so it may have been applied."""


@dataclass(frozen=True)
class Refusal:
    answer: Answer
    reason: str
    retry_at: float
    attempts: int = 1
    pod_version: str = ""
    budget_versions: tuple[str, ...] = ()

    @property
    def by_budget(self) -> bool:
        return self.answer in (Answer.BUDGET, Answer.MANY_BUDGETS)

    @property
    def hopeless(self) -> bool:
        bounded = self.answer is Answer.SERVER_ERROR and self.attempts >= _MAX_SERVER_ERRORS
        return bounded or self.answer in (Answer.MANY_BUDGETS, Answer.FORBIDDEN)

    def worth_retrying(self, pod: Pod, budgets: Sequence[Budget], now: float) -> bool:
        """A watch event is the trigger; the timer only catches what no watch shows."""
        if now >= self.retry_at:
            return True
        if not self.by_budget:
            return False
        changed = tuple(budget.version for budget in budgets) != self.budget_versions
        open_now = len(budgets) <= 1 and (not pod.ready or all(budget.allowed > 0 for budget in budgets))
        return open_now and (changed or pod.version != self.pod_version)


def interpret(error: ApiError) -> Answer:
    message, status = error.message, error.status
    causes = (error.body.get("details") or {}).get("causes") or ()
    # A webhook picks its own status code, so the text comes first.
    if "denied the request" in message:
        return Answer.FORBIDDEN if "not live-migratable" in message or "GKE Warden" in message else Answer.WEBHOOK
    is_replaced = status == 409 and "UID in" in message
    if status == 404 or is_replaced or any(cause.get("reason") == "NamespaceTerminating" for cause in causes):
        return Answer.GONE
    if "more than one PodDisruptionBudget" in message:
        return Answer.MANY_BUDGETS
    if status == 429 and "disruption budget" in message:
        stale = any("still being processed" in cause.get("message", "") for cause in causes)
        return Answer.RETRY if stale else Answer.BUDGET
    return _servers_trouble(error)


def _servers_trouble(error: ApiError) -> Answer:
    message, status = error.message, error.status
    if status == 429:
        return Answer.OVERLOAD
    if status == 409 or (status == 504 and "due to conflicts" in message):
        return Answer.RETRY
    if status == 500 or "disruptions allowed is negative" in message or "DisruptedPods map too big" in message:
        return Answer.SERVER_ERROR
    return Answer.UNKNOWN if error.transient else Answer.FORBIDDEN


def refusal_for(error: ApiError, pod: Pod, budgets: Sequence[Budget], previous: Refusal | None, now: float) -> Refusal:
    answer = interpret(error)
    attempts = previous.attempts + 1 if previous and previous.answer is answer else 1
    back_off = min(2.0 ** min(attempts - 1, 5), _FALLBACK_RETRY)
    delay = {
        Answer.RETRY: back_off / 4,
        Answer.WEBHOOK: back_off,
        Answer.SERVER_ERROR: back_off,
        Answer.OVERLOAD: max(error.retry_after, 1.0),
        Answer.UNKNOWN: 2.0,
    }.get(answer, _FALLBACK_RETRY)
    reason = error.message
    if answer is Answer.MANY_BUDGETS:
        reason = f"budgets {' and '.join(item.key for item in budgets)} overlap, so no eviction is possible; keep one"
    return Refusal(answer, reason, now + delay, attempts, pod.version, tuple(budget.version for budget in budgets))
