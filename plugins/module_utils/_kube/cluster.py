"""A live copy of the cluster: list once, then watch."""

from __future__ import annotations

import threading
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from .._errors import NodePoolError, ReportedError
from .._values import Json
from .client import ApiError, KubeClient
from .google_disks import is_google_disk
from .kinds import API_SERVICES, STORAGE_CLASSES, VOLUMES, Kind
from .lean import lean_view, lean_views
from .objects import KubeObject
from .snapshot import Snapshot

_RELIST_EVERY = 1.0


class Cluster:
    def __init__(self, kube: KubeClient) -> None:
        self.kube = kube
        self._stores: dict[Kind[Any], dict[str, KubeObject]] = {}
        self._versions: dict[Kind[Any], str] = {}
        self._unreadable: dict[Kind[Any], str] = {}
        self._watched: set[Kind[Any]] = set()
        self._behind: set[Kind[Any]] = set()
        self._relisted: dict[Kind[Any], float] = {}
        self._mutex = threading.Lock()
        self._changed = threading.Event()
        self._snapshot: Snapshot | None = None
        self._failure: Exception | None = None

    def load(self, kinds: Iterable[Kind[Any]]) -> Snapshot:
        """List the kinds that have not been listed yet."""
        missing = [kind for kind in dict.fromkeys(kinds) if kind not in self._stores]
        if API_SERVICES not in self._stores and any(kind.custom for kind in missing):
            missing = list(dict.fromkeys([API_SERVICES, *missing]))
        if missing:
            self._list(missing[0])  # Alone, so that bad credentials are tried once.
            with ThreadPoolExecutor(4) as executor:
                list(executor.map(self._list, missing[1:]))
        snapshot = self.snapshot()
        if STORAGE_CLASSES not in self._stores and any(map(is_google_disk, snapshot.all(VOLUMES))):
            return self.load([STORAGE_CLASSES])
        return snapshot

    def read_afresh(self, kinds: Iterable[Kind[Any]]) -> Snapshot:
        """A snapshot that owes nothing to the watches."""
        return Cluster(self.kube).load(kinds)

    def forget(self) -> None:
        """Drop what was listed and is not watched, so that it is listed again."""
        with self._mutex:
            self._stores = {kind: store for kind, store in self._stores.items() if kind in self._watched}
            self._snapshot = None

    def watch(self, kinds: Iterable[Kind[Any]]) -> None:
        new = [kind for kind in kinds if kind not in self._watched]
        self.load(new)
        new = [kind for kind in new if kind in self._versions]
        self._watched.update(new)
        self._behind.update(new)
        for kind in new:
            threading.Thread(target=self._follow, args=(kind,), daemon=True).start()

    def snapshot(self) -> Snapshot:
        """Waits while any watch is broken, so that nothing is decided on what was true before an outage.

        A list made since our last write will do instead: else no timeout could fire where only watches fail.
        """
        since = max(self.kube.written_at, time.monotonic() - _RELIST_EVERY)
        while any(self._relisted.get(kind, 0) <= since for kind in self._behind.copy()) and not self._failure:
            self.kube.run.sleep(0.02)
        if self._failure:
            raise self._failure
        with self._mutex:
            if self._snapshot is None:
                stores = {kind: dict(store) for kind, store in self._stores.items()}
                self._snapshot = Snapshot(stores, dict(self._unreadable))
            return self._snapshot

    def wait(self, seconds: float) -> None:
        """Until something changes, or for that long."""
        self._changed.wait(seconds)
        self._changed.clear()
        self.kube.run.check_alive()

    def wake(self) -> None:
        self._changed.set()

    def note(self, kind: Kind[Any], raw: Json) -> None:
        """Take in the reply to our own write, so that the next decision need not wait for its watch event."""
        item = lean_view(kind, raw)
        with self._mutex:
            known = self._stores.get(kind, {}).get(item.key)
            if known and known.uid == item.uid and _is_older(known, item):
                self._stores[kind][item.key] = item
                self._snapshot = None

    def _list(self, kind: Kind[Any]) -> None:
        if not kind.custom:
            self._list_pages(kind)
            return
        apis = self._stores.get(API_SERVICES, {}).values()
        versions = sorted(api.spec["version"] for api in apis if api.spec.get("group") == kind.group)
        why = f"{kind.name} is served only as {', '.join(versions)}, not {kind.version}" if versions else ""
        if kind.version in versions or kind in self._watched:
            try:
                self._list_pages(kind)
                return
            except ApiError as error:
                if error.status not in (403, 404):
                    raise
                why = f"this user may not list {kind.name}" if error.status == 403 else ""
        with self._mutex:
            self._stores[kind], self._snapshot = {}, None
            self._unreadable.pop(kind, None)
            self._unreadable.update({kind: why} if why else {})
            if kind not in self._watched:
                self._versions.pop(kind, None)

    def _list_pages(self, kind: Kind[Any]) -> None:
        while True:
            store = {}
            try:
                for page in self.kube.pages(kind.path):
                    store.update({item.key: item for item in lean_views(kind, page.get("items") or ())})
                break
            except ApiError as error:
                if error.status != 410:  # The pages expired under us.
                    raise
        with self._mutex:
            self._stores[kind], self._versions[kind], self._snapshot = store, page["metadata"]["resourceVersion"], None
            self._unreadable.pop(kind, None)
        self.wake()

    def _follow(self, kind: Kind[Any]) -> None:
        failures = 0
        try:
            while True:
                started = time.monotonic()
                try:
                    self._stream(kind)
                except ApiError as error:
                    failures = failures + 1 if kind in self._behind else 0
                    self._behind.add(kind)
                    if error.status == 403 and not (self.kube.run.recovered_at or kind.custom):
                        raise
                    self.kube.run.sleep(started + _RELIST_EVERY - time.monotonic())
                    started = time.monotonic()
                    self._list(kind)
                    self._relisted[kind] = started
                    if failures == 3:
                        self.kube.run.warn(
                            "Watches of the Kubernetes API keep failing, so this run lists instead, which is slow. "
                            "Check what stands between Ansible and the API server."
                        )
                else:
                    self._behind.add(kind)
                    self.kube.run.sleep(started + 0.2 - time.monotonic())
        except ReportedError as error:
            self._failure = error
        except Exception as error:  # A thread must not die unseen and leave a copy that looks live.
            self._failure = NodePoolError(f"The watch of {kind.plural} broke: {error!r}. Run the same command again.")
        self.wake()

    def _stream(self, kind: Kind[Any]) -> None:
        for event in self.kube.watch(kind.path, self._versions[kind], opened=lambda: self._behind.discard(kind)):
            raw = event["object"]
            if event["type"] == "ERROR":
                raise ApiError(f"a watch of {kind.plural}", raw.get("code", 410), raw)
            self._versions[kind] = raw["metadata"]["resourceVersion"]
            if event["type"] == "BOOKMARK":
                continue
            item = lean_view(kind, raw)
            with self._mutex:
                store = self._stores[kind]
                if event["type"] == "DELETED":
                    store.pop(item.key, None)
                elif item.key not in store or not _is_older(item, store[item.key]):
                    store[item.key] = item
                self._snapshot = None
            self.wake()


def _is_older(first: KubeObject, second: KubeObject) -> bool:
    # Versions of one resource are decimal numbers that only grow.
    return (len(first.version), first.version) < (len(second.version), second.version)
