"""The rules for single workloads and the user's own profiles, parsed."""

from __future__ import annotations

import re
import shlex
from collections.abc import Mapping

from .._errors import InputError
from .._values import Json, as_text, parse_choice, parse_duration, suggestion
from .._workloads.policy import WorkloadRule
from .._workloads.profiles import BUILT_IN, NONE, Command, InPod, Profile, joined_by, labelled

_LONGEST_EXEC = 16_000
"""The words travel in a URL."""
_EXEC_FORM = "Write {exec: [PROGRAM, ARGUMENT...], container: NAME}."


def parse_profiles(entries: list[Json], label: str) -> tuple[Profile, ...]:
    """The user's come first, and replace those of the same name."""
    own: dict[str, Profile] = {}
    for entry in entries:
        profile = _profile(entry, f"{label} entry {entry['name']!r}")
        if profile.name in (*own, NONE.name, ""):
            raise InputError(f"The name {profile.name!r} in {label} is taken or empty. Give each profile its own.")
        own[profile.name] = profile
    return (*own.values(), *(profile for profile in BUILT_IN if profile.name not in own))


def _refuse_misfits(entry: Json, where: str) -> None:
    resource, whole = _text(entry["resource"]), entry["whole"] or {}
    if bool(resource) != bool(whole) or (entry["resource_label"] and not resource):
        raise InputError(f"The {where} needs both resource and whole, or neither. Add the one that is missing.")
    if resource and not re.fullmatch(r"[a-z0-9-]+(\.[a-z0-9-]+){2,}", resource):
        raise InputError(f"resource of the {where} is {resource!r}. Write it as PLURAL.GROUP: clusters.example.com.")
    if nested := [path for path, value in whole.items() if value is None or isinstance(value, Mapping | list)]:
        raise InputError(f"{nested[0]} in whole of the {where} has no single value. Write it as status.phase: Ready.")
    needs_labels = entry["operator_hands_over"] or (entry["hand_over"] and not entry["leader_check"])
    if needs_labels and not entry["leader"]:
        raise InputError(f"The {where} hands over, but does not say who leads. Give it a leader.")


def _text(value: object) -> str:
    return str(value or "").strip()


def _profile(entry: Json, where: str) -> Profile:
    _refuse_misfits(entry, where)
    whole = entry["whole"] or {}
    try:
        selector, leader = (labelled(entry[name]) if entry[name] else None for name in ("selector", "leader"))
        joined = joined_by(entry["joined"]) if entry["joined"] else None
    except InputError as error:
        raise InputError(f"In the {where}, {error}") from None
    return Profile(
        name=entry["name"].strip().lower(),
        selector=selector,
        leader=leader,
        joined=joined,
        resource=_text(entry["resource"]),
        resource_label=_text(entry["resource_label"]),
        whole={str(path).strip().lstrip("."): _expected(value, str(path)) for path, value in whole.items()},
        settle=parse_duration(entry["settle"], f"settle of the {where}"),
        operator_hands_over=_text(entry["operator_hands_over"]),
        restart_annotation=_text(entry["restart_annotation"]),
        warning=_text(entry["warning"]),
        advice=_text(entry["advice"]),
        ready_check=_command(entry["ready_check"], f"ready_check of the {where}"),
        leader_check=_command(entry["leader_check"], f"leader_check of the {where}"),
        hand_over=_command(entry["hand_over"], f"hand_over of the {where}"),
    )


def _expected(value: object, path: str) -> str:
    """YAML reads the True of a condition as a boolean."""
    return str(value) if ".conditions." in path else as_text(value)


def parse_rule(entry: Json, profiles: tuple[Profile, ...], label: str) -> WorkloadRule:
    where = f"{label} entry {entry['match']!r}"
    if "/" not in entry["match"]:
        raise InputError(f"The {where} names no namespace. Write match as NAMESPACE/NAME; globs are allowed.")
    known = {profile.name: profile for profile in (*profiles, NONE)}
    rule = WorkloadRule(
        entry["match"],
        entry["strategy"],
        parse_duration(entry["settle"], f"settle of the {where}"),
        _command(entry["before_evict"], f"before_evict of the {where}"),
        _command(entry["ready_check"], f"ready_check of the {where}"),
        None if entry["profile"] is None else known[parse_choice(entry["profile"], known, f"profile of the {where}")],
    )
    if rule.strategy == "restart" and (rule.has_commands or rule.app):
        what = "commands" if rule.has_commands else "a profile"
        raise InputError(f"The {where} has {what}, which a rollout restart would never run. Keep one of the two.")
    return rule


def _command(command: object, what: str) -> Command:
    if not isinstance(command, Mapping):
        return _argv(command, what)
    if unknown := sorted(map(str, command.keys() - {"exec", "container"})):
        raise InputError(
            f"{what} has the key {unknown[0]}.{suggestion(unknown[0], ('exec', 'container'))} {_EXEC_FORM}"
        )
    argv = () if isinstance(command.get("exec"), Mapping) else _argv(command.get("exec"), what)
    if not argv or not argv[0] or "=" in argv[0] or argv[0].startswith("-"):
        raise InputError(f"{what} names no program to run in the pod. {_EXEC_FORM}")
    if sum(map(len, argv)) > _LONGEST_EXEC:
        raise InputError(
            f"{what} is longer than {_LONGEST_EXEC} characters. Put the script into the image or a volume."
        )
    return InPod(argv, _text(command.get("container")))


def _argv(command: object, what: str) -> tuple[str, ...]:
    if isinstance(command, list):
        if nested := [word for word in command if isinstance(word, Mapping | list)]:
            raise InputError(f"{what} has {nested[0]!r} in place of a word. Put quotes round it.")
        return tuple(as_text(word) if index == 0 else str(word) for index, word in enumerate(command))
    try:
        return tuple(shlex.split(str(command or "")))
    except ValueError as error:
        raise InputError(f"{what} cannot be split into words: {error}. Write it as a list.") from None
