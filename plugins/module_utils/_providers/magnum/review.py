"""What Magnum or its driver would refuse, drop or ignore, found before any write."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from ..._findings import Finding
from ..._values import Json
from ..base import Intent, Pool
from ..openstack.capacity import Demand
from .api import NODE_LABELS, ZERO_NODES
from .drivers import HELM, UNKNOWN, Driver
from .groups import NODE_FIELDS

_UNUSABLE = ("CREATE_FAILED", "DELETE_IN_PROGRESS", "DELETE_FAILED", "DELETE_COMPLETE", "ROLLBACK_FAILED")


def why_it_stays(group: Json, driver: Driver, microversion: int) -> str | None:
    if group.get("role") == "master":
        return f"Node group {group['name']} is the control plane. Name a group of workers."
    if group.get("is_default") and driver.smallest_group:
        return f"Magnum never deletes its default group, and the {driver.name} driver cannot shrink one to zero."
    if group.get("is_default") and microversion < ZERO_NODES:
        return "Magnum never deletes its default group, and before microversion 1.10 cannot shrink it to zero."
    return None


@dataclass(frozen=True)
class Review:
    intent: Intent
    cluster: Json
    groups: dict[str, Json]
    """All that Magnum lists, pools or not."""
    driver: Driver
    microversion: int

    def findings(self) -> Iterator[Finding]:
        wanted, leaving = self.intent.wanted, self.intent.leaving
        if self.cluster["status"] in _UNUSABLE:
            cause = f"Magnum reports {self.cluster['status']}, and drops changes in that state."
            yield Finding("blocked", "cluster_state", "Cluster", cause, "Have the cluster repaired first.")
        if leaving and (why := why_it_stays(self.groups.get(leaving.name, {}), self.driver, self.microversion)):
            remedy = "Create green with node_pool, migrate with nodepool_manage_pools: false, then shrink blue to 1."
            yield Finding("blocked", "default_group", f"Pool {leaving.name}", why, remedy)
        if wanted:
            yield from self._refused(wanted)
            yield from self._ignored(wanted, self.intent.pools.get(wanted.name) or leaving)

    def demand(self, wanted: Pool) -> Demand:
        labels = {**(self.cluster.get("labels") or {}), **wanted.spec.get("labels", {})}
        boot = str(labels.get("boot_volume_size", ""))
        volumes = (int(boot) if boot.isdecimal() else 0, wanted.spec.get("docker_volume_size", 0))
        current = self.intent.pools.get(wanted.name)
        servers = wanted.size - (current.size if current else 0)
        return Demand(wanted.machine_type or "", servers, wanted.name not in self.groups, tuple(filter(None, volumes)))

    def _refused(self, wanted: Pool) -> Iterator[Finding]:
        subject = f"Pool {wanted.name}"
        if self.groups.get(wanted.name, {}).get("status") == "DELETE_COMPLETE":
            cause = "Magnum still holds that name for a deleted node group."
            yield Finding("blocked", "name_taken", subject, cause, "Choose another name.")
        if not wanted.size and self.microversion < ZERO_NODES:
            cause = "This Magnum's microversion is below 1.10, so it allows no empty group."
            yield Finding("blocked", "microversion", subject, cause, "Ask for at least 1 node.")
        if any(key in wanted.spec for key in NODE_FIELDS) and self.microversion < NODE_LABELS:
            cause = "This Magnum's microversion is below 1.14, so it has no node_labels or node_taints."
            yield Finding("blocked", "microversion", subject, cause, "Remove them from the spec.")

    def _ignored(self, wanted: Pool, model: Pool | None) -> Iterator[Finding]:
        fields = [*NODE_FIELDS, "image_id"] if self.driver is HELM else [] if self.driver is UNKNOWN else NODE_FIELDS
        known = model.spec if model else {}
        if ignored := [key for key in fields if wanted.spec.get(key) not in (None, known.get(key))]:
            cause = f"Magnum stores {' and '.join(ignored)}, but the {self.driver.name} driver may not use that."
            yield Finding("warning", "ignored_field", f"Pool {wanted.name}", cause, "Check the new nodes.")
