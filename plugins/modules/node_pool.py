#!/usr/bin/python
# Copyright (c) The bluegreen.nodepool contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: node_pool
short_description: Create, change or delete a node pool
description:
  - Brings one pool to the state asked for, and waits for its Nodes to be Ready, or gone.
  - Never removes a node that holds a pod. Where the provider picks the nodes that a shrink removes, all must be empty.
  - A field that cannot be changed in place is an error. The C(migrate_pool) playbook replaces such a pool.
  - With O(migration), V(present) is its provision phase and V(absent) its retire phase, and the result is that of
    M(bluegreen.nodepool.migration). O(name) is then green or blue, and O(like) is blue.
extends_documentation_fragment:
  - bluegreen.nodepool.common
  - bluegreen.nodepool.common.connection
  - bluegreen.nodepool.common.changing
  - bluegreen.nodepool.common.provider
  - bluegreen.nodepool.common.pool_join
options:
  name:
    description: The pool's name. Required, unless O(migration) names it.
    type: str
  state:
    description: Whether the pool should exist.
    type: str
    default: present
    choices: [present, absent]
  like:
    description: A pool to copy when this one is created. It plays no part once this one exists.
    type: str
  machine_type:
    description: The machine type or flavor.
    type: str
  size:
    description: The total number of nodes. Left as it is when not set.
    type: int
  version:
    description: The Kubernetes version, where the provider lets one choose.
    type: str
  spec:
    description: Further fields, under the provider's own names.
    type: dict
    default: {}
"""

EXAMPLES = r"""
- name: Add a copy of a pool, on larger machines
  bluegreen.nodepool.node_pool:
    provider: ovh
    name: large
    like: small
    machine_type: b3-32

- name: Delete a pool that has been drained
  bluegreen.nodepool.node_pool:
    provider: ovh
    name: small
    state: absent
"""

RETURN = r"""
pool:
  description: The pool, in the form that M(bluegreen.nodepool.node_pool_info) gives.
  returned: when O(state=present)
  type: dict
host_tasks:
  description: Tasks that must run on hosts before this module is called again. The roles do both.
  returned: when the provider needs them
  type: dict
by_hand:
  description: What the user must do before running again.
  returned: when the provider cannot go on by itself
  type: str
"""

from ..module_utils._entry.module import run_module
from ..module_utils._entry.node_pool import node_pool


def main() -> None:
    run_module("node_pool", node_pool)


if __name__ == "__main__":
    main()
