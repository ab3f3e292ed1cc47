"""Finds the cluster and its credentials: options first, then kubeconfig files, and never the job's own cluster."""

from __future__ import annotations

import copy
import hashlib
import logging
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote

from .._errors import InputError, MissingLibraryError
from .._files import is_path, parse_yaml, read_file
from .._pin import Pin
from .._secrets import credentials_in, hidden
from .._values import Json, one_line, suggestion, to_json

_SECTIONS = {"clusters": "cluster", "users": "user", "contexts": "context"}
_PATH_KEYS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")
_CONFIGURATION_FIELDS = {
    "ca_cert": "ssl_ca_cert",
    "client_cert": "cert_file",
    "client_key": "key_file",
    "validate_certs": "verify_ssl",
    "proxy": "proxy",
    "no_proxy": "no_proxy",
}
_IMPERSONATION = {"as": str, "as-uid": str, "as-groups": list, "as-user-extra": dict}
# The library renews a token at each request of its last five minutes, which for some is their whole life.
_RENEWAL_SECONDS = 30.0
DEFAULT_KUBECONFIG = "~/.kube/config"


@dataclass
class Connection:
    load: Callable[[], Any]
    """Makes a `kubernetes.client.Configuration`; called again when the server refuses the credentials."""
    origin: str
    """Where the settings came from, for messages."""
    acts_as: Json = field(default_factory=dict)
    """Whom to impersonate, under a kubeconfig's keys. Known once loaded."""
    key: str = ""
    """The same in every task that names its cluster in the same way."""
    pin: Pin = field(default_factory=Pin)
    current_context: str = ""
    """The kubeconfig's own choice, if the user named no context."""

    @property
    def headers(self) -> list[tuple[str, str]]:
        """Those that every request carries."""
        acts_as = self.acts_as
        headers = [
            (f"Impersonate-{name}", acts_as[key]) for name, key in (("User", "as"), ("Uid", "as-uid")) if key in acts_as
        ]
        headers += [("Impersonate-Group", group) for group in acts_as.get("as-groups", ())]
        for key, values in acts_as.get("as-user-extra", {}).items():
            headers += [(f"Impersonate-Extra-{quote(str(key), safe='')}", value) for value in values]
        # The server reads UTF-8, and Python writes headers as Latin-1.
        return [(name, value.encode().decode("latin-1")) for name, value in headers]


def names_a_cluster(options: Json) -> bool:
    """Whether the user said which cluster to use, rather than leaving it to the usual file."""
    return any(map(options.get, ("kubeconfig", "kubeconfig_content", "context", "host"))) or bool(
        os.getenv("KUBECONFIG")
    )


def new_configuration() -> Any:
    try:
        from kubernetes.client import Configuration
    except ImportError:
        raise MissingLibraryError("kubernetes") from None
    configuration = Configuration()
    configuration.proxy = configuration.no_proxy = None  # `transport` reads the environment, by kubectl's rules.
    return configuration


def set_bearer_token(configuration: Any, token: str) -> None:
    # Releases of the library disagree on the key.
    configuration.api_key = dict.fromkeys(("BearerToken", "authorization"), f"Bearer {token}")


def connection_from(options: Json, secrets: set[str], temp_dir: str | None = None) -> Connection:
    """`options` are those of the connection doc fragment. Credentials met on the way are added to `secrets`."""
    host, context = options.get("host"), options.get("context")
    kubeconfig = options.get("kubeconfig_content") or options.get("kubeconfig")
    if host and (context or kubeconfig):
        raise InputError(
            f"Both a server address ({host}, from host or K8S_AUTH_HOST) and a kubeconfig or context are set, so it is "
            "unclear which cluster is meant. Keep one: for a fleet, use a kubeconfig credential with a context a host."
        )
    source = kubeconfig or os.getenv("KUBECONFIG") or DEFAULT_KUBECONFIG

    def load() -> Any:
        configuration, user = new_configuration(), {}
        if host:
            configuration.host = host.rstrip("/") if "://" in host else f"https://{host.rstrip('/')}"
        else:
            config, pin = read_kubeconfig(source, secrets), connection.pin
            connection.current_context = "" if context else str(config["current-context"] or "")
            name = pin.context or context or connection.current_context
            user = _load_kubeconfig(configuration, config, name, origin, temp_dir)
            pin.context = name
        connection.acts_as = _impersonation(user, options, origin)
        for option, attribute in _CONFIGURATION_FIELDS.items():
            if options.get(option) is not None:
                setattr(configuration, attribute, options[option])
        if options.get("api_key"):
            configuration.refresh_api_key_hook = None
            set_bearer_token(configuration, options["api_key"].strip())
        return configuration

    origin = "host and api_key" if host else f"kubeconfig {source}" if is_path(source) else "the given kubeconfig"
    named_by = [host] if host else [_paths(source) if is_path(source) else source, context]
    connection = Connection(load, origin, key=hashlib.sha256(to_json(named_by).encode()).hexdigest()[:16])
    return connection


def _impersonation(user: Json, options: Json, origin: str) -> Json:
    """Like kubectl's flags, each option takes the place of its own key alone."""
    given = {"as": options.get("impersonate_user"), "as-groups": options.get("impersonate_groups")}
    acts_as = {key: value for key in _IMPERSONATION if (value := given.get(key) or user.get(key))}
    for key, value in acts_as.items():
        lists = value.values() if isinstance(value, dict) else [value if isinstance(value, list) else [value]]
        if not (isinstance(value, _IMPERSONATION[key]) and all(map(_are_names, lists))):
            raise InputError(
                f"Cannot tell whom to impersonate from `{key}` of {origin}. `as` and `as-uid` are one line of text "
                "each, `as-groups` is a list of such, and `as-user-extra` a map of lists. Put numbers in quotes."
            )
    if acts_as and "as" not in acts_as:
        raise InputError(
            f"Kubernetes impersonates groups, a uid or extras only with a user. Set impersonate_user, or `as` in "
            f"{origin}."
        )
    return acts_as


def _are_names(values: object) -> bool:
    return isinstance(values, list) and all(isinstance(value, str) and value.isprintable() for value in values)


def unstated(options: Json, connection: Connection) -> dict[str, str]:
    """The variables that say what the environment or the current context chose, for a command typed later."""
    variables = {}
    if connection.current_context or os.getenv("K8S_AUTH_CONTEXT") == connection.pin.context != "":
        variables["nodepool_context"] = connection.pin.context
    ambient = not any(map(options.get, ("kubeconfig", "kubeconfig_content", "host")))
    if ambient and (paths := os.getenv("KUBECONFIG")) and is_path(paths):
        variables["nodepool_kubeconfig"] = os.pathsep.join(_paths(paths))
    return variables


def _paths(source: object) -> list[str]:
    parts = filter(None, str(source).strip().split(os.pathsep))
    return [os.path.abspath(os.path.expanduser(os.path.expandvars(part))) for part in parts]


def read_kubeconfig(source: object, secrets: set[str]) -> Json:
    """One merged kubeconfig from a map, its text, or a list of paths. As with kubectl, the first file wins."""
    if not is_path(source):
        documents: list[Any] = parse_yaml(source, "kubeconfig") if isinstance(source, str) else [copy.deepcopy(source)]
        if documents and isinstance(documents[0], str):
            raise InputError(
                "The kubeconfig is neither a path nor YAML. If it is in base64, decode it: `| b64decode` in a template."
            )
        parts = [("given inline", os.getcwd(), document) for document in documents[:1]]
    else:
        paths = _paths(source)
        parts = [
            (path, os.path.dirname(path), document)
            for path in [path for path in paths if os.path.exists(path)] or paths[:1]
            for document in parse_yaml(read_file(path, "kubeconfig"), f"kubeconfig {path}")[:1]
        ]
    sections: dict[str, Json] = {section: {} for section in _SECTIONS}
    current = None
    for name, directory, document in parts:
        try:
            current = current or document.get("current-context")
            for section, key in _SECTIONS.items():
                for entry in document.get(section) or ():
                    body = _without_blanks(entry.get(key) or {})
                    _anchor_paths(body, directory)
                    secrets.update(credentials_in(body))
                    hidden({"proxy": body.get("proxy-url")}, secrets)
                    sections[section].setdefault(str(entry["name"]), {"name": str(entry["name"]), key: body})
        except (AttributeError, KeyError, TypeError):
            raise InputError(
                f"The kubeconfig {name} lacks proper lists of clusters, users and contexts. Is it the right file?"
            ) from None
    return {"current-context": current, **{section: list(named.values()) for section, named in sections.items()}}


def _without_blanks(body: Json) -> Json:
    """To kubectl, a blank field is one that is not there."""
    return {key: value for key, value in body.items() if value not in (None, "")}


def _anchor_paths(body: Json, directory: str) -> None:
    """Paths in a kubeconfig count from the file that holds them."""
    for key in _PATH_KEYS:
        if body.get(key):
            body[key] = os.path.join(directory, os.path.expanduser(body[key]))
    if os.sep in (body.get("exec") or {}).get("command", ""):
        body["exec"]["command"] = os.path.join(directory, os.path.expanduser(body["exec"]["command"]))
    for key in ("cluster", "user"):
        if key in body:
            body[key] = str(body[key])


class _PluginErrors(logging.Handler):
    """The library logs the failure of an exec plugin and carries on without credentials."""

    failed = False

    def emit(self, record: logging.LogRecord) -> None:
        self.failed = True


@contextmanager
def _plugin_errors() -> Iterator[_PluginErrors]:
    errors = _PluginErrors(logging.ERROR)
    logging.getLogger().addHandler(errors)
    try:
        yield errors
    finally:
        logging.getLogger().removeHandler(errors)


def _sparing(renew: Callable[[Any], None]) -> Callable[[Any], None]:
    due = time.monotonic() + _RENEWAL_SECONDS

    def hook(configuration: Any) -> None:
        nonlocal due
        if time.monotonic() >= due:
            # On a copy, since it also puts back all that options have overridden. A failure shows at the next 401.
            with _plugin_errors():
                renew(renewed := copy.copy(configuration))
            configuration.api_key, due = renewed.api_key, time.monotonic() + _RENEWAL_SECONDS

    return hook


def _load_kubeconfig(configuration: Any, config: Json, name: str, origin: str, temp_dir: str | None) -> Json:
    """Returns the context's user."""
    from kubernetes.config import kube_config

    contexts = {entry["name"]: entry["context"] for entry in config["contexts"]}
    if not contexts:
        raise InputError(f"The {origin} is empty, or has no contexts. Fetch it again.")
    if name not in contexts:
        problem = f"has no context {name!r}.{suggestion(name, contexts)}" if name else "has no current context."
        raise InputError(f"The {origin} {problem} Set the context to one of: {', '.join(contexts)}.")
    user, cluster = (_entry(config, key, contexts[name].get(key)) for key in ("user", "cluster"))
    if not str(cluster.get("server")).lower().startswith("https://"):
        config = {**config, "users": []}  # kubectl sends no credential in the clear.
    # The lock's keeper outlives its module's key files, and older releases of the library write none a second time.
    written = getattr(kube_config, "_temp_files", {})
    for content in [content for content, path in list(written.items()) if not os.path.isfile(path)]:
        written.pop(content, None)
    try:
        configuration.host = ""
        with _plugin_errors() as errors:
            loader = kube_config.KubeConfigLoader(config, name, config_base_path=os.getcwd(), temp_file_path=temp_dir)
            loader.load_and_set(configuration)
    except Exception as error:  # The library lets through whatever its helpers raise.
        raise InputError(
            f"Cannot use context {name!r} of the {origin}: {one_line(error)}. Repair that entry."
        ) from None
    if errors.failed:
        # Its output is withheld, as it may hold half a credential.
        raise InputError(
            f"The exec plugin {(user.get('exec') or {}).get('command')!r} of context {name!r} gave no credential. "
            "Install it, and run it by hand to see why; you may have to log in again."
        )
    if not configuration.host:
        raise InputError(f"The cluster of context {name!r} in the {origin} has no server. Add its address.")
    configuration.proxy = cluster.get("proxy-url") or None  # Releases of the library before 37 drop it.
    if configuration.refresh_api_key_hook:
        configuration.refresh_api_key_hook = _sparing(configuration.refresh_api_key_hook)
    return user


def _entry(config: Json, key: str, name: str | None) -> Json:
    return next((entry[key] for entry in config[f"{key}s"] if entry["name"] == name), {})
