#!/usr/bin/python
# Copyright (c) The bluegreen.nodepool contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: drain_plan_info
short_description: Say what draining some nodes would do, and what would stop it
description:
  - The plan that gates M(bluegreen.nodepool.node_drain), by itself. It only reads, and works on any cluster.
  - Finds budgets that cannot open, pods that cannot move without loss or a gap, workloads with nowhere to go, and
    missing permissions.
  - A blocked plan is an answer and not a failure, so test RV(blocked).
extends_documentation_fragment:
  - bluegreen.nodepool.common
  - bluegreen.nodepool.common.connection
  - bluegreen.nodepool.common.consent
  - bluegreen.nodepool.common.namespace
  - bluegreen.nodepool.common.drain
  - bluegreen.nodepool.common.nodes
  - bluegreen.nodepool.common.can_grow
options:
  check_permissions:
    description: Whether to ask if this user may carry out the drain. Turn it off to plan with read-only credentials.
    type: bool
    default: true
"""

EXAMPLES = r"""
- name: Could the old pool be drained now?
  bluegreen.nodepool.drain_plan_info:
    selector: nodepool=small
  register: plan
  failed_when: plan.blocked | default(true)
"""

RETURN = r"""
blocked:
  description: Whether a drain would refuse to start.
  returned: success
  type: bool
findings:
  description: What is wrong or doubtful.
  returned: success
  type: list
  elements: dict
  contains:
    verdict: {description: V(blocked) or V(warning)., type: str}
    code: {description: "Its kind, as docs/findings.md lists them.", type: str}
    subject: {description: The object., type: str, sample: Deployment shop/web}
    cause: {description: What is wrong., type: str}
    remedy: {description: What to do., type: str}
    consent: {description: "The entry of O(allow) that lets it through, if any.", type: str}
    command: {description: "A command that mends it, if any.", type: str}
allow:
  description: The value of O(allow) that lets through every blocker that has a consent. Empty if none has.
  returned: success
  type: list
  elements: str
workloads:
  description: Each workload with pods to move.
  returned: success
  type: list
  elements: dict
  contains:
    kind: {description: Its kind., type: str}
    namespace: {description: Its namespace., type: str}
    name: {description: Its name., type: str}
    pods: {description: How many of its pods move., type: int}
    how:
      description: V(successor first), V(one at a time), V(rollout restart), V(waits), V(not replaced) or V(gap).
      type: str
    why: {description: "Why it gets no successor first, if so.", type: str}
    fit: {description: "V(fits), V(no) or V(unknown); null when no pod replaces its pods.", type: str}
usage:
  description: The requested share of the remaining nodes' C(cpu) and C(memory) afterwards, from 0 to 1.
  returned: success
  type: dict
estimate:
  description: About how long the drain will take, from the start-up times that its pods record.
  returned: success
  type: dict
  contains:
    drain_seconds: {description: Its length; null if no pod has a record of its start., type: int}
    pace_setter: {description: The workload that takes the most of it., type: str, sample: Deployment shop/web}
    limit: {description: "The option or budget that keeps that workload waiting for others, if any.", type: str}
    gap_seconds: {description: "For each workload with a gap, its length; null if unknown.", type: dict}
    unknown: {description: "For each workload that may take longer, why.", type: dict}
nodes:
  description: The names of the nodes.
  returned: success
  type: list
  elements: str
lines:
  description: The plan as it is printed.
  returned: success
  type: list
  elements: str
"""

from ..module_utils._entry.drain_plan_info import drain_plan_info
from ..module_utils._entry.module import run_module


def main() -> None:
    run_module("drain_plan_info", drain_plan_info)


if __name__ == "__main__":
    main()
