#!/usr/bin/python
# Copyright (c) The bluegreen.nodepool contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: migration
short_description: Run one phase of a node pool's blue-green migration
description:
  - The module behind the roles. Most users want the C(migrate_pool) playbook or role, which calls it once a phase.
  - Each call starts from the record in the cluster, holds the cluster's lock, and holds or rolls back if it fails.
extends_documentation_fragment:
  - bluegreen.nodepool.common
  - bluegreen.nodepool.common.changing
  - bluegreen.nodepool.common.consent
  - bluegreen.nodepool.connection
  - bluegreen.nodepool.drain
  - bluegreen.nodepool.provider
  - bluegreen.nodepool.gke
  - bluegreen.nodepool.kops
  - bluegreen.nodepool.magnum
  - bluegreen.nodepool.ovh
  - bluegreen.nodepool.gdc
  - bluegreen.nodepool.kubeadm
options:
  phase:
    description:
      - V(plan) writes nothing, and says where to start. V(provision), V(drain), V(soak) and V(retire) go forward.
      - V(hold) makes a stopped migration safe, and V(rollback) undoes it.
      - V(lock) takes the lock before a first hook, and V(release) gives it up after a last one.
    type: str
    default: plan
    choices: [plan, provision, drain, soak, retire, hold, rollback, lock, release]
  reason:
    description: Instead of running the phase, fail for this reason and apply O(on_failure). For a hook that failed.
    type: str
  blue:
    description: The pool to replace. Required, except to hold or roll back the only unfinished migration.
    type: str
  green:
    description: The name of the new pool. Required when O(blue) is.
    type: str
  machine_type:
    description: Green's machine type. By default blue's.
    type: str
  size:
    description:
      - Green's total number of nodes. By default the number that blue has now.
      - V(auto) takes the fewest that hold blue's pods and leave O(headroom) free.
    type: str
  headroom:
    description: With O(size=auto), the share of green's CPU and memory that stays unrequested, from 0 to 90%.
    type: str
    default: 20%
  version:
    description: Green's Kubernetes version, where the provider lets one choose. By default blue's.
    type: str
  green_spec:
    description: Further differences from blue, under the provider's own field names.
    type: dict
    default: {}
  manage_pools:
    description:
      - Set it to V(false) when Terraform or the like owns the pools.
      - Green must then exist, no pool is written, and the run ends with blue empty and cordoned.
    type: bool
    default: true
  repin:
    description:
      - In the drain phase, edit workloads that select blue by name to run on both pools. A rollback undoes that.
      - Objects that Argo CD, Flux or an operator owns are never edited.
    type: bool
    default: false
  report_dir:
    description: A directory for this cluster's report, as JSON and as one HTML page. It is written in check mode too.
    type: path
  canary:
    description: Start successors for a few stateless pods on green before blue is cordoned.
    type: bool
    default: true
  soak:
    description:
      - How long blue stays, empty, while health is watched. By default 10m, or what an earlier run recorded.
      - A variable shortens a recorded soak only if it is given with C(-e).
    type: str
  stop_after:
    description: The last phase to run, of V(plan), V(provision), V(drain), V(soak) and V(retire).
    type: str
    default: retire
  on_failure:
    description:
      - V(hold) re-attaches pods, makes blue schedulable and able to grow, and keeps both pools.
      - V(rollback) also moves the workloads back and deletes green.
    type: str
    default: hold
  health_grace:
    description: How long a workload may be short of pods, or a node of green unwell, before the run fails.
    type: str
    default: 5m
  health_ignore:
    description: Workloads (C(namespace/name)) and nodes whose health is not judged, with globs.
    type: list
    elements: str
    default: []
  gates:
    description: Checks of your own, read through drain and soak. Blue is retired only while all pass.
    type: list
    elements: dict
    default: []
    suboptions:
      name: {description: Its name in messages., type: str, required: true}
      url: {description: "The page to get; with O(gates[].query), the Prometheus server.", type: str, required: true}
      status: {description: The HTTP statuses that pass., type: list, elements: int, default: [200]}
      contains: {description: Text that the page must hold., type: str}
      query: {description: A PromQL query. One with no data never passes., type: str}
      min: {description: The least value that any series of the query may have., type: float}
      max: {description: The greatest value that any series of the query may have., type: float}
      headers: {description: Headers to send. Credentials among them are never shown., type: dict}
      validate_certs: {description: Whether to verify the server's certificate., type: bool, default: true}
      ca_cert: {description: A CA certificate's file., type: path}
      interval: {description: The time between two readings., type: str, default: 10s}
      grace: {description: How long it may fail before the run does., type: str, default: 1m}
  hooks:
    description: The task files that the roles run, under C(before_PHASE) and C(after_PHASE).
    type: dict
    default: {}
"""

EXAMPLES = r"""
- name: Plan the migration that the host's nodepool_* variables describe
  bluegreen.nodepool.migration:
    phase: plan
    use_variables: true
"""

RETURN = r"""
next:
  description: The phase to call next, or null when this run is over.
  returned: success
  type: str
locked:
  description: Whether the run still holds the lock.
  returned: success
  type: bool
finished_before:
  description: The migration was over before this run began.
  returned: when that is so
  type: bool
plan:
  description: The plan, as M(bluegreen.nodepool.drain_plan_info) returns it, with the C(difference) of the two pools.
  returned: when one was made
  type: dict
report:
  description: The paths of the report, under C(json) and C(html).
  returned: when one was written
  type: dict
summary:
  description: What has moved, the nodes deleted, and the seconds that each phase took.
  returned: after a forward phase
  type: dict
host_tasks:
  description: Tasks that must run on hosts before the same phase is called again.
  returned: when the provider needs them
  type: dict
by_hand:
  description: What the user must do before running again.
  returned: when the provider cannot go on by itself
  type: str
"""

from ..module_utils import _fast_start  # noqa: F401
from ..module_utils._migration.engine import run_phase
from ..module_utils._module import Module, run_module
from ..module_utils._options.modules import MIGRATION


def main() -> None:
    run_module(Module(MIGRATION, supports_check_mode=True), run_phase)


if __name__ == "__main__":
    main()
