"""What is wrong before anything moves. It is reported so that nobody blames the move for it."""

from __future__ import annotations

from collections.abc import Iterator

from .._findings import Finding
from .._kube.snapshot import Workload
from .model import Scenario


def trouble_findings(scenario: Scenario) -> Iterator[Finding]:
    snapshot = scenario.snapshot
    for node in snapshot.nodes:
        if not node.ready and node.name in scenario.leaving:
            cause = "It is not Ready, so its pods may never finish stopping."
            yield Finding("warning", "node_not_ready", f"Node {node.name}", cause, "Repair it, or remove its machine.")
        elif not node.ready:
            yield Finding(
                "warning", "node_not_ready", f"Node {node.name}", "It is not Ready.", "It takes no pods until it is."
            )
    for workload in snapshot.workloads.values():
        subject = str(workload.id)
        if snapshot.rolling_out(workload):
            if any(pod.node in scenario.leaving for pod in workload.pods):
                yield _rollout(workload)
        elif workload.id.kind != "Job" and workload.serving < workload.desired:
            reasons = (pod.waiting_reason or (pod.unschedulable and "Pending") for pod in workload.pods)
            reason = next(filter(None, reasons), "")
            cause = (
                f"Only {workload.serving} of its {workload.desired} pods are Ready{f' ({reason})' if reason else ''}."
            )
            remedy = "Mend it first if you can: the drain waits for new pods to be Ready."
            yield Finding("warning", "workload_unhealthy", subject, cause, remedy)


def _rollout(workload: Workload) -> Finding:
    owner, subject = workload.owner, str(workload.id)
    failed = owner and owner.observed and owner.condition("Progressing").get("reason") == "ProgressDeadlineExceeded"
    if not (owner and (failed or (owner.spec.get("paused") and owner.observed))):
        remedy = "The drain lets it finish first; complete or undo it if it is stuck."
        return Finding("warning", "rollout_under_way", subject, "A rollout is under way.", remedy)
    cause = f"Its rollout {'has passed its deadline' if failed else 'is paused half way'}, and would never end."
    command = f"kubectl -n {owner.namespace} rollout {'undo' if failed else 'resume'} deployment/{owner.name}"
    return Finding("blocked", "rollout_stuck", subject, cause, "Mend the new revision, or undo it.", command=command)
