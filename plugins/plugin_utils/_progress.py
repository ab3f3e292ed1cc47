"""Shows a running module's progress, which it appends to a file. Private, as the underscore says."""

from __future__ import annotations

import json
import os
import tempfile
import threading
import time
from collections.abc import Callable

from ..module_utils._values import format_duration

HEARTBEAT = 25.0
STATUS_EVERY = 2.0


class Narrator:
    """Events at once; of the statuses only the latest, every few seconds; and never a long silence."""

    def __init__(self, show: Callable[[str], None], now: float) -> None:
        self._show = show
        self._status = "working"
        self._unshown = False
        self._status_since = now
        self._status_shown_at = now - STATUS_EVERY / 2
        self._shown_at = now

    def take(self, kind: str, text: str, now: float) -> None:
        if kind == "event":
            self._unshown, self._status, self._status_since, self._shown_at = False, "working", now, now
            self._show(text)
        else:
            self._unshown, self._status, self._status_since = True, text, now

    def tick(self, now: float) -> None:
        if self._unshown and now >= self._status_shown_at + STATUS_EVERY:
            self._unshown, self._status_shown_at, self._shown_at = False, now, now
            self._show(self._status)
        elif now >= self._shown_at + HEARTBEAT:
            self._shown_at = now
            self._show(f"{self._status} (for {format_duration(now - self._status_since)})")


class ProgressTail:
    def __init__(self, show: Callable[[str], None], directory: str | None = None) -> None:
        descriptor, self.path = tempfile.mkstemp(prefix="nodepool-progress-", dir=directory)
        self._file = os.fdopen(descriptor, "rb")
        self._narrator = Narrator(show, time.monotonic())
        self._unfinished = b""
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._follow, daemon=True)

    def __enter__(self) -> ProgressTail:
        self._thread.start()
        return self

    def __exit__(self, *_unused: object) -> None:
        self._stop.set()
        self._thread.join()
        self._read()
        self._file.close()
        if os.path.exists(self.path):
            os.remove(self.path)

    def _follow(self) -> None:
        while not self._stop.wait(0.1):
            self._read()
            self._narrator.tick(time.monotonic())

    def _read(self) -> None:
        *lines, self._unfinished = (self._unfinished + self._file.read()).split(b"\n")
        for entry in map(json.loads, lines):
            self._narrator.take(entry["kind"], entry["text"], time.monotonic())
