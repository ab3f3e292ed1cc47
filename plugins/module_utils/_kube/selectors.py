"""Label selectors and tolerations, as Kubernetes evaluates them."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Generic, TypeVar

from .._errors import InputError
from .._values import Json, as_text

T = TypeVar("T")

_WORD = r"[A-Za-z0-9][-\w./]*"
_TERM = re.compile(
    rf"\s*(?:!\s*(?P<absent>{_WORD})|(?P<key>{_WORD})"
    r"(?:\s*(?P<sign>==?|!=)\s*(?P<value>[-\w.]*)|\s+(?P<set>in|notin)\s*\((?P<values>[-\w.,\s]*)\))?)\s*(?:,|$)"
)


def expression_matches(expression: Json, labels: Mapping[str, str]) -> bool:
    value, operator, values = labels.get(expression["key"]), expression["operator"], expression.get("values") or []
    if operator in ("In", "NotIn"):
        return (value in values) == (operator == "In")
    if operator in ("Exists", "DoesNotExist"):
        return (value is not None) == (operator == "Exists")
    try:
        return int(value or "") > int(values[0]) if operator == "Gt" else int(value or "") < int(values[0])
    except (ValueError, IndexError):
        return False


def matches(selector: Json | None, labels: Mapping[str, str]) -> bool:
    """An empty selector matches everything, and a missing one nothing."""
    if selector is None:
        return False
    return all(labels.get(key) == value for key, value in (selector.get("matchLabels") or {}).items()) and all(
        expression_matches(expression, labels) for expression in selector.get("matchExpressions") or ()
    )


def keys_of(selector: Json | None) -> set[str]:
    selector = selector or {}
    return {*(selector.get("matchLabels") or ()), *(item["key"] for item in selector.get("matchExpressions") or ())}


def parse_selector(selector: object) -> Json:
    """A selector from kubectl's notation, or from a map of labels. One that would match everything is refused."""
    if isinstance(selector, dict) and selector:
        return {"matchLabels": {key: as_text(value) for key, value in selector.items()}}
    text, position = str(selector), 0
    expressions: list[Json] = []
    while position < len(text) or not expressions:
        if not (term := _TERM.match(text, position)):
            raise InputError(f"{selector!r} is not a label selector. Write it as for kubectl: pool=old,zone in (a,b).")
        position = term.end()
        if term["sign"] or term["set"]:
            operator = "NotIn" if term["sign"] == "!=" or term["set"] == "notin" else "In"
            values = [value.strip() for value in (term["value"] or term["values"] or "").split(",")]
            expressions.append({"key": term["key"], "operator": operator, "values": values})
        else:
            expressions.append(
                {"key": term["key"] or term["absent"], "operator": "Exists" if term["key"] else "DoesNotExist"}
            )
    return {"matchExpressions": expressions}


def parse_octavia_selector(text: str) -> Json:
    """OpenStack's cloud controller takes `key=` for any value, where kubectl takes it for an empty one."""
    return parse_selector(re.sub(r"=\s*(?=,|$)", "", text.strip()))


def tolerates(tolerations: Iterable[Json] | None, taint: Json) -> bool:
    return any(
        toleration.get("effect", "") in ("", taint["effect"])
        and toleration.get("key", "") in ("", taint["key"])
        and (toleration.get("operator") == "Exists" or toleration.get("value", "") == taint.get("value", ""))
        for toleration in tolerations or ()
    )


class SelectorIndex(Generic[T]):
    """Finds the objects whose selector matches a pod without trying every selector of its namespace."""

    def __init__(self, entries: Iterable[tuple[str, Json | None, T]]) -> None:
        self._buckets: dict[tuple[str, ...], list[tuple[Json, T]]] = defaultdict(list)
        for namespace, selector, item in entries:
            if selector is not None:
                pairs = (selector.get("matchLabels") or {}).items()
                # The emptiest bucket, so that a label which every selector shares does not gather them all.
                keys = [(namespace, *pair) for pair in pairs] or [(namespace,)]
                self._buckets[min(keys, key=lambda key: len(self._buckets[key]))].append((selector, item))

    def matching(self, namespace: str, labels: Mapping[str, str]) -> list[T]:
        return [
            item
            for key in ((namespace,), *((namespace, *pair) for pair in labels.items()))
            for selector, item in self._buckets.get(key, ())
            if matches(selector, labels)
        ]
