"""`migration`, and the phase that a module which joins a migration is."""

from __future__ import annotations

import re

from .._drain.marks import migration_owner
from .._drain.order import Order
from .._errors import InputError
from .._migration.engine import lock_only, run_phase
from .._migration.hold import hold_pool
from .._migration.migration import Call, Request
from .._migration.news import Herald
from .._migration.webhooks import Receiver, parse_receivers
from .._operations.fleet_job import Window
from .._options.reader import Options
from .._providers.base import PoolRequest
from .._providers.registry import PROVIDERS
from .._session import Session
from .._values import Json, one_line, parse_share
from .safeguards import health_rules, window_of


def migration(session: Session, options: Options) -> Json:
    return as_phase(session, options, options["phase"])


def as_phase(session: Session, options: Options, phase: str) -> Json:
    session.run.topic = phase
    if phase in ("lock", "release"):
        return lock_only(session, keep=phase == "lock")
    herald = Herald(session, _receivers(session, options, phase))
    with herald.failures_told(options["blue"] or "", options["green"] or "", phase):
        return _work(session, options, phase, herald)


def _receivers(session: Session, options: Options, phase: str) -> tuple[Receiver, ...]:
    """A run that only plans tells nobody, and a bad entry does not bar the way back."""
    goes_back = phase in ("hold", "rollback")
    try:
        receivers = parse_receivers(options["notify"], options.label("notify"))
    except InputError as error:
        if not goes_back:
            raise
        session.run.warn(str(error))
        return ()
    return () if session.run.read_only or (options["stop_after"] == "plan" and not goes_back) else receivers


def _work(session: Session, options: Options, phase: str, herald: Herald) -> Json:
    if phase == "hold":
        is_named = {"blue", "green"} <= set(session.run.extra_options)
        named = migration_owner(options["blue"], options["green"]) if is_named else None
        return {"next": None, "locked": False, **hold_pool(session, named, options["report_dir"], herald)}
    before, after = (bool(options["hooks"].get(f"{when}_{phase}")) for when in ("before", "after"))
    call = Call(phase, options["reason"] and one_line(options["reason"], 1000), before, after, herald.receivers)
    result = run_phase(session, _request(session, options, needs_pools=phase != "rollback"), call)
    return {**result, "fails_on": [name for name in options["fail_on"] if _is_met(name, result)]}


def _is_met(condition: str, result: Json) -> bool:
    is_last = result["next"] is None
    return {
        "drift": is_last and result["outcome"] == "planned",
        "paused": is_last and result["outcome"] == "paused",
        "attention": "by_hand" in result or (is_last and bool(result.get("summary", {}).get("awaits_approval"))),
        "warning": any(item["verdict"] == "warning" for item in result.get("plan", {}).get("findings", ())),
    }[condition]


def _request(session: Session, options: Options, needs_pools: bool) -> Request:
    meanings = {"blue": "the name of the pool to replace", "green": "a name for the new pool"}
    blue, green = (options.required(*item) if needs_pools or options[item[0]] else "" for item in meanings.items())
    if blue and blue == green:
        raise InputError(f"Blue and green are both {blue!r}. Give {options.label('green')} a new name.")
    auto_size = str(options["size"]).strip().lower() == "auto"
    size = None if options["size"] is None or auto_size else options.at_least("size", 1)
    provider = PROVIDERS.get(options["provider"])
    order, stops_at_canary = _order(options) if needs_pools else Order(), options["stop_after"] == "canary"
    return Request(
        blue=blue,
        green=PoolRequest(green, size, options["machine_type"], options["version"], options["green_spec"]),
        auto_size=auto_size,
        headroom=_percentage(options["headroom"], options.label("headroom")),
        managed=options["manage_pools"] and (provider is None or provider.writes_pools),
        surge=None if options["surge"] is None else parse_share(options["surge"], options.label("surge"), 1),
        soak=None if options["soak"] is None else options.duration("soak"),
        stop_after="drain" if stops_at_canary else options["stop_after"],
        stops_at_canary=stops_at_canary,
        on_failure=options["on_failure"],
        health=health_rules(session, options),
        canary=options["canary"] and not order.first,
        order=order,
        gap_window=window_of(options, "gap_window") if needs_pools else Window(None, ""),
        only_green=options["only_green"],
        repin=options["repin"],
        report_dir=options["report_dir"],
        window=window_of(options) if needs_pools else Window(None, ""),
        approve_before=tuple(options["approve_before"]),
        approved_by=one_line(options["approved_by"] or "", 200),
        approved_stop=options["approved_stop"],
        approved_plan=options["approved_plan"],
        revision=(options["revision"] or "").strip(),
    )


def _order(options: Options) -> Order:
    order = Order(_globs(options, "first"), _globs(options, "last"))
    if options["stop_after"] == "canary" and not order.first:
        raise InputError(
            f"{options.label('stop_after')} is canary, and {options.label('first')} names no workload. Name some."
        )
    return order


def _globs(options: Options, name: str) -> tuple[str, ...]:
    globs = tuple(filter(None, (glob.strip() for glob in options[name])))
    for glob in (glob for glob in globs if not re.fullmatch(r"[^/\s]+/[^/\s]+", glob)):
        raise InputError(f"{options.label(name)} has the entry {glob!r}. Write NAMESPACE/NAME; globs are allowed.")
    return globs


def _percentage(value: str, option: str) -> float:
    if not (found := re.fullmatch(r"([1-8]?\d|90) ?%?", value.strip())):
        raise InputError(f"{option} is {value!r}. Set it to a whole percentage from 0 to 90, such as 20%.")
    return int(found[1]) / 100
