"""One cluster's objects in its admin cluster, and the way to its Nodes."""

from __future__ import annotations

import base64
import binascii

from ..._errors import InputError, NodePoolError
from ..._kube.client import ApiError, KubeClient, segment
from ..._kube.connection import connection_from, read_kubeconfig
from ..._kube.objects import KubeObject
from ..._values import Json, suggestion
from ..base import ProviderContext

GROUP = "baremetal.cluster.gke.io"
API_VERSION = f"{GROUP}/v1"
EXTRA_KINDS = {
    "NetworkGatewayGroup": ("networking.gke.io/v1", "networkgatewaygroups"),
    "BGPLoadBalancer": ("networking.gke.io/v1", "bgploadbalancers"),
    "BGPPeer": ("networking.gke.io/v1", "bgppeers"),
    "NetworkAttachmentDefinition": ("k8s.cni.cncf.io/v1", "network-attachment-definitions"),
}
KINDS = {
    "Cluster": (API_VERSION, "clusters"),
    "NodePool": (API_VERSION, "nodepools"),
    "BareMetalMachine": (API_VERSION, "baremetalmachines"),
    **EXTRA_KINDS,
}
EMBEDDED_POOLS = {"controlPlane": "control-plane", "loadBalancer": "load-balancer"}
_INLINE_USER_KEYS = {"client-certificate-data", "client-key-data", "token"}


def embedded_machines(cluster_spec: Json, section: str) -> list[Json]:
    return ((cluster_spec.get(section) or {}).get("nodePoolSpec") or {}).get("nodes") or []


class Site:
    def __init__(self, context: ProviderContext) -> None:
        self.context = context
        settings = context.settings
        self.is_self_managed = not (settings.get("admin_kubeconfig") or settings.get("admin_context"))
        options = {"kubeconfig": settings.get("admin_kubeconfig"), "context": settings.get("admin_context")}
        connection = None if self.is_self_managed else connection_from(options, context.run.secrets, context.temp_dir)
        self.admin = context.connect(connection)
        cluster = self._find_cluster(settings.get("cluster"), settings.get("namespace"))
        self.name, self.namespace = cluster.name, cluster.namespace
        self.embedded_pool_names = (self.name, f"{self.name}-lb")
        self._embedded = {item["address"] for key in EMBEDDED_POOLS for item in embedded_machines(cluster.spec, key)}
        if self.is_self_managed:
            self.kube = self.admin
        elif context.cluster_is_named:
            self.kube = context.connect(None)
        else:
            self.kube = self._connect_by_secret() if cluster.spec.get("type", "user") == "user" else self.admin

    def path(self, kind: str, name: str | None = None) -> str:
        api_version, plural = KINDS[kind]
        return f"/apis/{api_version}/namespaces/{self.namespace}/{plural}" + (f"/{segment(name)}" if name else "")

    def find(self, kind: str, name: str) -> KubeObject | None:
        raw = self.admin.find(self.path(kind, name))
        return KubeObject(raw) if raw else None

    def cluster(self) -> KubeObject:
        if cluster := self.find("Cluster", self.name):
            return cluster
        raise NodePoolError(f"Cluster {self.name} has gone from namespace {self.namespace}. Find out who deleted it.")

    def all_pools(self) -> list[KubeObject]:
        pools = map(KubeObject, self.admin.items(self.path("NodePool")))
        return [pool for pool in pools if pool.spec.get("clusterName") == self.name]

    def worker_pools(self) -> dict[str, KubeObject]:
        """The other two mirror the Cluster, and are never to be edited."""
        return {pool.name: pool for pool in self.all_pools() if not self.is_embedded(pool)}

    def is_embedded(self, pool: KubeObject) -> bool:
        machines = pool.spec.get("nodes") or ()
        return pool.name in self.embedded_pool_names or any(item["address"] in self._embedded for item in machines)

    def manifest(self, kind: str, name: str, spec: Json) -> Json:
        metadata = {"name": name, "namespace": self.namespace}
        return {"apiVersion": KINDS[kind][0], "kind": kind, "metadata": metadata, "spec": spec}

    def force_removal(self, address: str) -> None:
        """Tell the admin cluster not to wait for a machine that has been dropped from its pool."""
        version = self.admin.get("/apis/cluster.x-k8s.io")["preferredVersion"]["groupVersion"]
        path = f"/apis/{version}/namespaces/{self.namespace}/machines/{segment(address)}"
        annotation = f"{GROUP}/force-remove"
        if (machine := self.admin.find(path)) and annotation not in KubeObject(machine).annotations:
            try:
                self.admin.patch(path, {"metadata": {"annotations": {annotation: "true"}}})
            except ApiError as error:
                if error.status != 404:
                    raise

    def _find_cluster(self, name: str | None, namespace: str | None) -> KubeObject:
        scope = f"/namespaces/{segment(namespace)}" if namespace else ""
        try:
            clusters = [KubeObject(raw) for raw in self.admin.items(f"/apis/{API_VERSION}{scope}/clusters")]
        except ApiError as error:
            if error.status != 404:
                raise
            raise InputError(
                f"The cluster at {self.admin.server} has no Cluster resource ({GROUP}), so it is not an admin, hybrid "
                "or standalone cluster of Google Distributed Cloud. Set admin_kubeconfig to its admin cluster's."
            ) from None
        matching = [cluster for cluster in clusters if name in (None, cluster.name)]
        if len(matching) == 1:
            return matching[0]
        problem = "Several clusters match." if matching else f"There is no cluster {name or 'at all'}."
        hint = suggestion(name, [cluster.name for cluster in clusters]) if name and not matching else ""
        raise InputError(
            f"{problem}{hint} Set the provider's cluster and namespace to one that {self.admin.server} manages: "
            f"{', '.join(cluster.key for cluster in clusters) or '(it has none there)'}."
        )

    def _connect_by_secret(self) -> KubeClient:
        name, run = f"{self.name}-kubeconfig", self.context.run
        secret = self.admin.find(f"/api/v1/namespaces/{self.namespace}/secrets/{name}") or {}
        remedy = "Give the user cluster's own kubeconfig as well."
        try:
            text = base64.b64decode(secret["data"]["value"]).decode()
        except (KeyError, binascii.Error, UnicodeDecodeError):
            text = ""
        if "\n" not in text.strip() and not text.lstrip().startswith("{"):
            raise InputError(f"The Secret {self.namespace}/{name} is missing or holds no kubeconfig. {remedy}")
        config = read_kubeconfig(text, run.secrets)
        # Whoever can edit that Secret must not get to run a command, or read a file, on the controller.
        if any(entry["user"].keys() - _INLINE_USER_KEYS for entry in config["users"]):
            raise InputError(f"The kubeconfig in Secret {self.namespace}/{name} names a command or a file. {remedy}")
        connection = connection_from({"kubeconfig": config}, run.secrets, self.context.temp_dir)
        connection.origin = f"the Secret {self.namespace}/{name}"
        return self.context.connect(connection)
