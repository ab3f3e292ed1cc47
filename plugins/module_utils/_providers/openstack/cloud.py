"""A connection to OpenStack through openstacksdk, with its errors translated and its outages ridden out."""

from __future__ import annotations

import os
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, TypeVar

from ..._errors import InputError, MissingLibraryError, NodePoolError
from ..._files import parse_yaml, read_file
from ..._retry import Outage, patiently
from ..._run import Run
from ..._secrets import credentials_in
from ..._values import Json, one_line, suggestion

T = TypeVar("T")

_PASSED_ON = {
    "auth_type": "auth_type",
    "region_name": "region_name",
    "interface": "interface",
    "validate_certs": "verify",
    "ca_cert": "cacert",
    "client_cert": "cert",
    "client_key": "key",
}
_CREDENTIAL_VARIABLES = ("OS_CLOUD", "OS_AUTH_URL", "OS_CLIENT_CONFIG_FILE")
_REQUEST_SECONDS = 45
_REMEDIES = {
    401: " Renew the OpenStack credentials, and run again.",
    403: " Use credentials with the member role in the cluster's project.",
}


class CloudError(NodePoolError):
    """OpenStack's refusal; `status` is 0 when there was no answer."""

    def __init__(self, action: str, status: int, detail: str) -> None:
        self.status, self.detail = status, one_line(detail).rstrip(".")
        remedy = _REMEDIES.get(status, "")
        super().__init__(f"OpenStack refused to {action} ({status or 'no answer'}): {self.detail}.{remedy}")

    @property
    def transient(self) -> bool:
        return self.status in (0, 429, 500, 502, 503, 504)


def credentials_in_settings(settings: Json) -> bool:
    return bool(settings.get("cloud") or any((settings.get("auth") or {}).values()))


def credentials_in_environment() -> bool:
    return any(map(os.getenv, _CREDENTIAL_VARIABLES))


class Cloud:
    def __init__(self, settings: Json, run: Run, patience: float) -> None:
        """Rides out `patience` seconds of outage. No answer at all to the first login is taken for a typo."""
        self.run = run
        self._settings = settings
        self._patience = patience

    def read(self, action: str, call: Callable[[Any], T]) -> T:
        """`call` gets the SDK's connection, and is repeated while the failure may pass."""
        return self._patiently(action, call, self._connection)

    def find(self, action: str, call: Callable[[Any], T]) -> T | None:
        try:
            return self.read(action, call)
        except CloudError as error:
            if error.status == 404:
                return None
            raise

    def write(self, action: str, call: Callable[[Any], object]) -> None:
        """One attempt. Whether one that got no answer took effect shows in what is read next."""
        connection = self._connection
        self.run.before_write()
        try:
            self._attempt(action, call, connection)
        except CloudError as error:
            if not error.transient:
                raise
            self.run.say(f"OpenStack may not have taken the request to {action}: {error.detail}")

    def has_service(self, service: str) -> bool:
        """The connection's own `has_service` takes any failure of Keystone for a no."""

        def is_listed(connection: Any) -> bool:
            return bool(connection.config.has_service(service) and connection.config.get_session_endpoint(service))

        return self.read("list its services", is_listed)

    def if_allowed(self, what: str, check: Callable[[], T]) -> T | None:
        """For a check that the work can do without: None, and a warning, if the credentials may not make it."""
        try:
            return check()
        except CloudError as error:
            if error.status != 403:
                raise
            self.run.warn(f"The OpenStack credentials may not read {what}, so those were not checked.")
            return None

    def _patiently(self, action: str, call: Callable[[Any], T], connection: Any, has_answered: bool = True) -> T:
        def outage(error: Exception, attempt: int) -> Outage | None:
            if isinstance(error, CloudError) and error.transient and (has_answered or error.status or attempt > 1):
                return Outage("OpenStack", f"asked to {action}: {error.detail}")
            return None

        return patiently(self.run, self._patience, partial(self._attempt, action, call, connection), outage)

    def _attempt(self, action: str, call: Callable[[Any], T], connection: Any) -> T:
        from keystoneauth1 import exceptions as keystone
        from openstack import exceptions as sdk

        try:
            return call(connection)
        except CloudError as error:
            raise CloudError(action, error.status, error.detail) from None
        except (keystone.ClientException, sdk.SDKException) as error:
            status = getattr(error, "status_code", None) or getattr(error, "http_status", None)
            # Any call may renew the token. Keystone's 403 or 404 says nothing of the thing that was asked for.
            if status in (403, 404) and "/auth/tokens" in (getattr(error, "url", None) or ""):
                status = 401
            unanswered = (keystone.ConnectionError, keystone.DiscoveryFailure, sdk.ServiceDiscoveryException)
            if status or isinstance(error, unanswered):
                raise CloudError(action, status or 0, getattr(error, "details", None) or str(error)) from None
            raise InputError(
                f"Cannot {action}: {one_line(error).rstrip('.')}. Check the OpenStack credentials and the region."
            ) from None

    @cached_property
    def _connection(self) -> Any:
        try:
            import openstack.connection
        except ImportError:
            raise MissingLibraryError("openstacksdk") from None
        region = self._configuration()
        address = region.auth.get("auth_url")
        try:
            connection = openstack.connection.Connection(config=region)
            token = self._patiently("log in", lambda c: str(c.session.get_token()), connection, has_answered=False)
            self.run.secrets.add(token)
        except CloudError as error:
            if error.status in (400, 401, 403):
                raise InputError(
                    f"{address} does not accept the OpenStack credentials ({error.status}): they are wrong or have "
                    "expired. Check the user, project and domain, or make a new application credential."
                ) from None
            raise InputError(
                f"Cannot log in to OpenStack at {address}: {error.detail}. Check auth_url, the CA and your network."
            ) from None
        except OSError as error:
            raise InputError(f"Cannot use the OpenStack certificate files: {one_line(error)}.") from None
        return connection

    def _configuration(self) -> Any:
        from openstack.config import loader

        settings = self._settings
        auth = {key: value for key, value in (settings.get("auth") or {}).items() if value}
        options = {name: settings[key] for key, name in _PASSED_ON.items() if settings.get(key) not in (None, "")}
        cloud = settings.get("cloud") or None
        if isinstance(cloud, dict):  # An entry of clouds.yaml, given in place.
            options, auth, cloud = {**cloud, **options}, {**(cloud.get("auth") or {}), **auth}, None
            options.pop("auth", None)
        if "application_credential_secret" in auth:
            options.setdefault("auth_type", "v3applicationcredential")
        self.run.secrets.update(credentials_in([auth, {k: v for k, v in os.environ.items() if k.startswith("OS_")}]))
        # A whole login in the inventory must not be mixed with the user or project of an ambient one.
        ambient = bool(cloud) or "auth_url" not in auth
        if ambient:
            self._check_file("OS_CLIENT_CONFIG_FILE", loader.CONFIG_FILES)
            self._check_file("OS_CLIENT_SECURE_FILE", loader.SECURE_FILES)
        try:
            config = loader.OpenStackConfig(
                load_yaml_config=ambient, load_envvars=ambient, app_name="bluegreen.nodepool"
            )
            name = _chosen_cloud(config, str(cloud or "")) if ambient else config.default_cloud
            if regions := options.pop("regions", None):  # The SDK chooses among them only in an entry of its own.
                config.cloud_config["clouds"][name]["regions"] = regions
            return config.get_one(
                name, **{"api_timeout": _REQUEST_SECONDS, **options, **({"auth": auth} if auth else {})}
            )
        except NodePoolError:
            raise
        except Exception as error:  # The SDK lets through whatever a malformed entry makes its helpers raise.
            raise InputError(
                f"The OpenStack credentials are incomplete or malformed: {one_line(error).rstrip('.')}. "
                "Check clouds.yaml, the OS_* variables or auth."
            ) from None

    def _check_file(self, variable: str, usual: list[str]) -> None:
        """The SDK would skip a broken file for the next one, which is another cloud's, and log the broken line."""
        if path := os.getenv(variable) or next(filter(os.path.exists, usual), None):
            self.run.secrets.update(credentials_in(parse_yaml(read_file(path, "OpenStack file"), f"file {path}")))


def _chosen_cloud(config: Any, given: str) -> str:
    name, known = given or config.default_cloud, list(config.get_cloud_names())
    in_file = [item for item in known if item != config.envvar_key]
    # The SDK makes a cloud of any OS_* variable, and prefers that one.
    if in_file and not (given or os.getenv("OS_CLOUD") or os.getenv("OS_AUTH_URL")):
        name, known = in_file[0] if len(in_file) == 1 else None, in_file
    if name == "defaults":  # What the SDK makes up when it finds nothing.
        raise InputError(
            "There are no OpenStack credentials. Set cloud to an entry of clouds.yaml, load an RC file, or set auth."
        )
    if name not in known:
        problem = f"has no cloud {name!r}.{suggestion(name, known)}" if name else "has several clouds."
        choices = ", ".join(item for item in known if item != "defaults") or "(no clouds.yaml was found)"
        raise InputError(f"clouds.yaml {problem} Set cloud to one of: {choices}.")
    return str(name)
