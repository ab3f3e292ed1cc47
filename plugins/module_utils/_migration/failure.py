"""What follows a failure: hold or roll back, then say how the cluster stands and what to type."""

from __future__ import annotations

from .._errors import MustStopError, NodePoolError
from .._kube import kinds
from .._values import one_line
from . import recovery
from .migration import Migration


class ExplainedError(NodePoolError):
    """Its text already ends with the cluster's state and the commands."""


def after_failure(migration: Migration, error: NodePoolError, may_roll_back: bool = True) -> NodePoolError:
    """Here, in the failing module, so that no other cluster waits."""
    if not migration.unfinished:
        return as_it_stands(migration, error)
    safe = True
    try:
        migration.cluster.forget()
        migration.read_pools(migration.cluster.read_afresh([kinds.NODES]).nodes)
        state = recovery.hold(migration, str(error))
        if may_roll_back and migration.request.on_failure == "rollback" and not migration.past_return:
            state = roll_back_after(migration, str(error))
    except NodePoolError as second:
        state = f"The cluster could not be put on hold ({second}) Nodes may be cordoned and pods detached."
        safe = False
    return _explained(migration, error, state, safe)


def roll_back_after(migration: Migration, failure: str) -> str:
    migration.run.say(f"failed, so rolling back: {one_line(failure)}")
    try:
        return recovery.roll_back(migration, failure)
    except MustStopError:
        raise
    except NodePoolError as second:
        return f"The rollback failed too: {second}\n{recovery.hold(migration, failure)}"


def as_it_stands(migration: Migration, error: NodePoolError) -> NodePoolError:
    """For a failure that nothing is done about, such as a refusal before the first write."""
    record = migration.unfinished
    if record is None or isinstance(error, ExplainedError):
        return error
    state = f"The migration of {record.describe()} is unfinished, and stays as it is."
    return _explained(migration, error, state, safe=record.state == "held")


def _explained(migration: Migration, error: NodePoolError, state: str, safe: bool) -> ExplainedError:
    return ExplainedError("\n".join([str(error), state, *commands(migration, safe)]), **error.details)


def commands(migration: Migration, safe: bool = True) -> list[str]:
    record = migration.unfinished
    if record is None:
        ways = {"try again": "migrate_pool"}
    elif record.state == "rolling_back":
        ways = {"finish going back": "rollback_pool"}
    else:
        ways = {"go on": "migrate_pool"} | ({} if migration.past_return else {"go back": "rollback_pool"})
    ways = ways if safe else {"make it safe": "hold_pool", **ways}
    return [f"To {aim}: {migration.command(playbook)}" for aim, playbook in ways.items()]
