"""`cluster_info`, one cluster's row of the fleet's status; and `node_pool_info`."""

from __future__ import annotations

import re
import time
from collections import Counter
from collections.abc import Collection, Iterator, Sequence

from .._drain.marks import Mark, marks_of, marks_on
from .._errors import InputError
from .._kube import kinds
from .._kube.client import ApiError
from .._kube.objects import TEMPLATE_HASH, Node, Pod
from .._migration.summary import summary_data
from .._operations.exclusive import refuse_missing_namespace
from .._operations.fleet_job import cluster_id
from .._operations.pools import describe, read_pools
from .._options.reader import Options
from .._session import Session
from .._state.ledger import Ledger
from .._state.record import Records
from .._values import Json, count, format_time, some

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
    on_record, listed, resting = _on_record(session, nodes)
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
        **on_record,
        "running": _live_holder(session),
        "detached_pods": sorted(pod.key for pod in pods if pod.detachment and not pod.terminating),
        "not_ready": [node.name for node in nodes if not node.ready],
        "our_cordons": [node.name for node in nodes if _closed_by_us(node)],
        "other_cordons": [node.name for node in nodes if node.cordoned and not _closed_by_us(node)],
    }
    return {**status, "attention": list(attention(status, resting))}


def skew(control_plane: str, kubelet: str) -> int:
    """The minor versions by which a kubelet lags."""
    ours, theirs = (re.match(r"v?\d+\.(\d{1,6})", version) for version in (control_plane, kubelet))
    return int(ours[1]) - int(theirs[1]) if ours and theirs else 0


def _gravity(minors: int) -> tuple[bool, int]:
    return minors < 0, abs(minors)


def attention(status: Json, resting: Collection[str] = ()) -> Iterator[str]:
    """While a run holds the lock its marks are work in progress, and so are those on the `resting` nodes."""
    running = status["running"]
    yield from (f"{'under way' if running else 'unfinished'}: {work}" for work in status["unfinished"])
    if running:
        yield f"being changed by {running}"
    else:
        yield from _listed("detached pod", status["detached_pods"])
        yield from _listed("stuck cordon", [name for name in status["our_cordons"] if name not in resting])
    yield from (f"pool {name} was emptied, and awaits its removal" for name in status["emptied"])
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


def _on_record(session: Session, nodes: Sequence[Node]) -> tuple[Json, dict[str, Json], set[str]]:
    """Fields of the status, those of each pool, and the nodes of work that has stopped between two phases.

    A damaged record is something to report, and no reason to report nothing else.
    """
    namespace, listed, resting = session.settings.namespace, {}, set[str]()
    fields: Json = {"unfinished": [], "migrations": [], "maintenance": {}, "emptied": []}
    try:
        refuse_missing_namespace(session)
        for record in Records(session.kube, namespace).all():
            if record.finished:
                if left := [node.name for node in nodes if marks_of(node).owners.get(Mark.CORDON) == record.owner]:
                    fields["emptied"].append(record.blue)
                    resting.update(left)
                continue
            is_soaking = record.state == "running" and record.soak_until > time.time()
            soak = f"; the soak ends at {format_time(record.soak_until)}" if is_soaking else ""
            fields["unfinished"].append(f"migration of {record.describe()}{soak}")
            fields["migrations"].append(summary_data(record))
            if record.state == "running" and record.completed:
                resting.update(node.name for node in nodes if node.uid in record.nodes)
        ledger = Ledger(session.kube, namespace)
        fields["unfinished"] += ledger.unfinished()
        if ledger.visited:
            fields["maintenance"] = dict(Counter(ledger.visited.get(node.name, "none") for node in nodes))
        for name, lineage in ledger.lineages.items():
            listed[lineage.pool] = {"listed_as": name, "revision": lineage.revision or None}
    except (InputError, ApiError) as error:
        fields["unfinished"].append(f"unknown ({error})")
    return fields, listed, resting


def _live_holder(session: Session) -> str | None:
    try:
        return session.lock.live_holder()
    except ApiError as error:
        if error.status != 403:
            raise
        return None
