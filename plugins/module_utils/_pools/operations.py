"""What is done to a pool, the same way for every provider."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence

from .._drain.classify import held_volumes, pods_to_move
from .._drain.policy import Policy
from .._errors import InputError, NodePoolError
from .._kube import kinds
from .._kube.cluster import Cluster
from .._kube.objects import Node
from .._kube.snapshot import Snapshot
from .._providers.base import Change, Done, Pool, Provider, Step, Waiting
from .._run import Deadline
from .._values import Json, count, some, suggestion
from .steps import carry_out

EMPTINESS_KINDS = (kinds.NODES, kinds.DAEMON_SETS, kinds.CLAIMS, kinds.VOLUMES, kinds.ATTACHMENTS, kinds.PODS)
STRAGGLER_ROUNDS = 5
"""How often a removal that finds a late pod drains again."""


class NotEmptyError(NodePoolError):
    pass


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


def refuse_unless_empty(snapshot: Snapshot, nodes: Collection[Node], policy: Policy) -> None:
    names = {node.name for node in nodes}
    if pods := pods_to_move(snapshot, names, policy):
        raise NotEmptyError(
            f"The nodes to be removed still hold {count(len(pods), 'pod')}: {some((pod.key for pod in pods), 5)}. "
            "Empty them with node_drain first, or use migrate_pool or scale_pool."
        )
    if attached := held_volumes(snapshot, names, policy):
        where = some(sorted({item.spec["nodeName"] for item in attached}))
        raise NotEmptyError(f"Volumes are still attached to {where}. Run node_drain, which waits for them.")


def unmatched_machines(pool: Pool) -> str:
    """A label that matches nothing is not an empty pool."""
    if len(pool.nodes) >= pool.machines:
        return ""
    return (
        f"the provider counts {count(pool.machines, 'machine')} in pool {pool.name}, but only {len(pool.nodes)} can be "
        "matched to Nodes and seen to be empty; wait for the others to join, or restore their pool label"
    )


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


def remove_when_empty(
    provider: Provider,
    cluster: Cluster,
    name: str,
    victims: Sequence[str] | None,
    policy: Policy,
    deadline: Deadline,
    before_removal: Callable[[Sequence[Node]], None] = lambda nodes: None,
) -> None:
    """Delete the pool, or only its `victims`. Trusts no earlier step: each call to the provider follows a new list."""

    def remove(nodes: Sequence[Node]) -> Step:
        pool = provider.pools(nodes).get(name)
        if pool and not pool.deleting:
            snapshot = cluster.read_afresh(EMPTINESS_KINDS)
            nodes = snapshot.nodes
            pool = provider.pools(nodes).get(name, pool)
            leaving = [node for node in pool.nodes if victims is None or node.name in victims]
            refuse_unless_empty(snapshot, leaving, policy)
            if open_nodes := [node.name for node in leaving if not node.cordoned]:
                raise NotEmptyError(f"Pods could still land on {some(open_nodes)}. Run again to cordon them.")
            if victims is None and not pool.deleting and (unmatched := unmatched_machines(pool)):
                return Waiting(unmatched)
            before_removal(leaving)
        return provider.delete(name, nodes) if victims is None else provider.remove_nodes(name, victims, nodes)

    carry_out(remove, cluster, deadline)
