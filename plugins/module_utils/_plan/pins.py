"""Workloads whose selectors name the old pool, and the edit that lets each run on both."""

from __future__ import annotations

import json
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from .._findings import Finding
from .._kube import kinds
from .._kube.objects import KubeObject, scaled
from .._kube.snapshot import WorkloadId
from .._values import Json, merge_patch, merged, some
from .._workloads.classify import Classified, single_writer_claim
from .demand import REQUIRED, Demand, node_terms
from .model import Repin, Scenario
from .movers import Mover
from .node_rules import unmet_selectors
from .scheduler import Nodes

_POOL_KEY = re.compile(r"(pool|nodegroup|instancegroup|node-group)(-?name|-?id)?$|instance-type$|machine-family$", re.I)
_FLUX_LABELS = ("kustomize.toolkit.fluxcd.io/name", "helm.toolkit.fluxcd.io/name")
_HELM_RELEASE = "meta.helm.sh/release-name"
Widening = dict[str, tuple[set[str], set[str]]]
"""For each label that tells the pools apart, its values on the old nodes and on the new."""


def pod_spec_of(kind: str, owner: KubeObject) -> Json:
    return dict((owner.spec["jobTemplate"]["spec"] if kind == "CronJob" else owner.spec)["template"]["spec"])


def is_reconciled(owner: KubeObject | None) -> bool:
    """Whether the cloud's add-on manager undoes any edit."""
    return owner is not None and owner.labels.get("addonmanager.kubernetes.io/mode") == "Reconcile"


def _nested(kind: str, pod_spec: Json) -> Json:
    patch = {"spec": {"template": {"spec": pod_spec}}}
    return {"spec": {"jobTemplate": patch}} if kind == "CronJob" else patch


def widened(spec: Json, widening: Widening) -> Json:
    """`spec` with each selector on an old value turned into a node affinity for the old and the new."""

    def wider(expression: Json) -> Json:
        old, new = widening.get(expression["key"], (set(), set()))
        values = expression.get("values") or []
        if expression["operator"] != "In" or not old & set(values) or new & set(values):
            return expression
        return {**expression, "values": [*values, *sorted(new)]}

    selector = spec.get("nodeSelector") or {}
    as_affinity = ({"key": key, "operator": "In", "values": [value]} for key, value in selector.items())
    moved = [wider(item) for item in as_affinity if wider(item) != item]
    terms = [
        {**term, "matchExpressions": expressions} if expressions else term
        for term in node_terms(spec) or [{}]
        for expressions in [[*map(wider, term.get("matchExpressions") or ()), *moved]]
    ]
    if terms == (node_terms(spec) or [{}]):
        return spec
    edit: Json = {"affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": terms}}}}
    if moved:
        edit["nodeSelector"] = {item["key"]: None for item in moved} if len(moved) < len(selector) else None
    return merged(spec, edit)


def most_unavailable(deployment: KubeObject) -> int:
    """How many pods its own rollout stops before their successors are Ready."""
    strategy, replicas = deployment.spec.get("strategy") or {}, deployment.spec.get("replicas", 1)
    if strategy.get("type") == "Recreate":
        return int(replicas)
    update = strategy.get("rollingUpdate") or {}
    unavailable = scaled(update.get("maxUnavailable", "25%"), replicas, round_up=False)
    return unavailable or int(not scaled(update.get("maxSurge", "25%"), replicas))


@dataclass(frozen=True)
class Pin:
    workload: WorkloadId
    owner: KubeObject | None
    """What holds the pod template, if that can be edited."""
    labels: str
    """The labels that it selects, as text."""
    classified: Classified | None = None
    """None when it has no pod to move."""


class Pins:
    def __init__(self, scenario: Scenario, nodes: Nodes) -> None:
        self._scenario, self._nodes = scenario, nodes
        self._old = [slot.node for name, slot in nodes.slots.items() if name in scenario.leaving]
        self._pinned: dict[str, str] = {}
        self.found: list[Pin] = []
        self.repins: list[Repin] = []

    @cached_property
    def _widening(self) -> Widening:
        widening = {}
        for key in {key for node in self._old for key in node.labels}:
            old = {node.labels[key] for node in self._old if key in node.labels}
            new = {slot.node.labels[key] for slot in self._nodes.destination if key in slot.node.labels}
            if new - old and (_POOL_KEY.search(key) or old == {self._scenario.old_pool}):
                widening[key] = (old, new - old)
        return widening

    def _pinned_by(self, demand: Demand) -> str:
        if demand.node_rules not in self._pinned:
            wider, labels = widened(demand.spec, self._widening), ""
            slots = self._nodes.destination
            if wider is not demand.spec and all(unmet_selectors(demand.spec, slot.node) for slot in slots):
                node = next((slot.node for slot in slots if not unmet_selectors(wider, slot.node)), None)
                unmet = unmet_selectors(demand.spec, node) if node else []
                labels = some(f"{item['key']}={','.join(item.get('values') or ())}" for item in unmet)
            self._pinned[demand.node_rules] = labels
        return self._pinned[demand.node_rules]

    def unpin(self, mover: Mover) -> None:
        """Note a pin, and plan on as if it were edited, so that whatever else is wrong shows in the same pass."""
        first, workload = mover.new[0], mover.classified.workload
        elsewhere = self._nodes.candidates(first).slots or any(
            not unmet_selectors(first.spec, slot.node) for slot in self._nodes.fresh
        )
        if not elsewhere and (labels := self._pinned_by(first)):
            owner = workload.owner if workload.id.kind in kinds.EDITABLE else None
            self.found.append(Pin(workload.id, owner, labels, mover.classified))
            mover.new = [replace(demand, spec=widened(demand.spec, self._widening)) for demand in mover.new]

    def find_idle(self) -> None:
        """Templates that have no pod to move now, but whose next pod will find the old pool gone."""
        for kind in ("Deployment", "StatefulSet", "DaemonSet", "CronJob") if self._scenario.destination else ():
            for owner in self._scenario.snapshot.all(kinds.EDITABLE[kind]):
                if kind in ("Deployment", "StatefulSet") and owner.spec.get("replicas"):
                    continue
                demand = Demand("", owner.namespace, {}, pod_spec_of(kind, owner))
                if (labels := self._pinned_by(demand)) and any(
                    not unmet_selectors(demand.spec, node) for node in self._old
                ):
                    self.found.append(Pin(WorkloadId(kind, owner.namespace, owner.name), owner, labels))

    def findings(self, no_overlap: set[WorkloadId]) -> Iterator[Finding]:
        for pin in self.found:
            yield from self._findings(pin, pin.workload in no_overlap)

    def _findings(self, pin: Pin, no_overlap: bool) -> Iterator[Finding]:
        subject, kind = str(pin.workload), pin.workload.kind
        cause = f"It selects {pin.labels}, which the nodes it would go to lack."
        blocked = Finding("blocked", "pinned", subject, cause, "", f"unschedulable:{pin.workload.key}")
        finding = blocked if pin.classified else Finding("warning", "pinned_idle", subject, cause, "")
        before = pod_spec_of(kind, pin.owner) if pin.owner else {}
        after = widened(before, self._widening)
        if pin.owner is None or after == before:
            where = "the resource that makes its pods" if pin.owner is None else "the admission rule that adds it"
            yield replace(finding, remedy=f"Let the selector admit both pools, in {where}.")
            return
        patch, undo = _nested(kind, merge_patch(before, after)), _nested(kind, merge_patch(after, before))
        manager, reverts = self._manager(pin.owner)
        obstacle = f"{manager} would revert an edit" if reverts else self._stalls(pin, no_overlap)
        if self._scenario.repin and not obstacle:
            self.repins.append(Repin(pin.workload, pin.owner.uid, patch, undo))
            remedy = "The run edits its template to admit both pools, and a rollback undoes that."
            remedy += " Helm owns it, so make the same change in the chart's values." if manager else ""
            yield Finding("warning", "repinned", subject, cause, remedy)
            if pin.classified and kind == "Deployment" and most_unavailable(pin.owner) >= pin.owner.spec["replicas"]:
                cause = "Editing it starts a rollout, and its strategy lets that stop every pod at once."
                remedy = "Lower its maxUnavailable, or consent to the gap."
                yield Finding("blocked", "repin_downtime", subject, cause, remedy, f"downtime:{pin.workload.key}")
            return
        remedy = "This patch lets it run on both pools."
        remedy += f" {manager} owns it, so the change belongs in Git." if manager else ""
        remedy += f" nodepool_repin leaves it alone: {obstacle}." if obstacle else " nodepool_repin: true applies it."
        words = [
            "kubectl",
            "-n",
            pin.workload.namespace,
            "patch",
            kind.lower(),
            pin.workload.name,
            "--type=merge",
            "-p",
        ]
        yield replace(finding, remedy=remedy, command=shlex.join([*words, json.dumps(patch, separators=(",", ":"))]))

    def _stalls(self, pin: Pin, no_overlap: bool) -> str:
        if pin.classified is None or pin.owner is None or pin.workload.kind == "ReplicaSet":
            return ""
        update = (pin.owner.spec.get("updateStrategy") or {}).get("rollingUpdate") or {}
        if pin.owner.spec.get("paused") or update.get("partition"):
            return "its rollouts are paused or partitioned"
        rule, obstacles = pin.classified.rule, pin.classified.obstacles.values()
        if rule.has_commands or rule.settle or any(obstacle.passes for own in obstacles for obstacle in own):
            return "a rollout would not wait for its commands, settle time or hold marks"
        single_writer = single_writer_claim(pin.classified.leaving[0], self._scenario.snapshot)
        if pin.workload.kind == "Deployment" and not most_unavailable(pin.owner) and (no_overlap or single_writer):
            return "its rollout would wait for a pod that cannot start beside the old one"
        return ""

    @cached_property
    def _argo_is_installed(self) -> bool:
        controllers = (
            *self._scenario.snapshot.all(kinds.DEPLOYMENTS),
            *self._scenario.snapshot.all(kinds.STATEFUL_SETS),
        )
        return any(item.labels.get("app.kubernetes.io/part-of") == "argocd" for item in controllers)

    def _manager(self, owner: KubeObject) -> tuple[str, bool]:
        """Who else writes this object, and whether they put it back at once."""
        labels, annotations = owner.labels, owner.annotations
        by_helm = _HELM_RELEASE in annotations
        # Before 3.0, Argo CD marks what it tracks only with a label that charts use too, and renders charts itself.
        rendered = labels.get("app.kubernetes.io/managed-by") == "Helm"
        by_label = "app.kubernetes.io/instance" in labels and not by_helm and (rendered or self._argo_is_installed)
        if any(key in labels for key in _FLUX_LABELS):
            return "Flux", True
        if "argocd.argoproj.io/tracking-id" in annotations or "argocd.argoproj.io/instance" in labels or by_label:
            return "Argo CD", True
        if annotations.get("configmanagement.gke.io/managed") == "enabled":
            return "Config Sync", True
        if is_reconciled(owner):
            return "The add-on manager", True
        if owner.controller:
            return f"{owner.controller['kind']} {owner.controller['name']}", True
        return "Helm" if by_helm else "", False
