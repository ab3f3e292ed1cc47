"""The one list of what is secret among the options, and the forms in which each may be shown."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Callable, Iterable, Mapping
from functools import cache, partial, reduce
from typing import Any
from urllib.parse import unquote

from ._files import is_path
from ._values import Json, as_text, one_line, values_under

MASK = "********"
CREDENTIAL_NAME = re.compile("(pass(word|wd|code|phrase)?|secret|token|[-_]key|client-key-data)$", re.IGNORECASE)
# Ansible masks a text wherever it occurs, so a short one that may be an ordinary word would spoil results.
_SHORTEST_PIECE = 8
_SHORTEST_UNNAMED = 24
_USER_INFO = re.compile(r"^(\s*\w+://)?([^/?]*|[^/?:]*:(?!\d+(?:[/?]|$)).*)@", re.DOTALL)
_SEAL = re.compile("hidden:[0-9a-f]{16}")

Hide = Callable[..., Any]
"""Gives what may be shown of a value, and adds to the set `found` the texts to mask wherever they turn up."""


def spellings(secret: object) -> set[str]:
    """Also as an error quotes it, and in the pieces of a wrapped line."""
    text = str(secret).strip()
    pieces = (piece for piece in text.split() if len(piece) >= _SHORTEST_PIECE and not piece.endswith(":"))
    return {text, repr(text)[1:-1], one_line(text, len(text)), *pieces} - {""}


def credentials_in(value: object) -> set[str]:
    """In a kubeconfig, a cloud's entry or an environment: what stands under a credential's name."""
    found = values_under(value, lambda key: bool(CREDENTIAL_NAME.search(key)) and key != "client-key")
    return set().union(*map(spellings, found))


def _whole(value: Any, found: set[str]) -> Any:
    found.update(credentials_in(value) if isinstance(value, dict) else spellings(value))
    return MASK


def _document(value: Any, found: set[str]) -> Any:
    """Its parser finds the credentials in it; its other words are ordinary ones."""
    found.update(credentials_in(value))
    if isinstance(value, str) and len(value) >= _SHORTEST_UNNAMED:
        found.update((value.strip(), repr(value.strip())[1:-1]))
    return MASK


def _unless_path(value: Any, found: set[str]) -> Any:
    return value if is_path(value) else _document(value, found)


def _unless_name(value: Any, found: set[str]) -> Any:
    return value if isinstance(value, str) and re.fullmatch(r"[^:={}\n]*", value) else _document(value, found)


def _url(value: Any, found: set[str]) -> Any:
    text = str(value)
    if login := _USER_INFO.match(text):
        user, _sep, password = login[2].partition(":")
        if secret := password or (len(user) >= _SHORTEST_PIECE and user):
            found.update(spellings(secret), spellings(unquote(secret)))
        text = f"{login[1] or ''}{MASK}@{text[login.end() :]}"
    address, _sep, query = text.partition("?")
    for name, _sep, item in (pair.partition("=") for pair in query.split("&")):
        is_named = re.search("(?i)auth|key|pass|sec|sig|tok", name)
        if len(item or name) >= (_SHORTEST_PIECE if is_named else _SHORTEST_UNNAMED):
            found.update(spellings(item or name), spellings(unquote(item or name)))
    return f"{address}?{MASK}" if query else text


def _values(value: Any, found: set[str]) -> Any:
    """A map whose keys may be shown."""
    if not isinstance(value, Mapping):
        return _document(value, found)
    for key, item in value.items():
        if "://" in str(item):
            _url(item, found)
        elif re.search("(?i)secret|token|passw|_key$", str(key)) and len(str(item)) >= _SHORTEST_PIECE:
            found.update(spellings(item))
    return dict.fromkeys(value, MASK)


def _openstack(prefix: str) -> dict[str, Hide]:
    logins = (f"{prefix}.auth.{name}" for name in ("password", "application_credential_secret", "token"))
    return {
        **dict.fromkeys(logins, _whole),
        f"{prefix}.cloud": _unless_name,
        f"{prefix}.auth.auth_url": _url,
        f"{prefix}.client_key": _unless_path,
    }


_PLACES = ("", "migration.")
"""A module that joins a migration has that one's options too."""
SEALED = tuple(f"{spec}.config.metadata" for spec in ("spec", "green_spec", "pools.*.spec", "request.spec"))
"""Secrets that are part of a pool's design. The work sees only their digests."""

SECRETS: dict[str, Hide] = {
    **dict.fromkeys(("api_key", "gke.access_token"), _whole),
    **{f"eks.{key}": _whole for key in ("access_key", "secret_key", "session_token")},
    **{f"ovh.{key}": _whole for key in ("application_key", "application_secret", "consumer_key", "client_secret")},
    **dict.fromkeys(("kubeconfig_content", "gke.service_account_contents", "notify.*.url"), _document),
    **dict.fromkeys(("kubeconfig", "client_key", "key_file"), _unless_path),
    **dict.fromkeys(("gdc.admin_kubeconfig", "gke.service_account_file"), _unless_path),
    "cluster_api.management_kubeconfig": _unless_path,
    **dict.fromkeys(("host", "proxy", "gates.*.url", "kops.state", "ovh.endpoint"), _url),
    **dict.fromkeys(("gke.api_endpoint", "gke.compute_endpoint", "eks.endpoint_url"), _url),
    **dict.fromkeys(("gates.*.headers", "kops.environment", *SEALED), _values),
    **_openstack("magnum"),
    **_openstack("ovh.openstack"),
}


def hidden(options: Json, found: set[str]) -> Json:
    """The options as they may be shown or logged."""
    for path, hide in ((place + path, hide) for place in _PLACES for path, hide in SECRETS.items()):
        # Where text stands in place of a map, a secret may be anywhere in it.
        options = _replaced(options, path.split("."), partial(hide, found=found), partial(_document, found=found))
    return options


def masked(value: Any, secrets: Iterable[str]) -> Any:
    """In each text of a result. From 2.22, ansible-core masks only the options that are secret as a whole."""
    longest_first = sorted(filter(None, secrets), key=len, reverse=True)  # One secret may hold another.

    def mask(part: Any) -> Any:
        if isinstance(part, str):
            return reduce(lambda text, secret: text.replace(secret, MASK), longest_first, part)
        if isinstance(part, Mapping):
            return {key: mask(item) for key, item in part.items()}
        return list(map(mask, part)) if isinstance(part, list | tuple | set | frozenset) else part

    return mask(value)


def seal(values: Any, originals: dict[str, str]) -> Any:
    """A map with a digest for each value, so that it can be compared and stored. `originals` learns the values."""
    if not isinstance(values, Mapping):
        return MASK
    result: Json = {}
    for key, value in values.items():
        if isinstance(value, list | Mapping):
            result[key] = []  # Still the wrong type, for the provider to say so.
        elif value is None or is_sealed(value) or as_text(value).lower() in ("", "true", "false"):
            result[key] = value
        else:
            result[key] = _digest(str(key), str(value))
            originals[result[key]] = str(value)
    return result


def is_sealed(value: object) -> bool:
    return isinstance(value, str) and bool(_SEAL.fullmatch(value))


def unseal(values: Any, originals: Mapping[str, str]) -> Any:
    """A digest whose value is not known stays."""
    return {key: originals.get(value, value) if is_sealed(value) else value for key, value in values.items()}


def sealed(options: Json, originals: dict[str, str]) -> Json:
    return _with_designs(options, lambda values: seal(values, originals))


def unsealed(options: Json, originals: Mapping[str, str]) -> Json:
    return _with_designs(options, lambda values: unseal(values, originals))


def _with_designs(options: Json, change: Callable[[Any], Any]) -> Json:
    for path in (place + path for place in _PLACES for path in SEALED):
        options = _replaced(options, path.split("."), change, lambda value: value)
    return options


@cache
def _digest(key: str, value: str) -> str:
    return "hidden:" + hashlib.pbkdf2_hmac("sha256", value.encode(), key.encode(), 20_000, 8).hex()


def _replaced(value: Any, path: list[str], change: Callable[[Any], Any], misshapen: Callable[[Any], Any]) -> Any:
    if not value or value == MASK:
        return value
    if not path:
        return change(value)
    if path[0] == "*":
        if isinstance(value, list):
            return [_replaced(item, path[1:], change, misshapen) for item in value]
    elif isinstance(value, Mapping):
        if path[0] not in value:
            return value
        return {**value, path[0]: _replaced(value[path[0]], path[1:], change, misshapen)}
    return misshapen(value)
