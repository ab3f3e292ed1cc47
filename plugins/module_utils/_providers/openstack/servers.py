"""What OpenStack still has on the servers behind Nodes: volumes, balancer members, and the servers. Read-only."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from typing import Any

from ..._errors import InputError
from ..._kube.client import KubeClient
from ..._kube.kinds import ENDPOINT_SLICES, SERVICES, VOLUMES
from ..._kube.objects import EXCLUDE_FROM_BALANCERS, EndpointSlice, Node, Service
from ..._kube.selectors import matches, parse_octavia_selector
from ..._values import Json, some
from ..base import Done, Step, Waiting
from .cloud import Cloud

BALANCER_ID = "loadbalancer.openstack.org/load-balancer-id"
# Such a Service's members are whichever nodes it selects, which need not be green.
_NODE_SELECTOR = "loadbalancer.openstack.org/node-selector"
MEMBERSHIP_SECONDS = 300.0


def server_id(provider_id: str) -> str:
    """From `openstack:///ID` or `openstack://REGION/ID`. Empty on a Node that is very new, or not OpenStack's."""
    return provider_id.rpartition("/")[2] if provider_id.startswith("openstack://") else ""


class Servers:
    def __init__(self, cloud: Cloud, kube: KubeClient) -> None:
        self._cloud, self._kube = cloud, kube
        self._gone: set[str] = set()
        self._seen: set[str] = set()
        self._absent_since = 0.0

    def status(self, provider_id: str) -> str | None:
        """Nova's word for the server's state; None if there is no such server."""
        server = server_id(provider_id)
        if not server or server in self._gone:
            return None
        found = self._cloud.find("show a server", lambda connection: connection.compute.get_server(server))
        if found is None or found.status in ("DELETED", "SOFT_DELETED"):
            self._gone.add(server)
            return None
        return str(found.status)

    def may_be_behind(self, node: Node) -> bool:
        """Whether this Node is not known to lack a server. With no cloud controller, none has a provider ID."""
        # A Ready Node's server has not just ended, so one look at it is enough.
        if not node.provider_id.rpartition("/")[2] or (node.ready and node.provider_id in self._seen):
            return True
        self._seen.add(node.provider_id)
        if self._cloud.if_allowed("servers", lambda: self.status(node.provider_id) is None):
            self._seen.remove(node.provider_id)
        return node.provider_id in self._seen

    def gone(self, provider_ids: Sequence[str]) -> Step:
        left = self._cloud.if_allowed(
            "servers", lambda: [f"{server_id(item)} ({state})" for item in provider_ids if (state := self.status(item))]
        )
        return Waiting(f"OpenStack still has, and bills, the servers {some(left)}") if left else Done()

    def released(self, leaving: Sequence[Node], staying: Sequence[Node]) -> Step:
        reason = leaving and (
            self._where_offered("block-storage", "volumes", lambda: self._attached_volumes(leaving))
            or self._where_offered("load-balancer", "load balancers", lambda: self._balancers(leaving, staying))
        )
        return Waiting(reason) if reason else Done()

    def _where_offered(self, service: str, what: str, check: Callable[[], str | None]) -> str | None:
        return self._cloud.if_allowed(what, check) if self._cloud.has_service(service) else None

    def _attached_volumes(self, leaving: Sequence[Node]) -> str | None:
        """Only those behind a PersistentVolume: a server's own disks stay until it goes."""
        names = {_handle(item["spec"]): item["metadata"]["name"] for item in self._kube.items(VOLUMES.path)}
        if not any(names):
            return None
        nodes = {server_id(node.provider_id): node.name for node in leaving}
        held = [
            f"{names[volume.id]} ({volume.status}) on {nodes[attachment['server_id']]}"
            for volume in self._cloud.read("list volumes", lambda connection: list(connection.block_storage.volumes()))
            for attachment in volume.attachments or ()
            if volume.id in names and attachment.get("server_id") in nodes
        ]
        return f"Cinder still has volume {some(held)}" if held else None

    def _balancers(self, leaving: Sequence[Node], staying: Sequence[Node]) -> str | None:
        if not staying:
            return None
        services = [Service(raw) for raw in self._kube.items(SERVICES.path)]
        services = [item for item in services if item.spec.get("type") == "LoadBalancer" and not item.terminating]
        if not any(BALANCER_ID in service.annotations for service in services):
            return None
        slices = map(EndpointSlice, self._kube.items(ENDPOINT_SLICES.path))
        serving = {item.service for item in slices if item.ready_pods}
        for service in filter(lambda item: _may_have_members(item, staying), services):
            for pool, members in self._pools_of(service):
                lack = _lack(pool, members, leaving, service.key in serving) or self._absent(service, members, staying)
                if lack:
                    return f"the Octavia balancer of Service {service.key} {lack}"
        return None

    def _absent(self, service: Service, members: list[Any], staying: Sequence[Node]) -> str | None:
        """Waited for only a while: the cloud controller's own settings, which we cannot see, may leave nodes out."""
        listed = {word for item in members for word in (item.name, item.address)}
        workers = (node for node in staying if not node.control_plane)
        eligible = (node for node in workers if node.usable and EXCLUDE_FROM_BALANCERS not in node.labels)
        absent = some(node.name for node in eligible if not listed.intersection([node.name, *node.addresses]))
        if not absent or _NODE_SELECTOR in service.annotations:
            return None
        self._absent_since = self._absent_since or time.monotonic()
        if time.monotonic() - self._absent_since < MEMBERSHIP_SECONDS:
            return f"does not have {absent} as members yet"
        self._cloud.run.warn(f"The Octavia balancer of Service {service.key} has other members, but not {absent}.")
        return None

    def _pools_of(self, service: Service) -> list[tuple[Any, list[Any]]]:
        """Services may share a balancer; a pool is this one's if its members have one of its node ports."""
        balancer = service.annotations.get(BALANCER_ID)
        ports = _node_ports(service)

        def read(connection: Any) -> list[tuple[Any, list[Any]]]:
            octavia = connection.load_balancer
            return [(pool, list(octavia.members(pool.id))) for pool in octavia.pools(loadbalancer_id=balancer)]

        pools = (self._cloud.find("list balancer members", read) if balancer else None) or []
        own = [(pool, members) for pool, members in pools if members and members[0].protocol_port in ports]
        # An empty pool may also be that of a port with no node port, which never gets members.
        return own if len(own) >= len(ports) else own + [(pool, members) for pool, members in pools if not members]


def _node_ports(service: Service) -> list[int]:
    return [port["nodePort"] for port in service.spec.get("ports") or () if port.get("nodePort")]


def _may_have_members(service: Service, staying: Sequence[Node]) -> bool:
    """If not, it is blocked or consented to already, and waiting would not help."""
    selector = service.annotations.get(_NODE_SELECTOR, "").strip()
    try:
        return not selector or any(matches(parse_octavia_selector(selector), node.labels) for node in staying)
    except InputError:
        return False


def _handle(volume: Json) -> str | None:
    return (volume.get("csi") or {}).get("volumeHandle") or (volume.get("cinder") or {}).get("volumeID")


def _lack(pool: Any, members: list[Any], leaving: Sequence[Node], serving: bool) -> str | None:
    """One good member is enough: a node with no local pod is never ONLINE, nor is any without a monitor."""
    old = {word for node in leaving for word in (node.name, *node.addresses)}
    others = [item for item in members if not {item.name, item.address} & old and item.provisioning_status == "ACTIVE"]
    if not others:
        return "has no member among the nodes that stay"
    if pool.health_monitor_id and serving and not any(item.operating_status == "ONLINE" for item in others):
        return "has no ONLINE member among the nodes that stay"
    return None
