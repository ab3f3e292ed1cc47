"""`cluster_info`, one cluster's row of the fleet's status; and `node_pool_info`."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from .._drain.marks import Mark, marks_on
from .._errors import InputError
from .._kube import kinds
from .._kube.client import ApiError
from .._kube.objects import TEMPLATE_HASH, Node, Pod
from .._operations.exclusive import refuse_missing_namespace
from .._operations.fleet_job import cluster_id
from .._operations.pools import describe, read_pools
from .._options.reader import Options
from .._session import Session
from .._state.ledger import Ledger
from .._state.record import Records
from .._values import Json, count, some

# Kubernetes supports kubelets up to three minor versions behind the API server, and none ahead of it.
_MOST_SKEW = 3


def node_pool_info(session: Session, options: Options) -> Json:
    pools = sorted(read_pools(session).items())
    return {"pools": [describe(pool) for name, pool in pools if options["name"] in (None, name)]}


def cluster_info(session: Session, options: Options) -> Json:
    kube = session.kube
    nodes = session.cluster.load([kinds.NODES]).nodes
    pools = read_pools(session) if session.settings.provider else {}
    version = str(kube.get("/version").get("gitVersion", ""))
    unfinished, listed = _on_record(session)
    # A detached pod has lost this label, so the server can leave out most others.
    pods = map(Pod, kube.items(kinds.PODS.path, labelSelector=f"!{TEMPLATE_HASH}"))
    status = {
        "cluster_id": cluster_id(session),
        "provider": session.settings.provider,
        "version": version,
        "nodes": len(nodes),
        "node_versions": sorted({node.kubelet_version for node in nodes}),
        "skew": max((skew(version, node.kubelet_version) for node in nodes), key=_gravity, default=0),
        "pools": [
            {key: value for key, value in describe(pool).items() if key not in ("spec", "nodes")}
            | listed.get(name, {"listed_as": None, "revision": None})
            for name, pool in sorted(pools.items())
        ],
        "unfinished": unfinished,
        "running": _live_holder(session),
        "detached_pods": sorted(pod.key for pod in pods if pod.detachment and not pod.terminating),
        "not_ready": [node.name for node in nodes if not node.ready],
        "our_cordons": [node.name for node in nodes if _closed_by_us(node)],
        "other_cordons": [node.name for node in nodes if node.cordoned and not _closed_by_us(node)],
    }
    return {**status, "attention": list(attention(status))}


def skew(control_plane: str, kubelet: str) -> int:
    """The minor versions by which a kubelet lags."""
    ours, theirs = (re.match(r"v?\d+\.(\d{1,6})", version) for version in (control_plane, kubelet))
    return int(ours[1]) - int(theirs[1]) if ours and theirs else 0


def _gravity(minors: int) -> tuple[bool, int]:
    return minors < 0, abs(minors)


def attention(status: Json) -> Iterator[str]:
    """While a run holds the lock, its cordons and detached pods are work in progress."""
    running = status["running"]
    yield from (f"{'under way' if running else 'unfinished'}: {work}" for work in status["unfinished"])
    if running:
        yield f"being changed by {running}"
    else:
        yield from _listed("detached pod", status["detached_pods"])
        yield from _listed("stuck cordon", status["our_cordons"])
    yield from _listed("foreign cordon", status["other_cordons"])
    yield from _listed("unready node", status["not_ready"])
    if status["skew"] < 0:
        yield "nodes are newer than the control plane"
    elif status["skew"] >= _MOST_SKEW:
        yield f"nodes lag by {status['skew']} minor versions, and Kubernetes supports {_MOST_SKEW}"


def _listed(noun: str, names: Sequence[str]) -> Iterator[str]:
    if names:
        yield f"{count(len(names), noun)}: {some(names)}"


def _closed_by_us(node: Node) -> bool:
    marks = marks_on(node)
    return (node.cordoned and Mark.CORDON in marks) or Mark.TAINT in marks


def _on_record(session: Session) -> tuple[list[str], dict[str, Json]]:
    """A damaged record is something to report, and no reason to report nothing else."""
    namespace, unfinished, listed = session.settings.namespace, [], {}
    try:
        refuse_missing_namespace(session)
        records = Records(session.kube, namespace).all()
        unfinished += [f"migration of {record.describe()}" for record in records if not record.finished]
        ledger = Ledger(session.kube, namespace)
        unfinished += ledger.unfinished()
        for name, lineage in ledger.lineages.items():
            listed[lineage.pool] = {"listed_as": name, "revision": lineage.revision or None}
    except (InputError, ApiError) as error:
        unfinished.append(f"unknown ({error})")
    return unfinished, listed


def _live_holder(session: Session) -> str | None:
    try:
        return session.lock.live_holder()
    except ApiError as error:
        if error.status != 403:
            raise
        return None
