"""What the collection knows of this provider without loading it."""

from __future__ import annotations

from ..._declare import Spec, option
from ..base import Provider, ProviderContext, Registration

_OPTIONS: Spec = {
    "name": option("The cluster's name.", env=["KOPS_CLUSTER_NAME"]),
    "state": option("The state store's URL.", env=["KOPS_STATE_STORE"]),
    "target": option(
        "With V(terraform), only the state store is written. The run stops and says what to apply, and the next one "
        "continues.",
        default="direct",
        choices=["direct", "terraform"],
    ),
    "executable": option("The program's name or path.", default="kops"),
    "environment": option(
        "Further variables for the program, such as E(AWS_PROFILE). Their values are never shown.", "dict"
    ),
}


def _load(context: ProviderContext) -> Provider:
    from .provider import KopsProvider

    return KopsProvider(context)


KOPS = Registration(
    "kops",
    "The kOps cluster, for C(provider=kops). Needs the C(kops) program, 1.22 or later, at the release that last "
    "updated the cluster. It finds the cloud's credentials as it does in a shell.",
    _OPTIONS,
    _load,
    pool_labels=("kops.k8s.io/instancegroup",),
    targets=("name", "state"),
)
