"""Soak: blue stays, empty, while health is watched."""

from __future__ import annotations

import math
import time

from .._kube import kinds
from .._values import format_duration, format_time, some
from .health import untried_cron_jobs
from .migration import Migration


def soak(migration: Migration) -> None:
    record, asked = migration.record, migration.request.soak
    # The deadline on record stands, unless this run names another length on purpose.
    if migration.session.params["soak"] is not None and asked != record.notes.get("soak"):
        record.notes["soak"] = asked
        migration.save(soak_until=record.drained_at + asked)
    if time.time() < record.soak_until:
        migration.run.say(f"{migration.blue} stays, empty, until {format_time(record.soak_until)}")
    await_health(migration, record.soak_until)
    snapshot = migration.cluster.load([kinds.CRON_JOBS])
    if unplaced := sorted({str(snapshot.owner_of(pod)[0]) for pod in snapshot.pods_on("") if pod.unschedulable}):
        migration.run.warn(f"Pods of {some(unplaced, 5)} find no node, though the migration is not the cause.")
    untried = untried_cron_jobs(snapshot, record.drained_at)
    record.notes["untried_cron_jobs"] = untried[:100]
    migration.run.say(
        "healthy" + (f"; CronJobs that have not run on {migration.green}: {some(untried, 5)}" if untried else "")
    )


def await_health(migration: Migration, until: float) -> None:
    """Returns at a moment after `until` when nothing is wrong."""
    cluster, monitor = migration.cluster, migration.monitor()
    snapshot = cluster.load(kinds.WORKLOAD_KINDS)
    deadline = None
    while True:
        migration.report.observe(snapshot)
        troubles = monitor.check(snapshot, migration.nodes_of(migration.green, snapshot))
        left = until - time.time()
        if left <= 0 and not troubles:
            return
        if left <= 0:
            deadline = deadline or migration.session.deadline()
            deadline.waiting(some(troubles, 1))
        else:
            step = 60 if left > 60 else 10  # A new line each second would bury the log.
            rounded = math.ceil(left / step) * step
            migration.run.status(
                f"under {format_duration(rounded)} left; "
                + (f"watching: {some(troubles, 1)}" if troubles else "healthy")
            )
        cluster.watch(kinds.WORKLOAD_KINDS)
        migration.run.sleep(min(1.0, max(left, 0.2)))
        snapshot = cluster.snapshot()
