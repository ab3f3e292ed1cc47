#!/usr/bin/python
# Copyright (c) The bluegreen.nodepool contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: cluster_info
short_description: Sum up a cluster's pools, versions and unfinished work
description:
  - One row of the C(fleet_status) playbook. Without O(provider), pools are left out.
extends_documentation_fragment:
  - bluegreen.nodepool.common
  - bluegreen.nodepool.common.connection
  - bluegreen.nodepool.common.provider
  - bluegreen.nodepool.common.namespace
"""

EXAMPLES = r"""
- name: Look at a cluster
  bluegreen.nodepool.cluster_info:
    provider: ovh
    kubeconfig: ~/.kube/shop-eu
  register: cluster
"""

RETURN = r"""
provider:
  description: The provider, or null.
  returned: success
  type: str
cluster_id:
  description: The same for all inventory hosts that reach this cluster.
  returned: success
  type: str
version:
  description: The control plane's version.
  returned: success
  type: str
nodes:
  description: The number of nodes.
  returned: success
  type: int
node_versions:
  description: The kubelets' versions.
  returned: success
  type: list
  elements: str
skew:
  description: The minor versions by which the oldest kubelet lags; negative if one is ahead.
  returned: success
  type: int
pools:
  description: As M(bluegreen.nodepool.node_pool_info) has them, less nodes and spec, plus C(listed_as) and C(revision).
  returned: success
  type: list
  elements: dict
unfinished:
  description: Migrations, shrinks and maintenance that have begun and not ended.
  returned: success
  type: list
  elements: str
migrations:
  description: The summary of each unfinished migration, with its C(soak_until) and C(awaits_approval).
  returned: success
  type: list
  elements: dict
emptied:
  description: Pools that a finished migration has left empty, for their owner to remove.
  returned: success
  type: list
  elements: str
maintenance:
  description: How many nodes have which revision of maintenance; empty if there has been none.
  returned: success
  type: dict
running:
  description: The run that holds the cluster's lock, or null.
  returned: success
  type: str
detached_pods:
  description: Pods that a drain has taken from their ReplicaSet.
  returned: success
  type: list
  elements: str
not_ready:
  description: Nodes that are not Ready.
  returned: success
  type: list
  elements: str
our_cordons:
  description: Nodes that this collection has closed to pods.
  returned: success
  type: list
  elements: str
other_cordons:
  description: Nodes that someone else has cordoned.
  returned: success
  type: list
  elements: str
attention:
  description: What of all this needs a look, in words.
  returned: success
  type: list
  elements: str
"""

from ..module_utils._entry.cluster_info import cluster_info
from ..module_utils._entry.module import run_module


def main() -> None:
    run_module("cluster_info", cluster_info)


if __name__ == "__main__":
    main()
