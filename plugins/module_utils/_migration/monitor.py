"""Watches health over time, and stops the run when a trouble is final or has lasted too long."""

from __future__ import annotations

import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from .._errors import NodePoolError
from .._kube.cluster import Cluster
from .._kube.objects import Node
from .._kube.snapshot import Snapshot, WorkloadId
from .gates import Gate, GateReader
from .health import Baseline, Trouble, node_troubles, workload_troubles

# After an outage, the cluster's own controllers must find their leaders and catch up.
CATCH_UP = 120.0
_SHOWN = 10


@dataclass(frozen=True)
class HealthRules:
    grace: float
    ignore: Sequence[str]
    gates: Sequence[Gate]


class Monitor:
    def __init__(self, cluster: Cluster, rules: HealthRules, baseline: Baseline, since: float) -> None:
        self._run = cluster.kube.run
        self._rules = rules
        self._baseline = baseline
        self._since = since
        self._gates = GateReader(rules.gates, cluster.wake)
        self._first_seen: dict[str, float] = {}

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
        # The pods of a lost node are not at fault themselves.
        alive = {node.name for node in green if node.ready}
        found = list(workload_troubles(snapshot, self._baseline, alive, self._since, moving or ()))
        if moving is None:
            found += node_troubles(green)
        graces = {
            trouble: self._rules.grace
            for trouble in found
            if not any(fnmatchcase(trouble.subject, pattern) for pattern in self._rules.ignore)
        }
        for gate, reading in self._gates.latest():
            if reading.problem and (reading.has_data or moving is None):
                trouble = Trouble(
                    f"gate {gate.name} {reading.has_data}", gate.name, f"gate {gate.name} {reading.problem}"
                )
                graces[trouble] = gate.grace if reading.has_data else max(gate.grace, self._rules.grace)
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
            raise NodePoolError(f"Health is worse than before the migration:{lines}{more}")
        return [trouble.text for trouble in graces]
