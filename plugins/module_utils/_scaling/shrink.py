"""Shrinks a pool by draining the very nodes that the provider will then remove."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial

from .._drain.loop import uses_balancers
from .._drain.marks import Marker, shrink_owner
from .._errors import NodePoolError
from .._health.monitor import HEALTH_KINDS
from .._kube.objects import Node
from .._kube.snapshot import Snapshot
from .._operations.autoscaling import pause_autoscaling, resume_autoscaling
from .._operations.drain import named
from .._operations.fleet_job import JobRequest, stop_if_blocked
from .._operations.pools import read_pools
from .._operations.preflight import plan_drain, preflight, review
from .._operations.remove import Target, removal_of, remove_nodes
from .._operations.reopen import reopen_nodes
from .._operations.watched import WatchedNodes, new_watch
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
    ledger.shrink = Shrink(pool.name, pool.identity, asked, names, ids, pool.scaling or {}, size=pool.size)
    ledger.save()


def is_void(shrink: Shrink, pools: Mapping[str, Pool]) -> bool:
    """Its pool has been replaced or deleted since."""
    pool = pools.get(shrink.pool)
    return pool.identity != shrink.identity if pool else not shrink.removing


def continues(shrink: Shrink, asked: str, size: int | None, pools: Mapping[str, Pool]) -> bool:
    """Once the provider has been told to remove nodes, there is no going back. Until then, the sum must still hold."""
    if shrink.removing:
        return True
    pool, began_with = pools[shrink.pool], shrink.size if size is None else size + len(shrink.victims)
    is_as_it_was = began_with in (None, pool.size) and set(shrink.victims) <= {node.name for node in pool.nodes}
    return shrink.asked == asked and is_as_it_was


def finish_shrink(session: Session, ledger: Ledger, shrink: Shrink, request: JobRequest, soak: float) -> bool:
    """False if it has stopped where it was asked to."""
    try:
        if request.reason:
            raise NodePoolError(request.reason)
        if not _empty_and_remove(session, ledger, shrink, request, soak):
            return False
    except NodePoolError as error:
        if shrink.removing:
            raise NodePoolError(f"{error}\n{some(shrink.victims)} stay cordoned. Run again to remove them.") from None
        abandon_shrink(session, ledger, shrink)
        raise NodePoolError(f"{error}\nPool {shrink.pool} keeps its size, and its nodes are open again.") from None
    _close(session, ledger, shrink)
    session.run.say(f"removed {some(shrink.victims, 10)} from pool {shrink.pool}")
    return True


def abandon_shrink(session: Session, ledger: Ledger, shrink: Shrink) -> None:
    reopen_nodes(session.cluster, Marker(session.cluster, shrink_owner(shrink.pool)), named(shrink.victims))
    _close(session, ledger, shrink)


def _close(session: Session, ledger: Ledger, shrink: Shrink) -> None:
    if shrink.scaling and not is_void(shrink, read_pools(session)):
        resume_autoscaling(session, shrink.pool, shrink.scaling)
    ledger.shrink = None
    ledger.save()


def _empty_and_remove(session: Session, ledger: Ledger, shrink: Shrink, request: JobRequest, soak: float) -> bool:
    target, watch = Target(shrink.pool, shrink.victims), shrink.watch or new_watch(session)
    shrink.watch, watched = watch, WatchedNodes(session, request, shrink.victims, watch, ledger.save)

    def drain() -> None:
        plan = _plan(session, read_pools(session), target)
        stop_if_blocked(session, f"The shrink of pool {shrink.pool} is blocked.", plan.findings)
        session.run.say(f"draining {some(shrink.victims, 10)}")
        watched.drain(plan.applied_to(session.policy), Marker(session.cluster, shrink_owner(shrink.pool)))

    def drain_and_soak() -> None:
        drain()
        watched.await_health(soak)

    def before_removal(snapshot: Snapshot, nodes: Sequence[Node]) -> None:
        shrink.removing = True
        ledger.save()

    if uses_balancers(session.cluster.load(HEALTH_KINDS)):  # The nodes stay that long anyway, and not unwatched.
        soak = max(soak, session.policy.balancer_drain)
    if shrink.scaling:
        pause_autoscaling(session, shrink.pool)
    phases: dict[str, Callable[[], None]] = {"drain": drain, "soak": partial(watched.await_health, soak)}
    for phase, work in () if shrink.removing else phases.items():
        if request.stops_before(phase):
            return False
        watched.hook(f"before_{phase}")
        work()
        watched.hook(f"after_{phase}")
    if not shrink.removing:
        if request.stops_before("retire"):
            return False
        watched.hook("before_retire")
    remove_nodes(
        session,
        target,
        session.policy,
        drain=drain_and_soak,
        drained_at=lambda: watch.drained_at,
        before_removal=before_removal,
        provider_ids=shrink.provider_ids,
    )
    watched.hook("after_retire")
    return True
