"""What keeps a new pod that tolerates the cordon off the old nodes."""

from __future__ import annotations

from .._kube.objects import Pod
from .classify import DRAIN_TAINT, ignores

SOFT_TAINT = {**DRAIN_TAINT, "effect": "PreferNoSchedule"}
"""Goes with the drain's taint. Many system pods tolerate every NoSchedule taint, and would prefer the emptied nodes."""


def heeds_our_taint(pod: Pod) -> bool:
    return not (ignores(pod, DRAIN_TAINT) and ignores(pod, SOFT_TAINT))
