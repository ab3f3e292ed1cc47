#!/usr/bin/python
# Copyright (c) The bluegreen.nodepool contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: migration
short_description: Run one phase of a node pool's blue-green migration
description:
  - Most users want the C(migrate_pool) playbook or role. That calls this module to plan and soak, and
    M(bluegreen.nodepool.node_pool) and M(bluegreen.nodepool.node_drain), joined to the migration, for the rest.
  - Each call starts from the record in the cluster, holds the cluster's lock, and holds or rolls back if it fails.
extends_documentation_fragment:
  - bluegreen.nodepool.common
  - bluegreen.nodepool.common.connection
  - bluegreen.nodepool.common.changing
  - bluegreen.nodepool.common.drain
  - bluegreen.nodepool.common.provider
  - bluegreen.nodepool.common.migration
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
outcome:
  description: V(planned), V(blocked), V(paused), V(held), V(rolled_back), V(finished), V(unchanged) or V(invalid).
  returned: always
  type: str
brief:
  description: One sentence in place of the message, since the progress lines have shown the blockers.
  returned: with a blocked plan
  type: str
terms:
  description: The pools, sizes, consents and soak that the plan is for, as O(approved_plan) takes them.
  returned: with a plan
  type: dict
fails_on:
  description: Those of O(fail_on) that this call has met.
  returned: success
  type: list
  elements: str
locked:
  description: Whether the run still holds the lock.
  returned: success
  type: bool
batches:
  description: The rounds of provision, drain, soak and retire that are left, with the current one.
  returned: after a forward phase
  type: int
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

from ..module_utils._entry.migration import migration
from ..module_utils._entry.module import run_module


def main() -> None:
    run_module("migration", migration)


if __name__ == "__main__":
    main()
