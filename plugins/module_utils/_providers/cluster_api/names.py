"""Cluster API's well-known labels and annotations, and ours."""

from __future__ import annotations

GROUP = "cluster.x-k8s.io"
VERSIONS = ("v1beta2", "v1beta1")

CLUSTER_NAME = f"{GROUP}/cluster-name"
CLUSTER_NAMESPACE = f"{GROUP}/cluster-namespace"
DEPLOYMENT_NAME = f"{GROUP}/deployment-name"
ENTRY_NAME = f"topology.{GROUP}/deployment-name"
OWNER_KIND = f"{GROUP}/owner-kind"
OWNER_NAME = f"{GROUP}/owner-name"
PAUSED = f"{GROUP}/paused"
DELETE_MACHINE = f"{GROUP}/delete-machine"
MIN_SIZE = f"{GROUP}/cluster-api-autoscaler-node-group-min-size"
MAX_SIZE = f"{GROUP}/cluster-api-autoscaler-node-group-max-size"
CAPACITY = "capacity.cluster-autoscaler.kubernetes.io/"
KUBEADM_TEMPLATE = "KubeadmConfigTemplate"

OUR_MARK = "bluegreen.nodepool"
"""The value of a DELETE_MACHINE that we wrote."""
MADE_FOR = "nodepool.bluegreen/made-for"
"""On a template that we made: its pool."""
