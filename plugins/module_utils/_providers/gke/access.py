"""Reaches a cluster's Kubernetes API from its GKE description, or proves that a kubeconfig leads to that cluster."""

from __future__ import annotations

import base64
import os
import tempfile
from collections.abc import Sequence
from typing import Any
from urllib.parse import urlsplit

from ..._errors import InputError
from ..._files import read_file
from ..._kube.client import KubeClient
from ..._kube.connection import Connection, new_configuration, set_bearer_token
from ..._kube.objects import Node
from ..._values import Json, parse_choice
from .api import GoogleApi
from .groups import groups_of

ENDPOINTS = ("auto", "public", "private", "dns")


def described_connection(api: GoogleApi, cluster: Json, choice: str, temp_dir: str) -> Connection:
    address = _address(cluster, parse_choice(choice, ENDPOINTS, "endpoint of gke"))
    loaded = False

    def load() -> Any:
        nonlocal loaded
        configuration = new_configuration()
        configuration.host = f"https://{address}"
        if address != _dns(cluster).get("endpoint"):  # That one has a public certificate, which the cluster's CA fails.
            os.makedirs(temp_dir, 0o700, exist_ok=True)  # The lock's keeper outlives the module and its directory.
            with tempfile.NamedTemporaryFile("w", dir=temp_dir, suffix=".crt", delete=False) as file:
                file.write(_authority(cluster))
            configuration.ssl_ca_cert = file.name
        # A second load follows a 401, when the token in hand is of no use.
        set_bearer_token(configuration, api.token(renew=loaded))
        configuration.refresh_api_key_hook = lambda stale: set_bearer_token(stale, api.token())
        loaded = True
        return configuration

    return Connection(load, f"GKE cluster {api.cluster_name} (endpoint and credentials of gke)", key=api.cluster_path)


def check_same_cluster(api: GoogleApi, cluster: Json, kube: KubeClient, nodes: Sequence[Node]) -> None:
    """Takes proof, not the lack of a contradiction: names of pools and private addresses repeat across clusters."""
    groups = [group for pool in cluster.get("node_pools", ()) for group in groups_of(pool)]
    if any(group.owns(node) for node in nodes for group in groups):
        return
    if urlsplit(kube.server).netloc.removesuffix(":443") == _dns(cluster).get("endpoint"):
        return
    configuration = kube.connection.load()
    if configuration.verify_ssl and configuration.ssl_ca_cert:
        trusted = read_file(configuration.ssl_ca_cert, "CA certificate")
        if trusted.split() == _authority(cluster).encode().split():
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
