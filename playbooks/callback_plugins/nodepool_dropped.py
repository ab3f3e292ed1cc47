"""Lets the roles treat a connection that drops in a user's tasks as a failure of those tasks."""

from __future__ import annotations

from typing import Any

from ansible.plugins.callback import CallbackBase

DOCUMENTATION = """
name: nodepool_dropped
type: aggregate
short_description: Tell the roles of bluegreen.nodepool that a connection has dropped
description:
  - Ansible runs no rescue for a host that it cannot reach, and if told to go on, it tells no later task.
  - Only a callback hears of it. This one lies beside the playbooks, which thus load it with no configuration.
"""

_VARIABLE = "__nodepool_dropped"


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
    CALLBACK_NAME = "nodepool_dropped"
    CALLBACK_NEEDS_ENABLED = False

    def __init__(self) -> None:
        super().__init__()
        self._running: dict[str, Any] = {}
        """For each host, its task, and whether that has left `ignore_unreachable` to the roles."""

    def v2_runner_on_start(self, host: Any, task: Any) -> None:
        is_first = host.name not in self._running
        self._running[host.name] = task.get_variable_manager(), _VARIABLE in str(task.ignore_unreachable)
        if is_first:
            self._tell(host.name, False)

    def v2_runner_on_unreachable(self, result: Any) -> None:
        if self._running[result._host.name][1]:
            self._tell(result._host.name, True)

    def v2_runner_on_failed(self, result: Any, ignore_errors: bool = False) -> None:
        if not self._running[result._host.name][1]:  # The role has failed for it, and other hooks may follow.
            self._tell(result._host.name, False)

    def _tell(self, host: str, dropped: bool) -> None:
        self._running[host][0].set_nonpersistent_facts(host, {_VARIABLE: dropped})
