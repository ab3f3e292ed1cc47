"""Whether a pool has done what its spec asks. bmctl and the API both answer long before."""

from __future__ import annotations

from collections.abc import Sequence

from ..._errors import NodePoolError
from ..._kube.objects import KubeObject, Node
from ..._values import one_line, some
from ..base import Done, Step, Waiting
from ..metal.inventory import node_at


def _is_current(item: KubeObject, kind: str) -> bool:
    return bool(item.condition(kind).get("observedGeneration", 0) >= item.metadata.get("generation", 0))


def is_reconciled(item: KubeObject) -> bool:
    return _is_current(item, "Reconciling") and item.condition("Reconciling").get("status") == "False"


def is_stalled(pool: KubeObject) -> bool:
    counted = pool.status.get("stalledNodes") and _is_current(pool, "Reconciling")
    return bool(counted or (pool.is_true("Stalled") and _is_current(pool, "Stalled")))


def stalled_error(pool: KubeObject) -> NodePoolError:
    lines = [
        one_line(f"- {item.get('type')}={item.get('status')} {item.get('reason', '')}: {item.get('message', '')}")
        for item in pool.status.get("conditions") or ()
    ]
    return NodePoolError(
        "\n".join([f"Pool {pool.name} has stalled. Mend what its conditions name, and run the same command.", *lines]),
        conditions=pool.status.get("conditions") or [],
    )


def pool_ready(pool: KubeObject, nodes: Sequence[Node]) -> Step:
    if is_stalled(pool):
        raise stalled_error(pool)
    machines = pool.spec.get("nodes") or []
    lacking = [item["address"] for item in machines if not ((node := node_at(item, nodes)) and node.ready)]
    # A machine in maintenance may or may not be counted as ready too.
    counted = sum(pool.status.get(counter) or 0 for counter in ("readyNodes", "maintenanceNodes"))
    if lacking:
        ready = len(machines) - len(lacking)
        return Waiting(f"pool {pool.name} has {ready} of {len(machines)} nodes Ready; not yet {some(lacking)}")
    if counted < len(machines) or not is_reconciled(pool):
        return Waiting(f"pool {pool.name} is reconciling")
    return Done()
