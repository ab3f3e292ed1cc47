from __future__ import annotations

from ansible.plugins.action import ActionBase
from ansible.utils.display import Display

from ..module_utils._declare import argument_spec
from ..module_utils._errors import InputError
from ..module_utils._options.modules import SPECS
from ..module_utils._values import Json
from ..plugin_utils._fleet import Fleet
from ..plugin_utils._narrowing import warn_of_narrowing


class ActionModule(ActionBase):
    _supports_check_mode = True
    _requires_connection = False

    def run(self, tmp: None = None, task_vars: Json | None = None) -> Json:
        result = super().run(tmp, task_vars)
        _unused, options = self.validate_argument_spec(argument_spec(SPECS["fleet"]))
        fleet = Fleet(task_vars or {}, self._task.check_mode, options["title"], Display().display)
        steps = {"plan": fleet.plan, "admit": fleet.admit, "report": fleet.report, "status": fleet.status}
        try:
            if options["step"] == "status":
                warn_of_narrowing(self, "fleet_status", task_vars or {}, quietly=True)
            result.update(steps[options["step"]]())
        except InputError as error:
            result.update(failed=True, msg=str(error))
        for warning in fleet.warnings:
            Display().warning(warning)
        return {**result, "changed": False}
