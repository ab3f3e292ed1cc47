"""The modules behind the jobs that go through a fleet in waves."""

from __future__ import annotations

from dataclasses import replace

from .._errors import InputError
from .._kube.selection import NodeSelection
from .._maintenance.job import Maintenance, MaintenanceRequest
from .._operations.bake import bake
from .._operations.exclusive import exclusive
from .._operations.fleet_job import JobRequest
from .._options.reader import Options
from .._providers.base import PoolRequest
from .._scaling.converge import ScalingRequest, work_off
from .._scaling.scale import scale
from .._scaling.steps import Listed
from .._session import Session
from .._values import Json, one_line, parse_duration, parse_share
from .safeguards import health_rules, window_of


def _begin(session: Session, options: Options, topic: str, job: str) -> JobRequest:
    session.run.topic = topic
    session.run.read_only |= options["stop_after"] == "plan"
    # Only the roles can run a hook, and only they come with a plan.
    hooks = [name for name, path in options["hooks"].items() if path and options["planned"] is not None]
    reason = options["reason"] and one_line(options["reason"], 1000)
    health = replace(health_rules(session, options), job=job)
    return JobRequest(window_of(options), health, options["stop_after"], options["planned"], hooks, reason)


def _scaling(session: Session, options: Options, topic: str) -> ScalingRequest:
    job = _begin(session, options, topic, "shrink")
    return ScalingRequest(job, options.duration("soak"), options["manage_pools"], bool(options["approved_by"]))


def pool_convergence(session: Session, options: Options) -> Json:
    request, listing = _scaling(session, options, "converge"), []
    if options["pools"] is None:
        raise InputError(f"{options.label('pools')} is not set. List the pools, each with a name; [] lists none.")
    for entry in options["pools"]:
        if entry["size"] is not None and entry["size"] < 0:
            raise InputError(f"Pool {entry['name']} cannot have {entry['size']} nodes. Give a size of 0 or more.")
        pool = PoolRequest(entry["name"], entry["size"], entry["machine_type"], entry["version"], entry["spec"])
        revision = options["revision"] if entry["revision"] is None else entry["revision"]
        listing.append(Listed(pool, entry["like"], (revision or "").strip(), _max_age(entry)))
    return work_off(session, lambda survey: survey.steps(listing), request, listing)


def _max_age(entry: Json) -> float | None:
    text, label = (entry["max_age"] or "").strip(), f"max_age of pool {entry['name']}"
    if text and not (text[-1].isalpha() and parse_duration(text, label)):  # 30 would be seconds, and meant as days.
        raise InputError(f"{label} is {text!r}. Give a time above zero with its unit, such as 30d.")
    return parse_duration(text, label) if text else None


def pool_scaling(session: Session, options: Options) -> Json:
    request, name = _scaling(session, options, "scale"), options.required("pool", "the name of the pool to scale")
    options.required("size", "the number of nodes that the pool should have")
    return scale(session, name, options.at_least("size", 0), request)


def wave_pause(session: Session, options: Options) -> Json:
    session.run.topic, session.cluster_reached = "bake", True
    rules, seconds = replace(health_rules(session, options), job="wave", only=()), options.duration("wave_pause")
    if not session.run.read_only:
        bake(session, rules, seconds)
    return {"changed": False}


def node_maintenance(session: Session, options: Options) -> Json:
    request = MaintenanceRequest(
        job=_begin(session, options, "maintain", "maintenance"),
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
        if options["phase"] == "return" and request.job.reason:
            raise maintenance.stop_at(options["name"], request.job.reason)
        if options["phase"] == "return":
            return maintenance.take_back(options["name"], options["boot_id"])
        result = maintenance.drain_next(may_begin=options["phase"] == "drain")
    if not result["machines"]:
        session.lock.release()
    return result
