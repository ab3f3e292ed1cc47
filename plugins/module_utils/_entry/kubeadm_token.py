"""`kubeadm_token`."""

from __future__ import annotations

from .._errors import InputError
from .._options.reader import Options
from .._providers.kubeadm.bootstrap import (
    ClusterInfo,
    has_token,
    mint_token,
    revoke_token,
    usable_token,
    wait_until_signed,
)
from .._session import Session
from .._values import Json

_SIGNING_SECONDS = 180


def kubeadm_token(session: Session, options: Options) -> Json:
    kube, run, lifetime = session.kube, session.run, options.duration("lifetime")
    if options["state"] == "absent":
        if (changed := has_token(kube)) and not run.read_only:
            revoke_token(kube)
        return {"changed": changed}
    if not 60 <= lifetime <= 86400:
        raise InputError("A token's lifetime is between 1m and 24h. Correct it.")
    info, token = ClusterInfo.read(kube), usable_token(kube, lifetime)
    result = {"changed": token is None, "endpoint": info.endpoint, "ca_hashes": info.ca_hashes()}
    if run.read_only:
        return result
    token = token or mint_token(kube, lifetime)
    wait_until_signed(kube, token, run.deadline(_SIGNING_SECONDS))
    run.secrets.discard(token.partition(".")[2])  # Else it would be masked in the result too.
    return {**result, "token": token}
