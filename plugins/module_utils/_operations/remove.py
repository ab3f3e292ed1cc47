"""Ends machines: the one way in which any job deletes, removes or resets a node."""

from __future__ import annotations

import time
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from .._drain.loop import await_balancers
from .._drain.marks import Mark, is_set
from .._errors import NodePoolError
from .._kube.kinds import WORKLOAD_KINDS
from .._kube.objects import Node
from .._kube.snapshot import Snapshot
from .._plan.account import ACCOUNT_KINDS, account
from .._plan.model import Plan, Removal
from .._plan.render import BlockedError
from .._providers.base import Done, Pool, Provider, Step, Waiting
from .._session import Session
from .._values import count, some
from .._workloads.classify import held_volumes, pods_to_move
from .._workloads.policy import Policy
from .steps import carry_out
from .unmapped import unmapped

STRAGGLER_ROUNDS = 5
"""How often a removal that finds a late pod drains again."""


class NotEmptyError(NodePoolError):
    """A drain would mend it."""


@dataclass(frozen=True)
class Target:
    pool: str
    victims: Sequence[str] | None = None
    """None for every node."""
    shrunk_to: Pool | None = None
    """For a provider that picks the nodes which go, so that all are at risk: the pool as it is to be."""

    def nodes(self, pool: Pool) -> list[Node]:
        return [node for node in pool.nodes if self.victims is None or node.name in self.victims]


def removal_of(provider: Provider, pools: Mapping[str, Pool], target: Target) -> Removal:
    def model(pool: Pool) -> list[Node]:
        return provider.predict_nodes(replace(pool, size=1), pools.get(pool.name))[:1]

    dormant = {
        name: pool for name, pool in pools.items() if pool.scaling is not None and not (pool.nodes or pool.deleting)
    }
    old = target.nodes(pools[target.pool]) if target.pool in pools else []
    if target.pool in dormant and target.victims is None:
        old = model(dormant[target.pool])
    possible = [node for name, pool in dormant.items() if name != target.pool for node in model(pool)]
    survivors = model(target.shrunk_to) if target.shrunk_to and target.shrunk_to.size else []
    return Removal(tuple(old), tuple(survivors), tuple(possible))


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


def refuse_unless_harmless(session: Session, snapshot: Snapshot, removal: Removal, policy: Policy) -> None:
    """`snapshot` has the ACCOUNT_KINDS."""
    refuse_unless_empty(snapshot, removal.old, policy)
    plan = Plan(account(snapshot, removal, policy), consents=policy.consents)
    if plan.blockers:
        headline = f"No machine was removed, since more would end with {some(node.name for node in removal.old)}."
        raise BlockedError(headline, plan, session.label("allow"))


def remove_nodes(
    session: Session,
    target: Target,
    policy: Policy,
    *,
    drain: Callable[[], object] | None = None,
    drained_at: Callable[[], float] = lambda: 0.0,
    before_removal: Callable[[Snapshot, Sequence[Node]], None] = lambda snapshot, nodes: None,
    provider_ids: Collection[str] = (),
    delete: bool = True,
) -> None:
    """`drain` empties the nodes of stragglers; without it, one is a refusal. Without `delete`, all but the deletion.

    `provider_ids` are those of machines whose removal an earlier run began.
    """
    remover = _Remover(session, target, policy, before_removal, set(provider_ids))
    for attempt in range(STRAGGLER_ROUNDS + 1):
        try:
            remover.await_release(drained_at())
            carry_out(remover.remove if delete else remover.only_look, session.cluster, session.deadline())
            break
        except NotEmptyError:
            if drain is None or attempt == STRAGGLER_ROUNDS:
                raise
        session.run.say("draining what has arrived since the drain")
        drain()
    if delete and not target.shrunk_to:
        gone = sorted(filter(None, remover.provider_ids))
        carry_out(lambda _nodes: session.provider.machines_gone(gone), session.cluster, session.deadline())


@dataclass
class _Remover:
    session: Session
    target: Target
    policy: Policy
    before_removal: Callable[[Snapshot, Sequence[Node]], None]
    provider_ids: set[str]

    def await_release(self, drained_at: float) -> None:
        """Until the balancers and the cloud have let go of the nodes."""
        session = self.session
        snapshot = session.cluster.load(WORKLOAD_KINDS)
        pool = session.provider.pools(snapshot.nodes).get(self.target.pool)
        if pool is None or pool.deleting:
            return
        leaving = self.target.nodes(pool)
        if any(not node.cordoned for node in leaving) or pods_to_move(snapshot, _names(leaving), self.policy):
            self._look(snapshot.nodes)  # Before a wait that would be in vain.
        if any(is_set(node, Mark.EXCLUDE) for node in leaving):
            await_balancers(session.run, drained_at + self.policy.balancer_drain - time.time())
        names = _names(leaving)
        carry_out(
            lambda nodes: session.provider.released(leaving, [node for node in nodes if node.name not in names]),
            session.cluster,
            session.deadline(),
        )

    def only_look(self, nodes: Sequence[Node]) -> Step:
        self._look(nodes)
        return Done()

    def remove(self, nodes: Sequence[Node]) -> Step:
        """Trusts no earlier step: each call to the provider follows a new look."""
        provider, target = self.session.provider, self.target
        if seen := self._look(nodes):
            snapshot, pool = seen
            nodes = snapshot.nodes
            for finding in unmapped(pool, provider.machines(pool, nodes), whole=target.victims is None):
                return Waiting(f"nothing is removed from pool {pool.name}. {finding.cause} {finding.remedy[:-1]}")
            is_shrinking = target.shrunk_to and pool.size <= target.shrunk_to.size
            if target.victims is None and not (pool.deleting or is_shrinking) and (reason := self._unmatched(pool)):
                if target.shrunk_to:
                    raise NodePoolError(f"Pool {pool.name} was not shrunk: {reason}.")
                return Waiting(reason)
            self.provider_ids.update(node.provider_id for node in target.nodes(pool))
            self.before_removal(snapshot, target.nodes(pool))
        if target.shrunk_to:
            return provider.update(target.shrunk_to, nodes)
        if target.victims is None:
            return provider.delete(target.pool, nodes)
        return provider.remove_nodes(target.pool, target.victims, nodes)

    def _look(self, nodes: Sequence[Node]) -> tuple[Snapshot, Pool] | None:
        """None once the pool is on its way out."""
        provider, name = self.session.provider, self.target.pool
        pool = provider.pools(nodes).get(name)
        if pool is None or pool.deleting:
            return None
        snapshot = self.session.cluster.read_afresh(ACCOUNT_KINDS)
        pools = {name: pool, **provider.pools(snapshot.nodes)}
        removal = removal_of(provider, pools, self.target)
        refuse_unless_empty(snapshot, removal.old, self.policy)
        if open_nodes := [node.name for node in self.target.nodes(pools[name]) if not node.cordoned]:
            raise NotEmptyError(f"Pods could still land on {some(open_nodes)}. Run again to cordon them.")
        refuse_unless_harmless(self.session, snapshot, removal, self.policy)
        return snapshot, pools[name]

    def _unmatched(self, pool: Pool) -> str:
        """A label that matches nothing is not an empty pool."""
        if len(pool.nodes) >= pool.machines:
            return ""
        return (
            f"the provider counts {count(pool.machines, 'machine')} in pool {pool.name}, but only {len(pool.nodes)} "
            "can be matched to Nodes and seen to be empty; wait for the others to join, or restore their pool label"
        )


def _names(nodes: Collection[Node]) -> set[str]:
    return {node.name for node in nodes}
