# Copyright (c) The bluegreen.nodepool contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
author:
  - The bluegreen.nodepool contributors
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

    CONSENT = r"""
options:
  allow:
    description:
      - Consents, each C(KIND) or C(KIND:namespace/name) with globs. A finding prints the one that lifts it.
      - The kinds are C(downtime), C(unmanaged_pods), C(local_data), C(left_behind), C(interrupt), C(strict_budget),
        C(override_budget) (only with a name), C(unschedulable), C(irreversible_cordon) and C(drift).
    type: list
    elements: str
    default: []
"""

    CHANGING = r"""
options:
  timeout:
    description: How long the work may take; in a migration, each phase but the soak. A timeout is a failure.
    type: str
    default: 1h
  namespace:
    description: Where the lock and the records of migrations are kept.
    type: str
    default: kube-system
"""
