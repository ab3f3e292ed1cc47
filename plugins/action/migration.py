"""The action of `migration`, and of the modules whose files beside this one import it. Some of those can join one.

meta/runtime.yml cannot stand in for those files. With `action_plugin` there, Ansible loads the collection anew in each
task; with a redirect, it ignores a module's own `module_defaults`.
"""

from __future__ import annotations

import os
from collections.abc import Mapping
from contextlib import suppress

from ..module_utils._declare import Spec
from ..module_utils._errors import InputError
from ..module_utils._migration.report import note_last_run
from ..module_utils._options.modules import SPECS
from ..module_utils._values import Json
from ..plugin_utils._action import ROLE_OPTIONS, LiveAction
from ..plugin_utils._variables import templated

# Set by a role whose next task fails with a blocked plan's `brief`. `failed_when` would hide other failures' text.
_FAILS_LATER = "__nodepool_fails_later"
_STEPS = {"plan": "plan", **dict.fromkeys(("provision", "drain", "soak", "retire"), "work")}
# For each module and state: the phase, and the migration's names for the module's own options.
_JOINS = {
    ("node_pool", "present"): ("provision", {"name": "green", "like": "blue", "spec": "green_spec"}),
    ("node_pool", "absent"): ("retire", {"name": "blue"}),
    ("node_drain", "drained"): ("drain", {}),
}


class ActionModule(LiveAction):
    @property
    def is_joined(self) -> bool:
        return self.module != "migration" and self._task.args.get("migration") is not None

    @property
    def phase(self) -> str | None:
        """None for a module that works by itself."""
        if self.module != "migration" and not self.is_joined:
            return None
        return str(self.asked.get("phase") or "plan").strip().lower()

    def job(self, arguments: Json, variables: Json) -> str | None:
        if self.phase is None:
            return super().job(arguments, variables)
        if self.phase in ("hold", "rollback"):
            return f"{self.phase}_pool"
        return "migrate_pool" if self.phase in _STEPS and ROLE_OPTIONS not in variables else None

    def step(self, arguments: Json) -> str:
        return _STEPS.get(self.phase or "", "")

    def request(self) -> tuple[Spec, Json]:
        spec, own = super().request()
        if not self.is_joined:
            return spec, own
        joined, self._state = own.pop("migration"), own.pop("state", spec["state"]["default"])
        if not isinstance(joined, Mapping):
            raise InputError("migration is not a map. Give it the migration's options, or {} with use_variables.")
        if (self.module, self._state) not in _JOINS:
            raise InputError(f"State {self._state} is no phase of a migration. To reopen blue, run hold_pool.")
        phase, names = _JOINS[self.module, self._state]
        asked = {names.get(name, name): value for name, value in own.items()}
        if twice := sorted(name for name in asked.keys() & joined.keys() if asked[name] != joined[name]):
            raise InputError(f"The task and its migration give {twice[0]} different values. Keep one.")
        if alone := sorted((asked.keys() & spec.keys()) - SPECS["migration"].keys()):
            raise InputError(f"A migration's {phase} phase takes no {alone[0]}: it works on whole pools. Leave it out.")
        return SPECS["migration"], {**asked, **joined, "phase": phase}

    def arguments(self, variables: Json) -> Json:
        arguments = super().arguments(variables)
        entries = arguments.get("notify") or []
        if not isinstance(entries, list) or not all(isinstance(entry, Mapping) for entry in entries):
            raise InputError("nodepool_notify is not a list of maps. Write it as [{url: URL, format: json}].")
        return arguments

    def for_module(self, arguments: Json) -> Json:
        if not self.is_joined:
            return arguments
        inside = SPECS[self.module]["migration"]["options"]
        own = {name: value for name, value in arguments.items() if name not in inside and name != "phase"}
        return {
            **own,
            "state": self._state,
            "migration": {name: arguments[name] for name in inside if name in arguments},
        }

    def run(self, tmp: None = None, task_vars: Json | None = None) -> Json:
        self.asked = dict(self._task.args)
        result = super().run(tmp, task_vars)
        if self.phase:
            result["phase"] = self.phase
        if self.phase and "report" not in result and self.is_local and (result.get("failed") or self.phase == "plan"):
            with suppress(InputError):  # The directory's own variable is the bad one.
                self._amend_report(result, task_vars or {})
        if "brief" in result and _FAILS_LATER in (task_vars or {}):
            result["failed"] = False
            result.pop("exception", None)
        return result

    def _amend_report(self, result: Json, variables: Json) -> None:
        """Here, since a bad variable may be refused before the module's own code runs."""
        directory = self.asked.get("report_dir")
        if not directory and self.asked.get("use_variables"):
            directory = templated(self._templar, "nodepool_report_dir", variables)
        if isinstance(directory, str) and directory.strip():
            path = os.path.join(self.directory, os.path.expanduser(os.path.expandvars(directory.strip())))
            failure = str(result.get("msg", "")) if result.get("failed") else ""
            state = "invalid" if self.is_invalid else "failed"
            if paths := note_last_run(
                path, str(variables["inventory_hostname"]), state, result.get("outcome", ""), failure
            ):
                result["report"] = paths
