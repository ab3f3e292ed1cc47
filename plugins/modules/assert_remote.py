#!/usr/bin/python
# Copyright (c) The bluegreen.nodepool contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: assert_remote
short_description: Fail if a task delegated to this host would run on the controller
description:
  - Looks at the connection that Ansible has chosen for the host, and opens none.
  - The playbooks call it before they join, reset or hand over a machine.
extends_documentation_fragment: [bluegreen.nodepool.common]
"""

EXAMPLES = r"""
- name: Be sure that the disks to be wiped are not the controller's
  bluegreen.nodepool.assert_remote:
  delegate_to: worker-3
"""

RETURN = r""" # """
