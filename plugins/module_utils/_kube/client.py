"""Raw JSON over the `kubernetes` library's transport, with the retries that a bad network needs."""

from __future__ import annotations

import hashlib
import json
import threading
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote, urlencode

from .._errors import InputError, NodePoolError
from .._retry import Outage, patiently
from .._run import Run
from .._secrets import spellings
from .._values import Json, one_line, release
from .connection import Connection
from .transport import open_pool, proxy_for

T = TypeVar("T")

OLDEST_KUBERNETES = "1.21"
"""The first with the v1 of budgets, EndpointSlices and CronJobs."""
PAGE_SIZE = 500
MERGE_PATCH = "application/merge-patch+json"
JSON_PATCH = "application/json-patch+json"
STRATEGIC_PATCH = "application/strategic-merge-patch+json"

# The server may itself retry an eviction for 10 s.
_READ_TIMEOUT = 45.0
_CONNECT_TIMEOUT = 10.0
# Bookmarks come every minute, so a longer silence is a dead connection.
_WATCH_SILENCE = 100.0
# A restarted API server refuses everyone until it has read its RBAC rules.
_WARM_UP = 15.0
_FIRST_CONTACT_ATTEMPTS = 3


def segment(name: str) -> str:
    """A name as one segment of a URL's path."""
    return quote(name, safe="")


class ApiError(NodePoolError):
    """The server's refusal; `status` is 0 when there was no answer."""

    def __init__(self, request: str, status: int, body: Json, retry_after: float = 0.0) -> None:
        self.status = status
        self.body = body
        self.retry_after = retry_after
        self.message = one_line(body.get("message", ""))
        remedy = (
            " Grant the roles of docs/permissions.md, with your provider's, or use other credentials."
            if status == 403
            else ""
        )
        super().__init__(f"The Kubernetes API refused {request} ({status}): {self.message.rstrip('.')}.{remedy}")

    @property
    def transient(self) -> bool:
        return self.status in (0, 429, 500, 502, 503, 504) and "denied the request" not in self.message


class KubeClient:
    def __init__(self, connection: Connection, run: Run, patience: float = 1200.0, reached: bool = False) -> None:
        """Rides out `patience` seconds of outage, but only once the server has been `reached`: else it is a typo."""
        self.run = run
        self.connection = connection
        self.patience = patience
        self.reached = reached
        self.written_at = 0.0
        self._mutex = threading.Lock()
        self.reconnect()

    def reconnect(self) -> None:
        """Read the credentials afresh, and use new sockets."""
        configuration = self.connection.load()
        self.connection.pin.check_server(self.run.masked(configuration.host), self.connection.origin)
        import urllib3

        if not configuration.verify_ssl:
            urllib3.disable_warnings(urllib3.exceptions.InsecureRequestWarning)
            self.run.warn(f"The certificate of {configuration.host} is not verified. Supply its CA to verify it.")
        pool = open_pool(configuration, self.connection.origin)
        try:
            authority = Path(configuration.ssl_ca_cert).read_bytes() if configuration.ssl_ca_cert else b""
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot use the settings of {self.connection.origin}: {one_line(error)}.") from None
        self._identified, self._authority = False, hashlib.sha256(authority).hexdigest()[:16]
        self._pool, self.configuration = pool, configuration
        self.server: str = configuration.host

    def get(self, path: str, **query: Any) -> Json:
        return self.request("GET", path, query=query)

    def find(self, path: str) -> Json | None:
        try:
            return self.get(path)
        except ApiError as error:
            if error.status == 404:
                return None
            raise

    def pages(self, path: str, **query: Any) -> Iterator[Json]:
        token = None
        while True:
            page = self.get(path, limit=PAGE_SIZE, **query, **({"continue": token} if token else {}))
            yield page
            if not (token := page["metadata"].get("continue")):
                return

    def items(self, path: str, **query: Any) -> list[Json]:
        return [item for page in self.pages(path, **query) for item in page.get("items") or ()]

    def create(self, path: str, body: Json, retry: bool = True) -> Json:
        """After a lost reply the retry meets the first attempt's object, so callers must expect 409."""
        return self.request("POST", path, body, guard=self.run.before_write, retry=retry)

    def patch(self, path: str, body: Any, content_type: str = MERGE_PATCH, retry: bool = True) -> Json:
        return self.request("PATCH", path, body, content_type=content_type, guard=self.run.before_write, retry=retry)

    def delete(self, path: str, uid: str | None = None, retry: bool = True) -> None:
        """Done too when the object is gone, or the name now belongs to another than `uid`."""
        options = {"apiVersion": "v1", "kind": "DeleteOptions", "preconditions": {"uid": uid} if uid else {}}
        try:
            self.request("DELETE", path, options, guard=self.run.before_write, retry=retry)
        except ApiError as error:
            if error.status != 404 and not (error.status == 409 and "UID" in error.message):
                raise

    def ask(self, path: str, body: Json) -> Json:
        """A POST that stores nothing, such as an access review."""
        return self.request("POST", path, body)

    def request(
        self,
        method: str,
        path: str,
        body: Any = None,
        query: Json | None = None,
        content_type: str = "application/json",
        guard: Callable[[], None] | None = None,
        retry: bool = True,
    ) -> Json:
        """Without `retry`, a transient failure is the caller's, who can look at the cluster again before acting."""
        send = partial(self._send, method, path, body, query or {}, content_type, _READ_TIMEOUT)
        attempt = partial(self._authenticated, lambda: self._decode(send()), guard or (lambda: None), retry)
        return patiently(self.run, self.patience, attempt, self._outage) if retry else attempt()

    def upgrade(self, path: str, query: Json, handshake: dict[str, str], timeout: float) -> Any:
        """The open response of a request that switches protocol. It starts something, so it is not repeated."""
        send = partial(self._send, "GET", path, None, query, "application/json", timeout, True, handshake)
        return self._authenticated(send, self.run.before_write, may_wait=False)

    def _authenticated(self, send: Callable[[], T], guard: Callable[[], None], may_wait: bool) -> T:
        refreshed = False
        while True:
            guard()
            try:
                if not self._identified:
                    self._identify()
                    guard()  # That may have taken long.
                return send()
            except ApiError as error:
                warming_up = self.run.recovered_at and time.monotonic() < self.run.recovered_at + _WARM_UP
                if error.status == 401 and not refreshed:
                    refreshed = True
                    self.reconnect()
                elif error.status in (401, 403) and warming_up and may_wait:
                    self.run.sleep(1)
                elif error.status == 401:
                    raise InputError(
                        f"{self.server} does not accept the credentials of {self.connection.origin} (401): the token "
                        "or certificate has expired or is wrong. Log in again, or fetch a new kubeconfig."
                    ) from None
                else:
                    raise

    def watch(self, path: str, version: str, opened: Callable[[], None], **query: Any) -> Iterator[Json]:
        """Events until the server ends the stream. Any fault is an ApiError."""
        import urllib3

        if not self._identified:
            self._identify()
        query.update(watch="true", resourceVersion=version, allowWatchBookmarks="true")
        response = self._send("GET", path, None, query, "application/json", _WATCH_SILENCE, stream=True)
        opened()
        unfinished = b""
        try:
            for chunk in response.stream(1 << 16) if response.chunked else iter(response.readline, b""):
                *lines, unfinished = (unfinished + chunk).split(b"\n")
                yield from map(json.loads, filter(None, lines))
        except (urllib3.exceptions.HTTPError, OSError, ValueError) as error:
            raise ApiError(f"a watch of {path}", 0, {"message": network_cause(error)}) from None
        finally:
            response.close()

    def _identify(self) -> None:
        """An address alone proves little: a tunnel's, or a private one, can lead to another cluster tomorrow."""
        query = {"fieldSelector": "metadata.name=kube-system"}
        try:
            response = self._send("GET", "/api/v1/namespaces", None, query, "application/json", _READ_TIMEOUT)
            found = self._decode(response)
        except ApiError as error:
            if error.status not in (403, 404):
                raise
            found = {}
        metadata: Json = next((item["metadata"] for item in found.get("items") or ()), {})
        self.connection.pin.check_cluster(metadata.get("uid", ""), self._authority, self.connection.origin)
        # The oldest release that will do is also the first to give namespaces this label, which spares a request.
        if metadata and "kubernetes.io/metadata.name" not in (metadata.get("labels") or ()):
            self._refuse_if_too_old()
        self._identified = True

    def _refuse_if_too_old(self) -> None:
        answer = self._decode(self._send("GET", "/version", None, {}, "application/json", _READ_TIMEOUT))
        version = one_line(answer.get("gitVersion", ""))
        if () < release(version) < release(OLDEST_KUBERNETES):
            raise InputError(
                f"The cluster at {self.server} runs Kubernetes {version}, and this collection needs "
                f"{OLDEST_KUBERNETES} or later. Upgrade its control plane first."
            )

    def _send(
        self,
        method: str,
        path: str,
        body: Any,
        query: Json,
        content_type: str,
        timeout: float,
        stream: bool = False,
        more_headers: dict[str, str] | None = None,
    ) -> Any:
        import urllib3

        headers = urllib3.response.HTTPHeaderDict(self.connection.headers)
        headers.update({"Accept": "application/json", "Content-Type": content_type, "User-Agent": "bluegreen.nodepool"})
        headers.update(more_headers or {})
        if not stream:
            headers["Accept-Encoding"] = "gzip"
        if authorization := self.authorization():
            headers["Authorization"] = authorization
        try:
            response = self._pool.request(
                method,
                self.server + path + (f"?{urlencode(query, doseq=True)}" if query else ""),
                body=None if body is None else json.dumps(body).encode(),
                headers=headers,
                timeout=urllib3.Timeout(connect=_CONNECT_TIMEOUT, read=timeout),
                retries=False,
                preload_content=not stream,
            )
            refusal = response.data if response.status >= 300 else None
        except (urllib3.exceptions.HTTPError, OSError, ValueError) as error:
            self._identified = False
            raise ApiError(f"{method} {path}", 0, {"message": network_cause(error)}) from None
        finally:
            if method != "GET":
                self.written_at = time.monotonic()
        if response.status < 500 and response.status != 429:
            self.reached = True
            self.run.outage_over()
        if refusal is not None:
            wait = response.headers.get("Retry-After", "")
            raise ApiError(f"{method} {path}", response.status, _status(refusal), float(wait) if wait.isdigit() else 0)
        return response

    def authorization(self) -> str | None:
        with self._mutex:
            configuration = self.configuration
            if configuration.refresh_api_key_hook:
                configuration.refresh_api_key_hook(configuration)
            value = (
                configuration.api_key.get("BearerToken") or configuration.api_key.get("authorization") or ""
            ).strip()
        if value:
            self.run.secrets.update(spellings(value.split(maxsplit=1)[-1]))
        if len(value.split()) > 2 or not (value.isascii() and value.isprintable()):
            raise InputError(
                f"The token of {self.connection.origin} holds a space, a line break or a stray character. "
                "Put it on one line, or fetch it again."
            )
        return value or None

    def _decode(self, response: Any) -> Json:
        try:
            answer = json.loads(response.data)
        except ValueError:
            answer = None
        if not isinstance(answer, dict):
            raise InputError(f"{self.server} does not answer as a Kubernetes API does. Check {self.connection.origin}.")
        return answer

    def _outage(self, error: Exception, attempt: int) -> Outage | None:
        if not (isinstance(error, ApiError) and error.transient):
            return None
        cause = f"{error.status} {error.message}" if error.status else error.message
        if not self.reached and not error.status and (attempt >= _FIRST_CONTACT_ATTEMPTS or "timed out" in cause):
            proxy = proxy_for(self.configuration, self.connection.origin)
            through, way = (f" through the proxy {proxy.url}", "proxy") if proxy else ("", "network or VPN")
            raise InputError(
                f"Cannot reach the Kubernetes API at {self.server}{through}: {cause}. "
                f"Check the address and CA in {self.connection.origin}, and your {way}."
            )
        return Outage("the Kubernetes API", f"{cause}, at {self.server}", error.retry_after)


def _status(data: bytes) -> Json:
    try:
        body = json.loads(data)
    except ValueError:
        body = None
    return body if isinstance(body, dict) else {"message": data[:300].decode(errors="replace")}


def network_cause(error: BaseException) -> str:
    """The innermost reason, without urllib3's object addresses."""
    # An ApiError in the chain is an earlier request's, which was being handled when this one failed.
    while (inner := error.__cause__ or error.__context__) and not isinstance(inner, ApiError):
        error = inner
    return one_line(getattr(error, "strerror", None) or error) or type(error).__name__
