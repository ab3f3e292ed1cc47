"""A JSON API over TLS on loopback, with routes and faults on demand."""

import json
import re
import ssl
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit


@dataclass
class Request:
    method: str
    target: str  # the path with its query
    headers: dict
    data: bytes

    def __post_init__(self):
        parts = urlsplit(self.target)
        self.path, self.query = parts.path.rstrip("/"), dict(parse_qsl(parts.query))
        is_form = "urlencoded" in self.headers.get("Content-Type", "")
        self.body = json.loads(self.data) if self.data and not is_form else None


class Reply(Exception):
    """A route returns one, raises one, or returns the body of a 200."""

    def __init__(self, status, body=None, headers=None):
        self.status, self.body, self.headers = status, body, headers or {}


class Web:
    def __init__(self, lab):
        self.requests = []
        self._errors, self._routes, self._faults = lab.errors, [], []
        self.ca_file = str(lab.control_plane.authority.cert_file)
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.answer = self._answer
        self._server.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._server.tls.load_cert_chain(*lab.control_plane.authority.issue("web", hosts=["127.0.0.1"]))
        self.url = f"https://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()

    def stop(self):
        self._server.shutdown()
        self._server.server_close()

    def route(self, pattern, handler):
        """`pattern` matches `METHOD /path`; the handler gets the request and the pattern's groups."""
        self._routes.append((re.compile(pattern), handler))

    def fail(self, pattern, status, times=1, after=False):
        """Answer the next requests that match with `status`; with `after`, once they have taken effect."""
        self._faults += [(re.compile(pattern), status, after)] * times

    def sent(self, pattern):
        return [request for request in self.requests if re.fullmatch(pattern, f"{request.method} {request.path}")]

    def _answer(self, request):
        self.requests.append(request)
        line = f"{request.method} {request.path}"
        fault = next((fault for fault in self._faults if fault[0].fullmatch(line)), None)
        if fault:
            self._faults.remove(fault)
        reply = self._dispatch(request, line) if not fault or fault[2] else None
        return Reply(fault[1], {"message": "a fault on demand"}) if fault else reply

    def _dispatch(self, request, line):
        try:
            for pattern, handler in self._routes:
                if match := pattern.fullmatch(line):
                    result = handler(request, *map(unquote, match.groups("")))
                    return result if isinstance(result, Reply) else Reply(200, result)
            return Reply(404, {"message": f"no route for {line}"})
        except Reply as reply:
            return reply
        except Exception as error:
            self._errors.append(error)
            return Reply(500, {"message": repr(error)})


class _Server(ThreadingHTTPServer):
    def get_request(self):
        connection, address = super().get_request()
        return self.tls.wrap_socket(connection, server_side=True, do_handshake_on_connect=False), address

    def handle_error(self, request, address):
        """Clients get killed, and some refuse the certificate."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def _serve(self):
        data = self.rfile.read(int(self.headers.get("Content-Length") or 0))
        reply = self.server.answer(Request(self.command, self.path, self.headers, data))
        body = b"" if reply.body is None else reply.body
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(reply.status)
        for name, value in {"Content-Type": "application/json", "Content-Length": len(body), **reply.headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = _serve

    def log_message(self, *arguments):
        pass
