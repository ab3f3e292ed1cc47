"""`pool_convergence`, `pool_scaling` and `node_maintenance`."""

from __future__ import annotations

from .._errors import InputError
from .._kube.selection import NodeSelection
from .._maintenance.job import Maintenance, MaintenanceRequest
from .._operations.exclusive import exclusive
from .._operations.fleet_job import Window
from .._options.reader import Options
from .._providers.base import PoolRequest
from .._scaling.converge import work_off
from .._scaling.scale import scale
from .._scaling.steps import Listed
from .._session import Session
from .._values import Json, one_line, parse_share


def _begin(session: Session, options: Options, topic: str) -> Window:
    session.run.topic = topic
    session.run.read_only |= options["stop_after"] == "plan"
    window = Window(options["window"], options.label("window"))
    window.deferral()  # Refuses a bad one before the cluster is asked anything.
    return window


def pool_convergence(session: Session, options: Options) -> Json:
    window, listing = _begin(session, options, "converge"), []
    if options["pools"] is None:
        raise InputError(f"{options.label('pools')} is not set. List the pools, each with a name; [] lists none.")
    for entry in options["pools"]:
        if entry["size"] is not None and entry["size"] < 0:
            raise InputError(f"Pool {entry['name']} cannot have {entry['size']} nodes. Give a size of 0 or more.")
        request = PoolRequest(entry["name"], entry["size"], entry["machine_type"], entry["version"], entry["spec"])
        revision = options["revision"] if entry["revision"] is None else entry["revision"]
        listing.append(Listed(request, entry["like"], (revision or "").strip()))
    return work_off(session, lambda survey: survey.steps(listing), window, options["manage_pools"])


def pool_scaling(session: Session, options: Options) -> Json:
    window, name = _begin(session, options, "scale"), options.required("pool", "the name of the pool to scale")
    options.required("size", "the number of nodes that the pool should have")
    return scale(session, name, options.at_least("size", 0), window, options["manage_pools"])


def node_maintenance(session: Session, options: Options) -> Json:
    request = MaintenanceRequest(
        window=_begin(session, options, "maintain"),
        revision=options.required("revision", "a name for this round of maintenance, such as 2027-01"),
        at_once=parse_share(options["nodes_at_once"], options.label("nodes_at_once"), least=1),
        selection=NodeSelection(options["nodes"], options["selector"])
        if options["nodes"] or options["selector"]
        else None,
        pool=options["pool"],
    )
    maintenance = Maintenance(session, request)
    if session.run.read_only:
        return maintenance.plan()
    session.cluster_reached = True  # By the plan.
    with exclusive(session, spans_tasks=True, keep=True):
        maintenance.read()
        if options["phase"] == "return" and options["reason"]:
            raise maintenance.stop_at(options["name"], one_line(options["reason"], 1000))
        if options["phase"] == "return":
            return maintenance.take_back(options["name"], options["boot_id"])
        result = maintenance.drain_next(may_begin=options["phase"] == "drain")
    if not result["machines"]:
        session.lock.release()
    return result
