"""What the plan says of apps: which have no profile yet, what cannot be read, and what will need a person."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator

from .._findings import Finding
from .._kube.objects import Pod
from .._kube.snapshot import Snapshot, Workload
from .._workloads.app_status import read_status
from .._workloads.policy import Policy
from .._workloads.profiles import NONE, Profile


def app_findings(snapshot: Snapshot, policy: Policy, moving: Iterable[Workload]) -> Iterator[Finding]:
    for workload in moving:
        rule = policy.rule_for(workload)
        if rule.app:
            yield from _status_findings(rule.app, workload, snapshot)
        is_left_alone = rule.has_commands or rule.profile is NONE or len(workload.pods) < 2
        # An operator that switches over needs no help.
        if not is_left_alone and not (rule.app and rule.app.operator_hands_over):
            yield from _suggestion(workload, snapshot, policy)


def _status_findings(profile: Profile, workload: Workload, snapshot: Snapshot) -> Iterator[Finding]:
    subject, reading = str(workload.id), read_status(profile, workload, snapshot)
    if reading.unknown:
        cause = f"The profile {profile.name} cannot tell when it is whole, since {reading.unknown}."
        remedy = "Its pods move one at a time, on their readiness alone. Mend that, or give it a ready_check."
        yield Finding("warning", "app_status_unknown", subject, cause, remedy)
    elif reading.unwell and len(workload.pods) > 1:
        remedy = "The drain waits until it is. Mend it first; a rule with profile: none moves it as it is."
        yield Finding("warning", "app_unwell", subject, f"It is not whole: {reading.unwell}.", remedy)
    if profile.warning:
        remedy = "Be at hand during the drain. Its progress line says what it waits for."
        yield Finding("warning", "app_needs_attention", subject, profile.warning, remedy)


def _suggestion(workload: Workload, snapshot: Snapshot, policy: Policy) -> Iterator[Finding]:
    """A profile that runs commands applies only where a rule says so: a pod's labels must not start any."""
    for profile in policy.profiles:
        if profile.has_commands and _looks_like(profile, workload.pods[0], snapshot):
            cause = f"It looks like {profile.name}, whose pods can be Ready before it is safe to move the next."
            remedy = "Put this first in nodepool_workloads, so that its followers move first and its leader hands over:"
            line = f"- {{match: {json.dumps(workload.id.key)}, profile: {profile.name}}}"
            yield Finding("warning", "profile_available", str(workload.id), cause, remedy, command=line)
            return


def _looks_like(profile: Profile, pod: Pod, snapshot: Snapshot) -> bool:
    if profile.client:
        return profile.client.runs_in(
            pod, (other for item in snapshot.workloads_in(pod.namespace) for other in item.pods)
        )
    return bool(profile.selector and profile.selector(pod))
