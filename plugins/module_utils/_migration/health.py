"""Health against a baseline. Pure: what was already broken is reported, and never blamed on the migration."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import dataclass

from .._kube import kinds
from .._kube.objects import Controller, Node, Pod, scaled
from .._kube.snapshot import Snapshot, Workload, WorkloadId
from .._values import Json, parse_time

RESTART_LIMIT = 3
_START_FAILURES = (
    "CrashLoopBackOff",
    "ImagePullBackOff",
    "ErrImagePull",
    "CreateContainerError",
    "RunContainerError",
    "CreateContainerConfigError",
)
_NODE_FAULTS = (
    *("MemoryPressure", "DiskPressure", "PIDPressure", "NetworkUnavailable"),
    *("KernelDeadlock", "ReadonlyFilesystem"),  # The node problem detector's.
)
_RECENT = 3600.0


@dataclass(frozen=True)
class Trouble:
    key: str
    subject: str
    """`namespace/name`, or a node's name."""
    text: str
    final: bool = False
    """It has happened and cannot clear, so there is nothing to wait for."""


@dataclass(frozen=True)
class Baseline:
    taken: float
    serving: dict[WorkloadId, int]
    desired: dict[WorkloadId, int]
    broken: frozenset[WorkloadId]
    """Crashing, unschedulable or failing before the first write."""

    @classmethod
    def take(cls, snapshot: Snapshot, now: float) -> Baseline:
        lasting = [item for item in snapshot.workloads.values() if item.id.kind not in ("Job", "Pod")]
        broken = {item.id for item in snapshot.workloads.values() if any(_was_broken(pod, now) for pod in item.pods)}
        broken.update(_job_family(job) for job in snapshot.all(kinds.JOBS) if job.is_true("Failed"))
        serving = {item.id: min(item.serving, item.desired) for item in lasting}
        return cls(now, serving, {item.id: item.desired for item in lasting}, frozenset(broken))

    def encode(self) -> Json:
        workloads = {str(identity): [serving, self.desired[identity]] for identity, serving in self.serving.items()}
        return {"taken": self.taken, "workloads": workloads, "broken": sorted(map(str, self.broken))}

    @classmethod
    def decode(cls, stored: Json) -> Baseline:
        workloads = {parse_workload(name): counts for name, counts in stored["workloads"].items()}
        serving, desired = ({identity: counts[index] for identity, counts in workloads.items()} for index in (0, 1))
        return cls(stored["taken"], serving, desired, frozenset(map(parse_workload, stored["broken"])))

    @property
    def already_unwell(self) -> list[WorkloadId]:
        return sorted(
            self.broken | {identity for identity, count in self.serving.items() if count < self.desired[identity]}
        )


def parse_workload(text: str) -> WorkloadId:
    kind, _, key = text.partition(" ")
    return WorkloadId(kind, *key.split("/", 1))


def _last_exit(pod: Pod, since: float) -> Json | None:
    """The latest end of a container that was restarted since then."""
    ends = [end for status in pod.container_statuses if (end := (status.get("lastState") or {}).get("terminated"))]
    recent = [end for end in ends if (parse_time(end.get("finishedAt")) or since) >= int(since)]
    return max(recent, key=lambda end: (end.get("reason") == "OOMKilled", end.get("finishedAt") or ""), default=None)


def _was_broken(pod: Pod, now: float) -> bool:
    end = _last_exit(pod, now - _RECENT)
    restarting = end is not None and (pod.restarts >= RESTART_LIMIT or end.get("reason") == "OOMKilled")
    return bool(restarting or pod.unschedulable or pod.waiting_reason in _START_FAILURES)


def _job_family(job: Controller) -> WorkloadId:
    """A CronJob's runs count as one."""
    owner = job.controller
    return (
        WorkloadId(owner["kind"], job.namespace, owner["name"]) if owner else WorkloadId("Job", job.namespace, job.name)
    )


def workload_troubles(
    snapshot: Snapshot, baseline: Baseline, green: Collection[str], since: float, moving: Collection[WorkloadId]
) -> Iterator[Trouble]:
    """`moving` workloads may be short of pods: the drain itself waits for those."""
    for workload in snapshot.workloads.values():
        identity = workload.id
        if identity in baseline.serving and identity not in moving and identity.kind != "DaemonSet":
            least = min(baseline.serving[identity], workload.desired) - _allowance(workload, snapshot)
            if workload.serving < least:
                text = f"{identity} serves with {workload.serving} pods, and had {baseline.serving[identity]} before"
                yield Trouble(f"short {identity}", identity.key, text)
        family = _job_family(workload.owner) if identity.kind == "Job" and workload.owner else identity
        if family not in baseline.broken:
            for pod in workload.pods:
                if not pod.terminating and (trouble := _pod_trouble(pod, workload, baseline, green, since)):
                    yield trouble
    yield from _failed_jobs(snapshot, baseline, green, since)


def _allowance(workload: Workload, snapshot: Snapshot) -> int:
    """The pods that an ordinary deploy may take away."""
    if workload.owner is None or not snapshot.rolling_out(workload):
        return 0
    rolling = (workload.owner.spec.get("strategy") or {}).get("rollingUpdate") or {}
    return scaled(rolling.get("maxUnavailable", 1), workload.desired, round_up=False)


def _pod_trouble(
    pod: Pod, workload: Workload, baseline: Baseline, green: Collection[str], since: float
) -> Trouble | None:
    identity = workload.id
    if pod.unschedulable and pod.created >= int(baseline.taken):
        # Pods beyond the baseline's number are growth, which the old pool might not have held either.
        grown = identity.kind != "Job" and workload.desired > baseline.desired.get(identity, 0)
        text = f"{identity}: {pod.name} cannot be scheduled: {pod.unschedulable}"
        return None if grown else Trouble(f"pending {identity}", identity.key, text)
    if pod.node not in green or identity.kind in ("Job", "Pod") or identity not in baseline.serving:
        return None
    if pod.created < int(baseline.taken) - 1 and pod.ready:
        return None
    end, where = _last_exit(pod, since), f"{identity}: {pod.name} on {pod.node}"
    if end and end.get("reason") == "OOMKilled":
        return Trouble(
            f"oom {identity}", identity.key, f"{where} was killed for want of memory (OOMKilled)", final=True
        )
    if end and pod.restarts >= RESTART_LIMIT:
        text = f"{where} has restarted {pod.restarts} times (exit code {end.get('exitCode')})"
        return Trouble(f"restarts {identity}", identity.key, text, final=True)
    if pod.waiting_reason in _START_FAILURES:
        return Trouble(f"start {identity}", identity.key, f"{where} does not start ({pod.waiting_reason})")
    # A DaemonSet's count follows the nodes, so its pods are judged one by one.
    if identity.kind == "DaemonSet" and not pod.ready and baseline.serving[identity] == baseline.desired[identity]:
        return Trouble(f"unready {pod.uid}", identity.key, f"{where} is not Ready")
    return None


def _failed_jobs(snapshot: Snapshot, baseline: Baseline, green: Collection[str], since: float) -> Iterator[Trouble]:
    for job in snapshot.all(kinds.JOBS):
        if not job.is_true("Failed") or job.created < int(baseline.taken) or _job_family(job) in baseline.broken:
            continue
        failure = job.condition("Failed")
        nodes = {pod.node for pod in snapshot.all(kinds.PODS) if pod.controller and pod.controller["uid"] == job.uid}
        if (parse_time(failure.get("lastTransitionTime")) or since) >= int(since) and (not nodes or nodes & set(green)):
            text = f"Job {job.key} has failed ({failure.get('reason')})"
            yield Trouble(f"job {job.key}", _job_family(job).key, text, final=True)


def node_troubles(nodes: Collection[Node]) -> Iterator[Trouble]:
    for node in nodes:
        faults = [kind for kind in _NODE_FAULTS if node.is_true(kind)] if node.ready else ["not Ready"]
        if faults and not node.being_removed:
            yield Trouble(f"node {node.name}", node.name, f"node {node.name} reports {', '.join(faults)}")


def untried_cron_jobs(snapshot: Snapshot, since: float) -> list[str]:
    return sorted(
        item.key
        for item in snapshot.all(kinds.CRON_JOBS)
        if not item.spec.get("suspend") and (parse_time(item.status.get("lastScheduleTime")) or 0) < int(since)
    )
