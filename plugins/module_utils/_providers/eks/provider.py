"""Amazon EKS, whose pools are managed node groups."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from ..._errors import InputError, NodePoolError
from ..._findings import Finding, refuse_blockers
from ..._kube.client import ApiError
from ..._kube.objects import Node
from ..._values import Json, count, some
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
from . import drift
from .access import check_same_cluster, described_connection
from .api import Aws, AwsError
from .catalogue import Catalogue
from .dependents import balancers_of, lone_balancers, orphaned_role, served_only_by
from .design import designed
from .fields import CUSTOM, pool_from, spec_of
from .groups import FIXED_TAG, Group, Sizes, instance_of, members, read_groups
from .machines import predict
from .review import Review
from .templates import EKSCTL_NAME, Templates, users_of
from .writer import Writer

_BUSY = ("CREATING", "UPDATING", "DELETING")
_OTHER_GROUPS = {
    EKSCTL_NAME: "a self-managed node group. Use the provider external for it",
    "karpenter.sh/nodepool": "a NodePool of Karpenter or Auto Mode. Use the provider karpenter for it",
}


class EksProvider(Provider):
    def __init__(self, context: ProviderContext) -> None:
        self._consents = context.consents
        self._aws = aws = Aws(context.settings, context.run, context.patience)
        self._writer, self._templates, self._catalogue = Writer(aws), Templates(aws), Catalogue(aws)
        self._shrinks = Shrinks()
        self._cluster = aws.cluster()
        self._same_cluster = not context.cluster_is_named
        self._groups: dict[str, Group] = {}
        self._members: dict[str | None, list[Node]] = {}
        self._deleted: set[str] = set()
        self.kube = context.connect(
            None if context.cluster_is_named else described_connection(aws, self._cluster, context.temp_dir)
        )

    @cached_property
    def counts_on_autoscaler(self) -> bool:  # type: ignore[override]
        """EKS runs none, so limits that differ prove nothing. The cluster-autoscaler keeps a status there."""
        try:
            path, name = "/api/v1/namespaces/kube-system/configmaps", "cluster-autoscaler-status"
            return bool(self.kube.items(path, fieldSelector=f"metadata.name={name}"))
        except ApiError as error:
            if error.status != 403:
                raise
            return False

    def pools(self, nodes: Sequence[Node]) -> dict[str, Pool]:
        self._look(nodes)
        return {name: self._observed(group, nodes) for name, group in self._groups.items()}

    def machines(self, pool: Pool, nodes: Sequence[Node]) -> list[ListedMachine]:
        """A group's deletion ends only the instances of its own Auto Scaling group, so no other can matter."""
        names = {instance_of(node): node.name for node in nodes}
        group = self._groups.get(pool.name)
        return [ListedMachine(key, pool.name, names.get(key)) for key in (group.instances if group else ())]

    def why_not_a_pool(self, name: str) -> str | None:
        kinds = (kind for label, kind in _OTHER_GROUPS.items() for n in self._others() if n.labels.get(label) == name)
        return next((f"{name} is no managed node group, but {kind}." for kind in kinds), None)

    def design(self, request: PoolRequest, base: Pool | None) -> Pool:
        return self._shrinks.note(designed(request, base, self._cluster["version"], self._templates), base)

    def changes(self, current: Pool, wanted: Pool) -> list[Change]:
        return drift.changes(current, wanted)

    def review(self, intent: Intent) -> list[Finding]:
        helpers = (self._aws, self._catalogue, self._templates)
        return list(Review(*helpers, self._cluster, self._groups, self._others(), intent).findings())

    def predict_nodes(self, wanted: Pool, like: Pool | None) -> list[Node]:
        return predict(wanted, like, self._catalogue, self._templates.data(wanted.spec))

    def create(self, wanted: Pool, nodes: Sequence[Node]) -> Step:
        group = self._at_rest(wanted.name)
        if group is None:
            return self._send_create(wanted)
        if isinstance(group, Waiting):
            return group
        if group.status == "CREATE_FAILED":
            raise NodePoolError(
                f"EKS could not create pool {group.name}{group.troubles}. Such a group can only be deleted: do that "
                "with rollback_pool or node_pool, correct the cause, and run again."
            )
        if group.is_fixed and group.sizes.size < wanted.size:
            return self._writer.resize(group, Sizes.fixed(wanted.size), True) or Done()
        return _filled(group)

    def update(self, wanted: Pool, nodes: Sequence[Node]) -> Step:
        group, writer = self._at_rest(wanted.name), self._writer
        if group is None:
            raise deleted_meanwhile(wanted.name)
        if isinstance(group, Waiting):
            return group
        current = self._design_of(group)
        if fixed := [change.field for change in self.changes(current, wanted) if change.fixed]:
            raise InputError(f"EKS cannot change {some(fixed)} of pool {group.name} in place. Use migrate_pool.")
        for fields in drift.config_updates(current.spec, wanted.spec):
            return writer.configure(group, fields)
        size = self._shrinks.size_for(wanted, group.sizes.size)
        sizes = Sizes.within(wanted.scaling, size) if wanted.scaling else Sizes.fixed(size)
        return (
            writer.retag(group, *drift.tag_updates(current.spec, wanted.spec))
            or writer.end(group, _surplus(group, size, nodes))
            or writer.resize(group, sizes, wanted.scaling is None)
            or (writer.release_zones(group) if len(group.staying) >= size else None)
            or _filled(group)
        )

    def set_scaling(self, pool: Pool, scaling: Json | None) -> Step:
        group = self._at_rest(pool.name)
        if not isinstance(group, Group) or not group.asg:
            return group if isinstance(group, Waiting) else Done()
        size = group.sizes.size
        return (
            self._writer.resize(group, Sizes.within(scaling, size) if scaling else Sizes.fixed(size), not scaling)
            or Done()
        )

    def delete(self, name: str, nodes: Sequence[Node]) -> Step:
        self._look(nodes)
        group, left = self._groups.get(name), [node.name for node in self._members.get(name, ())]
        if group and group.status == "DELETE_FAILED" and name in self._deleted:
            raise NodePoolError(f"EKS could not delete pool {name}{group.troubles}. Correct that, and run again.")
        if group and group.status != "DELETING":
            return self._send_delete(group)
        if group or left:
            return Waiting(f"EKS is deleting pool {name}" + (f" ({some(left)} left)" if left else ""))
        return self._delete_template(name)

    def choose_victims(self, current: Pool, wanted: Pool) -> list[Node]:
        """Those whose instances are ending already are among them, and do not count twice."""
        if wanted.size >= current.size:
            return []
        group = self._groups[current.name]
        ending = [node for node in current.nodes if instance_of(node) in group.instances.keys() - group.staying.keys()]
        return ending + spread_victims(replace(current, nodes=tuple(set(current.nodes) - set(ending))), wanted)

    def remove_nodes(self, name: str, victims: Sequence[str], nodes: Sequence[Node]) -> Step:
        group, writer = self._at_rest(name), self._writer
        if not isinstance(group, Group):
            return group or Done()
        left = [node for node in nodes if node.name in victims]
        return (
            writer.end(group, [key for node in left if (key := instance_of(node))])
            or (writer.resize(group, Sizes.fixed(group.sizes.size), True) if group.is_fixed else None)
            or (Waiting(f"AWS is ending {some(node.name for node in left)}") if left else None)
            or writer.release_zones(group)
            or Done()
        )

    def released(self, leaving: Sequence[Node], staying: Sequence[Node]) -> Step:
        """A balancer may have been attached since the plan, and a rollback has no review."""
        self._look([*leaving, *staying])
        ids, serving = set(map(instance_of, leaving)), set(map(instance_of, staying))
        kept = [group for group in self._groups.values() if serving & group.staying.keys()]
        for group in (group for group in self._groups.values() if ids & group.staying.keys() and balancers_of(group)):
            findings = map(self._consents.applied_to, lone_balancers(self._aws, group, kept))
            refuse_blockers(f"Nothing was removed from pool {group.name}.", findings, self._consents)
            for name in served_only_by(self._aws, group, ids):
                if not self._consents.allow("left_behind", name):
                    return Waiting(f"{name} has no healthy target but those that are leaving pool {group.name}")
        return Done()

    def _look(self, nodes: Sequence[Node]) -> None:
        self._groups = read_groups(self._aws)
        if not self._same_cluster:
            check_same_cluster(self._cluster, self._groups.values(), self.kube, nodes)
            self._same_cluster = True
        self._members = members(self._groups.values(), nodes)

    def _others(self) -> list[Node]:
        return [node for name, nodes in self._members.items() if name not in self._groups for node in nodes]

    def _at_rest(self, name: str) -> Group | Waiting | None:
        """The group, read afresh, unless EKS is busy with it."""
        if waiting := self._writer.pending(name):
            return waiting
        group = read_groups(self._aws, [name]).get(name)
        if group and group.status in _BUSY:
            return Waiting(f"EKS is {group.status.lower()} pool {name}{group.troubles}")
        return group

    def _design_of(self, group: Group) -> Pool:
        spec = spec_of(group)
        if "instanceTypes" not in spec:
            running = sorted({item["InstanceType"] for item in group.instances.values() if "InstanceType" in item})
            in_template = self._templates.data(spec).get("InstanceType")
            spec["instanceTypes"] = [in_template] if in_template else running or ["t3.medium"]
        return pool_from(group.name, spec, group.is_fixed)

    def _observed(self, group: Group, nodes: Sequence[Node]) -> Pool:
        own = tuple(self._members.get(group.name, ()))
        joined = set(map(instance_of, own))
        # While every Node names its machine, an instance with none holds no pod, and a failed group can be removed.
        is_unclear = not all(node.provider_id for node in nodes)
        unseen = (item["LifecycleState"] for key, item in group.staying.items() if key not in joined)
        return replace(
            self._design_of(group),
            identity=group.raw["nodegroupArn"].rpartition("/")[2],
            machines=len(joined & group.instances.keys())
            + sum(is_unclear or state.startswith("Pending") for state in unseen),
            nodes=own,
            deleting=group.status == "DELETING",
        )

    def _send_create(self, wanted: Pool) -> Step:
        spec, name = dict(wanted.spec), wanted.name
        if (source := spec.get("launchTemplate")) and source.get("copy"):
            own = self._templates.own(name)
            if own is None:
                request = self._templates.copy_request(source, name)
                return self._writer.send(
                    f"copy the launch template for {name}", "ec2", "create_launch_template", **request
                )
            if not self._templates.is_copy_of(own, source):
                return self._replace_template(own, name)
            spec["launchTemplate"] = {"id": own["LaunchTemplateId"], "version": "1"}
        elif self._templates.data(spec).get("InstanceType"):
            del spec["instanceTypes"]
        if spec.get("amiType") == CUSTOM:
            spec = {key: value for key, value in spec.items() if key not in ("amiType", "version", "releaseVersion")}
        if wanted.scaling is None and not wanted.size:
            spec["tags"] = {**spec.get("tags", {}), FIXED_TAG: "1"}
        request = {"clusterName": self._aws.cluster_name, "nodegroupName": name, **spec}
        return self._writer.send(f"create pool {name}", "eks", "create_nodegroup", **request)

    def _replace_template(self, own: Json, name: str) -> Step:
        """An earlier pool of this name has left it."""
        if users := users_of(own, read_groups(self._aws).values()):
            raise InputError(
                f"Pool {some(users)} uses launch template {own['LaunchTemplateName']}, whose name the copy for {name} "
                "needs. Give the new pool another name."
            )
        return self._send_delete_template(own)

    def _send_delete(self, group: Group) -> Step:
        others = (item for item in self._groups.values() if item is not group and item.status != "DELETING")
        roles = {item.raw["nodeRole"] for item in others}
        findings = orphaned_role(self._aws, self._cluster, group, roles, self._others())
        refuse_blockers(f"Pool {group.name} was not deleted.", findings)
        request = {"clusterName": self._aws.cluster_name, "nodegroupName": group.name}
        step, reply = self._writer.attempt(f"delete pool {group.name}", "eks", "delete_nodegroup", **request)
        if reply is not None:
            self._deleted.add(group.name)
        return step

    def _delete_template(self, name: str) -> Step:
        """Only the copy that was made for this pool. One that stays costs nothing."""
        try:
            if (own := self._templates.own(name)) and not users_of(own, self._groups.values()):
                return self._send_delete_template(own)
        except AwsError as error:
            if not error.missing:
                self._aws.run.warn(f"A launch template that was copied for pool {name} may be left. {error}")
        return Done()

    def _send_delete_template(self, template: Json) -> Step:
        what = f"delete launch template {template['LaunchTemplateName']}"
        return self._writer.send(what, "ec2", "delete_launch_template", LaunchTemplateId=template["LaunchTemplateId"])


def _surplus(group: Group, size: int, nodes: Sequence[Node]) -> list[str]:
    """The instances that must go before the size may be lowered, or AWS would pick among all. None has a Node."""
    number = len(group.staying) - size if size < group.sizes.size else 0
    spare = sorted(group.staying.keys() - set(map(instance_of, nodes))) if all(n.provider_id for n in nodes) else []
    if number > len(spare):
        raise InputError(
            f"Pool {group.name} has grown to {len(group.staying)} meanwhile, and was not shrunk. Run again."
        )
    return spare[: max(number, 0)]


def _filled(group: Group) -> Step:
    """The caller waits for the Nodes. Only EKS can say why an instance does not come."""
    if len(group.staying) < group.sizes.size:
        has = f"{len(group.staying)} of {count(group.sizes.size, 'instance')}"
        return Waiting(f"pool {group.name} has {has}{group.troubles}")
    return Done()
