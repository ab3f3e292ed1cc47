#!/usr/bin/python
# Copyright (c) The bluegreen.nodepool contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: fleet
short_description: Schedule waves of clusters, and report on a fleet
description:
  - An action for the fleet playbooks, which reads the facts that they leave on each cluster. It reaches no cluster.
  - It follows the variables C(nodepool_wave), C(nodepool_wave_size), C(nodepool_canary_clusters),
    C(nodepool_max_failures), C(nodepool_wave_pause), C(nodepool_only_wave), C(nodepool_approved_plan),
    C(nodepool_fail_on) and C(nodepool_report_dir).
extends_documentation_fragment:
  - bluegreen.nodepool.common
options:
  step:
    description:
      - V(plan) shows the table of plans and forms the waves. V(admit) says whether this cluster may start.
      - V(report) and V(status) show the table of a run, or of the fleet's state, and write its page.
    type: str
    required: true
    choices: [plan, admit, report, status]
  title:
    description: The page's title.
    type: str
    default: Fleet
"""

EXAMPLES = r"""
- name: Show how the run went
  bluegreen.nodepool.fleet:
    step: report
  run_once: true
"""

RETURN = r"""
clusters:
  description: Each cluster's row, by inventory name.
  returned: for O(step=report) and O(step=status)
  type: dict
artifact:
  description: The name for C(clusters) as an artifact. That of a slice or a single wave ends in its AWX job's id.
  returned: for O(step=report) and O(step=status)
  type: str
outcome:
  description: The gravest of the clusters' outcomes.
  returned: for O(step=report)
  type: str
failures:
  description: Why the run fails, for each cluster that makes it.
  returned: for O(step=report) and O(step=status)
  type: dict
report:
  description: The paths of the C(html) and C(json) files; empty without C(nodepool_report_dir).
  returned: for O(step=report) and O(step=status)
  type: dict
held_back:
  description: Why this cluster may not start; empty if it may.
  returned: for O(step=admit)
  type: str
"""
