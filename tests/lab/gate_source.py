"""What a user's gates read, on loopback: a page and a query that a test steers, and the real Prometheus."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import urllib3

from lab import binaries
from lab.processes import Processes
from lab.waiting import wait_for


class GateSource:
    def __init__(self):
        self.values = [0.0]  # one series each
        self.reply = None  # (status, text), in place of any answer
        self.redirects = {}  # from a path to a location
        self.queries = []
        self.authorization = None
        self.open = threading.Event()  # replies wait for it
        self.open.set()

    def __enter__(self):
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.source = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.open.set()
        self._server.shutdown()
        self._server.server_close()

    def answer(self, url):
        self.open.wait()
        if self.reply or url.path != "/api/v1/query":
            return self.reply or (200, "all fine")
        self.queries += parse_qs(url.query)["query"]
        result = [{"metric": {}, "value": [1700000000, str(value)]} for value in self.values]
        return 200, json.dumps({"status": "success", "data": {"resultType": "vector", "result": result}})


class Prometheus:
    """The real one, under a path as behind an ingress. It scrapes `metrics`, and has an alert for each of `rules`."""

    def __init__(self, rules):
        """Each rule is as in a rule file."""
        self._rules = rules

    def __enter__(self):
        self._processes, self._target = Processes(), GateSource().__enter__()
        self.export("")
        directory, port = self._processes.directory, self._processes.free_port()
        self.url = f"http://127.0.0.1:{port}/prometheus"
        job = {"job_name": "shop", "static_configs": [{"targets": [self._target.url.removeprefix("http://")]}]}
        pace = {"scrape_interval": "500ms", "evaluation_interval": "500ms"}
        configuration = {"global": pace, "rule_files": ["rules.json"], "scrape_configs": [job]}
        (directory / "rules.json").write_text(json.dumps({"groups": [{"name": "shop", "rules": self._rules}]}))
        (directory / "prometheus.json").write_text(json.dumps(configuration))
        flags = ["--config.file=prometheus.json", f"--web.listen-address=127.0.0.1:{port}"]
        program = binaries.install("prometheus", ["prometheus"]) / "prometheus"
        self._processes.start("prometheus", [program, *flags, f"--web.external-url={self.url}"], cwd=directory, env={})
        self.wait_until("up == 1")
        return self

    def __exit__(self, *exception):
        self._processes.close()
        self._target.__exit__()

    def export(self, metrics):
        self._target.reply = 200, f"{metrics}\n"

    def wait_until(self, query):
        def holds():
            try:
                reply = urllib3.request("GET", f"{self.url}/api/v1/query", fields={"query": query}, retries=False)
            except urllib3.exceptions.HTTPError:
                return False
            return reply.status == 200 and reply.json()["data"]["result"]

        wait_for(holds, lambda: f"{query}; Prometheus says {self._processes.log('prometheus').read_text()[-1500:]}")


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.source.authorization = self.headers.get("Authorization")
        status, text = self.server.source.answer(urlsplit(self.path))
        location = self.server.source.redirects.get(urlsplit(self.path).path)
        self.send_response(302 if location else status)
        if location:
            self.send_header("Location", location)
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *arguments):
        pass
