"""`dead_node`: the one removal that does not wait for a node to be empty, since nothing on it runs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import cast

from .._errors import InputError
from .._kube import kinds
from .._kube.objects import Node
from .._operations.exclusive import exclusive
from .._operations.steps import carry_out
from .._providers.base import Step
from .._providers.metal.inventory import node_addresses, node_at
from .._providers.metal.provider import MetalProvider, machines_of
from .._session import Session
from .._values import Json, suggestion


def remove_dead_node(session: Session, name: str) -> Json:
    provider = cast(MetalProvider, session.provider)
    session.run.topic, deadline = f"dead node {name}", session.deadline()
    nodes = session.cluster.load([kinds.NODES]).nodes
    node = next((node for node in nodes if name in {node.name, *node_addresses(node)}), None)
    known = node_addresses(node) if node else {name}
    machines = (machine for pool in provider.pools(nodes).values() for machine in machines_of(pool))
    listed = next((machine["address"] for machine in machines if machine["address"] in known), None)
    if not (node or listed):
        if nearest := suggestion(name, (node.name for node in nodes)):
            session.run.warn(f"There is no node {name}.{nearest}")
        return {"changed": False, "diff": {"before": {}, "after": {}}}
    address = listed or (node.provider_id.partition("baremetal://")[2] if node else "") or min(known, default="")

    def abandon(current: Sequence[Node]) -> Step:
        now = next((item for item in current if node and item.uid == node.uid), None)
        _refuse_if_alive(now or node_at({"address": address}, current))
        return provider.abandon(address, now)

    _refuse_if_alive(node)
    if not session.run.read_only:
        with exclusive(session):
            _refuse_if_alive(node_at({"address": address}, session.cluster.read_afresh([kinds.NODES]).nodes))
            carry_out(abandon, session.cluster, deadline)
    session.run.warn(f"{address} has not been reset. Reset or reinstall it before it is switched on again.")
    return {"changed": True, "diff": {"before": {name: address}, "after": {}}}


def _refuse_if_alive(node: Node | None) -> None:
    if node and node.control_plane:
        raise InputError(
            f"{node.name} is a control-plane node, whose etcd member would stay behind. On Google Distributed Cloud, "
            "use replace_control_plane_node with nodepool_force_remove."
        )
    if node and node.ready:
        raise InputError(f"{node.name} is Ready, so it is not dead. Empty it with node_drain, and shrink its pool.")
