"""One module's view of the playbook run: progress, deadlines, and whether it may still write."""

from __future__ import annotations

import contextlib
import json
import os
import shlex
import signal
import socket
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from ._commands import assignments
from ._errors import MustStopError, TimedOutError
from ._pin import Pin
from ._secrets import masked
from ._values import format_duration, one_line

ENVIRONMENT_KEY = "NODEPOOL_RUN"
RESULT_KEY = "nodepool_run"
"""What a module tells its action plugin, which takes it out of the result."""


def process_birth(pid: int) -> str | None:
    """What tells this process from a later one of the same id; None once it has ended or been interrupted."""
    try:
        with open(f"/proc/{pid}/stat", encoding="utf-8", errors="replace") as file:
            fields = file.read().rpartition(")")[2].split()
    except OSError:
        if os.path.exists("/proc/self/stat"):
            return None
        try:
            os.kill(pid, 0)
        except OSError:
            return None
        return "0"
    return None if fields[0] in "ZX" or _was_interrupted(int(fields[30]) | int(fields[31])) else fields[19]


def _was_interrupted(ignored_or_caught: int) -> bool:
    """A Ctrl-C just as ansible-core forks a task can leave both running. All that shows is that it gave up SIGINT."""
    return bool(ignored_or_caught) and not ignored_or_caught & (1 << (signal.SIGINT - 1))


@dataclass
class Run:
    holder: str = field(default_factory=lambda: f"{socket.gethostname()} pid {os.getpid()}")
    """Names this run in the lock; the same for every task of one cluster in one playbook run."""
    cluster: str = "cluster"
    playbook_pid: int | None = None
    playbook_birth: str | None = None
    progress_path: str | None = None
    rehearsals_path: str | None = None
    """Where the plan leaves, for the later tasks of this run, what the cluster has said yes to."""
    directory: str | None = None
    """Where relative paths start, if not in the playbook's directory."""
    command_arguments: list[str] = field(default_factory=list)
    """What makes any of the collection's playbooks run as this one does."""
    typed_command: list[str] = field(default_factory=list)
    """The typed playbook with its arguments, where `migrate_pool` cannot stand in for it."""
    extra_options: list[str] = field(default_factory=list)
    """The options that this run's own `-e` set, or that the task passed directly."""
    pins: dict[str, Pin] = field(default_factory=dict)
    """The clusters that this host's tasks have reached, by the key of the connection."""
    step: str = ""
    """`plan` for the task that opens a job, and `work` for those that carry that plan out."""
    unstated: dict[str, str] = field(default_factory=dict)
    """The variables that aim another command at this cluster, where this one left that to its environment."""
    read_only: bool = False
    secrets: set[str] = field(default_factory=set)
    originals: dict[str, str] = field(default_factory=dict)
    """The secrets in the options' pool designs, by their digests."""
    topic: str = ""
    changed: bool = False
    warnings: list[str] = field(default_factory=list)
    confirm_lock: Callable[[], None] | None = None
    outage_seconds: float = 0.0
    recovered_at: float = 0.0
    _outage_since: float | None = None
    _outage_mutex: threading.Lock = field(default_factory=threading.Lock)
    _last_status: str = ""

    @classmethod
    def from_environment(cls, environment: Mapping[str, str], read_only: bool, secrets: set[str]) -> Run:
        given = json.loads(environment.get(ENVIRONMENT_KEY, "{}"))
        given["pins"] = {key: Pin(**pin) for key, pin in given.get("pins", {}).items()}
        return cls(**given, read_only=read_only, secrets=secrets)

    @property
    def cancelled(self) -> bool:
        return self.playbook_pid is not None and process_birth(self.playbook_pid) != self.playbook_birth

    def check_alive(self) -> None:
        if self.cancelled:
            raise MustStopError("ansible-playbook has ended, so this task stops. Run the same command to continue.")

    def before_write(self) -> None:
        """Call just before each attempt to change anything, in the cluster or at a provider."""
        if self.read_only:
            raise MustStopError("A write was attempted in a read-only run, and refused. Please report this as a bug.")
        if self.confirm_lock:
            self.confirm_lock()
        self.check_alive()
        self.changed = True

    def command(self, playbook: str, variables: Mapping[str, str]) -> str:
        """What to type to run that playbook on this cluster. `variables` have their whole names: `nodepool_blue`."""
        if playbook == "migrate_pool" and self.typed_command:
            words = self.typed_command
        else:
            words = [f"bluegreen.nodepool.{playbook}", *self.command_arguments, "--limit", self.cluster]
            words += [*assignments(self.unstated), *assignments(variables)]
        return shlex.join(["ansible-playbook", *words])

    def sleep(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0:
            self.check_alive()
            time.sleep(min(left, 0.25))

    def deadline(self, seconds: float) -> Deadline:
        return Deadline(self, seconds)

    def say(self, text: str) -> None:
        """Something that happened; always shown."""
        self._append("event", text)

    def status(self, text: str) -> None:
        """Where things stand; the latest one is shown every few seconds."""
        if text != self._last_status:
            self._last_status = text
            self._append("status", text)

    def warn(self, text: str) -> None:
        if text not in self.warnings:
            self.warnings.append(text)

    def outage(self, reason: str) -> float:
        """Note that an API is away; gives the seconds since it went."""
        with self._outage_mutex:
            if self._outage_since is None:
                self._outage_since = time.monotonic()
            away = time.monotonic() - self._outage_since
        self.status(f"waiting: {reason}")
        return away

    def outage_over(self) -> None:
        with self._outage_mutex:
            if self._outage_since is not None:
                self.recovered_at = time.monotonic()
                self.outage_seconds += self.recovered_at - self._outage_since
                self._outage_since = None

    def clock(self) -> float:
        """Seconds that stand still during an outage, so that one does not use up a timeout."""
        with self._outage_mutex:
            return (self._outage_since or time.monotonic()) - self.outage_seconds

    def masked(self, text: str) -> str:
        return str(masked(text, self.secrets))

    def _append(self, kind: str, text: str) -> None:
        if not self.progress_path:
            return
        line = json.dumps(
            {"kind": kind, "text": one_line(f"{self.topic} {self.masked(text)}", 2000 if kind == "status" else 100_000)}
        )
        # Losing a progress line must not stop a drain.
        with contextlib.suppress(OSError), open(self.progress_path, "a", encoding="utf-8") as file:
            file.write(line + "\n")


class Deadline:
    def __init__(self, run: Run, seconds: float) -> None:
        self._run = run
        self._seconds = seconds
        self._end = run.clock() + seconds

    @property
    def passed(self) -> bool:
        return self._run.clock() >= self._end

    def error(self, waiting_for: str) -> TimedOutError:
        return TimedOutError(
            f"Timed out after {format_duration(self._seconds)}. Mend what holds it up, or raise the timeout. "
            f"Still waiting: {waiting_for}"
        )

    def waiting(self, reason: str) -> None:
        """Report a wait, or end it if it is too late or the playbook has gone."""
        self._run.check_alive()
        if self.passed:
            raise self.error(reason)
        self._run.status(f"waiting: {reason}")
