"""Runs a module on the controller itself."""

from __future__ import annotations

import os
import shlex
import sys
from pathlib import Path

from ansible.plugins.action import ActionBase
from ansible.plugins.loader import connection_loader
from ansible.utils.vars import load_extra_vars

from ..module_utils._values import Json, to_json
from ._untrusted import TRUSTS_ALL_TEXT, untrusted
from ._variables import templated

_COLLECTION = Path(__file__).parents[2]
_OWN_TASKS = {(_COLLECTION / name).resolve() for name in ("roles", "playbooks")}
_INTERPRETER = "ansible_python_interpreter"
# The collections' directory takes the place of the working one, where a user's file could shadow a library.
_START = "import runpy, sys; sys.path[0] = sys.argv.pop(); runpy.run_module(sys.argv.pop(), run_name='__main__')"


class ControllerAction(ActionBase):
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

    def execute(self, module: str, arguments: Json, variables: Json) -> Json:
        """Ansible takes seconds to pack a module of this size, which its own Python can run where it is installed."""
        name, own = f"bluegreen.nodepool.{module}", variables.get("ansible_delegated_vars") or {}
        python = templated(self._templar, _INTERPRETER, own.get(self._task.delegate_to, variables))
        if not self.is_local or self._connection.become or python != sys.executable:
            return dict(self._execute_module(name, arguments, task_vars=variables))
        self._update_module_args(name, arguments, variables)
        main = f"ansible_collections.bluegreen.nodepool.plugins.modules.{module}"
        command = shlex.join([sys.executable, "-c", _START, main, str(_COLLECTION.parents[2])])
        ended = self._low_level_execute_command(
            f"{self._compute_environment_string()} {command}",
            in_data=to_json({"ANSIBLE_MODULE_ARGS": arguments}).encode(),
        )
        if TRUSTS_ALL_TEXT:
            return dict(untrusted(self._parse_returned_data(ended)))
        parsed = self._parse_returned_data(ended, "legacy")
        # The newest releases answer with an object.
        return dict(parsed if isinstance(parsed, dict) else parsed.as_result_dict(for_round_trip=True))
