"""Each step looks at the Cluster afresh, and makes the next write."""

from __future__ import annotations

from collections.abc import Sequence

from ..._errors import InputError, NodePoolError
from ..._kube.objects import KubeObject
from ..._values import Json, at, count, some
from ..base import Done, Pool, Step, Waiting
from .management import Management
from .names import CLUSTER_NAME, DELETE_MACHINE, ENTRY_NAME, MADE_FOR, MAX_SIZE, OUR_MARK
from .spec import INFRASTRUCTURE_REF, is_entry, with_bounds, with_size
from .survey import Group, Survey, pool_named_by
from .writes import Write, Writes


def waiting(group: Group, reason: str) -> Waiting:
    return Waiting("; ".join([reason, *group.remarks()]))


def settled(survey: Survey, group: Group) -> Step:
    """By Machines, since the counters have other names and meanings in each API version."""
    if not (group.deployment and group.in_step and group.deployment.observed):
        return waiting(group, f"Cluster API has yet to take up pool {group.name}")
    joined = [item for item in group.living if item.status.get("nodeRef") and survey.node_of(item)]
    if len(joined) == len(group.living) == group.size:
        return Done()
    return waiting(group, f"pool {group.name} has {count(len(joined), 'Machine')} with a Node, and wants {group.size}")


class Steps:
    def __init__(self, management: Management) -> None:
        self._management, self._kube, self._writes = management, management.kube, Writes(management)
        self._template_kinds: dict[str, Json] = {}

    def create(self, wanted: Pool, cluster: KubeObject) -> Step:
        if refusal := name_refusal(self._management, wanted):
            raise InputError(refusal)
        for write in self._writes.creation(wanted, cluster):
            self._send(write)
        return Waiting(f"Cluster API is creating pool {wanted.name}")

    def resize(self, survey: Survey, group: Group, size: int) -> Step:
        """It gives up only Machines that have no Node. Others go through `remove`, once they are empty."""
        if not group.in_step:
            return settled(survey, group)
        if size > group.size:
            self._send(self._writes.resize(group, size))
            return Waiting(f"Cluster API is growing pool {group.name}")
        unborn = [machine for machine in group.living if not survey.may_hold_pods(machine)]
        if len(group.living) - len(unborn) > size:
            raise NodePoolError(f"Pool {group.name} has gained a node meanwhile, and was not shrunk. Run again.")
        return self._shrink(group, unborn[: max(0, len(group.living) - size)], size)

    def change(self, group: Group, before: Json, after: Json) -> bool:
        """False if the server's defaults leave it as it is."""
        target = group.cluster if group.entry else group.deployment
        answer = self._send(self._writes.change(group, before, after))
        return not (answer and target and KubeObject(answer).version == target.version)

    def set_scaling(self, group: Group, spec: Json, bounds: Json | None) -> Step:
        if group.entry and not group.in_step and not (bounds and group.bounds):
            # Else a size that is on its way would be lost, or the autoscaler would still be at work.
            return waiting(group, f"Cluster API has yet to take up the entry of pool {group.name}")
        after = with_bounds(spec, bounds) if bounds or group.bounds else spec
        if group.entry and bounds and int(bounds[MAX_SIZE]) < group.size:
            after = with_size(after, group.size)
            self._kube.run.warn(f"Pool {group.name} keeps its {group.size} nodes, so that is now its maximum too.")
        if after == spec:
            return Done()
        self.change(group, spec, after)
        return Waiting(f"turning the autoscaling of pool {group.name} {'on' if bounds else 'off'}")

    def remove(self, survey: Survey, group: Group, victims: Sequence[str]) -> Step:
        def is_victim(machine: KubeObject) -> bool:
            node = survey.node_of(machine)
            return (node.name if node else at(machine.status, "nodeRef.name")) in victims

        doomed = list(filter(is_victim, group.machines))
        size = len(group.machines) - len(doomed)
        if size < group.size and not all(machine.terminating for machine in doomed):
            return self._shrink(group, doomed, size)
        left = [node.name for node in survey.nodes_of(group) if node.name in victims]
        if left := left or [machine.name for machine in doomed]:
            return waiting(group, f"Cluster API is removing {some(left)}")
        return Done()

    def _shrink(self, group: Group, doomed: Sequence[KubeObject], size: int) -> Step:
        """A MachineSet gives up first the Machines that are being deleted, and then any that are marked."""
        if obstacle := _obstacle(group, doomed):
            return waiting(group, f"nothing is removed from pool {group.name} while {obstacle}")
        marks = [
            self._writes.mark(machine, OUR_MARK if machine in doomed else None)
            for machine in group.living
            if (DELETE_MACHINE in machine.annotations) != (machine in doomed)
        ]
        for write in marks or [self._writes.resize(group, size)]:
            self._send(write)
        return Waiting(f"Cluster API is shrinking pool {group.name}")

    def delete(self, survey: Survey, name: str) -> Step:
        for other in survey.groups.values():
            if not other.is_generated and (reference := other.machine_spec.get("infrastructureRef")):
                self._template_kinds[self._management.templates_path(reference)] = reference
        if (group := survey.groups.get(name)) is None:
            if left := [machine.name for machine in survey.machines if pool_named_by(machine) == name]:
                return Waiting(f"Cluster API is deleting the Machines {some(left)}")
            self._delete_templates(name)
            return Done()
        if group.deleting:
            return waiting(group, f"Cluster API is deleting pool {name}")
        if group.paused_by:  # It would act later, on nodes that nobody has just seen empty.
            return waiting(group, f"pool {name} is not deleted")
        if group.entry:
            self._send(self._writes.entry_removal(group))
        elif made := group.deployment:
            self._kube.delete(self._management.path("machinedeployments", made.name), made.uid)
        return Waiting(f"Cluster API is deleting pool {name}")

    def _delete_templates(self, name: str) -> None:
        """A template outlives its MachineDeployment. Ours goes, unless someone has put it to another use."""
        management, ours = self._management, f"{CLUSTER_NAME}={self._management.name},{MADE_FOR}={name}"
        for path, reference in self._template_kinds.items():
            for template in map(KubeObject, self._kube.items(path, labelSelector=ours)):
                users = (*management.every("machinedeployments"), *management.every("machinesets"))
                if all(at(user.spec, f"{INFRASTRUCTURE_REF}.name") != template.name for user in users):
                    self._kube.delete(management.templates_path(reference, template.name), template.uid)

    def _send(self, write: Write) -> Json | None:
        return write.send(self._kube)


def name_refusal(management: Management, wanted: Pool) -> str | None:
    """The clusters of a namespace share the names of MachineDeployments."""
    raw = None if is_entry(wanted.spec) else management.kube.find(management.path("machinedeployments", wanted.name))
    other = KubeObject(raw) if raw else None
    if other and (other.spec["clusterName"] != management.name or ENTRY_NAME in other.labels):
        return (
            f"Namespace {management.namespace} has a MachineDeployment {wanted.name} already, which is not this pool "
            f"(its Cluster is {other.spec['clusterName']}). Choose another name."
        )
    return None


def _obstacle(group: Group, doomed: Sequence[KubeObject]) -> str | None:
    if group.paused_by or not group.in_step:
        return "Cluster API does not act on it"
    if group.is_rolling:
        return "it is in a rollout"
    if others := [machine.name for machine in group.machines if machine.terminating and machine not in doomed]:
        return f"{some(others)} is being deleted"
    if others := [machine.name for machine in group.marked_by_others if machine not in doomed]:
        return f"{some(others)} has the annotation {DELETE_MACHINE}, and might go instead"
    return None
