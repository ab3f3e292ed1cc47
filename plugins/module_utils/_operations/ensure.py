"""Brings one pool to the state asked for, without ever removing a node that holds a pod."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from .._drain.marks import NODE_POOL, Mark, Marker
from .._errors import InputError, MustStopError
from .._findings import refuse_blockers
from .._kube import kinds
from .._kube.objects import Node
from .._plan.account import ACCOUNT_KINDS
from .._providers.base import Intent, Pool, PoolRequest, Provider
from .._session import Session
from .._values import Json
from .exclusive import Claim, exclusive, refuse_unfinished_work
from .pools import (
    changes_as_diff,
    changes_in_words,
    describe,
    no_such_pool,
    read_pools,
    refuse_other_group,
    wait_until_ready,
)
from .preflight import review
from .remove import Target, refuse_unless_harmless, removal_of, remove_nodes
from .steps import NeedsHelpError, carry_out


def ensure_pool(session: Session, request: PoolRequest, like: str | None = None) -> Json:
    pools, name = read_pools(session), request.name
    current, wanted = pools.get(name), _designed(session.provider, pools, request, like)
    changes = session.provider.changes(current, wanted) if current else []
    if fixed := [change for change in changes if change.fixed]:
        raise InputError(
            f"Pool {name} cannot be changed in place: its {changes_in_words(fixed)}. "
            "Replace it, with no outage, through the migrate_pool playbook."
        )
    diff = changes_as_diff(changes) if current else {"before": {}, "after": wanted.spec}
    changed = bool(changes or not current)
    if changed:
        _change(session, pools, wanted)
    if session.run.read_only:
        return {"changed": changed, "diff": diff, "pool": describe(wanted if changed or not current else current)}
    pool = wait_until_ready(session.provider, session.cluster, name, session.deadline())
    return {"changed": changed, "diff": diff, "pool": describe(pool)}


def _designed(provider: Provider, pools: Mapping[str, Pool], request: PoolRequest, like: str | None) -> Pool:
    current = pools.get(request.name)
    if current and current.deleting:
        raise InputError(f"Pool {request.name} is being deleted. Wait until it is gone, or choose another name.")
    if not current and like and like not in pools:
        refuse_other_group(provider, like)
        raise no_such_pool(like, pools)
    return provider.design(request, current or pools.get(like or ""))


def _change(session: Session, pools: Mapping[str, Pool], wanted: Pool) -> None:
    provider, cluster, current = session.provider, session.cluster, pools.get(wanted.name)
    target = _shrink_of(session, current, wanted) if current else None
    claim = Claim(NODE_POOL, [wanted.name], current.nodes if current else ())
    _refuse_objections(session, claim, Intent(pools, wanted))
    if target:
        _refuse_harm(session, pools, target)
    if session.run.read_only:
        return
    with exclusive(session, claim):
        if current and target:
            with _cordoned(session, target.nodes(current)):
                remove_nodes(session, target, session.policy)
                if target.shrunk_to:
                    wait_until_ready(provider, cluster, wanted.name, session.deadline())
        write = provider.update if current else provider.create
        carry_out(lambda nodes: write(wanted, nodes), cluster, session.deadline())


def _shrink_of(session: Session, current: Pool, wanted: Pool) -> Target | None:
    if chosen := session.provider.choose_victims(current, wanted):
        return Target(current.name, [node.name for node in chosen])
    return Target(current.name, shrunk_to=wanted) if wanted.size < current.size and current.nodes else None


def delete_pool(session: Session, name: str) -> Json:
    pools = read_pools(session)
    if name not in pools:
        refuse_other_group(session.provider, name)
        return {"changed": False, "diff": {"before": {}, "after": {}}}
    pool, target = pools[name], Target(name)
    claim = Claim(NODE_POOL, [name], pool.nodes)
    _refuse_objections(session, claim, Intent(pools, leaving=pool))
    if not pool.deleting:
        _refuse_harm(session, pools, target)
    if not session.run.read_only:
        with exclusive(session, claim), _cordoned(session, pool.nodes):
            remove_nodes(session, target, session.policy)
    return {"changed": True, "diff": {"before": pool.spec, "after": {}}}


def _refuse_harm(session: Session, pools: Mapping[str, Pool], target: Target) -> None:
    removal = removal_of(session.provider, pools, target)
    refuse_unless_harmless(session, session.cluster.load(ACCOUNT_KINDS), removal, session.policy)


def _refuse_objections(session: Session, claim: Claim, intent: Intent) -> None:
    refuse_unfinished_work(session, claim)
    findings = review(session, intent)
    refuse_blockers(f"Pool {claim.pools[0]} was not changed.", findings, session.consents, session.label("allow"))
    for finding in findings:
        session.run.warn(f"{finding.subject}: {finding.cause} {finding.remedy}")


@contextmanager
def _cordoned(session: Session, nodes: Sequence[Node]) -> Iterator[None]:
    """No pod may land between the last look and the removal. Nodes that survive get their state back."""
    marker, uids, goes_on = Marker(session.cluster, NODE_POOL), {node.uid for node in nodes}, False
    marker.apply(nodes, put=[Mark.CORDON])
    try:
        yield
    except (NeedsHelpError, MustStopError):
        goes_on = True  # In the next task, or the next run.
        raise
    finally:
        if not goes_on:
            left = [node for node in session.cluster.read_afresh([kinds.NODES]).nodes if node.uid in uids]
            marker.apply(left, lift=[Mark.CORDON])
