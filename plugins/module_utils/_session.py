"""One module call: its options, turned into a client, a provider, a policy and a lock as they are needed."""

from __future__ import annotations

import math
import os
import shlex
import socket
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from ._drain.policy import Policy, WorkloadRule
from ._errors import InputError
from ._findings import Consents
from ._kube.client import KubeClient
from ._kube.cluster import Cluster
from ._kube.connection import Connection, connection_from, names_a_cluster, unstated
from ._migration.lock import Lock
from ._providers.base import Provider, ProviderContext
from ._providers.gke.autopilot import Autopilot
from ._providers.registry import PROVIDERS
from ._run import Deadline, Run
from ._values import Json, parse_choice, parse_duration

_OWN_NAMESPACE_FILE = "/var/run/secrets/kubernetes.io/serviceaccount/namespace"


@dataclass
class Session:
    params: Json
    run: Run
    temp_dir: str
    cluster_reached: bool = False
    """An earlier task has reached the cluster, so silence is an outage and not a wrong address."""
    cloud_patience: float | None = None

    def label(self, option: str) -> str:
        """The name under which the user gave this option."""
        return f"nodepool_{option}" if self.params.get("use_variables") else option

    def required(self, option: str, meaning: str) -> str:
        if not (value := str(self.params.get(option) or "").strip()):
            raise InputError(f"{self.label(option)} is not set. Set it to {meaning}.")
        return value

    def duration(self, option: str) -> float:
        return parse_duration(self.params[option], self.label(option))

    def choice(self, option: str, choices: Sequence[str]) -> str:
        return parse_choice(self.params[option], choices, self.label(option))

    def at_least(self, option: str, least: int) -> int:
        text = str(self.params[option]).strip()
        if not text.isdecimal() or len(text) > 9 or int(text) < least:
            raise InputError(f"{self.label(option)} is {text!r}. Set it to a whole number, {least} or more.")
        return int(text)

    def deadline(self) -> Deadline:
        return self.run.deadline(self.duration("timeout"))

    def connect(self, connection: Connection | None) -> KubeClient:
        run, is_own = self.run, connection is None
        connection = connection or connection_from(self.params, run.secrets, self.temp_dir)
        pin = connection.pin = run.pins.get(connection.key, connection.pin)
        kube = KubeClient(connection, run, self.duration("api_outage"), self.cluster_reached)
        if run.step == "work" and connection.key not in run.pins:
            pin.follow(run.pins.values(), connection.origin)
        pin.planned |= run.step == "plan"
        run.pins[connection.key] = pin
        if connection.current_context not in ("", pin.context):
            run.warn(
                f"The current context is now {connection.current_context}, and this run stays on {pin.context}. "
                "To aim a task at another cluster, name its context."
            )
        if is_own:
            run.unstated = unstated(self.params, connection)
        return kube

    @cached_property
    def provider_name(self) -> str:
        self.required("provider", f"one of: {', '.join(PROVIDERS)}")
        return self.choice("provider", list(PROVIDERS))

    @cached_property
    def provider(self) -> Provider:
        settings = self.params.get(self.provider_name) or {}
        named = names_a_cluster(self.params)
        patience = min(self.duration("api_outage"), self.cloud_patience or math.inf)
        return PROVIDERS[self.provider_name](
            ProviderContext(settings, self.run, self.consents, self.connect, named, self.temp_dir, patience)
        )

    @cached_property
    def kube(self) -> KubeClient:
        return self.provider.kube if self.params.get("provider") else self.connect(None)

    def bypass_provider(self, patience: float | None = None) -> None:
        """Reach the cluster without the cloud's help, if the user has said how; and wait less long for the cloud."""
        self.cloud_patience = patience
        if "kube" not in vars(self) and names_a_cluster(self.params):
            self.kube = self.connect(None)

    @cached_property
    def cluster(self) -> Cluster:
        return Cluster(self.kube)

    @cached_property
    def autopilot(self) -> Autopilot:
        """Whoever cordons nodes without a provider asks here first."""
        return Autopilot.detect(self.cluster)

    @cached_property
    def lock(self) -> Lock:
        return Lock(self.kube, self.params["namespace"], self.temp_dir)

    @property
    def has_lock(self) -> bool:
        """Without connecting to find out."""
        return "lock" in vars(self) and self.lock.held

    @cached_property
    def consents(self) -> Consents:
        return Consents.parse(self.params.get("allow") or ())

    @cached_property
    def policy(self) -> Policy:
        if "workloads" not in self.params:
            return Policy(self.consents)
        return Policy(
            consents=self.consents,
            rules=tuple(self._rule(entry) for entry in self.params["workloads"]),
            max_in_flight=self.at_least("max_in_flight", 1),
            max_stateful_in_flight=self.at_least("max_stateful_in_flight", 1),
            batch_size=self.at_least("batch_size", 0),
            batch_pause=self.duration("batch_pause"),
            taint_first=self.params["taint_first"],
            balancer_delay=self.duration("balancer_delay"),
            balancer_drain=self.duration("balancer_drain"),
            endpoint_drain=self.duration("endpoint_drain"),
            own_pod=_own_pod(),
        )

    def _rule(self, entry: Json) -> WorkloadRule:
        where = f"{self.label('workloads')} entry {entry['match']!r}"
        if "/" not in entry["match"]:
            raise InputError(f"The {where} names no namespace. Write match as NAMESPACE/NAME; globs are allowed.")
        settle = parse_duration(entry["settle"], f"settle of the {where}")
        commands = (_argv(entry[name], f"{name} of the {where}") for name in ("before_evict", "ready_check"))
        rule = WorkloadRule(entry["match"], entry["strategy"], settle, *commands)
        if rule.strategy == "restart" and rule.has_commands:
            raise InputError(f"The {where} has commands, which a rollout restart would never run. Keep one of the two.")
        return rule


def _argv(command: object, what: str) -> tuple[str, ...]:
    if isinstance(command, list):
        return tuple(map(str, command))
    try:
        return tuple(shlex.split(str(command or "")))
    except ValueError as error:
        raise InputError(f"{what} cannot be split into words: {error}. Write it as a list.") from None


def _own_pod() -> str | None:
    if not os.getenv("KUBERNETES_SERVICE_HOST"):
        return None
    try:
        with open(_OWN_NAMESPACE_FILE, encoding="utf-8") as file:
            namespace = file.read(256).strip()
    except OSError:
        namespace = os.getenv("POD_NAMESPACE", "*")  # AWX's job pods have no service account mounted.
    return f"{namespace}/{os.getenv('POD_NAME') or socket.gethostname()}"
