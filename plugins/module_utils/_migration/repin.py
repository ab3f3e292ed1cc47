"""Edits pinned workloads so that they run on both pools, and puts them back."""

from __future__ import annotations

from collections.abc import Sequence

from .._kube import kinds
from .._kube.client import ApiError
from .._kube.snapshot import WorkloadId
from .._plan.model import Repin
from .._values import Json, merged
from .migration import Migration

_KEY = "repin/"


def apply_repins(migration: Migration, repins: Sequence[Repin]) -> None:
    """Call once blue is closed, so that the rollouts put their pods on green."""
    for repin in repins:
        original = {"uid": repin.uid, "patch": repin.patch, "undo": repin.undo}
        migration.record.originals.setdefault(_KEY + "/".join(repin.workload), original)
    migration.save()
    for repin in repins:
        if _edit(migration, repin.workload, repin.uid, repin.undo, repin.patch):
            migration.run.say(f"{repin.workload} now runs on both pools")


def undo_repins(migration: Migration) -> None:
    """Call once blue is schedulable again."""
    for key, original in migration.record.originals.items():
        if key.startswith(_KEY):
            workload = WorkloadId(*key.removeprefix(_KEY).split("/"))
            if _edit(migration, workload, original["uid"], original["patch"], original["undo"]):
                migration.run.say(f"{workload} is pinned to {migration.blue} again")


def _edit(migration: Migration, workload: WorkloadId, uid: str, expected: Json, patch: Json) -> bool:
    """Only while the fields are as `expected` sets them: someone else's later edit stands."""
    kind, cluster = kinds.EDITABLE[workload.kind], migration.cluster
    live = cluster.load([kind]).get(kind, workload.key)
    if live is None or live.uid != uid or _holds(live.raw, patch):
        return False
    if not _holds(live.raw, expected):
        migration.run.warn(f"Someone has changed where {workload} may run, so its template is left as it is.")
        return False
    try:
        cluster.note(kind, cluster.kube.patch(kind.path_of(live), {**patch, "metadata": {"uid": uid}}))
    except ApiError as error:
        if error.status not in (404, 409):
            raise
        return False
    return True


def _holds(raw: Json, patch: Json) -> bool:
    return merged(raw, patch) == raw
