"""Rook's OSDs: disks of the nodes, whose data is there whether or not their pods run. Pure."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from .._findings import Finding
from .._kube import kinds
from .._kube.kinds import Kind
from .._kube.objects import HOSTNAME_LABEL, KubeObject, Node
from .._kube.snapshot import Snapshot
from .._values import at, some

CEPH_CLUSTERS = Kind("ceph.rook.io", "cephclusters", KubeObject, custom=True)
_LACKS_COPIES = ("OBJECT_UNFOUND", "OSD_DOWN", "OSD_HOST_DOWN", "PG_AVAILABILITY", "PG_DAMAGED", "PG_DEGRADED")


def unknown(snapshot: Snapshot, old: Collection[Node]) -> str:
    """Why there is no telling whether Ceph can spare these nodes."""
    for cluster in _clusters_on(old, snapshot):
        health, details = (at(cluster.status, f"ceph.{key}") for key in ("health", "details"))
        if health not in ("HEALTH_OK", "HEALTH_WARN", "HEALTH_ERR") or not isinstance(details or {}, dict):
            return f"{cluster.key} of {CEPH_CLUSTERS.name} has no status.ceph.health of the known form"
    return snapshot.unreadable.get(CEPH_CLUSTERS, "")


def osd_findings(snapshot: Snapshot, old: Collection[Node]) -> Iterator[Finding]:
    """One that is on a portable claim selects no host, and moves as any pod does."""
    hosts = _hosts(old)
    for osd in snapshot.all(kinds.DEPLOYMENTS):
        host = (at(osd.template, "spec.nodeSelector") or {}).get(HOSTNAME_LABEL)
        if osd.labels.get("app") == "rook-ceph-osd" and host in hosts:
            cause = f"It is an OSD of Ceph that is tied to {hosts[host]}, and would be lost with it."
            remedy = "Add OSDs on nodes that stay, mark this one out, and purge it once Ceph has moved its data."
            yield Finding("blocked", "local_data", f"Deployment {osd.key}", cause, remedy, f"local_data:{osd.key}")


def health_findings(snapshot: Snapshot, old: Collection[Node]) -> Iterator[Finding]:
    """An OSD that was deleted too soon leaves no trace but this, and its disk may have the last copy."""
    for cluster in _clusters_on(old, snapshot):
        health, checks = cluster.status["ceph"]["health"], cluster.status["ceph"].get("details") or {}
        lacking = sorted(checks.keys() & {*_LACKS_COPIES})
        if lacking or health == "HEALTH_ERR" or (health == "HEALTH_WARN" and not checks):
            cause = f"It reports {some([health, *lacking], 7)}, so it may need what these nodes' disks hold."
            subject, remedy = f"CephCluster {cluster.key}", "Run again when Ceph has recovered."
            yield Finding("blocked", "local_data", subject, cause, remedy, f"local_data:{cluster.key}")


def _hosts(nodes: Collection[Node]) -> dict[str, str]:
    """Rook knows a node by this label, which need not be its name."""
    return {node.labels.get(HOSTNAME_LABEL, node.name): node.name for node in nodes}


def _clusters_on(nodes: Collection[Node], snapshot: Snapshot) -> Iterator[KubeObject]:
    """All but those that are external, or on portable claims alone."""
    for cluster in snapshot.all(CEPH_CLUSTERS) if nodes else ():
        storage = cluster.spec.get("storage") or {}
        sets = storage.get("storageClassDeviceSets") or ()
        is_portable = sets and all(item.get("portable") for item in sets)
        is_portable = is_portable and not (storage.get("useAllNodes") or storage.get("nodes"))
        if not (is_portable or at(cluster.spec, "external.enable") or cluster.terminating):
            yield cluster
