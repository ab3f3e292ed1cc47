"""Runs a module on the controller itself."""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping
from pathlib import Path

from ansible.plugins.action import ActionBase
from ansible.plugins.loader import connection_loader
from ansible.utils.vars import load_extra_vars

from ..module_utils._values import Json
from ._forked import run_forked
from ._untrusted import TRUSTS_ALL_TEXT, untrusted
from ._variables import templated

_COLLECTION = Path(__file__).parents[2]
_OWN_TASKS = {(_COLLECTION / name).resolve() for name in ("roles", "playbooks")}
_INTERPRETER = "ansible_python_interpreter"
_READ_AT_START = ("PYTHON", "LD_")


class ControllerAction(ActionBase):
    _own_environment: Mapping[str, str] = {}
    """That of the module being run. Ansible has no argument for it, but asks `_compute_environment_string`."""

    @property
    def is_local(self) -> bool:
        return bool(self._connection.transport.rpartition(".")[2] == "local")

    def move_own_task_here(self, variables: Json) -> Json:
        """A cluster is no machine. Set on a play or a role, the connection would follow `delegate_to` to the hosts."""
        if not _OWN_TASKS & {*Path(self._task.get_path().rpartition(":")[0]).resolve().parents}:
            return variables
        self._task.delegate_to = None
        self._connection = connection_loader.get("ansible.builtin.local", self._play_context, os.devnull)
        self._connection.set_options(direct={"pipelining": True})  # Or the options would be written to a file.
        is_typed = _INTERPRETER in load_extra_vars(self._loader)
        return variables if is_typed else {**variables, _INTERPRETER: sys.executable}

    def execute(self, module: str, arguments: Json, variables: Json, own_environment: dict[str, str]) -> Json:
        """Ansible takes seconds to pack and start a module of this size, which its own Python can run as it stands."""
        self._own_environment, environment = own_environment, dict[str, object]()
        super()._compute_environment_string(environment)
        delegated = variables.get("ansible_delegated_vars") or {}
        python = templated(self._templar, _INTERPRETER, delegated.get(self._task.delegate_to, variables))
        is_alike = _is_this_python(str(python)) and not any(str(key).startswith(_READ_AT_START) for key in environment)
        # On macOS, a fork crashes when it asks for the system's proxies.
        if not (self.is_local and is_alike and sys.platform == "linux") or self._connection.become:
            return dict(self._execute_module(f"bluegreen.nodepool.{module}", arguments, task_vars=variables))
        texts = {str(name): str(value) for name, value in environment.items()}
        ended = {"stdout": run_forked(module, arguments, bool(self._task.check_mode), texts | own_environment)}
        if TRUSTS_ALL_TEXT:
            return dict(untrusted(self._parse_returned_data(ended)))
        parsed = self._parse_returned_data(ended, "legacy")
        # The newest releases answer with an object.
        return dict(parsed if isinstance(parsed, dict) else parsed.as_result_dict(for_round_trip=True))

    def _compute_environment_string(self, raw_environment_out: Json | None = None) -> str:
        """Not through the task's `environment`, which would be templated: a host's name stays text."""
        own = self._connection._shell.env_prefix(**self._own_environment)
        return f"{super()._compute_environment_string(raw_environment_out)} {own}"


def _is_this_python(path: str) -> bool:
    """A virtual environment has several names for its Python, and shares the file with others that lie elsewhere."""
    ours, theirs = Path(sys.executable), Path(path)
    return theirs.parent == ours.parent and theirs.resolve() == ours.resolve()
