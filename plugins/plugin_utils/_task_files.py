"""Finds the task files that users name: hooks, and tasks for machines. Private, as the underscore says."""

from __future__ import annotations

import os
from collections.abc import Mapping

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
