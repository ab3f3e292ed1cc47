#!/usr/bin/python
# Copyright (c) The bluegreen.nodepool contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: gdc_control_plane
short_description: Replace control-plane machines of Google Distributed Cloud
description:
  - For one machine at a time, drains it, removes it, waits, adds its successor, and waits.
  - Refuses each step that could cost etcd its quorum. After an interruption, the same options continue.
extends_documentation_fragment:
  - bluegreen.nodepool.common
  - bluegreen.nodepool.common.connection
  - bluegreen.nodepool.common.changing
  - bluegreen.nodepool.common.gdc
  - bluegreen.nodepool.common.drain
options:
  replace:
    description: A map from each machine that goes to the one that comes, as addresses or inventory hosts. Required.
    type: dict
  force_remove:
    description: Do not wait for a machine that is not Ready to be reset. Reinstall it before it is used again.
    type: bool
    default: false
"""

EXAMPLES = r"""
- name: Replace the third control-plane machine
  bluegreen.nodepool.gdc_control_plane:
    use_variables: true
    replace:
      10.200.0.13: 10.200.0.14
"""

RETURN = r"""
members:
  description: The addresses of the control plane afterwards.
  returned: success
  type: list
  elements: str
"""

from ..module_utils._entry.metal import gdc_control_plane
from ..module_utils._entry.module import run_module


def main() -> None:
    run_module("gdc_control_plane", gdc_control_plane)


if __name__ == "__main__":
    main()
