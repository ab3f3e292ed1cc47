"""Runs another program on the controller, and ends it with the playbook."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import IO

from ._run import Run
from ._values import format_duration, one_line

MAX_OUTPUT = 16 * 1024 * 1024
_QUOTED = 1000


@dataclass(frozen=True)
class Ended:
    stdout: str = ""
    stderr: str = ""
    failure: str = ""
    """Empty on success; else the rest of a sentence that starts with the program's name."""
    status: int | None = None
    """None if it did not start, or did not end."""
    is_cut: bool = False
    """`stdout` is only the last MAX_OUTPUT bytes."""


def run_program(
    run: Run,
    argv: Sequence[str],
    timeout: float,
    cwd: str | None = None,
    environment: Mapping[str, str] | None = None,
    given: str = "",
) -> Ended:
    """No shell, and no input but `given`, so a prompt fails instead of hanging. `environment` joins the module's."""
    with tempfile.TemporaryFile() as stdin, tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
        stdin.write(given.encode())
        stdin.seek(0)
        try:
            process = subprocess.Popen(
                argv,
                cwd=cwd,
                env={**os.environ, **(environment or {})},
                stdin=stdin,
                stdout=stdout,
                stderr=stderr,
                start_new_session=True,
            )
        except OSError as error:
            return Ended(failure=f"cannot be started: {error.strerror}")
        end = time.monotonic() + timeout
        try:
            while process.poll() is None and time.monotonic() < end:
                run.check_alive()
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(0.25)
        finally:
            if is_late := process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()
        out, err, is_cut = _tail(stdout), _tail(stderr), stdout.tell() > MAX_OUTPUT
    if is_late:
        return Ended(out, err, f"did not end within {format_duration(timeout)}")
    return ended(out, err, process.returncode, is_cut)


def ended(out: str, err: str, status: int, is_cut: bool = False) -> Ended:
    said = one_line(f"{out}\n{err}".strip()[-_QUOTED:], _QUOTED)
    return Ended(out, err, f"exits with {status}: {said}".rstrip(": ") if status else "", status, is_cut)


def _tail(file: IO[bytes]) -> str:
    file.seek(max(0, file.seek(0, os.SEEK_END) - MAX_OUTPUT))
    return file.read().decode(errors="replace")
