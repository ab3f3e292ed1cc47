from __future__ import annotations

import ipaddress

from ansible.plugins.action import ActionBase

from ..module_utils._values import Json


def _is_loopback(target: str) -> bool:
    try:
        return ipaddress.ip_address(target).is_loopback
    except ValueError:
        return target.partition(".")[0] == "localhost"


class ActionModule(ActionBase):
    _supports_check_mode = True
    _VALID_ARGS: frozenset[str] = frozenset()

    def run(self, tmp: None = None, task_vars: Json | None = None) -> Json:
        result = {**super().run(tmp, task_vars), "changed": False}
        host = self._task.delegate_to or (task_vars or {}).get("inventory_hostname")
        # A tunnel to a loopback port leads elsewhere.
        is_own_sshd = _is_loopback(str(self._play_context.remote_addr)) and self._play_context.port in (None, 22)
        if self._connection.transport.rpartition(".")[2] != "local" and not is_own_sshd:
            return result
        message = (
            f"The connection of host {host} leads to the controller itself, so nothing was run on it. Remove "
            "`connection: local` from the play, the command line and that host's groups; the playbooks need none."
        )
        return {**result, "failed": True, "msg": message}
