"""What a finished migration says of itself."""

from __future__ import annotations

from .._health.baseline import Baseline
from .._state.record import PHASES, Record
from .._values import Json, count, format_duration, format_time, some


def summary_data(record: Record) -> Json:
    return {
        "blue": record.blue,
        "green": record.green,
        "state": record.state,
        "phase": record.phase,
        "started": format_time(record.started),
        "soak_until": format_time(record.soak_until) if record.soak_until else None,
        "awaits_approval": record.awaited_approval,
        "approvals": [
            {"phase": item.phase, "by": item.by, "at": format_time(item.at), "user": item.user, "void": item.void}
            for item in record.approvals
        ],
        "moved": record.moved,
        "moved_elsewhere": record.notes.elsewhere,
        "deleted_nodes": sorted(record.removed),
        "seconds": {phase: round(record.seconds[phase], 1) for phase in PHASES if phase in record.seconds},
        "already_unhealthy": [str(identity) for identity in Baseline.decode(record.baseline).already_unwell],
        "untried_cron_jobs": record.notes.untried_cron_jobs,
    }


def summary_lines(record: Record) -> list[str]:
    data = summary_data(record)
    moved = f"{count(sum(record.moved.values()), 'pod')} of {count(len(record.moved), 'workload')}"
    lines = [f"moved {moved} from {record.blue} to {record.green}"]
    if strayed := sum(record.notes.elsewhere.values()):
        where = f"{strayed} to other nodes ({some(sorted(record.notes.elsewhere))})"
        lines = [f"moved {moved} from {record.blue}: {sum(record.moved.values()) - strayed} to {record.green}, {where}"]
    if record.notes.blue_lost:
        lines.append(f"something else deleted pool {record.blue}, so nothing vouches for what ended with it")
    elif record.request["manage_pools"]:
        lines.append(f"deleted pool {record.blue} and its {count(len(record.removed), 'node')}")
    else:
        lines.append(f"{record.blue} is empty and cordoned: remove it with the tool that owns it")
    lines.append(
        "took " + ", ".join(f"{phase} {format_duration(seconds)}" for phase, seconds in data["seconds"].items())
    )
    if data["already_unhealthy"]:
        lines.append(f"unhealthy before the migration began: {some(data['already_unhealthy'], 5)}")
    if data["untried_cron_jobs"]:
        lines.append(f"CronJobs that have not run on {record.green} yet: {some(data['untried_cron_jobs'], 5)}")
    return lines
