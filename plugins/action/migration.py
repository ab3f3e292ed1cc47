from __future__ import annotations

import os
from contextlib import suppress

from ..module_utils._errors import InputError
from ..module_utils._values import Json
from ..plugin_utils._action import ROLE_OPTIONS, LiveAction
from ..plugin_utils._variables import templated

_STEPS = {"plan": "plan", **dict.fromkeys(("provision", "drain", "soak", "retire"), "work")}


class ActionModule(LiveAction):
    module = "migration"

    def job(self, arguments: Json, variables: Json) -> str | None:
        phase = str(arguments.get("phase", "plan"))
        if phase in ("hold", "rollback"):
            return f"{phase}_pool"
        return "migrate_pool" if phase in _STEPS and ROLE_OPTIONS not in variables else None

    def step(self, arguments: Json) -> str:
        return _STEPS.get(str(arguments.get("phase", "plan")), "")

    def run(self, tmp: None = None, task_vars: Json | None = None) -> Json:
        result = super().run(tmp, task_vars)
        if "report" not in result and self.is_local and (result.get("failed") or self.step(self._task.args) == "plan"):
            with suppress(InputError):  # The directory's own variable is the bad one.
                self._amend_report(result, task_vars or {})
        return result

    def _amend_report(self, result: Json, variables: Json) -> None:
        """Here, since a bad variable may be refused before the module's own code runs."""
        directory = self._task.args.get("report_dir")
        if not directory and self._task.args.get("use_variables"):
            directory = templated(self._templar, "nodepool_report_dir", variables)
        if isinstance(directory, str) and directory.strip():
            # Late, as it brings the whole planner with it.
            from ..module_utils._migration.report import note_last_run

            path = os.path.join(self.directory, os.path.expanduser(os.path.expandvars(directory.strip())))
            failure = str(result.get("msg", "")) if result.get("failed") else ""
            state = "invalid" if self.is_invalid else "failed"
            if paths := note_last_run(path, str(variables["inventory_hostname"]), state, failure):
                result["report"] = paths
