"""One Lease a cluster, so that two runs never both write."""

from __future__ import annotations

import math
import os
import shutil
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn

from .._errors import InputError, MustStopError, ReportedError
from .._kube.client import JSON_PATCH, ApiError, KubeClient, segment
from .._run import Run, process_birth
from .._values import Json, format_time, one_line, parse_time

NAME = "bluegreen-nodepool"
TERM = 30
_RENEW_EVERY = 10.0
_RELEASE_ATTEMPTS = 4


class Lock:
    def __init__(self, kube: KubeClient, namespace: str, temp_dir: str, tidy: Callable[[KubeClient], None]) -> None:
        """`tidy` is called before the lock of a killed run is given back, with a client that may still write."""
        self._kube = kube
        self._tidy = tidy
        self._run = kube.run
        self._namespace = namespace
        self._temp_dir = temp_dir
        self._collection = f"/apis/coordination.k8s.io/v1/namespaces/{segment(namespace)}/leases"
        self._path = f"{self._collection}/{NAME}"
        self._mutex = threading.Lock()
        self._renewed = self._renewed_by_calendar = -float(TERM)
        self._uid = ""
        self.held = False
        self.inherited = False
        """An earlier task of this playbook run took it."""

    def holder(self) -> str | None:
        return _holder(self._kube.find(self._path))

    def live_holder(self) -> str | None:
        """For reports only, since it trusts another machine's clock."""
        lease = self._kube.find(self._path)
        renewed = parse_time(lease["spec"].get("renewTime")) if lease else None
        return _holder(lease) if renewed and time.time() < renewed + 2 * TERM else None

    def acquire(self, for_playbook: bool = False) -> None:
        """Hold it until `release`, or else until this module, or `for_playbook` the whole playbook, ends."""
        if self.held:
            return
        lease = self._kube.find(self._path)
        self.inherited = _holder(lease) == self._run.holder
        if not self.inherited:
            lease = self._take(lease)
        self._uid = lease["metadata"]["uid"] if lease else ""
        if not self.inherited:
            pid = self._run.playbook_pid if for_playbook and self._run.playbook_pid else os.getpid()
            birth = process_birth(pid)
            if os.fork() == 0:
                self._keep(pid, birth)
        self.held = True
        self._run.confirm_lock = self._confirm

    def release(self) -> None:
        """Never waits out an outage: the Lease lapses by itself."""
        self.held, self._run.confirm_lock = False, None
        self._give_up(self._kube, self._run.cancelled)

    def _take(self, lease: Json | None) -> Json | None:
        first, since = lease, self._run.clock()
        while _holder(lease) != self._run.holder:
            if _holder(lease) != _holder(first):  # It has changed hands, and the new holder gets a whole term.
                first, since = lease, self._run.clock()
            if lease is None or not _holder(lease):
                self._write(lease)
            elif self._run.clock() < since + TERM:
                self._run.status(f"waiting: {_holder(lease)} holds the lock; seeing whether it still runs")
                self._run.sleep(0.5)
            elif first and lease["metadata"]["resourceVersion"] == first["metadata"]["resourceVersion"]:
                # Judged by our own clock: it has gone a whole term without renewal.
                self._run.say(f"taking over the lock of {_holder(lease)}, which has stopped")
                self._write(lease)
            else:
                raise InputError(
                    f"Another run is changing this cluster: {_holder(lease)} has held the lock "
                    f"{self._namespace}/{NAME} since {lease['spec'].get('acquireTime')}. Wait for it, or cancel it."
                )
            lease = self._kube.find(self._path)
        return lease

    def _note_attempt(self) -> None:
        """A term runs from when the request is sent, however late its reply comes."""
        self._run.check_alive()
        self._renewed, self._renewed_by_calendar = time.monotonic(), time.time()

    def _write(self, lease: Json | None) -> None:
        now = format_time(time.time(), "microseconds")
        spec = {"holderIdentity": self._run.holder, "leaseDurationSeconds": TERM, "acquireTime": now, "renewTime": now}
        metadata = lease["metadata"] if lease else {"name": NAME}
        body = {"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": metadata, "spec": spec}
        try:
            method, path = ("PUT", self._path) if lease else ("POST", self._collection)
            self._kube.request(method, path, body, guard=self._note_attempt)
        except ApiError as error:
            if error.status == 404 and not lease:
                raise InputError(
                    f"The namespace {self._namespace!r} does not exist. Create it, or choose another."
                ) from None
            if error.status not in (404, 409):
                raise

    def _confirm(self) -> None:
        with self._mutex:
            limit = _RENEW_EVERY
            while self._is_in_doubt(limit):
                kept, limit = False, TERM - _RENEW_EVERY
                try:
                    kept = self._renew(self._kube, retry=True)
                finally:
                    self._renewed = self._renewed if kept else -math.inf
                if not kept:
                    other = self.holder()
                    raise MustStopError(
                        f"This run has lost the lock{f' to {other}' if other else ''}, so it stops. "
                        "Run the same command again to continue from what the cluster shows."
                    )

    def _is_in_doubt(self, limit: float) -> bool:
        # By the calendar too: the monotonic clock stands still while a laptop sleeps.
        age = max(time.monotonic() - self._renewed, time.time() - self._renewed_by_calendar)
        return age > limit or self._run.recovered_at > self._renewed

    def _renew(self, kube: KubeClient, retry: bool) -> bool:
        operations = [
            {"op": "test", "path": "/spec/holderIdentity", "value": self._run.holder},
            {"op": "test", "path": "/metadata/uid", "value": self._uid},
            {"op": "replace", "path": "/spec/renewTime", "value": format_time(time.time(), "microseconds")},
        ]
        guard = self._note_attempt if retry else None
        try:
            kube.request("PATCH", self._path, operations, content_type=JSON_PATCH, guard=guard, retry=retry)
        except ApiError as error:
            if error.status in (404, 409, 422):
                return False
            raise
        return True

    def _give_up(self, kube: KubeClient, was_killed: bool) -> None:
        for _attempt in range(_RELEASE_ATTEMPTS):
            try:
                lease = kube.request("GET", self._path, retry=False)
                # By UID too: a later task of the same run may have taken a new Lease.
                if _holder(lease) == self._run.holder and lease["metadata"]["uid"] == self._uid:
                    if was_killed:
                        with suppress(ReportedError):  # What it misses, the next run removes.
                            self._tidy(self._own_client())
                    unchanged = {"preconditions": {"resourceVersion": lease["metadata"]["resourceVersion"]}}
                    kube.request("DELETE", self._path, unchanged, retry=False)
                return
            except ReportedError as error:
                passing = isinstance(error, ApiError) and (error.transient or error.status == 409)
                if not passing or "timed out" in str(error):
                    return
                time.sleep(0.25)

    def _keep(self, pid: int, birth: str | None) -> NoReturn:
        """The keeper: a process of its own, since the lock must outlast this task, through hooks and reboots."""
        module = os.getppid()
        module_birth = process_birth(module)
        try:
            os.setsid()
            null = os.open(os.devnull, os.O_RDWR)
            for stream in (0, 1, 2):  # Ansible waits until these close.
                os.dup2(null, stream)
            self._renew_while_alive(pid, birth)
        finally:
            if process_birth(module) != module_birth:  # Else the module still needs its key files.
                shutil.rmtree(self._temp_dir, ignore_errors=True)
            os._exit(0)

    def _renew_while_alive(self, pid: int, birth: str | None) -> None:
        kube, due = None, time.monotonic() + _RENEW_EVERY
        while process_birth(pid) == birth:
            time.sleep(0.2)
            if time.monotonic() >= due:
                try:
                    kube = kube or self._own_client()
                    if not self._renew(kube, retry=False):
                        return
                    due = time.monotonic() + _RENEW_EVERY
                except ReportedError:
                    kube, due = None, time.monotonic() + 2
        time.sleep(0.5)  # For a module that outlived the playbook to notice too.
        self._give_up(kube or self._own_client(), was_killed=True)

    def _own_client(self) -> KubeClient:
        """Sockets cannot be shared with the module, and its temporary key files end with it."""
        return KubeClient(self._kube.connection, Run(), reached=True)


def _holder(lease: Json | None) -> str | None:
    return one_line(lease["spec"].get("holderIdentity") or "") or None if lease else None
