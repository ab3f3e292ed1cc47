"""The way back from a migration in steps: blue grows again, within the same peak, as green shrinks."""

from __future__ import annotations

import time
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from .._errors import TimedOutError
from .._kube import kinds
from .._operations.drain import drain_nodes, named
from .._operations.pools import wait_until_ready
from .._operations.preflight import plan_drain
from .._operations.remove import Target, removal_of
from .._operations.steps import carry_out
from .._plan.pace import Pace, choose_leaving
from .._plan.render import BlockedError
from .._providers.base import Pool, PoolRequest
from .._values import some
from .autoscaling import freeze
from .fence import Fence
from .migration import Migration
from .planning import plan_rollback
from .retire import give_up_nodes
from .surge import await_nodes, frozen, grow, loads_of, next_design, settle


def finish_removal(migration: Migration) -> None:
    """Nodes that a provider has been told to remove cannot be had back, whichever pool's they are."""
    record = migration.record
    if record.notes.pace and record.notes.removing and record.notes.irrevocable:
        pool = migration.green if record.state == "rolling_back" else migration.blue
        _remove(migration, pool, list(record.notes.removing))


def step_back(migration: Migration, pace: Pace, deletes_green: bool) -> None:
    """Until blue can take all that is left on green."""
    while (blue := _read(migration)[migration.blue]).size < pace.blue and migration.provider.makes_machines:
        green = _settled_green(migration)
        if green is None or len(green.nodes) < green.size:
            # No provider is trusted to remove chosen nodes from a pool that lacks machines, so it goes as a whole.
            _grow_blue(migration, pace, pace.peak - len(green.nodes if green else ()) - blue.size)
            if deletes_green and not plan_rollback(migration, migration.policy, True, predict=False).blockers:
                return
            break
        if (spare := len(green.nodes) - pace.green_beside(blue.size)) > 0:
            _shrink_green(migration, green, spare)
        else:
            _grow_blue(migration, pace, pace.surge)
    restore_blue(migration)


def restore_blue(migration: Migration) -> None:
    original, provider = migration.blue_as_it_was, migration.provider
    if not provider.makes_machines:  # Its own machines, which no quota limits.
        carry_out(partial(provider.create, original), migration.cluster, migration.session.deadline())
    elif _read(migration)[original.name].size < original.size:
        grow(migration, original.name, original.size)
    await_nodes(migration, original.name)
    settle(migration, original)


def _read(migration: Migration) -> dict[str, Pool]:
    return migration.read_pools(migration.cluster.read_afresh([kinds.NODES]).nodes)


def _settled_green(migration: Migration) -> Pool | None:
    """A run may have been stopped while either pool grew."""
    await_nodes(migration, migration.blue)
    green = migration.pools.get(migration.green)
    if green is None or green.deleting:
        return None
    freeze(migration, green.name)
    if len(green.nodes) < green.size:
        patience = min(migration.request.health.grace, migration.session.settings.timeout)
        with suppress(TimedOutError):
            wait_until_ready(migration.provider, migration.cluster, green.name, migration.run.deadline(patience))
    return _read(migration).get(green.name)


def _grow_blue(migration: Migration, pace: Pace, more: int) -> None:
    blue = frozen(migration, migration.blue)

    def design(size: int) -> Pool:
        return migration.provider.design(PoolRequest(blue.name, size), blue)

    if more > 0:
        is_last = blue.size + more >= pace.blue
        grow(migration, blue.name, pace.blue if is_last else next_design(migration, design, blue.size, more).size)
        await_nodes(migration, blue.name)


def _shrink_green(migration: Migration, green: Pool, number: int) -> None:
    """Of a green that was there before, only the nodes that the migration added."""
    own = migration.record.originals.get(f"pool/{green.name}", {}).get("nodes", ())
    added = [node for node in green.nodes if node.name not in own]
    begun = [node.name for node in added if node.cordoned]
    chosen = choose_leaving(added, number, migration.pools[migration.blue].nodes, loads_of(migration, added), begun)
    names = sorted(node.name for node in chosen)
    migration.run.say(f"emptying and removing {some(names)}")
    _drain(migration, green.name, names)
    _remove(migration, green.name, names)


def _drain(migration: Migration, pool: str, names: Sequence[str]) -> None:
    fence = Fence(migration, named(names), partial(migration.nodes_of, pool))
    fence.open()
    removal = removal_of(migration.provider, migration.pools, Target(pool, names))
    plan = plan_drain(migration.session, names, migration.policy, removal)
    if plan.blockers:
        raise BlockedError(f"The rollback cannot empty {some(names)}.", plan)
    drain_nodes(
        migration.session, named(names), plan.applied_to(migration.policy), migration.marker, on_pass=fence.keep
    )
    fence.open()
    migration.record.drained_at = time.time()
    migration.save()


def _remove(migration: Migration, pool: str, names: Sequence[str]) -> None:
    give_up_nodes(migration, Target(pool, names), migration.policy, partial(_drain, migration, pool, names))
    migration.record.notes.removing, migration.record.notes.irrevocable = [], False
    migration.save()
    _read(migration)
