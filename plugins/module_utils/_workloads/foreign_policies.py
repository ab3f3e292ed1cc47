"""The policies of networks and meshes, each of which selects pods by label in a way of its own."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from .._kube.selectors import matches
from .._values import Json

RESOURCES = {
    "cilium.io": ("ciliumnetworkpolicies", "ciliumclusterwidenetworkpolicies", "ciliumegressgatewaypolicies"),
    "consul.hashicorp.com": ("serviceintentions",),
    "crd.antrea.io": ("networkpolicies", "clusternetworkpolicies", "clustergroups", "groups", "egresses"),
    "crd.projectcalico.org": ("networkpolicies", "globalnetworkpolicies"),
    "k8s.ovn.org": ("egressips", "egressqoses"),
    "kuma.io": ("meshtrafficpermissions", "trafficpermissions"),
    "networking.gke.io": ("fqdnnetworkpolicies", "redirectservices"),
    "networking.istio.io": ("sidecars", "envoyfilters", "destinationrules", "gateways"),
    "networking.k8s.aws": ("applicationnetworkpolicies", "clusternetworkpolicies"),
    "policy.linkerd.io": ("servers",),
    "policy.networking.k8s.io": ("adminnetworkpolicies", "baselineadminnetworkpolicies", "clusternetworkpolicies"),
    "security.istio.io": ("authorizationpolicies", "peerauthentications", "requestauthentications"),
    "vpcresources.k8s.aws": ("securitygrouppolicies",),
}
_SOURCE = re.compile("^(any|k8s)[:.]")


@dataclass(frozen=True)
class ForeignPolicies:
    selectors: Sequence[Json] = ()
    expressions: Sequence[str] = ()
    """Selectors in a language of their own, as Calico's."""
    unreadable: str = ""

    @classmethod
    def of(cls, policies: Sequence[Json], unreadable: str = "") -> ForeignPolicies:
        found = [item for policy in policies for item in _selectors([policy.get("spec"), policy.get("specs")], "")]
        expressions = [item for item in found if isinstance(item, str)]
        return cls([item for item in found if isinstance(item, dict)], expressions, unreadable)

    def tells_apart(self, before: Mapping[str, str], after: Mapping[str, str]) -> bool:
        """`after` has fewer labels. Namespaces are not compared, since a policy's peers may be in any."""
        removed = {key: value for key, value in before.items() if key not in after}
        in_words = any(_mentions(text, *label) for text in self.expressions for label in removed.items())
        return in_words or any(_depends_on(selector, before, removed) for selector in self.selectors)


def _selectors(value: object, key: str) -> Iterator[Json | str]:
    if isinstance(value, list):
        yield from (found for item in value for found in _selectors(item, key))
    elif isinstance(value, str):
        yield from [value] * ("selector" in key.lower())
    elif isinstance(value, dict) and value.keys() & {"matchLabels", "matchExpressions"}:
        yield value
    elif isinstance(value, dict) and key in ("labels", "selector", "tags", "match"):
        yield {"matchLabels": value}
    elif isinstance(value, dict):
        yield from (found for name, item in value.items() for found in _selectors(item, name))


def _depends_on(selector: Json, labels: Mapping[str, str], removed: Mapping[str, str]) -> bool:
    """Only its terms on labels that the pod has are judged: others may be on what the engine adds, as its namespace."""
    terms = [
        {"key": key, "operator": "In", "values": [value]} for key, value in (selector.get("matchLabels") or {}).items()
    ]
    terms = [
        {**term, "key": _SOURCE.sub("", term["key"])} for term in (*terms, *(selector.get("matchExpressions") or ()))
    ]
    known = {"matchExpressions": [term for term in terms if term["key"] in labels]}
    return matches(known, labels) != matches(known, {key: labels[key] for key in labels.keys() - removed.keys()})


def _mentions(expression: str, key: str, value: str) -> bool:
    """Any use of the key counts, but its comparison with another value."""
    others = rf"""(?<![\w./-]){re.escape(key)}\s*==\s*['"](?!{re.escape(value)}['"])[^'"]*['"]"""
    return key in re.findall(r"[\w./-]+", re.sub(others, "", expression))
