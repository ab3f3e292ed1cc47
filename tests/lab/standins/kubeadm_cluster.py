"""What `kubeadm init` leaves in a cluster for machines to join it."""

import base64

import yaml

NODE_TOKENS = "system:bootstrappers:kubeadm:default-node-token"
RBAC = "rbac.authorization.k8s.io"
CLUSTER_ROLES = {
    "system:node-bootstrapper": NODE_TOKENS,
    "system:certificates.k8s.io:certificatesigningrequests:nodeclient": NODE_TOKENS,
    "system:certificates.k8s.io:certificatesigningrequests:selfnodeclient": "system:nodes",
    "kubeadm:get-nodes": NODE_TOKENS,
}


def prepare(lab, kubelet_settings):
    plane = lab.control_plane
    authority = base64.b64encode(plane.authority.cert_file.read_bytes()).decode()
    cluster = {"name": "", "cluster": {"server": plane.url, "certificate-authority-data": authority}}
    configuration = {
        "apiVersion": "kubeadm.k8s.io/v1beta4",
        "kind": "ClusterConfiguration",
        "kubernetesVersion": lab.api.request("GET", "/version")["gitVersion"],
    }
    readers = [NODE_TOKENS, "system:nodes"]
    for namespace, name, key, content, groups in [
        (
            "kube-public",
            "cluster-info",
            "kubeconfig",
            {"apiVersion": "v1", "kind": "Config", "clusters": [cluster]},
            [],
        ),
        ("kube-system", "kubeadm-config", "ClusterConfiguration", configuration, readers),
        ("kube-system", "kubelet-config", "kubelet", kubelet_settings, readers),
    ]:
        metadata = {"name": name, "namespace": namespace}
        data = {key: yaml.safe_dump(content)}
        lab.api.create({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data})
        lab.api.create(_role("Role", metadata, "configmaps", resourceNames=[name]))
        lab.api.create(_binding("Role", metadata, name, groups or ["system:unauthenticated"]))
    lab.api.create(_role("ClusterRole", {"name": "kubeadm:get-nodes"}, "nodes"))
    for number, (role, group) in enumerate(CLUSTER_ROLES.items()):
        lab.api.create(_binding("ClusterRole", {"name": f"kubeadm:{number}"}, role, [group]))


def _role(kind, metadata, resource, **more):
    rule = {"apiGroups": [""], "resources": [resource], "verbs": ["get"], **more}
    return {"apiVersion": f"{RBAC}/v1", "kind": kind, "metadata": metadata, "rules": [rule]}


def _binding(kind, metadata, role, groups):
    return {
        "apiVersion": f"{RBAC}/v1",
        "kind": f"{kind}Binding",
        "metadata": metadata,
        "roleRef": {"apiGroup": RBAC, "kind": kind, "name": role},
        "subjects": [{"apiGroup": RBAC, "kind": "Group", "name": group} for group in groups],
    }
