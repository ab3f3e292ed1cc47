"""A proxy on loopback between the product and the API server, as unreliable as a test wants it."""

import contextlib
import http.client
import json
import secrets
import shutil
import socket
import ssl
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import yaml

NETWORK_ERRORS = (OSError, http.client.HTTPException)
_PASSED_BACK = ("Content-Type", "Content-Encoding", "Retry-After")


@dataclass
class Request:
    method: str
    url: str
    body: bytes = field(repr=False)

    @property
    def path(self):
        return self.url.partition("?")[0]

    @property
    def json(self):
        return json.loads(self.body or "{}")

    @property
    def is_watch(self):
        return "watch=" in self.url

    @property
    def is_write(self):
        return self.method != "GET" and "dryRun=" not in self.url and not self.path.endswith("reviews")


@dataclass
class Reply:
    status: int
    headers: dict
    body: bytes | None  # None for a watch, whose events are still to come


def refusal(status, message="the fault proxy says no"):
    body = {"kind": "Status", "status": "Failure", "code": status, "message": message}
    wait = {"Retry-After": "1"} if status == 429 else {}
    return Reply(status, {"Content-Type": "application/json", **wait}, json.dumps(body).encode())


class FaultProxy:
    """While it is entered, `lab.kubeconfig` leads through it.

    Set `intercept` to a function of a request and `forward`. It returns a `Reply`, normally `forward()`'s, or None to
    hang up. It runs on the request's own thread.
    """

    def __init__(self, lab, authority=None, host="127.0.0.1"):
        """Its certificate is for `host`, and from the lab's own authority unless given another."""
        self._lab, self._plane = lab, lab.control_plane
        self._certificate = (authority or self._plane.authority).issue("proxy", hosts=[host])
        self.intercept = lambda request, forward: forward()
        self.is_down = False
        self.unauthorized = 0  # replies of 401 passed back
        self._token = None
        self._token_file = lab.directory / f"credential-{secrets.token_hex(3)}.json"
        self._exchanges = set()

    def __enter__(self):
        self.client_tls = ssl.create_default_context(cafile=self._plane.authority.cert_file)
        self.server_tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.server_tls.load_cert_chain(*self._certificate)
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), lambda *given: _Exchange(self, *given))
        self._server.socket.listen(128)
        threading.Thread(target=self._server.serve_forever, args=(0.1,), daemon=True).start()
        self._direct = self._lab.kubeconfig
        self.port = self._server.server_port
        self._lab.kubeconfig = self._lab.write_kubeconfig(server=f"https://127.0.0.1:{self.port}")
        return self

    def __exit__(self, *exception):
        self._lab.kubeconfig = self._direct
        self.down()
        self._server.shutdown()
        self._server.server_close()

    @property
    def connections(self):
        """The clients that are connected. Watches are left out, as their end shows only with the next event."""
        return sum(not exchange.is_watching for exchange in list(self._exchanges))

    def down(self):
        """Cut every connection, and each new one until `up`."""
        self.is_down = True
        for exchange in list(self._exchanges):
            exchange.cut()

    def up(self):
        self.is_down = False

    def outage(self, seconds):
        """Go down now, and come back by itself."""
        self.down()
        threading.Timer(seconds, self.up).start()

    def end_watches(self, expired=False):
        """Cut the open watches, or end them with 410 Gone. Return how many there were."""
        watches = [exchange for exchange in list(self._exchanges) if exchange.is_watching]
        for exchange in watches:
            exchange.is_expired = expired
            _shut(exchange.upstream.sock)
        return len(watches)

    def expire_token(self):
        """From now on only a new token is valid, which the kubeconfig's credential plugin hands out."""
        is_first, token = self._token is None, secrets.token_hex(16)
        version = "client.authentication.k8s.io/v1"
        draft = self._token_file.with_suffix(".new")
        draft.write_text(json.dumps({"apiVersion": version, "kind": "ExecCredential", "status": {"token": token}}))
        draft.replace(self._token_file)
        self._token = token
        if is_first:
            config = yaml.safe_load(self._lab.kubeconfig.read_text())
            plugin = {"command": shutil.which("cat"), "args": [str(self._token_file)], "interactiveMode": "Never"}
            config["users"][0]["user"] = {"exec": {"apiVersion": version, **plugin}}
            self._lab.kubeconfig.write_text(yaml.safe_dump(config))


class _Exchange(BaseHTTPRequestHandler):
    """One client connection, and its own connection to the API server."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def __init__(self, proxy, client, *given):
        self.proxy, self.is_watching, self.is_expired = proxy, False, False
        plane = proxy._plane
        self.upstream = http.client.HTTPSConnection(plane.address, plane.port, context=proxy.client_tls)
        if proxy.is_down:
            return
        try:
            with proxy.server_tls.wrap_socket(client, server_side=True) as self._client:
                proxy._exchanges.add(self)
                super().__init__(self._client, *given)
        except NETWORK_ERRORS:
            pass  # either end has gone, and the other now sees that
        except Exception as error:
            proxy._lab.errors.append(error)
        finally:
            proxy._exchanges.discard(self)
            self.upstream.close()

    def cut(self):
        _shut(self._client)
        _shut(self.upstream.sock)

    def relay(self):
        request = Request(self.command, self.path, self.rfile.read(int(self.headers.get("Content-Length", 0))))
        reply = None if self.proxy.is_down else self.proxy.intercept(request, lambda: self._forward(request))
        if reply is None:
            self.close_connection = True
            return
        self.send_response(reply.status)
        framing = {"Transfer-Encoding": "chunked"} if reply.body is None else {"Content-Length": len(reply.body)}
        for name, value in (reply.headers | framing).items():
            self.send_header(name, value)
        self.end_headers()
        if reply.body is None:
            self._relay_events()
        else:
            self.wfile.write(reply.body)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = relay

    def _forward(self, request):
        headers = dict(self.headers)
        if self.headers.get("Authorization") == f"Bearer {self.proxy._token}":
            headers["Authorization"] = f"Bearer {self.proxy._lab.tokens['product']}"
        self.upstream.request(request.method, request.url, request.body or None, headers)
        self._response = response = self.upstream.getresponse()
        self.proxy.unauthorized += response.status == 401
        passed = {name: response.headers[name] for name in _PASSED_BACK if name in response.headers}
        return Reply(response.status, passed, None if request.is_watch and response.status == 200 else response.read())

    def _relay_events(self):
        self.is_watching = self.close_connection = True
        with contextlib.suppress(*NETWORK_ERRORS):
            while (line := self._response.readline()).endswith(b"\n"):
                self._send_chunk(line)
        if self.is_expired:
            gone = json.loads(refusal(410, "too old resource version").body)
            self._send_chunk(json.dumps({"type": "ERROR", "object": gone}).encode() + b"\n")
            self._send_chunk(b"")
            time.sleep(0.1)  # a reset could overtake the event

    def _send_chunk(self, data):
        self.wfile.write(b"%x\r\n%b\r\n" % (len(data), data))

    def log_message(self, *arguments):
        pass


def _shut(connection):
    """Beneath TLS, so that a thread which is reading wakes up."""
    if connection:
        with contextlib.suppress(OSError):
            socket.socket.shutdown(connection, socket.SHUT_RDWR)
