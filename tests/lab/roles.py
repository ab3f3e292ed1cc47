"""The roles that the collection ships."""

import yaml

from lab.runs import ROOT


def grant(lab, user, *cluster_roles):
    """Bind the shipped roles, and return the user's kubeconfig."""
    lab.apply(*yaml.safe_load_all((ROOT / "rbac/nodepool.yml").read_text()))
    for kind, role in [("Role", "bluegreen-nodepool"), *(("ClusterRole", name) for name in cluster_roles)]:
        binding = {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": f"{kind}Binding"}
        binding["metadata"] = {"name": f"{user}-{role}"} | ({"namespace": "kube-system"} if kind == "Role" else {})
        lab.apply(binding | {"roleRef": {"kind": kind, "name": role}, "subjects": [{"kind": "User", "name": user}]})
    return str(lab.write_kubeconfig(user))
