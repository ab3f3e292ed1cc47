#!/usr/bin/python
# Copyright (c) The bluegreen.nodepool contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: pool_convergence
short_description: Bring a cluster's pools to a listed state, up to the next migration
description:
  - The module behind the C(converge_pools) playbook and role, which most users want instead.
  - Creates, updates and shrinks the listed pools, and leaves all others alone.
  - Where a pool must be replaced, it names the new one, records that, and returns the migration for the role to run.
extends_documentation_fragment:
  - bluegreen.nodepool.common
  - bluegreen.nodepool.common.connection
  - bluegreen.nodepool.common.changing
  - bluegreen.nodepool.common.drain
  - bluegreen.nodepool.common.provider
  - bluegreen.nodepool.common.fleet_job
  - bluegreen.nodepool.common.shrink
  - bluegreen.nodepool.common.approved_by
options:
  pools:
    description: The pools that the cluster should have. Required. A field that is left out is not managed.
    type: list
    elements: dict
    suboptions:
      name:
        description: The pool's name. Its replacements are called C(NAME-xxxxxx), and still answer to this name.
        type: str
        required: true
      like: {description: The pool to copy when this one is created., type: str}
      machine_type: {description: Its machine type or flavor., type: str}
      size: {description: Its total number of nodes. An autoscaled pool only starts with it., type: int}
      version: {description: "Its Kubernetes version, where the provider lets one choose.", type: str}
      spec: {description: "Further fields, under the provider's own names.", type: dict, default: {}}
      revision: {description: Overrides O(revision) for this pool; empty text exempts it., type: str}
      max_age: {description: "Replace the pool once a node of it is older than this, such as V(30d).", type: str}
  revision:
    description: Any text, such as V(2027-01). A new value replaces each listed pool whose provider makes its machines.
    type: str
"""

EXAMPLES = r"""
- name: Report drift
  bluegreen.nodepool.pool_convergence:
    provider: ovh
    kubeconfig: ~/.kube/shop-eu
    pools:
      - {name: web, machine_type: b3-16, size: 3}
  check_mode: true
  diff: true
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
migrations:
  description: Options for M(bluegreen.nodepool.migration). In check mode all that are due, and else the next one.
  returned: success
  type: list
  elements: dict
host_tasks:
  description: Tasks that must run on hosts before the module is called again.
  returned: when the provider needs them
  type: dict
by_hand:
  description: What the user must do before running again.
  returned: when the provider cannot go on by itself
  type: str
"""

from ..module_utils._entry.fleet_jobs import pool_convergence
from ..module_utils._entry.module import run_module


def main() -> None:
    run_module("pool_convergence", pool_convergence)


if __name__ == "__main__":
    main()
