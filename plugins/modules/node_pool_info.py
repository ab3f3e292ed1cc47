#!/usr/bin/python
# Copyright (c) The bluegreen.nodepool contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: node_pool_info
short_description: List node pools and their nodes
description:
  - Gives a cluster's pools in one form for every provider.
extends_documentation_fragment:
  - bluegreen.nodepool.common
  - bluegreen.nodepool.common.connection
  - bluegreen.nodepool.common.provider
options:
  name:
    description: Only this pool. The list is empty if it does not exist.
    type: str
"""

EXAMPLES = r"""
- name: List the pools
  bluegreen.nodepool.node_pool_info:
    provider: ovh
    kubeconfig: ~/.kube/shop-eu
  register: cluster
"""

RETURN = r"""
pools:
  description: The pools, by name.
  returned: success
  type: list
  elements: dict
  contains:
    name: {description: Its name., type: str}
    id: {description: What tells it from an earlier pool of that name., type: str}
    machine_type: {description: Its machine type or flavor., type: str}
    version: {description: Its Kubernetes version., type: str}
    size: {description: The total number of nodes asked for., type: int}
    ready: {description: The number of Ready nodes., type: int}
    autoscaling: {description: Whether an autoscaler sets its size., type: bool}
    min_size: {description: The autoscaler's least total., type: int}
    max_size: {description: The autoscaler's greatest total., type: int}
    deleting: {description: Whether it is being deleted., type: bool}
    nodes:
      description: Each node's C(name), C(ready), C(cordoned), C(zone) and C(version).
      type: list
      elements: dict
    spec: {description: "All of it, under the provider's own names.", type: dict}
"""

from ..module_utils._entry.cluster_info import node_pool_info
from ..module_utils._entry.module import run_module


def main() -> None:
    run_module("node_pool_info", node_pool_info)


if __name__ == "__main__":
    main()
