# Copyright (c) The bluegreen.nodepool contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

import json

from ..module_utils._declare import Spec, documented
from ..module_utils._options import common, migration, modules


def _fragment(spec: Spec, **more: list[str]) -> str:
    return json.dumps({"options": documented(spec), **more})


class ModuleDocFragment:
    DOCUMENTATION = r"""
author:
  - The bluegreen.nodepool contributors (!UNKNOWN)
options: {}
attributes:
  check_mode:
    description: Predicts what would change, and writes nothing.
    support: full
  diff_mode:
    description: Returns what changes as a diff.
    support: full
  idempotent:
    description: A second run with the same options writes nothing.
    support: full
"""

    CONNECTION = _fragment(
        common.CONNECTION,
        requirements=["python >= 3.11", "kubernetes >= 30.1"],
        notes=["A duration is a number of seconds, or text such as C(45s), C(10m), C(1h30m) or C(2d)."],
    )
    CONSENT = _fragment(common.CONSENT)
    NAMESPACE = _fragment(common.NAMESPACE)
    CHANGING = _fragment(common.CHANGING)
    NODES = _fragment(common.NODES)
    CAN_GROW = _fragment(common.CAN_GROW)
    DRAIN = _fragment(common.DRAIN)
    FLEET_JOB = _fragment(migration.FLEET_JOB)
    SHRINK = _fragment(migration.SHRINK)
    APPROVED_BY = _fragment(migration.APPROVED_BY)
    GATES = _fragment(modules.GATES)
    MIGRATION = _fragment(migration.MIGRATION_OWN)
    PROVIDER = _fragment(modules.PROVIDER)
    GDC = _fragment(modules.GDC)
    METAL = _fragment(modules.METAL)
    POOL_JOIN = _fragment(modules.POOL_JOIN)
    DRAIN_JOIN = _fragment(modules.DRAIN_JOIN)
