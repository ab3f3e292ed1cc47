"""Health against a baseline. Pure: what was already broken is reported, and never blamed on the migration."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

from .._kube import kinds
from .._kube.objects import Node, Pod, scaled
from .._kube.snapshot import Snapshot, Workload, WorkloadId
from .._values import parse_time, some
from .baseline import RESTART_LIMIT, START_FAILURES, Baseline, is_lasting, job_family, last_exit

_NODE_FAULTS = (
    *("MemoryPressure", "DiskPressure", "PIDPressure", "NetworkUnavailable"),
    *("KernelDeadlock", "ReadonlyFilesystem"),  # The node problem detector's.
)


@dataclass(frozen=True)
class Trouble:
    key: str
    subject: str
    """`namespace/name`, or a node's name."""
    text: str
    final: bool = False
    """It has happened and cannot clear, so there is nothing to wait for."""
    urgent: bool = False
    """It is an outage that the old nodes would end, so it gets no grace."""
    backends: tuple[str, ...] = ()
    """For a Service, the workloads behind it."""


def workload_troubles(
    snapshot: Snapshot,
    baseline: Baseline,
    green: Collection[str],
    since: float,
    moving: Collection[WorkloadId],
    excused: Mapping[str, int],
) -> Iterator[Trouble]:
    """`moving` workloads may be short of pods: the drain itself waits for those. `excused` are restarts by pod."""
    for workload in snapshot.workloads.values():
        identity = workload.id
        if identity in baseline.serving and identity not in moving and identity.kind != "DaemonSet":
            yield from _shortfall(workload, baseline.serving[identity], snapshot)
        family = job_family(workload.owner) if identity.kind == "Job" and workload.owner else identity
        for pod in () if family in baseline.broken else workload.pods:
            if not pod.terminating and pod.unschedulable:
                yield from _pending(pod, workload, baseline)
            elif not pod.terminating and pod.node in green and is_lasting(identity) and identity in baseline.serving:
                yield from _pod_trouble(pod, identity, baseline, since, pod.restarts - excused.get(pod.uid, 0))


def dark_services(snapshot: Snapshot, baseline: Baseline) -> Iterator[tuple[str, set[WorkloadId]]]:
    """Those that had a ready endpoint and have none, though nobody has deleted or scaled down what was behind them."""
    for key, backends in baseline.services.items():
        if not snapshot.ready_endpoints.get(key) and snapshot.get(kinds.SERVICES, key):
            present = filter(None, map(snapshot.workloads.get, backends))
            if any(_should_back(key, workload, baseline, snapshot) for workload in present):
                yield key, backends


def _should_back(service: str, workload: Workload, baseline: Baseline, snapshot: Snapshot) -> bool:
    """A leader's Service selects a label that no pod may have just now; a member's ends with a scale-down."""
    live = (pod for pod in workload.pods if not pod.terminating)
    return workload.desired >= max(1, baseline.desired.get(workload.id, 0)) or any(
        item.key == service for pod in live for item in snapshot.services_of(pod)
    )


def service_trouble(key: str, backends: Collection[WorkloadId]) -> Trouble:
    text = f"Service {key} has no ready endpoint, and had one of {some(map(str, sorted(backends)))} before"
    return Trouble(f"service {key}", key, text, backends=tuple(item.key for item in backends))


def _shortfall(workload: Workload, before: int, snapshot: Snapshot) -> Iterator[Trouble]:
    if workload.serving < min(before, workload.desired) - _allowance(workload, snapshot):
        no_room = any(pod.unschedulable for pod in workload.pods) and not snapshot.rolling_out(workload)
        text = f"{workload.id} serves with {workload.serving} pods, and had {before} before"
        yield Trouble(f"short {workload.id}", workload.id.key, text, urgent=no_room and not workload.serving)


def _allowance(workload: Workload, snapshot: Snapshot) -> int:
    """The pods that an ordinary deploy may take away."""
    if workload.owner is None or not snapshot.rolling_out(workload):
        return 0
    rolling = (workload.owner.spec.get("strategy") or {}).get("rollingUpdate") or {}
    return scaled(rolling.get("maxUnavailable", 1), workload.desired, round_up=False)


def _pending(pod: Pod, workload: Workload, baseline: Baseline) -> Iterator[Trouble]:
    identity = workload.id
    # Pods beyond the baseline's number are growth, which the old pool might not have held either.
    grown = identity.kind != "Job" and workload.desired > baseline.desired.get(identity, 0)
    if pod.created >= int(baseline.taken) and not grown:
        text = f"{identity}: {pod.name} cannot be scheduled: {pod.unschedulable}"
        yield Trouble(f"pending {identity}", identity.key, text)


def _pod_trouble(pod: Pod, identity: WorkloadId, baseline: Baseline, since: float, restarts: int) -> Iterator[Trouble]:
    if pod.created < int(baseline.taken) - 1 and pod.ready:
        return
    end, where = last_exit(pod, since), f"{identity}: {pod.name} on {pod.node}"
    if end and end.get("reason") == "OOMKilled":
        yield Trouble(f"oom {identity}", identity.key, f"{where} was killed for want of memory (OOMKilled)", final=True)
    elif end and restarts >= RESTART_LIMIT:
        text = f"{where} has restarted {pod.restarts} times (exit code {end.get('exitCode')})"
        yield Trouble(f"restarts {identity}", identity.key, text, final=True)
    elif pod.waiting_reason in START_FAILURES:
        yield Trouble(f"start {identity}", identity.key, f"{where} does not start ({pod.waiting_reason})")
    # A DaemonSet's count follows the nodes, so its pods are judged one by one.
    elif identity.kind == "DaemonSet" and not pod.ready and baseline.serving[identity] == baseline.desired[identity]:
        yield Trouble(f"unready {pod.uid}", identity.key, f"{where} is not Ready")


def failed_jobs(
    snapshot: Snapshot, baseline: Baseline, ran_on_green: Collection[str], since: float
) -> Iterator[Trouble]:
    """`ran_on_green` are the UIDs of the owners that were seen to have a pod there."""
    for job in snapshot.all(kinds.JOBS):
        is_new = job.created >= int(baseline.taken) and job_family(job) not in baseline.broken
        if is_new and job.uid in ran_on_green and job.is_true("Failed"):
            failure = job.condition("Failed")
            if (parse_time(failure.get("lastTransitionTime")) or since) >= int(since):
                text = f"Job {job.key} has failed ({failure.get('reason')})"
                yield Trouble(f"job {job.key}", job_family(job).key, text, final=True)


def node_troubles(nodes: Collection[Node]) -> Iterator[Trouble]:
    none_left = not any(node.ready for node in nodes)
    for node in nodes:
        faults = [kind for kind in _NODE_FAULTS if node.is_true(kind)] if node.ready else ["not Ready"]
        if faults and not node.being_removed:
            yield Trouble(
                f"node {node.name}", node.name, f"node {node.name} reports {', '.join(faults)}", urgent=none_left
            )


def untried_cron_jobs(snapshot: Snapshot, since: float) -> list[str]:
    return sorted(
        item.key
        for item in snapshot.all(kinds.CRON_JOBS)
        if not item.spec.get("suspend") and (parse_time(item.status.get("lastScheduleTime")) or 0) < int(since)
    )
