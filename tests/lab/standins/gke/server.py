"""HTTP for Google's APIs on loopback: routing, access tokens, the error envelope, and faults on demand."""

import base64
import json
import re
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

STATUSES = {400: "INVALID_ARGUMENT", 401: "UNAUTHENTICATED", 403: "PERMISSION_DENIED", 404: "NOT_FOUND"}


class Refusal(Exception):
    def __init__(self, code, message, status=None, reason=None):
        details = [{"@type": "type.googleapis.com/google.rpc.RequestInfo", "requestId": "0x5e1f"}]
        if reason:
            info = {"reason": reason, "domain": "container.googleapis.com"}
            details.append({"@type": "type.googleapis.com/google.rpc.ErrorInfo", **info})
        self.code = code
        status = status or STATUSES.get(code, "UNAVAILABLE")
        self.body = {"error": {"code": code, "status": status, "message": message, "details": details}}


@dataclass
class Request:
    method: str
    path: str
    query: dict
    body: dict

    @property
    def is_write(self):
        return self.method != "GET" and not self.path.endswith("/listManagedInstances")

    def matches(self, pattern):
        return re.search(pattern, f"{self.method} {self.path}")


@dataclass
class Fault:
    pattern: str
    refusal: Refusal | None
    applied: bool
    times: float = field(default=1)


class Server:
    def __init__(self, routes, lock, tokens, errors):
        self.tokens = tokens  # the last is the one issued; all are accepted
        self.token_seconds = 3600
        self.grants = []  # the claims of each signed request for a token
        self.requests = []
        self._routes, self._lock, self._errors = routes, lock, errors
        self._faults = []
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.answer = self._intercepted
        self.intercept_write = lambda what, carry_out: carry_out()
        self.url = f"http://127.0.0.1:{self._http.server_port}"
        threading.Thread(target=self._http.serve_forever, args=(0.05,), daemon=True).start()

    def stop(self):
        self._http.shutdown()
        self._http.server_close()

    @property
    def writes(self):
        return self.sent(lambda request: request.is_write)

    def sent(self, which):
        """The requests that match a function, or a pattern such as `POST .*/nodePools$`."""
        return [item for item in self.requests if (which(item) if callable(which) else item.matches(which))]

    def fail(self, pattern, refusal=None, *, applied=False, times=1):
        """Refuse matching requests, or without a refusal cut their connection. `applied` carries them out first."""
        self._faults.append(Fault(pattern, refusal, applied, times))

    def _intercepted(self, method, url, *rest):
        path = urlsplit(url).path
        if path == "/token" or not Request(method, path, {}, {}).is_write:
            return self._answer(method, url, *rest)
        what = re.sub(r"-\w+-grp", "", "/".join(path.split("/")[-2:]))
        return self.intercept_write(f"{method} {what}", lambda: self._answer(method, url, *rest))

    def _answer(self, method, url, data, authorization):
        """Return a status and a body, or None to hang up."""
        request = Request(method, urlsplit(url).path, dict(parse_qsl(urlsplit(url).query)), {})
        with self._lock:
            fault = next((item for item in self._faults if item.times > 0 and request.matches(item.pattern)), None)
            try:
                if request.path != "/token":
                    request.body = json.loads(data or "{}")
                    self.requests.append(request)
                if not fault or fault.applied:
                    answer = self._grant(data) if request.path == "/token" else self._serve(request, authorization)
                if not fault:
                    return 200, answer
                fault.times -= 1
                return fault.refusal and (fault.refusal.code, fault.refusal.body)
            except Refusal as refusal:
                return refusal.code, refusal.body
            except Exception as error:
                self._errors.append(error)
                return 400, Refusal(400, f"the stand-in failed: {error!r}").body

    def _grant(self, data):
        claims = dict(parse_qsl(data.decode()))["assertion"].split(".")[1]
        self.grants.append(json.loads(base64.urlsafe_b64decode(claims + "==")))
        return {"access_token": self.tokens[-1], "expires_in": self.token_seconds, "token_type": "Bearer"}

    def _serve(self, request, authorization):
        if authorization.removeprefix("Bearer ") not in self.tokens:
            raise Refusal(401, "Request had invalid authentication credentials.")
        for pattern, serve in self._routes:
            if found := request.matches(f"^{pattern}$"):
                return json.loads(json.dumps(serve(request, *found.groups())))
        raise Refusal(404, f"Not found: {request.path.removeprefix('/v1/')}.")


class _Handler(BaseHTTPRequestHandler):
    def handle_any(self):
        data = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        answer = self.server.answer(self.command, self.path, data, self.headers.get("Authorization", ""))
        if answer:
            payload = json.dumps(answer[1]).encode()
            self.send_response(answer[0])
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(payload)))
            self.end_headers()
            self.wfile.write(payload)

    do_GET = do_POST = do_PUT = do_DELETE = handle_any

    def handle(self):
        try:
            super().handle()
        except ConnectionError:  # the client was killed
            self.close_connection = True

    def log_message(self, *arguments):
        pass
