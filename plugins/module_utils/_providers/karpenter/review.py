"""What Karpenter would accept and then not do, or do behind a run's back."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence

from ..._findings import Finding
from ..._kube.client import ApiError, KubeClient, segment
from ..._kube.objects import KubeObject
from ..._values import Json, at, format_time, one_line, some, try_duration
from .claims import NodeClaim
from .spec import NODE_CLASS

_EXPIRY_NOTICE = 86400.0
_OWNERS = {
    "argocd.argoproj.io/": "Argo CD",
    "kustomize.toolkit.fluxcd.io/": "Flux",
    "helm.toolkit.fluxcd.io/": "Flux",
    "meta.helm.sh/": "Helm",
}


def schema_findings(kube: KubeClient, method: str, path: str, body: Json, name: str) -> Iterator[Finding]:
    """By a dry run, since the rules differ between releases and clouds."""
    content_type = "application/merge-patch+json" if method == "PATCH" else "application/json"
    try:
        kube.request(method, path, body, {"dryRun": "All", "fieldValidation": "Strict"}, content_type)
    except ApiError as error:
        if error.status in (400, 422):
            cause = f"The cluster refuses its spec: {error.message.rstrip('.')}."
            yield Finding("blocked", "pool_schema", f"Pool {name}", cause, "Change the spec.")
        elif error.status not in (403, 404, 409):  # The plan names a missing right by itself.
            raise


def node_class_findings(kube: KubeClient, name: str, spec: Json) -> Iterator[Finding]:
    reference, subject = at(spec, NODE_CLASS), f"Pool {name}"
    named = f"{reference['kind']} {reference['name']}"
    try:
        node_class = _node_class(kube, reference)
    except ApiError as error:
        if error.status != 403:
            raise
        remedy = f"Grant get on that kind, in the group {reference['group']}."
        yield Finding("warning", "not_checked", subject, f"These credentials may not read its {named}.", remedy)
        return
    if node_class is None:
        remedy = f"Create it, or correct the spec's {NODE_CLASS}."
        yield Finding("blocked", "node_class", subject, f"Its {named} does not exist.", remedy)
    elif node_class.terminating or not node_class.is_true("Ready"):
        said = "it is being deleted" if node_class.terminating else node_class.condition("Ready").get("message")
        cause = f"Its {named} is not Ready, so Karpenter launches nothing: {one_line(said or 'it gives no reason')}."
        yield Finding("blocked", "node_class", subject, cause, "Mend it, or name another.")


def _node_class(kube: KubeClient, reference: Json) -> KubeObject | None:
    if group := kube.find(f"/apis/{segment(reference['group'])}"):
        root = f"/apis/{group['preferredVersion']['groupVersion']}"
        for resource in kube.get(root)["resources"]:
            if resource["kind"] == reference["kind"] and "/" not in resource["name"]:
                raw = kube.find(f"{root}/{resource['name']}/{segment(reference['name'])}")
                return KubeObject(raw) if raw else None
    return None


def expiry_findings(name: str, claims: Sequence[NodeClaim]) -> Iterator[Finding]:
    lives = {claim: try_duration(claim.spec.get("expireAfter")) for claim in claims}
    ends = {claim: claim.created + life for claim, life in lives.items() if life is not None}
    if soon := sorted((claim for claim in ends if ends[claim] < time.time() + _EXPIRY_NOTICE), key=ends.__getitem__):
        nodes = some(claim.status.get("nodeName", claim.name) for claim in soon)
        cause = (
            f"Karpenter removes {nodes} for their age, the first at {format_time(ends[soon[0]])}. No hold stops that."
        )
        remedy = "Let the soak end before then, or expect a rollback to wait for new machines."
        yield Finding("warning", "node_expiry", f"Pool {name}", cause, remedy)


def owner_findings(pool: KubeObject) -> Iterator[Finding]:
    keys = [*pool.labels, *pool.annotations]
    if tool := next((tool for prefix, tool in _OWNERS.items() if any(key.startswith(prefix) for key in keys)), None):
        cause = f"{tool} manages it, and may open it during the drain or make it again once it is deleted."
        remedy = "Suspend its sync, and take the pool out of the source when the run is over."
        yield Finding("warning", "pool_owner", f"Pool {pool.name}", cause, remedy)
