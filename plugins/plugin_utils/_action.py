"""The action behind every module: variables, live progress and cancellation. Private, as the underscore says."""

from __future__ import annotations

import base64
import getpass
import json
import multiprocessing
import os
import socket
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from ansible import constants
from ansible.module_utils.parsing.convert_bool import boolean
from ansible.utils.display import Display
from ansible.vars.manager import VariableManager

from ..module_utils._declare import Spec
from ..module_utils._errors import InputError
from ..module_utils._options.blanks import refuse_blanks
from ..module_utils._options.modules import SPECS
from ..module_utils._run import ENVIRONMENT_KEY, RESULT_KEY, process_birth
from ..module_utils._secrets import sealed, unsealed
from ..module_utils._values import Json, is_blank
from ._command_line import OWN_PLAYBOOKS, commands, typed_job
from ._controller import ControllerAction
from ._inventory import with_delegates, with_inventory
from ._memory import RunFile, settled
from ._narrowing import warn_of_narrowing
from ._progress import ProgressTail
from ._slices import is_slice
from ._task_files import check_hooks, refuse_pauses
from ._variables import (
    PREFIX,
    options_from_variables,
    parse_choices,
    refuse_shared_credential,
    templated,
    typed_variables,
)

# What a role has worked out for the roles that it includes. Unlike their variables, `-e` cannot override it.
ROLE_OPTIONS = "__nodepool_options"
# Set by the roles that plan a job and then carry it out.
_ONE_JOB = "__nodepool_one_job"
_JOBS = {
    "pool_convergence": "converge_pools",
    "pool_scaling": "scale_pool",
    "node_maintenance": "maintain_nodes",
    "gdc_control_plane": "replace_control_plane_node",
}


class LiveAction(ControllerAction):
    asked: Json
    """The options that the task itself sets."""
    is_invalid = True
    """Whether a failure was the input's, as it is until the module says otherwise."""
    _supports_check_mode = True

    def run(self, tmp: None = None, task_vars: Json | None = None) -> Json:
        variables = task_vars or {}
        result = super().run(tmp, variables)
        variables = self.move_own_task_here(variables)
        try:
            arguments = self.arguments(variables)
        except InputError as error:
            return {**result, "failed": True, "msg": str(error), "outcome": "invalid"}
        cluster = str(variables.get("inventory_hostname", "cluster"))
        # Taken once, at the fork: a worker outlives a kill of ansible-playbook, and then has another parent.
        parent = multiprocessing.parent_process()
        pid = parent.pid if parent and parent.pid else os.getppid()
        birth = process_birth(pid)
        if birth is None:
            return {**result, "failed": True, "msg": "ansible-playbook has ended."}
        run: Json = {"cluster": cluster, "holder": f"{_user()}@{socket.gethostname()} (pid {pid}.{birth}, {cluster})"}
        run.update(commands(self._given, self._inherited(variables), variables), extra_options=self._extra_options())

        pins = RunFile("pins", cluster, str(self._task.delegate_to or cluster) if not self.is_local else "")
        run.update(pins=pins.read(), step=self.step(arguments) if _uses_variables(arguments) else "")

        def show(text: str) -> None:
            if not self._task.no_log:
                Display().display(f"{cluster} {text}")

        with ProgressTail(show, constants.DEFAULT_LOCAL_TMP) as progress:
            if self.is_local:
                run.update(playbook_pid=pid, playbook_birth=birth, progress_path=progress.path)
                run.update(directory=self.directory, rehearsals_path=str(RunFile("rehearsals", cluster).path))
            environment = {ENVIRONMENT_KEY: json.dumps(run)}
            result.update(self.execute(self.module, self.for_module(arguments), variables, environment))
        self._remove_tmp_path(self._connection._shell.tmpdir)
        if RESULT_KEY in result:
            with suppress(ValueError):  # Ansible has masked a secret of a character or two in it.
                told = json.loads(base64.b64decode(result.pop(RESULT_KEY), validate=True))
                pins.write(told["pins"])
                self.is_invalid = told["is_invalid"]
        if result.get("failed"):
            result.setdefault(
                "outcome", "invalid" if self.is_invalid else "held" if result.get("changed") else "blocked"
            )
        if "host_tasks" in result:
            result["host_tasks"] = with_delegates(result["host_tasks"], variables)
        return result

    @property
    def module(self) -> str:
        return str(self._task.action).rpartition(".")[2]

    @property
    def directory(self) -> str:
        """Where relative paths start: in the playbook's directory, but no user keeps files in ours."""
        base = Path(self._loader.get_basedir()).resolve()
        return os.getcwd() if base == OWN_PLAYBOOKS else str(base)

    def job(self, arguments: Json, variables: Json) -> str | None:
        """The playbook whose work this task does."""
        return "manage_pool" if self.module == "node_pool" and ROLE_OPTIONS in variables else _JOBS.get(self.module)

    def step(self, arguments: Json) -> str:
        """See `Run.step`. The fleet's jobs plan in check mode."""
        return ("plan" if self._task.check_mode else "work") if "planned" in SPECS[self.module] else ""

    def request(self) -> tuple[Spec, Json]:
        """The options that the work has, and those of them that the task sets."""
        return SPECS[self.module], dict(self._task.args)

    def for_module(self, arguments: Json) -> Json:
        return arguments

    def arguments(self, variables: Json) -> Json:
        def template(name: str) -> Any:
            return templated(self._templar, name, variables)

        def label(name: str) -> str:
            return name if name in self.asked else PREFIX + name

        spec, self.asked = self.request()
        arguments = dict(self.asked)
        if _uses_variables(arguments):
            options = options_from_variables(spec, variables, template)
            if _ONE_JOB in variables:
                sources = {name: variables[PREFIX + name] for name in options}
                is_first = self.step(arguments) == "plan" and ROLE_OPTIONS not in variables
                options = settled(options, sources, str(variables["inventory_hostname"]), is_first)
            arguments = {**options, **arguments}
            if ROLE_OPTIONS in variables:
                arguments.update(item for item in _role_options(template).items() if item[0] in spec)
                arguments.pop("approved_plan", None)  # That is the fleet's, which has been checked.
            if job := self.job(arguments, variables):
                warn_of_narrowing(self, job, variables, quietly=self.step(arguments) == "work")
            check_hooks(arguments.get("hooks"), variables)
            if self.step(arguments) == "plan" and not self._task.get_play().strategy.endswith(("linear", "debug")):
                refuse_pauses(arguments, variables, self._loader)
            clusters = len(variables.get("ansible_play_hosts_all", ()))
            refuse_shared_credential(arguments, clusters, os.environ, is_slice(variables))
        refuse_blanks(arguments, label)
        for name in [name for name in arguments if "choices" in spec.get(name, ())]:
            if not is_blank(value := arguments.pop(name)):
                arguments[name] = parse_choices(value, spec[name], label(name))
        self._given = dict(arguments)
        return with_inventory(spec, arguments, variables, template, self.step(arguments) == "work")

    def _extra_options(self) -> list[str]:
        typed = typed_variables(self._loader)
        given = (name for name, value in self._given.items() if value is not None)
        return [name for name in given if name in self.asked or PREFIX + name in typed]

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
            for name in self._given.keys() - self.asked.keys()
            if PREFIX + name in outside and outside[PREFIX + name] == variables.get(PREFIX + name)
        }


def _uses_variables(arguments: Json) -> bool:
    return bool(boolean(arguments.get("use_variables", False), strict=False))


def _role_options(template: Callable[[str], Any]) -> Json:
    """A migration that converge_pools worked out came in a result, so with digests for the secrets of its entry."""
    options, originals = template(ROLE_OPTIONS), dict[str, str]()
    if "green_spec" not in options:
        return dict(options)
    sealed(
        options_from_variables({"pools": SPECS["pool_convergence"]["pools"]}, ["nodepool_pools"], template), originals
    )
    return unsealed(options, originals)


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container's arbitrary user id.
        return str(os.getuid())
