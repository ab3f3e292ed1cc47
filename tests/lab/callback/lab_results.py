"""An Ansible callback that hands each task's result to the lab, one JSON line each."""

import json
import os

from ansible.plugins.callback import CallbackBase


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
    CALLBACK_NAME = "lab_results"
    CALLBACK_NEEDS_ENABLED = False

    def v2_runner_on_ok(self, result):
        self._record(result)

    def v2_runner_on_failed(self, result, ignore_errors=False):
        self._record(result, failed=True)

    def v2_runner_on_unreachable(self, result):
        self._record(result, failed=True)

    def v2_runner_on_skipped(self, result):
        self._record(result, skipped=True)

    def _record(self, result, failed=False, skipped=False):
        # The public names came with ansible-core 2.19.
        prefix = "" if hasattr(result, "result") else "_"
        task, host, data = (getattr(result, prefix + name) for name in ("task", "host", "result"))
        outcome = {"changed": False, **data, "failed": failed, "skipped": skipped}
        entry = {"task": task.get_name(), "action": task.action, "host": host.get_name(), "result": outcome}
        with open(os.environ["LAB_RESULTS"], "a") as results:
            results.write(json.dumps(entry, default=str) + "\n")
