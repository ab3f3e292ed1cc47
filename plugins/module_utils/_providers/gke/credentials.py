"""Google credentials, from the options and environment variables that the `google.cloud` collection takes."""

from __future__ import annotations

import json
from typing import Any

from ..._errors import InputError
from ..._files import read_file
from ..._values import Json, parse_choice

AUTH_KINDS = ("application", "serviceaccount", "machineaccount", "accesstoken")
MAX_KEY_BYTES = 64 * 1024
_CLOUD_SCOPE = "https://www.googleapis.com/auth/cloud-platform"
# Without it, RBAC sees the account's number instead of its address.
_EMAIL_SCOPE = "https://www.googleapis.com/auth/userinfo.email"


def auth_kind(settings: Json) -> str:
    if settings.get("auth_kind"):
        return parse_choice(settings["auth_kind"], AUTH_KINDS, "auth_kind of gke")
    if settings.get("service_account_file") or settings.get("service_account_contents"):
        return "serviceaccount"
    return "accesstoken" if settings.get("access_token") else "application"


def load_credentials(settings: Json, secrets: set[str]) -> Any:
    kind = auth_kind(settings)
    scopes = list(dict.fromkeys([*(settings.get("scopes") or [_CLOUD_SCOPE]), _EMAIL_SCOPE]))
    if kind == "serviceaccount":
        return _service_account(settings, scopes, secrets)
    if kind == "application":
        return _application_default(scopes)
    if kind == "machineaccount":
        from google.auth.compute_engine import Credentials as MachineCredentials

        return MachineCredentials(settings.get("service_account_email") or "default")
    from google.oauth2.credentials import Credentials

    token = (settings.get("access_token") or "").strip()
    if not token or not token.isascii() or not token.isprintable():
        raise InputError("auth_kind is accesstoken, so set access_token of gke, or GCP_ACCESS_TOKEN, to one token.")
    secrets.add(token)
    return Credentials(token)


def _service_account(settings: Json, scopes: list[str], secrets: set[str]) -> Any:
    from google.oauth2.service_account import Credentials

    path, text = settings.get("service_account_file"), settings.get("service_account_contents")
    if not path and not text:
        raise InputError("auth_kind is serviceaccount, so set service_account_file or service_account_contents of gke.")
    origin = f"The service account key {path}" if path else "service_account_contents"
    if isinstance(text, dict):
        text = json.dumps(text)
    data = read_file(path, "service account key") if path else str(text).encode()
    if len(data) > MAX_KEY_BYTES:
        raise InputError(f"{origin} is past the limit of {MAX_KEY_BYTES >> 10} KiB. Is it the right file?")
    try:
        key = json.loads(data)
        credentials = Credentials.from_service_account_info(key, scopes=scopes)
    except Exception:  # The key parsers raise all sorts, and their texts may quote the key.
        raise InputError(
            f"{origin} is not a JSON key with client_email, token_uri and a readable private_key. "
            "Download the key again; for other kinds of credential file, set auth_kind: application."
        ) from None
    secrets.add(key["private_key"])
    return credentials


def _application_default(scopes: list[str]) -> Any:
    import google.auth

    try:
        return google.auth.default(scopes=scopes)[0]
    except (google.auth.exceptions.GoogleAuthError, ValueError, AttributeError, OSError, RecursionError):
        raise InputError(
            "Found no usable Application Default Credentials. Run `gcloud auth application-default login`, check the "
            "file that GOOGLE_APPLICATION_CREDENTIALS names, or set service_account_file of gke."
        ) from None
