#!/usr/bin/python
# Copyright (c) The bluegreen.nodepool contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: node_maintenance
short_description: Drain the next batch of nodes for maintenance, or take a node back
description:
  - The module behind the C(maintain_nodes) playbook and role, which most users want instead.
  - It holds the cluster's lock from the first drain until no batch is open, through the user's tasks and reboots.
  - Without O(pool), O(nodes) or O(selector), it visits every node but the control plane's. O(provider) is needed only
    with O(pool).
extends_documentation_fragment:
  - bluegreen.nodepool.common
  - bluegreen.nodepool.common.connection
  - bluegreen.nodepool.common.changing
  - bluegreen.nodepool.common.drain
  - bluegreen.nodepool.common.provider
  - bluegreen.nodepool.common.fleet_job
  - bluegreen.nodepool.common.nodes
options:
  revision:
    description: Any text, such as V(2027-01). Each node is visited once for each value. Required.
    type: str
  tasks:
    description:
      - The task file that the role runs on each machine, or V(patch_and_reboot). Required.
      - A relative path counts from the inventory, the playbook or the working directory.
    type: str
  pool:
    description: Only this pool's nodes.
    type: str
  nodes:
    description: Only these nodes.
    type: list
    elements: str
  selector:
    description: Only the nodes that match this label selector, as text or as a map.
    type: raw
  nodes_at_once:
    description: The most nodes in a batch, as a number or a share such as V(25%). Zones and spare room may allow fewer.
    type: str
    default: "1"
  phase:
    description:
      - V(drain) waits for the workloads to recover from the last batch, and drains the next. V(finish) only waits.
      - V(return) waits for the node O(name) to be Ready, and uncordons it.
    type: str
    default: drain
    choices: [drain, return, finish]
  name:
    description: The node to return.
    type: str
  boot_id:
    description: The boot id that its machine has after the tasks, which its kubelet must report.
    type: str
"""

EXAMPLES = r"""
- name: Say which nodes are due, and what would block their drain
  bluegreen.nodepool.node_maintenance:
    kubeconfig: ~/.kube/shop-eu
    revision: 2027-01
    tasks: patch_and_reboot
  check_mode: true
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
machines:
  description: The drained nodes that await the tasks, each with C(name), C(host), C(addresses), C(zone) and C(boot_id).
  returned: unless O(phase=return)
  type: list
  elements: dict
planned_machines:
  description: All nodes that are due, in the same form.
  returned: in check mode
  type: list
  elements: dict
tasks_file:
  description: The file that O(tasks) names.
  returned: with RV(machines)
  type: str
"""

from ..module_utils._entry.fleet_jobs import node_maintenance
from ..module_utils._entry.module import run_module


def main() -> None:
    run_module("node_maintenance", node_maintenance)


if __name__ == "__main__":
    main()
