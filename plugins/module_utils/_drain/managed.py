"""How a drain by itself bends to nodes and pods that GKE Autopilot manages. Elsewhere all of it does nothing."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

from .._findings import Finding
from .._kube import kinds
from .._providers.gke.autopilot import stuck_in_words
from .._session import Session
from .._values import Json, some
from .classify import pods_to_move
from .marks import NODE_DRAIN, Marker
from .policy import Policy


def adapt(session: Session, policy: Policy) -> Policy:
    """Call before the lock or the record is first used, since it may move both."""
    session.params["namespace"] = session.autopilot.writable(session.params["namespace"])
    return replace(policy, managed_namespaces=session.autopilot.managed_namespaces)


def marker_for(session: Session, owner: str = NODE_DRAIN) -> Marker:
    return Marker(session.cluster, owner, cordon_only=session.autopilot.manages)


def any_managed(session: Session, names: Collection[str]) -> bool:
    return any(node.name in names and session.autopilot.manages(node) for node in session.cluster.snapshot().nodes)


def cordon_findings(session: Session, names: Collection[str]) -> list[Finding]:
    return list(map(session.consents.applied_to, session.autopilot.findings(names, session.cluster.snapshot().nodes)))


def what_is_left(session: Session, names: Collection[str], policy: Policy) -> Json:
    if not any_managed(session, names):
        return {}
    snapshot = session.cluster.load([kinds.PODS, kinds.DAEMON_SETS])
    pods = pods_to_move(snapshot, names, replace(policy, managed_namespaces=frozenset()))
    left = [pod.key for pod in pods if pod.namespace in policy.managed_namespaces]
    if left and session.params["state"] == "drained":
        session.run.warn(f"Left to Google, since Autopilot lets no one else evict them: {some(left)}.")
    if stuck := session.autopilot.stuck(snapshot.nodes):
        session.run.warn(stuck_in_words(stuck))
    return {"left_to_google": left, "stuck": stuck}
