#!/usr/bin/python
# Copyright (c) The bluegreen.nodepool contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: wave_pause
short_description: Let a cluster's change bake before the next wave starts
description:
  - The fleet's playbooks call it on a cluster whose work is done. It reads the gates throughout, and fails with them.
  - The cluster's ledger says that a bake is due until one has passed, so a later run cannot skip it.
extends_documentation_fragment:
  - bluegreen.nodepool.common
  - bluegreen.nodepool.common.connection
  - bluegreen.nodepool.common.namespace
  - bluegreen.nodepool.common.provider
  - bluegreen.nodepool.common.gates
attributes:
  idempotent: {support: none}
options:
  wave_pause:
    description: How long.
    type: str
    default: "0"
"""

EXAMPLES = r"""
- name: Watch the shop for an hour
  bluegreen.nodepool.wave_pause:
    wave_pause: 1h
    gates: [{name: shop, url: "https://shop.example.com/healthz"}]
"""

RETURN = r""" # """

from ..module_utils._entry.fleet_jobs import wave_pause
from ..module_utils._entry.module import run_module


def main() -> None:
    run_module("wave_pause", wave_pause)


if __name__ == "__main__":
    main()
