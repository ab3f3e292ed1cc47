"""`node_pool`: brings one pool to the state asked for, without ever removing a node that holds a pod."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from .._drain.marks import Mark, Marker
from .._errors import InputError, NodePoolError
from .._kube import kinds
from .._kube.objects import Node
from .._migration.record import Records
from .._plan.render import refuse_blockers
from .._providers.base import Intent, Pool, PoolRequest, RunTasks
from .._session import Session
from .._values import Json
from .operations import (
    EMPTINESS_KINDS,
    changes_as_diff,
    changes_in_words,
    describe,
    no_such_pool,
    refuse_other_group,
    refuse_unless_empty,
    remove_when_empty,
    unmatched_machines,
    wait_until_ready,
)
from .steps import NeedsHelpError, carry_out


def read_pools(session: Session) -> dict[str, Pool]:
    provider = session.provider
    return provider.pools(session.cluster.load([kinds.NODES]).nodes)


def pool_info(session: Session) -> Json:
    name = session.params["name"]
    return {"pools": [describe(pool) for _, pool in sorted(read_pools(session).items()) if name in (None, pool.name)]}


def reconcile_pool(session: Session) -> Json:
    params = session.params
    session.run.topic = f"pool {params['name']}"
    session.deadline()
    if params["state"] == "absent":
        return delete_pool(session, params["name"])
    size = None if params["size"] is None else session.at_least("size", 0)
    request = PoolRequest(params["name"], size, params["machine_type"], params["version"], params["spec"])
    return ensure_pool(session, request, params["like"])


def ensure_pool(session: Session, request: PoolRequest, like: str | None = None) -> Json:
    provider, cluster, name = session.provider, session.cluster, request.name
    pools, deadline = read_pools(session), session.deadline()
    current = pools.get(name)
    if current and current.deleting:
        raise InputError(f"Pool {name} is being deleted. Wait until it is gone, or choose another name.")
    if not current and like and like not in pools:
        refuse_other_group(provider, like)
        raise no_such_pool(like, pools)
    wanted = provider.design(request, current or pools.get(like or ""))
    changes = provider.changes(current, wanted) if current else []
    if fixed := [change for change in changes if change.fixed]:
        raise InputError(
            f"Pool {name} cannot be changed in place: its {changes_in_words(fixed)}. "
            "Replace it, with no outage, through the migrate_pool playbook."
        )
    diff = changes_as_diff(changes) if current else {"before": {}, "after": wanted.spec}
    changed = bool(changes or not current)
    victims, at_risk = _nodes_to_lose(session, current, wanted)
    if changed:
        _refuse_objections(session, Intent(pools, wanted), name)
    if at_risk:
        refuse_unless_empty(cluster.load(EMPTINESS_KINDS), at_risk, session.policy)
    if session.run.read_only:
        return {"changed": changed, "diff": diff, "pool": describe(wanted if changed or not current else current)}
    if changed:
        with _locked(session):
            if at_risk:
                _shrink(session, wanted, victims, at_risk)
            write = provider.update if current else provider.create
            carry_out(lambda nodes: write(wanted, nodes), cluster, deadline)
    pool = wait_until_ready(provider, cluster, name, deadline)
    return {"changed": changed, "diff": diff, "pool": describe(pool)}


def _nodes_to_lose(session: Session, current: Pool | None, wanted: Pool) -> tuple[list[str] | None, Sequence[Node]]:
    """Where the provider picks its own victims, any node may be one."""
    if current is None:
        return None, []
    if chosen := session.provider.choose_victims(current, wanted):
        return [node.name for node in chosen], chosen
    return None, current.nodes if wanted.size < current.size else []


def _shrink(session: Session, wanted: Pool, victims: list[str] | None, at_risk: Sequence[Node]) -> None:
    provider, cluster, deadline = session.provider, session.cluster, session.deadline()
    with _Cordoned(session, at_risk):
        if victims:
            remove_when_empty(provider, cluster, wanted.name, victims, session.policy, deadline)
            return
        snapshot = cluster.read_afresh(EMPTINESS_KINDS)
        pool = provider.pools(snapshot.nodes)[wanted.name]
        refuse_unless_empty(snapshot, pool.nodes, session.policy)
        if unmatched := unmatched_machines(pool):
            raise NodePoolError(f"Pool {pool.name} was not shrunk: {unmatched}.")
        carry_out(lambda nodes: provider.update(wanted, nodes), cluster, deadline)
        wait_until_ready(provider, cluster, wanted.name, deadline)


def delete_pool(session: Session, name: str) -> Json:
    provider, cluster, deadline = session.provider, session.cluster, session.deadline()
    pools = read_pools(session)
    if name not in pools:
        refuse_other_group(provider, name)
        return {"changed": False, "diff": {"before": {}, "after": {}}}
    pool = pools[name]
    _refuse_objections(session, Intent(pools, leaving=pool), name)
    if not pool.deleting:
        refuse_unless_empty(cluster.load(EMPTINESS_KINDS), pool.nodes, session.policy)
    if not session.run.read_only:
        with _locked(session), _Cordoned(session, pool.nodes):
            remove_when_empty(provider, cluster, name, None, session.policy, deadline)
    return {"changed": True, "diff": {"before": pool.spec, "after": {}}}


@contextmanager
def _locked(session: Session) -> Iterator[None]:
    """Once hosts must be joined or reset, the lock stays until the playbook ends."""
    session.lock.acquire(for_playbook=True)
    with session.lock as lock:
        try:
            yield
        except NeedsHelpError as pause:
            lock.inherited |= isinstance(pause.step, RunTasks)
            raise


def _refuse_objections(session: Session, intent: Intent, name: str) -> None:
    Records(session.kube, session.params["namespace"]).refuse_if_migrating([name])
    findings = [session.consents.applied_to(finding) for finding in session.provider.review(intent)]
    refuse_blockers(f"Pool {name} was not changed.", findings, session.consents, session.label("allow"))
    for finding in findings:
        session.run.warn(f"{finding.subject}: {finding.cause} {finding.remedy}")


class _Cordoned:
    """No pod may land between the last look and the removal. Nodes that survive get their state back."""

    def __init__(self, session: Session, nodes: Sequence[Node]) -> None:
        self._cluster = session.cluster
        self._marker = Marker(session.cluster)
        self._open: Mapping[str, Node] = {node.uid: node for node in nodes if not node.cordoned}

    def __enter__(self) -> None:
        self._marker.apply(self._open.values(), put=[Mark.CORDON])

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is not NeedsHelpError:  # Then the removal goes on in the next task.
            left = [node for node in self._cluster.read_afresh([kinds.NODES]).nodes if node.uid in self._open]
            self._marker.apply(left, lift=[Mark.CORDON])
