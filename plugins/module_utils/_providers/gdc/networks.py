"""Google's networking resources that select a pool's nodes by label, and that no pod template shows."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ..._findings import Finding
from ..._kube.client import ApiError, KubeClient
from ..._kube.objects import HOSTNAME_LABEL, KubeObject, Node
from ..._kube.selectors import keys_of, matches
from ..._values import Json, at
from .rules import SERVICE_CIDRS
from .site import GROUP, Site

_SELECTOR = "k8s.v1.cni.cncf.io/nodeSelector"
_OF_ONE_MACHINE = {HOSTNAME_LABEL, f"{GROUP}/k8s-ip"}


def network_findings(
    site: Site, cluster: Json, blue: Sequence[Node], green: Sequence[Node], others: Sequence[Node]
) -> list[Finding]:
    """A cluster whose spec does not turn a feature on is not asked for its resources."""
    findings: list[Finding] = []

    def listed(kube: KubeClient, path: str) -> list[KubeObject]:
        try:
            return [KubeObject(raw) for raw in kube.items(path)]
        except ApiError as error:
            if error.status not in (403, 404):
                raise
            if error.status == 403:
                cause = f"Its {path.rpartition('/')[2]} may not be listed, and may select the old pool."
                findings.append(Finding("warning", "pool_network", "Cluster", cause, "Allow list on them."))
            return []

    if green and (at(cluster, "spec.clusterNetwork.flatIPv4") or len(at(cluster, SERVICE_CIDRS) or ()) > 1):
        # Google's pages put them in either cluster.
        configs = listed(site.admin, f"/apis/{GROUP}/v1alpha1/namespaces/{site.namespace}/clustercidrconfigs")
        configs += listed(site.kube, "/apis/networking.gke.io/v1alpha1/clustercidrconfigs")
        findings += _pod_ranges(configs, blue, green)
    if at(cluster, "spec.clusterNetwork.multipleNetworkInterfaces"):
        networks = listed(site.kube, "/apis/k8s.cni.cncf.io/v1/network-attachment-definitions")
        findings += _attachments(networks, blue, [*green, *others])
    return list(dict.fromkeys(findings))


def _pod_ranges(configs: Sequence[KubeObject], blue: Sequence[Node], green: Sequence[Node]) -> Iterator[Finding]:
    for family in ("ipv4", "ipv6"):
        selectors = [(item.name, item.spec.get("nodeSelector") or {}) for item in configs if item.spec.get(family)]
        # A new machine's name is not known yet, so a range for single machines may be for it.
        if any(keys_of(selector) & _OF_ONE_MACHINE or _selects(selector, green) for _name, selector in selectors):
            continue
        for name in (name for name, selector in selectors if _selects(selector, blue)):
            cause = "It selects the old pool's nodes, and none selects the new ones, which would get no pod range."
            remedy = "Add a ClusterCIDRConfig for the new pool, with a range of its own."
            yield Finding("blocked", "pool_network", f"ClusterCIDRConfig {name}", cause, remedy)


def _attachments(networks: Sequence[KubeObject], blue: Sequence[Node], staying: Sequence[Node]) -> Iterator[Finding]:
    for network in (network for network in networks if network.annotations.get(_SELECTOR)):
        key, equals, value = (part.strip() for part in network.annotations[_SELECTOR].partition("="))
        selector = (
            {"matchLabels": {key: value}} if equals else {"matchExpressions": [{"key": key, "operator": "Exists"}]}
        )
        if _selects(selector, blue) and not _selects(selector, staying):
            cause = f"It forces its pods onto nodes with {key}{equals}{value}, which only the old pool has."
            remedy = f"Point its annotation {_SELECTOR} at a label that both pools have."
            subject = f"NetworkAttachmentDefinition {network.key}"
            yield Finding("blocked", "pool_network", subject, cause, remedy, f"left_behind:{network.key}")


def _selects(selector: Json, nodes: Sequence[Node]) -> bool:
    return any(matches(selector, node.labels) for node in nodes)
