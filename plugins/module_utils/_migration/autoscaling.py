"""Turns a pool's autoscaling off for a drain, and back to what the record holds."""

from __future__ import annotations

from .._operations.autoscaling import pause_autoscaling, resume_autoscaling
from .migration import Migration


def freeze(migration: Migration, name: str) -> None:
    """Turn a pool's autoscaling off, once the record holds what it was."""
    pool = migration.pools.get(name)
    if pool and pool.scaling is not None and migration.record.request["manage_pools"]:
        migration.journal.remember(f"scaling/{name}", pool.scaling)
    # Also when it reads as off: a provider may take two writes, and a run may have been cut between them.
    if pool and f"scaling/{name}" in migration.record.originals:
        pause_autoscaling(migration.session, name)


def thaw(migration: Migration, name: str) -> None:
    resume_autoscaling(migration.session, name, migration.record.originals.get(f"scaling/{name}"))


def keep_still(migration: Migration, still: bool = True) -> None:
    """For as long as the shields, which cannot cover a node that is yet to come."""
    pair = (migration.blue, migration.green)
    for name, partner in (pair, pair[::-1]) if migration.record.request["manage_pools"] else ():
        migration.provider.keep_still(name, partner if still else None)
