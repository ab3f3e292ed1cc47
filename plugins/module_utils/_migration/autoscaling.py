"""Turns a pool's autoscaling off for a drain, and back to what the record holds."""

from __future__ import annotations

from .._pools.steps import carry_out
from .._values import Json
from .migration import Migration


def freeze(migration: Migration, name: str) -> None:
    """Turn a pool's autoscaling off, once the record holds what it was."""
    pool = migration.pools.get(name)
    if pool and pool.scaling is not None and migration.record.request["manage_pools"]:
        migration.journal.remember(f"scaling/{name}", pool.scaling)
    # Also when it reads as off: a provider may take two writes, and a run may have been cut between them.
    if pool and f"scaling/{name}" in migration.record.originals:
        _set_scaling(migration, name, None)


def thaw(migration: Migration, name: str) -> None:
    scaling = migration.record.originals.get(f"scaling/{name}")
    if scaling is not None and name in migration.pools and not migration.pools[name].deleting:
        _set_scaling(migration, name, scaling)


def _set_scaling(migration: Migration, name: str, scaling: Json | None) -> None:
    provider, deadline = migration.provider, migration.session.deadline()
    carry_out(
        lambda nodes: provider.set_scaling(migration.read_pools(nodes)[name], scaling), migration.cluster, deadline
    )
