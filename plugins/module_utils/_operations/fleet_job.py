"""What converging, scaling and maintenance share, as jobs that go through a fleet."""

from __future__ import annotations

import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from .._findings import Finding, refuse_blockers, warning_lines
from .._health.monitor import HealthRules
from .._kube import kinds
from .._options.common import STOPS
from .._options.window import why_closed
from .._session import Session
from .._state.ledger import Ledger
from .._values import Json


@dataclass(frozen=True)
class Window:
    text: str | None
    option: str

    def deferral(self) -> str:
        """Why no work may start now, if so."""
        return why_closed(self.text, time.time(), self.option)


@dataclass(frozen=True)
class JobRequest:
    window: Window
    health: HealthRules
    stop_after: str
    planned: Collection[str] | None
    """The tokens of the work that the plan listed; None for a call that is its own plan."""
    hooks: Collection[str]
    reason: str | None
    """Instead of going on, fail for this reason."""

    def stops_before(self, phase: str) -> bool:
        return STOPS.index(self.stop_after) < STOPS.index(phase)


@dataclass(frozen=True)
class Work:
    """One line of a cluster's row in the fleet's table."""

    words: str
    kind: str
    tokens: Sequence[str]
    """What a later call must find in its plan, to do it."""
    begun: bool = False


def cluster_id(session: Session) -> str:
    """The same for two inventory hosts that reach one cluster, by whatever addresses."""
    return min((node.uid for node in session.cluster.load([kinds.NODES]).nodes), default=session.kube.server)


def fleet_row(
    session: Session, window: Window, ledger: Ledger, todo: Sequence[Work], findings: Sequence[Finding] = ()
) -> Json:
    """What the fleet's table needs of a cluster."""
    return {
        "todo": [work.words for work in todo],
        "steps": sorted({token for work in todo for token in work.tokens}),
        "kinds": sorted({work.kind for work in todo} - {""}),
        "begun": any(work.begun for work in todo),
        "baking": ledger.baking,
        "deferred": window.deferral() if todo else "",
        "cluster_id": cluster_id(session),
        "notes": [],
        "attention": [],
        "plan_warnings": warning_lines(findings),
    }


def stop_if_blocked(session: Session, headline: str, findings: Sequence[Finding]) -> None:
    refuse_blockers(headline, findings, session.consents, session.label("allow"))
