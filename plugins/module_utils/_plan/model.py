"""What goes into a plan, and what comes out."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Literal

from .._findings import Consents, Finding
from .._kube.objects import Node
from .._kube.snapshot import Snapshot, WorkloadId
from .._values import Json
from .._workloads.classify import Classified, Method
from .._workloads.foreign_policies import ForeignPolicies
from .._workloads.policy import Policy

Fit = Literal["fits", "no", "unknown"]


@dataclass(frozen=True)
class Removal:
    """Machines that end, or are reset, and what takes their place."""

    old: tuple[Node, ...]
    """For an autoscaled pool with no node, the one that it would start."""
    expected: tuple[Node, ...] = ()
    """Nodes that will run their DaemonSets by then, though they may not yet."""
    possible: tuple[Node, ...] = ()
    """Nodes that an autoscaler would start for a pod."""


@dataclass(frozen=True)
class Scenario:
    snapshot: Snapshot
    leaving: frozenset[str]
    """The names of the nodes to empty."""
    policy: Policy
    now: float
    arriving: tuple[Node, ...] = ()
    """Nodes that will exist by then, or that exist and will then look like this."""
    destination: frozenset[str] = frozenset()
    """The names of the new pool's nodes, real or arriving. Pods may go to any other node too."""
    can_grow: bool = False
    """An autoscaler adds destination nodes when pods do not fit; with no destination, nodes like those that leave."""
    repin: bool = False
    old_pool: str = ""
    """A selector on a label with this value is a pin, whatever the label's key."""
    removal: Removal | None = None
    """None if the nodes' machines stay."""
    steps: tuple[tuple[str, ...], ...] = ()
    """The nodes that are emptied before the rest, step by step."""
    turn_of: Callable[[Classified], int] = lambda item: 0
    """Workloads of different turns move one after the other."""


@dataclass(frozen=True)
class Repin:
    """An edit of a pod template that lets it run on both pools. `patch` and `undo` are JSON merge patches."""

    workload: WorkloadId
    uid: str
    patch: Json
    undo: Json


@dataclass(frozen=True)
class Move:
    workload: WorkloadId
    pods: int
    method: Method
    how: str
    why: str
    """Why it gets no successor first, if so."""
    fit: Fit | None
    """None when nothing replaces its pods."""
    rule: str = ""
    """The `match` of the user's rule that it gets."""


@dataclass(frozen=True, slots=True)
class Share:
    """One pod's requests: thousandths of a core, and bytes."""

    workload: str
    cpu: int
    memory: int
    moves: bool


@dataclass(frozen=True)
class NodeLoad:
    name: str
    role: Literal["leaving", "destination", "other"]
    cpu: int
    memory: int
    """What it can allocate; 0 if that is unknown."""
    pods: list[Share]


@dataclass
class Estimate:
    seconds: float | None = None
    """Of the whole drain; None if nothing tells."""
    pace_setter: WorkloadId | None = None
    limit: str = ""
    """The one that keeps it waiting for other workloads, if any."""
    gaps: dict[WorkloadId, float | None] = field(default_factory=dict)
    unknown: dict[WorkloadId, str] = field(default_factory=dict)
    """Workloads that may take longer, and why."""


@dataclass
class Plan:
    findings: list[Finding] = field(default_factory=list)
    no_surge: dict[WorkloadId, str] = field(default_factory=dict)
    """For `Policy.no_surge`."""
    floors: dict[WorkloadId, int] = field(default_factory=dict)
    """For `Policy.floors`."""
    foreign: ForeignPolicies = field(default_factory=ForeignPolicies)
    """For `Policy.foreign`."""
    machines_end: bool = False
    """For `Policy.machines_end`."""
    destination: frozenset[str] = frozenset()
    """For `Policy.destination`."""
    moves: list[Move] = field(default_factory=list)
    repins: list[Repin] = field(default_factory=list)
    """The edits to make before the drain; empty unless the scenario asks for them."""
    before: list[NodeLoad] = field(default_factory=list)
    after: list[NodeLoad] = field(default_factory=list)
    consents: Consents = field(default_factory=Consents)
    estimate: Estimate = field(default_factory=Estimate)

    @property
    def blockers(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.verdict == "blocked"]

    def applied_to(self, policy: Policy) -> Policy:
        """The policy under which the drain does what this plan says."""
        repinned = frozenset(repin.workload for repin in self.repins)
        policy = replace(policy, machines_end=self.machines_end, destination=self.destination)
        return replace(policy, no_surge=self.no_surge, floors=self.floors, foreign=self.foreign, repinned=repinned)


def usage(loads: list[NodeLoad]) -> dict[str, float]:
    """The requested share of the destination's CPU and memory, or of all that remains if there is no destination."""
    nodes = [load for load in loads if load.role == "destination"] or [load for load in loads if load.role == "other"]
    if not nodes or not all(load.cpu and load.memory for load in nodes):
        return {}
    return {
        "cpu": sum(pod.cpu for load in nodes for pod in load.pods) / sum(load.cpu for load in nodes),
        "memory": sum(pod.memory for load in nodes for pod in load.pods) / sum(load.memory for load in nodes),
    }
