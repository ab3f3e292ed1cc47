# Copyright (c) The bluegreen.nodepool contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  provider:
    description: Who runs the pools. Its settings are in the option of the same name. Required.
    type: str
"""
