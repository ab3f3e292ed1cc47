"""Reads each cluster's facts, and speaks for the fleet. Private, as the underscore says."""

from __future__ import annotations

import os
import time
import uuid
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from functools import partial
from typing import Any

from ansible import errors

from ..module_utils._errors import InputError
from ..module_utils._files import file_stem, replace_file
from ..module_utils._findings import Finding, warning_lines
from ..module_utils._options.common import FAIL_ON
from ..module_utils._values import Json, format_time, one_line, parse_duration, parse_share, some, to_json
from ._slices import is_slice, slice_error
from ._tables import Table, run_table, status_table
from ._variables import is_omitted, options_from_variables, parse_choices
from ._waves import FAILURES, PASSED, Member, Rules, State, schedule, why_not

REPORT_FORMAT = 1
# How ansible-core gives `omit` from 2.19 on.
_OMITTED: Any = getattr(errors, "AnsibleValueOmittedError", ())
_RULES = {"canaries": ("canary_clusters", 0), "size": ("wave_size", 1), "max_failures": ("max_failures", 0)}
_GRAVEST_FIRST = ("invalid", "held", "rolled_back", "blocked", "paused", "planned", "finished", "unchanged")
_OUTCOMES = {
    **dict.fromkeys((State.PAUSED, State.BY_HAND, State.DEFERRED, State.HELD_BACK), "paused"),
    State.CURRENT: "unchanged",
    State.PLANNED: "planned",
    State.BLOCKED: "blocked",
    State.DONE: "finished",
    State.FAILED: "held",
}
_NOT_STATUS = ("changed", "failed", "failed_when_result", "invocation", "warnings", "deprecations", "cluster_id")


class Fleet:
    def __init__(self, variables: Json, check_mode: bool, title: str, show: Callable[[str], None]) -> None:
        self._variables, self._check_mode, self._title, self._show = variables, check_mode, title, show
        self.warnings: list[str] = []

    def plan(self) -> Json:
        names = list(self._variables["ansible_play_hosts_all"])
        rules = Rules(
            **{
                field: parse_share(value, f"nodepool_{option}", least)
                for field, (option, least) in _RULES.items()
                if (value := self._fleet_wide(names, f"nodepool_{option}")) is not None
            },
            pause=parse_duration(self._fleet_wide(names, "nodepool_wave_pause") or 0, "nodepool_wave_pause"),
        )
        for name in names:
            self._fail_on(name)  # Refuses a bad one before any work.
        stops = (str(self._value(name, "nodepool_stop_after")).strip().lower() == "plan" for name in names)
        only_plan, only_wave = self._check_mode or all(stops), self._only_wave(names)
        if is_slice(self._variables) and only_wave is None and not only_plan:
            raise slice_error(
                "cannot see the others' canaries, so it may change only clusters of one nodepool_wave",
                "Name that wave in nodepool_only_wave, and let a workflow chain the waves.",
            )
        members = [self._planned(name) for name in names if only_wave in (None, self._rank(name))]
        self._block_twins(members)
        waves = schedule(members, rules)
        self._print(run_table(self._title, members))
        order = [] if only_plan else [member.name for wave in waves for member in wave]
        return {
            "members": [{**asdict(member), "state": member.state.value} for member in members],
            "rules": asdict(rules),
            "order": order,
            "only_wave": only_wave,
            "only_plan": only_plan,
            "sizes": [len(wave) for wave in waves] or [1],
            # Its own each time, since a group cannot be emptied and one playbook may import several jobs.
            "group": f"nodepool_waves_{uuid.uuid4().hex[:8]}" if order else "!all",
        }

    def admit(self) -> Json:
        members, own = self._members(), self._variables["inventory_hostname"]
        member = next(member for member in members if member.name == own)
        rules = Rules(**self._schedule()["rules"])
        reason = why_not(member, members, rules)
        self._show(f"{own} wave {member.wave}: " + (f"not started: {reason}" if reason else "starting"))
        is_followed = self._is_chained or any((other.wave or 0) > (member.wave or 0) for other in members)
        pause = rules.pause if is_followed else 0
        return {"held_back": reason, "bakes": bool(pause or member.baking), "pause": pause}

    def report(self) -> Json:
        members = self._members()
        for member in members:
            if member.state is State.RUNNING:
                member.state, member.detail = State.FAILED, "A host became unreachable; its message is above."
        table = run_table(self._title, members)
        if self._schedule()["order"]:
            self._print(table)
        clusters = {
            member.name: {
                "state": member.state.value,
                "outcome": member.outcome or _OUTCOMES[member.state],
                **{key: getattr(member, key) for key in ("wave", "todo", "steps", "detail", "attention", "warnings")},
            }
            for member in members
        }
        failures = {
            member.name: member.detail
            if member.state in FAILURES
            else self._unfinished(member) or self._complaint(member.name, _conditions(member))
            for member in members
        }
        return self._verdict("fleet-run", table, clusters, failures)

    def status(self) -> Json:
        clusters, failures = {}, {}
        for name in self._variables["ansible_play_hosts_all"]:
            result = self._value(name, "__nodepool_status") or {}
            known = {key: value for key, value in result.items() if key not in _NOT_STATUS}
            row = clusters[name] = (
                known if "pools" in result else {"error": str(result.get("msg", "It gave no answer."))}
            )
            met = {"attention": row.get("error") or row["attention"], "paused": row.get("unfinished")}
            failures[name] = self._complaint(name, met)
        table = status_table(clusters)
        self._print(table)
        return self._verdict("fleet-status", table, clusters, failures)

    def _verdict(self, stem: str, table: Table, clusters: Json, failures: Mapping[str, str]) -> Json:
        outcomes = [row["outcome"] for row in clusters.values() if "outcome" in row]
        outcome = {"outcome": min(outcomes, key=_GRAVEST_FIRST.index)} if outcomes else {}
        # Of artifacts with one name, AWX keeps the last. Files may share a directory too.
        is_part = is_slice(self._variables) or (stem == "fleet-run" and self._is_chained)
        job = str(self._variables.get("awx_job_id", "")) if is_part else ""
        job = job if job.isdecimal() else ""
        return {
            **outcome,
            "artifact": f"nodepool_fleet_{job}".rstrip("_"),
            "clusters": clusters,
            "failures": {name: reason for name, reason in failures.items() if reason},
            "report": self._write(f"{stem}.{job}".rstrip("."), table, {**outcome, "clusters": clusters}),
        }

    @property
    def _is_chained(self) -> bool:
        """Whether this run is one wave, after which another run may start the next."""
        return self._schedule()["only_wave"] is not None

    def _unfinished(self, member: Member) -> str:
        """The next wave's run learns only whether this one has failed."""
        if not self._is_chained or self._schedule()["only_plan"] or member.state in PASSED:
            return ""
        return f"Its state is {member.state.value!r}, so the next wave must not start. The table has the rest."

    def _only_wave(self, hosts: Sequence[str]) -> int | None:
        if (given := self._fleet_wide(hosts, "nodepool_only_wave")) is None:
            return None
        wave, present = _wave_number(given, "nodepool_only_wave"), sorted(set(map(self._rank, hosts)))
        if wave not in present and not is_slice(self._variables):
            raise InputError(f"No cluster has nodepool_wave {wave}. Set nodepool_only_wave to one of {present}.")
        return wave

    def _rank(self, host: str) -> int:
        return _wave_number(self._value(host, "nodepool_wave") or 0, f"nodepool_wave of {host}")

    def _fail_on(self, name: str) -> Sequence[str]:
        given = options_from_variables(FAIL_ON, ["nodepool_fail_on"], partial(self._value, name)).get("fail_on")
        return parse_choices(given, FAIL_ON["fail_on"], "nodepool_fail_on") if given else ()

    def _complaint(self, name: str, conditions: Mapping[str, object]) -> str:
        met = [condition for condition in self._fail_on(name) if conditions.get(condition)]
        return f"The run fails as nodepool_fail_on asks, for: {', '.join(met)}. The table has the rest." if met else ""

    def _value(self, host: str, name: str) -> Any:
        """None when unset or blank, as a survey leaves it."""
        try:
            value = self._variables["hostvars"][host].get(name)
            return None if is_omitted(value) or (isinstance(value, str) and not value.strip()) else value
        except _OMITTED:
            return None
        except errors.AnsibleError as error:
            raise InputError(f"{name} of {host} cannot be worked out: {one_line(error.message)}. Correct it.") from None

    def _fleet_wide(self, hosts: Sequence[str], name: str) -> Any:
        values = {str(value): (host, value) for host in hosts if (value := self._value(host, name)) is not None}
        if len(values) > 1:
            found = some(f"{text} for {host}" for text, (host, _unused) in values.items())
            raise InputError(f"{name} is one setting for the whole fleet, but is {found}. Set it in one place.")
        return next((value for _unused, value in values.values()), None)

    def _planned(self, name: str) -> Member:
        member = Member(name, State.BLOCKED, self._rank(name))
        if failure := self._outcome(name).get("failure"):
            member.detail, member.outcome = str(failure), self._outcome(name)["outcome"]
        elif plan := self._value(name, "__nodepool_plan"):
            _take_plan(member, plan, (self._value(name, "__nodepool_migration_plans") or {}).get("results", ()))
            approved = self._value(name, "nodepool_approved_plan")
            if approved is not None and not (
                isinstance(approved, Mapping) and {*member.steps} <= {*approved.get("steps", ())}
            ):
                member.state = State.BLOCKED
                member.detail = "This is not the plan that was approved. Nothing was changed. Have a new plan approved."
        return member

    def _block_twins(self, members: Sequence[Member]) -> None:
        """One cluster's credential, applied to a whole fleet, would give it every other cluster's pools."""
        by_cluster = defaultdict(list)
        for member in members:
            if identity := (self._value(member.name, "__nodepool_plan") or {}).get("cluster_id"):
                by_cluster[identity].append(member)
        for twins in (found for found in by_cluster.values() if len(found) > 1):
            for member in twins:
                member.state = State.BLOCKED
                member.detail = (
                    f"The hosts {some(twin.name for twin in twins)} reach the same cluster. "
                    "Give each its own nodepool_context or nodepool_kubeconfig."
                )

    def _schedule(self) -> Json:
        return dict(self._value("localhost", "__nodepool_schedule"))

    def _outcome(self, name: str) -> Mapping[str, Any]:
        return self._value(name, "__nodepool_outcome") or {}

    def _members(self) -> list[Member]:
        members = [Member(**{**stored, "state": State(stored["state"])}) for stored in self._schedule()["members"]]
        for member in members:
            if member.state is State.PLANNED and (outcome := self._outcome(member.name)):
                _conclude(member, outcome)
        return members

    def _print(self, table: Table) -> None:
        self._show("\n".join(["", *table.lines()]))

    def _write(self, stem: str, table: Table, fields: Json) -> Json:
        """A report that cannot be written must not hide how the run went."""
        directory = self._value(self._variables["inventory_hostname"], "nodepool_report_dir")
        if not directory:
            return {}
        path, now = os.path.join(os.path.expanduser(os.path.expandvars(str(directory))), stem), format_time(time.time())
        data = {"format": REPORT_FORMAT, "title": table.title, "written": now, **fields}
        pages = {name: f"{file_stem(name)}.html" for name in fields["clusters"]}
        links = {
            name: page for name, page in pages.items() if os.path.isfile(os.path.join(os.path.dirname(path), page))
        }
        try:
            replace_file(f"{path}.json", to_json(data).encode())
            replace_file(f"{path}.html", table.page(now, links).encode(errors="replace"))
        except OSError as error:
            self.warnings.append(f"The fleet's report could not be written to {directory}: {error.strerror}.")
            return {}
        self._show(f"The fleet's page is {path}.html")
        return {"json": f"{path}.json", "html": f"{path}.html"}


def _wave_number(value: object, label: str) -> int:
    text = str(value).strip()
    if not (text.isascii() and text.isdecimal() and len(text) < 10):
        raise InputError(f"{label} is {text!r}. Set it to a whole number; the lowest goes first.")
    return int(text)


def _take_plan(member: Member, plan: Mapping[str, Any], migrations: Sequence[Mapping[str, Any]]) -> None:
    member.todo = list(plan["todo"]) or ["bake before the next wave"] * plan["baking"]
    member.steps, member.kinds, member.notes = list(plan["steps"]), list(plan["kinds"]), list(plan["notes"])
    member.begun, member.baking, member.attention = (
        plan["begun"] or plan["baking"],
        plan["baking"],
        list(plan["attention"]),
    )
    findings = [Finding(**item) for result in migrations for item in result.get("plan", {}).get("findings", ())]
    member.warnings, member.detail = [*plan["plan_warnings"], *warning_lines(findings)], plan["deferred"]
    if member.todo:
        member.state = State.DEFERRED if plan["deferred"] else State.PLANNED
    else:
        member.state = State.BY_HAND if member.attention else State.CURRENT


def _conditions(member: Member) -> dict[str, object]:
    return {
        "drift": member.todo and member.state is not State.DONE,
        "attention": member.attention or member.state is State.BY_HAND,
        "paused": _OUTCOMES[member.state] == "paused",
        "warning": member.warnings,
    }


def _conclude(member: Member, outcome: Mapping[str, Any]) -> None:
    details = {"failure": State.FAILED, "held_back": State.HELD_BACK, "by_hand": State.BY_HAND}
    for key, state in {**details, "deferred": State.DEFERRED}.items():
        if outcome.get(key):
            member.state, member.detail = state, str(outcome[key])
            break
    else:
        member.state = State.RUNNING if "todo" not in outcome else State.PAUSED if outcome["todo"] else State.DONE
    member.todo, member.outcome = list(outcome.get("todo") or member.todo), outcome.get("outcome", "")
    member.notes = list(dict.fromkeys([*member.notes, *outcome.get("notes", ())]))
