"""Reaches a cluster's Kubernetes API from its GKE description, or proves that a kubeconfig leads to that cluster."""

from __future__ import annotations

import base64
from collections.abc import Sequence
from urllib.parse import urlsplit

from ..._errors import InputError
from ..._kube.client import KubeClient
from ..._kube.connection import Connection
from ..._kube.objects import Node
from ..._values import Json, parse_choice
from ..described import token_loader, trusts_only
from .api import GoogleApi
from .groups import groups_of

ENDPOINTS = ("auto", "public", "private", "dns")


def described_connection(api: GoogleApi, cluster: Json, choice: str, temp_dir: str) -> Connection:
    address = _address(cluster, parse_choice(choice, ENDPOINTS, "endpoint of gke"))
    # The DNS name has a public certificate, which the cluster's CA fails.
    authority = None if address == _dns(cluster).get("endpoint") else _authority(cluster)
    load = token_loader(f"https://{address}", authority, lambda renew: api.token(renew=renew), temp_dir)
    return Connection(load, f"GKE cluster {api.cluster_name} (endpoint and credentials of gke)", key=api.cluster_path)


def check_same_cluster(api: GoogleApi, cluster: Json, kube: KubeClient, nodes: Sequence[Node]) -> None:
    """Takes proof, not the lack of a contradiction: names of pools and private addresses repeat across clusters."""
    groups = [group for pool in cluster.get("node_pools", ()) for group in groups_of(pool)]
    if any(group.owns(node) for node in nodes for group in groups):
        return
    if urlsplit(kube.server).netloc.removesuffix(":443") == _dns(cluster).get("endpoint"):
        return
    if trusts_only(kube, _authority(cluster)):
        return
    raise InputError(
        f"The cluster at {kube.server} ({kube.connection.origin}) is not GKE cluster {api.cluster_path}: it has none "
        "of that cluster's machines, and neither its CA nor its DNS name. Correct the context or the gke settings, or "
        "give no kubeconfig and unset KUBECONFIG, so that the cluster is reached from its GKE description."
    )


def _authority(cluster: Json) -> str:
    return base64.b64decode(cluster.get("master_auth", {}).get("cluster_ca_certificate", "")).decode()


def _dns(cluster: Json) -> Json:
    return dict(cluster.get("control_plane_endpoints_config", {}).get("dns_endpoint_config", {}))


def _address(cluster: Json, choice: str) -> str:
    ip = cluster.get("control_plane_endpoints_config", {}).get("ip_endpoints_config", {})
    has_ip = ip.get("enabled", True)
    offered = {
        "public": has_ip
        and ip.get("enable_public_endpoint", True)
        and ip.get("public_endpoint", cluster.get("endpoint")),
        "dns": _dns(cluster).get("allow_external_traffic") and _dns(cluster).get("endpoint"),
        "private": has_ip and ip.get("private_endpoint"),
    }
    if ip.get("authorized_networks_config", {}).get("enabled"):  # They may bar the caller; they do not apply to DNS.
        offered = {"dns": offered.pop("dns"), **offered}
    usable = {name: str(address) for name, address in offered.items() if address}
    if choice in usable or (choice == "auto" and usable):
        return usable.get(choice) or next(iter(usable.values()))
    remedy = f"Set endpoint of gke to one of: {', '.join(usable)}." if usable else "Enable one, or give a kubeconfig."
    raise InputError(
        f"GKE cluster {cluster['name']} offers no {'usable' if choice == 'auto' else choice} endpoint. {remedy}"
    )
