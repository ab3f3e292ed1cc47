"""Finds the task files that users name: hooks, and tasks for machines. Private, as the underscore says."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from typing import Any

from ansible.errors import AnsibleError

from ..module_utils._errors import InputError
from ..module_utils._options.migration import HOOKS
from ..module_utils._values import Json, suggestion

_EXAMPLE = "patch_and_reboot"


def _places(variables: Json) -> list[str]:
    places = [variables.get("inventory_dir"), variables.get("playbook_dir"), os.getenv("PWD")]
    return [str(place) for place in dict.fromkeys(places) if place]


def find(path: object, variables: Json) -> str | None:
    candidates = (os.path.join(place, os.path.expanduser(str(path))) for place in _places(variables))
    return next((os.path.abspath(candidate) for candidate in candidates if os.path.isfile(candidate)), None)


def maintenance_tasks(name: object, variables: Json) -> str:
    if not name:
        raise InputError(
            f"nodepool_tasks is not set. Set it to the task file to run on each machine, or to {_EXAMPLE}."
        )
    if path := f"{_EXAMPLE}.yml" if name == _EXAMPLE else find(name, variables):
        return path
    raise InputError(f"The task file {name} is not in {' or '.join(_places(variables))}. Correct nodepool_tasks.")


def check_hooks(hooks: object, variables: Json) -> None:
    """Before the first write, and not when the drain is over and the hook is due."""
    for name, path in hooks.items() if isinstance(hooks, Mapping) else ():
        if name not in HOOKS:
            raise InputError(
                f"nodepool_hooks has no hook {name}.{suggestion(name, HOOKS)} There are: {', '.join(HOOKS)}."
            )
        if path and not find(path, variables):
            raise InputError(
                f"The task file {path} of hook {name} is not in {' or '.join(_places(variables))}. Correct its path."
            )


def refuse_pauses(options: Json, variables: Json, loader: Any) -> None:
    """The strategy host_pinned aborts the whole run at one, however late that is."""
    hooks = options.get("hooks")
    files = {f"hook {name}": path for name, path in hooks.items()} if isinstance(hooks, Mapping) else {}
    for what, name in {**files, "nodepool_tasks": options.get("tasks")}.items():
        if name and (path := find(name, variables)) and (holder := _file_with_pause(path, loader, set())):
            raise InputError(
                f"The task file {holder} of {what} has a pause, which Ansible cannot run while clusters go side by "
                "side. To wait for a person, set nodepool_approve_before; to wait for a time, use wait_for."
            )


def _file_with_pause(path: str, loader: Any, seen: set[str]) -> str | None:
    if path in seen or not os.path.isfile(path):
        return None
    seen.add(path)
    try:
        tasks = loader.load_from_file(path)
    except AnsibleError:
        raise InputError(
            f"The task file {path} cannot be read as YAML. Repair it, or give its vault password."
        ) from None
    for action, argument in _actions(tasks):
        if action == "pause":
            return path
        named = argument.get("file") if isinstance(argument, Mapping) else argument
        if action in ("include_tasks", "import_tasks") and isinstance(named, str):
            included = os.path.normpath(os.path.join(os.path.dirname(path), named))
            if found := _file_with_pause(included, loader, seen):
                return found
    return None


def _actions(tasks: object) -> Iterator[tuple[str, Any]]:
    for task in tasks if isinstance(tasks, list) else ():
        for key, value in task.items() if isinstance(task, Mapping) else ():
            if key in ("block", "rescue", "always"):
                yield from _actions(value)
            elif key in ("action", "local_action"):
                name = value.get("module", "") if isinstance(value, Mapping) else str(value).partition(" ")[0]
                yield str(name).rpartition(".")[2], None
            else:
                yield str(key).rpartition(".")[2], value
