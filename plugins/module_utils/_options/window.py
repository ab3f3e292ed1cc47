"""Maintenance windows, such as `Mon-Fri 22:00-04:00 Europe/Paris; Sat,Sun 00:00-24:00`."""

from __future__ import annotations

import itertools
import re
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from .._errors import InputError

_DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_SPAN = re.compile(r"(?P<days>[A-Za-z, -]*)(\d\d?):([0-5]\d) ?- ?(\d\d?):([0-5]\d)(?: (?P<zone>[\w/+-]+))?", re.ASCII)
_MINUTES_A_DAY = 24 * 60
_LONGEST_TEXT = 2000


@dataclass(frozen=True)
class Span:
    days: frozenset[int]
    """The days on which it opens; it may close on the next."""
    opens: int
    closes: int
    zone: tzinfo

    def holds(self, moment: float) -> bool:
        local = datetime.fromtimestamp(moment, self.zone)
        day, minute = local.weekday(), local.hour * 60 + local.minute
        if self.opens < self.closes:
            return day in self.days and self.opens <= minute < self.closes
        return (day in self.days and minute >= self.opens) or ((day - 1) % 7 in self.days and minute < self.closes)


def why_closed(window: str | None, moment: float, option: str = "window") -> str:
    """Empty while work may start."""
    if not window or not window.strip():
        return ""
    return (
        "" if any(span.holds(moment) for span in _spans(window, option)) else f"outside its window ({window.strip()})"
    )


def next_opening(window: str, moment: float) -> float:
    spans = _spans(window, "window")
    minutes = itertools.count(moment // 60 * 60, 60)
    return next(minute for minute in minutes if any(span.holds(minute) for span in spans))


def _spans(window: str, option: str) -> list[Span]:
    try:
        if len(window) > _LONGEST_TEXT:
            raise ValueError(f"it is longer than {_LONGEST_TEXT} characters")
        return [_span(" ".join(part.split())) for part in window.strip().rstrip(";").split(";")]
    except ValueError as error:
        raise InputError(
            f"{option} is not a maintenance window: {error}. Write [DAYS] HH:MM-HH:MM [ZONE], such as "
            "'Mon-Fri 22:00-04:00 Europe/Paris', and separate several with semicolons."
        ) from None


def _span(text: str) -> Span:
    if not (match := _SPAN.fullmatch(text)):
        raise ValueError(f"{text!r} has another form")
    opens, closes = (int(match[hours]) * 60 + int(match[hours + 1]) for hours in (2, 4))
    if opens >= _MINUTES_A_DAY or closes > _MINUTES_A_DAY or opens == closes:
        raise ValueError(f"{text!r} needs two different times of day")
    return Span(_days(match["days"]), opens, closes, _zone(match["zone"]))


def _days(text: str) -> frozenset[int]:
    days: set[int] = set()
    for part in filter(str.strip, text.split(",")):
        first, dash, last = part.partition("-")
        start, end = _day(first), _day(last if dash else first)
        days.update((start + offset) % 7 for offset in range((end - start) % 7 + 1))
    return frozenset(days or range(7))


def _day(text: str) -> int:
    word = text.strip().lower()
    for number, name in enumerate(_DAYS):
        if len(word) >= 3 and name.startswith(word):
            return number
    raise ValueError(f"{text.strip()!r} is not a day of the week")


def _zone(name: str | None) -> tzinfo:
    if name is None or name.upper() == "UTC":
        return UTC
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError(f"this machine knows no time zone {name!r}") from None
