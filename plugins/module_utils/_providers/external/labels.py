"""Which node label names a node's pool."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ..._errors import InputError
from ..._kube.objects import Node
from ..._values import some, suggestion

WELL_KNOWN = (
    "kubernetes.azure.com/agentpool",
    "agentpool",
    "doks.digitalocean.com/node-pool",
    "k8s.scaleway.com/pool-name",
    "lke.linode.com/pool-id",
    "vke.vultr.com/node-pool",
    "ibm-cloud.kubernetes.io/worker-pool-name",
    "worker.gardener.cloud/pool",
    "eks.amazonaws.com/nodegroup",
    "alpha.eksctl.io/nodegroup-name",
    "karpenter.sh/nodepool",
    "cloud.google.com/gke-nodepool",
    "kops.k8s.io/instancegroup",
    "nodepool",
    "node-pool",
)
_KEY = re.compile(r"([a-z0-9][-a-z0-9.]{0,252}/)?[A-Za-z0-9][-\w.]{0,62}", re.ASCII)
_OPTION = "label of nodepool_external"


def pool_label(nodes: Sequence[Node], given: str | None) -> str:
    """The key that was `given`, or else the one well-known key that the nodes have."""
    if given is not None:
        return _checked(given.strip(), nodes)
    rivals: dict[str, dict[str, str]] = {}
    found = ((key, {node.name: node.labels[key] for node in nodes if node.labels.get(key)}) for key in WELL_KNOWN)
    for key, pools in sorted(found, key=lambda item: -len(item[1])):
        # One that only repeats another, as a cloud's older key does, is no rival.
        if pools and not any(pools.items() <= other.items() for other in rivals.values()):
            rivals[key] = pools
    if len(rivals) == 1:
        return next(iter(rivals))
    if rivals:
        choices = "; ".join(f"{key} ({some(sorted(set(pools.values())))})" for key, pools in rivals.items())
        raise InputError(f"Several node labels could name the pools, and they disagree: {choices}. Set {_OPTION}.")
    raise InputError(
        f"No node has a well-known pool label. Set {_OPTION} to the key whose value names a node's pool; "
        "kubectl get nodes --show-labels lists them."
    )


def _checked(key: str, nodes: Sequence[Node]) -> str:
    if not _KEY.fullmatch(key):
        raise InputError(f"The {_OPTION} is {key!r}, which is no label key. Give one key, without a value.")
    keys = {other for node in nodes for other, value in node.labels.items() if value}
    if key not in keys:
        raise InputError(f"No node has a value for the label {key}.{suggestion(key, keys)} Correct the {_OPTION}.")
    return key
