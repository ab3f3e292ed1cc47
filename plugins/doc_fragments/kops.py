# Copyright (c) The bluegreen.nodepool contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  kops:
    description:
      - The kOps cluster, for O(provider=kops). Needs the C(kops) program, 1.22 or later, at the release that last
        updated the cluster. It finds the cloud's credentials as it does in a shell.
    type: dict
    suboptions:
      name:
        description: The cluster's name. Falls back to E(KOPS_CLUSTER_NAME).
        type: str
      state:
        description: The state store's URL. Falls back to E(KOPS_STATE_STORE).
        type: str
      target:
        description:
          - With V(terraform), only the state store is written. The run stops and says what to apply, and the next
            one continues.
        type: str
        default: direct
        choices: [direct, terraform]
      executable:
        description: The program's name or path.
        type: str
        default: kops
      environment:
        description: Further variables for the program, such as E(AWS_PROFILE). Their values are never shown.
        type: dict
"""
