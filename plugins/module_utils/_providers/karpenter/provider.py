"""Karpenter, whose pools are NodePool objects in the cluster itself, and whose machines are NodeClaims."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from ..._errors import InputError, NodePoolError
from ..._findings import Finding
from ..._kube.client import ApiError, segment
from ..._kube.objects import TYPE_LABEL, ZONE_LABEL, KubeObject, Node
from ..._kube.quantities import ONE, amounts
from ..._values import Json, as_text, at, count, digest, merge_patch, one_line, some
from ..base import (
    Change,
    Done,
    Intent,
    ListedMachine,
    Permission,
    Pool,
    PoolRequest,
    Provider,
    ProviderContext,
    Step,
    Waiting,
    deleted_meanwhile,
    spec_changes,
)
from ..fields import check_pool_name
from ..prediction import predicted_nodes
from ..victims import Shrinks, spread_victims
from .claims import API_VERSION, HASHES, NodeClaim, claim_body, class_label, over_limits
from .holds import DISRUPTION, LAUNCHES, NodePool
from .registration import POOL_LABEL
from .review import expiry_findings, node_class_findings, owner_findings, schema_findings
from .shapes import Shape, shapes
from .spec import comparable, designed, is_static, machine_type_of

POOLS, CLAIMS = f"/apis/{API_VERSION}/nodepools", f"/apis/{API_VERSION}/nodeclaims"
_OPEN = {"launches": True}
_RAISE_LIMITS = "Raise the limits in its spec, or lower its size."


class KarpenterProvider(Provider):
    counts_on_autoscaler = False

    def __init__(self, context: ProviderContext) -> None:
        self._least = _node_resources(context.settings.get("node_resources") or {})
        self.kube = context.connect(None)
        self._shrinks = Shrinks()
        self._pools: dict[str, NodePool] = {}
        self._claims: list[NodeClaim] = []
        self._copied_from: dict[str, str] = {}
        self._launched: set[str] = set()
        self._refusal = ""
        """Why a claim of this run was given up."""

    def _read(self) -> dict[str, NodePool]:
        try:
            self._pools = {item.name: item for item in map(NodePool, self.kube.items(POOLS))}
            self._claims = list(map(NodeClaim, self.kube.items(CLAIMS)))
        except ApiError as error:
            if error.status != 404:
                raise
            raise InputError(
                f"The cluster at {self.kube.server} does not serve {API_VERSION}, so it runs no Karpenter of release "
                "1.0 or later. Check the kubeconfig and context, or choose another provider."
            ) from None
        return self._pools

    def _claims_of(self, name: str) -> list[NodeClaim]:
        return [claim for claim in self._claims if claim.pool == name]

    def _live(self, name: str) -> list[NodeClaim]:
        return [claim for claim in self._claims_of(name) if not claim.terminating]

    def pools(self, nodes: Sequence[Node]) -> dict[str, Pool]:
        return {name: self._observed(item, nodes) for name, item in self._read().items()}

    def _observed(self, item: NodePool, nodes: Sequence[Node]) -> Pool:
        own, live = _nodes_of(item.name, nodes), len(self._live(item.name))
        pool = _pool(item.name, item.own_spec, live)
        return replace(
            pool,
            version=own[0].kubelet_version if own else None,
            scaling=None if LAUNCHES in item.holds else pool.scaling,
            identity=item.uid,
            machines=live,
            nodes=own,
            deleting=item.terminating,
        )

    def machines(self, pool: Pool, nodes: Sequence[Node]) -> list[ListedMachine]:
        names = {node.provider_id: node.name for node in nodes if node.provider_id}
        return [ListedMachine(item.name, pool.name, names.get(item.provider_id)) for item in self._claims_of(pool.name)]

    def design(self, request: PoolRequest, base: Pool | None) -> Pool:
        if base is None or base.name != request.name:
            check_pool_name(request.name, "Karpenter")
            self._copied_from[request.name] = base.name if base else ""
        size = request.size if request.size is not None else base.size if base else 1
        wanted = _pool(request.name, designed(request, base.spec if base else {}), size)
        return self._shrinks.note(wanted, base)

    def changes(self, current: Pool, wanted: Pool) -> list[Change]:
        """Karpenter would answer a change of the template by replacing each node itself, with no plan."""
        same_kind = is_static(current.spec) == is_static(wanted.spec)
        changes = spec_changes(
            comparable(current.spec),
            comparable(wanted.spec),
            lambda path: path.startswith("template.") or (path == "replicas" and not same_kind),
        )
        is_resized = current.size != wanted.size and not is_static(wanted.spec)
        return changes + [Change("size", current.size, wanted.size)] * is_resized

    def review(self, intent: Intent) -> list[Finding]:
        findings: list[Finding] = []
        if intent.wanted and intent.leaving:
            findings += expiry_findings(intent.leaving.name, self._live(intent.leaving.name))
        if intent.managed and intent.leaving and intent.leaving.name in self._pools:
            findings += owner_findings(self._pools[intent.leaving.name])
        if intent.managed and intent.wanted:
            findings += self._objections(intent.wanted, intent.pools.get(intent.wanted.name), intent.leaving)
        return findings

    def _objections(self, wanted: Pool, current: Pool | None, like: Pool | None) -> Iterator[Finding]:
        if current is None:
            refusals = list(schema_findings(self.kube, "POST", POOLS, _pool_body(wanted), wanted.name))
        else:
            patch = {"spec": merge_patch(current.spec, wanted.spec)}
            dry_run = schema_findings(self.kube, "PATCH", _path(wanted.name), patch, wanted.name)
            refusals = list(dry_run) if patch["spec"] else []
        yield from refusals
        own = self._live(wanted.name)
        if refusals or wanted.size <= len(own):
            return
        yield from node_class_findings(self.kube, wanted.name, wanted.spec)
        coming = self._shapes(wanted, like, own, wanted.size - len(own))
        if excess := over_limits(wanted.spec.get("limits") or {}, own, coming):
            cause = f"With {count(wanted.size, 'node')} it would have {excess}."
            yield Finding("blocked", "pool_limits", f"Pool {wanted.name}", cause, _RAISE_LIMITS)

    def _shapes(self, wanted: Pool, like: Pool | None, own: Sequence[NodeClaim], number: int) -> list[Shape]:
        item = self._pools.get(wanted.name)
        source = (item and item.note.partner) or self._copied_from.get(wanted.name) or (like and like.name)
        others = self._live(source) if source and (source != wanted.name or not own) else []
        return list(itertools.islice(shapes(wanted.spec, others, own, self._least), number))

    def predict_nodes(self, wanted: Pool, like: Pool | None) -> list[Node]:
        own = self._live(wanted.name)[: wanted.size]
        known = {node.provider_id: node for node in (like.nodes if like else ())}
        present = [Shape({}, {}, {}, claim.labels, claim) for claim in own if claim.provider_id]
        declared = at(wanted.spec, "template.metadata.labels") or {}
        former = at(like.spec, "template.metadata.labels") or {} if like else {}
        nodes = []
        for number, shape in enumerate([*present, *self._shapes(wanted, like, own, wanted.size - len(present))], 1):
            labels = {key: value for key, value in shape.likely.items() if key in shape.pins or key not in former}
            labels |= {**declared, **class_label(wanted.spec), POOL_LABEL: wanted.name}
            twin = shape.model and (known.get(shape.model.status.get("providerID", "")) or shape.model)
            one = Pool(f"{wanted.name}-{number}", 1, labels.get(TYPE_LABEL))
            taints, zone = at(wanted.spec, "template.spec.taints") or [], labels.get(ZONE_LABEL)
            allocatable = twin.status.get("allocatable") if twin else {}
            nodes += predicted_nodes(one, like, labels, taints, allocatable, [zone] if zone else [])
        return nodes

    def create(self, wanted: Pool, nodes: Sequence[Node]) -> Step:
        if item := self._read().get(wanted.name):
            return self._filled(item, wanted)
        self._post(POOLS, _pool_body(wanted))
        return Waiting(f"Karpenter is taking up pool {wanted.name}")

    def update(self, wanted: Pool, nodes: Sequence[Node]) -> Step:
        def change(item: NodePool) -> Json | None:
            if not is_static(item.spec):
                return item.patch_for(wanted.spec, item.holds)
            # Below that, Karpenter would choose machines to remove.
            launched = sum(bool(claim.provider_id) for claim in self._live(item.name))
            replicas = max(self._shrinks.size_for(wanted, item.spec["replicas"]), launched)
            return item.patch_for({**wanted.spec, "replicas": replicas}, item.holds)

        if self._change(wanted.name, change):
            return Waiting(f"Karpenter is taking up the change of pool {wanted.name}")
        if wanted.name not in self._pools:
            raise deleted_meanwhile(wanted.name)
        return self._filled(self._pools[wanted.name], wanted)

    def _filled(self, item: NodePool, wanted: Pool) -> Step:
        """Karpenter launches only for pods that are Pending already, which is too late for one that was evicted."""
        own, size = self._live(item.name), item.spec.get("replicas", wanted.size)
        if len(own) < size and not (item.is_true("Ready") and item.annotations.keys() >= set(HASHES)):
            said = one_line(item.condition("Ready").get("message") or "see whether Karpenter runs")
            return Waiting(f"Karpenter has not found pool {item.name} Ready: {said}")
        self._note_refusals(own)
        if len(own) < size and not is_static(item.spec):
            self._launch(item, wanted, own)
        if (ready := sum(not claim.obstacle for claim in own)) >= size:
            return Done()
        reasons = [self._refusal, next(filter(None, (claim.obstacle for claim in own)), "")]
        return Waiting("; ".join([f"pool {item.name} has {ready} of {count(size, 'node')}", *filter(None, reasons)]))

    def _launch(self, item: NodePool, wanted: Pool, own: Sequence[NodeClaim]) -> None:
        coming, limits = self._shapes(wanted, None, own, wanted.size - len(own)), item.own_spec.get("limits") or {}
        if excess := over_limits(limits, own, coming):
            raise NodePoolError(
                f"With {count(wanted.size, 'node')}, pool {item.name} would have {excess}. {_RAISE_LIMITS}"
            )
        if limits.keys() - {"nodes"} and not all(shape.model or shape.requests for shape in coming):
            # The first machine shows what the others would add.
            coming = coming[:1] if all(claim.provider_id for claim in own) else []
        taken = {claim.name for claim in self._claims} | self._launched
        names = (f"{item.name[:57]}-{digest(item.uid, number)[:5]}" for number in itertools.count())
        for shape, name in zip(coming, (name for name in names if name not in taken), strict=False):
            self._post(CLAIMS, claim_body(name, item, shape))
            self._launched.add(name)

    def _note_refusals(self, own: Sequence[NodeClaim]) -> None:
        """Karpenter deletes a claim that it cannot launch, and only an Event says why."""
        lost = self._launched - {claim.name for claim in self._claims if not claim.terminating}
        if not lost or any(not claim.provider_id for claim in own):
            return
        try:
            events = self.kube.items("/api/v1/events", fieldSelector="involvedObject.kind=NodeClaim,type=Warning")
        except ApiError as error:
            if error.status != 403:
                raise
            events = []
        said = [one_line(event.get("message"), 300) for event in events if event["involvedObject"]["name"] in lost]
        why = said[-1] if said else "its log says why"
        self._refusal = f"Karpenter has given up {count(len(lost), 'NodeClaim')} ({why}), and is asked again"

    def set_scaling(self, pool: Pool, scaling: Json | None) -> Step:
        def change(item: NodePool) -> Json | None:
            return item.patch_for(item.own_spec, item.holds - {LAUNCHES} if scaling else item.holds | {LAUNCHES})

        self._change(pool.name, change)
        return Done()

    def keep_still(self, name: str, partner: str | None) -> None:
        def change(item: NodePool) -> Json | None:
            holds = item.holds | {DISRUPTION} if partner else item.holds - {DISRUPTION}
            return item.patch_for(item.own_spec, holds, partner=partner or "")

        self._change(name, change)

    def delete(self, name: str, nodes: Sequence[Node]) -> Step:
        item = self._read().get(name)
        if item and not item.terminating:
            self._delete_claims([claim for claim in self._live(name) if not claim.owner])  # The rest go with the pool.
            self._delete(POOLS, item)
        left = [node.name for node in _nodes_of(name, nodes)] or [claim.name for claim in self._claims_of(name)]
        if item or left:
            return Waiting(f"Karpenter is deleting pool {name}" + (f" ({some(left)} left)" if left else ""))
        return Done()

    def choose_victims(self, current: Pool, wanted: Pool) -> list[Node]:
        staying = tuple(node for node in current.nodes if not node.terminating)
        return spread_victims(replace(current, nodes=staying), wanted) if wanted.size < current.size else []

    def remove_nodes(self, name: str, victims: Sequence[str], nodes: Sequence[Node]) -> Step:
        """A static pool would replace a deleted claim, and on a lower count choose for itself. So it is closed."""
        item, leaving = self._read().get(name), [node for node in _nodes_of(name, nodes) if node.name in victims]
        ids = {node.provider_id for node in leaving if node.provider_id}
        claims = [
            one for one in self._claims_of(name) if one.provider_id in ids or one.status.get("nodeName") in victims
        ]
        live = [claim for claim in claims if not claim.terminating]

        def close(pool: NodePool) -> Json | None:
            left = pool.spec["replicas"] - len(live) if pool.note.replicas is None else pool.note.replicas
            return pool.patch_for(pool.own_spec, pool.holds | {LAUNCHES}, replicas=max(left, 0))

        def settle(pool: NodePool) -> Json | None:
            if pool.note.replicas is None:
                return None
            spec = {**pool.own_spec, "replicas": max(pool.note.replicas, len(self._live(name)))}
            return pool.patch_for(spec, pool.holds - {LAUNCHES}, replicas=None)

        if not (live and item and is_static(item.spec) and self._change(name, close)):
            self._delete_claims(live)
        if claims or leaving:
            return Waiting(f"Karpenter is removing {some(victims)}")
        self._change(name, settle)
        return Done()

    def machines_gone(self, provider_ids: Sequence[str]) -> Step:
        """A claim outlasts its machine."""
        self._read()
        left = [claim.name for claim in self._claims if claim.provider_id in provider_ids]
        return Waiting(f"Karpenter is ending the machines of {some(left)}") if left else Done()

    def permissions(self) -> list[Permission]:
        group = API_VERSION.partition("/")[0]
        return [
            Permission(group, "nodepools", ("create", "patch", "delete")),
            Permission(group, "nodeclaims", ("create", "delete")),
        ]

    def _change(self, name: str, change: Callable[[NodePool], Json | None]) -> bool:
        """Whether it had to write. Karpenter's counters change a pool often, so a conflict is no surprise."""
        while (item := self._read().get(name)) and not item.terminating and (patch := change(item)):
            try:
                self.kube.patch(f"{_path(name)}?fieldValidation=Strict", patch)
                return True
            except ApiError as error:
                if error.status not in (404, 409):
                    raise
        return False

    def _post(self, path: str, body: Json) -> None:
        try:
            self.kube.create(f"{path}?fieldValidation=Strict", body)
        except ApiError as error:
            if error.status != 409:
                raise

    def _delete_claims(self, claims: Sequence[NodeClaim]) -> None:
        for claim in claims:
            self._launched.discard(claim.name)
            self._delete(CLAIMS, claim)

    def _delete(self, path: str, item: KubeObject) -> None:
        try:
            self.kube.delete(f"{path}/{segment(item.name)}", item.uid, retry=False)
        except ApiError as error:
            if not error.transient:  # Else the next attempt follows a fresh look at the nodes.
                raise


def _path(name: str) -> str:
    return f"{POOLS}/{segment(name)}"


def _nodes_of(name: str, nodes: Sequence[Node]) -> tuple[Node, ...]:
    return tuple(node for node in nodes if node.labels.get(POOL_LABEL) == name)


def _pool(name: str, spec: Json, size: int) -> Pool:
    if is_static(spec):
        return Pool(name, spec["replicas"], machine_type_of(spec), spec=spec)
    most = at(spec, "limits.nodes")
    most = _quantities({"nodes": most}, f"The limits of pool {name}")["nodes"] // ONE if most is not None else None
    return Pool(name, size, machine_type_of(spec), None, spec, _OPEN, 0, most)


def _pool_body(pool: Pool) -> Json:
    return {"apiVersion": API_VERSION, "kind": "NodePool", "metadata": {"name": pool.name}, "spec": pool.spec}


def _node_resources(given: Json) -> dict[str, str]:
    resources = {str(name): as_text(value) for name, value in given.items()}
    _quantities(resources, "The node_resources of nodepool_karpenter")
    return resources


def _quantities(given: Json, what: str) -> dict[str, int]:
    try:
        parsed = amounts({name: str(value) for name, value in given.items()})
    except (ValueError, ArithmeticError):
        parsed = None
    if parsed is None or any(amount < 0 for amount in parsed.values()):
        raise InputError(f"{what} are {one_line(given)}. Write quantities, such as 4 or 16Gi.")
    return parsed
