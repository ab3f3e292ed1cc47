"""Changes to nodes that are put back later. Each is noted on the node in the same write, so only ours are undone."""

from __future__ import annotations

import json
import time
from collections.abc import Callable, Collection, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from enum import StrEnum
from functools import lru_cache
from typing import Protocol

from .._kube import kinds
from .._kube.client import ApiError
from .._kube.cluster import Cluster
from .._kube.objects import EXCLUDE_FROM_BALANCERS, PREFIX, Node
from .._typed import MALFORMED, typed
from .._values import Json, merged
from .._workloads.behaviour import CORDON_TAINT
from .._workloads.classify import DRAIN_TAINT, DRAIN_TAINT_KEYS
from .._workloads.steering import SOFT_TAINT

MARKS_ANNOTATION = PREFIX + "marks"


class Mark(StrEnum):
    CORDON = "cordon"
    TAINT = "taint"
    SHIELD = "shield"
    KARPENTER_SHIELD = "karpenter_shield"
    EXCLUDE = "exclude"
    NO_SYNC = "no_sync"
    """Comes and goes with the taint, which Google Distributed Cloud would otherwise take off again."""


SHIELDS = {
    Mark.SHIELD: "cluster-autoscaler.kubernetes.io/scale-down-disabled",
    Mark.KARPENTER_SHIELD: "karpenter.sh/do-not-disrupt",
}
"""For each autoscaler, a mark of its own and the annotation that keeps it from removing a node."""
_ANNOTATIONS = {**SHIELDS, Mark.NO_SYNC: "baremetal.cluster.gke.io/label-taint-no-sync"}
_ONLY_WITH_LABEL = {Mark.KARPENTER_SHIELD: "karpenter.sh/nodepool", Mark.NO_SYNC: "baremetal.cluster.gke.io/node-pool"}

Originals = dict[str, str | None]
"""For each mark of ours on a node, the value that it replaced."""


class Journal(Protocol):
    """A second copy of the originals, for providers that strip what they did not put on a node."""

    def node_originals(self, uid: str) -> Originals: ...

    def remember_nodes(self, originals: Mapping[str, Originals]) -> None: ...


FORMAT = 2
CLOSING = (Mark.CORDON, Mark.TAINT, Mark.EXCLUDE, Mark.NO_SYNC)
NODE_DRAIN, NODE_POOL, MAINTENANCE = "node_drain", "node_pool", "maintenance"
UNNAMED = ""
"""The owner of marks of format 1, which named none, that some unfinished job left."""


def migration_owner(blue: str, green: str) -> str:
    return f"migration of {blue} to {green}"


def shrink_owner(pool: str) -> str:
    return f"shrink of {pool}"


@dataclass(frozen=True)
class Marks:
    """The annotation of one node."""

    format: int = FORMAT
    since: float | None = None
    originals: Originals = field(default_factory=dict)
    owners: dict[str, str] = field(default_factory=dict)

    def owner_of(self, mark: str) -> str:
        """In format 1, only node_drain ended with marks and no shield."""
        unnamed_shield = Mark.SHIELD in self.originals and Mark.SHIELD not in self.owners
        return self.owners.get(mark, UNNAMED if unnamed_shield else NODE_DRAIN)


@lru_cache(256)  # A drain reads every node's on each pass, and most are alike.
def _decoded(annotation: str) -> Marks | None:
    try:
        marks = typed(Marks, json.loads(annotation))
    except MALFORMED:
        return None
    return marks if marks.format <= FORMAT and marks.originals and marks.originals.keys() <= set(Mark) else None


def marks_of(node: Node) -> Marks:
    return (MARKS_ANNOTATION in node.annotations and _decoded(node.annotations[MARKS_ANNOTATION])) or Marks()


def has_damaged_marks(node: Node) -> bool:
    """Then they count as someone else's."""
    return MARKS_ANNOTATION in node.annotations and not _decoded(node.annotations[MARKS_ANNOTATION])


def marks_on(node: Node) -> Originals:
    """Whichever job put them there."""
    return marks_of(node).originals


def marked_since(nodes: Iterable[Node]) -> float | None:
    """When a drain first closed any of these nodes to new pods."""
    closed = (marks for marks in map(marks_of, nodes) if marks.originals.keys() & {Mark.CORDON, Mark.TAINT})
    return min((marks.since for marks in closed if marks.since is not None), default=None)


def _value(node: Node, mark: Mark) -> str | None:
    if mark in _ANNOTATIONS:
        return node.annotations.get(_ANNOTATIONS[mark])
    if mark is Mark.EXCLUDE:
        return node.labels.get(EXCLUDE_FROM_BALANCERS)
    present = node.cordoned if mark is Mark.CORDON else any(taint["key"] in DRAIN_TAINT_KEYS for taint in node.taints)
    return "true" if present else None


def _with_companion(marks: Collection[Mark]) -> list[Mark]:
    return [*marks, Mark.NO_SYNC] if Mark.TAINT in marks else list(marks)


def _missing(node: Node, marks: Collection[Mark]) -> list[Mark]:
    applying = (
        mark for mark in _with_companion(marks) if mark not in _ONLY_WITH_LABEL or _ONLY_WITH_LABEL[mark] in node.labels
    )
    return [mark for mark in applying if not is_set(node, mark)]


def is_set(node: Node, mark: Mark) -> bool:
    """An autoscaler heeds no value but true."""
    return _value(node, mark) == "true" if mark in SHIELDS else _value(node, mark) not in (None, "false")


class Marker:
    """Puts marks in the name of one job, and lifts no other job's."""

    def __init__(
        self,
        cluster: Cluster,
        owner: str,
        journal: Journal | None = None,
        cordon_only: Callable[[Node], bool] = lambda node: False,
    ) -> None:
        """A node that is `cordon_only` refuses every other change, and the lifting of that one."""
        self._cordon_only = cordon_only
        self._cluster = cluster
        self._owner = owner
        self._journal = journal

    def ours(self, node: Node) -> Originals:
        marks, journaled = marks_of(node), self._journal.node_originals(node.uid) if self._journal else {}
        # With a journal, that says which unnamed marks are ours.
        owners = (self._owner,) if self._journal else (self._owner, UNNAMED)
        return {
            **{
                mark: journaled[mark] for mark in journaled if marks.owners.get(mark, UNNAMED) in (self._owner, UNNAMED)
            },
            **{mark: value for mark, value in marks.originals.items() if marks.owner_of(mark) in owners},
        }

    def apply(self, nodes: Iterable[Node], put: Collection[Mark] = (), lift: Collection[Mark] = ()) -> None:
        """Writes only to nodes that need it."""
        todo = [node for node in nodes if self._patch(node, put, lift)]
        if self._journal and put:
            new = {node.uid: {str(m): _value(node, m) for m in _missing(node, put)} for node in todo}
            self._journal.remember_nodes(new)
        if todo:
            with ThreadPoolExecutor(8) as executor:
                list(executor.map(lambda node: self._write(node, put, lift), todo))

    def without(self, node: Node, marks: Collection[Mark]) -> Node:
        """The node as it would be with these marks lifted."""
        raw = merged(node.raw, self._patch(node, (), marks) or {})
        if not raw["spec"].get("unschedulable"):  # The node controller removes this taint with the cordon.
            raw["spec"] = {
                **raw["spec"],
                "taints": [item for item in Node(raw).taints if item["key"] != CORDON_TAINT["key"]],
            }
        return Node(raw)

    def _write(self, node: Node, put: Collection[Mark], lift: Collection[Mark]) -> None:
        kube, path = self._cluster.kube, kinds.NODES.path_of(node)
        while patch := self._patch(node, put, lift):
            try:
                self._cluster.note(kinds.NODES, kube.patch(path, patch))
                return
            except ApiError as error:
                if error.status not in (404, 409):
                    raise
            if (raw := kube.find(path)) is None:
                return
            node = Node(raw)
            self._cluster.note(kinds.NODES, raw)

    def _patch(self, node: Node, put: Collection[Mark], lift: Collection[Mark]) -> Json | None:
        if self._cordon_only(node):
            closes = not node.cordoned and (Mark.CORDON in put or Mark.TAINT in put)
            return {"metadata": {"resourceVersion": node.version}, "spec": {"unschedulable": True}} if closes else None
        ours, on_node = self.ours(node), marks_of(node)
        values: dict[Mark, str | None] = dict.fromkeys(_missing(node, put), "true")
        originals = {**{str(mark): ours.get(mark, _value(node, mark)) for mark in values}, **on_node.originals}
        for mark in ours.keys() & set(_with_companion(lift)):
            if is_set(node, Mark(mark)):
                values[Mark(mark)] = ours[mark]
            originals.pop(mark, None)
        if not values and originals == on_node.originals:
            return None
        return _node_patch(node, values, self._note(on_node, originals, {*ours, *values}))

    def _note(self, before: Marks, originals: Originals, own: Collection[str]) -> str | None:
        owners = {mark: self._owner if mark in own else before.owner_of(mark) for mark in originals}
        since = before.since if before.originals.keys() & {Mark.CORDON, Mark.TAINT} else round(time.time())
        return json.dumps(vars(Marks(FORMAT, since, originals, owners))) if originals else None


def _node_patch(node: Node, values: Mapping[Mark, str | None], note: str | None) -> Json:
    metadata: Json = {"resourceVersion": node.version, "annotations": {MARKS_ANNOTATION: note}}
    spec: Json = {}
    for mark, value in values.items():
        if mark in _ANNOTATIONS:
            metadata["annotations"][_ANNOTATIONS[mark]] = value
        elif mark is Mark.EXCLUDE:
            metadata["labels"] = {EXCLUDE_FROM_BALANCERS: value}
        elif mark is Mark.CORDON:
            spec["unschedulable"] = True if value else None
        else:
            others = [taint for taint in node.taints if taint["key"] not in DRAIN_TAINT_KEYS]
            spec["taints"] = [*others, DRAIN_TAINT, SOFT_TAINT] if value else others
    return {"metadata": metadata, "spec": spec}
