"""Google Kubernetes Engine, Standard clusters."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from ..._errors import InputError
from ..._findings import Finding
from ..._kube.objects import Node
from ..._secrets import is_sealed, seal, unseal
from ..._values import Json, at, count, one_line, some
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
from . import drift
from .access import check_same_cluster, described_connection
from .api import GoogleApi
from .autopilot import POOL_LABEL, pool_refusal
from .catalogue import Catalogue
from .design import Designer, pool_from
from .fields import spec_of
from .groups import Count, Group, InstanceGroups, groups_of
from .hardware import automatic_taints, without_taints
from .machines import predict
from .operations import Operations
from .review import Review

_RESIZES = ("set_node_pool_size", "resize")
_SHORTEST_MASKED = 16


class GkeProvider(Provider):
    def __init__(self, context: ProviderContext) -> None:
        self._run = context.run
        self._api = api = GoogleApi(context.settings, context.run)
        self._groups, self._operations, self._catalogue = InstanceGroups(api), Operations(api), Catalogue(api)
        api.patience = context.patience
        self._cluster = api.cluster()
        self._same_cluster = not context.cluster_is_named
        choice = context.settings.get("endpoint") or "auto"
        self.kube = context.connect(
            None if context.cluster_is_named else described_connection(api, self._cluster, choice, context.temp_dir)
        )
        api.patience = min(api.patience, self.kube.patience)
        # GKE is resizing or upgrading the control plane, so silence is an outage and not a wrong address.
        self.kube.reached |= self._cluster.get("status") == "RECONCILING"

    def pools(self, nodes: Sequence[Node]) -> dict[str, Pool]:
        listed = self._look(nodes)
        counts = self._groups.counts(group for raw in listed.values() for group in groups_of(raw))
        return {name: self._observed(raw, nodes, counts) for name, raw in listed.items()}

    def machines(self, pool: Pool, nodes: Sequence[Node]) -> list[ListedMachine] | None:
        """A pool's deletion ends only the machines of its own groups, so no other can matter."""
        listed = self._groups.provider_ids(groups_of(self._listed().get(pool.name, {})))
        if listed is None:
            return None
        names = {node.provider_id: node.name for node in nodes}
        return [ListedMachine(item.rpartition("/")[2], pool.name, names.get(item)) for item in listed]

    def design(self, request: PoolRequest, base: Pool | None) -> Pool:
        self._refuse_autopilot(request.name)
        if base:
            self._refuse_autopilot(base.name)
        return self._sealed(Designer(self._cluster, self._api.node_versions, self._run.warn).design(request, base))

    def changes(self, current: Pool, wanted: Pool) -> list[Change]:
        return drift.changes(current, self._sealed(wanted))

    def review(self, intent: Intent) -> list[Finding]:
        for pool in filter(None, (intent.leaving, intent.wanted)):
            if refusal := pool_refusal(self._cluster, pool.name):
                return [refusal]
        return list(Review(self._api, self.kube, self._catalogue, self._cluster, intent).findings())

    def predict_nodes(self, wanted: Pool, like: Pool | None) -> list[Node]:
        return predict(wanted, like, self._catalogue.machine_type(wanted), self._cluster)

    def create(self, wanted: Pool, nodes: Sequence[Node]) -> Step:
        name = wanted.name
        if waiting := self._operations.pending(name, ("create_node_pool", *_RESIZES)):
            return waiting
        raw = self._changeable(name, nodes)
        if raw is None:
            per_zone = math.ceil(wanted.size / len(wanted.spec["locations"]))
            pool = {**self._unsealed(wanted), "name": name, "initial_node_count": per_zone, "version": wanted.version}
            request = {"parent": self._api.cluster_path, "node_pool": pool}
            return self._operations.send(name, f"create pool {name}", "create_node_pool", request)
        counts = self._groups.counts(groups_of(raw))
        current = self._observed(raw, nodes, counts)
        if current.scaling and counts:
            return self._filled(raw, current, min(wanted.size, current.size))
        if counts and current.size < wanted.size and raw.get("status") == "RUNNING":
            return self._resize(current, wanted.size, counts)
        return self._filled(raw, current, min(wanted.size, current.min_size or 1) if current.scaling else wanted.size)

    def update(self, wanted: Pool, nodes: Sequence[Node]) -> Step:
        name = wanted.name
        if waiting := self._operations.pending(name, (*_RESIZES, *drift.METHODS), others=True):
            return waiting
        raw = self._changeable(name, nodes)
        if raw is None:
            raise deleted_meanwhile(name)
        counts = self._groups.counts(groups_of(raw))
        current = self._observed(raw, nodes, counts)
        changes = self.changes(current, wanted)
        if fixed := [change.field for change in changes if change.fixed]:
            raise InputError(f"GKE cannot change {some(fixed)} of pool {name} without losing pods. Use migrate_pool.")
        resized = any(change.field == "size" for change in changes)
        # A size is set only while the autoscaler is off: before it is turned on, or after it is turned off.
        if resized and not current.scaling:
            return self._resize(current, wanted.size, counts)
        for field, method, request in drift.updates(changes, wanted, raw.get("etag", "")):
            request["name"] = self._api.pool_path(name)
            if field == "taints":  # The list is replaced whole, and must not lose those that GKE has added.
                added = [taint for taint in self._automatic_taints(raw) if taint in (at(raw, "config.taints") or ())]
                request["taints"] = {"taints": [*(request["taints"]["taints"] or ()), *added]}
            return self._operations.send(name, f"change the {field} of pool {name}", method, request)
        if len(current.nodes) > current.size and not current.scaling:
            return Waiting(f"pool {name} still has {count(len(current.nodes), 'node')}, not {current.size}")
        return self._filled(raw, current, 0 if current.scaling else wanted.size)

    def set_scaling(self, pool: Pool, scaling: Json | None) -> Step:
        name = pool.name
        if waiting := self._operations.pending(name, ("set_node_pool_autoscaling",)):
            return waiting
        raw = self._changeable(name, pool.nodes)
        if raw is not None:
            current = pool_from(name, 0, None, {"autoscaling": spec_of(raw).get("autoscaling")})
            if drift.changes(current, pool_from(name, 0, None, {"autoscaling": scaling})):
                action = f"turn the autoscaling of pool {name} {'on' if scaling else 'off'}"
                request = {"name": self._api.pool_path(name), "autoscaling": scaling or {}}
                return self._operations.send(name, action, "set_node_pool_autoscaling", request)
        return self._done(name)

    def delete(self, name: str, nodes: Sequence[Node]) -> Step:
        if waiting := self._operations.pending(name, ("delete_node_pool",), others=True):
            return waiting
        raw = self._changeable(name, nodes)
        if raw and raw.get("status") != "STOPPING":
            request = {"name": self._api.pool_path(name)}
            return self._operations.send(name, f"delete pool {name}", "delete_node_pool", request)
        left = [node.name for node in nodes if node.labels.get(POOL_LABEL) == name]
        if raw or left:
            return Waiting(f"GKE is deleting pool {name}" + (f" ({some(left)} left)" if left else ""))
        return self._done(name)

    def choose_victims(self, current: Pool, wanted: Pool) -> list[Node] | None:
        """From the fullest zone each time; there, what is broken or cordoned first, so that a rerun chooses alike."""
        if wanted.size >= current.size:
            return []
        counts = self._groups.counts(groups_of(self._listed().get(current.name, {})))
        if counts is None or len(current.nodes) < current.size:  # Else it might keep only machines that never came.
            return None
        leaving = {
            name for group in counts for name, action in self._groups.members(group).items() if action == "DELETING"
        }
        staying = [node for node in current.nodes if node.name not in leaving]
        victims = [node for node in current.nodes if node.name in leaving]
        sizes: Counter[str | None] = Counter()
        for group, size in counts.items():
            sizes[group.zone] += size.target
        while staying and sizes.total() > wanted.size:
            victim = min(staying, key=lambda node: (-sizes[node.zone], node.ready, not node.cordoned, node.name))
            staying.remove(victim)
            victims.append(victim)
            sizes[victim.zone] -= 1
        return victims

    def remove_nodes(self, name: str, victims: Sequence[str], nodes: Sequence[Node]) -> Step:
        if waiting := self._operations.pending(name, ("deleteInstances",), others=True):
            return waiting
        left = {node.name for node in nodes if node.name in victims}
        for group in groups_of(self._changeable(name, nodes) or {}):
            members = {vm: action for vm, action in self._groups.members(group).items() if vm in victims}
            left.update(members)
            if doomed := sorted(vm for vm, action in members.items() if action != "DELETING"):
                # This lowers the group's size too, where deleting the machine alone would have it replaced.
                instances = [f"zones/{group.zone}/instances/{vm}" for vm in doomed]
                body = {"instances": instances, "skipInstancesOnValidationError": True}
                return self._operations.send_to_group(name, f"delete {some(doomed)}", group, "deleteInstances", body)
        return Waiting(f"Google is deleting {some(sorted(left))}") if left else self._done(name)

    def _look(self, nodes: Sequence[Node]) -> dict[str, Json]:
        self._cluster = self._api.cluster()
        if not self._same_cluster:
            check_same_cluster(self._api, self._cluster, self.kube, nodes)
            self._same_cluster = True
        return self._listed()

    def _listed(self) -> dict[str, Json]:
        """From the cluster's description, since Autopilot refuses even to list pools."""
        return {raw["name"]: raw for raw in self._cluster.get("node_pools", ())}

    def _changeable(self, name: str, nodes: Sequence[Node]) -> Json | None:
        raw = self._look(nodes).get(name)
        self._refuse_autopilot(name)
        return raw

    def _refuse_autopilot(self, name: str) -> None:
        if refusal := pool_refusal(self._cluster, name):
            raise InputError(f"{refusal.cause} {refusal.remedy}")

    def _observed(self, raw: Json, nodes: Sequence[Node], counts: dict[Group, Count] | None) -> Pool:
        own = tuple(node for node in nodes if node.labels.get(POOL_LABEL) == raw["name"])
        groups = groups_of(raw)
        if counts is None:
            # GKE's count for the whole cluster is all there is, so a machine that no Node explains may be this pool's.
            listed = self._listed()
            explained = sum(node.labels.get(POOL_LABEL) in listed for node in nodes)
            size, machines = len(own), len(own) + max(self._cluster.get("current_node_count", 0) - explained, 0)
        else:
            known = [counts[group] for group in groups if group in counts]
            size, machines = sum(item.target for item in known), sum(item.machines for item in known)
            if not own and self._all_belong_to_others(nodes, groups):
                machines = 0  # They never joined and so hold no pod. A pool with a bad image must still be removable.
        spec = {"locations": sorted(self._cluster.get("locations", ())), **spec_of(raw)}
        spec = without_taints(spec, self._automatic_taints(raw))
        return replace(
            self._sealed(pool_from(raw["name"], size, raw.get("version"), spec)),
            # A pool has no id and no creation time, but its groups' names are never used again.
            identity=min(groups).name if groups else "",
            machines=machines,
            nodes=own,
            deleting=raw.get("status") == "STOPPING",
        )

    def _automatic_taints(self, raw: Json) -> list[Json]:
        return automatic_taints(raw.get("config", {}), self._cluster)

    def _sealed(self, pool: Pool) -> Pool:
        """Metadata holds keys and passwords, and a pool's spec goes into diffs, reports and the record."""
        if not (metadata := at(pool.spec, "config.metadata")):
            return pool
        config = {**pool.spec["config"], "metadata": seal(metadata, self._run.originals)}
        return replace(pool, spec={**pool.spec, "config": config})

    def _unsealed(self, wanted: Pool) -> Json:
        """Each value comes from this run's options, or from a pool that has it."""
        if not (digests := at(wanted.spec, "config.metadata")):
            return wanted.spec
        for raw in self._listed().values():
            seal(at(spec_of(raw), "config.metadata") or {}, self._run.originals)
        metadata = unseal(digests, self._run.originals)
        if lost := [key for key, value in metadata.items() if is_sealed(value)]:
            raise InputError(
                f"Pool {wanted.name} needs the value of {some(lost)} in config.metadata, which is never stored. "
                "Run again with the nodepool_green_spec or the spec that set it."
            )
        # GKE's refusal may quote one.
        self._run.secrets.update(value for value in metadata.values() if len(value) >= _SHORTEST_MASKED)
        return {**wanted.spec, "config": {**wanted.spec["config"], "metadata": metadata}}

    def _all_belong_to_others(self, nodes: Sequence[Node], own: Sequence[Group]) -> bool:
        others = [group for raw in self._listed().values() for group in groups_of(raw) if group not in own]
        return bool(nodes) and all(any(group.owns(node) for group in others) for node in nodes)

    def _resize(self, current: Pool, size: int, counts: dict[Group, Count] | None) -> Step:
        name, zones = current.name, current.spec["locations"]
        per_zone = math.ceil(size / len(zones))
        sizes = [item.target for item in counts.values()] if counts else Counter(n.zone for n in current.nodes).values()
        if size < current.size and not all(node.cordoned for node in current.nodes):
            # A caller that means to shrink has closed every node, since GKE may take any.
            raise InputError(f"Pool {name} has grown to {current.size} nodes meanwhile, and was not shrunk. Run again.")
        if size > current.size and max(sizes, default=0) > per_zone:
            # One number for all zones would shrink the fullest, and GKE picks those victims at random.
            if not counts:
                raise InputError(
                    f"A zone of pool {name} has more than {count(per_zone, 'node')}, and GKE would remove the rest at "
                    f"random. Choose a size of {max(sizes) * len(zones)} or more, or grant roles/compute.viewer."
                )
            group = min(counts, key=lambda group: (counts[group].target, group))
            target = min(per_zone, counts[group].target + size - current.size)
            return self._operations.send_to_group(
                name, f"grow pool {name} in {group.zone}", group, "resize", None, size=target
            )
        action = f"resize pool {name} to {count(per_zone, 'node')} in each zone"
        request = {"name": self._api.pool_path(name), "node_count": per_zone}
        if counts is None and self._operations.has_completed(name, "set_node_pool_size", request):
            return Waiting(f"pool {name} has {count(len(current.nodes), 'node')}, not yet {size}")
        return self._operations.send(name, action, "set_node_pool_size", request)

    def _filled(self, raw: Json, pool: Pool, size: int) -> Step:
        """Ready Nodes decide: a create may succeed short of them, and an error status may outlive its cause by days."""
        ready = sum(node.ready for node in pool.nodes)
        status = raw.get("status")
        notes = [raw.get("status_message"), *(item.get("message") for item in raw.get("conditions", ()))]
        said = "; ".join(one_line(note) for note in dict.fromkeys(notes) if note)
        if ready < size or status in ("PROVISIONING", "STOPPING"):
            reported = f"; GKE reports {status}: {said}" if said else ""
            return Waiting(f"pool {pool.name} has {ready} of {count(size, 'node')} Ready{reported}")
        if status in ("ERROR", "RUNNING_WITH_ERROR"):
            self._run.warn(f"Pool {pool.name} has its nodes, though GKE still reports {status}: {said}")
        return self._done(pool.name)

    def _done(self, name: str) -> Done:
        self._operations.settled(name)
        return Done()
