"""Steady HTTP load. Each request has its own connection, starts on time whatever came before, and is never retried."""

import asyncio
import itertools
import os
import threading

from traffic.tally import Tally

REQUESTS_A_SECOND = 40
SLOW_ONE_IN = 10
TIMEOUT_SECONDS = 10


async def request(address, path="/"):
    """Return None for a complete answer of 200, else what went wrong."""
    try:
        async with asyncio.timeout(TIMEOUT_SECONDS):
            reader, writer = await asyncio.open_connection(*address)
            try:
                writer.write(f"GET {path} HTTP/1.0\r\n\r\n".encode())
                answer = await reader.read()
            finally:
                writer.close()
    except TimeoutError:
        return "timed out"
    except OSError as error:
        return os.strerror(error.errno).lower()
    status = answer[9:12].decode()
    if status and status != "200":
        return f"HTTP {status}"
    return None if answer.endswith(b"\r\n\r\ndone\n") else "cut short"


def answers(address):
    return asyncio.run(request(address)) is None


class HttpLoad:
    """Loads each of {name: (host, port)} while it is entered."""

    def __init__(self, targets):
        self._targets = targets
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=lambda: asyncio.run(self._run()), daemon=True)

    def __enter__(self):
        self.tallies = {name: Tally() for name in self._targets}
        self._thread.start()
        return self

    def __exit__(self, *exception):
        self._stopped.set()
        self._thread.join()

    async def _run(self):
        clock = asyncio.get_running_loop().time
        start = clock()
        async with asyncio.TaskGroup() as in_flight:
            for number in itertools.count():
                await asyncio.sleep(start + number / REQUESTS_A_SECOND - clock())
                if self._stopped.is_set():
                    break
                for name in self._targets:
                    in_flight.create_task(self._send(name, "/" if number % SLOW_ONE_IN else "/slow"))
            for tally in self.tallies.values():
                tally.end()

    async def _send(self, name, path):
        if problem := await request(self._targets[name], path):
            self.tallies[name].fail(problem)
        else:
            self.tallies[name].succeed()
