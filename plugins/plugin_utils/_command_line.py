"""What was typed: the run's own `-e`, and the commands that messages suggest in its place."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ansible import constants, context
from ansible.parsing.splitter import parse_kv

from ..module_utils._commands import assignments
from ..module_utils._files import parse_yaml
from ..module_utils._secrets import hidden
from ..module_utils._values import Json
from ._variables import PREFIX, SURVEY, known_variables

OWN_PLAYBOOKS = (Path(__file__).parents[2] / "playbooks").resolve()

_PLAIN_OF_ANSIBLE = ("ansible_python_interpreter", "ansible_connection", "ansible_user")
_COMMANDS = re.compile("before_evict|ready_check|leader_check|hand_over")
_SWITCHES = {
    "check": "--check",
    "diff": "--diff",
    "ask_vault_pass": "--ask-vault-pass",
    "ask_pass": "--ask-pass",
    "become_ask_pass": "--ask-become-pass",
    "become": "--become",
}
_ACCESS = {
    "inventory": "-i",
    "vault_ids": "--vault-id",
    "vault_password_files": "--vault-password-file",
    "remote_user": "--user",
    "private_key_file": "--private-key",
}
# These mean something only to the playbook that they were typed for.
_SCOPE = {
    "subset": "--limit",
    "tags": "--tags",
    "skip_tags": "--skip-tags",
    "start_at_task": "--start-at-task",
    "step": "--step",
    "forks": "--forks",
}


def typed_job() -> str | None:
    """Which of the collection's playbooks was named; None for the user's own, even one that imports ours."""
    typed = [str(word) for word in context.CLIARGS.get("args") or ()]
    if len(typed) != 1:
        return None
    name, path = typed[0].removeprefix("bluegreen.nodepool."), Path(typed[0]).resolve()
    if path.parent in (OWN_PLAYBOOKS, OWN_PLAYBOOKS.parent):
        name = name.removesuffix(".yml") if name != typed[0] else path.stem.replace("-", "_")
    elif name == typed[0]:
        return None
    return name if (OWN_PLAYBOOKS / f"{name}.yml").is_file() else None


def commands(options: Json, inherited: set[str], variables: Json) -> Json:
    """Fields of `Run`. `inherited` are the options that the inventory or `-e` gave, and so will give again."""
    words = _flags({**_ACCESS, **_SWITCHES})
    withheld: list[str] = []
    for source in context.CLIARGS.get("extra_vars") or ():
        if not source.startswith("@"):
            words += _spelt_out(_literal(source), withheld)
        elif os.path.isfile(source[1:]) and not source.startswith(("@/dev/", "@/proc/")):
            words += ["-e", str(source)]
        else:
            withheld.append("the_piped_variables")
    job, again = typed_job(), []
    if job != "migrate_pool" and options.get("phase") not in ("hold", "rollback") and context.CLIARGS.get("args"):
        # Only the same playbook has the same play variables, roles and waves.
        again = [*map(str, context.CLIARGS["args"]), *words, *_flags(_SCOPE), *_stand_in(withheld)]
    if job is None:
        of_the_play = {PREFIX + name: value for name, value in options.items() if name not in inherited}
        known = known_variables() - {"nodepool_blue", "nodepool_green", "nodepool_soak"}
        words += _spelt_out({name: value for name, value in of_the_play.items() if name in known}, withheld)
        if "clusters" not in variables.get("group_names", ()):
            words += assignments({"nodepool_hosts": variables.get("inventory_hostname")})
    return {"command_arguments": [*words, *_stand_in(withheld)], "typed_command": again}


def _flags(flags: Mapping[str, str]) -> list[str]:
    usual = {
        "inventory": list(constants.DEFAULT_HOST_LIST),
        "tags": ["all"],
        "forks": [constants.DEFAULT_FORKS],
        "remote_user": [constants.DEFAULT_REMOTE_USER],
    }
    words = []
    for key, flag in flags.items():
        given = context.CLIARGS.get(key)
        values = list(given) if isinstance(given, list | tuple) else [given]
        for value in filter(None, values) if values != usual.get(key) else ():
            words += [flag] if value is True else [flag, str(value)]
    return words


def _literal(source: str) -> Json:
    """As ansible-playbook reads it."""
    return dict(parse_yaml(source, "text of -e")[0] if source.startswith(("{", "[")) else parse_kv(source))


def _spelt_out(variables: Json, withheld: list[str]) -> list[str]:
    # Pasted later, an approval might pass another stop.
    variables = {name: value for name, value in variables.items() if name != "nodepool_approved_by"}
    plain = {name: value for name, value in variables.items() if _is_plain(name.replace(SURVEY, PREFIX, 1), value)}
    # Words without a name may be the rest of a secret that holds a space.
    withheld += [name if name != "_raw_params" else "the_rest" for name in variables if name not in plain]
    return assignments(plain)


def _is_plain(name: str, value: Any) -> bool:
    if name not in known_variables():
        return name in _PLAIN_OF_ANSIBLE
    option = {name.removeprefix(PREFIX): value}
    # A rule's commands may carry a password.
    return hidden(option, set()) == option and not (
        name in ("nodepool_workloads", "nodepool_profiles") and _COMMANDS.search(str(value))
    )


def _stand_in(withheld: list[str]) -> list[str]:
    """A file that is not there: without these variables the command might do more, or do it elsewhere."""
    return ["-e", f"@YOUR_FILE_WITH:{','.join(dict.fromkeys(withheld))}"] if withheld else []
