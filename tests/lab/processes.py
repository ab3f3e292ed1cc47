"""Child processes and ports that end with the lab."""

import contextlib
import os
import random
import signal
import socket
import subprocess
import sys
import tempfile
from pathlib import Path


class Processes:
    def __init__(self):
        self.directory = Path(tempfile.mkdtemp(prefix="lab-"))
        self._running = []
        self._claims = []
        janitor = [sys.executable, "-IS", Path(__file__).with_name("janitor.py"), self.directory]
        self._janitor = subprocess.Popen(janitor, stdin=subprocess.PIPE, bufsize=0, start_new_session=True)

    def start(self, name, command, **options):
        """Start a process in a group of its own. Unless `stdout` is given, its output goes to `log(name)`."""
        with self.log(name).open("ab") as log:
            options = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": subprocess.STDOUT, **options}
            process = subprocess.Popen([str(word) for word in command], start_new_session=True, **options)
        self._janitor.stdin.write(b"+%d\n" % process.pid)
        self._running.append(process)
        return process

    def kill(self, process):
        """Kill a process and the rest of its group."""
        if process in self._running:
            self._running.remove(process)
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            self._janitor.stdin.write(b"-%d\n" % process.pid)

    def log(self, name):
        return self.directory / f"{name}.log"

    def free_port(self):
        """Return a port that stays ours while nothing listens on it.

        It lies below the range that the kernel hands out, and an abstract socket claims it against other labs.
        """
        while True:
            port = random.SystemRandom().randrange(15000, 30000)
            claim = socket.socket(socket.AF_UNIX)
            try:
                claim.bind(f"\0bluegreen-lab-port-{port}")
                with socket.socket() as trial:
                    trial.bind(("127.0.0.1", port))
            except OSError:
                claim.close()
                continue
            self._claims.append(claim)
            return port

    def close(self):
        for process in self._running[::-1]:
            self.kill(process)
        for claim in self._claims:
            claim.close()
        self._janitor.stdin.close()
        self._janitor.wait()
