"""A Redis Cluster client that follows redirections, but never sends a failed write again.

Client libraries retry and reconnect on their own, which would hide what is being measured.
"""

import binascii
import itertools
import socket
import threading

from lab import wait_for

from traffic.tally import Tally

WRITES_A_SECOND = 100
TIMEOUT_SECONDS = 5
SLOTS = 16384


class RedisError(Exception):
    pass


class Connection:
    def __init__(self, address, tls=None):
        plain = socket.create_connection(address, TIMEOUT_SECONDS)
        with tls.wrap_socket(plain) if tls else plain as connected:
            self._stream = connected.makefile("rwb")

    def call(self, *words):
        self._stream.write(" ".join(words).encode() + b"\r\n")
        self._stream.flush()
        return self._reply()

    def _reply(self):
        line = self._stream.readline().decode()
        if not line.endswith("\r\n"):
            raise ConnectionResetError
        kind, text = line[0], line[1:-2]
        if kind == "-":
            raise RedisError(text)
        if kind == "*":
            return [self._reply() for _ in range(int(text))]
        if kind == "$":
            return None if text == "-1" else self._stream.read(int(text) + 2)[:-2].decode()
        return text


class Cluster:
    """A slot whose master is not known is asked of `seed`, the Service, which redirects."""

    def __init__(self, seed):
        self._seed = seed
        self._masters = {}
        self._connections = {}

    def call(self, command, key, *values):
        slot = binascii.crc_hqx(key.encode(), 0) % SLOTS
        for _ in range(5):
            try:
                return self._ask(self._masters.get(slot, self._seed), command, key, *values)
            except RedisError as error:
                if not str(error).startswith("MOVED"):
                    raise
                host, _, port = str(error).split()[2].rpartition(":")
                self._learn_masters((host, int(port)))
                self._masters[slot] = (host, int(port))
        raise RedisError("MOVED in a circle")

    def _learn_masters(self, address):
        for first, last, (host, port, *_), *_ in self._ask(address, "CLUSTER", "SLOTS"):
            self._masters |= dict.fromkeys(range(int(first), int(last) + 1), (host, int(port)))

    def _ask(self, address, *words):
        try:
            connection = self._connections.pop(address, None) or Connection(address)
            if address != self._seed:
                self._connections[address] = connection
            return connection.call(*words)
        except OSError:
            self._connections.pop(address, None)
            self._masters.clear()
            raise


class RedisLoad:
    """Writes one new key after another while it is entered, and reads back each acknowledged one when it is left."""

    def __init__(self, seed):
        self._seed = seed
        self._acknowledged = []
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)

    def __enter__(self):
        self.tally = Tally()
        self._thread.start()
        return self

    def __exit__(self, kind, *exception):
        self._stopped.set()
        self._thread.join()
        self.tally.end()
        if kind is None:
            self.tally.lost = self._count_lost()

    def _run(self):
        cluster = Cluster(self._seed)
        for number in map(str, itertools.count()):
            if self._stopped.wait(1 / WRITES_A_SECOND):
                return
            try:
                cluster.call("SET", f"key:{number}", number)
            except RedisError as error:
                self.tally.fail(str(error).split()[0])
            except OSError as error:
                self.tally.fail("timed out" if isinstance(error, TimeoutError) else "connection lost")
            else:
                self._acknowledged.append(number)
                self.tally.succeed()

    def _count_lost(self):
        """A cluster that is down gets time to recover. What it still cannot serve after that is lost."""
        cluster, unread, wrong = Cluster(self._seed), list(self._acknowledged), []

        def read_all():
            try:
                while unread:
                    if cluster.call("GET", f"key:{unread[-1]}") != unread[-1]:
                        wrong.append(unread[-1])
                    unread.pop()
            except (RedisError, OSError):
                return False
            return True

        try:
            wait_for(read_all, "Redis to answer", 90)
        except TimeoutError:
            print(f"Redis has not recovered: {len(unread)} writes cannot be read")
        return len(wrong) + len(unread)
