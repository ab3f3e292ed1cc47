"""A pool's spec: a MachineDeployment's with its infrastructure template's, or else its entry in a topology."""

from __future__ import annotations

from ..._values import Json, at, merged, put
from ..base import Change, Pool, spec_changes
from .names import CLUSTER_NAME, DEPLOYMENT_NAME, MAX_SIZE, MIN_SIZE
from .survey import Group, bounds_in

INFRASTRUCTURE_REF = "template.spec.infrastructureRef"
BOOTSTRAP_REF = "template.spec.bootstrap.configRef"
VERSION = "template.spec.version"
OVERRIDES = "variables.overrides"
METADATA_MAPS = tuple(f"{owner}metadata.{kind}" for owner in ("", "template.") for kind in ("labels", "annotations"))

# A change of these makes Cluster API replace every machine.
_FIXED = (
    "infrastructure",
    "class",
    "variables",
    "failureDomain",
    *(f"template.spec.{name}" for name in ("version", "bootstrap", "infrastructureRef", "failureDomain")),
)
_NO_DESIGN = (
    *("name", "clusterName", "selector", "paused", "rolloutAfter", "rollout.after", "template.spec.clusterName"),
    *(f"{INFRASTRUCTURE_REF}.{name}" for name in ("name", "namespace", "uid", "resourceVersion")),
)
_STAMPS = (CLUSTER_NAME, DEPLOYMENT_NAME, "machinedeployment.clusters.x-k8s.io/", "cluster.x-k8s.io/conversion-data")
_TYPE_FIELDS = ("instanceType", "vmSize", "flavor", "machineType", "type", "size")


def is_entry(spec: Json) -> bool:
    return "class" in spec


def observed_spec(group: Group, infrastructure: Json | None) -> Json:
    spec = {**(group.entry or {}), "replicas": group.size}
    if group.deployment and not group.is_generated:
        own = {"labels": group.deployment.labels, "annotations": group.deployment.annotations}
        spec = {**group.deployment.spec, **spec, "metadata": own, "infrastructure": infrastructure}
    for path in _NO_DESIGN:
        spec = put(spec, path, None)
    return without_keys(merged({}, spec), _STAMPS)


def without_keys(spec: Json, prefixes: tuple[str, ...]) -> Json:
    """Less those labels and annotations, its own and its Machines'."""
    for path in METADATA_MAPS:
        spec = put(spec, path, {key: None for key in at(spec, path) or () if key.startswith(prefixes)})
    return pruned(spec)


def pruned(spec: Json) -> Json:
    """v1beta2 refuses an empty map. In a template, one may mean something."""
    inner = {
        key: pruned(value) if isinstance(value, dict) and key != "infrastructure" else value
        for key, value in spec.items()
    }
    return {key: value for key, value in inner.items() if value != {} or key == "infrastructure"}


def with_bounds(spec: Json, bounds: Json | None) -> Json:
    return pruned(put(spec, "metadata.annotations", bounds or dict.fromkeys((MIN_SIZE, MAX_SIZE))))


def with_size(spec: Json, size: int) -> Json:
    """The maximum gives way: under a ClusterClass, a lower one would remove machines."""
    if (bounds := bounds_in(spec.get("metadata"))) and int(bounds[MAX_SIZE]) < size:
        spec = with_bounds(spec, {MAX_SIZE: str(size)})
    return {**spec, "replicas": size}


def type_field(infrastructure: Json | None, given: str | None) -> str | None:
    """The machine type's path in a template's spec."""
    paths = (f"template.spec.{name}" for name in ([given] if given else _TYPE_FIELDS))
    return next((path for path in paths if isinstance(at(infrastructure or {}, path), str)), None)


def type_in(infrastructure: Json | None, given: str | None) -> str | None:
    path = type_field(infrastructure, given)
    return str(at(infrastructure or {}, path)) if path else None


def pool_of(name: str, spec: Json, machine_type: str | None, version: str | None) -> Pool:
    bounds = bounds_in(spec.get("metadata"))
    low, high = (int(bounds[key]) if bounds else None for key in (MIN_SIZE, MAX_SIZE))
    return Pool(name, spec["replicas"], machine_type, version, spec, bounds, low, high)


def changes(before: Json, after: Json) -> list[Change]:
    return spec_changes(before, after, lambda path: any(f"{path}.".startswith(f"{name}.") for name in _FIXED))


def has_same_machines(one: Json, other: Json) -> bool:
    return all(one.get(key) == other.get(key) for key in ("infrastructure", "class", "variables"))
