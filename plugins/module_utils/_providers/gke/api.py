"""Calls to GKE and Compute Engine. Answers leave here as plain maps, and failures as `NodePoolError`."""

from __future__ import annotations

import contextlib
import json
import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, TypeVar

from ..._errors import InputError, MissingLibraryError, NodePoolError
from ..._kube.client import network_cause
from ..._retry import Outage, patiently
from ..._run import Run
from ..._values import Json, one_line
from .credentials import auth_kind, load_credentials

T = TypeVar("T")

_GKE = "https://container.googleapis.com"
_COMPUTE = "https://compute.googleapis.com"
_TIMEOUT = 45.0
_FIRST_CONTACT_ATTEMPTS = 3
# The ErrorInfo is sometimes absent, and the wording has changed over the years.
_BUSY = re.compile(r"running incompatible operation|Please wait and try again")
_REMEDIES = {
    401: "Log in again, or use other credentials.",
    403: "Grant the IAM permissions of docs/providers/gke.md, or use other credentials.",
}


class GoogleError(NodePoolError):
    """A refusal; `status` is 0 when there was no answer."""

    def __init__(self, action: str, status: int, error: Json) -> None:
        self.status = status
        self.message = one_line(error.get("message", "")).rstrip(".")
        notes = [*(error.get("details") or ()), *(error.get("errors") or ())]
        reasons = {note.get("reason") for note in notes if isinstance(note, dict)}
        throttled = status == 429 or bool(reasons & {"rateLimitExceeded", "RATE_LIMIT_EXCEEDED"})
        occupied = reasons & {"CLUSTER_ALREADY_HAS_OPERATION", "resourceNotReady"} or _BUSY.search(self.message)
        self.busy = throttled or bool(occupied)
        self.maybe_busy = error.get("status") == "FAILED_PRECONDITION"
        """So GKE answers when it is busy, in whatever words, but also when it will never do it."""
        self.unanswered = status == 0 or status >= 500
        """The request may have been carried out, or not."""
        remedy = _REMEDIES.get(status, "Correct that, and run again.")
        if "quota" in self.message.lower():
            remedy = "Raise the quota, or choose fewer or smaller nodes: during a migration both pools count."
        super().__init__(f"Google refused to {action} ({status}): {self.message}. {remedy}")


class GoogleApi:
    patience = 1200.0
    """The seconds of failed reads to ride out, once Google has answered at all."""

    def __init__(self, settings: Json, run: Run) -> None:
        project, location, cluster = (_identifier(settings, key) for key in ("project", "location", "cluster"))
        self.run = run
        self.project, self.location, self.cluster_name = project, location, cluster
        self.location_path = f"projects/{project}/locations/{location}"
        self.cluster_path = f"{self.location_path}/clusters/{cluster}"
        self._gke_root = _root(settings.get("api_endpoint") or _GKE)
        self._compute_root = _root(settings.get("compute_endpoint") or _COMPUTE)
        try:
            from google.auth.transport.requests import AuthorizedSession
            from google.cloud.container_v1 import ClusterManagerClient
            from google.cloud.container_v1.services.cluster_manager.transports import ClusterManagerRestTransport
        except ImportError:
            raise MissingLibraryError("google-cloud-container") from None
        self.token_is_fixed = auth_kind(settings) == "accesstoken"
        self._credentials = load_credentials(settings, run.secrets)
        # A transport of our own keeps the SDK from swapping in self-signed tokens, so that one token serves all.
        transport = ClusterManagerRestTransport(host=self._gke_root, credentials=self._credentials)
        self._client = ClusterManagerClient(transport=transport)
        self._session = AuthorizedSession(self._credentials)
        self._reached = False

    def pool_path(self, name: str) -> str:
        return f"{self.cluster_path}/nodePools/{name}"

    def cluster(self) -> Json:
        try:
            return self._read(f"show cluster {self.cluster_name}", "get_cluster", name=self.cluster_path)
        except GoogleError as error:
            if error.status != 404:
                raise
            raise InputError(
                f"GKE has no cluster {self.cluster_path}: {error.message}. Check project, location and cluster of gke; "
                "location is a zonal cluster's zone, or a regional cluster's region."
            ) from None

    def node_versions(self) -> list[str]:
        config = self._read("list GKE's versions", "get_server_config", name=self.location_path)
        in_channels = (version for item in config.get("channels", ()) for version in item.get("valid_versions", ()))
        return [*config.get("valid_node_versions", ()), *in_channels]

    def raw_pool(self, name: str) -> Json:
        """As GKE sends it, with the fields that the SDK would drop."""
        return self._get(f"show pool {name}", f"{self._gke_root}/v1/{self.pool_path(name)}")

    def operations(self) -> list[Json]:
        """Those of every cluster in the location."""
        path = f"{self.location_path}/operations"
        try:
            listing = self._read("list operations", "list_operations", parent=self.location_path)
            return list(listing.get("operations", ()))
        except _UnreadableError:
            listing = self._get("list operations", f"{self._gke_root}/v1/{path}")
            return [_without_details(raw) for raw in listing.get("operations", ())]

    def operation(self, name: str) -> Json:
        path = f"{self.location_path}/operations/{name}"
        try:
            return self._read(f"show {name}", "get_operation", name=path)
        except _UnreadableError:
            return _without_details(self._get(f"show {name}", f"{self._gke_root}/v1/{path}"))

    def write(self, action: str, method: str, request: Json) -> Json:
        """One attempt, since only the caller can tell whether another is safe. Gives the operation."""
        self.token()
        self.run.before_write()
        with self._translated(action):
            return self._call(method, request)

    def compute_get(self, action: str, path: str, **query: Any) -> Json:
        return self._get(action, f"{self._compute_root}/compute/v1/{path}", **query)

    def compute_list(self, action: str, path: str, key: str = "items", verb: str = "GET") -> Iterator[Json]:
        url = f"{self._compute_root}/compute/v1/{path}"
        query: Json = {}
        while True:
            page = self._patiently(action, partial(self._request, verb, url, None, query))
            yield from page.get(key, ())
            if not page.get("nextPageToken"):
                return
            query = {"pageToken": page["nextPageToken"]}

    def compute_write(self, action: str, path: str, body: Json | None = None, **query: Any) -> Json:
        self.token()
        self.run.before_write()
        with self._translated(action):
            return self._request("POST", f"{self._compute_root}/compute/v1/{path}", body, query)

    def token(self, renew: bool = False) -> str:
        """An access token with some minutes left."""
        from google.auth.transport.requests import Request

        if (renew or not self._credentials.valid) and not self.token_is_fixed:
            self._patiently("issue an access token", lambda: self._credentials.refresh(Request()))
        return str(self._credentials.token)

    def _read(self, action: str, method: str, **request: str) -> Json:
        answer = self._patiently(action, lambda: self._call(method, request))
        self._reached = True
        return answer

    def _get(self, action: str, url: str, **query: Any) -> Json:
        return self._patiently(action, lambda: self._request("GET", url, None, query))

    def _call(self, method: str, request: Json) -> Json:
        from google.cloud import container_v1
        from google.protobuf.json_format import MessageToDict

        kind = getattr(container_v1, f"{method.title().replace('_', '')}Request")
        # The SDK's own retry would repeat a deletion without a new look at the nodes.
        answer = getattr(self._client, method)(kind.from_json(json.dumps(request)), retry=None, timeout=_TIMEOUT)
        return dict(MessageToDict(type(answer).pb(answer), preserving_proto_field_name=True))

    def _request(self, verb: str, url: str, body: Json | None, query: Json) -> Json:
        from google.api_core.exceptions import from_http_response

        response = self._session.request(verb, url, json=body, params=query, timeout=_TIMEOUT)
        if response.status_code >= 400:
            raise from_http_response(response)
        return dict(response.json())

    def _patiently(self, action: str, call: Callable[[], T]) -> T:
        return patiently(self.run, self.patience, self._translated(action)(call), partial(self._outage, action))

    def _outage(self, action: str, error: Exception, attempt: int) -> Outage | None:
        if not (isinstance(error, GoogleError) and (error.unanswered or error.busy)):
            return None
        if not (self._reached or error.status) and attempt >= _FIRST_CONTACT_ATTEMPTS:
            raise InputError(
                f"Cannot reach Google to {action}: {error.message}. Check your network or proxy, api_endpoint of gke "
                f"({self._gke_root}) and the token_uri of your key."
            )
        return Outage("Google", f"asked to {action}: {error.message}")

    @contextlib.contextmanager
    def _translated(self, action: str) -> Iterator[None]:
        import requests
        from google.api_core.exceptions import GoogleAPICallError
        from google.auth.exceptions import GoogleAuthError, TransportError
        from google.protobuf.json_format import ParseError

        try:
            yield
        except GoogleAPICallError as error:
            raise GoogleError(action, error.response.status_code, _envelope(error.response)) from None
        except (ParseError, requests.JSONDecodeError):
            raise _UnreadableError(
                f"Asked to {action}, the server did not answer as Google's APIs do. "
                "Check api_endpoint and compute_endpoint of gke, and your proxy."
            ) from None
        except (requests.RequestException, TransportError) as error:
            raise GoogleError(action, 0, {"message": network_cause(error)}) from None
        except GoogleAuthError as error:
            if error.retryable:
                raise GoogleError(action, 503, {"message": "its token service is failing"}) from None
            if self.token_is_fixed:
                raise InputError(
                    "Google does not accept access_token: it is wrong, or its hour is over. Supply a new one, or use "
                    "a service account or Application Default Credentials, which refresh."
                ) from None
            raise InputError(
                f"Google does not accept the credentials: {one_line(error.args[0], 300).rstrip('.')}. "
                "Log in again, or supply a current key."
            ) from None
        finally:
            if self._credentials.token:
                self.run.secrets.add(self._credentials.token)


class _UnreadableError(InputError):
    """The SDK cannot parse the answer."""


def _without_details(raw: Json) -> Json:
    """The SDK gives up on an error detail of a type that it does not know."""
    from google.cloud.container_v1 import Operation
    from google.protobuf.json_format import MessageToDict

    raw.get("error", {}).pop("details", None)
    operation = Operation.from_json(json.dumps(raw), ignore_unknown_fields=True)
    return dict(MessageToDict(Operation.pb(operation), preserving_proto_field_name=True))


def _envelope(response: Any) -> Json:
    """The SDK's exception classes follow the HTTP status alone, so the cause is read from the body."""
    try:
        return dict(response.json()["error"])
    except (ValueError, KeyError, TypeError):
        return {"message": response.reason}


def _root(endpoint: str) -> str:
    return endpoint.rstrip("/") if "://" in endpoint else f"https://{endpoint.rstrip('/')}"


def _identifier(settings: Json, key: str) -> str:
    value = str(settings.get(key) or "").strip()
    if not value:
        raise InputError(
            f"The gke provider needs {key}. Write nodepool_gke: {{project: ID, location: ZONE_OR_REGION, "
            "cluster: NAME}; for a module, the option is gke."
        )
    if not re.fullmatch(r"[a-z0-9][-a-z0-9.:]*", value):
        raise InputError(f"{key} of gke is {value!r}. Give the bare name, in lower-case letters, digits and hyphens.")
    return value
