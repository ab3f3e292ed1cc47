from __future__ import annotations

from ..plugin_utils._phases import PhaseAction


class ActionModule(PhaseAction):
    module = "migration"
