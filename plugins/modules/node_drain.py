#!/usr/bin/python
# Copyright (c) The bluegreen.nodepool contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: node_drain
short_description: Empty nodes without taking a workload down
description:
  - Plans first, and changes nothing if the drain could not finish.
  - Then cordons all the nodes and moves all workloads in parallel. A Deployment's pod leaves only when its successor
    is available; other workloads move within their budget, or one pod at a time.
  - Ends when the pods and their volume attachments are gone and the replacements serve. A timeout is a failure that
    names each pod and what holds it.
  - Works on any cluster, and needs no provider.
  - GKE Autopilot never lifts a cordon, so there it refuses to cordon without the consent V(irreversible_cordon).
  - With O(migration) it is that one's drain phase, empties blue, and returns what M(bluegreen.nodepool.migration) does.
extends_documentation_fragment:
  - bluegreen.nodepool.common
  - bluegreen.nodepool.common.connection
  - bluegreen.nodepool.common.changing
  - bluegreen.nodepool.common.drain
  - bluegreen.nodepool.common.nodes
  - bluegreen.nodepool.common.can_grow
  - bluegreen.nodepool.common.drain_join
options:
  state:
    description:
      - V(drained) empties the nodes and leaves them cordoned, and out of external load balancers.
      - V(cordoned) only cordons them.
      - V(schedulable) undoes what either did, also after an interruption.
    type: str
    default: drained
    choices: [drained, cordoned, schedulable]
  lift_foreign_cordons:
    description: With O(state=schedulable), also lift a cordon that this collection did not set.
    type: bool
    default: false
"""

EXAMPLES = r"""
- name: Empty the old pool
  bluegreen.nodepool.node_drain:
    selector: nodepool=small
    allow:
      - downtime:tools/wiki

- name: Put a node back to work
  bluegreen.nodepool.node_drain:
    nodes: [worker-3]
    state: schedulable
"""

RETURN = r"""
nodes:
  description: The names of the nodes.
  returned: success
  type: list
  elements: str
moved:
  description: How many pods of each workload moved, or would move.
  returned: success
  type: dict
  sample: {"Deployment shop/web": 3}
skipped_pods:
  description: The pods that stay on the nodes because they are labelled C(cluster.x-k8s.io/drain=skip).
  returned: when O(state=drained)
  type: list
  elements: str
seconds:
  description: How long the drain took.
  returned: when it drained
  type: float
plan:
  description: The plan, with its findings.
  returned: when there was something to drain
  type: dict
left_cordoned:
  description: Nodes that someone else has cordoned.
  returned: when O(state=schedulable)
  type: list
  elements: str
left_to_google:
  description: The pods on the nodes that only Google may evict.
  returned: on GKE Autopilot
  type: list
  elements: str
stuck:
  description: Nodes whose cordon cannot be lifted.
  returned: on GKE Autopilot
  type: list
  elements: str
"""

from ..module_utils._entry.module import run_module
from ..module_utils._entry.node_drain import node_drain


def main() -> None:
    run_module("node_drain", node_drain)


if __name__ == "__main__":
    main()
