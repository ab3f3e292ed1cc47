"""The scheduler's rules that depend on other pods: affinity, anti-affinity and spread."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from .._kube.objects import Node
from .._kube.selectors import SelectorIndex, matches
from .._values import Json
from .demand import Demand
from .node_rules import Refusal, unmet_selectors, untolerated


@dataclass(eq=False)
class _Term:
    """A set of pods, counted by the value of one node label."""

    namespaces: frozenset[str]
    selector: Json | None
    key: str
    nodes: frozenset[str] | None = None
    """For a spread: the only nodes that count."""
    matching: Counter[str] = field(default_factory=Counter)
    repelling: Counter[str] = field(default_factory=Counter)
    """The pods that hold this term as an anti-affinity."""

    def selects(self, demand: Demand) -> bool:
        return demand.namespace in self.namespaces and matches(self.selector, demand.labels)


@dataclass(frozen=True)
class _Domains:
    nodes: frozenset[str]
    values: dict[str, set[str]]
    emptied: frozenset[str]
    """The keys that have a domain made only of nodes that leave."""


@dataclass(frozen=True)
class _Spread:
    term: _Term
    max_skew: int
    min_domains: int
    domains: _Domains
    counts_itself: bool

    def allows(self, domain: str) -> bool:
        counts, total = self.term.matching, len(self.domains.values[self.term.key])
        full = counts and len(counts) >= total >= self.min_domains
        return counts[domain] + self.counts_itself - (min(counts.values()) if full else 0) <= self.max_skew


@dataclass
class _Rules:
    affinity: list[_Term]
    anti_affinity: list[_Term]
    spreads: list[_Spread]


_NO_RULES = _Rules([], [], [])


def _selector(holder: Json, labels: Mapping[str, str]) -> Json | None:
    """With its label keys resolved, and single values as `matchLabels`, which the index can look up."""
    if (selector := holder.get("labelSelector")) is None:
        return None
    expressions = list(selector.get("matchExpressions") or ())
    for name, operator in (("matchLabelKeys", "In"), ("mismatchLabelKeys", "NotIn")):
        keys = (key for key in holder.get(name) or () if key in labels)
        expressions += [{"key": key, "operator": operator, "values": [labels[key]]} for key in keys]
    single = {
        item["key"]: item["values"][0] for item in expressions if item["operator"] == "In" and len(item["values"]) == 1
    }
    return {"matchLabels": {**single, **(selector.get("matchLabels") or {})}, "matchExpressions": expressions}


def _all_of(selectors: Sequence[Json | None]) -> Json | None:
    present = [selector for selector in selectors if selector is not None]
    if len(present) < len(selectors):
        return None
    pairs = (pair for selector in present[1:] for pair in selector["matchLabels"].items())
    expressions = [{"key": key, "operator": "In", "values": [value]} for key, value in pairs]
    expressions += [item for selector in present for item in selector["matchExpressions"]]
    return {"matchLabels": present[0]["matchLabels"], "matchExpressions": expressions}


def _adjust(counts: Counter[str], domain: str, step: int) -> None:
    counts[domain] += step
    if not counts[domain]:
        del counts[domain]


class Topology:
    def __init__(
        self,
        nodes: Sequence[Node],
        leaving: frozenset[str],
        namespaces: Mapping[str, Mapping[str, str]],
        residents: Iterable[Demand],
        newcomers: Iterable[Demand],
    ) -> None:
        """Every pod that has such rules must be given here. Of `residents`, only anti-affinity matters."""
        self._nodes, self._leaving, self._namespaces = nodes, leaving, namespaces
        self._terms: dict[tuple[object, ...], _Term] = {}
        self._domains: dict[tuple[object, ...], _Domains] = {}
        self._selecting: dict[Demand, list[_Term]] = {}
        self._rules = {item: _Rules([], self._anti_affinity(item), []) for item in residents if item.minds_other_pods}
        for item in newcomers:
            if item.minds_other_pods:
                self._rules[item] = _Rules(self._affinity(item), self._anti_affinity(item), self._spreads(item))
        terms = self._terms.values()
        self._index = SelectorIndex((namespace, term.selector, term) for term in terms for namespace in term.namespaces)

    def count(self, demand: Demand, node: Node, step: int) -> None:
        for term in self._terms_selecting(demand):
            counted = term.nodes is None or (node.name in term.nodes and not demand.terminating)
            if counted and term.key in node.labels:
                _adjust(term.matching, node.labels[term.key], step)
        for term in self._rules.get(demand, _NO_RULES).anti_affinity:
            if term.key in node.labels:
                _adjust(term.repelling, node.labels[term.key], step)

    def refusal(self, demand: Demand, node: Node) -> Refusal | None:
        rules, labels = self._rules.get(demand, _NO_RULES), node.labels
        for term in rules.affinity:
            # The first pod of a group that seeks its own kind may go anywhere.
            if term.key not in labels or not (
                labels[term.key] in term.matching
                or (not any(other.matching for other in rules.affinity) and term.selects(demand))
            ):
                detail = f"it must share a {term.key} with pods that no node it could use is near"
                return Refusal("pod_affinity", detail, term.key)
        for term in rules.anti_affinity:
            if labels.get(term.key) in term.matching:
                detail = f"every {term.key} that it could use already has a pod that it must avoid"
                return Refusal("pod_anti_affinity", detail, term.key)
        for term in self._terms_selecting(demand):
            if labels.get(term.key) in term.repelling:
                detail = f"every {term.key} that it could use has a pod whose anti-affinity refuses it"
                return Refusal("pod_anti_affinity", detail, term.key)
        for spread in rules.spreads:
            key = spread.term.key
            if key not in labels:
                return Refusal("topology_spread", f"it spreads over {key}, which the nodes it would go to lack", key)
            if not spread.allows(labels[key]):
                detail = f"its spread over {key} would exceed maxSkew {spread.max_skew}"
                if key in spread.domains.emptied:
                    detail += ", since the emptied nodes still count with no pods"
                return Refusal("topology_spread", detail, key)
        return None

    def seeks(self, demand: Demand, others: Iterable[Demand]) -> bool:
        """Whether its affinity selects one of these pods."""
        terms = self._rules.get(demand, _NO_RULES).affinity
        return bool(terms) and any(terms[0].selects(other) for other in others)

    def _terms_selecting(self, demand: Demand) -> list[_Term]:
        if demand not in self._selecting:
            self._selecting[demand] = self._index.matching(demand.namespace, demand.labels) if self._terms else []
        return self._selecting[demand]

    def _term(self, namespaces: frozenset[str], selector: Json | None, key: str, nodes: frozenset[str] | None) -> _Term:
        identity = (namespaces, json.dumps(selector), key, nodes)
        if identity not in self._terms:
            self._terms[identity] = _Term(namespaces, selector, key, nodes)
        return self._terms[identity]

    def _scope(self, term: Json, demand: Demand) -> frozenset[str]:
        named, selector = term.get("namespaces") or (), term.get("namespaceSelector")
        if selector is None:
            return frozenset(named or (demand.namespace,))
        return frozenset((*named, *(name for name, labels in self._namespaces.items() if matches(selector, labels))))

    def _anti_affinity(self, demand: Demand) -> list[_Term]:
        return [
            self._term(self._scope(term, demand), _selector(term, demand.labels), term["topologyKey"], None)
            for term in demand.required("podAntiAffinity")
        ]

    def _affinity(self, demand: Demand) -> list[_Term]:
        """The scheduler counts only pods that match all the terms."""
        if not (terms := demand.required("podAffinity")):
            return []
        scope = frozenset.intersection(*(self._scope(term, demand) for term in terms))
        selector = _all_of([_selector(term, demand.labels) for term in terms])
        return [self._term(scope, selector, term["topologyKey"], None) for term in terms]

    def _spreads(self, demand: Demand) -> list[_Spread]:
        spreads = []
        for item in demand.spreads:
            domains, selector = self._domains_of(demand, item), _selector(item, demand.labels)
            counted = selector if selector and any(selector.values()) else None  # Here, an empty one counts no pod.
            term = self._term(frozenset((demand.namespace,)), counted, item["topologyKey"], domains.nodes)
            itself = matches(selector, demand.labels)
            spreads.append(_Spread(term, item["maxSkew"], item.get("minDomains") or 1, domains, itself))
        return spreads

    def _domains_of(self, demand: Demand, constraint: Json) -> _Domains:
        keys = frozenset(item["topologyKey"] for item in demand.spreads)
        by_selector = constraint.get("nodeAffinityPolicy", "Honor") == "Honor"
        by_taints = constraint.get("nodeTaintsPolicy") == "Honor"
        identity = (demand.node_rules, keys, by_selector, by_taints)
        if identity not in self._domains:
            nodes = [
                node
                for node in self._nodes
                if keys <= node.labels.keys()
                and not (by_selector and unmet_selectors(demand.spec, node))
                and not (by_taints and untolerated(demand.spec, node))
            ]
            values = {key: {node.labels[key] for node in nodes} for key in keys}
            staying = [node for node in nodes if node.name not in self._leaving]
            emptied = frozenset(key for key in keys if values[key] - {node.labels[key] for node in staying})
            self._domains[identity] = _Domains(frozenset(node.name for node in nodes), values, emptied)
        return self._domains[identity]
