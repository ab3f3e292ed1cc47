"""`migration`, and the phase that a module which joins a migration is."""

from __future__ import annotations

import re

from .._drain.marks import migration_owner
from .._errors import InputError
from .._health.gates import parse_gates
from .._health.monitor import HealthRules
from .._migration.engine import lock_only, run_phase
from .._migration.hold import hold_pool
from .._migration.migration import Call, Request
from .._options.reader import Options
from .._providers.base import PoolRequest
from .._session import Session
from .._values import Json, one_line


def migration(session: Session, options: Options) -> Json:
    return as_phase(session, options, options["phase"])


def as_phase(session: Session, options: Options, phase: str) -> Json:
    session.run.topic = phase
    if phase in ("lock", "release"):
        return lock_only(session, keep=phase == "lock")
    if phase == "hold":
        is_named = {"blue", "green"} <= set(session.run.extra_options)
        named = migration_owner(options["blue"], options["green"]) if is_named else None
        return {"next": None, "locked": False, **hold_pool(session, named, options["report_dir"])}
    hooks = (bool(options["hooks"].get(f"{when}_{phase}")) for when in ("before", "after"))
    call = Call(phase, options["reason"] and one_line(options["reason"], 1000), *hooks)
    return run_phase(session, _request(session, options, needs_pools=phase != "rollback"), call)


def _request(session: Session, options: Options, needs_pools: bool) -> Request:
    meanings = {"blue": "the name of the pool to replace", "green": "a name for the new pool"}
    blue, green = (options.required(*item) if needs_pools or options[item[0]] else "" for item in meanings.items())
    if blue and blue == green:
        raise InputError(f"Blue and green are both {blue!r}. Give {options.label('green')} a new name.")
    auto_size = str(options["size"]).strip().lower() == "auto"
    size = None if options["size"] is None or auto_size else options.at_least("size", 1)
    gates = parse_gates(options["gates"], session.run.secrets)
    if len({gate.name for gate in gates}) < len(gates):
        raise InputError(f"Two entries of {options.label('gates')} have the same name. Rename one.")
    return Request(
        blue=blue,
        green=PoolRequest(green, size, options["machine_type"], options["version"], options["green_spec"]),
        auto_size=auto_size,
        headroom=_percentage(options["headroom"], options.label("headroom")),
        managed=options["manage_pools"],
        soak=None if options["soak"] is None else options.duration("soak"),
        stop_after=options["stop_after"],
        on_failure=options["on_failure"],
        health=HealthRules(options.duration("health_grace"), session.settings.health_ignore, gates),
        canary=options["canary"],
        repin=options["repin"],
        report_dir=options["report_dir"],
    )


def _percentage(value: str, option: str) -> float:
    if not (found := re.fullmatch(r"([1-8]?\d|90) ?%?", value.strip())):
        raise InputError(f"{option} is {value!r}. Set it to a whole percentage from 0 to 90, such as 20%.")
    return int(found[1]) / 100
