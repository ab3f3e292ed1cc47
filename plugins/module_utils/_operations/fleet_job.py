"""What converging, scaling and maintenance share, as jobs that go through a fleet."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import dataclass

from .._findings import Finding, refuse_blockers
from .._kube import kinds
from .._options.window import why_closed
from .._session import Session
from .._values import Json


@dataclass(frozen=True)
class Window:
    text: str | None
    option: str

    def deferral(self) -> str:
        """Why no work may start now, if so."""
        return why_closed(self.text, time.time(), self.option)


def cluster_id(session: Session) -> str:
    """The same for two inventory hosts that reach one cluster, by whatever addresses."""
    return min((node.uid for node in session.cluster.load([kinds.NODES]).nodes), default=session.kube.server)


def fleet_row(session: Session, window: Window, todo: Sequence[str]) -> Json:
    """What the fleet's table needs of a cluster."""
    return {"todo": list(todo), "deferred": window.deferral() if todo else "", "cluster_id": cluster_id(session)}


def stop_if_blocked(session: Session, headline: str, findings: Sequence[Finding]) -> None:
    refuse_blockers(headline, findings, session.consents, session.label("allow"))
