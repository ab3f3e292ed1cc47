"""The requests that change a pool. They are data, so that the plan can try them as dry runs."""

from __future__ import annotations

from dataclasses import dataclass

from ..._errors import NodePoolError
from ..._kube.client import MERGE_PATCH, ApiError, KubeClient
from ..._kube.objects import KubeObject
from ..._values import Json, at, digest, merge_patch, merged, put
from ..base import Pool
from .management import Management
from .names import CLUSTER_NAME, DELETE_MACHINE, DEPLOYMENT_NAME, GROUP, MADE_FOR
from .spec import INFRASTRUCTURE_REF, METADATA_MAPS, is_entry, pruned
from .survey import ENTRIES, Group, bounds_in


@dataclass(frozen=True)
class Write:
    method: str
    path: str
    body: Json

    def send(self, kube: KubeClient, dry_run: bool = False) -> Json | None:
        """None if its object has come, changed or gone since it was read: the caller looks again."""
        query = {"fieldValidation": "Strict", **({"dryRun": "All"} if dry_run else {})}
        kind = "application/json" if self.method == "POST" else MERGE_PATCH
        try:
            return kube.request(
                self.method, self.path, self.body, query, kind, None if dry_run else kube.run.before_write
            )
        except ApiError as error:
            if error.status == 409 or (error.status == 404 and self.method == "PATCH"):
                return None
            raise


class Writes:
    def __init__(self, management: Management) -> None:
        self._management = management

    def creation(self, wanted: Pool, cluster: KubeObject) -> list[Write]:
        """In their order."""
        if is_entry(wanted.spec):
            entry = _storable({**wanted.spec, "name": wanted.name})
            return [self._entries(cluster, [*(at(cluster.spec, ENTRIES) or ()), entry])]
        management, spec = self._management, dict(wanted.spec)
        infrastructure, metadata = spec.pop("infrastructure"), spec.pop("metadata", {})
        reference = at(spec, INFRASTRUCTURE_REF)
        # By its content, so that one which an abandoned run has left is never taken for this one.
        name = f"{wanted.name[:56].rstrip('-')}-{digest(management.name, wanted.name, infrastructure)[:6]}"
        template = {
            "apiVersion": management.resource(reference)[0],
            "kind": reference["kind"],
            "metadata": {"name": name, "labels": {CLUSTER_NAME: management.name, MADE_FOR: wanted.name}},
            "spec": infrastructure,
        }
        own, cluster_name = {CLUSTER_NAME: management.name, DEPLOYMENT_NAME: wanted.name}, management.name
        machine = {"clusterName": cluster_name, "infrastructureRef": {"name": name}}
        identity = {"selector": {"matchLabels": own}, "template": {"metadata": {"labels": own}, "spec": machine}}
        deployment = {
            "apiVersion": f"{GROUP}/{management.version}",
            "kind": "MachineDeployment",
            "metadata": merged(metadata, {"name": wanted.name, "labels": {CLUSTER_NAME: cluster_name}}),
            "spec": merged(spec, {"clusterName": cluster_name, **identity}),
        }
        return [
            Write("POST", management.templates_path(reference), template),
            Write("POST", management.path("machinedeployments"), deployment),
        ]

    def change(self, group: Group, before: Json, after: Json) -> Write:
        """Between two specs that differ in nothing fixed."""
        patch = _leaves(before, after)
        if group.entry is None:
            return self._deployment(group, patch.pop("metadata", {}), patch)
        # In one write: with neither replicas nor bounds, an entry's size falls to 1.
        entry = _storable(merged(group.entry, {**patch, "replicas": after["replicas"]}))
        entries = at(group.cluster.spec, ENTRIES)
        return self._entries(group.cluster, [entry if item is group.entry else item for item in entries])

    def resize(self, group: Group, size: int) -> Write:
        """An entry without replicas leaves them to whoever scales its MachineDeployment."""
        if "replicas" in (group.entry or ()):
            return self.change(group, {}, {"replicas": size})
        return self._deployment(group, {}, {"replicas": size})

    def entry_removal(self, group: Group) -> Write:
        return self._entries(
            group.cluster, [item for item in at(group.cluster.spec, ENTRIES) if item is not group.entry]
        )

    def mark(self, machine: KubeObject, value: str | None) -> Write:
        metadata = {"uid": machine.uid, "annotations": {DELETE_MACHINE: value}}
        return Write("PATCH", self._management.path("machines", machine.name), {"metadata": metadata})

    def _deployment(self, group: Group, metadata: Json, spec: Json) -> Write:
        if group.deployment is None:
            raise NodePoolError(f"Pool {group.name} has no MachineDeployment yet. Run again once it has.")
        body = {"metadata": {**metadata, "resourceVersion": group.deployment.version}, "spec": spec}
        return Write("PATCH", self._management.path("machinedeployments", group.deployment.name), body)

    def _entries(self, cluster: KubeObject, entries: list[Json]) -> Write:
        """The whole list is replaced, so only if the Cluster is still as it was read."""
        workers: Json | None = {"machineDeployments": entries or None}
        if not entries and not at(cluster.spec, "topology.workers.machinePools"):
            workers = None  # v1beta2 refuses an empty map.
        body = {"metadata": {"resourceVersion": cluster.version}, "spec": {"topology": {"workers": workers}}}
        return Write("PATCH", self._management.path("clusters", cluster.name), body)


def _storable(entry: Json) -> Json:
    """An entry may have replicas or the autoscaler's bounds, and never both."""
    return pruned(put(entry, "replicas", None) if bounds_in(entry.get("metadata")) else entry)


def _leaves(before: Json, after: Json) -> Json:
    """A merge patch that removes no whole map of labels or annotations: each has keys that a spec leaves out."""
    for path in METADATA_MAPS:
        after = put(after, path, {}) if at(before, path) else after
    return merge_patch(before, after)
