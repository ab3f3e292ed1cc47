"""`node_drain`: chosen nodes by themselves, or a migration's blue."""

from __future__ import annotations

from .._kube.selection import NodeSelection
from .._operations.node_state import set_node_state
from .._options.reader import Options
from .._session import Session
from .._values import Json
from .migration import as_phase


def node_drain(session: Session, options: Options) -> Json:
    if options["migration"]:
        return as_phase(session, options, "drain")
    select, session.run.topic = NodeSelection(options["nodes"], options["selector"]), "drain"
    return set_node_state(session, select, options["state"], options["lift_foreign_cordons"], options["can_grow"])
