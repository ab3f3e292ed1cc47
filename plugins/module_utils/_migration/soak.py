"""Soak: blue stays, empty, while health is watched."""

from __future__ import annotations

import time

from .._errors import NodePoolError
from .._health.troubles import untried_cron_jobs
from .._kube import kinds
from .._kube.snapshot import Snapshot
from .._operations.health import await_health
from .._values import format_duration, format_time, some
from .migration import Migration


def soak(migration: Migration) -> None:
    record = migration.record
    set_deadline(migration)
    migration.save()
    if migration.request.soak is not None and migration.request.soak < migration.soak_seconds:
        migration.run.say(
            f"the soak on record, {format_duration(migration.soak_seconds)}, stands; only -e nodepool_soak shortens it"
        )
    if time.time() < record.soak_until:
        kept = f"{some(names)} of {migration.blue}" if (names := record.current_batch.nodes) else migration.blue
        verb = "stay" if len(names or ()) > 1 else "stays"
        migration.run.say(f"{kept} {verb}, empty, until {format_time(record.soak_until)}")
    await_soak(migration)
    snapshot = migration.cluster.load([kinds.CRON_JOBS])
    if unplaced := sorted({str(snapshot.owner_of(pod)[0]) for pod in snapshot.pods_on("") if pod.unschedulable}):
        migration.run.warn(f"Pods of {some(unplaced, 5)} find no node, though the migration is not the cause.")
    untried = untried_cron_jobs(snapshot, record.drained_at)
    record.notes.untried_cron_jobs = untried[:100]
    migration.run.say(
        "healthy" + (f"; CronJobs that have not run on {migration.green}: {some(untried, 5)}" if untried else "")
    )


def set_deadline(migration: Migration) -> None:
    """The soak counts from the end of the last drain that moved a workload."""
    record, length = migration.record, migration.soak_seconds
    if record.notes.pace and record.notes.soaked_batch is None and record.moved:
        record.notes.soaked_batch = record.batch
    is_between = record.notes.pace and record.current_batch.nodes and record.batch != record.notes.soaked_batch
    # The last round of a hand-over moves nothing, and has no blue to keep.
    if is_between or record.current_batch.nodes == ():
        record.soak_until = record.drained_at
    elif not record.soak_until or record.notes.soak is None:
        record.soak_until = record.drained_at + length
    else:
        record.soak_until += length - record.notes.soak
    record.notes.soak = length


def refuse_lost_green(migration: Migration) -> None:
    """At once, since whatever has moved there is dark until blue is open again."""
    green = migration.pools.get(migration.green)
    if migration.record.current_batch.green.size and (green is None or green.deleting):
        raise NodePoolError(f"Pool {migration.green} is gone, so {migration.blue} stays.")


def await_soak(migration: Migration) -> None:
    monitor = migration.monitor()

    def troubles_in(snapshot: Snapshot) -> list[str]:
        migration.report.observe(snapshot)
        green = migration.nodes_of(migration.green, snapshot)
        refuse_lost_green(migration)
        return monitor.check(snapshot, green)

    await_health(migration.session, troubles_in, migration.record.soak_until)
