"""What the collection knows of this provider without loading it."""

from __future__ import annotations

from ..._declare import Spec, option
from ..base import Provider, ProviderContext, Registration

POOL_LABEL = "eks.amazonaws.com/nodegroup"

_OPTIONS: Spec = {
    "cluster": option("The cluster's name."),
    "region": option(
        "The cluster's region. Falls back to E(AWS_REGION), E(AWS_DEFAULT_REGION) and the profile's.",
        env=["AWS_REGION"],
    ),
    "profile": option("A profile of AWS's configuration files, which may assume a role or use single sign-on."),
    "access_key": option("An access key's id, in place of a profile.", no_log=True),
    "secret_key": option("Its secret.", no_log=True),
    "session_token": option("The token of a temporary key.", no_log=True),
    "endpoint_url": option("Replaces the address of every AWS service."),
}


def _load(context: ProviderContext) -> Provider:
    from .provider import EksProvider

    return EksProvider(context)


EKS = Registration(
    "eks",
    "Where the Amazon EKS cluster is and how to sign in, for C(provider=eks). Needs C(boto3). With no profile or key, "
    "the credentials are found as the AWS CLI finds them, so AWX's Amazon Web Services credential works. With no "
    "kubeconfig, context or host, the cluster is reached from its EKS description. With one, it must lead to this "
    "cluster.",
    _OPTIONS,
    _load,
    pool_labels=(POOL_LABEL,),
    targets=("cluster", "region", "profile"),
)
