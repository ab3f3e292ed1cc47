"""Calls to AWS. Answers leave here as plain maps, and failures as `NodePoolError`."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any, TypeVar

from ..._errors import InputError, MissingLibraryError, NodePoolError
from ..._kube.client import network_cause
from ..._retry import Outage, patiently
from ..._run import Run
from ..._values import Json, one_line

T = TypeVar("T")

_FIRST_CONTACT_ATTEMPTS = 3
_DENIED = ("AccessDenied", "AccessDeniedException", "UnauthorizedOperation")
_THROTTLED = re.compile("Throttl|TooManyRequests|^RequestLimitExceeded")
_BUSY = (
    "ResourceInUseException",
    "ScalingActivityInProgress",
    "ResourceContention",
    "InvalidLaunchTemplateName.AlreadyExistsException",  # A read does not show it yet.
)
_BAD_LOGIN = re.compile("Expired|Signature|UnrecognizedClient|InvalidClientTokenId|AuthFailure")
_SIGN_IN = "Set profile, or access_key and secret_key, of eks; or give AWS's usual variables."


class AwsError(NodePoolError):
    """A refusal; `status` is 0 when there was no answer."""

    def __init__(self, action: str, status: int, code: str, message: object) -> None:
        self.action, self.code, self.message = action, code, one_line(message).rstrip(".")
        self.denied = code in _DENIED
        self.missing = "NotFound" in code or code.startswith("NoSuch")
        self.busy = code in _BUSY
        self.passing = status == 0 or status >= 500 or bool(_THROTTLED.search(code))
        """A write may have been carried out, or not."""
        remedy = "Correct that, and run again."
        if self.denied:
            remedy = "Grant the IAM policy of docs/providers/eks.md, or use other credentials."
        elif _BAD_LOGIN.search(code):
            remedy = "Log in again, or use other credentials."
        elif "LimitExceeded" in code:
            remedy = "Raise that quota: during a migration both pools count."
        super().__init__(f"AWS refused {action} ({code}): {self.message}. {remedy}")


class Aws:
    def __init__(self, settings: Json, run: Run, patience: float) -> None:
        self.run, self.patience = run, patience
        self.cluster_name = str(settings.get("cluster") or "").strip()
        if not re.fullmatch(r"[0-9A-Za-z][-\w]{0,99}", self.cluster_name, re.ASCII):
            given = f"is {self.cluster_name!r}" if self.cluster_name else "is not set"
            raise InputError(f"cluster of eks {given}. Set it to a name that `aws eks list-clusters` shows.")
        self._endpoint = settings.get("endpoint_url") or None
        self._clients: dict[str, Any] = {}
        self._reached = False
        self._session = self._translated("to sign in", lambda: _session(settings))
        self.region: str = self._session.region_name
        if not self.region:
            raise InputError("region of eks is not set, nor is AWS_REGION or a profile's. Set it, as in eu-west-1.")
        self._patiently("to sign in", self._hide_credentials)

    def client(self, service: str) -> Any:
        """Each on its first use, since a service's description is slow to load."""
        from botocore.config import Config

        if service not in self._clients:
            # The SDK would repeat a write whose reply was lost, with no look and no check of the lock.
            config = Config(retries={"total_max_attempts": 1}, connect_timeout=15, read_timeout=45)
            try:
                self._clients[service] = self._session.client(service, endpoint_url=self._endpoint, config=config)
            except ValueError as error:
                raise InputError(f"Check region and endpoint_url of eks: {one_line(error)}") from None
        return self._clients[service]

    def cluster(self) -> Json:
        try:
            return dict(self.read("eks", "describe_cluster", name=self.cluster_name)["cluster"])
        except AwsError as error:
            if not error.missing:
                raise
            raise InputError(
                f"EKS has no cluster {self.cluster_name} in {self.region} for these credentials. "
                "Check cluster and region of eks, and the account."
            ) from None

    def read(self, service: str, method: str, **request: Any) -> Json:
        """With every page, if there are several."""

        def call() -> Json:
            client = self.client(service)
            if client.can_paginate(method):
                return dict(client.get_paginator(method).paginate(**request).build_full_result())
            return dict(getattr(client, method)(**request))

        return self._patiently(_action(service, method), call)

    def find(self, service: str, method: str, **request: Any) -> Json | None:
        try:
            return self.read(service, method, **request)
        except AwsError as error:
            if error.missing:
                return None
            raise

    def write(self, service: str, method: str, **request: Any) -> Json:
        """One attempt."""
        self.run.before_write()
        return self._translated(_action(service, method), lambda: getattr(self.client(service), method)(**request))

    def signed(self, sign: Callable[[], T]) -> T:
        """For a signature that is made offline, though credentials may have to be renewed for it."""
        return self._patiently("to sign in", sign)

    def _hide_credentials(self) -> None:
        credentials = self._session.get_credentials()
        if credentials is None:
            raise InputError(f"No AWS credentials were found. {_SIGN_IN}")
        frozen = credentials.get_frozen_credentials()
        self.run.secrets.update(filter(None, (frozen.secret_key, frozen.token)))

    def _patiently(self, action: str, call: Callable[[], T]) -> T:
        def judge(error: Exception, attempt: int) -> Outage | None:
            if not (isinstance(error, AwsError) and error.passing):
                return None
            if not self._reached and attempt >= _FIRST_CONTACT_ATTEMPTS:
                raise InputError(
                    f"Cannot reach AWS: {error.message}. Check the network, and region and endpoint_url of eks."
                )
            return Outage("AWS", f"{action}: {error.message}")

        return patiently(self.run, self.patience, lambda: self._translated(action, call), judge)

    def _translated(self, action: str, call: Callable[[], T]) -> T:
        try:
            from botocore import exceptions
            from botocore.parsers import ResponseParserError
        except ImportError:
            raise MissingLibraryError("boto3") from None
        try:
            answer = call()
        except exceptions.ClientError as error:
            self._reached = True
            said, status = error.response.get("Error", {}), error.response["ResponseMetadata"].get("HTTPStatusCode", 0)
            raise AwsError(action, status, str(said.get("Code") or status), said.get("Message") or "") from None
        except (exceptions.ConnectionError, exceptions.HTTPClientError, ResponseParserError) as error:
            raise AwsError(action, 0, "no answer", network_cause(error)) from None
        except exceptions.ParamValidationError as error:
            raise InputError(f"boto3 will not send {action}. {one_line(error)}. Correct the spec.") from None
        except exceptions.BotoCoreError as error:
            raise InputError(f"Cannot use AWS: {one_line(error).rstrip('.')}. {_SIGN_IN}") from None
        self._reached |= bool(self._clients)
        return answer


def _action(service: str, method: str) -> str:
    return f"{service}:{method.title().replace('_', '')}"


def _session(settings: Json) -> Any:
    keys = {name: (settings.get(name) or "").strip() or None for name in ("access_key", "secret_key", "session_token")}
    if any(keys.values()) and (settings.get("profile") or not (keys["access_key"] and keys["secret_key"])):
        raise InputError("In eks, give either profile, or both access_key and secret_key.")
    try:
        import boto3
    except ImportError:
        raise MissingLibraryError("boto3") from None
    region, profile = ((settings.get(name) or "").strip() or None for name in ("region", "profile"))
    return boto3.Session(*keys.values(), region_name=region, profile_name=profile)
