"""Reaches a cluster's Kubernetes API from its EKS description, or proves that a kubeconfig leads to that cluster."""

from __future__ import annotations

import base64
import time
from collections.abc import Iterable, Sequence
from typing import Any

from ..._errors import InputError
from ..._kube.client import KubeClient
from ..._kube.connection import Connection
from ..._kube.objects import Node
from ..._values import Json, at
from ..described import token_loader, trusts_only
from .api import Aws
from .groups import Group, instance_of

# EKS takes a token for 15 minutes, but only as long as the credentials that signed it last.
_RENEWAL_SECONDS = 60.0


class _Tokens:
    """A token is a signed request for the caller's identity, which EKS passes on to STS."""

    def __init__(self, aws: Aws) -> None:
        self._aws, self._token, self._due = aws, "", 0.0
        self._sts = aws.client("sts")
        self._sts.meta.events.register("before-sign.sts.GetCallerIdentity", self._name_cluster)

    def __call__(self, renew: bool) -> str:
        if renew or time.time() >= self._due:
            url = self._aws.signed(lambda: self._sts.generate_presigned_url("get_caller_identity", {}, 60, "GET"))
            self._token = "k8s-aws-v1." + base64.urlsafe_b64encode(url.encode()).decode().rstrip("=")
            self._due = time.time() + _RENEWAL_SECONDS
        return self._token

    def _name_cluster(self, request: Any, **_event: Any) -> None:
        request.headers["x-k8s-aws-id"] = self._aws.cluster_name


def described_connection(aws: Aws, cluster: Json, temp_dir: str) -> Connection:
    if not cluster.get("endpoint"):
        raise InputError(f"EKS cluster {aws.cluster_name} has no address yet: it is {cluster.get('status')}. Wait.")
    load = token_loader(cluster["endpoint"].rstrip("/"), _authority(cluster), _Tokens(aws), temp_dir)
    return Connection(load, f"EKS cluster {aws.cluster_name} (endpoint and credentials of eks)", key=cluster["arn"])


def check_same_cluster(cluster: Json, groups: Iterable[Group], kube: KubeClient, nodes: Sequence[Node]) -> None:
    """Takes proof, not the lack of a contradiction: names of groups and of Nodes repeat across clusters."""
    instances = set(map(instance_of, nodes))
    if any(instances & group.instances.keys() for group in groups):
        return
    if kube.server.lower().rstrip("/") == cluster.get("endpoint", "").lower() or trusts_only(kube, _authority(cluster)):
        return
    raise InputError(
        f"The cluster at {kube.server} ({kube.connection.origin}) is not {cluster['arn']}: it has none of that "
        "cluster's instances, and neither its CA nor its address. Correct the context or the eks settings, or give no "
        "kubeconfig and unset KUBECONFIG, so that the cluster is reached from its EKS description."
    )


def _authority(cluster: Json) -> str:
    return base64.b64decode(at(cluster, "certificateAuthority.data") or "").decode()
