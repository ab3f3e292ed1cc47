#!/usr/bin/python
# Copyright (c) The bluegreen.nodepool contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: kubeadm_token
short_description: Mint or revoke the token that machines join a cluster with
description:
  - Works through the Kubernetes API, and needs no access to a control-plane machine. Returns once C(cluster-info) is
    signed for the token.
  - The result holds the token, so set C(no_log) on the task.
extends_documentation_fragment:
  - bluegreen.nodepool.common
  - bluegreen.nodepool.common.connection
options:
  state:
    description: Whether the token should exist. One with more than half its life left is used again.
    type: str
    default: present
    choices: [present, absent]
  lifetime:
    description: How long it is valid.
    type: str
    default: 15m
"""

EXAMPLES = r"""
- name: Mint a token
  bluegreen.nodepool.kubeadm_token:
  register: join
  no_log: true
"""

RETURN = r"""
token:
  description: The bootstrap token.
  returned: when O(state=present), but not in check mode
  type: str
endpoint:
  description: The API server's host and port, as the cluster publishes them.
  returned: when O(state=present)
  type: str
ca_hashes:
  description: The pins of the cluster's CA.
  returned: when O(state=present)
  type: list
  elements: str
"""

from ..module_utils._entry.kubeadm_token import kubeadm_token
from ..module_utils._entry.module import run_module


def main() -> None:
    run_module("kubeadm_token", kubeadm_token)


if __name__ == "__main__":
    main()
