"""What goes into a plan, and what comes out."""

from __future__ import annotations

from dataclasses import dataclass, field

from .._drain.policy import Policy
from .._findings import Finding
from .._kube.objects import Node
from .._kube.snapshot import Snapshot, WorkloadId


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
    """An autoscaler adds destination nodes when pods do not fit."""
    repin: bool = False


@dataclass
class Plan:
    findings: list[Finding] = field(default_factory=list)
    no_surge: dict[WorkloadId, str] = field(default_factory=dict)
    """For `Policy.no_surge`."""

    @property
    def blockers(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.verdict == "blocked"]
