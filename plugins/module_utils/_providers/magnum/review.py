"""What Magnum or its driver would refuse, drop or ignore, found before any write."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

from ..._findings import Finding
from ..._values import Json
from ..base import Intent, Pool
from ..openstack.capacity import Demand
from .api import NODE_LABELS, ZERO_NODES
from .drivers import HEAT, HELM, UNKNOWN
from .groups import LOW, NODE_FIELDS, Groups

_UNUSABLE = ("CREATE_FAILED", "DELETE_IN_PROGRESS", "DELETE_FAILED", "DELETE_COMPLETE", "ROLLBACK_FAILED")


def why_it_stays(group: Json, groups: Groups, microversion: int, has_nodes: bool) -> str | None:
    if group.get("role") == "master":
        return f"Node group {group['name']} is the control plane. Name a group of workers."
    if not group.get("is_default"):
        return None
    never, driver = "Magnum never deletes its default group, and", groups.driver
    if driver.smallest_group:
        return f"{never} the {driver.name} driver cannot shrink one to zero."
    if microversion < ZERO_NODES:
        return f"{never} before microversion 1.10 cannot shrink it to zero."
    if groups.only_autoscaler_shrinks and has_nodes:
        return f"{never} with autoscaling on, the {driver.name} driver leaves its machines to the autoscaler."
    return None


@dataclass(frozen=True)
class Review:
    intent: Intent
    cluster: Json
    listed: dict[str, Json]
    """All that Magnum lists, pools or not."""
    groups: Groups
    microversion: int

    def findings(self) -> Iterator[Finding]:
        wanted, leaving = self.intent.wanted, self.intent.leaving
        if self.cluster["status"] in _UNUSABLE:
            cause = f"Magnum reports {self.cluster['status']}, and drops changes in that state."
            yield Finding("blocked", "cluster_state", "Cluster", cause, "Have the cluster repaired first.")
        if leaving:
            yield from self._stays(leaving)
        if wanted:
            yield from self._refused(wanted)
            yield from self._ignored(wanted, self.intent.pools.get(wanted.name) or leaving)

    def autoscaling(self) -> Iterator[Finding]:
        """What holds whoever writes the pools."""
        wanted, leaving = self.intent.wanted, self.intent.leaving
        if not (wanted and leaving and leaving.scaling is not None):
            return
        if self.groups.driver is HEAT:
            cause = (
                f"Heat's autoscaler knows only the group that its --nodes flag names. It will not scale {wanted.name}, "
                f"and may grow {leaving.name} again."
            )
            flag = f"--nodes={wanted.min_size or 1}:{wanted.max_size or leaving.max_size}:{wanted.name}"
            remedy = f"After the migration, set {flag} in Deployment kube-system/cluster-autoscaler."
            yield Finding("warning", "autoscaler_flag", f"Pool {wanted.name}", cause, remedy)
        if self.groups.bounds_by_label(leaving.name):
            cause = "The cluster's labels set its bounds, so its autoscaling cannot be turned off."
            remedy = "Expect the autoscaler to add nodes to it whenever pods are Pending, also afterwards."
            yield Finding("warning", "autoscaling_stays", f"Pool {leaving.name}", cause, remedy)

    def demand(self, wanted: Pool) -> Demand:
        labels = {**(self.cluster.get("labels") or {}), **wanted.spec.get("labels", {})}
        boot = str(labels.get("boot_volume_size", ""))
        volumes = (int(boot) if boot.isdecimal() else 0, wanted.spec.get("docker_volume_size", 0))
        current = self.intent.pools.get(wanted.name)
        servers = wanted.size - (current.size if current else 0)
        demand = Demand(wanted.machine_type or "", servers, volumes=tuple(filter(None, volumes)))
        if not self.groups.driver.makes_server_groups:
            return demand
        return replace(demand, server_groups=wanted.name not in self.listed, fellows=wanted.size - servers)

    def _stays(self, leaving: Pool) -> Iterator[Finding]:
        why = why_it_stays(self.listed.get(leaving.name, {}), self.groups, self.microversion, bool(leaving.nodes))
        if not why:
            return
        rest = "shrink blue to 1"
        if self.groups.bounds_by_label(leaving.name):
            rest = f"let the autoscaler shrink blue to {leaving.min_size}"
        elif self.groups.only_autoscaler_shrinks:
            rest = f"set blue's {LOW} to 0, let the autoscaler empty it, and remove it with node_pool"
        remedy = f"Create green with node_pool, migrate with nodepool_manage_pools: false, then {rest}."
        yield Finding("blocked", "default_group", f"Pool {leaving.name}", why, remedy)

    def _refused(self, wanted: Pool) -> Iterator[Finding]:
        subject = f"Pool {wanted.name}"
        current = self.intent.pools.get(wanted.name)
        if current and (refusal := self.groups.why_not_resized(current, wanted)):
            yield Finding("blocked", "autoscaled_size", subject, *refusal)
        if self.listed.get(wanted.name, {}).get("status") == "DELETE_COMPLETE":
            cause = "Magnum still holds that name for a deleted node group."
            yield Finding("blocked", "name_taken", subject, cause, "Choose another name.")
        if not wanted.size and self.microversion < ZERO_NODES:
            cause = "This Magnum's microversion is below 1.10, so it allows no empty group."
            yield Finding("blocked", "microversion", subject, cause, "Ask for at least 1 node.")
        if any(key in wanted.spec for key in NODE_FIELDS) and self.microversion < NODE_LABELS:
            cause = "This Magnum's microversion is below 1.14, so it has no node_labels or node_taints."
            yield Finding("blocked", "microversion", subject, cause, "Remove them from the spec.")

    def _ignored(self, wanted: Pool, model: Pool | None) -> Iterator[Finding]:
        driver = self.groups.driver
        fields = [*NODE_FIELDS, "image_id"] if driver is HELM else [] if driver is UNKNOWN else NODE_FIELDS
        known = model.spec if model else {}
        if ignored := [key for key in fields if wanted.spec.get(key) not in (None, known.get(key))]:
            cause = f"Magnum stores {' and '.join(ignored)}, but the {driver.name} driver may not use that."
            yield Finding("warning", "ignored_field", f"Pool {wanted.name}", cause, "Check the new nodes.")
