"""Tries again after a failure that may pass."""

from __future__ import annotations

import random
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from ._errors import NodePoolError
from ._run import Run
from ._values import format_duration

T = TypeVar("T")
_LONGEST_PAUSE = 4.0
_LONGEST_RETRY_AFTER = 32.0


@dataclass(frozen=True)
class Outage:
    who: str
    cause: str
    retry_after: float = 0.0


def patiently(run: Run, patience: float, call: Callable[[], T], judge: Callable[[Exception, int], Outage | None]) -> T:
    """`judge` gets each failure and its number, and says which are an outage. Those last `patience` seconds at most."""
    attempt = 0
    while True:
        try:
            answer = call()
        except NodePoolError as error:
            if not (outage := judge(error, attempt + 1)):
                if attempt:
                    run.outage_over()
                raise
            attempt += 1
            _back_off(run, patience, outage, attempt)
        else:
            if attempt:
                run.outage_over()
            return answer


def _back_off(run: Run, patience: float, outage: Outage, attempt: int) -> None:
    away = run.outage(f"{outage.who} is not answering ({outage.cause})")
    # A server that answers this one request with 500 while it serves others ends every outage at once.
    if away > patience or attempt * 3 > patience + 30:
        raise NodePoolError(
            f"Gave up, since {outage.who} has failed for {format_duration(patience)} ({outage.cause}). "
            "Run the same command again once it is back."
        ) from None
    pause = min(0.1 * 2 ** min(attempt, 6), _LONGEST_PAUSE) * random.uniform(0.6, 1)
    run.sleep(max(min(outage.retry_after, _LONGEST_RETRY_AFTER), pause))
