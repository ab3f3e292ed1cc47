"""The OpenStack checks on OVHcloud, where they are optional: the migration needs only a kubeconfig."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

from ..._errors import InputError
from ..._findings import Finding
from ..._kube.client import KubeClient
from ..._kube.kinds import NODES
from ..._kube.objects import Node
from ..._values import Json
from ..base import Done, Intent, Pool, Step
from ..openstack.capacity import Capacity, Demand
from ..openstack.cloud import Cloud, credentials_in_environment, credentials_in_settings
from ..openstack.servers import Servers, server_id

_SAMPLED_NODES = 5


class OpenStackChecks:
    def __init__(self, settings: Json, kube: KubeClient) -> None:
        self._kube = kube
        self._named = credentials_in_settings(settings)
        self._cloud = cloud = Cloud(settings, kube.run, kube.patience)
        self._capacity, self._servers = Capacity(cloud), Servers(cloud, kube)

    @cached_property
    def _why_not(self) -> str | None:
        """Credentials in the inventory must work. Those in the environment may be meant for another cluster."""
        if not (self._named or credentials_in_environment()):
            return "No OpenStack credentials"
        try:
            nodes = map(Node, self._kube.items(NODES.path))
            ids = [node.provider_id for node in nodes if server_id(node.provider_id) and node.ready]
            seen = self._cloud.if_allowed("servers", lambda: any(map(self._servers.status, ids[:_SAMPLED_NODES])))
            if ids and not seen and not (seen is None and self._named):
                raise InputError(
                    "The OpenStack credentials see none of this cluster's servers. Check their project and region_name."
                )
        except InputError as error:
            if self._named:
                raise
            return f"The environment's OpenStack credentials are of no use here ({str(error).partition('. ')[0]})"
        return None

    def review(self, intent: Intent, wanted: Pool) -> list[Finding]:
        current = intent.pools.get(wanted.name)
        more = wanted.size - (current.size if current else 0)
        if not self._why_not:
            is_grouped = bool(wanted.spec.get("antiAffinity"))
            fellows = wanted.size - more if is_grouped else None
            demand = Demand(wanted.machine_type or "", more, is_grouped and not current, fellows=fellows)
            return self._capacity.review(wanted.name, demand)
        if more <= 0 and not intent.leaving:
            return []
        cause = f"{self._why_not}: flavor, quota, volumes and balancers are not checked."
        return [Finding("warning", "not_checked", "Cluster", cause, "Set nodepool_ovh: {openstack: {cloud: NAME}}.")]

    def allocatable(self, wanted: Pool, like: Pool | None) -> dict[str, str] | None:
        return None if self._why_not else self._capacity.allocatable(wanted, like)

    def released(self, leaving: Sequence[Node], staying: Sequence[Node]) -> Step:
        if not self._why_not:
            return self._servers.released(leaving, staying)
        if credentials_in_environment():  # They may have worked for the plan.
            self._cloud.run.warn(f"{self._why_not}: volumes and balancers were not checked.")
        return Done()

    def machines_gone(self, provider_ids: Sequence[str]) -> Step:
        return Done() if self._why_not else self._servers.gone(provider_ids)
