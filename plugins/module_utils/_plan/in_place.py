"""What new labels and taints on a pool's own nodes do to the pods there. Pure."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from .._findings import Finding
from .._kube.objects import Node
from .._kube.selectors import tolerates
from .._kube.snapshot import Snapshot
from .._values import Json, merge_patch, merged, some
from .._workloads.behaviour import is_agent
from .._workloads.policy import Policy
from .dependents import Dependents
from .model import Removal


def relabelled(nodes: Sequence[Node], before: Node, after: Node) -> list[Node]:
    """`nodes` with the change that turns the pool's model node `before` into `after`; empty if there is none."""
    labels = merge_patch(before.labels, after.labels)
    if not labels and before.taints == after.taints:
        return []
    replaced = {(taint["key"], taint["effect"]) for taint in (*before.taints, *after.taints)}

    def changed(node: Node) -> Node:
        taints = [taint for taint in node.taints if (taint["key"], taint["effect"]) not in replaced]
        return Node(merged(node.raw, {"metadata": {"labels": labels}, "spec": {"taints": taints + after.taints}}))

    return list(map(changed, nodes))


def in_place_findings(snapshot: Snapshot, old: Sequence[Node], new: Sequence[Node], policy: Policy) -> list[Finding]:
    """To whatever selects or tolerates, a node that changes is one that ends and another that comes."""
    dependents = Dependents(snapshot, Removal(tuple(old), tuple(new)), policy)
    findings = [*_evictions(snapshot, old, new), *dependents.findings()]
    return [policy.consents.applied_to(finding) for finding in dict.fromkeys(findings)]


def _evictions(snapshot: Snapshot, old: Sequence[Node], new: Sequence[Node]) -> Iterator[Finding]:
    evicted: dict[str, dict[str, None]] = {}
    for before, after in zip(old, new, strict=True):
        added = (item for item in after.taints if item["effect"] == "NoExecute" and not _has(before, item))
        for taint in added:
            for pod in snapshot.pods_on(before.name):
                lasting = [item for item in pod.spec.get("tolerations") or () if "tolerationSeconds" not in item]
                if not (tolerates(lasting, taint) or pod.terminating or is_agent(pod, snapshot)):
                    evicted.setdefault(str(snapshot.owner_of(pod)[0]), {})[f"{taint['key']}:NoExecute"] = None
    for subject, taints in evicted.items():
        cause = f"The new taint {some(taints)} would evict its pods all at once, past any budget."
        remedy = "Let it tolerate the taint, drain those nodes first, or migrate to a new pool that has the taint."
        yield Finding("blocked", "evicting_taint", subject, cause, remedy)


def _has(node: Node, taint: Json) -> bool:
    return any(
        all(held.get(key, "") == taint.get(key, "") for key in ("key", "value", "effect")) for held in node.taints
    )
