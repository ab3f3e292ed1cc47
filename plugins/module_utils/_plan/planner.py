"""Snapshot in, plan out."""

from __future__ import annotations

from .._drain.classify import classify_all
from .._findings import Finding
from .._kube.kinds import DRAIN_KINDS
from .model import Plan, Scenario

PLAN_KINDS = DRAIN_KINDS


def make_plan(scenario: Scenario) -> Plan:
    findings = []
    for item in classify_all(scenario.snapshot, scenario.leaving, scenario.policy, scenario.now):
        for pod in item.leaving:
            for obstacle in item.obstacles[pod.uid]:
                blocks = not obstacle.passes and not obstacle.lifted(scenario.policy.consents, item.workload, pod)
                consent = obstacle.consent and f"{obstacle.consent}:{item.workload.id.key}"
                subject = str(item.workload.id)
                findings.append(
                    Finding(
                        "blocked" if blocks else "warning",
                        obstacle.code,
                        subject,
                        obstacle.cause,
                        obstacle.remedy,
                        consent,
                    )
                )
    return Plan(list(dict.fromkeys(findings)))
