"""What every job is told, parsed. What only one job needs is that job's own request."""

from __future__ import annotations

import math
import os
import socket
from dataclasses import dataclass

from .._findings import Consents
from .._values import Json
from .._workloads.policy import Policy
from .common import CONNECTION
from .reader import Options
from .workloads import parse_profiles, parse_rule

_OWN_NAMESPACE_FILE = "/var/run/secrets/kubernetes.io/serviceaccount/namespace"


@dataclass(frozen=True)
class Settings:
    connection: Json
    provider: str | None
    provider_options: Json
    namespace: str
    timeout: float
    api_outage: float
    policy: Policy
    health_ignore: tuple[str, ...]
    prefix: str
    """What stands before an option's name where the user gave it."""

    @classmethod
    def parse(cls, options: Options) -> Settings:
        return cls(
            connection={name: options[name] for name in CONNECTION},
            provider=options["provider"],
            provider_options=options[options["provider"]] or {},
            namespace=options["namespace"],
            timeout=math.inf if options["timeout"] is None else options.duration("timeout"),
            api_outage=options.duration("api_outage"),
            policy=_policy(options),
            health_ignore=tuple(pattern.strip() for pattern in options["health_ignore"] or ()),
            prefix=options.prefix,
        )


def _policy(options: Options) -> Policy:
    consents = Consents.parse(options["allow"] or ())
    if options["workloads"] is None:
        return Policy(consents)
    profiles = parse_profiles(options["profiles"] or [], options.label("profiles"))
    return Policy(
        consents=consents,
        rules=tuple(parse_rule(entry, profiles, options.label("workloads")) for entry in options["workloads"]),
        profiles=profiles,
        max_in_flight=options.at_least("max_in_flight", 1),
        max_stateful_in_flight=options.at_least("max_stateful_in_flight", 1),
        batch_size=options.at_least("batch_size", 0),
        batch_pause=options.duration("batch_pause"),
        taint_first=options["taint_first"],
        balancer_delay=options.duration("balancer_delay"),
        balancer_drain=options.duration("balancer_drain"),
        endpoint_drain=options.duration("endpoint_drain"),
        pull_nodes=options.at_least("pull_nodes", 0),
        own_pod=_own_pod(),
    )


def _own_pod() -> str | None:
    if not os.getenv("KUBERNETES_SERVICE_HOST"):
        return None
    try:
        with open(_OWN_NAMESPACE_FILE, encoding="utf-8") as file:
            namespace = file.read(256).strip()
    except OSError:
        namespace = os.getenv("POD_NAMESPACE", "*")  # AWX's job pods have no service account mounted.
    return f"{namespace}/{os.getenv('POD_NAME') or socket.gethostname()}"
