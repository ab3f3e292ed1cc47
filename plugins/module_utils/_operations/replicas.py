"""Has Longhorn rebuild replicas elsewhere. Its default policy moves none, and holds a drain until one has moved."""

from __future__ import annotations

import json
from collections.abc import Callable
from contextlib import suppress

from .._drain.loop import Selection
from .._errors import NodePoolError
from .._kube import kinds
from .._kube.client import ApiError
from .._kube.cluster import Cluster
from .._kube.objects import PREFIX, KubeObject
from .._kube.snapshot import Snapshot
from .._plan.longhorn import EVICTION, HOSTS, LONGHORN_KINDS, MANAGER, Stake, stakes, unknown
from .._plan.model import Removal
from .._run import Deadline
from .._values import Json, count, one_line

ORIGINAL = PREFIX + "allowed-scheduling"
"""On a node of Longhorn's whose eviction we asked for: what its `allowScheduling` was."""
_PATIENCE = 60.0


def move_replicas(
    cluster: Cluster, select: Selection, machines_end: bool, deadline: Deadline, on_pass: Callable[[Snapshot], object]
) -> None:
    """Call it while the nodes' instance managers still run, since a rebuild reads from those."""
    cluster.watch(LONGHORN_KINDS)
    if unknown(cluster.snapshot()):  # The plan has blocked, or has the user's consent.
        return
    try:
        while short := _short(snapshot := cluster.snapshot(), select, machines_end):
            on_pass(snapshot)
            # A volume that needs just one replica may be getting it already, as after the last node's reboot.
            holders = {name for stake in short if machines_end or not stake.rebuilding for name in stake.nodes}
            refusals = [_ask(cluster, host) for host in snapshot.all(HOSTS) if host.name in holders]
            deadline.waiting(next(filter(None, refusals), None) or _progress(short))
            cluster.kube.run.sleep(1.0)
    except NodePoolError:
        with suppress(NodePoolError):  # The first error is the one to show, and a hold tries again.
            _withdraw(cluster, cluster.snapshot(), select)
        raise
    _withdraw(cluster, cluster.snapshot(), select)


def _short(snapshot: Snapshot, select: Selection, machines_end: bool) -> list[Stake]:
    if why := unknown(snapshot):
        raise NodePoolError(f"Longhorn's replicas can no longer be followed: {why}. Mend that, and run again.")
    return [item for item in stakes(snapshot, Removal(tuple(select(snapshot))), machines_end) if item.is_short]


def _progress(short: list[Stake]) -> str:
    stake = short[0]
    scheduled = stake.volume.condition("Scheduled")
    why = scheduled.get("message") or scheduled.get("reason") if scheduled.get("status") == "False" else ""
    return (
        f"Longhorn to rebuild {count(len(short), 'volume')} on the nodes that stay; {stake.claim} has "
        f"{stake.elsewhere} of {min(stake.needed, stake.room)} there" + (f" ({one_line(why, 200)})" if why else "")
    )


def _ask(cluster: Cluster, host: KubeObject) -> str:
    if host.spec.get("evictionRequested"):
        return ""
    return _patch(cluster, host, EVICTION, json.dumps(bool(host.spec.get("allowScheduling"))))


def _patch(cluster: Cluster, host: KubeObject, spec: Json, original: str | None) -> str:
    """Gives a refusal that will pass: Longhorn's webhook takes no change while it syncs the node's disks."""
    metadata = {"annotations": {ORIGINAL: original}, **({"resourceVersion": host.version} if original else {})}
    try:
        cluster.note(HOSTS, cluster.kube.patch(HOSTS.path_of(host), {"metadata": metadata, "spec": spec}))
    except ApiError as error:
        if error.status not in (404, 409) and "retry later" not in error.message:
            raise
        return "" if error.status == 404 else f"Longhorn to take a change of {host.name} ({error.message})"
    return ""


def _withdraw(cluster: Cluster, snapshot: Snapshot, select: Selection) -> None:
    deadline, names = Deadline(cluster.kube.run, _PATIENCE), {node.name for node in select(snapshot)}
    for host in snapshot.all(HOSTS):
        if host.name in names and ORIGINAL in host.annotations:
            spec = {"evictionRequested": False, "allowScheduling": host.annotations[ORIGINAL] != "false"}
            while refusal := _patch(cluster, host, spec, None):
                deadline.waiting(refusal)
                cluster.kube.run.sleep(1.0)


def withdraw_evictions(cluster: Cluster, snapshot: Snapshot, select: Selection) -> None:
    """Those that a killed run has left. `snapshot` has the DaemonSets, which say at no cost whether Longhorn runs."""
    if any(item.labels.get("app") == MANAGER for item in snapshot.all(kinds.DAEMON_SETS)):
        try:
            _withdraw(cluster, cluster.read_afresh([kinds.NODES, HOSTS]), select)
        except NodePoolError as error:  # The way back must not depend on Longhorn.
            cluster.kube.run.warn(f"Longhorn may still be evicting its nodes that are annotated {ORIGINAL}. {error}")
