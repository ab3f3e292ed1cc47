"""What converging, scaling and maintenance share: the window, the lock, and the emptying of chosen nodes."""

from __future__ import annotations

import hashlib
import json
import time
from collections.abc import Sequence

from .._findings import Finding
from .._kube import kinds
from .._migration.migration import STOPS
from .._plan.render import refuse_blockers
from .._session import Session
from .._values import Json
from .window import why_closed


def digest(*values: object) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True, default=str).encode()).hexdigest()[:12]


def begin(session: Session, topic: str) -> None:
    """Refuses bad options before the cluster is asked anything."""
    session.run.topic = topic
    session.run.read_only |= session.choice("stop_after", STOPS) == "plan"
    session.deadline()
    deferral(session)


def deferral(session: Session) -> str:
    return why_closed(session.params["window"], time.time(), session.label("window"))


def cluster_id(session: Session) -> str:
    """The same for two inventory hosts that reach one cluster, by whatever addresses."""
    return min((node.uid for node in session.cluster.load([kinds.NODES]).nodes), default=session.kube.server)


def outlook(session: Session, todo: Sequence[str]) -> Json:
    """What the fleet's table needs of a cluster."""
    return {"todo": list(todo), "deferred": deferral(session) if todo else "", "cluster_id": cluster_id(session)}


def stop_if_blocked(session: Session, headline: str, findings: Sequence[Finding]) -> None:
    refuse_blockers(headline, findings, session.consents, session.label("allow"))
