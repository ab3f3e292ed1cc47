#!/usr/bin/python
# Copyright (c) The bluegreen.nodepool contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: gdc_cluster
short_description: Update a cluster of Google Distributed Cloud on bare metal
description:
  - Changes the Cluster and its networking resources, through the API or the cluster file and C(bmctl update cluster),
    and waits until the cluster has reconciled. What is not named stays as it is.
  - A change of an immutable field, a change that could cost etcd its quorum, and the removal of a node that holds pods
    are refused before anything is written.
  - Worker pools are changed with M(bluegreen.nodepool.node_pool).
extends_documentation_fragment:
  - bluegreen.nodepool.common
  - bluegreen.nodepool.common.connection
  - bluegreen.nodepool.common.changing
  - bluegreen.nodepool.common.gdc
options:
  control_plane:
    description: The control-plane pool. One machine comes or goes at a time.
    type: dict
    suboptions: &pool
      nodes:
        description: All its machines, as addresses, inventory hosts or inventory groups.
        type: list
        elements: str
      kubelet_config:
        description:
          - Fields of C(kubeletConfig), such as C(registryBurst), C(registryPullQPS) and C(serializeImagePulls). Null
            removes a field, and an empty map all of them.
          - Before release 1.16, the preview annotation is added too.
        type: dict
  load_balancer:
    description: The load-balancer pool, if the cluster was created with one.
    type: dict
    suboptions: *pool
  address_pools:
    description:
      - Entries of C(loadBalancer.addressPools), each with a C(name). A new one needs C(addresses).
      - Of one that exists, only C(avoidBuggyIPs) and C(manualAssign) can change, from release 1.16 on.
    type: list
    elements: dict
  service_cidr:
    description: The IPv4 service network. It can only grow.
    type: str
  annotations:
    description: Annotations of the Cluster, such as those that turn on a preview feature. Null removes one.
    type: dict
  prevent_deletion:
    description: Whether the annotation C(baremetal.cluster.gke.io/prevent-deletion) guards the cluster.
    type: bool
  bypass_preflight_check:
    description: Whether the cluster's internal preflight checks are ignored.
    type: bool
  login_user:
    description: The user that the admin cluster logs in to machines as.
    type: str
  documents:
    description:
      - Objects of kind C(NetworkGatewayGroup), C(BGPLoadBalancer), C(BGPPeer) or C(NetworkAttachmentDefinition), each
        laid over the one of its name. With C(state) set to V(absent) beside its C(kind), it is removed.
    type: list
    elements: dict
  spec:
    description: Further fields of the Cluster's C(spec), laid over it. Null removes one.
    type: dict
"""

EXAMPLES = r"""
- name: Add addresses for Services, and guard the cluster
  bluegreen.nodepool.gdc_cluster:
    gdc:
      cluster: shop
      admin_kubeconfig: ~/bmctl-workspace/admin/admin-kubeconfig
      config_file: ~/bmctl-workspace/shop/shop.yaml
    address_pools:
      - name: pool2
        addresses: [192.168.1.224/28]
    prevent_deletion: true
    annotations:
      baremetal.cluster.gke.io/maintenance-mode-deadline-seconds: "3600"

- name: Add a BGP peer
  bluegreen.nodepool.gdc_cluster:
    use_variables: true
    documents:
      - kind: BGPPeer
        metadata: {name: bgppeer1}
        spec: {localASN: 65001, peerASN: 65002, peerIP: 10.0.3.254, sessions: 2}
"""

RETURN = r""" # """

from ..module_utils._entry.metal import gdc_cluster
from ..module_utils._entry.module import run_module


def main() -> None:
    run_module("gdc_cluster", gdc_cluster)


if __name__ == "__main__":
    main()
