"""`gdc_cluster`, and what the other changes of a Cluster share with it."""

from __future__ import annotations

import difflib
from collections.abc import Callable, Collection, Sequence
from typing import cast

from .._errors import InputError
from .._findings import refuse_blockers
from .._kube import kinds
from .._kube.objects import Node
from .._operations.exclusive import Claim, exclusive, refuse_unfinished_work
from .._operations.remove import refuse_unless_harmless
from .._operations.steps import carry_out
from .._plan.account import ACCOUNT_KINDS
from .._plan.model import Removal
from .._providers.base import Done, Step, Waiting
from .._providers.gdc.cluster_edits import cluster_edit, document_edit
from .._providers.gdc.provider import GdcProvider
from .._providers.gdc.quorum import check_members
from .._providers.gdc.readiness import is_reconciled, is_stalled, stalled_error
from .._providers.gdc.rules import refusals
from .._providers.gdc.site import EMBEDDED_POOLS, embedded_machines
from .._providers.gdc.writer import Edit
from .._providers.metal.inventory import Inventory, Machine, addresses, node_at
from .._session import Session
from .._values import Json, at, some


class ClusterUpdate:
    def __init__(self, session: Session) -> None:

        self.session, self.deadline = session, session.deadline()
        provider = cast(GdcProvider, session.provider)
        self.site, self.writer = provider.site, provider.writer
        self.inventory = Inventory(session.settings.provider_options.get("inventory"))
        nodes = session.cluster.load([kinds.NODES]).nodes
        provider.check_nodes(nodes)
        self._down_before = {node.uid for node in nodes if not node.ready}

    def nodes(self) -> list[Node]:
        return self.session.cluster.read_afresh([kinds.NODES]).nodes

    def check(self, edits: Sequence[Edit], needs_empty_nodes: bool = True) -> None:
        """Everything that is known to fail or to do harm. The first edit is the Cluster's."""
        assert edits[0].change
        live = self.site.cluster().raw
        wanted = edits[0].change(live)
        if causes := list(refusals(live, wanted, is_whole=True)):
            raise InputError("\n".join([f"Cluster {self.site.name} was not changed.", *causes]))
        if any(edit.kind == "NetworkGatewayGroup" and edit.change for edit in edits) and not at(
            live, "spec.clusterNetwork.advancedNetworking"
        ):
            raise InputError("A NetworkGatewayGroup needs a cluster that was created with advancedNetworking: true.")
        self._check_machines(live["spec"], wanted["spec"], needs_empty_nodes)
        findings = self.writer.review(edits)
        refuse_blockers(f"Cluster {self.site.name} was not changed.", findings)
        for finding in findings:
            self.session.run.warn(f"{finding.subject}: {finding.cause} {finding.remedy}")

    def refuse_if_taken(self, new: Collection[str]) -> None:
        owners = {item: pool.name for pool in self.site.all_pools() for item in addresses(pool.spec.get("nodes") or ())}
        if taken := sorted(owners.keys() & set(new)):
            raise InputError(
                f"{taken[0]} is in pool {owners[taken[0]]}, and an address can be in one pool only. Name another."
            )

    def _check_machines(self, live: Json, wanted: Json, needs_empty_nodes: bool) -> None:
        before, after = ({key: embedded_machines(spec, key) for key in EMBEDDED_POOLS} for spec in (live, wanted))
        if before == after:
            return
        nodes, members = self.nodes(), addresses(after["controlPlane"])
        healthy = [item["address"] for item in before["controlPlane"] if (node := node_at(item, nodes)) and node.ready]
        check_members(addresses(before["controlPlane"]), members, healthy)
        if before["loadBalancer"] and not {*addresses(before["loadBalancer"])} & {*addresses(after["loadBalancer"])}:
            raise InputError("That leaves none of today's load balancers to serve. Add the new ones first.")
        if both := set(members) & set(addresses(after["loadBalancer"])):
            raise InputError(f"{min(both)} cannot be in both the control-plane and the load-balancer pool. Keep one.")
        self.refuse_if_taken({a for key in after for a in addresses(after[key]) if a not in addresses(before[key])})
        self._check_leaving(_leaving(live, wanted), wanted, nodes, needs_empty_nodes)

    def _check_leaving(self, leaving: list[Machine], wanted: Json, nodes: list[Node], needs_empty_nodes: bool) -> None:
        peers = [
            item for peer in at(wanted, "loadBalancer.bgpPeers") or () for item in peer.get("controlPlaneNodes", ())
        ]
        if listed := set(addresses(leaving)) & set(peers):
            raise InputError(
                f"loadBalancer.bgpPeers lists {min(listed)} in controlPlaneNodes. Take it out there first."
            )
        session = self.session
        running = tuple(node for machine in leaving if (node := node_at(machine, nodes)) and node.ready)
        refuse_unfinished_work(session, Claim("gdc_cluster", nodes=running))
        if needs_empty_nodes:
            refuse_unless_harmless(
                session, session.cluster.read_afresh(ACCOUNT_KINDS), Removal(running), session.policy
            )

    def diff(self, edits: Sequence[Edit]) -> Json:
        """Empty if there is nothing to do. Of the file only the lines that change are shown: it may hold secrets."""
        if self.writer.path:
            before, after = (file.text.splitlines() for file in self.writer.files(edits))
            lines = difflib.unified_diff(before, after, self.writer.path, self.writer.path, n=0, lineterm="")
            if text := "\n".join(lines):
                return {"prepared": text}
        diff: Json = {}
        for edit in filter(self.writer.is_pending, edits):
            live = self.site.find(edit.kind, edit.name)
            wanted = edit.change and edit.change(live.raw if live else self.site.manifest(edit.kind, edit.name, {}))
            for side, document in (("before", live and live.raw), ("after", wanted)):
                diff.setdefault(side, {})[f"{edit.kind} {edit.name}"] = _shown(document) if document else None
        return diff

    def apply(self, edits: Sequence[Edit]) -> None:
        self.until(lambda nodes: Done() if self.writer.apply(edits) else Waiting("the admin cluster takes the change"))

    def until(self, step: Callable[[Sequence[Node]], Step]) -> None:
        carry_out(step, self.session.cluster, self.deadline)

    def settled(self, nodes: Sequence[Node], gone: Sequence[Machine] = ()) -> Step:
        """A node that was down before this run began is not waited for."""
        for machine in gone:
            if node_at(machine, nodes) or self.site.find("BareMetalMachine", machine["address"]):
                return Waiting(f"the admin cluster is removing {machine['address']}")
        cluster = self.site.cluster()
        machines = [machine for section in EMBEDDED_POOLS for machine in embedded_machines(cluster.spec, section)]
        for pool in filter(self.site.is_embedded, self.site.all_pools()):
            if is_stalled(pool) and set(addresses(pool.spec.get("nodes") or ())) <= set(addresses(machines)):
                raise stalled_error(pool)
        found = {machine["address"]: node_at(machine, nodes) for machine in machines}
        if lacking := [a for a, node in found.items() if not (node and (node.ready or node.uid in self._down_before))]:
            return Waiting(f"no Ready node yet at {some(lacking)}")
        return Done() if is_reconciled(cluster) else Waiting(f"cluster {cluster.name} is reconciling")


def update_cluster(session: Session, fields: Json) -> Json:
    """`fields` are those of the Cluster and its documents, under the module's names for them."""
    update = ClusterUpdate(session)
    site, session.run.topic = update.site, "cluster"
    edits = [cluster_edit(site.name, fields, update.inventory)]
    edits += [document_edit(document, site.namespace) for document in fields["documents"] or ()]
    assert edits[0].change
    live = site.cluster().raw
    gone = _leaving(live["spec"], edits[0].change(live)["spec"])
    if diff := update.diff(edits):
        update.check(edits)
    if diff and not session.run.read_only:
        with exclusive(session):
            update.check(edits)  # The lock may have taken a while.
            update.apply(edits)
            update.until(lambda nodes: update.settled(nodes, gone))
    elif not session.run.read_only:
        update.until(update.settled)
    return {"changed": bool(diff), "diff": diff}


def _leaving(live: Json, wanted: Json) -> list[Machine]:
    return [
        machine
        for section in EMBEDDED_POOLS
        for machine in embedded_machines(live, section)
        if machine["address"] not in addresses(embedded_machines(wanted, section))
    ]


def _shown(document: Json) -> Json:
    marks = {key: dict(value) for key in ("labels", "annotations") if (value := document["metadata"].get(key))}
    marks.get("annotations", {}).pop("kubectl.kubernetes.io/last-applied-configuration", None)
    return {**marks, "spec": document.get("spec")}
