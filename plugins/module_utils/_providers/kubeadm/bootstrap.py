"""What a machine needs to join: where the cluster is, how to know it, and a token."""

from __future__ import annotations

import base64
import hashlib
import hmac
import secrets
import string
import time
from dataclasses import dataclass
from urllib.parse import urlsplit

from ..._errors import InputError, MissingLibraryError
from ..._files import parse_yaml
from ..._kube.client import ApiError, KubeClient
from ..._run import Deadline
from ..._values import Json, format_time, parse_time

# The id is public. A fixed one lets a later run find what a killed one left, without the right to list Secrets.
TOKEN_ID = "ndpool"
SECRETS = "/api/v1/namespaces/kube-system/secrets"
SECRET_NAME = f"bootstrap-token-{TOKEN_ID}"
_CLUSTER_INFO = "/api/v1/namespaces/kube-public/configmaps/cluster-info"
_GROUP = "system:bootstrappers:kubeadm:default-node-token"


@dataclass(frozen=True)
class ClusterInfo:
    endpoint: str
    ca_certificates: str

    @classmethod
    def read(cls, kube: KubeClient) -> ClusterInfo:
        text = ((kube.find(_CLUSTER_INFO) or {}).get("data") or {}).get("kubeconfig", "")
        try:
            cluster = parse_yaml(text, "ConfigMap kube-public/cluster-info")[0]["clusters"][0]["cluster"]
            server = urlsplit(cluster["server"])
            endpoint = server.netloc if server.port else f"{server.netloc}:443"
            return cls(endpoint, base64.b64decode(cluster["certificate-authority-data"]).decode())
        except (LookupError, TypeError, ValueError):
            raise InputError(
                f"The cluster at {kube.server} has no usable ConfigMap kube-public/cluster-info, so kubeadm did not "
                "make it. Check the kubeconfig, or give the provider join_tasks and reset_tasks of your own."
            ) from None

    def ca_hashes(self) -> list[str]:
        """kubeadm pins each CA's public key, and not its certificate."""
        try:
            from cryptography import x509
            from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
        except ImportError:
            raise MissingLibraryError("cryptography") from None
        try:
            authorities = x509.load_pem_x509_certificates(self.ca_certificates.encode())
        except ValueError:
            raise InputError("The CA in ConfigMap kube-public/cluster-info is not a certificate. Repair it.") from None
        keys = (item.public_key().public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo) for item in authorities)
        return [f"sha256:{hashlib.sha256(key).hexdigest()}" for key in keys]


def usable_token(kube: KubeClient, lifetime: float) -> str | None:
    """One that is there with half its life left. A killed run's joins may still be using it."""
    stored = (kube.find(f"{SECRETS}/{SECRET_NAME}") or {}).get("data") or {}
    try:
        secret, expiry = (base64.b64decode(stored[key]).decode() for key in ("token-secret", "expiration"))
        left = (parse_time(expiry) or 0) - time.time()
    except (KeyError, ValueError):
        return None
    kube.run.secrets.add(secret)
    return f"{TOKEN_ID}.{secret}" if lifetime / 2 < left <= lifetime + 60 else None


def mint_token(kube: KubeClient, lifetime: float) -> str:
    revoke_token(kube)
    secret = "".join(secrets.choice(string.ascii_lowercase + string.digits) for _unused in range(16))
    kube.run.secrets.add(secret)
    fields = {
        "description": "Joins the machines of a node pool (bluegreen.nodepool)",
        "token-id": TOKEN_ID,
        "token-secret": secret,
        "expiration": format_time(time.time() + lifetime),
        "usage-bootstrap-authentication": "true",
        "usage-bootstrap-signing": "true",
        "auth-extra-groups": _GROUP,
    }
    body: Json = {"metadata": {"name": SECRET_NAME}, "type": "bootstrap.kubernetes.io/token", "stringData": fields}
    try:
        kube.create(SECRETS, {"apiVersion": "v1", "kind": "Secret", **body})
    except ApiError as error:
        if error.status != 409 or not (token := usable_token(kube, lifetime)):
            raise
        return token
    return f"{TOKEN_ID}.{secret}"


def has_token(kube: KubeClient) -> bool:
    return kube.find(f"{SECRETS}/{SECRET_NAME}") is not None


def revoke_token(kube: KubeClient) -> None:
    if has_token(kube):
        kube.delete(f"{SECRETS}/{SECRET_NAME}")


def wait_until_signed(kube: KubeClient, token: str, deadline: Deadline) -> None:
    """A signature that is there may be an earlier token's, so it is verified as kubeadm will."""
    while True:
        data = kube.get(_CLUSTER_INFO)["data"]
        header, _sep, signature = data.get(f"jws-kubeconfig-{TOKEN_ID}", "").partition("..")
        signed = f"{header}.{_base64url(data['kubeconfig'].encode())}".encode()
        if signature == _base64url(hmac.digest(token.partition(".")[2].encode(), signed, "sha256")):
            return
        deadline.waiting("the controller manager's bootstrapsigner has not signed cluster-info for the join token")
        kube.run.sleep(0.2)


def _base64url(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).decode().rstrip("=")
