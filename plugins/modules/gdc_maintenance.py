#!/usr/bin/python
# Copyright (c) The bluegreen.nodepool contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: gdc_maintenance
short_description: Put nodes of Google Distributed Cloud into maintenance mode, without an outage
description:
  - Empties the nodes as M(bluegreen.nodepool.node_drain) does, and only then adds them to C(maintenanceBlocks). The
    admin cluster's own drain ignores budgets up to release 1.28, and later forces at a deadline.
extends_documentation_fragment:
  - bluegreen.nodepool.common
  - bluegreen.nodepool.common.connection
  - bluegreen.nodepool.common.changing
  - bluegreen.nodepool.common.gdc
  - bluegreen.nodepool.common.drain
  - bluegreen.nodepool.common.nodes
options:
  state:
    description: V(absent) ends the maintenance, and makes the nodes schedulable again.
    type: str
    default: present
    choices: [present, absent]
"""

EXAMPLES = r"""
- name: Take a machine out of service
  bluegreen.nodepool.gdc_maintenance:
    use_variables: true
    nodes: [worker-3]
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
"""

from ..module_utils._entry.metal import gdc_maintenance
from ..module_utils._entry.module import run_module


def main() -> None:
    run_module("gdc_maintenance", gdc_maintenance)


if __name__ == "__main__":
    main()
