"""kOps, whose pools are instance groups of the role Node. No rolling update is ever run."""

from __future__ import annotations

import shlex
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from ..._errors import InputError
from ..._findings import Finding
from ..._kube.objects import Node
from ..._values import Json, merged, some
from ..base import (
    ByHand,
    Change,
    Done,
    Intent,
    ListedMachine,
    Pool,
    PoolRequest,
    Provider,
    ProviderContext,
    Step,
    Waiting,
    deleted_meanwhile,
)
from ..prediction import predicted_nodes
from ..victims import Shrinks
from .applier import Applier, objections
from .balancers import left_without_targets
from .cli import Kops
from .groups import LIVE_FIELDS, Groups, bounds, taints, why_not_a_pool
from .inventory import Inventory
from .preview import PreviewError
from .private import restored, withheld
from .sorting import Sorter
from .stored import differences

_AUTOSCALER_TAG = "k8s.io/cluster-autoscaler/enabled"


class KopsProvider(Provider):
    def __init__(self, context: ProviderContext) -> None:
        self.kube = context.connect(None)
        self._direct = context.settings.get("target") != "terraform"
        self._kops = Kops(context.settings, self.kube, context.temp_dir)
        self._applier = Applier(self._kops, context.run, context.consents)
        self._shrinks = Shrinks()
        self._latest: Inventory | None = None
        self._deletions: dict[str, Callable[[], None]] = {}
        self._ending: dict[str, set[str]] = {}
        """The Nodes of deleted groups, which nothing else may tie to them any more."""

    @cached_property
    def _groups(self) -> Groups:
        return Groups(self._kops.cluster()["spec"], self._direct, self._kops.release)

    def pools(self, nodes: Sequence[Node]) -> dict[str, Pool]:
        now = self._look()
        now.check_same_cluster(nodes, self._kops.name)
        pools = {}
        for name, group in now.stored.items():
            if not why_not_a_pool(name, group["spec"]):
                shown = {**group, "spec": withheld(group["spec"])}
                pool = self._groups.observed(shown, now.machines[name], now.nodes_of(name, nodes))
                # A group whose image cannot join must still be removable.
                pools[name] = replace(pool, machines=0) if now.never_joined(name, nodes) else pool
        return pools

    def machines(self, pool: Pool, nodes: Sequence[Node]) -> list[ListedMachine]:
        return (self._latest or self._look()).workers(nodes)

    def why_not_a_pool(self, name: str) -> str | None:
        group = (self._latest or self._look()).stored.get(name)
        return why_not_a_pool(name, group["spec"]) if group else None

    def design(self, request: PoolRequest, base: Pool | None) -> Pool:
        if reason := self.why_not_a_pool(request.name):
            raise InputError(reason)
        return self._shrinks.note(self._groups.designed(request, base), base)

    def changes(self, current: Pool, wanted: Pool) -> list[Change]:
        changes = differences(current.spec, wanted.spec)
        # By its machines, since a run may have been cut short between the state store and the cloud.
        if current.machines != wanted.size:
            changes.append(Change("size", current.machines, wanted.size))
        return changes

    def _review_leaving(self, leaving: Pool) -> list[Finding]:
        may_scale = not leaving.scaling and leaving.min_size != leaving.max_size
        if may_scale and (
            _AUTOSCALER_TAG in leaving.spec.get("cloudLabels", {}) or self._groups.is_listed(leaving.spec)
        ):
            cause = "Its autoscaler cannot be turned off from here, and may add nodes while it is drained."
            remedy = "Those are drained too before it is deleted."
            return [Finding("warning", "kops_autoscaler", f"Pool {leaving.name}", cause, remedy)]
        return []

    def review(self, intent: Intent) -> list[Finding]:
        wanted, leaving = intent.wanted, intent.leaving
        current = intent.pools.get(wanted.name) if wanted else None
        is_settled = bool(wanted and current and not self.changes(current, wanted))
        if not intent.managed or (not leaving and (not wanted or is_settled)):
            return []
        findings = list(self._review_wanted(wanted, current)) if wanted else []
        findings += self._review_leaving(leaving) if leaving else ()
        if not self._direct:
            cause = "Terraform applies this cluster, so the run stops whenever there is something to apply."
            return [*findings, Finding("warning", "kops_terraform", "Cluster", cause, "Look for drift in its plan.")]
        return findings + self._review_preview(wanted, leaving)

    def _review_preview(self, wanted: Pool | None, leaving: Pool | None) -> list[Finding]:
        now = self._latest or self._look()
        findings: list[Finding] = []
        try:
            entries = self._applier.preview()
        except PreviewError as error:
            cause, _sep, remedy = str(error).partition(" Nothing was applied. ")
            return [Finding("blocked", "kops_preview", "Cluster", cause, remedy)]
        if leaving:
            specs = {leaving.name: leaving.spec} | ({wanted.name: wanted.spec} if wanted else {}) | now.specs
            findings += left_without_targets(entries, self._kops.name, leaving.name, specs, declared_too=bool(wanted))
        if not wanted and leaving and not self._groups.is_listed(leaving.spec):
            return findings  # Its deletion applies no drift.
        names, sorter = [pool.name for pool in (wanted, leaving) if pool], Sorter(self._kops.name, now.machines)
        return findings + objections(sorter, sorter.before(entries, *names), None if leaving else names[0])

    def _review_wanted(self, wanted: Pool, current: Pool | None) -> Iterator[Finding]:
        subject, version = f"Pool {wanted.name}", self._groups.version
        if current and current.machines and current.size != wanted.size and self._groups.is_never_resized:
            cause = "On GCE kOps does not resize a group that exists, from 1.32.1 on."
            yield Finding("blocked", "kops_resize", subject, cause, "Migrate to a new pool of that size.")
        if current:
            return
        running = self.kube.get("/version")["gitVersion"]
        if _minor(version) > _minor(running):
            cause = f"Its nodes would run {version}, as the cluster's spec says, but the control plane runs {running}."
            yield Finding("blocked", "version_skew", subject, cause, "Finish the control plane's upgrade first.")
        elif wanted.version not in (None, version):
            cause = f"Its nodes would run {version}, as the cluster's spec says, and not {wanted.version}."
            yield Finding("blocked", "version_change", subject, cause, f"To accept, set nodepool_version: {version}")

    def predict_nodes(self, wanted: Pool, like: Pool | None) -> list[Node]:
        spec = wanted.spec
        labels = {"node-role.kubernetes.io/node": "", **spec.get("kubelet", {}).get("nodeLabels", {})}
        labels |= spec.get("nodeLabels", {})
        return predicted_nodes(wanted, like, labels, taints(spec), zones=self._groups.zones(spec))

    def create(self, wanted: Pool, nodes: Sequence[Node]) -> Step:
        now = self._look()
        if group := self._find(now, wanted.name):
            low, high = bounds(group["spec"])
            size = max(now.machines[wanted.name], wanted.size, low)
            # A minimum that equals the size is the one that made the machines start.
            limits = (bounds(wanted.spec)[0] if low == wanted.size else low, max(high, size))
        else:
            metadata = {"name": wanted.name, "labels": {"kops.k8s.io/cluster": self._kops.name}}
            spec = restored(wanted.spec, now.stored.values())
            group = {"apiVersion": "kops.k8s.io/v1alpha2", "kind": "InstanceGroup", "metadata": metadata, "spec": spec}
            size, limits = wanted.size, bounds(wanted.spec)
        return self._converge(now, group, size, limits, nodes)

    def update(self, wanted: Pool, nodes: Sequence[Node]) -> Step:
        now = self._look()
        group = merged(self._existing(now, wanted.name), {"spec": {key: wanted.spec.get(key) for key in LIVE_FIELDS}})
        size, (low, high) = self._shrinks.size_for(wanted, now.machines[wanted.name]), bounds(wanted.spec)
        return self._converge(now, group, size, (low, max(high, size)), nodes)

    def set_scaling(self, pool: Pool, scaling: Json | None) -> Step:
        now = self._look()
        group = self._existing(now, pool.name)
        if self._direct and self._groups.is_listed({}) and not self._is_unbuilt(now, pool.name):
            low, high = bounds(group["spec"])
            unchanged = scaling is None and low == high
            wanted = group if unchanged else merged(group, {"spec": scaling or {"autoscale": False}})
            self._applier.apply(wanted, now.stored, now.machines)
        return Done()

    def delete(self, name: str, nodes: Sequence[Node]) -> Step:
        now = self._look()
        known = self._ending.setdefault(name, set())
        known.update(node.name for node in now.nodes_of(name, nodes))
        group = self._find(now, name)
        if group is None:
            if self._direct:
                self._applier.tidy(name, now)
            left = [node.name for node in nodes if node.name in known]
            return Waiting(f"instance group {name} is deleted, but not its Nodes {some(left)}") if left else Done()
        if not self._direct:
            return self._by_terraform(f"Pool {name} is empty. To remove it", ["delete", "instancegroup", name, "--yes"])
        # `kops delete` leaves the group in the autoscaler's list, so it goes from there first.
        if self._groups.is_listed({}) and not self._is_unbuilt(now, name):
            unlisted = merged(group, {"spec": {"autoscale": False}})
            if self._applier.apply(unlisted, now.stored, now.machines):
                return Waiting(f"{name} has left the autoscaler's list")  # That took time: let the caller look again.
        if name not in self._deletions:
            self._deletions[name] = self._applier.prepare_deletion(name, now)
            return Waiting(f"kOps has previewed the deletion of {name}")
        self._deletions.pop(name)()
        return Waiting(f"kOps is deleting instance group {name}")

    def machines_gone(self, provider_ids: Sequence[str]) -> Step:
        left = list(filter(self._look().has_machine, provider_ids))
        return Waiting(f"kOps still lists the machines {some(left)}") if left else Done()

    def _converge(self, now: Inventory, group: Json, size: int, limits: tuple[int, int], nodes: Sequence[Node]) -> Step:
        """kOps has no desired size: a minimum makes machines start, a maximum ends them, and both are then put back."""
        name = group["metadata"]["name"]
        machines, (low, high) = now.machines.get(name, 0), limits
        if machines != size:
            low, high = (size, max(high, size)) if machines < size else (min(low, size), size)
        if (low, high) != bounds(group["spec"]):
            group = merged(group, {"spec": {"minSize": low, "maxSize": high}})
        if self._direct:
            if self._applier.apply(group, now.stored, now.machines, shrinks=machines > size):
                return Waiting(f"kOps is bringing instance group {name} to {size} machines")
        else:
            is_stored = name in now.specs and not differences(now.specs[name], group["spec"])
            if not is_stored:
                self._kops.store(group, is_new=name not in now.stored)
            if not is_stored or machines != size:
                return self._by_terraform(f"Instance group {name} is in the state store. To give it {size} machines")
        joined = len(now.nodes_of(name, nodes))
        if machines == joined == size:
            return Done()
        return Waiting(f"instance group {name} has {machines} of {size} machines, and {joined} Nodes")

    def _by_terraform(self, lead: str, *first: list[str]) -> ByHand:
        commands = [*first, ["update", "cluster", "--target=terraform", "--out=.", "--create-kube-config=false"]]
        lines = [*(shlex.join(["kops", *words, *self._kops.flags]) for words in commands), "terraform apply"]
        return ByHand(f"{lead}, run this in the cluster's Terraform directory: {' && '.join(lines)}")

    def _is_unbuilt(self, now: Inventory, name: str) -> bool:
        sorter = Sorter(self._kops.name, now.machines)
        return not now.machines[name] and sorter.is_unbuilt(self._applier.preview(), name)

    def _look(self) -> Inventory:
        self._latest = Inventory.read(self._kops)
        return self._latest

    def _find(self, now: Inventory, name: str) -> Json | None:
        group = now.stored.get(name)
        if group and (reason := why_not_a_pool(name, group["spec"])):
            raise InputError(reason)
        return group

    def _existing(self, now: Inventory, name: str) -> Json:
        if group := self._find(now, name):
            return group
        raise deleted_meanwhile(name)


def _minor(version: str) -> tuple[int, ...]:
    return tuple(int(part) for part in version.lstrip("v").split(".")[:2] if part.isdecimal())
