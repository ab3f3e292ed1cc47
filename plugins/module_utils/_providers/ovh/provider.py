"""OVHcloud Managed Kubernetes, whose pools are NodePool objects in the cluster itself."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

from ..._errors import InputError
from ..._findings import Finding
from ..._kube.client import ApiError, segment
from ..._kube.objects import KubeObject, Node
from ..._values import Json, merge_patch, merged, one_line, some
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
from .checks import OpenStackChecks
from .rest import RestApi
from .spec import FIXED_FIELDS, designed, with_defaults

GROUP = "kube.cloud.ovh.com"
PATH = f"/apis/{GROUP}/v1alpha1/nodepools"
POOL_LABEL = "nodepool"
_NODE_LIMITS = {"free": 100, "standard": 500}


class OvhProvider(Provider):
    def __init__(self, context: ProviderContext) -> None:
        self._context = context
        self.kube = context.connect(None)
        self._checks = OpenStackChecks(context.settings.get("openstack") or {}, self.kube)
        self._shrinks = Shrinks()
        self._rest = RestApi.from_settings(context.settings, context.run, self.kube.patience)

    def pools(self, nodes: Sequence[Node]) -> dict[str, Pool]:
        try:
            objects = [KubeObject(raw) for raw in self.kube.items(PATH)]
        except ApiError as error:
            if error.status != 404:
                raise
            raise InputError(
                f"The cluster at {self.kube.server} has no NodePool resource ({GROUP}), so it is not OVHcloud Managed "
                "Kubernetes. Check the kubeconfig and context, or choose another provider."
            ) from None
        return {item.name: _observed(item, nodes) for item in objects}

    def machines(self, pool: Pool, nodes: Sequence[Node]) -> list[ListedMachine] | None:
        """The NodePool resource only counts them."""
        return self._rest.machines(pool.name, nodes) if self._rest else None

    def design(self, request: PoolRequest, base: Pool | None) -> Pool:
        check_pool_name(request.name, "OVHcloud")
        if base is None or base.name == request.name:
            spec = designed(request, base.spec if base else {}, None if base else 1)
            return self._shrinks.note(_pool(request.name, spec), base)
        # Each started month is charged and there is no way back to hourly, so that is never inherited.
        inherited = {**base.spec, "monthlyBilled": False}
        if inherited.get("template"):  # Someone's cordon of the old pool is no part of its design.
            inherited = merged(inherited, {"template": {"spec": {"unschedulable": False}}})
        return _pool(request.name, designed(request, inherited, len(base.nodes) or base.size))

    def changes(self, current: Pool, wanted: Pool) -> list[Change]:
        before = with_defaults(current.spec)
        fixed = (*FIXED_FIELDS, "monthlyBilled") if before["monthlyBilled"] else FIXED_FIELDS
        return spec_changes(before, with_defaults(wanted.spec), lambda path: path in fixed)

    def review(self, intent: Intent) -> list[Finding]:
        wanted, leaving = intent.wanted, intent.leaving
        if wanted is None or not intent.managed:
            return []
        findings = [*self._node_limit(intent, wanted), *self._schema(wanted), *self._checks.review(intent, wanted)]
        subject = f"Pool {wanted.name}"
        if leaving and leaving.spec.get("monthlyBilled") and not wanted.spec.get("monthlyBilled"):
            cause = f"{leaving.name} is billed monthly, and {wanted.name} will be billed by the hour."
            remedy = "For monthly billing, which cannot be undone, set nodepool_green_spec: {monthlyBilled: true}."
            findings.append(Finding("warning", "monthly_billing", subject, cause, remedy))
        if leaving and with_defaults(leaving.spec)["template"]["metadata"]["finalizers"]:
            cause = "Its template sets finalizers, which keep Node objects after their machines are gone."
            remedy = "Make sure that their controller removes them, or retire will wait for those Nodes."
            findings.append(Finding("warning", "node_finalizers", f"Pool {leaving.name}", cause, remedy))
        return findings

    def _node_limit(self, intent: Intent, wanted: Pool) -> list[Finding]:
        total = wanted.size + sum(pool.size for pool in intent.pools.values() if pool.name != wanted.name)
        current, plan = intent.pools.get(wanted.name), self._context.settings.get("plan")
        named = plan or ("standard" if total > _NODE_LIMITS["standard"] else "free")
        if total <= _NODE_LIMITS[named] or (current and wanted.size <= current.size):
            return []
        cause = (
            f"The cluster would have {total} nodes, and OVHcloud advises at most {_NODE_LIMITS[named]} on its "
            f"{named.title()} plan."
        )
        remedy = "Choose fewer, larger nodes, or consent to more load on the control plane than OVHcloud has tested."
        if not plan and named == "free":
            remedy = f"On the Standard plan, set nodepool_ovh: {{plan: standard}}. {remedy}"
        return [Finding("blocked", "node_limit", "Cluster", cause, remedy, "node_limit")]

    @cached_property
    def _served_fields(self) -> Json | None:
        try:
            definition = self.kube.get(f"/apis/apiextensions.k8s.io/v1/customresourcedefinitions/nodepools.{GROUP}")
            version = next(item for item in definition["spec"]["versions"] if item["name"] == "v1alpha1")
            return dict(version["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"])
        except (ApiError, KeyError, StopIteration):
            return None  # Strict field validation still catches it at the write.

    def _schema(self, wanted: Pool) -> list[Finding]:
        """The 2022 schema lacks some fields, which it would drop in silence, and has lower maxima."""
        served = self._served_fields
        problems = [
            f"has no field {name}" if name not in served else f"takes at most {served[name]['maximum']} for {name}"
            for name, value in wanted.spec.items()
            if served is not None
            and (name not in served or ("maximum" in served[name] and value > served[name]["maximum"]))
        ]
        return [
            Finding(
                "blocked",
                "pool_schema",
                f"Pool {wanted.name}",
                f"This cluster's NodePool {problem}.",
                "Change the spec.",
            )
            for problem in problems
        ]

    def predict_nodes(self, wanted: Pool, like: Pool | None) -> list[Node]:
        spec = with_defaults(wanted.spec)
        labels = {**spec["template"]["metadata"]["labels"], POOL_LABEL: wanted.name}
        taints, allocatable = spec["template"]["spec"]["taints"], self._checks.allocatable(wanted, like)
        return predicted_nodes(wanted, like, labels, taints, allocatable, spec["availabilityZones"])

    def create(self, wanted: Pool, nodes: Sequence[Node]) -> Step:
        if current := self._find(wanted.name):
            return _settled(current)
        body = {
            "apiVersion": f"{GROUP}/v1alpha1",
            "kind": "NodePool",
            "metadata": {"name": wanted.name},
            "spec": wanted.spec,
        }
        try:
            self.kube.create(f"{PATH}?fieldValidation=Strict", body)
        except ApiError as error:
            if error.status != 409:
                raise
        return Waiting(f"OVHcloud is creating pool {wanted.name}")

    def update(self, wanted: Pool, nodes: Sequence[Node]) -> Step:
        current = self._find(wanted.name)
        if current is None:
            raise deleted_meanwhile(wanted.name)
        size = self._shrinks.size_for(wanted, with_defaults(current.spec)["desiredNodes"])
        if size != wanted.size:
            wanted = _pool(
                wanted.name, {**wanted.spec, "desiredNodes": size, "maxNodes": max(wanted.max_size or 0, size)}
            )
        if not self.changes(_pool(current.name, current.spec), wanted):
            return _settled(current)
        self._patch(wanted.name, merge_patch(current.spec, wanted.spec))
        return Waiting(f"OVHcloud is updating pool {wanted.name}")

    def set_scaling(self, pool: Pool, scaling: Json | None) -> Step:
        if pool.scaling != scaling:
            self._patch(pool.name, scaling or {"autoscale": False})
        return Done()

    def delete(self, name: str, nodes: Sequence[Node]) -> Step:
        current = self._find(name)
        if current and not current.terminating:
            try:
                self.kube.delete(f"{PATH}/{segment(name)}", current.uid, retry=False)
            except ApiError as error:
                # OVHcloud refuses while a pool grows. Each attempt follows a fresh look at the nodes.
                if error.status in (401, 403):
                    raise
                return Waiting(f"OVHcloud has not taken the deletion of {name}: {error.message}")
        left = [node.name for node in nodes if node.labels.get(POOL_LABEL) == name]
        if current or left:
            return Waiting(f"OVHcloud is deleting pool {name}" + (f" ({some(left)} left)" if left else ""))
        return Done()

    def choose_victims(self, current: Pool, wanted: Pool) -> list[Node] | None:
        """The NodePool resource has no field for them; only the REST API does."""
        if self._rest is None:
            return None
        victims = spread_victims(current, wanted)
        if victims:
            self._rest.check_holds(current.name, victims)
        return victims

    def remove_nodes(self, name: str, victims: Sequence[str], nodes: Sequence[Node]) -> Step:
        if self._rest is None:
            raise InputError("Removing chosen nodes takes OVHcloud's API. Set service_name and kube_id in ovh.")
        own = [node for node in nodes if node.labels.get(POOL_LABEL) == name]
        if leaving := [node for node in own if node.name in victims]:
            return self._rest.remove(name, leaving, len(own) - len(leaving))
        current = self._find(name)
        return _settled(current) if current else Done()

    def released(self, leaving: Sequence[Node], staying: Sequence[Node]) -> Step:
        return self._checks.released(leaving, staying)

    def machines_gone(self, provider_ids: Sequence[str]) -> Step:
        return self._checks.machines_gone(provider_ids)

    def permissions(self) -> list[Permission]:
        return [Permission(GROUP, "nodepools", ("create", "patch", "delete"))]

    def _find(self, name: str) -> KubeObject | None:
        raw = self.kube.find(f"{PATH}/{segment(name)}")
        return KubeObject(raw) if raw else None

    def _patch(self, name: str, spec: Json) -> None:
        self.kube.patch(f"{PATH}/{segment(name)}?fieldValidation=Strict", {"spec": spec})


def _pool(name: str, spec: Json) -> Pool:
    full = with_defaults(spec)
    scaling = {"autoscale": True} if full["autoscale"] else None
    return Pool(name, full["desiredNodes"], full.get("flavor"), None, spec, scaling, full["minNodes"], full["maxNodes"])


def _observed(item: KubeObject, nodes: Sequence[Node]) -> Pool:
    own = tuple(node for node in nodes if node.labels.get(POOL_LABEL) == item.name)
    pool = _pool(item.name, item.spec)
    # While every Node names its pool, none can be an unseen member, and machines that never came hold no pod.
    presumed = 0 if all(POOL_LABEL in node.labels for node in nodes) else pool.size
    return Pool(
        **{**pool.design(), "version": own[0].kubelet_version if own else None},
        identity=item.uid,
        machines=max(presumed, item.status.get("currentNodes") or 0),
        nodes=own,
        deleting=item.terminating,
    )


def _settled(item: KubeObject) -> Step:
    """Counters are blank at first, and upToDateNodes can stay 0 on a healthy pool."""
    desired = with_defaults(item.spec)["desiredNodes"]
    current, available = (item.status.get(counter) or 0 for counter in ("currentNodes", "availableNodes"))
    seen = item.observed or "observedGeneration" not in item.status
    if seen and current == available == desired and not item.terminating:
        return Done()
    # What OVHcloud's conditions are called is undocumented, so they are shown and never matched.
    notes = [one_line(note["message"], 200) for note in item.status.get("conditions") or () if note.get("message")]
    return Waiting("; ".join([f"pool {item.name} has {available} of {desired} nodes available", *notes]))
