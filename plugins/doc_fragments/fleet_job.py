# Copyright (c) The bluegreen.nodepool contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  window:
    description:
      - When work may start, as C([DAYS] HH:MM-HH:MM [ZONE]), such as C(Mon-Fri 22:00-04:00 Europe/Paris). The zone
        is UTC by default. Semicolons separate several.
      - Outside it nothing starts or resumes. A step that has begun runs to its end.
    type: str
  stop_after:
    description: With V(plan), nothing is written. The later phases of a migration make no difference here.
    type: str
    default: retire
"""
