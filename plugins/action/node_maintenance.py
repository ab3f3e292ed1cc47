from __future__ import annotations

from ..module_utils._values import Json
from ..plugin_utils._action import LiveAction
from ..plugin_utils._machines import with_hosts
from ..plugin_utils._slices import refuse_logins
from ..plugin_utils._task_files import maintenance_tasks
from ..plugin_utils._variables import templated


class ActionModule(LiveAction):
    def arguments(self, variables: Json) -> Json:
        arguments = super().arguments(variables)
        if str(templated(self._templar, "__nodepool_reach", variables)).strip() == "True":
            refuse_logins(variables)
        self._tasks_file = maintenance_tasks(arguments.get("tasks"), variables)
        return arguments

    def run(self, tmp: None = None, task_vars: Json | None = None) -> Json:
        result = super().run(tmp, task_vars)
        for key in result.keys() & {"machines", "planned_machines"}:
            result.update({key: with_hosts(result[key], task_vars or {}), "tasks_file": self._tasks_file})
        return result
