"""What a store under test provides, and the client that never sends a write again."""

import itertools
import threading

from lab import wait_for
from traffic.tally import Tally

WRITES_A_SECOND = 50
TIMEOUT_SECONDS = 5
POD_IP = {"name": "POD_IP", "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}}
POD_NAME = {"name": "POD_NAME", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}


class RefusedError(Exception):
    pass


class Store:
    """A subclass has `manifests()`, `is_whole()`, `write(number)`, `missing(numbers)` and `elections()`."""

    workload = None
    leaders = 1
    longest_gap = None  # seconds without a write that fail the run
    files = ()  # what its image needs beyond the default one

    def __init__(self, lab):
        self.lab = lab

    def form(self):
        """Whatever its pods do not do by themselves."""

    def service_address(self, name):
        spec = self.lab.api.get("services", name)["spec"]
        return spec["clusterIP"], spec["ports"][0]["port"]

    def certificates(self, hosts=()):
        """Return a Secret of TLS files, the volume for it, and the same files for the client."""
        authority = self.lab.control_plane.authority
        files = (authority.cert_file, *authority.issue(self.workload, hosts=hosts))
        data = {name: path.read_text() for name, path in zip(("ca.crt", "tls.crt", "tls.key"), files, strict=True)}
        secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "tls"}, "stringData": data}
        return secret, {"name": "tls", "secret": {"secretName": "tls"}}, files

    def patiently(self, function, what, seconds=120):
        """Return what it returns, once the store answers."""
        answers = []

        def ask():
            try:
                answers.append(function())
            except (RefusedError, OSError) as error:
                answers.append(error)
                return False
            return answers[-1] is not False

        wait_for(ask, lambda: f"{what}; the last answer was {answers[-1]!r}", seconds)
        return answers[-1]


class Writes:
    """Writes one new number after another while it is entered."""

    def __init__(self, store):
        self._store = store
        self.acknowledged = []
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)

    def __enter__(self):
        self.tally = Tally()
        self._thread.start()
        return self

    def __exit__(self, *exception):
        self._stopped.set()
        self._thread.join()
        self.tally.end()

    def _run(self):
        for number in itertools.count():
            if self._stopped.wait(1 / WRITES_A_SECOND):
                return
            try:
                self._store.write(number)
            except RefusedError as error:
                self.tally.fail(str(error))
            except OSError as error:
                self.tally.fail("timed out" if isinstance(error, TimeoutError) else "no connection")
            else:
                self.acknowledged.append(number)
                self.tally.succeed()
