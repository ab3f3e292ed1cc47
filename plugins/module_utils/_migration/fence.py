"""Closes further nodes while pods move, so that the pods go where they are to stay."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from .._drain.loop import Selection
from .._drain.marks import Mark
from .._kube import kinds
from .._kube.objects import Node, Pod
from .._kube.snapshot import Snapshot, WorkloadId
from .._plan.demand import replacement
from .._plan.node_rules import node_refusal
from .._values import some
from .._workloads.classify import pods_to_move
from .migration import Migration


def _nothing(snapshot: Snapshot) -> list[Node]:
    return []


class Fence:
    """A taint, since database operators act on a cordon.

    The `rest` of a pool that goes in steps opens for any pod that finds no node. The `others` open only for a pod that
    is not being moved.
    """

    def __init__(
        self, migration: Migration, leaving: Selection, rest: Selection = _nothing, others: Selection = _nothing
    ) -> None:
        self._migration, self._leaving, self._rest, self._others = migration, leaving, rest, others
        self._moving: set[WorkloadId] = set()
        self._known: set[str] = set()
        """The nodes that have been closed, or passed over."""
        self._waiting: set[str] | None = None
        """The pods that are known to find no node."""

    @classmethod
    def around(cls, migration: Migration, leaving: Selection) -> Fence:
        rest = partial(migration.nodes_of, migration.blue) if migration.record.notes.pace else _nothing
        return cls(migration, leaving, rest, migration.other_nodes if migration.request.only_green else _nothing)

    def keep(self, snapshot: Snapshot) -> None:
        """Call on each pass of the drain."""
        migration, leaving = self._migration, {node.name for node in self._leaving(snapshot)}
        rest = [node for node in self._rest(snapshot) if node.name not in leaving]
        if not (nodes := [*rest, *self._others(snapshot)]):
            return
        pods = pods_to_move(snapshot, leaving, migration.policy)
        self._moving.update(snapshot.owner_of(pod)[0] for pod in pods)
        if pods and (new := [node for node in nodes if node.usable and node.uid not in self._known]):
            self._known.update(node.uid for node in new)
            migration.marker.apply(self._admitting(new, pods, snapshot), put=[Mark.TAINT])
        self._give_way(snapshot, rest, nodes)

    def _give_way(self, snapshot: Snapshot, rest: Sequence[Node], nodes: Sequence[Node]) -> None:
        waiting = [pod for pod in snapshot.pods_on("") if pod.unschedulable and not pod.terminating]
        for pod in (pod for pod in waiting if self._waiting is not None and pod.uid not in self._waiting):
            self._let_in(pod, rest if snapshot.owner_of(pod)[0] in self._moving else nodes, snapshot)
        self._waiting = {pod.uid for pod in waiting}

    def _admitting(self, nodes: Sequence[Node], pods: Sequence[Pod], snapshot: Snapshot) -> list[Node]:
        demands = (replacement(pod, snapshot.workloads[snapshot.owner_of(pod)[0]], snapshot) for pod in pods)
        distinct = {(item.node_rules, *(volume.name for volume in item.volumes)): item for item in demands}.values()
        opened = ((node, self._migration.marker.without(node, [Mark.TAINT])) for node in nodes)
        return [node for node, bare in opened if any(not node_refusal(demand, bare) for demand in distinct)]

    def _let_in(self, pod: Pod, nodes: Sequence[Node], snapshot: Snapshot) -> None:
        if opened := self._admitting([node for node in nodes if is_fenced(self._migration, node)], [pod], snapshot):
            self._migration.run.say(f"{pod.key} finds no node, so reopening {some(node.name for node in opened)}")
            self._lift(opened)

    def open(self) -> None:
        """Also what an earlier run has left closed."""
        snapshot = self._migration.cluster.load([kinds.NODES])
        leaving = {node.name for node in self._leaving(snapshot)}
        self._lift([node for node in snapshot.nodes if node.name not in leaving and is_fenced(self._migration, node)])
        self._known.clear()

    def _lift(self, nodes: Sequence[Node]) -> None:
        self._migration.marker.apply(nodes, lift=[Mark.TAINT])
        journaled = self._migration.record.nodes
        for node in nodes:  # Or the record would bar other jobs from them.
            journaled.get(node.uid, {}).pop(Mark.TAINT, None)
            if not journaled.get(node.uid):
                journaled.pop(node.uid, None)
        if nodes:
            self._migration.save()


def is_fenced(migration: Migration, node: Node) -> bool:
    """Ask it only of nodes that are not leaving."""
    return migration.unfinished is not None and Mark.TAINT in migration.marker.ours(node)
