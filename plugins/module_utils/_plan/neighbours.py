"""Other programs that act on the same pods: those that evict, and those that could not be read."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator, Sequence

from .._findings import Finding
from .._kube import kinds
from .._kube.objects import ROLLOUT, KubeObject
from .._kube.snapshot import Snapshot
from .._values import Json
from .._workloads.behaviour import CORDON_TAINT
from .._workloads.classify import DRAIN_TAINT, Classified
from .._workloads.rollouts import why_unknown
from .pins import pod_spec_of

_DESCHEDULER = re.compile(r"(^|[/-])descheduler(-rhel\d+)?([:@]|$)")
_STOPS = {"Deployment": '{"spec":{"replicas":0}}', "CronJob": '{"spec":{"suspend":true}}'}


def neighbour_findings(snapshot: Snapshot, classified: Sequence[Classified]) -> Iterator[Finding]:
    if not classified:
        return
    yield from _deschedulers(snapshot)
    remedy = "Apply rbac/nodepool.yml if a right is missing."
    if why := snapshot.unreadable.get(kinds.TARGET_BINDINGS):
        cause = f"A pod that it targets is known only by its readiness gate, and may else drop requests: {why}."
        yield Finding("warning", "not_readable", "AWS Load Balancer Controller", cause, remedy)
    for item in (item for item in classified if item.workload.id.kind == ROLLOUT and item.workload.owner):
        subject = str(item.workload.id)
        if why := why_unknown(item.workload, snapshot):
            cause = f"It gets no successor first, and a release under way is not waited for: {why}."
            yield Finding("warning", "not_readable", subject, cause, remedy)
        if item.rule.strategy == "restart":
            cause = "Its strategy is restart, but a Rollout's restart evicts pods on every node with no successor."
            yield Finding("warning", "not_restarted", subject, cause, "It moves as under auto. Remove the strategy.")


def _deschedulers(snapshot: Snapshot) -> Iterator[Finding]:
    """By default one evicts every pod that does not tolerate a cordon, with no successor."""
    cause = "It is a descheduler, which may evict every pod of the cordoned nodes at once."
    remedy = (
        f"Stop it for the drain. Consent only once its excludedTaints has {CORDON_TAINT['key']} and "
        f"{DRAIN_TAINT['key']}, or it has no RemovePodsViolatingNodeTaints."
    )
    for kind, owner in _runners(snapshot):
        if _deschedules(owner, owner.spec if kind == "Pod" else pod_spec_of(kind, owner)):
            action = ["patch", kind.lower(), owner.name, "-p", _STOPS.get(kind, "")]
            command = shlex.join(["kubectl", "-n", owner.namespace, *action]) if kind in _STOPS else None
            # A run that has begun outlasts its CronJob's suspension, and takes the same consent.
            parent = owner.controller if kind == "Job" else None
            consent = f"other_evictor:{owner.namespace}/{parent['name'] if parent else owner.name}"
            yield Finding("blocked", "other_evictor", f"{kind} {owner.key}", cause, remedy, consent, command)


def _runners(snapshot: Snapshot) -> Iterator[tuple[str, KubeObject]]:
    """Whatever has a pod now, or will start one by itself."""
    yield from (("CronJob", item) for item in snapshot.all(kinds.CRON_JOBS) if not item.spec.get("suspend"))
    for identity, workload in snapshot.workloads.items():
        if workload.desired and (owner := workload.owner or (identity.kind == "Pod" and workload.pods[0])):
            yield identity.kind, owner


def _deschedules(owner: KubeObject, spec: Json) -> bool:
    containers = spec.get("containers") or ()
    words = {word for item in containers for word in (*(item.get("command") or ()), *(item.get("args") or ()))}
    is_named = owner.labels.get("app.kubernetes.io/name") == "descheduler"
    is_one = is_named or any(_DESCHEDULER.search(item.get("image", "")) for item in containers)
    return is_one and not words & {"--dry-run", "--dry-run=true"}
