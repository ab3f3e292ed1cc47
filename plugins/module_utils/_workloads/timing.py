"""How long a workload's pods take to start and to stop, as far as they show it."""

from __future__ import annotations

import re
from itertools import islice
from statistics import median

from .._kube.objects import Pod
from .._kube.snapshot import Workload
from .._values import Json, at, parse_time, to_json

REACTION = 0.5
"""For the drain, a controller and the scheduler to see a change and answer it."""
_SLEEP = re.compile(r"sleep\D{1,20}(\d{1,6})")
_SAMPLES = 7
# A condition keeps only its last change. One this late is taken for a recovery, and not for the start.
_LONGEST_START = 1800.0
_EXIT = 1.0


def start_seconds(workload: Workload) -> float | None:
    """None if no pod has kept a record of its start."""
    recorded = (seconds for pod in workload.pods if (seconds := _recorded_start(pod)) is not None)
    samples = list(islice(recorded, _SAMPLES))
    return median(samples) if samples else None


def _recorded_start(pod: Pod) -> float | None:
    """Both times are by its node's clock."""
    began = pod.status.get("startTime")
    if pod.restarts:
        began = max(filter(None, (at(item, "state.running.startedAt") for item in pod.container_statuses)), default="")
    # A node that misses its heartbeats resets Ready, but not ContainersReady.
    ended = pod.condition("Ready" if pod.spec.get("readinessGates") else "ContainersReady").get("lastTransitionTime")
    if not (pod.ready and began and ended):
        return None
    seconds = (parse_time(ended) or 0.0) - (parse_time(began) or 0.0)
    return seconds if 0 <= seconds <= _LONGEST_START else None


def hook_sleep(container: Json, pod: Pod) -> float | None:
    """How long its preStop hook is known to sleep, within the pod's grace period."""
    hook = at(container, "lifecycle.preStop")
    found = hook and _SLEEP.search(to_json(hook))
    return min(int(found[1]), _grace(pod)) if found else None


def stop_seconds(pod: Pod) -> float:
    """Nothing records this, so it is taken to exit soon after its hooks."""
    slept = max((hook_sleep(item, pod) or 0.0 for item in pod.containers), default=0.0)
    return min(slept + _EXIT, _grace(pod))


def replacement_seconds(pod: Pod, start: float, stateful: bool) -> float:
    """Until its successor serves. A name or a volume is free only once it has stopped, which must be noticed too."""
    return (stop_seconds(pod) + REACTION if stateful else 0.0) + start + REACTION


def _grace(pod: Pod) -> float:
    return float(pod.spec.get("terminationGracePeriodSeconds", 30))
