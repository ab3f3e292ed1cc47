"""Asks the cluster what a plan could only predict. A dry run passes through admission, and stores nothing."""

from __future__ import annotations

import json
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from .._drain.detach import detach_patch
from .._files import replace_file
from .._findings import Finding
from .._kube import kinds
from .._kube.client import MERGE_PATCH, ApiError, KubeClient, segment
from .._kube.objects import Pod
from .._kube.snapshot import Snapshot, Workload, WorkloadId
from .._plan.model import Plan, Scenario
from .._plan.planner import make_plan
from .._session import Session
from .._values import Json, digest, some, to_json
from .._workloads.classify import Classified, Method, classify_all
from .._workloads.foreign_policies import RESOURCES, ForeignPolicies
from . import alike

_DRY_RUN = {"dryRun": "All"}
_YES_HOLDS_FOR = 900.0
_NOT_ALLOWED = re.compile(r"cannot (create|patch) resource")
# The controller makes its pod once the old one has gone.
_NOT_A_REFUSAL = re.compile("quota|already exists|does not support dry run")
_ABOUT_THE_CALLER = re.compile(r"(?i)\b(user|username|userinfo|serviceaccount:|naked|bare|directly)")


def rehearsed_plan(session: Session, scenario: Scenario) -> Plan:
    """A workload whose pod cannot be detached moves one at a time. Each answer is asked for once."""
    snapshot, asked = scenario.snapshot, session.rehearsals
    if asked.foreign is None:
        asked.foreign = _foreign_policies(session.kube, snapshot)
    policy = replace(scenario.policy, foreign=asked.foreign)
    classified = classify_all(snapshot, scenario.leaving, policy, scenario.now)
    pods = {
        item.workload.id: (pod, item)
        for item in classified
        for pod in item.leaving
        if item.method is Method.SURGE and item.workload.owner and not (pod.detachment or pod.terminating)
    }
    asked.detach |= _detach_refusals(session, snapshot, {key: pods[key] for key in pods if key not in asked.detach})
    no_surge = {**scenario.policy.no_surge, **{identity: why for identity, why in asked.detach.items() if why}}
    return make_plan(replace(scenario, policy=replace(policy, no_surge=no_surge)))


def _detach_refusals(
    session: Session, snapshot: Snapshot, pods: Mapping[WorkloadId, tuple[Pod, Classified]]
) -> dict[WorkloadId, str]:
    """The plan's yes holds for this run's drain while it is recent, and the pod and the webhooks are the same."""
    run, webhooks = session.run, digest(snapshot.webhooks)
    file = Path(run.rehearsals_path) if run.rehearsals_path else None
    passed: dict[str, float] = json.loads(file.read_text()) if file and file.exists() else {}
    keys = {identity: digest(pod.uid, pod.labels, pod.spec, webhooks) for identity, (pod, _unused) in pods.items()}
    new = [item for item in pods if run.step != "work" or passed.get(keys[item], 0) < time.time() - _YES_HOLDS_FOR]
    shares = _may_share_answers(session, snapshot, len(new))
    answers = alike.answers(
        new,
        lambda item: _detach(session.kube, *pods[item]),
        lambda item: (item.kind, item.namespace, pods[item][1].label) if shares else item,
        yes="",
    )
    if file and answers:
        passed |= {keys[item]: time.time() if why == "" else 0 for item, why in answers.items()}
        replace_file(str(file), to_json(passed).encode())
    return {identity: answers.get(identity) or "" for identity in pods}


def _may_share_answers(session: Session, snapshot: Snapshot, workloads: int) -> bool:
    asked = session.rehearsals
    if workloads > alike.MANY and asked.has_own_admission is None:
        asked.has_own_admission = alike.has_own_admission(session.kube, snapshot)
    return workloads > alike.MANY and not asked.has_own_admission


def _detach(kube: KubeClient, pod: Pod, item: Classified, retry: bool = False) -> str | None:
    """Why it cannot be, if so; None if the answer does not tell. A missing right is a finding of its own."""
    assert item.workload.owner
    patch = detach_patch(pod, item.workload.owner, 0, item.label)
    del patch["metadata"]["resourceVersion"]
    try:
        answer = kube.request("PATCH", pod.path, patch, _DRY_RUN, MERGE_PATCH, retry=retry)
    except ApiError as error:
        if error.transient and "webhook" not in error.message:  # One that is down is no outage to wait out.
            return _detach(kube, pod, item, retry=True)
        is_refusal = error.status not in (404, 409) and not _NOT_ALLOWED.search(error.message)
        is_refusal = is_refusal and not _NOT_A_REFUSAL.search(error.message)
        return f"the API server refuses to change its pods ({error.message})" if is_refusal else None
    changed = Pod(answer).containers != pod.containers and answer["metadata"]["uid"] == pod.uid
    return "admission would change its running containers at any update" if changed else ""


def creation_findings(session: Session, plan: Plan, snapshot: Snapshot) -> list[Finding]:
    """Whether a pod of each workload's template would still be admitted."""
    workloads = [snapshot.workloads.get(move.workload) for move in plan.moves if move.method is not Method.END]
    unique = {item.id: item for item in workloads if item and item.owner and item.pods}
    denied: set[str] = set()
    # One that gets no successor first is always asked for itself: a refusal would find its pod gone.
    surging = {move.workload for move in plan.moves if move.method is Method.SURGE}
    sharing = surging if _may_share_answers(session, snapshot, len(unique)) else ()

    def refusal(identity: WorkloadId) -> ApiError | None:
        return None if identity.namespace in denied else _create(session.kube, unique[identity], denied)

    def likeness(identity: WorkloadId) -> object:
        owner = unique[identity].owner
        return (identity.namespace, alike.judged_part(owner.template)) if owner and identity in sharing else identity

    answers = alike.answers(list(unique), refusal, likeness, yes=None)
    findings = [
        found for identity, error in answers.items() if error for found in _judged(session.kube, identity, error)
    ]
    if unasked := [identity.key for identity in answers if identity.namespace in denied]:
        cause = (
            f"These credentials may not create pods, so the plan cannot tell whether {some(unasked)} would be admitted."
            " Nor can the drain pull images ahead."
        )
        findings.append(Finding("warning", "not_rehearsed", "Credentials", cause, "Bind bluegreen-nodepool-rehearsal."))
    return list(map(session.consents.applied_to, findings))


def _create(kube: KubeClient, workload: Workload, denied: set[str]) -> ApiError | None:
    assert workload.owner
    template, like = workload.owner.template, workload.pods[0]
    claimed = {item["metadata"]["name"] for item in workload.owner.spec.get("volumeClaimTemplates") or ()}
    volumes = [item for item in template["spec"].get("volumes") or () if item["name"] not in claimed]
    volumes += [{"name": name, "persistentVolumeClaim": {"claimName": f"{name}-{like.name}"}} for name in claimed]
    owners = like.detachment.owners if like.detachment else like.metadata["ownerReferences"]
    metadata = {
        "generateName": f"{workload.id.name[:50]}-",
        "labels": {**like.labels, **((template.get("metadata") or {}).get("labels") or {})},
        "annotations": (template.get("metadata") or {}).get("annotations"),
        "ownerReferences": [{**owner, "blockOwnerDeletion": False} for owner in owners],
    }
    body = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {**template["spec"], "volumes": volumes}}
    try:
        kube.request("POST", f"/api/v1/namespaces/{workload.id.namespace}/pods", body, _DRY_RUN, retry=False)
    except ApiError as error:
        if _NOT_ALLOWED.search(error.message):
            denied.add(workload.id.namespace)
        elif not _NOT_A_REFUSAL.search(error.message):
            return error
    return None


def _judged(kube: KubeClient, identity: WorkloadId, error: ApiError) -> Iterator[Finding]:
    """Only a refusal that its controller would meet too may block."""
    message = re.sub(r'^pods? "[^"]*" is (forbidden|invalid): ', "", error.message, flags=re.IGNORECASE).rstrip(".")
    if error.transient or _depends_on_the_caller(kube, message):
        cause = f"Its new pod could not be rehearsed: {message}."
        yield Finding("warning", "not_rehearsed", str(identity), cause, "See that its controller can create pods.")
    else:
        cause, remedy = f"Its new pod would be refused: {message}.", "Mend its template, or what refuses it."
        yield Finding("blocked", "pod_refused", str(identity), cause, remedy, f"unschedulable:{identity.key}")


def _depends_on_the_caller(kube: KubeClient, message: str) -> bool:
    if named := re.search(r"ValidatingAdmissionPolicy '([^']+)'", message):
        with suppress(ApiError):
            path = f"/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies/{segment(named[1])}"
            return bool(re.search("userInfo|authorizer", to_json(kube.get(path)["spec"])))
    return "denied" in message and bool(_ABOUT_THE_CALLER.search(message))


def _foreign_policies(kube: KubeClient, snapshot: Snapshot) -> ForeignPolicies:
    served = sorted((api.spec.get("group", ""), api.spec.get("version")) for api in snapshot.all(kinds.API_SERVICES))
    policies: dict[str, list[Json]] = {}
    for group, version in (pair for pair in served if pair[0] in RESOURCES):
        root, name = f"/apis/{group}/{version}", group
        try:
            for plural in {item["name"] for item in kube.get(root)["resources"]} & {*RESOURCES[group]}:
                if (name := f"{plural}.{group}") not in policies:
                    policies[name] = kube.items(f"{root}/{plural}")
        except ApiError:
            return ForeignPolicies(unreadable=name)
    return ForeignPolicies.of([policy for found in policies.values() for policy in found])
