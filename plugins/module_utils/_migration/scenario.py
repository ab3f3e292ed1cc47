"""A migration, put as the question that the pure plan answers."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import replace

from .._drain.marks import Mark
from .._kube.objects import HOSTNAME_LABEL, TYPE_LABEL, Node
from .._kube.snapshot import Snapshot
from .._operations.remove import Target, removal_of
from .._plan.model import Scenario
from .._plan.planner import PLAN_KINDS
from .._providers.base import Batch, Pool
from .._providers.prediction import once_started
from .._values import merged
from .fence import is_fenced
from .migration import Migration


def forward_scenario(migration: Migration, batches: Sequence[Batch], predict: bool = True) -> Scenario:
    """The drain of the last of `batches`, with the pods of the earlier ones still to place.

    With `predict`, green's missing nodes are made up; without, only its real ones count.
    """
    snapshot, wanted = migration.cluster.load(PLAN_KINDS), batches[-1].green
    leaving = frozenset(
        node.name
        for node in migration.nodes_of(migration.blue, snapshot)
        if any(batch.nodes is None or node.name in batch.nodes for batch in batches)
    )
    real = [node for node in migration.nodes_of(migration.green, snapshot) if node.ready]
    can_grow = wanted.scaling is not None and migration.provider.counts_on_autoscaler
    if can_grow and not wanted.size:  # One node stands for those that the autoscaler will add.
        wanted, predict = replace(wanted, size=1), True
    predicted = missing_nodes(migration, wanted, real, snapshot) if predict else []
    arriving = [_renamed(node) if node.name in leaving else node for node in predicted]
    is_whole = any(batch.nodes is None for batch in batches)
    return Scenario(
        snapshot,
        leaving,
        migration.policy,
        time.time(),
        arriving=(*arriving, *_as_fenced(migration, snapshot, leaving)),
        destination=frozenset(node.name for node in (*real, *arriving)),
        can_grow=can_grow and is_whole,
        repin=migration.request.repin,
        old_pool=migration.blue,
        removal=removal_of(
            migration.provider, migration.pools, Target(migration.blue, None if is_whole else sorted(leaving))
        ),
        steps=tuple(batch.nodes for batch in batches if batch.nodes),
        turn_of=migration.request.order.turn_of,
    )


def _as_fenced(migration: Migration, snapshot: Snapshot, leaving: frozenset[str]) -> list[Node]:
    """What a killed run has left closed will open, and `only_green` closes the other pools."""
    fenced = (node for node in snapshot.nodes if node.name not in leaving and is_fenced(migration, node))
    changed = {node.name: migration.marker.without(node, [Mark.TAINT]) for node in fenced}
    for node in migration.other_nodes(snapshot) if migration.request.only_green else ():
        changed[node.name] = Node(merged(changed.get(node.name, node).raw, {"spec": {"unschedulable": True}}))
    return list(changed.values())


def missing_nodes(migration: Migration, wanted: Pool, real: Sequence[Node], snapshot: Snapshot) -> list[Node]:
    if len(real) >= wanted.size:
        return []
    like = migration.pools.get(wanted.name if real else migration.blue)
    predicted = once_started(migration.provider.predict_nodes, wanted, like)
    return [_sized(node, snapshot) for node in _still_to_come(predicted, real)]


def _still_to_come(predicted: Sequence[Node], real: Sequence[Node]) -> list[Node]:
    """Each real node stands for the predicted one of its name, or else for one in its zone."""
    left = list(predicted)
    for node in real[: len(left)]:
        left.remove(max(left, key=lambda other: (other.name == node.name, other.zone == node.zone)))
    return left


def _renamed(node: Node) -> Node:
    """A machine that is handed over keeps its name, but its two lives are two nodes."""
    name = f"{node.name}-rejoined"
    return Node(merged(node.raw, {"metadata": {"name": name, "labels": {HOSTNAME_LABEL: name}}}))


def _sized(node: Node, snapshot: Snapshot) -> Node:
    """Any node of the same machine type tells a size that the provider does not know."""
    if node.status.get("allocatable") or not (machine_type := node.labels.get(TYPE_LABEL)):
        return node
    twin = next((other for other in snapshot.nodes if other.labels.get(TYPE_LABEL) == machine_type), None)
    return Node(merged(node.raw, {"status": {"allocatable": twin.status.get("allocatable")}})) if twin else node
