"""Reads each cluster's facts, and speaks for the fleet. Private, as the underscore says."""

from __future__ import annotations

import os
import time
import uuid
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from typing import Any

from ansible import errors

from ..module_utils._errors import InputError
from ..module_utils._files import replace_file
from ..module_utils._values import Json, format_time, one_line, parse_share, some, to_json
from ._tables import Table, run_table, status_table
from ._variables import is_omitted
from ._waves import FAILURES, Member, Rules, State, schedule, why_not

REPORT_FORMAT = 1
# How ansible-core gives `omit` from 2.19 on.
_OMITTED: Any = getattr(errors, "AnsibleValueOmittedError", ())
_RULES = {"canaries": ("canary_clusters", 0), "size": ("wave_size", 1), "max_failures": ("max_failures", 0)}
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
            }
        )
        members = [self._planned(name) for name in names]
        self._block_twins(members)
        waves = schedule(members, rules)
        self._print(run_table(self._title, members))
        stops = (str(self._value(name, "nodepool_stop_after")).strip().lower() == "plan" for name in names)
        only_plan = self._check_mode or all(stops)
        order = [] if only_plan else [member.name for wave in waves for member in wave]
        return {
            "members": [{**asdict(member), "state": member.state.value} for member in members],
            "rules": asdict(rules),
            "order": order,
            "sizes": [len(wave) for wave in waves] or [1],
            # Its own each time, since a group cannot be emptied and one playbook may import several jobs.
            "group": f"nodepool_waves_{uuid.uuid4().hex[:8]}" if order else "!all",
        }

    def admit(self) -> Json:
        members, own = self._members(), self._variables["inventory_hostname"]
        member = next(member for member in members if member.name == own)
        reason = why_not(member, members, Rules(**self._schedule()["rules"]))
        self._show(f"{own} wave {member.wave}: " + (f"not started: {reason}" if reason else "starting"))
        return {"held_back": reason}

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
                "wave": member.wave,
                "todo": member.todo,
                "detail": member.detail,
            }
            for member in members
        }
        failed = [member.name for member in members if member.state in FAILURES]
        return {"clusters": clusters, "failed_clusters": failed, "report": self._write("fleet-run", table, clusters)}

    def status(self) -> Json:
        clusters = {}
        for name in self._variables["ansible_play_hosts_all"]:
            result = self._value(name, "__nodepool_status") or {}
            known = {key: value for key, value in result.items() if key not in _NOT_STATUS}
            clusters[name] = known if "pools" in result else {"error": str(result.get("msg", "It gave no answer."))}
        table = status_table(clusters)
        self._print(table)
        return {"clusters": clusters, "report": self._write("fleet-status", table, clusters)}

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
        rank = str(self._value(name, "nodepool_wave") or 0).strip()
        if not (rank.isascii() and rank.isdecimal() and len(rank) < 10):
            raise InputError(f"nodepool_wave of {name} is {rank!r}. Set it to a whole number; the lowest goes first.")
        member = Member(name, State.BLOCKED, int(rank))
        if failure := self._outcome(name).get("failure"):
            member.detail = str(failure)
        elif plan := self._value(name, "__nodepool_plan"):
            member.todo, member.notes = list(plan["todo"]), list(plan.get("notes", ()))
            member.state = State.DEFERRED if plan["deferred"] else State.PLANNED if member.todo else State.CURRENT
            member.detail = plan["deferred"]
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

    def _write(self, stem: str, table: Table, clusters: Json) -> Json:
        """A report that cannot be written must not hide how the run went."""
        directory = self._value(self._variables["inventory_hostname"], "nodepool_report_dir")
        if not directory:
            return {}
        path, now = os.path.join(os.path.expanduser(os.path.expandvars(str(directory))), stem), format_time(time.time())
        data = {"format": REPORT_FORMAT, "title": table.title, "written": now, "clusters": clusters}
        try:
            replace_file(f"{path}.json", to_json(data).encode())
            replace_file(f"{path}.html", table.page(now).encode(errors="replace"))
        except OSError as error:
            self.warnings.append(f"The fleet's report could not be written to {directory}: {error.strerror}.")
            return {}
        self._show(f"The fleet's page is {path}.html")
        return {"json": f"{path}.json", "html": f"{path}.html"}


def _conclude(member: Member, outcome: Mapping[str, Any]) -> None:
    details = {"failure": State.FAILED, "held_back": State.HELD_BACK, "by_hand": State.BY_HAND}
    for key, state in {**details, "deferred": State.DEFERRED}.items():
        if outcome.get(key):
            member.state, member.detail = state, str(outcome[key])
            break
    else:
        member.state = State.RUNNING if "todo" not in outcome else State.PAUSED if outcome["todo"] else State.DONE
    member.todo = list(outcome.get("todo") or member.todo)
