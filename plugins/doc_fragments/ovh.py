# Copyright (c) The bluegreen.nodepool contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  ovh:
    description: Settings for OVHcloud Managed Kubernetes. The kubeconfig alone is enough.
    type: dict
    suboptions:
      plan:
        description: The cluster's plan, which sets its node limit. Needed only beyond 100 nodes.
        type: str
        choices: [free, standard]
"""
