"""The scheduler's rules that depend on the node alone: names, selectors, taints and where volumes are."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from .._kube.objects import HOSTNAME_LABEL, KubeObject, Node
from .._kube.selectors import expression_matches, tolerates
from .._values import Json
from .demand import Demand, node_terms

NODE_NAME_FIELD = "metadata.name"
RULES = (
    "node_name",
    "architecture",
    "node_selector",
    "taint",
    "volume_zone",
    "pod_affinity",
    "pod_anti_affinity",
    "topology_spread",
    "host_port",
    "volume_limit",
    "resources",
)
"""In the order they are tried. Each is the code of a finding."""

_PLATFORM_LABELS = ("kubernetes.io/arch", "kubernetes.io/os", "beta.kubernetes.io/arch", "beta.kubernetes.io/os")
_PLACE_LABELS = {
    "topology.kubernetes.io/zone": "topology.kubernetes.io/zone",
    "topology.kubernetes.io/region": "topology.kubernetes.io/region",
    "failure-domain.beta.kubernetes.io/zone": "topology.kubernetes.io/zone",
    "failure-domain.beta.kubernetes.io/region": "topology.kubernetes.io/region",
}


class Refusal(NamedTuple):
    rule: str
    detail: str
    """Completes "It has nowhere to go: "."""
    key: str = ""
    """The label, topology key or resource at fault."""


def _unmet(term: Json, node: Node) -> list[Json]:
    labels = [item for item in term.get("matchExpressions") or () if not expression_matches(item, node.labels)]
    name = {NODE_NAME_FIELD: node.name}
    return labels + [item for item in term.get("matchFields") or () if not expression_matches(item, name)]


def _unmet_by_all(terms: list[Json] | None, node: Node) -> list[Json]:
    """What the nearest term lacks. An empty term matches no node."""
    if terms is None:
        return []
    unmet = (_unmet(term, node) for term in terms if term.get("matchExpressions") or term.get("matchFields"))
    return min(unmet, key=len, default=[{"key": "an empty node affinity", "operator": ""}])


def unmet_selectors(spec: Json, node: Node) -> list[Json]:
    wanted = (spec.get("nodeSelector") or {}).items()
    unmet = [
        {"key": key, "operator": "In", "values": [value]} for key, value in wanted if node.labels.get(key) != value
    ]
    return unmet + _unmet_by_all(node_terms(spec), node)


def untolerated(spec: Json, node: Node) -> Json | None:
    hard = (taint for taint in node.taints if taint["effect"] != "PreferNoSchedule")
    return next((taint for taint in hard if not tolerates(spec.get("tolerations"), taint)), None)


def volume_terms(volume: KubeObject) -> list[Json] | None:
    return ((volume.spec.get("nodeAffinity") or {}).get("required") or {}).get("nodeSelectorTerms")


def volume_places(volume: KubeObject) -> dict[str, str]:
    return {key: value for key, value in volume.labels.items() if key in _PLACE_LABELS}


def _volume_objections(volume: KubeObject, node: Node) -> Iterator[Json]:
    yield from _unmet_by_all(volume_terms(volume), node)
    if any(key in node.labels for key in _PLACE_LABELS):  # A node with none is taken to be in the only zone.
        for key, value in volume_places(volume).items():
            if node.labels.get(key, node.labels.get(_PLACE_LABELS[key])) not in value.split("__"):
                yield {"key": key, "operator": "In", "values": value.split("__")}


def volume_admits(volume: KubeObject, node: Node) -> bool:
    return next(_volume_objections(volume, node), None) is None


def _describe(expression: Json) -> str:
    key, operator, values = expression["key"], expression["operator"], expression.get("values") or []
    if operator == "In" and len(values) == 1:
        return f"{key}={values[0]}"
    return f"{key} {operator} ({', '.join(values)})" if values else f"{key} {operator}".strip()


def node_refusal(demand: Demand, node: Node) -> Refusal | None:
    spec = demand.spec
    if spec.get("nodeName") and spec["nodeName"] != node.name:
        return Refusal("node_name", f"its template sets nodeName to {spec['nodeName']}")
    if unmet := unmet_selectors(spec, node):
        key = unmet[0]["key"]
        if key in (HOSTNAME_LABEL, NODE_NAME_FIELD):
            return Refusal("node_name", f"it selects {_describe(unmet[0])}", key)
        found = f"have {key}={node.labels[key]}" if key in node.labels else "lack that label"
        detail = f"it selects {_describe(unmet[0])}, and the nodes it would go to {found}"
        return Refusal("architecture" if key in _PLATFORM_LABELS else "node_selector", detail, key)
    if taint := untolerated(spec, node):
        value = f"={taint['value']}" if taint.get("value") else ""
        return Refusal("taint", f"it does not tolerate {taint['key']}{value}:{taint['effect']}", taint["key"])
    for volume in demand.volumes:
        for objection in _volume_objections(volume, node):
            return Refusal("volume_zone", f"its volume needs a node with {_describe(objection)}", objection["key"])
    return None
