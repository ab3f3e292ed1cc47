"""Runs of the real `ansible-playbook`."""

import contextlib
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import yaml

from lab.objects import merged
from lab.waiting import wait_for

ROOT = Path(__file__).resolve().parents[2]
HOST = "lab"
RECAP = re.compile(r"^(\S+)\s+: (ok=\d+.*)$", re.MULTILINE)


def environment(home):
    """Return an environment with nothing of the caller's in it but the search path: no credentials, no proxy."""
    return {
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        "HOME": str(home),
        "LC_ALL": "C.UTF-8",
        "NO_GCE_CHECK": "true",
        "AWS_EC2_METADATA_DISABLED": "true",
        "PYTHONUNBUFFERED": "1",
        "PYTHONWARNINGS": "ignore:DSA is deprecated",  # ansible-core 2.19 beside cryptography 51
        "ANSIBLE_NOCOLOR": "1",
        "ANSIBLE_LOCAL_TEMP": f"{home}/.ansible/tmp",
        "ANSIBLE_REMOTE_TEMP": f"{home}/.ansible/tmp",
    }


def callbacks(results):
    """Return the environment that loads the lab's callbacks, which write each task's result to this file."""
    return {"ANSIBLE_CALLBACK_PLUGINS": str(Path(__file__).with_name("callback")), "LAB_RESULTS": str(results)}


def thrift(directory):
    """Return the environment in which runs take less CPU time, and share what they can through this directory."""
    return {"PYTHONPATH": str(Path(__file__).with_name("thrift")), "LAB_THRIFT": str(directory)}


def processes_of(home):
    """Return the /proc directories of the processes that have this home: a run's, even those that outlive it."""
    found = []
    for directory in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if f"\0HOME={home}\0".encode() in b"\0" + (directory / "environ").read_bytes():
                found.append(directory)
    return found


class Run:
    """One `ansible-playbook`, started at once.

    `variables` join the lab's own as the inventory variables of the host `lab`; None removes one. `inventory` replaces
    that inventory with a dict or a path. `env` joins the environment. `playbook` is a file, a name or a list of plays.
    """

    def __init__(self, lab, playbook, variables=None, *args, inventory=None, env=None, cwd=ROOT):
        self._processes = lab.processes
        self.home = Path(tempfile.mkdtemp(prefix="run-", dir=lab.directory))
        self._log, self._results = self.home / "output.log", self.home / "results.jsonl"
        self._results.touch()
        if inventory is None:
            inventory = {"clusters": {"hosts": {HOST: merged(lab.variables(), variables)}}}
        if isinstance(inventory, dict):
            inventory = self._write("inventory.yml", inventory)
        if isinstance(playbook, list):
            playbook = self._write("playbook.yml", playbook)
        env = merged(environment(self.home) | callbacks(self._results) | lab.environment(), env)
        command = [Path(sys.executable).with_name("ansible-playbook"), "-i", inventory, playbook, *args]
        with self._log.open("wb") as log:
            env = {name: str(value) for name, value in env.items()}
            self.process = lab.processes.start("ansible", command, stdout=log, env=env, cwd=cwd)

    def __repr__(self):
        return f"<ansible-playbook, rc={self.rc}>\n{self.output[-8000:]}"

    @property
    def rc(self):
        """The exit status, or None while it runs."""
        return self.process.poll()

    @property
    def output(self):
        return self._log.read_text(errors="replace")

    @property
    def text(self):
        """The output on one line, for finding a sentence that Ansible may have wrapped."""
        return " ".join(self.output.split())

    @property
    def recap(self):
        """{host: {"ok": 3, "changed": 1, ...}}"""
        rows = RECAP.findall(self.output)
        return {host: {key: int(count) for key, count in re.findall(r"(\w+)=(\d+)", row)} for host, row in rows}

    @property
    def changed(self):
        assert self.recap, f"no recap in {self}"
        return sum(counts["changed"] for counts in self.recap.values())

    @property
    def events(self):
        """A dict of `task`, `action`, `host` and `result` for each finished task."""
        return [json.loads(line) for line in self._results.read_text().split("\n")[:-1]]

    @property
    def results(self):
        """Each finished task's result, as `register` would hold it. Those that only pass one on are left out."""
        passing_on = ("set_stats", ".meta", "Stop at the blockers above", "Run the hook on_failure")
        return [
            event["result"]
            for event in self.events
            if not (event["action"].endswith(passing_on) or event["task"].endswith(passing_on))
        ]

    @property
    def result(self):
        """The last task's result."""
        assert self.results, f"no task finished in {self}"
        return self.results[-1]

    def wait(self, timeout=500):
        try:
            self.process.wait(timeout)
        except subprocess.TimeoutExpired:
            self.kill()
            raise TimeoutError(f"still running after {timeout} s: {self}") from None
        # The lock's keeper ends a moment later, and its last request must not count as the next run's.
        with contextlib.suppress(TimeoutError):
            wait_for(lambda: not processes_of(self.home), "the run's other processes", 10)
        return self

    def succeeded(self):
        """Wait for the end, and fail with the output unless it is a success."""
        if self.wait().rc != 0:
            raise AssertionError(f"should have succeeded: {self}")
        return self

    def failed(self):
        if self.wait().rc == 0:
            raise AssertionError(f"should have failed: {self}")
        return self

    def wait_for_line(self, pattern, timeout=240):
        """Wait until the output matches a regular expression, and return the match."""

        def match():
            has_ended = self.rc is not None
            found = re.search(pattern, self.output, re.MULTILINE)
            assert found or not has_ended, f"ended without printing {pattern!r}: {self}"
            return found

        return wait_for(match, lambda: f"{pattern!r} in {self}", timeout)

    def follow(self):
        """Copy the output to the terminal until the run ends."""
        with self._log.open(errors="replace") as log:

            def has_ended():
                ended = self.rc is not None
                print(log.read(), end="", flush=True)
                return ended

            wait_for(has_ended, "ansible-playbook to end", 3600)
        return self

    def signal(self, number=signal.SIGINT, *, group=True):
        """Signal the process group, as a terminal does, or `ansible-playbook` alone."""
        (os.killpg if group else os.kill)(self.process.pid, number)

    def kill(self):
        """SIGKILL the process group, as a cancel in AWX does."""
        self._processes.kill(self.process)

    def _write(self, name, data):
        path = self.home / name
        path.write_text(yaml.safe_dump(json.loads(json.dumps(data, default=str)), sort_keys=False))
        return path
