#!/usr/bin/python
# Copyright (c) The bluegreen.nodepool contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: dead_node
short_description: Remove a dead bare-metal machine from its cluster
description:
  - Needs nothing from the machine, and does not reset it. Works during an unfinished migration too.
  - Kubernetes then starts its pods elsewhere, those of StatefulSets included. Be sure that the machine is off, and not
    only cut off from the network.
  - Refuses a node that is Ready, and one of the control plane. For the providers V(gdc) and V(kubeadm).
extends_documentation_fragment:
  - bluegreen.nodepool.common
  - bluegreen.nodepool.common.connection
  - bluegreen.nodepool.common.changing
  - bluegreen.nodepool.common.metal
options:
  name:
    description: The Node's name, or the machine's address.
    type: str
    required: true
"""

EXAMPLES = r"""
- name: Give up a machine whose mainboard has failed
  bluegreen.nodepool.dead_node:
    provider: kubeadm
    name: worker-3
"""

RETURN = r""" # """

from ..module_utils._entry.metal import dead_node
from ..module_utils._entry.module import run_module


def main() -> None:
    run_module("dead_node", dead_node)


if __name__ == "__main__":
    main()
