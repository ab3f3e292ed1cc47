"""Where a provider lists machines, its list and the Nodes must agree before any machine ends."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence

from .._findings import Finding
from .._kube.objects import Node
from .._providers.base import Intent, ListedMachine, Pool, Provider
from .._values import some


def unmapped(
    pool: Pool, machines: Sequence[ListedMachine] | None, excused: Collection[Node] = (), whole: bool = True
) -> Iterator[Finding]:
    """`whole` is False when only chosen nodes go. The Node of an ended machine soon stops being Ready."""
    if machines is None:
        return
    own = {machine.node for machine in machines if machine.pool == pool.name}

    def finding(cause: str, remedy: str) -> Finding:
        return Finding("blocked", "unmapped_machine", f"Pool {pool.name}", cause, remedy)

    if strays := [machine.name for machine in machines if machine.pool is None]:
        yield finding(
            f"The worker machines {some(strays)} map to no pool, so they may end with this one, undrained.",
            "Look them up at the provider. Put them in a pool or remove them; if they are in one, report this.",
        )
    alive = (node for node in pool.nodes if node.ready and not node.being_removed and node not in excused)
    if strangers := [node.name for node in alive if node.name not in own]:
        yield finding(
            f"Its Nodes {some(strangers)} are Ready, but map to none of its machines.",
            "Correct their pool label. If their machines have only just ended, that passes in a minute.",
        )
    if whole and (unseen := sorted(set(filter(None, own)) - {node.name for node in pool.nodes})):
        yield finding(
            f"{some(unseen)} run on its machines, but do not count as its Nodes, so they would not be drained.",
            "Restore their pool label.",
        )


def unmapped_ahead(provider: Provider, intent: Intent) -> Iterator[Finding]:
    """Before the first write. A cordoned Node may be one whose machine an earlier run has just removed."""
    current = intent.pools.get(intent.wanted.name) if intent.wanted else None
    shrinks = intent.wanted and current and intent.wanted.size < current.size
    pool = intent.leaving or (current if shrinks else None)
    if intent.managed and pool and not pool.deleting:
        nodes = [node for other in intent.pools.values() for node in other.nodes]
        cordoned = [node for node in pool.nodes if node.cordoned]
        yield from unmapped(pool, provider.machines(pool, nodes), cordoned, whole=bool(intent.leaving))
