"""What is done to a pool, the same way for every provider."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

from .._errors import InputError
from .._kube import kinds
from .._kube.cluster import Cluster
from .._kube.objects import Node
from .._providers.base import Change, Done, Pool, Provider, Step, Waiting
from .._run import Deadline
from .._session import Session
from .._values import Json, some, suggestion
from .steps import carry_out


def read_pools(session: Session) -> dict[str, Pool]:
    provider = session.provider
    return provider.pools(session.cluster.load([kinds.NODES]).nodes)


def no_such_pool(name: str, pools: Mapping[str, Pool]) -> InputError:
    return InputError(
        f"There is no pool {name!r}.{suggestion(name, pools)} The pools are: {', '.join(pools) or 'none'}."
    )


def refuse_other_group(provider: Provider, name: str) -> None:
    """For a name that is not among the pools: the control plane must not pass for a pool that is already gone."""
    if reason := provider.why_not_a_pool(name):
        raise InputError(reason)


def describe(pool: Pool) -> Json:
    """The provider-neutral form that modules return."""
    nodes = [
        {
            "name": node.name,
            "ready": node.ready,
            "cordoned": node.cordoned,
            "zone": node.zone,
            "version": node.kubelet_version,
        }
        for node in pool.nodes
    ]
    return {
        "name": pool.name,
        "id": pool.identity,
        "machine_type": pool.machine_type,
        "version": pool.version,
        "size": pool.size,
        "ready": sum(node.ready for node in pool.nodes),
        "autoscaling": pool.scaling is not None,
        "min_size": pool.min_size,
        "max_size": pool.max_size,
        "deleting": pool.deleting,
        "nodes": nodes,
        "spec": pool.spec,
    }


def changes_as_diff(changes: Sequence[Change]) -> Json:
    return {side: {change.field: getattr(change, side) for change in changes} for side in ("before", "after")}


def changes_in_words(changes: Sequence[Change]) -> str:
    return some((f"{change.field} is {change.before}, not {change.after}" for change in changes), 5)


def wait_until_ready(
    provider: Provider,
    cluster: Cluster,
    name: str,
    deadline: Deadline,
    on_look: Callable[[Pool], str] = lambda pool: "",
) -> Pool:
    """Ready Nodes, not an accepted request. `on_look` may give a further reason to wait."""
    seen: list[Pool] = []

    def ready(nodes: Sequence[Node]) -> Step:
        pools = provider.pools(nodes)
        if name not in pools:
            raise no_such_pool(name, pools)
        seen[:] = [pool := pools[name]]
        further = on_look(pool)
        good = [node for node in pool.nodes if node.ready and not node.startup_taints]
        if len(good) < pool.size or (len(pool.nodes) > pool.size and pool.scaling is None):
            taints = sorted({taint for node in pool.nodes for taint in node.startup_taints})
            still = f"; start-up taints: {some(taints)}" if taints else ""
            return Waiting(f"pool {name} has {len(good)} Ready nodes, and should have {pool.size}{still}")
        return Waiting(further) if further else Done()

    carry_out(ready, cluster, deadline)
    return seen[0]
