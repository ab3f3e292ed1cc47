"""Shrinks a pool by draining the very nodes that the provider will then remove."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence

from .._drain.marks import Marker, shrink_owner
from .._errors import NodePoolError
from .._kube.objects import Node
from .._kube.snapshot import Snapshot
from .._operations.autoscaling import pause_autoscaling, resume_autoscaling
from .._operations.drain import drain_nodes, named
from .._operations.fleet_job import stop_if_blocked
from .._operations.pools import read_pools
from .._operations.preflight import plan_drain, preflight, review
from .._operations.remove import Target, removal_of, remove_nodes
from .._operations.reopen import reopen_nodes
from .._plan.model import Plan
from .._providers.base import Intent, Pool, Provider
from .._session import Session
from .._state.ledger import Ledger, Shrink
from .._values import some


def victims_of(provider: Provider, current: Pool, wanted: Pool) -> Sequence[Node] | None:
    """The nodes that this change removes; None if the provider would pick them, and might pick any."""
    if chosen := provider.choose_victims(current, wanted):
        return chosen
    return () if wanted.size >= current.size or chosen is not None else None


def check_change(session: Session, pools: Mapping[str, Pool], wanted: Pool, victims: Sequence[str]) -> Plan:
    """Raises if the provider objects, or if the victims' pods cannot move."""
    plan = preflight(session, lambda: _plan(session, pools, Target(wanted.name, victims))) if victims else Plan()
    plan.findings += review(session, Intent(pools, wanted))
    stop_if_blocked(session, f"The change of pool {wanted.name} is blocked.", plan.findings)
    return plan


def _plan(session: Session, pools: Mapping[str, Pool], target: Target) -> Plan:
    return plan_drain(session, target.victims or (), session.policy, removal_of(session.provider, pools, target))


def begin_shrink(ledger: Ledger, pool: Pool, victims: Sequence[Node], asked: str) -> None:
    names, ids = [node.name for node in victims], [node.provider_id for node in victims if node.provider_id]
    ledger.shrink = Shrink(pool.name, pool.identity, asked, names, ids, pool.scaling or {})
    ledger.save()


def is_void(shrink: Shrink, pools: Mapping[str, Pool]) -> bool:
    """Its pool has been replaced or deleted since."""
    pool = pools.get(shrink.pool)
    return pool.identity != shrink.identity if pool else not shrink.removing


def continues(shrink: Shrink, asked: str) -> bool:
    """Once the provider has been told to remove nodes, there is no going back."""
    return shrink.removing or shrink.asked == asked


def finish_shrink(session: Session, ledger: Ledger, shrink: Shrink) -> None:
    try:
        if shrink.scaling:
            pause_autoscaling(session, shrink.pool)
        _empty_and_remove(session, ledger, shrink)
    except NodePoolError as error:
        if shrink.removing:
            raise NodePoolError(f"{error}\n{some(shrink.victims)} stay cordoned. Run again to remove them.") from None
        abandon_shrink(session, ledger, shrink)
        raise NodePoolError(f"{error}\nPool {shrink.pool} keeps its size, and its nodes are open again.") from None
    _close(session, ledger, shrink)
    session.run.say(f"removed {some(shrink.victims, 10)} from pool {shrink.pool}")


def abandon_shrink(session: Session, ledger: Ledger, shrink: Shrink) -> None:
    reopen_nodes(session.cluster, Marker(session.cluster, shrink_owner(shrink.pool)), named(shrink.victims))
    _close(session, ledger, shrink)


def _close(session: Session, ledger: Ledger, shrink: Shrink) -> None:
    if shrink.scaling and not is_void(shrink, read_pools(session)):
        resume_autoscaling(session, shrink.pool, shrink.scaling)
    ledger.shrink = None
    ledger.save()


def _empty_and_remove(session: Session, ledger: Ledger, shrink: Shrink) -> None:
    target, drained_at = Target(shrink.pool, shrink.victims), 0.0

    def drain() -> None:
        nonlocal drained_at
        plan = _plan(session, read_pools(session), target)
        stop_if_blocked(session, f"The shrink of pool {shrink.pool} is blocked.", plan.findings)
        session.run.say(f"draining {some(shrink.victims, 10)}")
        marker = Marker(session.cluster, shrink_owner(shrink.pool))
        drain_nodes(session, named(shrink.victims), plan.applied_to(session.policy), marker)
        drained_at = time.time()

    def before_removal(snapshot: Snapshot, nodes: Sequence[Node]) -> None:
        shrink.removing = True
        ledger.save()

    if not shrink.removing:
        drain()
    remove_nodes(
        session,
        target,
        session.policy,
        drain=drain,
        drained_at=lambda: drained_at,
        before_removal=before_removal,
        provider_ids=shrink.provider_ids,
    )
