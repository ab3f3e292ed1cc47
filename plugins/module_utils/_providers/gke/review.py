"""What GKE would refuse, and what it may do by itself while a migration runs."""

from __future__ import annotations

import ipaddress
import math
import shlex
from collections.abc import Iterator
from dataclasses import dataclass

from ..._findings import Finding
from ..._kube.client import ApiError, KubeClient
from ..._values import Json, at, count, some
from ..base import Intent, Pool
from .api import GoogleApi
from .catalogue import Catalogue
from .design import comes_on_demand
from .fields import unknown_fields
from .machines import family, max_pods
from .versions import numbers

_OWNERS = {
    "goog-terraform-provisioned": "Terraform",
    "goog-pulumi-provisioned": "Pulumi",
    "managed-by-cnrm": "Config Connector",
}
_TIED_TO_TYPE = (
    "config.accelerators",
    "config.local_ssd_count",
    "config.local_nvme_ssd_block_config.local_ssd_count",
    "config.ephemeral_storage_local_ssd_config.local_ssd_count",
    "config.reservation_affinity.values",
    "config.node_group",
    "placement_policy",
)
_TIED_TO_FAMILY = ("config.min_cpu_platform", "config.storage_pools", "config.confidential_nodes.enabled")


@dataclass(frozen=True)
class Review:
    api: GoogleApi
    kube: KubeClient
    catalogue: Catalogue
    cluster: Json
    intent: Intent

    def findings(self) -> Iterator[Finding]:
        wanted, leaving = self.intent.wanted, self.intent.leaving
        if wanted and self.intent.managed:
            yield from self._channel(wanted)
            yield from self._pod_range(wanted)
            yield from self._quota(wanted)
            if wanted.name not in self.intent.pools:
                yield from self._version(wanted)
                yield from self._machine_type(wanted)
                yield from self._on_demand(wanted)
                yield from self._copy(wanted, leaving) if leaving else ()
        if leaving:
            yield from self._owner(leaving) if self.intent.managed else ()
        if leaving and wanted:
            yield from self._automation(leaving)
            yield from self._compute_classes(leaving, wanted)
            if self.api.token_is_fixed:
                cause = "An access token lasts an hour and cannot be refreshed."
                remedy = "For a longer run use a service account, or run again with a new token when this one ends."
                yield Finding("warning", "gke_access_token", "Credentials", cause, remedy)

    def _version(self, pool: Pool) -> Iterator[Finding]:
        control_plane, subject = self.cluster["current_master_version"], f"Pool {pool.name}"
        version = pool.version or control_plane
        behind = numbers(control_plane)[1] - numbers(version)[1]
        remedy = 'Set nodepool_version, to "-" for the control plane\'s.'
        if numbers(version) > numbers(control_plane):
            cause = f"Its version {version} is newer than the control plane's, {control_plane}."
            target, remedy = version, "Upgrade the control plane first, or ask for no more than its version."
            if behind < -1:
                target = f"1.{numbers(control_plane)[1] + 1}"
                remedy = (
                    f"Upgrade the control plane first. It goes one minor version at a time, so begin with {target}."
                )
            place = [f"--project={self.api.project}", f"--location={self.api.location}"]
            words = ["gcloud", "container", "clusters", "upgrade", self.api.cluster_name, *place, "--master"]
            command = shlex.join([*words, f"--cluster-version={target}"])
            yield Finding("blocked", "gke_version_skew", subject, cause, remedy, command=command)
        elif behind > 2 or (behind == 2 and at(pool.spec, "management.auto_upgrade")):
            rule = "GKE allows 2" if behind > 2 else "with auto-upgrade on, GKE may allow only 1"
            cause = f"Its version {version} is {behind} minor versions behind {control_plane}; {rule}."
            yield Finding("blocked" if behind > 2 else "warning", "gke_version_skew", subject, cause, remedy)
        elif version != control_plane and version not in self.api.node_versions():
            cause = f"GKE no longer lists version {version}, and may refuse a new pool of it."
            yield Finding("warning", "gke_version_retired", subject, cause, remedy)

    def _channel(self, pool: Pool) -> Iterator[Finding]:
        channel = at(self.cluster, "release_channel.channel")
        off = [name for name in ("auto_upgrade", "auto_repair") if not at(pool.spec, f"management.{name}")]
        current = self.intent.pools.get(pool.name)
        if channel and off and (not current or current.spec.get("management") != pool.spec.get("management")):
            cause = f"In release channel {channel}, GKE may refuse a pool without {' and '.join(off)}."
            yield Finding("warning", "gke_release_channel", f"Pool {pool.name}", cause, "Turn it on under management.")

    def _machine_type(self, pool: Pool) -> Iterator[Finding]:
        if zones := self.catalogue.zones_without(pool):
            cause = f"Compute Engine does not know machine type {pool.machine_type} in {some(zones)}."
            remedy = "Check its spelling, or set locations to zones that have it."
            yield Finding("blocked", "gke_machine_type", f"Pool {pool.name}", cause, remedy)

    def _on_demand(self, pool: Pool) -> Iterator[Finding]:
        if comes_on_demand(pool.spec):
            cause = "Its machines come only when a pod waits for one, and Google has one to spare."
            remedy = "Allow for that wait in nodepool_timeout."
            if pool.size:
                remedy = f"GKE may refuse to start it with {count(pool.size, 'node')}. Leave its size out."
            yield Finding("warning", "gke_on_demand", f"Pool {pool.name}", cause, remedy)

    def _quota(self, pool: Pool) -> Iterator[Finding]:
        added = self._added(pool)
        if not added or at(pool.spec, "config.spot") or at(pool.spec, "config.preemptible"):
            return
        machine, unused = self.catalogue.machine_type(pool), self.catalogue.unused_quota(pool)
        disks = {"pd-standard": "DISKS_TOTAL_GB", "pd-balanced": "SSD_TOTAL_GB", "pd-ssd": "SSD_TOTAL_GB"}
        private = at(pool.spec, "network_config.enable_private_nodes")
        if private is None:  # GKE leaves it out where the cluster's default holds.
            defaults = ("network_config.default_enable_private_nodes", "private_cluster_config.enable_private_nodes")
            private = any(at(self.cluster, path) for path in defaults)
        each = {
            "CPUS" if family(pool) in ("n1", "e2") else f"{family(pool).upper()}_CPUS": machine.cpus if machine else 0,
            disks.get(at(pool.spec, "config.disk_type"), ""): at(pool.spec, "config.disk_size_gb") or 0,
            "IN_USE_ADDRESSES": int(not private),
        }
        for metric, amount in each.items():
            if amount and added * amount > unused.get(metric, math.inf):
                cause = (
                    f"Its new nodes need {added * amount} of the region's quota {metric}; {unused[metric]:.0f} is left."
                )
                remedy = "Raise the quota, or choose fewer or smaller nodes: during a migration both pools count."
                yield Finding("warning", "gke_quota", f"Pool {pool.name}", cause, remedy)

    def _pod_range(self, pool: Pool) -> Iterator[Finding]:
        default = at(self.cluster, "ip_allocation_policy.cluster_secondary_range_name")
        name = at(pool.spec, "network_config.pod_range") or default
        sharing = [
            item
            for item in self.cluster.get("node_pools", ())
            if (at(item, "network_config.pod_range") or default) == name
        ]
        blocks = [at(item, "network_config.pod_ipv4_cidr_block") for item in sharing]
        block = self.cluster.get("cluster_ipv4_cidr") if name == default else next(filter(None, blocks), None)
        if not block or not self._added(pool) or at(pool.spec, "network_config.create_pod_range"):
            return
        capacity = ipaddress.ip_network(block, strict=False).num_addresses
        present = (self.intent.pools[item["name"]] for item in sharing if item["name"] in self.intent.pools)
        counted = sum(len(other.nodes) * self._addresses(other) for other in present)
        # Other clusters may share the range. GKE's figure has them, but it lags.
        reported = max((at(item, "network_config.pod_ipv4_range_utilization") or 0 for item in sharing), default=0)
        room = max(int(capacity - max(counted, reported * capacity)) // self._addresses(pool), 0)
        if room < self._added(pool):
            has_choice = not at(pool.spec, "network_config.pod_range") and at(
                self.cluster, "ip_allocation_policy.additional_pod_ranges_config"
            )
            certain = counted + self._added(pool) * self._addresses(pool) > capacity and not has_choice
            cause = (
                f"Pod range {name or ''} ({block}) has room for {count(room, 'more node')}, not {self._added(pool)}."
            )
            remedy = "Choose fewer nodes, lower max_pods_constraint, or give the pool another range in network_config."
            yield Finding("blocked" if certain else "warning", "gke_pod_range", f"Pool {pool.name}", cause, remedy)

    def _addresses(self, pool: Pool) -> int:
        """A node takes the smallest block with two addresses a pod."""
        setting = "pod_cidr_overprovision_config.disable"
        exact = at(pool.spec, f"network_config.{setting}") or at(self.cluster, f"ip_allocation_policy.{setting}")
        return 1 << (max_pods(pool, self.cluster) * (1 if exact else 2) - 1).bit_length()

    def _added(self, pool: Pool) -> int:
        current = self.intent.pools.get(pool.name)
        return max(pool.size - (current.size if current else 0), 0)

    def _copy(self, green: Pool, blue: Pool) -> Iterator[Finding]:
        subject = f"Pool {green.name}"

        def inherited(path: str) -> bool:
            return bool(at(green.spec, path)) and at(green.spec, path) == at(blue.spec, path)

        tied = (*_TIED_TO_TYPE, *(_TIED_TO_FAMILY if family(green) != family(blue) else ()))
        if green.machine_type != blue.machine_type and (fields := list(filter(inherited, tied))):
            cause = f"It copies {', '.join(fields)} from {blue.name}, which may not suit {green.machine_type}."
            remedy = "Check each against the machine type; change it in nodepool_green_spec, or set it to null."
            yield Finding("warning", "gke_machine_fields", subject, cause, remedy)
        if inherited("config.reservation_affinity.values"):
            cause = f"It draws on the same reservation as {blue.name}, which must hold both pools at once."
            yield Finding("warning", "gke_reservation", subject, cause, "Enlarge the reservation, or name another.")
        policy = self.cluster.get("ip_allocation_policy", {})
        lasting = [
            policy.get("cluster_secondary_range_name"),
            *(at(policy, "additional_pod_ranges_config.pod_range_names") or ()),
        ]
        if (
            inherited("network_config.pod_range")
            and (name := at(green.spec, "network_config.pod_range")) not in lasting
        ):
            cause = f"It shares pod range {name} with {blue.name}; if GKE made that range, it may go with that pool."
            remedy = "Unless you made the range, give green its own with network_config.create_pod_range."
            yield Finding("warning", "gke_shared_range", subject, cause, remedy)
        if inherited("network_config.subnetwork") and policy.get("additional_ip_ranges_configs"):
            cause = f"It is pinned to the subnetwork of {blue.name}, which GKE may have chosen among several."
            remedy = "To let GKE choose again, set subnetwork and pod_range of network_config to null."
            yield Finding("warning", "gke_subnetwork", subject, cause, remedy)
        if lost := sorted(set(unknown_fields(self.api.raw_pool(blue.name)))):
            cause = f"{blue.name} has settings that the installed SDK does not know and cannot copy: {some(lost, 10)}."
            yield Finding("warning", "gke_unknown_fields", subject, cause, "Upgrade google-cloud-container.")

    def _owner(self, blue: Pool) -> Iterator[Finding]:
        labels = set(self.cluster.get("resource_labels", ()))
        for pool in self.cluster.get("node_pools", ()):
            labels.update(at(pool, "config.resource_labels") or () if pool["name"] == blue.name else ())
        for owner in (name for label, name in _OWNERS.items() if label in labels):
            cause = f"Its labels show that {owner} owns it, which would bring {blue.name} back on its next run."
            remedy = f"Add the new pool in {owner}, set nodepool_manage_pools: false, and remove {blue.name} there."
            yield Finding("warning", "gke_owned_elsewhere", "Cluster", cause, remedy)

    def _automation(self, blue: Pool) -> Iterator[Finding]:
        subject = f"Pool {blue.name}"
        if at(self.cluster, "autoscaling.enable_node_autoprovisioning"):
            cause = "Node auto-provisioning is on, so a pod that does not fit at once may get a pool of GKE's making."
            remedy = "Give the new pool room to spare, or turn auto-provisioning off for the run."
            yield Finding("warning", "gke_auto_provisioning", "Cluster", cause, remedy)
        exempt = at(blue.spec, "maintenance_policy.exclusion_until_end_of_support.enabled")
        if (
            at(blue.spec, "management.auto_upgrade")
            and not exempt
            and blue.version != self.cluster["current_master_version"]
        ):
            cause = "It is behind the control plane with auto-upgrade on, so GKE may recreate its nodes mid-run."
            remedy = "Add a maintenance exclusion for the run, or run outside the maintenance window."
            yield Finding("warning", "gke_auto_upgrade", subject, cause, remedy)
        if at(blue.spec, "management.auto_repair") and (broken := [node.name for node in blue.nodes if not node.ready]):
            cause = f"Auto-repair may recreate {some(broken)} mid-run, under the same name and without the cordon."
            remedy = "The run cordons and drains such a node again; to spare that, let the repair finish first."
            yield Finding("warning", "gke_auto_repair", subject, cause, remedy)

    def _compute_classes(self, blue: Pool, green: Pool) -> Iterator[Finding]:
        try:
            classes = self.kube.items("/apis/cloud.google.com/v1/computeclasses")
        except ApiError as error:
            if error.status in (403, 404):
                return
            raise
        used = at(blue.spec, "config.labels") or {}
        for item in classes:
            name = item["metadata"]["name"]
            named = {pool for rule in at(item, "spec.priorities") or () for pool in rule.get("nodepools") or ()}
            if blue.name in named and green.name not in named:
                cause = f"It names pool {blue.name} but not {green.name}, which will not grow for its pods."
                yield Finding("warning", "gke_compute_class", f"ComputeClass {name}", cause, f"Add {green.name} to it.")
            if at(item, "spec.nodePoolAutoCreation.enabled") and name in (
                used.get("cloud.google.com/compute-class"),
                "default",
            ):
                cause = "It creates pools by itself, so a pod that does not fit at once may get one of GKE's making."
                remedy = "Give the new pool room to spare."
                yield Finding("warning", "gke_auto_provisioning", f"ComputeClass {name}", cause, remedy)
