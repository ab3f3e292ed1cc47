"""The resources of Google Distributed Cloud. Google publishes their fields but not their schemas."""

GROUP = "baremetal.cluster.gke.io"
API_VERSION = f"{GROUP}/v1"
KINDS = {
    "Cluster": (API_VERSION, "clusters"),
    "NodePool": (API_VERSION, "nodepools"),
    "BareMetalMachine": (API_VERSION, "baremetalmachines"),
    "Machine": ("cluster.x-k8s.io/v1alpha3", "machines"),
    "NetworkGatewayGroup": ("networking.gke.io/v1", "networkgatewaygroups"),
    "BGPLoadBalancer": ("networking.gke.io/v1", "bgploadbalancers"),
    "BGPPeer": ("networking.gke.io/v1", "bgppeers"),
    "NetworkAttachmentDefinition": ("k8s.cni.cncf.io/v1", "network-attachment-definitions"),
    "ClusterCIDRConfig": (f"{GROUP}/v1alpha1", "clustercidrconfigs"),
}
EXTRA_KINDS = list(KINDS)[4:8]
ANYTHING = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
STRING, INTEGER = {"type": "string"}, {"type": "integer"}


def _object(**properties):
    return {"type": "object", "properties": properties}


def _unchanged(schema):
    return schema | {"x-kubernetes-validations": [{"rule": "self == oldSelf", "message": "Fields should be immutable"}]}


POOL = _object(
    clusterName=_unchanged(STRING),
    nodes={"type": "array", "items": _object(address=STRING | {"format": "ipv4"}, k8sIP=STRING)},
    labels={"type": "object", "additionalProperties": STRING},
    taints={"type": "array", "items": _object(key=STRING, value=STRING, effect=STRING)},
    kubeletConfig=_object(registryBurst=INTEGER, registryPullQPS=INTEGER, serializeImagePulls={"type": "boolean"}),
    upgradeStrategy=_object(parallelUpgrade=_object(concurrentNodes=INTEGER, minimumAvailableNodes=INTEGER)),
) | {
    "required": ["clusterName"],
    "x-kubernetes-validations": [
        {
            "rule": "self.?upgradeStrategy.?parallelUpgrade.?concurrentNodes.orValue(1) in [0, 1] || "
            "self.upgradeStrategy.parallelUpgrade.concurrentNodes * 2 <= self.nodes.size()",
            "message": "concurrentNodes must not exceed half the pool",
        }
    ],
}


def definition(kind):
    api_version, plural = KINDS[kind]
    group, version = api_version.split("/")
    schema = _object(spec=POOL if kind == "NodePool" else ANYTHING, status=ANYTHING)
    served = {"name": version, "served": True, "storage": True, "subresources": {"status": {}}}
    metadata = {"name": f"{plural}.{group}", "annotations": {"api-approved.kubernetes.io": "unapproved"}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": metadata,
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [served | {"schema": {"openAPIV3Schema": schema}}],
        },
    }
