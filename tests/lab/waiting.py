"""Waiting for a condition, and running work later."""

import heapq
import itertools
import threading
import time

from lab.api import ApiError, Unreachable

RETRY_SECONDS = 0.3


def wait_for(condition, what, timeout=120):
    """Return the first true value of `condition()`. `what` is text, or a function that gives it on failure."""
    deadline = time.monotonic() + timeout
    pause = 0.02
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout} s for {what() if callable(what) else what}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.4)
    return value


class Worker:
    """One thread that makes calls at their due time, and repeats those that the API server failed or refused."""

    def __init__(self, name, errors):
        self._errors = errors
        self._due = []
        self._order = itertools.count()
        self._wake = threading.Condition()
        self._stopped = False
        self.busy = threading.RLock()  # held during each call
        self._thread = threading.Thread(target=self._run, name=name, daemon=True)
        self._thread.start()

    def later(self, seconds, function, *args):
        with self._wake:
            heapq.heappush(self._due, (time.monotonic() + seconds, next(self._order), function, args))
            self._wake.notify()

    def soon(self, function, *args):
        self.later(0, function, *args)

    def clear(self):
        with self.busy, self._wake:
            self._due.clear()

    def stop(self):
        with self._wake:
            self._stopped = True
            self._wake.notify()
        self._thread.join()

    def _next(self):
        with self._wake:
            while not self._stopped:
                wait = self._due[0][0] - time.monotonic() if self._due else None
                if wait is not None and wait <= 0:
                    return heapq.heappop(self._due)[2:]
                self._wake.wait(wait)
        return None

    def _run(self):
        while call := self._next():
            function, args = call
            with self.busy:
                try:
                    function(*args)
                except (ApiError, Unreachable):
                    self.later(RETRY_SECONDS, function, *args)
                except Exception as error:
                    self._errors.append(error)
