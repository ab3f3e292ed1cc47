"""From a gate's label matchers to the query for its firing alerts."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping

from .._errors import InputError
from .._values import one_line

MOST_CHARACTERS = 2000
_NAME = "[A-Za-z_][A-Za-z0-9_]*"
_MATCHER = re.compile(
    rf"""\s*(?P<name>{_NAME})\s*(?P<operator>=~|!~|!=|=)\s*"""
    r"""(?:"(?P<double>(?:[^"\\]|\\.)*)"|'(?P<single>(?:[^'\\]|\\.)*)'|(?P<bare>[^\s,"'=~{}\u2018-\u201d]+))\s*(?:,|$)"""
)


def alerts_query(matchers: object, gate: str) -> str:
    """Each matcher is taken apart and quoted again, so that no text of the user's can change the query's shape."""
    try:
        terms = [name + operator + json.dumps(value, ensure_ascii=False) for name, operator, value in _read(matchers)]
    except ValueError as error:
        raise InputError(
            f"The alerts of gate {gate!r} {one_line(error, 160)}. Write a map such as {{severity: critical}}, or "
            """matchers such as 'severity=~"critical|page"'."""
        ) from None
    selector = ",".join(['alertstate="firing"', *terms])
    return f"count by (alertname) (ALERTS{{{selector}}})"


def _read(matchers: object) -> Iterator[tuple[str, str, str]]:
    if len(str(matchers)) > MOST_CHARACTERS:
        raise ValueError(f"are longer than {MOST_CHARACTERS} characters")
    for item in matchers if isinstance(matchers, list) else [matchers]:
        if isinstance(item, Mapping):
            yield from (_equality(name, value) for name, value in item.items())
        elif isinstance(item, str) and item.strip():
            yield from _written(item.strip())
        else:
            raise ValueError(f"hold {item!r}, which is no label matcher")


def _equality(name: object, value: object) -> tuple[str, str, str]:
    if not re.fullmatch(_NAME, str(name)):
        raise ValueError(f"hold {name!r}, which is no label's name")
    # YAML has forgotten whether that was yes or true, 1.1 or 1.10; and an operator here would silently match nothing.
    if isinstance(value, bool) or not isinstance(value, str | int) or re.match("[=!~]", str(value)):
        raise ValueError(f"give {name} the value {value!r}, where a map takes only its exact text, in quotes")
    return str(name), "=", str(value)


def _written(text: str) -> Iterator[tuple[str, str, str]]:
    rest = text[1:-1].strip() if text[0] + text[-1] == "{}" else text
    while rest:
        if not (found := _MATCHER.match(rest)):
            raise ValueError(f"cannot be read from {rest!r} on")
        quoted = found["double"] or found["single"] or ""
        yield found["name"], found["operator"], found["bare"] or re.sub(r"""\\([\\"'])""", r"\1", quoted)
        rest = rest[found.end() :].strip()
