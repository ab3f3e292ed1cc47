from __future__ import annotations

from ..plugin_utils._action import LiveAction


class ActionModule(LiveAction):
    module = "dead_node"
