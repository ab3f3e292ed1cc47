"""Pods that cannot move without loss or a gap, as the drain's own classification sees them."""

from __future__ import annotations

from collections.abc import Iterator

from .._findings import Finding, Verdict
from .._workloads.classify import CORDON_TAINT, DRAIN_TAINT, Classified, Method, ignores
from .._workloads.node_data import scratch_volumes
from .._workloads.withdraw import withdrawal
from .model import Fit, Move, Scenario


def pod_findings(scenario: Scenario, item: Classified) -> Iterator[Finding]:
    workload, subject = item.workload, str(item.workload.id)
    for pod in item.leaving:
        for obstacle in item.obstacles[pod.uid] if not pod.terminating else ():
            consent = obstacle.consent and f"{obstacle.consent}:{workload.id.key}"
            if obstacle.lifted(scenario.policy.consents, workload, pod):
                remedy = f"Allowed by the consent {obstacle.consent}."
                yield Finding("warning", obstacle.code, subject, obstacle.cause, remedy)
            else:
                verdict: Verdict = "warning" if obstacle.passes else "blocked"
                yield Finding(verdict, obstacle.code, subject, obstacle.cause, obstacle.remedy, consent)
    if item.method is Method.END:
        return
    pod = item.leaving[0]
    if not pod.spec.get("readinessGates") and not any(
        "readinessProbe" in container or "startupProbe" in container for container in pod.containers
    ):
        cause = "It has no readiness probe, so a new pod counts as serving as soon as it starts."
        remedy = "Add a probe, or give it a settle time in nodepool_workloads."
        yield Finding("warning", "no_readiness_probe", subject, cause, remedy)
    if not item.gap and (objection := withdrawal(pod, item, scenario.snapshot, scenario.policy).objection):
        cause = (
            f"With no preStop hook it may drop requests as it stops. It cannot leave its Service first: {objection}."
        )
        remedy = (
            "Add lifecycle: {preStop: {sleep: {seconds: 5}}} to its container, and finish open requests on SIGTERM."
        )
        yield Finding("warning", "abrupt_stop", subject, cause, remedy)
    if workload.id.kind != "StatefulSet" and scratch_volumes(pod):
        cause = "Its new pods start with empty emptyDir volumes."
        yield Finding("warning", "scratch_data", subject, cause, "Nothing to do if they hold only caches.")
    if ignores(pod, CORDON_TAINT):
        cause = "It tolerates the cordon, so its new pods may land on the old nodes again."
        remedy = "The drain adds a taint of its own to keep them off."
        if ignores(pod, DRAIN_TAINT):
            remedy = "It tolerates every taint, so the drain gives up after three returns. Narrow its tolerations."
        yield Finding("warning", "tolerates_cordon", subject, cause, remedy)


def move_of(scenario: Scenario, item: Classified, fit: Fit | None) -> Move:
    waits = any(
        obstacle.passes and not obstacle.lifted(scenario.policy.consents, item.workload, pod)
        for pod in item.leaving
        for obstacle in item.obstacles[pod.uid]
    )
    how = "waits" if waits else "gap" if item.gap else item.method.value
    rule = item.rule.match if item.rule in scenario.policy.rules else ""
    return Move(item.workload.id, len(item.leaving), item.method, how, item.why_no_surge, fit, rule)
