"""Pods that cannot move without loss or a gap, as the drain's own classification sees them."""

from __future__ import annotations

from collections.abc import Iterator

from .._findings import Finding, Verdict
from .._kube.objects import Pod
from .._workloads.balancers import HOOK_SECONDS, gates_of
from .._workloads.behaviour import CORDON_TAINT, has_clients, has_probe, is_add_on
from .._workloads.classify import Classified, Method, ignores
from .._workloads.steering import heeds_our_taint
from .._workloads.withdraw import withdrawal
from .model import Fit, Move, Scenario
from .pins import is_reconciled


def pod_findings(scenario: Scenario, item: Classified) -> Iterator[Finding]:
    workload, subject = item.workload, str(item.workload.id)
    for pod in item.leaving:
        for obstacle in item.obstacles[pod.uid] if not pod.terminating else ():
            consent = obstacle.consent and f"{obstacle.consent}:{workload.id.key}"
            if obstacle.lifted(scenario.policy.consents, workload, pod):
                remedy = obstacle.remedy if obstacle.excused else f"Allowed by the consent {obstacle.consent}."
                yield Finding("warning", obstacle.code, subject, obstacle.cause, remedy)
            else:
                verdict: Verdict = "warning" if obstacle.passes else "blocked"
                yield Finding(verdict, obstacle.code, subject, obstacle.cause, obstacle.remedy, consent)
    if item.method is not Method.END:
        yield from _risks(scenario, item, item.leaving[0])


def _risks(scenario: Scenario, item: Classified, pod: Pod) -> Iterator[Finding]:
    """Nobody can mend the cloud's own add-ons."""
    subject, quiet = str(item.workload.id), is_add_on(pod) or is_reconciled(item.workload.owner)
    if scenario.snapshot.services_of(pod) and not has_probe(pod, item.workload):
        cause = f"It has no readiness probe, so a new pod counts as serving once it has run for {item.settle:g}s."
        remedy = "If it takes longer to start, add a probe, or give it a settle time in nodepool_workloads."
        yield Finding("warning", "no_readiness_probe", subject, cause, remedy, quiet=quiet)
    if not item.gap and (objection := withdrawal(pod, item, scenario.snapshot, scenario.policy).objection):
        seconds, lack = (HOOK_SECONDS, "too short a") if item.targeted else (5, "no")
        cause = f"With {lack} preStop hook it may drop requests. It cannot leave its Service first: {objection}."
        remedy = (
            f"Add lifecycle: {{preStop: {{sleep: {{seconds: {seconds}}}}}}} to each container, within its grace "
            "period, and finish open requests on SIGTERM."
        )
        quiet_stop = quiet or not has_clients(pod, scenario.snapshot)
        yield Finding("warning", "abrupt_stop", subject, cause, remedy, quiet=quiet_stop)
    if item.targeted and not gates_of(pod):
        delay = scenario.policy.balancer_delay
        cause = f"A load balancer sends to its pods, which have no gate: a new one counts once Ready for {delay:g}s."
        remedy = "On AWS, label its namespace elbv2.k8s.aws/pod-readiness-gate-inject=enabled. New pods then get one."
        yield Finding("warning", "no_readiness_gate", subject, cause, remedy, quiet=quiet)
    if ignores(pod, CORDON_TAINT):
        cause = "It tolerates the cordon, so its new pods may land on the old nodes again."
        remedy, is_kept_off = "The drain adds a taint of its own to keep them off.", heeds_our_taint(pod)
        if not is_kept_off:
            remedy = "It tolerates every taint, so the drain gives up after three returns. Narrow its tolerations."
        yield Finding("warning", "tolerates_cordon", subject, cause, remedy, quiet=is_kept_off)


def is_waited_for(item: Classified, scenario: Scenario) -> bool:
    return any(
        obstacle.passes and not obstacle.lifted(scenario.policy.consents, item.workload, pod)
        for pod in item.leaving
        for obstacle in item.obstacles[pod.uid]
    )


def move_of(scenario: Scenario, item: Classified, fit: Fit | None) -> Move:
    how = "waits" if is_waited_for(item, scenario) else "gap" if item.gap else item.method.value
    rule = item.rule.match if item.rule in scenario.policy.rules else ""
    return Move(item.workload.id, len(item.leaving), item.method, how, item.why_no_surge, fit, rule)
