#!/usr/bin/python
# Copyright (c) The bluegreen.nodepool contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: pool_scaling
short_description: Grow a pool, or shrink it without killing a pod
description:
  - The module behind the C(scale_pool) playbook and role.
  - A shrink drains the very nodes that the provider then removes. Where it cannot be told which, the module refuses.
  - A pool that an autoscaler sizes is refused too.
extends_documentation_fragment:
  - bluegreen.nodepool.common
  - bluegreen.nodepool.common.connection
  - bluegreen.nodepool.common.changing
  - bluegreen.nodepool.common.drain
  - bluegreen.nodepool.common.provider
  - bluegreen.nodepool.common.fleet_job
  - bluegreen.nodepool.common.shrink
options:
  pool:
    description: The pool, by its own name or the one that it has in C(nodepool_pools). Required.
    type: str
  size:
    description: The total number of nodes that it should have. Required.
    type: str
"""

EXAMPLES = r"""
- name: Shrink the web pool to three nodes
  bluegreen.nodepool.pool_scaling:
    provider: gke
    gke: {project: shop, location: europe-west1-b, cluster: shop-eu}
    pool: web
    size: 3
"""

RETURN = r"""
todo:
  description: The work that is left, one phrase a step. In check mode, all of it.
  returned: success
  type: list
  elements: str
steps:
  description: That work in the form that O(planned) takes.
  returned: success
  type: list
  elements: str
kinds:
  description: Its kinds, each of which needs a canary of its own in a fleet.
  returned: success
  type: list
  elements: str
notes:
  description: What a reader of the fleet's table should know. RV(attention) and RV(plan_warnings) are of the same form.
  returned: success
  type: list
  elements: str
attention:
  description: Unfinished work that this job will not end.
  returned: success
  type: list
  elements: str
plan_warnings:
  description: The plan's warnings.
  returned: success
  type: list
  elements: str
deferred:
  description: Why that work may not start now; empty if it may.
  returned: success
  type: str
cluster_id:
  description: The same for all inventory hosts that reach this cluster.
  returned: success
  type: str
host_tasks:
  description: Tasks that must run on hosts before the module is called again.
  returned: when the provider needs them
  type: dict
by_hand:
  description: What the user must do before running again.
  returned: when the provider cannot go on by itself
  type: str
"""

from ..module_utils._entry.fleet_jobs import pool_scaling
from ..module_utils._entry.module import run_module


def main() -> None:
    run_module("pool_scaling", pool_scaling)


if __name__ == "__main__":
    main()
