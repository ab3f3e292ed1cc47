from __future__ import annotations

from ..plugin_utils._action import LiveAction


class ActionModule(LiveAction):
    module = "gdc_control_plane"
