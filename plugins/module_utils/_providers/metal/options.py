"""The options that the bare-metal providers share."""

from __future__ import annotations

from ..._declare import Spec, option

MACHINES: Spec = {
    "spares": option(
        "Free machines that a pool takes from when only its size is given, as addresses, hosts or groups.",
        "list",
        elements="str",
        default=[],
    ),
    "hand_over_tasks": option(
        "A task file to run on each machine that is handed over, after it has left blue and before it joins green. Its"
        " tasks are delegated to the machine, and get C(machine.host) and C(machine.address). After an interruption "
        "they may run again.",
        "path",
    ),
    "inventory": option("The addresses and groups of the inventory's hosts. The action plugin fills it in.", "dict"),
}
