"""Longhorn's replicas: files on the nodes that no pod mounts, so that an empty node may hold a volume's data. Pure."""

from __future__ import annotations

import shlex
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from .._findings import Finding
from .._kube.kinds import Kind
from .._kube.objects import KubeObject, Node
from .._kube.snapshot import Snapshot
from .._values import at, count, some, to_json
from .model import Removal
from .node_rules import node_refusal
from .slots import daemons, settled

REPLICAS, VOLUMES, HOSTS, SETTINGS = LONGHORN_KINDS = tuple(
    Kind("longhorn.io", plural, KubeObject, "v1beta2", custom=True)
    for plural in ("replicas", "volumes", "nodes", "settings")
)
EVICTION = {"allowScheduling": False, "evictionRequested": True}
"""In a node's spec. Longhorn then rebuilds each of its replicas elsewhere, and only then deletes it."""
MANAGER = "longhorn-manager"
COPIED = "replicas_copied"
_LENIENT_POLICIES = ("always-allow", "allow-if-replica-is-stopped")


@dataclass(frozen=True)
class Stake:
    """A volume that has data on the nodes which leave."""

    volume: KubeObject
    nodes: frozenset[str]
    here: int
    elsewhere: int
    """Healthy replicas on those nodes, and on working ones that stay."""
    rebuilding: bool
    """On a node that stays."""
    room: int
    """How many replicas the nodes that stay could hold, disk space aside."""
    needed: int
    """How many it must have there before the nodes are emptied."""

    @property
    def wanted(self) -> int:
        return int(self.volume.spec["numberOfReplicas"])

    @property
    def is_short(self) -> bool:
        """Of replicas that a drain can get it."""
        return self.elsewhere < min(self.needed, self.room)

    @property
    def claim(self) -> str:
        namespace, name = (at(self.volume.status, f"kubernetesStatus.{key}") for key in ("namespace", "pvcName"))
        return f"{namespace}/{name}" if namespace and name else self.volume.key


def unknown(snapshot: Snapshot) -> str:
    """Why there is no telling where the replicas are."""
    for kind in LONGHORN_KINDS:
        if why := snapshot.unreadable.get(kind):
            return why
    shapes = ((REPLICAS, "nodeID", str), (REPLICAS, "volumeName", str), (VOLUMES, "numberOfReplicas", int))
    for kind, key, expected in shapes:
        for item in snapshot.all(kind):
            if not isinstance(item.spec.get(key), expected):
                return f"{item.key} of {kind.name} has no spec.{key} of the known form"
    return ""


def stakes(snapshot: Snapshot, removal: Removal, machines_end: bool) -> Iterator[Stake]:
    """Nothing may be `unknown`. If the machines stay, one replica elsewhere is enough, as it is for Longhorn."""
    by_volume: dict[str, list[KubeObject]] = defaultdict(list)
    for replica in snapshot.all(REPLICAS):
        if not replica.terminating:
            by_volume[f"{replica.namespace}/{replica.spec['volumeName']}"].append(replica)
    old = {node.name for node in removal.old}
    for key, replicas in sorted(by_volume.items()):
        here = [item for item in replicas if item.spec["nodeID"] in old and _has_data(item)]
        volume = snapshot.get(VOLUMES, key) or _unlisted(key, replicas)
        if here and not volume.terminating:
            yield _stake(snapshot, removal, volume, replicas, here, machines_end)


def _stake(
    snapshot: Snapshot,
    removal: Removal,
    volume: KubeObject,
    replicas: Sequence[KubeObject],
    here: Sequence[KubeObject],
    machines_end: bool,
) -> Stake:
    old = {node.name for node in removal.old}
    working = {node.name: node for node in snapshot.nodes if node.ready and not node.being_removed}
    away = [item for item in replicas if item.spec["nodeID"] in working.keys() - old and not item.spec.get("failedAt")]
    holders = [item.spec["nodeID"] for item in away if _is_healthy(item)]
    healthy = sum(map(_is_healthy, here))
    open_nodes = (node for name, node in working.items() if name not in old and not node.cordoned)
    room = _room(volume, holders, [*open_nodes, *removal.expected], snapshot) if healthy or holders else 0
    is_at_rest = volume.status.get("state") == "detached" and _is_lenient(snapshot)
    needed = volume.spec["numberOfReplicas"] if machines_end else int(bool(healthy) and not is_at_rest)
    nodes = frozenset(item.spec["nodeID"] for item in here)
    return Stake(volume, nodes, healthy, len(holders), len(away) > len(holders), room, needed)


def _room(volume: KubeObject, holders: Sequence[str], nodes: Sequence[Node], snapshot: Snapshot) -> int:
    hosts = {node.name for node in nodes if _takes(node, volume, snapshot)}
    if hosts and _may_share_nodes(volume, snapshot):
        return int(volume.spec["numberOfReplicas"])
    return len(holders) + len(hosts - {*holders})


def _unlisted(key: str, replicas: Sequence[KubeObject]) -> KubeObject:
    """For a volume that was made between two lists."""
    namespace, name = key.split("/", 1)
    return KubeObject({"metadata": {"namespace": namespace, "name": name}, "spec": {"numberOfReplicas": len(replicas)}})


def _has_data(replica: KubeObject) -> bool:
    """A failed one may be salvaged. Only one that says it was never used has none."""
    return replica.spec.get("healthyAt") != "" or any(replica.spec.get(key) for key in ("failedAt", "lastHealthyAt"))


def _is_healthy(replica: KubeObject) -> bool:
    """Not by its state: a replica runs while it is rebuilt, and a sound one is stopped while its volume is detached."""
    return bool(replica.spec.get("healthyAt")) and not replica.spec.get("failedAt")


def _setting(name: str, snapshot: Snapshot) -> object:
    return next((item.raw.get("value") for item in snapshot.all(SETTINGS) if item.name == name), None)


def _is_lenient(snapshot: Snapshot) -> bool:
    return _setting("node-drain-policy", snapshot) in _LENIENT_POLICIES


def _may_share_nodes(volume: KubeObject, snapshot: Snapshot) -> bool:
    own = volume.spec.get("replicaSoftAntiAffinity")
    return own == "enabled" or (own != "disabled" and _setting("replica-soft-anti-affinity", snapshot) == "true")


def _takes(node: Node, volume: KubeObject, snapshot: Snapshot) -> bool:
    """Whether Longhorn would put a new replica there. A node that it has yet to meet does, if its manager will run."""
    if volume.spec.get("dataLocality") == "strict-local":
        return False
    host = snapshot.get(HOSTS, f"{volume.namespace}/{node.name}")
    if host is None:
        managers = (item for item in daemons(snapshot) if item.labels.get("app") == MANAGER)
        return not all(node_refusal(manager, settled(node)) for manager in managers)

    def suits(spec: dict[str, list[str]], selector: str) -> bool:
        return bool(spec.get("allowScheduling")) and {*(volume.spec.get(selector) or ())} <= {*(spec.get("tags") or ())}

    disks = (host.spec.get("disks") or {}).values()
    return suits(host.spec, "nodeSelector") and any(suits(disk, "diskSelector") for disk in disks)


def replica_findings(snapshot: Snapshot, removal: Removal, machines_end: bool, before_drain: bool) -> Iterator[Finding]:
    for stake in stakes(snapshot, removal, machines_end):
        subject = f"Longhorn volume {stake.claim}"
        kept = max(stake.elsewhere, min(stake.wanted, stake.room)) if before_drain else stake.elsewhere
        if machines_end and kept < stake.wanted:
            yield _loss(stake, subject, kept)
        if before_drain and stake.is_short:
            cause = "Longhorn is asked to rebuild its replicas on the nodes that stay, before any pod is evicted."
            yield Finding("warning", COPIED, subject, cause, "See that those have the space, and the timeout the time.")
        elif before_drain and stake.here and not stake.room and not _is_lenient(snapshot):
            cause = f"Its last replica is on {some(sorted(stake.nodes))} and cannot move, so Longhorn holds the drain."
            remedy = "Add a node that can take it, or else relax Longhorn's node-drain-policy."
            yield Finding("blocked", "last_replica", subject, cause, remedy)


def _loss(stake: Stake, subject: str, kept: int) -> Finding:
    cause = (
        f"It has data on {some(sorted(stake.nodes))}, and would be left with {kept} of its "
        f"{count(stake.wanted, 'replica')}{'' if kept else ', and so be lost'}."
    )
    consent = f"local_data:{stake.claim}"
    if not stake.is_short or kept > stake.elsewhere:
        remedy = "Add nodes with disks that Longhorn may use, lower its numberOfReplicas, or consent to the loss."
        return Finding("blocked", "local_data", subject, cause, remedy, consent)
    words = ["kubectl", "-n", stake.volume.namespace, "patch", HOSTS.name, *sorted(stake.nodes), "--type=merge", "-p"]
    command = shlex.join([*words, to_json({"spec": EVICTION})])
    remedy = "Have Longhorn move the replicas, and run again when it has."
    return Finding("blocked", "local_data", subject, cause, remedy, consent, command)
