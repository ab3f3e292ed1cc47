"""`gdc_maintenance`. The admin cluster's own drain ignores budgets or forces at a deadline, so ours comes first."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from .._errors import InputError
from .._kube import kinds
from .._kube.objects import Node
from .._kube.selection import NodeSelection
from .._operations.exclusive import exclusive
from .._operations.node_state import set_node_state
from .._operations.remove import refuse_unless_empty
from .._providers.base import Done, Step, Waiting
from .._providers.gdc.cluster_edits import with_maintenance
from .._providers.gdc.site import GROUP
from .._providers.gdc.writer import Edit
from .._providers.metal.inventory import node_at
from .._session import Session
from .._values import Json, some
from .cluster_update import ClusterUpdate

_TAINT = f"{GROUP}/maintenance"


def set_maintenance(session: Session, select: NodeSelection, is_wanted: bool) -> Json:
    update = ClusterUpdate(session)
    nodes = select.checked(session.cluster.load([kinds.NODES]))
    names = [node.name for node in nodes]
    edits = [Edit("Cluster", update.site.name, partial(with_maintenance, _addresses(update, nodes), is_wanted))]
    if diff := update.diff(edits):
        if is_wanted and (down := [node.name for node in nodes if not node.ready]):
            raise InputError(f"Only Ready nodes can enter maintenance, and {some(down)} is not. See dead_node.")
        update.check(edits)

    def has_followed(current: Sequence[Node]) -> Step:
        tainted = {node.name for node in current if any(taint["key"] == _TAINT for taint in node.taints)}
        behind = [name for name in names if (name in tainted) != is_wanted]
        return Waiting(f"{some(behind)} to {'enter' if is_wanted else 'leave'} maintenance") if behind else Done()

    session.run.topic = "maintenance"
    result = set_node_state(session, NodeSelection(names), "drained") if is_wanted else {}
    if diff and not session.run.read_only:
        with exclusive(session):
            if is_wanted:
                refuse_unless_empty(session.cluster.read_afresh(kinds.WATCHED_KINDS), nodes, session.policy)
            update.apply(edits)
    if not session.run.read_only:
        update.until(has_followed)
    result = result or set_node_state(session, NodeSelection(names), "schedulable")
    return {"changed": bool(diff or result["changed"]), "diff": diff, "nodes": names, "moved": result["moved"]}


def _addresses(update: ClusterUpdate, nodes: Sequence[Node]) -> list[str]:
    machines = [machine for pool in update.site.all_pools() for machine in pool.spec.get("nodes") or ()]
    found = {node.name: machine["address"] for machine in machines if (node := node_at(machine, nodes))}
    if strangers := [node.name for node in nodes if node.name not in found]:
        raise InputError(f"{some(strangers)} is in no pool of cluster {update.site.name}. Check the names.")
    return list(found.values())
