"""One module call: its settings, and the client, provider and lock that are made from them on demand."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from functools import cached_property

from ._drain.puller import sweep_pullers
from ._errors import InputError
from ._findings import Consents
from ._kube.client import KubeClient
from ._kube.cluster import Cluster
from ._kube.connection import Connection, connection_from, names_a_cluster, unstated
from ._kube.snapshot import WorkloadId
from ._options.settings import Settings
from ._providers.base import ManagedNodes, Provider, ProviderContext
from ._providers.registry import PROVIDERS, managed_nodes
from ._run import Deadline, Run
from ._state.lock import Lock
from ._workloads.foreign_policies import ForeignPolicies
from ._workloads.policy import Policy


@dataclass
class Rehearsals:
    """What the cluster has answered, for the later plans of one call."""

    detach: dict[WorkloadId, str] = field(default_factory=dict)
    foreign: ForeignPolicies | None = None
    has_own_admission: bool | None = None


@dataclass
class Session:
    settings: Settings
    run: Run
    temp_dir: str
    cluster_reached: bool = False
    """An earlier task has reached the cluster, so silence is an outage and not a wrong address."""
    cloud_patience: float | None = None
    rehearsals: Rehearsals = field(default_factory=Rehearsals)

    def label(self, option: str) -> str:
        """The name under which the user gave this option."""
        return self.settings.prefix + option

    @property
    def policy(self) -> Policy:
        return self.settings.policy

    @property
    def consents(self) -> Consents:
        return self.policy.consents

    def deadline(self) -> Deadline:
        return self.run.deadline(self.settings.timeout)

    def connect(self, connection: Connection | None) -> KubeClient:
        run, is_own = self.run, connection is None
        connection = connection or connection_from(self.settings.connection, run.secrets, self.temp_dir)
        pin = connection.pin = run.pins.get(connection.key, connection.pin)
        kube = KubeClient(connection, run, self.settings.api_outage, self.cluster_reached)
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
            run.unstated = unstated(self.settings.connection, connection)
        return kube

    @property
    def provider_name(self) -> str:
        if self.settings.provider is None:
            if names_a_cluster(self.settings.connection):  # An inventory cannot detect that of a cluster that is away.
                self.connect(None).get("/version")
            raise InputError(f"{self.label('provider')} is not set. Set it to one of: {', '.join(PROVIDERS)}.")
        return self.settings.provider

    @cached_property
    def provider(self) -> Provider:
        settings, named = self.settings, names_a_cluster(self.settings.connection)
        patience = min(settings.api_outage, self.cloud_patience or math.inf)
        return PROVIDERS[self.provider_name].load(
            ProviderContext(
                settings.provider_options, self.run, self.consents, self.connect, named, self.temp_dir, patience
            )
        )

    @cached_property
    def kube(self) -> KubeClient:
        return self.provider.kube if self.settings.provider else self.connect(None)

    def bypass_provider(self, patience: float | None = None) -> None:
        """Reach the cluster without the cloud's help, if the user has said how; and wait less long for the cloud."""
        self.cloud_patience = patience
        if "kube" not in vars(self) and names_a_cluster(self.settings.connection):
            self.kube = self.connect(None)

    @cached_property
    def cluster(self) -> Cluster:
        return Cluster(self.kube)

    @cached_property
    def managed(self) -> ManagedNodes:
        """Whoever cordons nodes without a provider asks here first."""
        return managed_nodes(self.cluster)

    def keep_to_own_namespaces(self) -> None:
        """Call before the lock or the record is first used, since it may move both."""
        namespaces, namespace = self.managed.namespaces, self.settings.namespace
        policy = replace(self.policy, managed_namespaces=namespaces)
        self.settings = replace(
            self.settings, namespace="default" if namespace in namespaces else namespace, policy=policy
        )

    @cached_property
    def lock(self) -> Lock:
        return Lock(self.kube, self.settings.namespace, self.temp_dir, sweep_pullers)

    @property
    def has_lock(self) -> bool:
        """Without connecting to find out."""
        return "lock" in vars(self) and self.lock.held
