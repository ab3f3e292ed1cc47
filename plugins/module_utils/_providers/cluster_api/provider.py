"""Cluster API, whose pools are MachineDeployments in a management cluster."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ..._errors import InputError
from ..._findings import Finding
from ..._kube.kinds import NODES
from ..._kube.objects import Node
from ..._values import Json, at, some
from ..base import (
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
from ..victims import Shrinks, spread_victims
from .design import Designer
from .management import Management
from .names import KUBEADM_TEMPLATE
from .nodes import common_marks, kubeadm_marks, predict
from .review import Review
from .spec import BOOTSTRAP_REF, changes, is_entry, observed_spec, pool_of, type_in, with_size
from .steps import Steps, settled
from .survey import Group, Survey


class ClusterApiProvider(Provider):
    def __init__(self, context: ProviderContext) -> None:
        self._settings = context.settings
        self.kube = context.connect(None)
        self._management = Management(context, self.kube)
        self._steps = Steps(self._management)
        self._shrinks = Shrinks()
        self._last: Survey | None = None

    def _survey(self, nodes: Sequence[Node]) -> Survey:
        self._last = survey = Survey(self._management, nodes)
        # The Nodes that we were given may be older than the Machines.
        if survey.has_foreign_nodes and Survey(self._management, self._nodes()).has_foreign_nodes:
            raise self._management.not_its_nodes(self.kube)
        return survey

    @property
    def _seen(self) -> Survey:
        """What `pools` has last answered from."""
        return self._last or self._survey(self._nodes())

    def _nodes(self) -> list[Node]:
        return [Node(raw) for raw in self.kube.items(NODES.path)]

    def _pool(self, group: Group) -> Pool:
        template = self._management.template(group.machine_spec.get("infrastructureRef"))
        infrastructure = template.spec if template else None
        machine_type = type_in(infrastructure, self._settings.get("machine_type_field"))
        return pool_of(
            group.name, observed_spec(group, infrastructure), machine_type, group.machine_spec.get("version")
        )

    def pools(self, nodes: Sequence[Node]) -> dict[str, Pool]:
        survey = self._survey(nodes)
        return {
            name: replace(
                self._pool(group),
                identity=group.deployment.uid if group.deployment else "",
                machines=sum(map(survey.may_hold_pods, group.machines)),
                nodes=survey.nodes_of(group),
                deleting=group.deleting,
            )
            for name, group in survey.groups.items()
        }

    def machines(self, pool: Pool, nodes: Sequence[Node]) -> list[ListedMachine]:
        """Only what a MachineDeployment owns or would adopt ends with it, so other Machines do not matter."""
        survey = self._survey(nodes)
        own = survey.groups[pool.name].machines if pool.name in survey.groups else ()
        return [
            ListedMachine(item.name, pool.name, node.name if (node := survey.node_of(item)) else None) for item in own
        ]

    def why_not_a_pool(self, name: str) -> str | None:
        survey = self._seen
        for group in survey.groups.values():
            if group.deployment and group.deployment.name == name:
                return (
                    f"MachineDeployment {name} is generated from the Cluster's topology. Name its entry, {group.name}."
                )
        others = {at(survey.cluster.spec, "controlPlaneRef.name")}
        others |= {item["name"] for item in at(survey.cluster.spec, "topology.workers.machinePools") or ()}
        others |= {machine.controller["name"] for machine in survey.machines if machine.controller}
        if name in others:
            return f"{name} is a control plane, a MachinePool or a MachineSet. Name a MachineDeployment."
        return None

    def design(self, request: PoolRequest, base: Pool | None) -> Pool:
        survey = self._seen
        group = survey.groups.get(base.name) if base else None
        selector = group.deployment.spec.get("selector") if group and group.deployment and not group.entry else None
        designer = Designer(self._settings, survey.cluster.spec.get("topology") or {}, self._management.template)
        return self._shrinks.note(designer.design(request, base, selector), base)

    def changes(self, current: Pool, wanted: Pool) -> list[Change]:
        return changes(current.spec, wanted.spec)

    def review(self, intent: Intent) -> list[Finding]:
        return list(Review(self._management, self.kube, self._seen, intent).findings())

    def predict_nodes(self, wanted: Pool, like: Pool | None) -> list[Node]:
        group = self._seen.groups.get(like.name) if like else None
        made = group.deployment.spec if group and group.deployment else {}
        generated = made if like and is_entry(wanted.spec) and like.spec.get("class") == wanted.spec["class"] else {}
        reference = at(generated or wanted.spec, BOOTSTRAP_REF) or {}
        template = self._management.template(reference) if reference.get("kind") == KUBEADM_TEMPLATE else None
        shares_it = like and reference == (at(made, BOOTSTRAP_REF) or {})
        marks = kubeadm_marks(template) if template else common_marks(like.nodes if like and shares_it else ())
        return predict(wanted, like, generated, marks)

    def create(self, wanted: Pool, nodes: Sequence[Node]) -> Step:
        survey = self._survey(nodes)
        if (group := survey.groups.get(wanted.name)) is None:
            return self._steps.create(wanted, survey.cluster)
        made = self._pool(group).machine_type
        if group.entry and made and wanted.machine_type not in (None, made):
            raise InputError(
                f"The ClusterClass gave pool {wanted.name} the machine type {made}, not {wanted.machine_type}. Roll "
                "back, or delete the pool; then set machine_type_variable in nodepool_cluster_api."
            )
        if group.size < wanted.size:  # An autoscaled entry starts at its minimum.
            return self._steps.resize(survey, group, wanted.size)
        return settled(survey, group)

    def update(self, wanted: Pool, nodes: Sequence[Node]) -> Step:
        survey = self._survey(nodes)
        if (group := survey.groups.get(wanted.name)) is None:
            raise deleted_meanwhile(wanted.name)
        size = self._shrinks.size_for(wanted, group.size)
        if size != group.size:
            return self._steps.resize(survey, group, size)
        may_be_clamped = size != wanted.size or "replicas" in (group.entry or ())
        before, after = self._pool(group).spec, with_size(wanted.spec, size) if may_be_clamped else wanted.spec
        differences = changes(before, after)
        if fixed := [change.field for change in differences if change.fixed]:
            raise InputError(f"Pool {wanted.name} has had its {some(fixed)} changed meanwhile. Run again.")
        if differences and group.in_step and self._steps.change(group, before, after):
            return Waiting(f"Cluster API is updating pool {wanted.name}")
        return settled(survey, group)

    def set_scaling(self, pool: Pool, scaling: Json | None) -> Step:
        group = self._survey(self._seen.nodes).groups.get(pool.name)
        return self._steps.set_scaling(group, self._pool(group).spec, scaling) if group else Done()

    def delete(self, name: str, nodes: Sequence[Node]) -> Step:
        return self._steps.delete(self._survey(nodes), name)

    def choose_victims(self, current: Pool, wanted: Pool) -> list[Node]:
        victims, group = spread_victims(current, wanted), self._seen.groups.get(current.name)
        if victims and group and group.is_rolling:
            raise InputError(
                f"Pool {current.name} is in a rollout, so Cluster API would choose which nodes go. Let that end first."
            )
        return victims

    def remove_nodes(self, name: str, victims: Sequence[str], nodes: Sequence[Node]) -> Step:
        survey = self._survey(nodes)
        return self._steps.remove(survey, survey.groups[name], victims) if name in survey.groups else Done()

    def machines_gone(self, provider_ids: Sequence[str]) -> Step:
        """A Machine goes only after its instance. Its Node's deletion is tried for just ten seconds."""
        machines = self._management.own("machines")
        if left := [
            machine.name
            for machine in machines
            if machine.spec.get("providerID") in provider_ids and machine.terminating
        ]:
            return Waiting(f"Cluster API is deleting the Machines {some(left)}")
        gone = set(provider_ids) - {machine.spec.get("providerID") for machine in machines}
        if stale := [node.name for node in self._nodes() if node.provider_id in gone and not node.terminating]:
            self.kube.run.warn(f"The Nodes {some(stale, 10)} have outlived their machines. Delete them with kubectl.")
        return Done()
