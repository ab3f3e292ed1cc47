"""Names each write so that it can be recognised in another run, and kills the run at the chosen ones."""

import contextlib
import json
import os
import re
import signal
import threading
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from chaos.state import LOCK, PREFIX, lock_holder, records

SIDES = ("before", "after")


class Write(NamedTuple):
    what: str
    number: int  # among the applied writes of the same description

    def __str__(self):
        return self.what + (f" #{self.number}" if self.number > 1 else "")


class Cut(NamedTuple):
    side: str
    write: Write

    def __str__(self):
        return f"{self.side} {self.write}"


def describe(lab, request):
    """Say what a write to the API server does, without the names and times that differ from run to run."""
    path, body = request.path, request.json
    resource, name, part = re.search(r"/v\d\w*(?:/namespaces/[^/]+)?/([^/]+)/?([^/]*)/?(.*)", path).groups()
    if resource == "leases" and name in ("", LOCK):
        return {"DELETE": "lock: release", "PATCH": None}.get(request.method, "lock: take")  # renewals follow a clock
    if resource == "configmaps" and "record.json" in body.get("data", {}):
        return "record: " + _record_change(records(lab), json.loads(body["data"]["record.json"]))
    if resource == "nodes" and request.method == "PATCH":
        changes = body["metadata"].get("labels", {}) | body["metadata"].get("annotations", {}) | body.get("spec", {})
        shown = (
            f"{'+' if value else '-'}{key.rpartition('/')[2]}" for key, value in changes.items() if PREFIX not in key
        )
        return f"node: {' '.join(sorted(shown)) or 'its note'}"
    if resource == "pods":
        is_detaching = any(body.get("metadata", {}).get("annotations", {}).values())
        return f"pod of {name.partition('-')[0]}: {part or ('detach' if is_detaching else request.method)}"
    return f"{resource}: {request.method}"


def _record_change(stored, new):
    old = next((item for item in stored if (item["blue"], item["green"]) == (new["blue"], new["green"])), None)
    if old is None:
        return "create"
    stage = new["state"] if new["state"] != "running" else new["phase"]
    if any(old[key] != new[key] for key in ("state", "batch", "phase", "completed")):
        return f"{stage} {'ends' if new['completed'] and new['state'] == 'running' else 'begins'}"
    main = ("green_identity", "originals", "removed", "nodes", "drained_at", *new)
    return f"{stage}, {next((key for key in main if old.get(key) != new.get(key)), 'nothing new')}"


class Cutter:
    """Lets writes through one at a time, so that "just before" and "just after" are exact."""

    def __init__(self, lab, cuts=()):
        self._lab = lab
        self.pending, self.made, self.writes = set(cuts), [], []
        self.run = None  # the live one
        self._applied = Counter()
        self._turn = threading.Lock()

    def at_api_server(self, request, forward):
        run = self.run
        if not request.is_write or not (what := describe(self._lab, request)):
            return forward()
        # The keeper of a killed run gives its lock back, perhaps once the next run has begun.
        if what == "lock: release" and not (run and f"pid {run.process.pid}." in (lock_holder(self._lab) or "")):
            return forward()
        return self._write(run, what, forward, lambda reply: reply.status < 300)

    def at_provider(self, what, carry_out):
        return self._write(self.run, f"provider: {what}", carry_out, lambda reply: True)

    def _write(self, run, what, forward, was_applied):
        with self._turn:
            write = Write(what, self._applied[what] + 1)
            if run is None or run is not self.run or self._cuts(Cut("before", write)):
                return None
            reply = forward()
            if was_applied(reply):
                self._applied[what] += 1
                self.writes.append(write)
                if self._cuts(Cut("after", write)):
                    return None
            return reply

    def _cuts(self, cut):
        if cut not in self.pending:
            return False
        self.pending.remove(cut)
        self.made.append(cut)
        run, self.run = self.run, None
        kill_tree(run.process.pid)
        return True


def kill_tree(root):
    """SIGKILL `ansible-playbook`, its workers and the module, so that none tidies up. The lock's keeper is spared."""
    parents = {}
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError, IndexError):
            parents[int(stat.parent.name)] = int(stat.read_text().rpartition(")")[2].split()[1])
    family = [root]
    for pid in family:
        children = (child for child, parent in parents.items() if parent == pid)
        family += [child for child in children if pid == root or not _is_daemon(child)]  # A worker looks like one.
    for number in (signal.SIGSTOP, signal.SIGKILL):  # stopped first, or one could react to another's end
        for pid in family:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, number)


def _is_daemon(pid):
    try:
        return os.getsid(pid) == pid and os.readlink(f"/proc/{pid}/fd/1") == os.devnull
    except OSError:
        return False
