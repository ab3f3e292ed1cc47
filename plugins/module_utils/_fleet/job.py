"""What converging, scaling and maintenance share: the window, the lock, and the emptying of chosen nodes."""

from __future__ import annotations

import hashlib
import json
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager

from .._drain.detach import reattach_all
from .._drain.loop import Drain, await_balancers, uses_balancers
from .._drain.marks import Mark, Marker
from .._drain.policy import Policy
from .._errors import NodePoolError
from .._findings import Finding
from .._kube import kinds
from .._kube.objects import Node
from .._kube.snapshot import Snapshot
from .._migration.migration import STOPS
from .._plan.model import Plan, Scenario
from .._plan.planner import PLAN_KINDS, make_plan
from .._plan.render import refuse_blockers
from .._pools.steps import NeedsHelpError
from .._providers.base import ByHand
from .._session import Session
from .._values import Json, count, format_duration
from .window import why_closed


def digest(*values: object) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True, default=str).encode()).hexdigest()[:12]


def begin(session: Session, topic: str) -> None:
    """Refuses bad options before the cluster is asked anything."""
    session.run.topic = topic
    session.run.read_only |= session.choice("stop_after", STOPS) == "plan"
    session.deadline()
    deferral(session)


def deferral(session: Session) -> str:
    return why_closed(session.params["window"], time.time(), session.label("window"))


def cluster_id(session: Session) -> str:
    """The same for two inventory hosts that reach one cluster, by whatever addresses."""
    return min((node.uid for node in session.cluster.load([kinds.NODES]).nodes), default=session.kube.server)


def outlook(session: Session, todo: Sequence[str]) -> Json:
    """What the fleet's table needs of a cluster."""
    return {"todo": list(todo), "deferred": deferral(session) if todo else "", "cluster_id": cluster_id(session)}


@contextmanager
def locked(session: Session, keep: bool = False) -> Iterator[None]:
    """The lock outlasts this task while the role runs tasks on hosts, and with `keep`. All is read anew under it."""
    lock = session.lock
    lock.acquire(for_playbook=True)
    if not lock.inherited:
        session.cluster.forget()
    lock.inherited = True  # So that no `with lock` further down gives it up.
    try:
        yield
    except NeedsHelpError as pause:
        if isinstance(pause.step, ByHand):
            session.run.say(f"stopped for you to act: {pause.step.instructions}")
            lock.release()
        raise
    except NodePoolError:
        lock.release()
        raise
    if not keep:
        lock.release()


def named(snapshot: Snapshot, names: Collection[str]) -> list[Node]:
    return [node for node in snapshot.nodes if node.name in names]


def plan_for(session: Session, names: Collection[str], policy: Policy) -> Plan:
    """Without the review of permissions, which `plan_drain` adds at the cost of requests."""
    return make_plan(Scenario(session.cluster.load(PLAN_KINDS), frozenset(names), policy, time.time()))


def stop_if_blocked(session: Session, headline: str, findings: Sequence[Finding]) -> None:
    refuse_blockers(headline, findings, session.consents, session.label("allow"))


def evacuate(session: Session, names: Collection[str], policy: Policy, plan: Plan) -> None:
    """Returns when the nodes are cordoned, empty, and out of the load balancers."""
    cluster, run = session.cluster, session.run
    policy = plan.applied_to(policy)
    result = Drain(cluster, lambda snapshot: named(snapshot, names), policy, Marker(cluster), session.deadline()).run()
    run.say(f"{count(result.moved.total(), 'pod')} moved in {format_duration(result.seconds)}")
    if uses_balancers(cluster.snapshot()):
        await_balancers(run, policy.balancer_drain)


def reopen(session: Session, names: Collection[str]) -> None:
    """Lifts our marks, and gives detached pods back to their ReplicaSets."""
    snapshot = session.cluster.read_afresh(kinds.WORKLOAD_KINDS)
    Marker(session.cluster).apply(named(snapshot, names), lift=list(Mark))
    reattach_all(session.cluster, snapshot)
