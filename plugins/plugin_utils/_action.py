"""The action behind every module: variables, live progress and cancellation. Private, as the underscore says."""

from __future__ import annotations

import getpass
import json
import multiprocessing
import os
import socket
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ansible import constants
from ansible.errors import AnsibleError
from ansible.module_utils.parsing.convert_bool import boolean
from ansible.plugins.action import ActionBase
from ansible.utils.display import Display
from ansible.utils.vars import load_extra_vars
from ansible.vars.manager import VariableManager

from ..module_utils import _run
from ..module_utils._errors import InputError
from ..module_utils._kube.connection import is_path
from ..module_utils._options.modules import SPECS
from ..module_utils._run import ENVIRONMENT_KEY, process_birth
from ..module_utils._values import Json, one_line, to_json
from ._command_line import OWN_PLAYBOOKS, commands, typed_job
from ._inventory import with_delegates, with_inventory
from ._progress import ProgressTail
from ._task_files import check_hooks
from ._variables import PREFIX, options_from_variables, refuse_shared_credential

# What a role has worked out for the roles that it includes. Unlike their variables, `-e` cannot override it.
_ROLE_OPTIONS = "__nodepool_options"


class LiveAction(ActionBase):
    module: str
    _supports_check_mode = True

    def run(self, tmp: None = None, task_vars: Json | None = None) -> Json:
        variables = task_vars or {}
        result = super().run(tmp, variables)
        try:
            arguments = self.arguments(variables)
        except InputError as error:
            return {**result, "failed": True, "msg": str(error)}
        cluster = str(variables.get("inventory_hostname", "cluster"))
        # Taken once, at the fork: a worker outlives a kill of ansible-playbook, and then has another parent.
        parent = multiprocessing.parent_process()
        pid = parent.pid if parent and parent.pid else os.getppid()
        birth = process_birth(pid)
        if birth is None:
            return {**result, "failed": True, "msg": "ansible-playbook has ended."}
        run: Json = {"cluster": cluster, "holder": f"{_user()}@{socket.gethostname()} (pid {pid}.{birth}, {cluster})"}
        run.update(commands(self._given, self._inherited(variables), variables), extra_options=self._extra_options())

        def show(text: str) -> None:
            if not self._task.no_log:
                Display().display(f"{cluster} {text}")

        with ProgressTail(show, constants.DEFAULT_LOCAL_TMP) as progress:
            self._own_environment = {}
            if self._connection.transport.rpartition(".")[2] == "local":
                self._own_environment["NODEPOOL_MODULE_UTILS"] = os.path.dirname(_run.__file__)
                run.update(playbook_pid=pid, playbook_birth=birth, progress_path=progress.path)
                # A module starts in its playbook's directory, and no user keeps files in ours.
                if Path(self._loader.get_basedir()).resolve() == OWN_PLAYBOOKS:
                    run["directory"] = os.getcwd()
            self._own_environment[ENVIRONMENT_KEY] = json.dumps(run)
            result.update(self._execute_module(f"bluegreen.nodepool.{self.module}", arguments, task_vars=variables))
        self._remove_tmp_path(self._connection._shell.tmpdir)
        if "host_tasks" in result:
            result["host_tasks"] = with_delegates(result["host_tasks"], variables)
        return result

    def arguments(self, variables: Json) -> Json:
        def template(name: str) -> Any:
            try:
                return self._templar.template(variables[name])
            except AnsibleError as error:
                raise InputError(f"{name} cannot be worked out: {one_line(error.message)}. Correct it.") from None

        arguments = dict(self._task.args)
        if boolean(arguments.get("use_variables", False), strict=False):
            arguments = {**options_from_variables(SPECS[self.module], variables, template), **arguments}
            if _ROLE_OPTIONS in variables:
                arguments.update(item for item in template(_ROLE_OPTIONS).items() if item[0] in SPECS[self.module])
            check_hooks(arguments.get("hooks"), variables)
            refuse_shared_credential(arguments, len(variables.get("ansible_play_hosts_all", ())), os.environ)
        self._given = dict(arguments)
        arguments = with_inventory(SPECS[self.module], arguments, variables, template)
        kubeconfig = arguments.get("kubeconfig")
        if kubeconfig and not is_path(kubeconfig):
            # Ansible logs a module's options before the module could mark the secrets among them.
            del arguments["kubeconfig"]
            arguments["kubeconfig_content"] = to_json(kubeconfig) if isinstance(kubeconfig, Mapping) else kubeconfig
        return arguments

    def _extra_options(self) -> list[str]:
        typed = load_extra_vars(self._loader)
        given = (name for name, value in self._given.items() if value is not None)
        return [name for name in given if name in self._task.args or PREFIX + name in typed]

    def _inherited(self, variables: Json) -> set[str]:
        """The options that another playbook would get too: those of the inventory and of `-e`."""
        if typed_job():
            return set(self._given)
        manager = self._task.get_variable_manager()
        host = manager._inventory.get_host(variables["inventory_hostname"])
        # A manager of its own knows nothing of this playbook's facts.
        outside = VariableManager(self._loader, manager._inventory).get_vars(host=host, include_hostvars=False)
        return {
            name
            for name in self._given.keys() - self._task.args.keys()
            if PREFIX + name in outside and outside[PREFIX + name] == variables.get(PREFIX + name)
        }

    def _compute_environment_string(self, raw_environment_out: Json | None = None) -> str:
        """Not through the task's `environment`, which would be templated: a host's name stays text."""
        own = self._connection._shell.env_prefix(**getattr(self, "_own_environment", {}))
        return f"{super()._compute_environment_string(raw_environment_out)} {own}"


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container's arbitrary user id.
        return str(os.getuid())
