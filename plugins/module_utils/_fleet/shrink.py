"""Shrinks a pool by draining the very nodes that the provider will then remove."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from .._drain.planning import plan_drain
from .._errors import MustStopError, NodePoolError
from .._kube.objects import Node
from .._plan.model import Plan
from .._pools.operations import STRAGGLER_ROUNDS, NotEmptyError, remove_when_empty
from .._pools.reconcile import read_pools
from .._pools.steps import carry_out
from .._providers.base import Intent, Pool, Provider
from .._session import Session
from .._values import Json, some
from .job import evacuate, named, plan_for, reopen, stop_if_blocked
from .ledger import Ledger, Shrink


def victims_of(provider: Provider, current: Pool, wanted: Pool) -> Sequence[Node] | None:
    """The nodes that this change removes; None if the provider would pick them, and might pick any."""
    if chosen := provider.choose_victims(current, wanted):
        return chosen
    return () if wanted.size >= current.size or chosen is not None else None


def check_change(session: Session, pools: Mapping[str, Pool], wanted: Pool, victims: Sequence[str]) -> Plan:
    """Raises if the provider objects, or if the victims' pods cannot move."""
    plan = plan_drain(session, frozenset(victims), session.policy) if victims else Plan()
    plan.findings += map(session.consents.applied_to, session.provider.review(Intent(pools, wanted)))
    stop_if_blocked(session, f"The change of pool {wanted.name} is blocked.", plan.findings)
    return plan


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
        _set_scaling(session, shrink, None)
        _empty_and_remove(session, ledger, shrink)
    except MustStopError:
        raise
    except NodePoolError as error:
        if shrink.removing:
            raise NodePoolError(f"{error}\n{some(shrink.victims)} stay cordoned. Run again to remove them.") from None
        abandon_shrink(session, ledger, shrink)
        raise NodePoolError(f"{error}\nPool {shrink.pool} keeps its size, and its nodes are open again.") from None
    _close(session, ledger, shrink)
    session.run.say(f"removed {some(shrink.victims, 10)} from pool {shrink.pool}")


def abandon_shrink(session: Session, ledger: Ledger, shrink: Shrink) -> None:
    reopen(session, shrink.victims)
    _close(session, ledger, shrink)


def _close(session: Session, ledger: Ledger, shrink: Shrink) -> None:
    _set_scaling(session, shrink, shrink.scaling)
    ledger.shrink = None
    ledger.save()


def _set_scaling(session: Session, shrink: Shrink, scaling: Json | None) -> None:
    provider = session.provider
    if shrink.scaling and not is_void(shrink, pools := read_pools(session)) and shrink.pool in pools:
        carry_out(
            lambda nodes: provider.set_scaling(provider.pools(nodes)[shrink.pool], scaling),
            session.cluster,
            session.deadline(),
        )


def _empty_and_remove(session: Session, ledger: Ledger, shrink: Shrink) -> None:
    provider, cluster, policy, victims = session.provider, session.cluster, session.policy, shrink.victims

    def before_removal(nodes: Sequence[Node]) -> None:
        shrink.removing = True
        ledger.save()

    for attempt in range(STRAGGLER_ROUNDS + 1):
        if attempt or not shrink.removing:
            plan = plan_for(session, victims, policy)
            stop_if_blocked(session, f"The shrink of pool {shrink.pool} is blocked.", plan.findings)
            session.run.say(f"draining {some(victims, 10)}")
            evacuate(session, victims, policy, plan)
            carry_out(
                lambda nodes: provider.released(
                    named(cluster.snapshot(), victims), [node for node in nodes if node.name not in victims]
                ),
                cluster,
                session.deadline(),
            )
        try:
            remove_when_empty(provider, cluster, shrink.pool, victims, policy, session.deadline(), before_removal)
            break
        except NotEmptyError:
            if attempt == STRAGGLER_ROUNDS:
                raise
    carry_out(lambda _: provider.machines_gone(shrink.provider_ids), cluster, session.deadline())
