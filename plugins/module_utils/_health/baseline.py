"""How the workloads and their Services stood before anything was moved."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field

from .._kube import kinds
from .._kube.objects import Controller, Pod
from .._kube.snapshot import Snapshot, Workload, WorkloadId
from .._typed import typed
from .._values import Json, parse_time

RESTART_LIMIT = 3
START_FAILURES = (
    "CrashLoopBackOff",
    "ImagePullBackOff",
    "ErrImagePull",
    "CreateContainerError",
    "RunContainerError",
    "CreateContainerConfigError",
)
_RECENT = 3600.0


@dataclass
class _Stored:
    taken: float
    workloads: dict[str, list[int]]
    broken: list[str]
    services: dict[str, list[str]] = field(default_factory=dict)


@dataclass
class Baseline:
    taken: float
    serving: dict[WorkloadId, int] = field(default_factory=dict)
    desired: dict[WorkloadId, int] = field(default_factory=dict)
    broken: set[WorkloadId] = field(default_factory=set)
    """Crashing, unschedulable or failing before they were moved."""
    services: dict[str, set[WorkloadId]] = field(default_factory=dict)
    """Each Service that had a ready endpoint, with the workloads behind it."""

    @classmethod
    def take(cls, snapshot: Snapshot, now: float) -> Baseline:
        baseline = cls(now)
        for workload in snapshot.workloads.values():
            baseline.include(workload, workload.pods, snapshot, now)
        baseline.broken.update(job_family(job) for job in snapshot.all(kinds.JOBS) if job.is_true("Failed"))
        return baseline

    def include(self, workload: Workload, pods: Iterable[Pod], snapshot: Snapshot, now: float) -> None:
        """Take in a workload as these pods of it show it. What is expected of a known one only ever rises."""
        identity, serving = workload.id, min(workload.serving, workload.desired)
        if not any(_was_broken(pod, now) for pod in workload.pods):
            self.broken.discard(identity)
        elif not self.serving.get(identity) and any(_was_broken(pod, now) for pod in pods):
            self.broken.add(identity)
        if not is_lasting(identity):
            return
        if identity not in self.serving or serving > self.serving[identity]:
            self.serving[identity], self.desired[identity] = serving, workload.desired
        for pod in workload.pods:
            for service in snapshot.services_of(pod):
                if pod.uid in snapshot.ready_endpoints.get(service.key, ()):
                    self.services.setdefault(service.key, set()).add(identity)

    def encode(self) -> Json:
        workloads = {str(identity): [serving, self.desired[identity]] for identity, serving in self.serving.items()}
        services = {key: sorted(map(str, backends)) for key, backends in self.services.items()}
        return vars(_Stored(self.taken, workloads, sorted(map(str, self.broken)), services))

    @classmethod
    def decode(cls, data: Json) -> Baseline:
        stored, parse = typed(_Stored, data), WorkloadId.parse
        workloads = {parse(name): counts for name, counts in stored.workloads.items()}
        serving, desired = ({identity: counts[index] for identity, counts in workloads.items()} for index in (0, 1))
        services = {key: set(map(parse, backends)) for key, backends in stored.services.items()}
        return cls(stored.taken, serving, desired, set(map(parse, stored.broken)), services)

    @property
    def already_unwell(self) -> list[WorkloadId]:
        return sorted(
            self.broken | {identity for identity, count in self.serving.items() if count < self.desired[identity]}
        )


def is_lasting(identity: WorkloadId) -> bool:
    return identity.kind not in ("Job", "Pod")


def last_exit(pod: Pod, since: float) -> Json | None:
    """The latest end of a container that was restarted since then."""
    ends = [end for status in pod.container_statuses if (end := (status.get("lastState") or {}).get("terminated"))]
    recent = [end for end in ends if (parse_time(end.get("finishedAt")) or since) >= int(since)]
    return max(recent, key=lambda end: (end.get("reason") == "OOMKilled", end.get("finishedAt") or ""), default=None)


def _was_broken(pod: Pod, now: float) -> bool:
    end = last_exit(pod, now - _RECENT)
    restarting = end is not None and (pod.restarts >= RESTART_LIMIT or end.get("reason") == "OOMKilled")
    return bool(restarting or pod.unschedulable or pod.waiting_reason in START_FAILURES)


def job_family(job: Controller) -> WorkloadId:
    """A CronJob's runs count as one."""
    owner = job.controller
    return (
        WorkloadId(owner["kind"], job.namespace, owner["name"]) if owner else WorkloadId("Job", job.namespace, job.name)
    )
