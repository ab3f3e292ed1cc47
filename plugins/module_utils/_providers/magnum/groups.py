"""Node groups as pools: what one is, and what one that is asked for should be."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ..._errors import InputError
from ..._kube.objects import Node
from ..._values import Json, as_text, merged
from ..base import Pool, PoolRequest
from ..fields import check_pool_name, settled_sizes, typed_fields, with_option
from .drivers import CLUSTER_API, HEAT, HELM, Driver

LOW, SIZE, HIGH = MUTABLE_FIELDS = ("min_node_count", "node_count", "max_node_count")
NODE_FIELDS = ("node_labels", "node_taints")
_FIELDS: Json = {
    "flavor_id": str,
    "image_id": str,
    **dict.fromkeys(MUTABLE_FIELDS, int),
    "role": str,
    "docker_volume_size": int,
    "labels": dict,
    "node_labels": dict,
    "node_taints": list,
}
_EMPTY = {LOW: 0, SIZE: 1}
_DEFAULT_GROUP = "default-worker"


@dataclass(frozen=True)
class Groups:
    driver: Driver
    cluster: Json

    @property
    def _labels(self) -> Json:
        """The Helm driver also reads those of the template that the cluster did not inherit."""
        skipped = self.cluster.get("labels_skipped") if self.driver is HELM else None
        return {**(skipped or {}), **(self.cluster.get("labels") or {})}

    @property
    def autoscaled(self) -> bool:
        return str(self._labels.get("auto_scaling_enabled")).strip().lower() in ("true", "t", "1", "yes", "y", "on")

    @property
    def sized_by_bounds(self) -> bool:
        return self.autoscaled and self.driver.cluster_api

    @property
    def only_autoscaler_shrinks(self) -> bool:
        """The driver hands over bounds and no count, and Cluster API keeps the machines that are beyond them."""
        return self.autoscaled and self.driver is CLUSTER_API

    def bounds_by_label(self, name: str) -> Json:
        """The bounds that the cluster's labels, which cannot be changed, lay over a group's own."""
        return _bounds_in(self._labels) if self._is_helm_default(name) else {}

    def why_not_resized(self, current: Pool, wanted: Pool) -> tuple[str, str] | None:
        """The cause and the remedy, if the driver would refuse or ignore this change."""
        labels = self.bounds_by_label(current.name)
        if labels and any(wanted.spec.get(key) != current.spec.get(key) for key in MUTABLE_FIELDS):
            given = " and ".join(f"{key}={value}" for key, value in labels.items())
            cause = f"The {HELM.name} driver sizes the default group by the cluster's labels, {given}."
            return cause, "Leave its size and bounds as they are, and use another group for other ones."
        if self.only_autoscaler_shrinks and wanted.size < len(current.nodes):
            cause = f"With autoscaling on, the {CLUSTER_API.name} driver removes no machine; only the autoscaler does."
            return cause, f"Lower only {LOW} and let the autoscaler shrink it, or migrate to a smaller pool."
        return None

    def observed(self, group: Json, nodes: Sequence[Node]) -> Pool:
        own = self.driver.nodes_of(group, nodes)
        spec = {key: group[key] for key in _FIELDS if group.get(key) not in (None, {}, [])}
        spec.setdefault(LOW, 0)
        if self._is_helm_default(group["name"]) and spec[LOW] == 1:  # The driver takes that for none.
            spec[LOW] = spec[SIZE]
        spec.update(self.bounds_by_label(group["name"]))
        pool = self._pool(group["name"], spec)
        follows_nodes = self.only_autoscaler_shrinks or (self.sized_by_bounds and pool.scaling is not None)
        size = max(len(own), spec[LOW]) if follows_nodes else pool.size
        is_emptied = not group[SIZE] and not (follows_nodes and size)
        return replace(
            pool,
            size=size,
            spec={**spec, SIZE: size},
            version=own[0].kubelet_version if own else None,
            identity=group["uuid"],
            machines=len(own) if self._fell_short(group, nodes) else size,
            nodes=own,
            deleting=group["status"] == "DELETE_IN_PROGRESS" or (group["is_default"] and is_emptied),
        )

    def _is_helm_default(self, name: str) -> bool:
        return self.autoscaled and self.driver is HELM and name == _DEFAULT_GROUP

    def _fell_short(self, group: Json, nodes: Sequence[Node]) -> bool:
        """Whether its count may include servers that never came. While each worker names its group, none is unseen."""
        workers = (node for node in nodes if not node.control_plane)
        is_stuck = group["status"] in ("CREATE_IN_PROGRESS", "CREATE_FAILED", "UPDATE_FAILED")
        return is_stuck and all(self.driver.group_label in node.labels for node in workers)

    def designed(self, request: PoolRequest, base: Pool | None) -> Pool:
        is_new = base is None or base.name != request.name
        if is_new:  # Cluster API refuses other names after Magnum's 202, or folds two of them into one.
            check_pool_name(request.name, "Magnum")
        if request.version and request.version.lstrip("v") != ((base and base.version) or "").lstrip("v"):
            raise InputError("On Magnum the cluster's template sets the version. Remove version, and upgrade that.")
        overrides = typed_fields(request.spec, _FIELDS, "a Magnum node group")
        overrides = with_option(with_option(overrides, "flavor_id", request.machine_type), SIZE, request.size)
        spec = merged(base.spec if base else _EMPTY, overrides)
        if not spec.get("flavor_id"):
            raise InputError(f"Pool {request.name} needs a flavor. Set machine_type, or copy another pool with like.")
        if spec.get("role") == "master":
            raise InputError(
                "A node group with the role master is the control plane, and no pool. Choose another role."
            )
        if "labels" in spec:  # Magnum stores them as text.
            spec["labels"] = {key: as_text(value) for key, value in spec["labels"].items()}
        spec = self._sized(spec, overrides, base, is_new)
        if self._is_helm_default(request.name) and overrides.get(LOW) == 1 < spec[SIZE]:
            raise InputError(f"The {HELM.name} driver ignores a {LOW} of 1 on the default group. Set 2 or more.")
        return self._pool(request.name, spec)

    def _sized(self, spec: Json, overrides: Json, base: Pool | None, is_new: bool) -> Json:
        inherited = base.spec if base else _EMPTY
        size = (len(base.nodes) or base.size) if base and is_new else inherited[SIZE]
        ceiling = base.max_size if base and base.max_size is not None else 1 << 30
        asked = (overrides.get(LOW), overrides.get(SIZE), overrides.get(HIGH))
        low, size, high = settled_sizes((inherited[LOW], size, ceiling), asked, (LOW, HIGH))
        if size < self.driver.smallest_group or (asked[0] is not None and low < self.driver.smallest_group):
            raise InputError(f"The {HELM.name} driver needs a node in every group. Raise the size and {LOW} to 1.")
        spec.update({LOW: max(low, self.driver.smallest_group), SIZE: size})
        copies_scaling = is_new and base is not None and base.scaling is not None
        if HIGH in spec or copies_scaling or (self.sized_by_bounds and (is_new or size != inherited[SIZE])):
            spec[HIGH] = high if HIGH in spec or base else size
        return spec

    def _pool(self, name: str, spec: Json) -> Pool:
        high = self._maximum(name, spec) if self.autoscaled else spec.get(HIGH)
        scales = self.autoscaled and high is not None and spec[LOW] < high
        # A maximum that is only implied is spelt out when it would move with the size.
        scaling = {LOW: spec[LOW], HIGH: high if self.driver is HELM else spec.get(HIGH)} if scales else None
        return Pool(name, spec[SIZE], spec.get("flavor_id"), None, spec, scaling, spec[LOW], high)

    def _maximum(self, name: str, spec: Json) -> int | None:
        """The one that the autoscaler is given; None if it leaves the group alone."""
        if self.driver is HEAT and name == _DEFAULT_GROUP:  # Its flag is made of the labels, and 0 is no maximum.
            return int(spec.get(HIGH) or _bounds_in(self._labels).get(HIGH, spec[SIZE] + 1))
        if spec.get(HIGH) is not None or not self.driver.cluster_api:
            return spec.get(HIGH)
        return int(spec[SIZE] if self.driver is HELM else _bounds_in(spec.get("labels", {})).get(HIGH, spec[LOW] + 1))


def _bounds_in(labels: Json) -> dict[str, int]:
    return {key: int(labels[key]) for key in (LOW, HIGH) if str(labels.get(key)).strip().isdecimal()}
