"""What a user's gates read, on loopback: a health page, and Prometheus's instant query."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit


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
