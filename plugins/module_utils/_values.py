"""Values as they arrive from inventories, surveys and `-e`, and as they are shown again."""

from __future__ import annotations

import difflib
import hashlib
import json
import re
from collections.abc import Callable, Iterable, Mapping
from datetime import UTC, datetime
from typing import Any

from ._errors import InputError

Json = dict[str, Any]

_UNIT_SECONDS = {"d": 86400.0, "h": 3600.0, "m": 60.0, "s": 1.0, "ms": 0.001}
_NUMBER = r"\d{1,9}(?:\.\d{1,9})?"
_DURATION_PART = re.compile(rf"({_NUMBER}) ?(ms|[dhms]) ?")
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x1f\x7f-\x9f]+")


def try_duration(value: object) -> float | None:
    text = str(value).strip().lower()
    if re.fullmatch(_NUMBER, text):
        return float(text)
    if not text or _DURATION_PART.sub("", text):
        return None
    return sum(float(number) * _UNIT_SECONDS[unit] for number, unit in _DURATION_PART.findall(text))


def parse_duration(value: object, option: str) -> float:
    seconds = try_duration(value)
    if seconds is None:
        raise InputError(f"{option} is {value!r}, which is not a duration. Write seconds (90), or 45s, 10m, 1h30m, 2d.")
    return seconds


def format_duration(seconds: float) -> str:
    hours, rest = divmod(max(0, round(seconds)), 3600)
    minutes, rest = divmod(rest, 60)
    return "".join(f"{count}{unit}" for count, unit in ((hours, "h"), (minutes, "m"), (rest, "s")) if count) or "0s"


def parse_time(text: str | None) -> float | None:
    return datetime.fromisoformat(text).timestamp() if text else None


def format_time(timestamp: float, precision: str = "seconds") -> str:
    return datetime.fromtimestamp(timestamp, UTC).isoformat(timespec=precision).replace("+00:00", "Z")


def parse_share(value: object, option: str, least: int = 0) -> int | str:
    """A count, or a percentage such as `25%`."""
    match = re.fullmatch(r"([0-9]{1,9}) ?(%?)", str(value).strip())
    if not match or int(match[1]) < least or (match[2] and int(match[1]) > 100):
        raise InputError(f"{option} is {value!r}. Set it to a whole number, {least} or more, or a share such as 25%.")
    return f"{int(match[1])}%" if match[2] else int(match[1])


def parse_choice(value: object, choices: Iterable[str], option: str) -> str:
    known = list(choices)
    text = str(value).strip().lower()
    if text not in known:
        raise InputError(f"{option} is {value!r}.{suggestion(text, known)} Choose from: {', '.join(known)}.")
    return text


def release(version: str | None) -> tuple[int, ...]:
    """The numbers of a Kubernetes version, for comparing; none if it is no version."""
    found = re.match(r"v?(\d{1,6})\.(\d{1,6})(?:\.(\d{1,6}))?", version or "")
    return tuple(int(part) for part in found.groups() if part) if found else ()


def suggestion(name: str, known: Iterable[str], cutoff: float = 0.6) -> str:
    """A sentence that names the nearest known name, or nothing."""
    nearest = difflib.get_close_matches(name, list(known), n=1, cutoff=cutoff)
    return f" Did you mean {nearest[0]}?" if nearest else ""


def some(names: Iterable[str], limit: int = 3) -> str:
    """`a, b, c and 4 more`."""
    listed = list(names)
    more = f" and {len(listed) - limit} more" if len(listed) > limit else ""
    return ", ".join(listed[:limit]) + more


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def one_line(text: object, limit: int = 500) -> str:
    """Someone else's text, made safe for a terminal."""
    line = _CONTROL_CHARACTERS.sub(" ", str(text)).strip()
    return line if len(line) <= limit else f"{line[:limit]}..."


def as_text(value: object) -> str:
    """As YAML spells it, so that an unquoted `true` does not become "True"."""
    return str(value).lower() if isinstance(value, bool) else str(value)


def shown(value: object) -> str:
    """One side of a difference."""
    return "unset" if value is None else value if isinstance(value, str) else to_json(value)


def to_json(value: object) -> str:
    """Also for the maps and texts that Ansible wraps in types of its own."""
    return json.dumps(value, default=lambda item: dict(item) if isinstance(item, Mapping) else str(item))


def values_under(value: object, is_wanted: Callable[[str], bool]) -> set[str]:
    """The values of the wanted keys, at any depth."""
    if isinstance(value, list):
        return set().union(*(values_under(item, is_wanted) for item in value))
    if not isinstance(value, dict):
        return set()
    own = {str(item) for key, item in value.items() if item and is_wanted(str(key))}
    return own | values_under(list(value.values()), is_wanted)


def at(document: Json, path: str) -> Any:
    """The value at a dotted path, or None."""
    value: Any = document
    for key in path.split("."):
        value = value.get(key) if isinstance(value, dict) else None
    return value


def put(document: Json, path: str, value: Any) -> Json:
    """A copy with `value` merged in at a dotted path; None removes what is there."""
    for key in reversed(path.split(".")):
        value = {key: value}
    return merged(document, value)


def merged(base: Json, overrides: Json) -> Json:
    """`base` with `overrides` laid over it, as a JSON merge patch does: null removes a key."""
    result = dict(base)
    for key, value in overrides.items():
        if value is None:
            result.pop(key, None)
        elif isinstance(value, dict):
            result[key] = merged(result[key] if isinstance(result.get(key), dict) else {}, value)
        else:
            result[key] = value
    return result


def merge_patch(before: Json, after: Json) -> Json:
    """The JSON merge patch that turns `before` into `after`."""
    patch: Json = dict.fromkeys(before.keys() - after.keys())
    for key, value in after.items():
        if before.get(key) != value:
            both_maps = isinstance(value, dict) and isinstance(before.get(key), dict)
            patch[key] = merge_patch(before[key], value) if both_maps else value
    return patch


def flattened(value: Json, prefix: str = "") -> Json:
    """Nested maps as one map of dotted paths."""
    leaves: Json = {}
    for key, item in value.items():
        leaves.update(flattened(item, f"{prefix}{key}.") if isinstance(item, dict) else {f"{prefix}{key}": item})
    return leaves


def is_blank(value: object) -> bool:
    if isinstance(value, list | tuple):
        return all(map(is_blank, value))
    if isinstance(value, str):
        return value.strip(" \t\r\n,") in ("", "[]", "{}")
    return value is None or value == {}


def blank_error(name: str) -> InputError:
    return InputError(
        f"{name} is empty. Give it a value, or leave it out; in a template, `default(omit, true)` leaves it out."
    )


def refuse_blank_keys(settings: object, keys: Iterable[str], where: str) -> None:
    if isinstance(settings, Mapping) and (blank := [key for key in keys if is_blank(settings.get(key, True))]):
        raise blank_error(f"{blank[0]} of {where}")


def digest(*values: object) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True, default=str).encode()).hexdigest()[:12]
