"""The way to the API server, as kubectl takes it: which certificates are trusted, and which proxy lies between."""

from __future__ import annotations

import base64
import ipaddress
import ssl
import warnings
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote, urlsplit

from .._errors import InputError, MissingLibraryError
from .._values import one_line

_PORTS = {"http": 80, "https": 443, "socks5": 1080, "socks5h": 1080, "socks4": 1080, "socks4a": 1080}
_SOCKETS = 32


@dataclass(frozen=True)
class Proxy:
    scheme: str
    host: str
    port: int
    user: str = field(default="", repr=False)
    password: str = field(default="", repr=False)

    @property
    def url(self) -> str:
        """Without the login, so it may be shown."""
        return f"{self.scheme}://{f'[{self.host}]' if ':' in self.host else self.host}:{self.port}"


def open_pool(configuration: Any, origin: str) -> Any:
    """A urllib3 pool manager for the server of a `kubernetes.client.Configuration`."""
    import urllib3

    proxy, context = proxy_for(configuration, origin), tls_context(configuration, origin)
    options: dict[str, Any] = {"ssl_context": context, "cert_reqs": context.verify_mode, "maxsize": _SOCKETS}
    if configuration.tls_server_name:
        options["server_hostname"] = configuration.tls_server_name
    if proxy is None:
        return urllib3.PoolManager(**options)
    if proxy.scheme.startswith("socks"):
        try:
            with warnings.catch_warnings(action="ignore"):
                from urllib3.contrib.socks import SOCKSProxyManager
        except ImportError:
            raise MissingLibraryError("PySocks") from None
        return SOCKSProxyManager(proxy.url, proxy.user or None, proxy.password or None, **options)
    login = base64.b64encode(f"{proxy.user}:{proxy.password}".encode()).decode()
    headers = {"Proxy-Authorization": f"Basic {login}"} if proxy.user else {}
    return urllib3.ProxyManager(proxy.url, proxy_headers=headers, proxy_ssl_context=context, **options)


def tls_context(configuration: Any, origin: str) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    # A cluster's CA may be an intermediate. Python's default context would also refuse older clusters' certificates
    # from 3.13 on, for an Authority Key Identifier that Go never asks for.
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    what = "CA certificate"
    try:
        if not configuration.verify_ssl:
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        elif configuration.ssl_ca_cert:
            context.load_verify_locations(configuration.ssl_ca_cert)
        else:
            context.load_default_certs()
        what = "client certificate and key"
        if configuration.cert_file:
            context.load_cert_chain(configuration.cert_file, configuration.key_file, password="")  # Never a prompt.
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot use the {what} of {origin}: {one_line(error)}. Supply whole PEM, with no passphrase."
        ) from None
    return context


def proxy_for(configuration: Any, origin: str) -> Proxy | None:
    """The proxy that was named, else the environment's; None if the server is reached directly."""
    from urllib.request import getproxies_environment

    url, exceptions = configuration.proxy, configuration.no_proxy
    try:
        server = urlsplit(configuration.host)
    except ValueError:
        raise InputError(f"The server of {origin} is not a URL. Write it as https://HOST:PORT.") from None
    if url is None and not _is_loopback(server.hostname or ""):
        ambient = getproxies_environment()
        url, origin = ambient.get(server.scheme), f"{server.scheme.upper()}_PROXY"
        exceptions = ambient.get("no") if exceptions is None else exceptions
    if not url or (exceptions and _is_excepted(configuration.host, exceptions)):
        return None
    return _parse(str(url).strip(), origin)


def _is_excepted(server: str, exceptions: str) -> bool:
    from kubernetes.client.rest import should_bypass_proxies

    return bool(should_bypass_proxies(server, exceptions))


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _parse(url: str, origin: str) -> Proxy:
    try:
        parts = urlsplit(url if "://" in url else f"http://{url}")
        if parts.scheme in _PORTS and parts.hostname and "@" not in parts.path + parts.query + parts.fragment:
            # For kubectl it is always the proxy that looks up the server's name.
            scheme = "socks5h" if parts.scheme == "socks5" else parts.scheme
            login = unquote(parts.username or ""), unquote(parts.password or "")
            return Proxy(scheme, parts.hostname, parts.port or _PORTS[scheme], *login)
    except ValueError:
        pass
    raise InputError(
        f"The proxy of {origin} is not a URL of the form SCHEME://[USER:PASSWORD@]HOST[:PORT], with the scheme http, "
        "https or socks5. Correct it; in a password, write characters such as / and # as %2F and %23."
    )
