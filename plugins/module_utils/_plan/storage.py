"""Storage that lives on the nodes. What cannot be read blocks, since it may describe the last copy of something."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from .._findings import Consents, Finding
from .._kube.snapshot import Snapshot
from . import longhorn, rook
from .model import Removal

STORAGE_KINDS = (*longhorn.LONGHORN_KINDS, rook.CEPH_CLUSTERS)


def storage_findings(
    snapshot: Snapshot, removal: Removal, consents: Consents, machines_end: bool, before_drain: bool
) -> Iterator[Finding]:
    """Before a drain, what that will move counts as moved."""
    if not removal.old:
        return
    if why := longhorn.unknown(snapshot):
        yield _unknown("Longhorn", "longhorn.io/replicas", why, consents)
    else:
        yield from longhorn.replica_findings(snapshot, removal, machines_end, before_drain)
    if not machines_end:  # Rook's own budgets pace a drain.
        return
    yield from rook.osd_findings(snapshot, removal.old)
    if why := rook.unknown(snapshot, removal.old):
        yield _unknown("Rook", "ceph.rook.io/cephclusters", why, consents)
    else:
        yield from rook.health_findings(snapshot, removal.old)


def _unknown(subject: str, name: str, why: str, consents: Consents) -> Finding:
    """Its consent is never offered for pasting, since nobody can say what it would cost."""
    cause = f"There is no telling what data it keeps on these nodes: {why}."
    remedy = f"Apply rbac/nodepool.yml if a right is missing. Else check by hand, and consent with local_data:{name}."
    finding = Finding("blocked", "storage_unknown", subject, cause, remedy, f"local_data:{name}")
    return replace(consents.applied_to(finding), consent=None)
