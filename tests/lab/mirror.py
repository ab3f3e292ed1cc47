"""A live local copy of one resource, kept by list and watch."""

import contextlib
import threading

from lab.api import ApiError, Unreachable
from lab.waiting import RETRY_SECONDS, wait_for


def version_of(item):
    return int(item["metadata"]["resourceVersion"])


class Mirror:
    """Listeners are called as `listener(object, gone)` on the mirror's thread, and must be quick."""

    def __init__(self, api, resource, errors, *listeners):
        self._api, self._resource, self._errors = api, resource, errors
        self.listeners = list(listeners)
        self._objects = {}
        self._version = 0
        self._response = None
        self._stopped = threading.Event()
        threading.Thread(target=self._run, name=f"mirror of {resource}", daemon=True).start()

    def get(self, uid):
        return self._objects.get(uid)

    def all(self):
        return list(self._objects.values())

    def catch_up(self):
        """Return once the listeners have seen everything that happened before this call."""
        listing = self._api.request("GET", self._api.path(self._resource))
        alive = {item["metadata"]["uid"] for item in listing["items"]}
        newest = max(map(version_of, listing["items"]), default=0)

        def caught_up():
            old = (item for item in self.all() if version_of(item) <= version_of(listing))
            return self._version >= newest and all(item["metadata"]["uid"] in alive for item in old)

        wait_for(caught_up, f"the lab's watch of {self._resource} to catch up")

    def stop(self):
        self._stopped.set()
        self._opened(self._response)

    def _opened(self, response):
        self._response = response
        if response and self._stopped.is_set():
            with contextlib.suppress(ValueError, RuntimeError, OSError):  # it has already ended
                response.shutdown()

    def _run(self):
        while not self._stopped.is_set():
            try:
                self._list()
                for event, item in self._api.watch(self._resource, version=self._version, opened=self._opened):
                    self._take(item, gone=event == "DELETED")
                    self._version = version_of(item)
            except (ApiError, Unreachable, ValueError):
                self._stopped.wait(RETRY_SECONDS)

    def _list(self):
        listing = self._api.request("GET", self._api.path(self._resource))
        alive = {item["metadata"]["uid"] for item in listing["items"]}
        for item in listing["items"]:
            self._take(item, gone=False)
        for uid in self._objects.keys() - alive:
            self._take(self._objects[uid], gone=True)
        self._version = version_of(listing)

    def _take(self, item, gone):
        uid = item["metadata"]["uid"]
        if gone:
            self._objects.pop(uid, None)
        else:
            self._objects[uid] = item
        for listener in list(self.listeners):
            try:
                listener(item, gone)
            except Exception as error:
                self._errors.append(error)
