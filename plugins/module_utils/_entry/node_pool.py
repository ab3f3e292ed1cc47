"""`node_pool`: one pool by itself, or a migration's green or blue."""

from __future__ import annotations

from .._operations.ensure import delete_pool, ensure_pool
from .._operations.exclusive import refuse_missing_namespace
from .._options.reader import Options
from .._providers.base import PoolRequest
from .._session import Session
from .._values import Json
from .migration import as_phase


def node_pool(session: Session, options: Options) -> Json:
    if options["migration"]:
        return as_phase(session, options, "provision" if options["state"] == "present" else "retire")
    name = Options({"name": options["name"]}).required("name", "the pool's name")
    size = None if options["size"] is None else options.at_least("size", 0)
    session.run.topic = f"pool {name}"
    refuse_missing_namespace(session)
    if options["state"] == "absent":
        return delete_pool(session, name)
    request = PoolRequest(name, size, options["machine_type"], options["version"], options["spec"])
    return ensure_pool(session, request, options["like"])
