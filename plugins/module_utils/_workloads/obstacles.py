"""Reasons not to evict a pod that lie in the pod itself: its data, its marks, its lack of a controller."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from .._findings import Consents
from .._kube.objects import DETACHED_ANNOTATION, Pod
from .._kube.snapshot import Snapshot, Workload
from .._values import format_time, parse_time, try_duration
from .node_data import DISPOSABLE_VOLUMES, SAFE_TO_EVICT, data_on_node
from .policy import Policy

_DO_NOT_DISRUPT = ("karpenter.sh/do-not-disrupt", "karpenter.sh/do-not-evict")
DRAIN_LABEL = "cluster.x-k8s.io/drain"


@dataclass(frozen=True)
class Obstacle:
    code: str
    consent: str | None
    """The kind of consent that lifts it."""
    cause: str
    remedy: str
    passes: bool = False
    """It ends by itself, so the drain waits and the plan only warns."""
    by_name: bool = False
    """A consent for all workloads is not enough."""
    excused: bool = False
    """The user can do nothing about it, so the plan only warns."""

    def lifted(self, consents: Consents, workload: Workload, pod: Pod) -> bool:
        if self.excused:
            return True
        if self.by_name:
            return (self.consent, workload.id.key) in consents.entries
        return self.consent is not None and consents.allow(self.consent, workload.id.key, pod.key)


def pod_obstacles(pod: Pod, workload: Workload, snapshot: Snapshot, policy: Policy, now: float) -> Iterator[Obstacle]:
    if policy.own_pod in (pod.key, f"*/{pod.name}"):
        remedy = "Run the playbook from outside these nodes; in AWX, give the container group a node selector."
        yield Obstacle("own_pod", None, "It runs this playbook, so evicting it would end the run.", remedy)
        return
    if pod.has_damaged_detachment:
        cause = f"Its annotation {DETACHED_ANNOTATION} is damaged, so nothing says whose pod it was."
        remedy = "Delete the pod once its Deployment's other pods serve, or consent to losing it."
        yield Obstacle("damaged_annotation", "unmanaged_pods", cause, remedy)
        return
    # Whoever consents to losing a pod with no controller does not want it waited for.
    is_given_up = policy.consents.allow("unmanaged_pods", pod.key)
    is_job = workload.id.kind == "Job" or (workload.id.kind == "Pod" and pod.ends_by_itself and not is_given_up)
    hold = _hold(pod, is_job, now)
    if hold:
        yield hold
    if hold and hold.code == "running_job":
        return  # It is not evicted, or else the user has consented to losing its work.
    unmanaged = workload.id.kind == "Pod" or (workload.id.kind == "DaemonSet" and workload.owner is None)
    if unmanaged and pod.annotations.get(SAFE_TO_EVICT) != "true":
        remedy = "Put it under a Deployment, delete it, or consent to losing it."
        yield Obstacle("unmanaged_pod", "unmanaged_pods", "It has no controller, so it will not come back.", remedy)
    if obstacle := data_obstacle(data_on_node(pod, workload, snapshot, policy.nodes_return)):
        yield obstacle


def data_obstacle(volumes: list[str]) -> Obstacle | None:
    cause = f"The data in {', '.join(volumes)} is on the node's own disk and will be lost."
    remedy = f"Give it a claim, or consent to the loss. If it is no data, name its volume in {DISPOSABLE_VOLUMES}."
    return Obstacle("local_data", "local_data", cause, remedy) if volumes else None


def _hold(pod: Pod, is_job: bool, now: float) -> Obstacle | None:
    to_completion = (
        pod.annotations.get(SAFE_TO_EVICT) == "on-completion" or pod.labels.get(DRAIN_LABEL) == "wait-completed"
    )
    marks = [key for key in _DO_NOT_DISRUPT if pod.annotations.get(key) == "true"]
    if pod.annotations.get(SAFE_TO_EVICT) == "false":
        marks.append(SAFE_TO_EVICT)
    will_end = pod.ends_by_itself or "activeDeadlineSeconds" in pod.spec
    job = is_job and pod.annotations.get(SAFE_TO_EVICT) != "true"
    if job or to_completion or (marks and will_end):
        remedy = "The drain waits for it, up to the timeout. Consent to interrupt it instead."
        return Obstacle("running_job", "interrupt", "It is running to completion.", remedy, passes=True)
    if marks:
        cause = f"It is marked {marks[0]}={pod.annotations[marks[0]]}, and neither it nor the mark will end."
        return Obstacle("hold_marker", "interrupt", cause, "Remove the mark, or consent to move it anyway.")
    if duration := try_duration(pod.annotations.get(_DO_NOT_DISRUPT[0], "")):
        until = (parse_time(pod.status.get("startTime")) or now) + duration
        if now < until:
            remedy = "The drain waits until then, up to the timeout. Consent to move it sooner."
            cause = f"It is marked {_DO_NOT_DISRUPT[0]} until {format_time(until)}."
            return Obstacle("hold_marker", "interrupt", cause, remedy, passes=True)
    return None
