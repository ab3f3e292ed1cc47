"""The user's own gates: HTTP checks, PromQL queries with a threshold, and firing alerts."""

from __future__ import annotations

import json
import math
import re
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from http.client import HTTPException, InvalidURL
from typing import Any
from urllib.error import HTTPError
from urllib.parse import urlencode, urljoin, urlsplit

from .._errors import InputError
from .._secrets import hidden
from .._values import Json, one_line, parse_duration, some
from .alerts import alerts_query

MAX_REPLY_BYTES = 8 * 1024 * 1024
_TIMEOUT = 10
_REDIRECTS = (301, 302, 303, 307, 308)
_MOST_REDIRECTS = 5
# The timeout is for each packet, so a reply that trickles in could keep an old pass alive.
STALE_AFTER = 3.0 * _TIMEOUT
_PUBLIC_HEADERS = ("accept", "host", "x-scope-orgid")
_CREDENTIAL_HEADER = re.compile("auth|cookie|key|pass|secret|token", re.IGNORECASE)
_SHORTEST_UNNAMED_SECRET = 8


@dataclass(frozen=True)
class Reading:
    problem: str
    """Empty when the gate passes."""
    has_data: bool = True


_UNREAD = Reading("has not answered yet", has_data=False)


@dataclass(frozen=True)
class Gate:
    name: str
    options: Json
    interval: float
    grace: float
    query: str
    """Empty for a page."""

    @classmethod
    def parse(cls, options: Json, secrets: set[str]) -> Gate:
        name = options["name"]
        try:
            url = urlsplit(options["url"])
        except ValueError:
            url = urlsplit("")
        hidden({"gates": [{"url": options["url"]}]}, secrets)
        if url.scheme not in ("http", "https") or not url.hostname:
            raise InputError(f"The url of gate {name!r} is not an http or https address. Correct it.")
        query = _query(options)
        if bool(options["query"]) != (options["min"] is not None or options["max"] is not None):
            raise InputError(f"Gate {name!r} needs both a query and a min or max, or neither. Add what is missing.")
        if None not in (options["min"], options["max"]) and options["min"] > options["max"]:
            raise InputError(f"The min of gate {name!r} is above its max, so it could never pass. Correct one.")
        for key, value in _headers(options).items():
            if not _is_public(key, value):
                secrets.update([value, value.split()[-1]])  # A server may repeat a token without its "Bearer".
            if not (value.isprintable() and value.isascii()):
                raise InputError(f"The header {key} of gate {name!r} is not one line of ASCII. Correct it.")
        interval, grace = (parse_duration(options[key], f"{key} of gate {name!r}") for key in ("interval", "grace"))
        return cls(name, options, max(interval, 0.2), grace, query)

    def read(self) -> Reading:
        from ansible.module_utils.urls import ConnectionError as UrlError

        options, url = self.options, self.options["url"]
        if self.query:
            parts = urlsplit(url)
            path = f"{parts.path.rstrip('/').removesuffix('/api/v1/query')}/api/v1/query"
            parameters = "&".join(filter(None, (parts.query, urlencode({"query": self.query}))))
            url = parts._replace(path=path, query=parameters, fragment="").geturl()
        try:
            reply = self._get(url, _headers(options))
            for _attempt in range(_MOST_REDIRECTS):
                if reply.code not in _REDIRECTS or reply.code in options["status"]:
                    break
                target = urljoin(url, reply.headers.get("Location", ""))
                if not _keeps_path(url, target):
                    # A login or maintenance page answers 200 too.
                    return Reading(f"is redirected to {one_line(urlsplit(target).path or '/', 120)}", has_data=False)
                url, reply = target, self._get(target, {})  # The headers may be credentials for the first server.
            status, body = reply.code, reply.read(MAX_REPLY_BYTES)
        except (OSError, HTTPException, UrlError, ValueError) as error:
            # That error quotes the query, which may hold a token.
            cause = "its url is malformed" if isinstance(error, InvalidURL) else getattr(error, "reason", error)
            return Reading(f"gets no answer ({one_line(cause, 120)})", has_data=False)
        return self._judge_query(status, body) if self.query else self._judge_page(status, body)

    def _get(self, url: str, headers: dict[str, str]) -> Any:
        from ansible.module_utils.urls import open_url

        try:
            return open_url(
                url,
                headers=headers,
                follow_redirects="none",
                timeout=_TIMEOUT,
                validate_certs=self.options["validate_certs"],
                ca_path=self.options["ca_cert"],
                force_basic_auth=bool(urlsplit(url).password),
                use_netrc=False,
            )
        except HTTPError as refusal:
            return refusal

    def _judge_page(self, status: int, body: bytes) -> Reading:
        if status not in self.options["status"]:
            return Reading(f"gets status {status}")
        if (text := self.options["contains"]) and text.encode() not in body:
            return Reading(f"gets a reply without {text!r}")
        return Reading("")

    def _judge_query(self, status: int, body: bytes) -> Reading:
        try:
            answer = json.loads(body)
            if answer["status"] != "success":
                return Reading(f"gets the error {one_line(answer.get('error'), 200)}", has_data=False)
            result = answer["data"]["result"]
            samples = [result] if answer["data"]["resultType"] == "scalar" else [series["value"] for series in result]
            values = [float(value) for _unused, value in samples]
            if self.options["alerts"] is not None:
                return _judge_alerts(answer)
        except (ValueError, KeyError, TypeError, RecursionError):
            return Reading(f"gets no instant vector (status {status})", has_data=False)
        if not values or any(map(math.isnan, values)):
            return Reading("has no data", has_data=False)
        low, high = self.options["min"], self.options["max"]
        if high is not None and max(values) > high:
            return Reading(f"reads {max(values):g}, above its maximum of {high:g}")
        if low is not None and min(values) < low:
            return Reading(f"reads {min(values):g}, below its minimum of {low:g}")
        return Reading("")


def _query(options: Json) -> str:
    if options["alerts"] is None:
        return options["query"] or ""
    if others := [key for key in ("query", "min", "max", "contains") if options[key] is not None]:
        raise InputError(f"Gate {options['name']!r} has both alerts and {others[0]}. Make two gates of it.")
    return alerts_query(options["alerts"], options["name"])


def _judge_alerts(answer: Json) -> Reading:
    if names := sorted(str(series["metric"]["alertname"]) for series in answer["data"]["result"]):
        return Reading(f"sees {one_line(some(names), 200)} firing")
    if warnings := answer.get("warnings"):  # As when a remote store is away, which may be the one with the alert.
        return Reading(f"gets a partial answer ({one_line(warnings[0], 120)})", has_data=False)
    return Reading("")


def parse_gates(entries: Sequence[Json], secrets: set[str]) -> list[Gate]:
    """Ansible masks a secret wherever it occurs, so a header such as `X-Debug: 1` would spoil names and numbers."""
    secrets -= {value for entry in entries for key, value in _headers(entry).items() if _is_public(key, value)}
    return [Gate.parse(entry, secrets) for entry in entries]


def _keeps_path(url: str, target: str) -> bool:
    old, new = urlsplit(url), urlsplit(target)
    return new.scheme in ("http", "https") and new.path.rstrip("/") == old.path.rstrip("/")


def _headers(options: Json) -> dict[str, str]:
    return {str(key): str(value).strip() for key, value in (options["headers"] or {}).items()}


def _is_public(header: str, value: str) -> bool:
    too_short = len(value) < _SHORTEST_UNNAMED_SECRET and not _CREDENTIAL_HEADER.search(header)
    return not value or too_short or header.lower() in _PUBLIC_HEADERS


class GateReader:
    """Reads each gate on a thread of its own, so that a slow one never holds up the drain."""

    def __init__(self, gates: Sequence[Gate], on_reading: Callable[[], None]) -> None:
        self._gates = gates
        self._readings: dict[int, tuple[Reading, float]] = {}
        self._closed = threading.Event()
        for index, gate in enumerate(gates):
            threading.Thread(target=self._poll, args=(index, gate, on_reading), daemon=True).start()

    def latest(self) -> list[tuple[Gate, Reading]]:
        return [(gate, self._current(index, gate)) for index, gate in enumerate(self._gates)]

    def close(self) -> None:
        self._closed.set()

    def _current(self, index: int, gate: Gate) -> Reading:
        reading, taken = self._readings.get(index, (_UNREAD, math.inf))
        stale = time.monotonic() > taken + gate.interval + STALE_AFTER
        return Reading("gets no complete answer", has_data=False) if stale else reading

    def _poll(self, index: int, gate: Gate, on_reading: Callable[[], None]) -> None:
        try:
            while not self._closed.is_set():
                self._readings[index] = gate.read(), time.monotonic()
                on_reading()
                self._closed.wait(gate.interval)
        finally:
            self._readings[index] = Reading("can no longer be read", has_data=False), math.inf


def failing_now(gates: Sequence[Gate]) -> list[str]:
    """One reading of each, for the plan: a wrong address should not first show in the soak."""
    arrived = threading.Event()
    reader, end = GateReader(gates, arrived.set), time.monotonic() + _TIMEOUT + 1
    while any(reading is _UNREAD for _unused, reading in reader.latest()) and time.monotonic() < end:
        arrived.wait(0.1)
        arrived.clear()
    readings = reader.latest()
    reader.close()
    return [f"gate {gate.name} {reading.problem}" for gate, reading in readings if reading.problem]
