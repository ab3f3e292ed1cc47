"""The commands that a stopped migration suggests."""

from __future__ import annotations

from .._run import Run
from .._state.record import Record


def commands(
    run: Run, blue: str, green: str, unfinished: Record | None, past_return: bool, safe: bool = True
) -> list[str]:
    if unfinished is None:
        ways = {"try again": "migrate_pool"}
    elif unfinished.state == "rolling_back":
        ways = {"finish going back": "rollback_pool"}
    else:
        ways = {"go on": "migrate_pool"} | ({} if past_return else {"go back": "rollback_pool"})
    ways = ways if safe else {"make it safe": "hold_pool", **ways}
    pools = {"nodepool_blue": blue, "nodepool_green": green}
    return [f"To {aim}: {run.command(playbook, pools)}" for aim, playbook in ways.items()]
