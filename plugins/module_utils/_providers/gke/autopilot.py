"""Autopilot, where a cordon cannot be undone. Needs no SDK, since `node_drain` asks here on every cluster."""

from __future__ import annotations

from ..._findings import Finding
from ..._values import Json

_NODE_PREFIX = "gk3-"


def pool_refusal(cluster: Json, pool: str) -> Finding | None:
    """From GKE's description of the cluster. A Standard cluster can hold pools that Autopilot manages, too."""
    settings = cluster.get("autopilot", {})
    urls = (
        url
        for raw in cluster.get("node_pools", ())
        if raw["name"] == pool
        for url in raw.get("instance_group_urls", ())
    )
    if settings.get("enabled"):
        cause = f"{cluster['name']} is an Autopilot cluster: Google owns its pools, and they cannot be changed."
    elif any(url.rpartition("/")[2].startswith(_NODE_PREFIX) for url in urls):
        cause = f"Autopilot manages pool {pool}, so it cannot be changed, copied or deleted."
    elif settings.get("cluster_policy_config", {}).get("no_standard_node_pools"):
        cause = f"The Autopilot policy of cluster {cluster['name']} forbids Standard pools."
    else:
        return None
    remedy = "To get other machines, change the workloads' requests or compute class, and Google moves their pods."
    return Finding("blocked", "autopilot_pool", f"Pool {pool}", cause, remedy)
