"""Watches health over time, and stops the run when a trouble is final or has lasted too long."""

from __future__ import annotations

import time
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Protocol

from .._errors import NodePoolError
from .._kube import kinds
from .._kube.cluster import Cluster
from .._kube.objects import Node
from .._kube.snapshot import Snapshot, WorkloadId
from .._values import parse_time
from .baseline import Baseline, last_exit
from .gates import Gate, GateReader
from .troubles import Trouble, dark_services, failed_jobs, node_troubles, service_trouble, workload_troubles

HEALTH_KINDS = (*kinds.WORKLOAD_KINDS, kinds.SERVICES, kinds.ENDPOINT_SLICES)
# A client that started during a gap may fail a little after it.
GAP_AFTERMATH = 15.0
# For the scheduler to notice room that is just becoming free.
URGENT_GRACE = 3.0
# After an outage, the cluster's own controllers must find their leaders and catch up.
CATCH_UP = 120.0
_SHOWN = 10


@dataclass(frozen=True)
class HealthRules:
    grace: float
    ignore: Sequence[str]
    gates: Sequence[Gate]
    job: str = "migration"
    only: Collection[str] | None = None
    """The `namespace/name` of the workloads to judge; None for all, and the nodes."""


class Excuses(Protocol):
    """What a monitor must pass on to the next one."""

    gap_until: float
    excused_restarts: dict[str, int]


class Monitor:
    def __init__(
        self, cluster: Cluster, rules: HealthRules, baseline: Baseline, since: float, excuses: Excuses
    ) -> None:
        self._run = cluster.kube.run
        self._rules = rules
        self._baseline = baseline
        self._since = since
        self._excuses = excuses
        self._gates = GateReader(rules.gates, cluster.wake)
        self._first_seen: dict[str, float] = {}
        self._ran_on_green: set[str] = set()

    def close(self) -> None:
        self._gates.close()

    def failing_gate(self) -> str | None:
        """A silent one does not count, since its source may be among the pods that move."""
        failing = ((gate, reading) for gate, reading in self._gates.latest() if reading.problem and reading.has_data)
        return next(
            (f"no further pod moves while gate {gate.name} {reading.problem}" for gate, reading in failing), None
        )

    def check(
        self, snapshot: Snapshot, green: Sequence[Node], moving: Collection[WorkloadId] | None = None
    ) -> list[str]:
        """The troubles that may yet clear. While pods are `moving`, a lost node or a silent gate is no failure."""
        dark = dict(dark_services(snapshot, self._baseline))
        in_gap = self._is_gap_open(snapshot, dark, moving or ())
        self._excuse_restarts(snapshot, green, in_gap)
        graces = {
            trouble: min(self._rules.grace, URGENT_GRACE) if trouble.urgent else self._rules.grace
            for trouble in self._troubles(snapshot, green, dark, moving)
            if not self._is_ignored(trouble.subject, *trouble.backends)
        }
        if in_gap:  # Nothing can be told of a workload's clients while it is dark.
            self._first_seen = {key: seen for key, seen in self._first_seen.items() if key.startswith("gate ")}
        graces.update(self._gate_troubles(is_moving=moving is not None))
        self._refuse_lasting(graces)
        return [trouble.text for trouble in graces]

    def _gate_troubles(self, is_moving: bool) -> Iterator[tuple[Trouble, float]]:
        for gate, reading in self._gates.latest():
            if reading.problem and (reading.has_data or not is_moving):
                trouble = Trouble(
                    f"gate {gate.name} {reading.has_data}", gate.name, f"gate {gate.name} {reading.problem}"
                )
                yield trouble, gate.grace if reading.has_data else max(gate.grace, self._rules.grace)

    def _refuse_lasting(self, graces: dict[Trouble, float]) -> None:
        now = self._run.clock()
        self._first_seen = {trouble.key: self._first_seen.get(trouble.key, now) for trouble in graces}
        catching_up = self._run.recovered_at and time.monotonic() < self._run.recovered_at + CATCH_UP
        failed = {
            trouble.key: trouble.text
            for trouble, grace in graces.items()
            if trouble.final or (now - self._first_seen[trouble.key] > grace and not catching_up)
        }
        if failed:
            lines = "".join(f"\n- {text}" for text in list(failed.values())[:_SHOWN])
            more = f"\n- and {len(failed) - _SHOWN} more" if len(failed) > _SHOWN else ""
            if not all(key.startswith("gate ") for key in failed):
                more += "\nIf that has another cause, list its NAMESPACE/NAME, or the node, in nodepool_health_ignore."
            raise NodePoolError(f"Health is worse than before the {self._rules.job}:{lines}{more}")

    def _is_ignored(self, *names: str) -> bool:
        if self._rules.only is not None and not any(name in self._rules.only for name in names):
            return True
        return any(fnmatchcase(name, pattern) for name in names for pattern in self._rules.ignore)

    def _troubles(
        self,
        snapshot: Snapshot,
        green: Sequence[Node],
        dark: dict[str, set[WorkloadId]],
        moving: Collection[WorkloadId] | None,
    ) -> Iterator[Trouble]:
        # The pods of a lost node are not at fault themselves.
        alive, baseline, since = {node.name for node in green if node.ready}, self._baseline, self._since
        self._ran_on_green.update(
            pod.controller["uid"] for pod in snapshot.all(kinds.PODS) if pod.node in alive and pod.controller
        )
        yield from workload_troubles(snapshot, baseline, alive, since, moving or (), self._excuses.excused_restarts)
        yield from failed_jobs(snapshot, baseline, self._ran_on_green, since)
        for key, backends in dark.items():
            if not any(identity in (moving or ()) for identity in backends):
                yield service_trouble(key, backends)
        if moving is None:
            yield from node_troubles(green)

    def _is_gap_open(
        self, snapshot: Snapshot, dark: dict[str, set[WorkloadId]], moving: Collection[WorkloadId]
    ) -> bool:
        """Whether something is dark only because it is being moved. One that crashes is at fault itself."""
        behind_dark = set().union(*dark.values())
        return any(
            self._baseline.serving.get(workload.id)
            and workload.desired
            and (not workload.serving or (workload.id in behind_dark and workload.serving < workload.desired))
            and not any(pod.restarts and not (pod.ready or pod.terminating) for pod in workload.pods)
            and not self._is_ignored(workload.id.key)
            for workload in filter(None, map(snapshot.workloads.get, moving))
        )

    def _excuse_restarts(self, snapshot: Snapshot, green: Sequence[Node], in_gap: bool) -> None:
        excuses = self._excuses
        if in_gap:
            excuses.gap_until = time.time() + GAP_AFTERMATH
        for node in green if excuses.gap_until else ():
            for pod in snapshot.pods_on(node.name):
                end = last_exit(pod, self._since) if pod.restarts else None
                if end and (parse_time(end.get("finishedAt")) or 0) <= excuses.gap_until:
                    excuses.excused_restarts[pod.uid] = pod.restarts
