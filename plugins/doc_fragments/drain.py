# Copyright (c) The bluegreen.nodepool contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  workloads:
    description: Rules for single workloads. The first that matches applies.
    type: list
    elements: dict
    default: []
    suboptions:
      match:
        description: The workload's C(namespace/name), with globs.
        type: str
        required: true
      strategy:
        description:
          - V(auto) starts a successor first wherever that is possible.
          - V(evict) never does, and moves one pod at a time or within the budget.
          - V(restart) asks for a rollout restart, which also replaces pods on other nodes.
        type: str
        default: auto
        choices: [auto, evict, restart]
      settle:
        description: How long a new pod must have been Ready before the next one moves.
        type: str
        default: "0"
      ready_check:
        description:
          - A command, as a list or as words, that must succeed before each eviction and after the last move.
          - It runs on the controller with no shell, and is repeated until it succeeds.
        type: raw
      before_evict:
        description:
          - A command that runs after O(workloads[].ready_check) and just before each eviction of a Ready pod.
          - It is repeated until it succeeds. Both find the pod in E(NODEPOOL_POD) and E(NODEPOOL_POD_IP).
        type: raw
  max_in_flight:
    description: The most pods that may be starting at once because of the drain.
    type: int
    default: 80
  max_stateful_in_flight:
    description: The same, for pods of StatefulSets and operators, and for pods with a claim.
    type: int
    default: 10
  batch_size:
    description: How many nodes are emptied at a time, or V(0) for all. All are cordoned first either way.
    type: int
    default: 0
  batch_pause:
    description: A pause between two batches.
    type: str
    default: "0"
  taint_first:
    description:
      - Taint the nodes, and cordon each only once it is empty or one of its pods is refused.
      - For load balancers that drop a cordoned node.
    type: bool
    default: false
  balancer_delay:
    description: "Behind C(externalTrafficPolicy: Local) or a host port, how long a pod stays beside its successor."
    type: str
    default: 60s
  balancer_drain:
    description:
      - How long an emptied node is kept after it has left the external load balancers. A soak counts towards it.
      - It applies only if the cluster has a LoadBalancer or NodePort Service.
    type: str
    default: 60s
  endpoint_drain:
    description:
      - How long a pod with no preStop hook is out of its Services, with its successor serving, before it is evicted.
      - This removes a label from the pod, and only where no budget or network policy depends on it. V(0) turns it off.
    type: str
    default: 5s
"""

    ALONE = r"""
options:
  can_grow:
    description: An autoscaler replaces these nodes with others like them, so a lack of room is only a warning.
    type: bool
    default: false
"""
