"""Signed or OAuth2 calls to OVHcloud's REST API, with its errors translated."""

from __future__ import annotations

import time
from collections.abc import Callable
from functools import cached_property
from typing import Any

from ..._errors import InputError, MissingLibraryError, NodePoolError
from ..._run import Run
from ..._secrets import spellings
from ..._values import Json, one_line

REQUEST_SECONDS = 45.0
_KEYS, _OAUTH2 = ("application_key", "application_secret", "consumer_key"), ("client_id", "client_secret")
_SECRETS = ("application_secret", "consumer_key", "client_secret")
_IAM_ACTIONS = "publicCloudProject:apiovh:kube/nodepool/*"


class UnansweredError(NodePoolError):
    """The request may or may not have arrived."""


class RefusedError(InputError):
    pass


class Client:
    def __init__(self, settings: Json, run: Run) -> None:
        self.has_answered = False
        self._settings, self._run = settings, run
        self._token, self._renew_at = "", 0.0

    @property
    def uses_oauth2(self) -> bool:
        return "client_id" in self._login

    def call(self, method: str, path: str, body: Json | None = None) -> Any:
        client, grant = self._library, "the keys are current and grant GET and PUT there"
        headers = {}
        if self.uses_oauth2:
            grant, headers = f"an IAM policy allows {_IAM_ACTIONS}", {"Authorization": f"Bearer {self._bearer()}"}
        return self._answer(
            lambda: client.raw_call(method, path, body, need_auth=not headers, headers=headers),
            f"{method} {path}",
            f"Check service_name and kube_id, and that {grant}.",
        )

    def _bearer(self) -> str:
        """The library's own request for it has no timeout, and hides the status of a failure."""
        import requests
        from ovh.client import OAUTH2_TOKEN_URLS

        if time.monotonic() >= self._renew_at:
            url, form = OAUTH2_TOKEN_URLS[self._login["endpoint"]], {"grant_type": "client_credentials", "scope": "all"}
            login = (self._login["client_id"], self._login["client_secret"])
            answer = self._answer(
                lambda: requests.post(url, form, auth=login, timeout=REQUEST_SECONDS),
                "the OAuth2 sign-in",
                "Check client_id, client_secret and endpoint.",
            )
            self._token, self._renew_at = answer["access_token"], time.monotonic() + answer["expires_in"] / 2
            self._run.secrets.add(self._token)
        return self._token

    def _answer(self, send: Callable[[], Any], what: str, remedy: str) -> Any:
        import requests
        from ovh.exceptions import APIError, InvalidKey

        try:
            response = send()
            self.has_answered = True
            if response.status_code >= 500 or response.status_code == 429:
                raise UnansweredError(f"OVHcloud answers {what} with {response.status_code}")
            answer = response.json() if response.content else None
        except InvalidKey as error:  # One of the three is missing.
            raise InputError(f"Cannot use OVHcloud's API: {one_line(error)}. Correct the keys.") from None
        except (requests.RequestException, APIError) as error:  # Before it signs, the library asks for the time.
            status = getattr(getattr(error, "response", None), "status_code", 0)
            self.has_answered |= status >= 500 or status == 429 or isinstance(error, requests.ReadTimeout)
            detail = one_line(error.args[-1] if error.args else error, 300).rstrip(".")
            raise UnansweredError(f"OVHcloud's API is not answering ({detail}). Check endpoint.") from None
        if not response.ok:
            said = isinstance(answer, dict) and (answer.get("message") or answer.get("error"))
            detail = one_line(said or response.status_code, 300).rstrip(".")
            raise RefusedError(f"OVHcloud's API refused {what}: {detail}. {remedy}")
        return answer

    @cached_property
    def _login(self) -> dict[str, str]:
        """The variables and ovh.conf may complete the kind of login that the settings begin, and add no other."""
        try:
            from ovh.config import ConfigurationManager
        except ImportError:
            raise MissingLibraryError("ovh") from None
        try:
            ambient = ConfigurationManager()
        except Exception:  # Its line must not be quoted.
            raise InputError("Cannot use OVHcloud's API: ovh.conf cannot be read. Correct it.") from None
        endpoint = self._settings.get("endpoint") or ambient.get("default", "endpoint")
        begun = [key for kind in (_KEYS, _OAUTH2) if any(map(self._settings.get, kind)) for key in kind]
        login = {key: self._settings.get(key) or ambient.get(endpoint, key) for key in begun or (*_KEYS, *_OAUTH2)}
        self._run.secrets.update(*(spellings(login[key]) for key in _SECRETS if login.get(key)))
        return {"endpoint": endpoint, **{key: value for key, value in login.items() if value}}

    @cached_property
    def _library(self) -> Any:
        login = self._login
        from unittest.mock import patch

        import ovh

        if (endpoint := login["endpoint"] or "").startswith("https://"):  # The library knows endpoints only by name.
            ovh.client.ENDPOINTS[endpoint] = endpoint.rstrip("/")
        try:
            # It has no switch against adding another kind of login from the environment, which it then refuses.
            with patch.object(ovh.config.ConfigurationManager, "get", return_value=None):
                return ovh.Client(timeout=REQUEST_SECONDS, **login)
        except ovh.exceptions.InvalidRegion:
            raise InputError("ovh needs an endpoint for its API. Set ovh-eu, ovh-ca, ovh-us or an https URL.") from None
        except ovh.exceptions.APIError as error:
            raise InputError(f"Cannot use OVHcloud's API: {one_line(error)}. Correct the keys.") from None
