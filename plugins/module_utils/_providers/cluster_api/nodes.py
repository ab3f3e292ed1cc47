"""The Nodes that a design will have."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ..._kube.objects import KubeObject, Node
from ..._values import Json, at
from ..base import Pool
from ..prediction import predicted_nodes
from .names import CAPACITY
from .spec import has_same_machines, is_entry

# Cluster API passes no other label from a Machine to its Node.
_PASSED_ON = re.compile(
    r"(node-role\.kubernetes\.io|([^/]+\.)?(node-restriction\.kubernetes\.io|node\.cluster\.x-k8s\.io))/"
)
_OF_THE_MACHINE = re.compile(r"([^/]+\.)?kubernetes\.io/(?!role)|topology\.|failure-domain\.|nodepool\.bluegreen/")
_REGISTRATION = "template.spec.joinConfiguration.nodeRegistration"

Marks = tuple[dict[str, str], list[Json]]
"""Labels and taints."""


def kubeadm_marks(template: KubeObject) -> Marks:
    registration = at(template.spec, _REGISTRATION) or {}
    arguments = registration.get("kubeletExtraArgs") or {}
    pairs = (
        arguments.items() if isinstance(arguments, dict) else [(item["name"], item.get("value")) for item in arguments]
    )

    def listed(flag: str) -> list[str]:
        return [part.strip() for name, value in pairs if name == flag for part in (value or "").split(",") if part]

    taints = list(registration.get("taints") or ())
    for setting, _colon, effect in (part.rpartition(":") for part in listed("register-with-taints")):
        key, _equals, value = setting.partition("=")
        taints.append({"key": key, "value": value, "effect": effect})
    return {key: value for key, _equals, value in (part.partition("=") for part in listed("node-labels"))}, taints


def common_marks(nodes: Sequence[Node]) -> Marks:
    """For a bootstrap provider whose template we cannot read: what all its nodes have."""
    first, others = (nodes[0], nodes[1:]) if nodes else (None, ())
    labels = {
        key: value
        for key, value in (first.labels.items() if first else ())
        if not (_OF_THE_MACHINE.match(key) or _PASSED_ON.match(key))
        and all(node.labels.get(key) == value for node in others)
    }
    taints = [
        taint
        for taint in (first.taints if first else ())
        if not _OF_THE_MACHINE.match(taint["key"]) and all(taint in node.taints for node in others)
    ]
    return labels, taints


def _declared(spec: Json) -> tuple[dict[str, str], list[Json], str | None]:
    """The labels, taints and failure domain of its Machines."""
    labels, machine = (
        (at(spec, "metadata.labels"), spec)
        if is_entry(spec)
        else (at(spec, "template.metadata.labels"), at(spec, "template.spec") or {})
    )
    taints = [
        {key: taint[key] for key in ("key", "value", "effect") if key in taint}
        for taint in machine.get("taints") or ()
        if isinstance(taint, dict) and {"key", "effect"} <= taint.keys()
    ]
    return (
        {key: value for key, value in (labels or {}).items() if _PASSED_ON.match(key)},
        taints,
        machine.get("failureDomain"),
    )


def predict(wanted: Pool, like: Pool | None, generated: Json, bootstrap: Marks) -> list[Node]:
    """`generated` is the spec of the MachineDeployment that a ClusterClass has made of `like`, if it did."""
    labels, taints, domain = _declared(wanted.spec)
    old_labels, old_taints, old_domain = _declared(like.spec if like else {})
    class_labels, class_taints, _domain = _declared(generated)
    labels = {key: value for key, value in class_labels.items() if key not in old_labels} | labels
    taints = taints or ([] if old_taints else class_taints)
    zones = [domain] if domain and not (like and like.nodes and domain == old_domain) else []
    taints += [taint for taint in bootstrap[1] if taint not in taints]
    return predicted_nodes(wanted, like, bootstrap[0] | labels, taints, _allocatable(wanted, like), zones)


def _allocatable(wanted: Pool, like: Pool | None) -> dict[str, str] | None:
    """None for that of `like`, and empty if it is unknown. Without a machine type, any field may be the size."""
    is_same_type = like and like.nodes and like.machine_type == wanted.machine_type
    if like and is_same_type and (wanted.machine_type or has_same_machines(like.spec, wanted.spec)):
        return None
    notes = at(wanted.spec, "metadata.annotations") or {}
    size = {name: notes.get(CAPACITY + name, "") for name in ("cpu", "memory")}
    return {**size, "pods": notes.get(f"{CAPACITY}maxPods", "110")} if all(size.values()) else {}
