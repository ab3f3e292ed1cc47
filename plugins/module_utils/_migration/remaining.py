"""From the request, the record and the pools to what this run has to do. Read-only."""

from __future__ import annotations

from dataclasses import dataclass, replace

from .._errors import InputError
from .._kube import kinds
from .._operations.pools import changes_in_words, no_such_pool, refuse_other_group
from .._options.common import STOPS
from .._plan.pace import Pace
from .._providers.base import Batch, Pool
from .._secrets import sealed
from .._state.record import Record
from .._workloads.classify import pods_to_move
from .migration import Migration


@dataclass(frozen=True)
class RemainingSteps:
    batches: list[Batch]
    """Those still to do, the current one first."""
    phase: str
    """Where to start."""
    pace: Pace | None = None

    @property
    def green(self) -> Pool:
        return self.batches[-1].green


def remaining_steps(migration: Migration) -> RemainingSteps | None:
    """None when the migration is over."""
    if record := migration.unfinished:
        return _resumed(migration, record)
    pools, request = migration.pools, migration.request
    blue, green = pools.get(migration.blue), pools.get(migration.green)
    if blue is None:
        refuse_other_group(migration.provider, migration.blue)
    if blue is None and green is None:
        migration.provider.design(
            request.green, next(iter(pools.values()), None)
        )  # An illegal name is the likelier slip.
        raise InputError(f"{no_such_pool(migration.blue, pools)} Correct {migration.session.label('blue')}.")
    if green is None and not request.managed:
        refuse_other_group(migration.provider, migration.green)
        raise InputError(f"{no_such_pool(migration.green, pools)} This run writes no pool, so create green first.")
    wanted = adopted(migration, green) if green else migration.provider.design(request.green, blue)
    if blue is None and migration.stored is None:
        raise InputError(
            f"{no_such_pool(migration.blue, pools)} No migration of it to {migration.green} is on record, either. "
            f"Correct {migration.session.label('blue')}; if it was replaced long ago, nothing is left to run."
        )
    if blue is None or _left_empty(migration, blue):
        return None
    _refuse_unfit_pools(migration, blue, green)
    remaining = RemainingSteps(
        migration.provider.batches(blue, wanted) if request.managed else [Batch(wanted)], "provision"
    )
    if len(remaining.batches) > 1 and request.green.size not in (None, remaining.green.size):
        raise InputError(
            f"A hand-over gives {migration.green} {remaining.green.size} machines, not {request.green.size}. "
            f"Unset {migration.session.label('size')}, or name further machines in the spec."
        )
    return remaining


def _refuse_unfit_pools(migration: Migration, blue: Pool, green: Pool | None) -> None:
    request = migration.request
    if green and request.managed and not request.green.machine_type and green.machine_type != blue.machine_type:
        raise InputError(
            f"Pool {green.name} exists with machine type {green.machine_type}, not blue's {blue.machine_type}. "
            f"To use it, set {migration.session.label('machine_type')} to that; else choose another name."
        )
    if doomed := next((pool for pool in (blue, green) if pool and pool.deleting), None):
        raise InputError(f"Pool {doomed.name} is being deleted. Wait until it is gone.")
    for other in migration.others:
        if {other.blue, other.green} & {migration.blue, migration.green}:
            raise InputError(
                f"The migration of {other.describe()} is unfinished and uses one of these pools. Finish it, or roll it "
                f"back, first: run with nodepool_blue={other.blue} and nodepool_green={other.green}."
            )


def adopted(migration: Migration, green: Pool) -> Pool:
    """A green that was there before: it may grow and take mutable changes, and never shrinks."""
    asked = migration.request.green
    wanted = migration.provider.design(replace(asked, size=asked.size and max(asked.size, green.size)), green)
    if fixed := [change for change in migration.provider.changes(green, wanted) if change.fixed]:
        raise InputError(
            f"Pool {green.name} exists, but its {changes_in_words(fixed)}, and that cannot be changed. "
            f"Give {migration.session.label('green')} another name, or delete that pool with node_pool."
        )
    if wanted.size < green.size:
        raise InputError(f"The spec would shrink pool {green.name}, which exists. Shrink it with scale_pool first.")
    return wanted if migration.request.managed else green


def _left_empty(migration: Migration, blue: Pool) -> bool:
    """A blue that its owner has yet to remove, or that the provider can only shrink to nothing."""
    record, green = migration.stored, migration.pools.get(migration.green)
    if not record or not green or (record.blue_identity, record.green_identity) != (blue.identity, green.identity):
        return False
    if migration.request.managed:
        return not blue.nodes and not blue.size
    snapshot = migration.cluster.load([kinds.PODS, kinds.DAEMON_SETS])
    closed = all(node.cordoned for node in blue.nodes)
    return closed and not pods_to_move(snapshot, [node.name for node in blue.nodes], migration.policy)


def _resumed(migration: Migration, record: Record) -> RemainingSteps:
    asked = {"provider": migration.session.provider_name, **migration.request.as_recorded()}
    recorded = {"provider": record.provider, **sealed(record.request, migration.run.originals)}
    for name, value in asked.items():
        if value is not None and value != recorded.get(name):
            was = "without it" if recorded.get(name) is None else f"with {recorded[name]!r}"
            raise InputError(
                f"{migration.session.label(name)} is {value!r}, but the unfinished migration of {record.describe()} "
                f"began {was}. Put that back to continue, or roll back first."
            )
    check_blue_identity(migration, record)
    blue, green = migration.pools.get(record.blue), migration.pools.get(record.green)
    batches = [replace(record, batch=index).current_batch for index in range(record.batch, len(record.batches))]
    if record.state == "rolling_back":
        if not (record.failure and migration.request.on_failure == "rollback"):
            raise InputError(f"A rollback to {record.blue} is unfinished. Finish it, or call it off with hold_pool.")
        return RemainingSteps(batches, "provision")
    is_yet_to_come = len(batches) > 1 and not batches[0].green.size  # The first round of a hand-over.
    same_green = record.green_identity in ("", green.identity) if green else is_yet_to_come
    starts_over = record.state == "held" or (blue and not blue.deleting and not same_green)
    return RemainingSteps(batches, "provision" if starts_over else record.phase, record.notes.pace)


def check_blue_identity(migration: Migration, record: Record) -> None:
    blue = migration.pools.get(record.blue)
    if blue and blue.identity != record.blue_identity:
        raise InputError(
            f"Pool {record.blue} is not the one that the unfinished migration began with: it has been recreated since. "
            f"To start afresh: kubectl -n {migration.session.settings.namespace} delete configmap {record.name}"
        )


def stops_before(migration: Migration, remaining: RemainingSteps) -> bool:
    """Whether `stop_after` leaves this run nothing to do."""
    stop, record = migration.request.stop_after, migration.unfinished
    if stop != "plan" and remaining.phase == "retire" and len(remaining.batches) > 1:
        return False  # A removal that has begun must end; the stop then applies to the next batch.
    if stop == "plan" or STOPS.index(stop) < STOPS.index(remaining.phase):
        return True
    is_there = record and (record.completed or (record.notes.at_canary and migration.request.stops_at_canary))
    return bool(record and record.state == "running" and record.phase == remaining.phase == stop and is_there)
