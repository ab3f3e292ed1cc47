"""Autopilot, where a cordon cannot be undone. Needs no SDK, since `node_drain` asks here on every cluster."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass

from ..._errors import NodePoolError
from ..._findings import Finding
from ..._kube import kinds
from ..._kube.client import ApiError
from ..._kube.cluster import Cluster
from ..._kube.objects import Node
from ..._values import Json, some
from ..base import ManagedNodes

POOL_LABEL = "cloud.google.com/gke-nodepool"
_NODE_PREFIX = "gk3-"
_NODE_LABEL = "cloud.google.com/autopilot-managed-node"
# The current one and its forerunner. Warden's webhooks and the `auto.gke.io` API are on Standard clusters too.
_WEBHOOKS = tuple(
    f"{name}.config.common-webhooks.networking.gke.io" for name in ("sasecret-redacter", "workload-defaulter")
)
_MANAGED_NAMESPACES = ("kube-system", "gke-gmp-system")
_MANAGED_PREFIX = "gke-managed-"
_STUCK = "Autopilot refuses to lift a cordon, so it stays until Google replaces the node, which can take weeks."
_BILLING = "One with GPUs, TPUs or a chosen machine series is billed by the node, and costs for as long as it stays."
_WHAT_IS_LEFT = (
    "You can still move your own pods off it, and new pods get other nodes. You cannot evict Google's pods or remove "
    f"the node: that takes an upgrade, a scale-down or Google's support. {_BILLING}"
)


@dataclass(frozen=True)
class Autopilot(ManagedNodes):
    whole_cluster: bool = False
    """A Standard cluster can have some of its nodes too."""
    namespaces: frozenset[str] = frozenset()

    @classmethod
    def detect(cls, cluster: Cluster) -> Autopilot | None:
        """Neither sign is documented, so either is enough."""
        nodes = list(filter(_is_gke, cluster.load([kinds.NODES]).nodes))
        if not nodes or not (all(map(cls().manages, nodes)) or _has_webhook(cluster)):
            return cls() if nodes else None
        namespaces = (item.name for item in cluster.load([kinds.NAMESPACES]).all(kinds.NAMESPACES))
        return cls(True, frozenset((*_MANAGED_NAMESPACES, *(n for n in namespaces if n.startswith(_MANAGED_PREFIX)))))

    def manages(self, node: Node) -> bool:
        is_marked = node.name.startswith(_NODE_PREFIX) or node.labels.get(_NODE_LABEL) == "true"
        return self.whole_cluster or (is_marked and _is_gke(node))

    def findings(self, leaving: Collection[str], every: Sequence[Node], must_return: bool = False) -> Iterator[Finding]:
        managed = [node.name for node in every if node.name in leaving and self.manages(node)]
        if managed and must_return:
            cause = "This is GKE Autopilot, where a cordon cannot be undone, so the node would never come back."
            yield Finding("blocked", "autopilot_cordon", f"Node {some(managed)}", cause, "Leave it to Google.")
        elif managed:
            cause = "This is GKE Autopilot, where a cordon cannot be undone and Google's own pods cannot be evicted."
            remedy = "Leave the nodes to Google. With the consent your own pods move, and the nodes may stay for weeks."
            remedy += f" {_BILLING}"
            yield Finding("blocked", "autopilot_cordon", f"Node {some(managed)}", cause, remedy, "irreversible_cordon")
        if stuck := self._stuck(every):
            yield Finding("warning", "autopilot_stuck", f"Node {some(stuck)}", _STUCK, _WHAT_IS_LEFT)

    def refuse_to_reopen(self, nodes: Sequence[Node]) -> None:
        if stuck := self._stuck(nodes):
            raise NodePoolError(_stuck_in_words(stuck), stuck=stuck)

    def what_is_left(self, pods: Sequence[str], every: Sequence[Node], warn: Callable[[str], None]) -> Json:
        if pods:
            warn(f"Left to Google, since Autopilot lets no one else evict them: {some(pods)}.")
        if stuck := self._stuck(every):
            warn(_stuck_in_words(stuck))
        return {"left_to_google": list(pods), "stuck": stuck}

    def _stuck(self, nodes: Sequence[Node]) -> list[str]:
        return [node.name for node in nodes if node.cordoned and self.manages(node)]


def _stuck_in_words(names: Sequence[str]) -> str:
    return f"Node {some(names)}: {_STUCK} {_WHAT_IS_LEFT}"


def pool_refusal(cluster: Json, pool: str) -> Finding | None:
    """From GKE's description of the cluster."""
    settings = cluster.get("autopilot", {})
    raw: Json = next((item for item in cluster.get("node_pools", ()) if item["name"] == pool), {})
    if settings.get("enabled"):
        cause = f"{cluster['name']} is an Autopilot cluster: Google owns its pools, and they cannot be changed."
    elif any(url.rpartition("/")[2].startswith(_NODE_PREFIX) for url in raw.get("instance_group_urls", ())):
        cause = f"Autopilot manages pool {pool}, so it cannot be changed, copied or deleted."
    elif settings.get("cluster_policy_config", {}).get("no_standard_node_pools"):
        cause = f"The Autopilot policy of cluster {cluster['name']} forbids Standard pools."
    else:
        return None
    remedy = "To get other machines, change the workloads' requests or compute class, and Google moves their pods."
    return Finding("blocked", "autopilot_pool", f"Pool {pool}", cause, remedy)


def _is_gke(node: Node) -> bool:
    return POOL_LABEL in node.labels


def _has_webhook(cluster: Cluster) -> bool:
    try:
        snapshot = cluster.load([kinds.MUTATING_WEBHOOKS])
    except ApiError as error:
        if error.status == 403:
            return False
        raise
    return any(snapshot.get(kinds.MUTATING_WEBHOOKS, name) for name in _WEBHOOKS)
