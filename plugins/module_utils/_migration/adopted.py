"""A green that was there before the migration: what it was, and putting that back."""

from __future__ import annotations

import time
from dataclasses import replace

from .._drain.marks import CLOSING
from .._kube import kinds
from .._operations.drain import drain_nodes, named
from .._operations.pools import wait_until_ready
from .._operations.preflight import review
from .._operations.remove import Target
from .._operations.steps import carry_out
from .._plan.model import Plan
from .._providers.base import Intent, Pool, PoolRequest
from .._values import count
from .._workloads.classify import pods_to_move
from .migration import Migration
from .retire import give_up_nodes


def remember_green(migration: Migration, green: Pool) -> None:
    """Before the first change of it."""
    was = {"design": green.design(), "identity": green.identity, "nodes": [node.name for node in green.nodes]}
    migration.journal.remember(f"pool/{green.name}", was)


def _then_and_now(migration: Migration) -> tuple[Pool, Pool] | None:
    if was := migration.record.originals.get(f"pool/{migration.green}"):
        green = migration.read_pools(migration.cluster.read_afresh([kinds.NODES]).nodes).get(migration.green)
        if green and not green.deleting and green.identity == was["identity"]:
            return Pool(**was["design"]), green
    return None


def restore_size(migration: Migration) -> str:
    """Call while green is closed. Says why, if it cannot be done."""
    pools, provider, session = _then_and_now(migration), migration.provider, migration.session
    if pools is None:
        return ""
    original, green = pools
    begun = migration.record.notes.removing
    if green.size <= original.size and not begun:
        return ""
    snapshot = migration.cluster.snapshot()
    load = {node.name: len(pods_to_move(snapshot, [node.name], migration.policy)) for node in green.nodes}
    if provider.choose_victims(green, original) is not None:
        own = migration.record.originals[f"pool/{green.name}"]["nodes"]
        ranked = sorted(load, key=lambda name: (name in own, load[name], name))
        victims = list(begun) or ranked[: max(0, len(ranked) - original.size)]
        migration.marker.apply([node for node in green.nodes if node.name not in victims], lift=CLOSING)

        def drain() -> None:
            drain_nodes(session, named(victims), replace(migration.policy, machines_end=True), migration.marker)
            migration.record.drained_at = time.time()
            migration.save()

        if victims:
            give_up_nodes(migration, Target(green.name, victims), migration.policy, drain)
    elif not any(load.values()):
        smaller = provider.design(PoolRequest(green.name, original.size), green)
        give_up_nodes(migration, Target(green.name, shrunk_to=smaller), migration.policy, None)
        wait_until_ready(provider, migration.cluster, green.name, session.deadline())
    else:
        return (
            f"Pool {green.name} had {count(original.size, 'node')} and keeps {green.size}: with these credentials "
            f"{session.provider_name} cannot be told which nodes to remove, and might take busy ones. "
            "docs/day-to-day.md says how to shrink it."
        )
    return ""


def restore_design(migration: Migration) -> str:
    """Its limits, labels and the like. Says why, if it cannot be done."""
    pools, provider, session = _then_and_now(migration), migration.provider, migration.session
    if pools is None or not (changes := provider.changes(pools[1], pools[0])):
        return ""
    original, green = pools
    causes = [f"Its {change.field} cannot be changed in place." for change in changes if change.fixed]
    causes += ["It has grown meanwhile."] * (len(green.nodes) > (original.max_size or original.size))
    if causes := causes or [item.cause for item in Plan(review(session, Intent(migration.pools, original))).blockers]:
        return f"Pool {green.name} keeps what the migration changed in its spec. {causes[0]}"
    carry_out(lambda nodes: provider.update(original, nodes), migration.cluster, session.deadline())
    return ""
