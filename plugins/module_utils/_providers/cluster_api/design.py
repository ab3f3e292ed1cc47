"""The pool that was asked for, from the one that exists or is copied."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass

from ..._errors import InputError
from ..._kube.objects import KubeObject
from ..._values import Json, as_text, at, merged, put
from ..base import Pool, PoolRequest
from ..fields import check_pool_name, settled_sizes, typed_fields, with_option
from . import variables
from .names import CAPACITY, MAX_SIZE, MIN_SIZE, PAUSED
from .spec import (
    INFRASTRUCTURE_REF,
    METADATA_MAPS,
    OVERRIDES,
    VERSION,
    has_same_machines,
    is_entry,
    pool_of,
    pruned,
    type_field,
    type_in,
    with_bounds,
    without_keys,
)
from .survey import bounds_in

# Those of both API versions. The plan's dry run has the server check the rest.
_METADATA: Json = {"labels": dict, "annotations": dict}
_REFERENCE: Json = dict.fromkeys(("apiGroup", "apiVersion", "kind", "name"), str)
_MACHINE: Json = {
    **dict.fromkeys(("failureDomain", "nodeDrainTimeout", "nodeVolumeDetachTimeout", "nodeDeletionTimeout"), str),
    "deletion": dict,
    "minReadySeconds": int,
    "readinessGates": list,
    "taints": list,
}
_SHARED: Json = {"replicas": int, "metadata": _METADATA, "rollout": {"strategy": dict}, "strategy": dict}
_ENTRY: Json = {
    **_SHARED,
    **_MACHINE,
    "class": str,
    "variables": {"overrides": list},
    "healthCheck": dict,
    "machineHealthCheck": dict,
}
_TEMPLATE: Json = {"version": str, "infrastructureRef": _REFERENCE, **_MACHINE}
_TEMPLATE["bootstrap"] = {"configRef": _REFERENCE, "dataSecretName": str}
_DEPLOYMENT: Json = {
    **_SHARED,
    **dict.fromkeys(("infrastructure", "deletion", "remediation", "machineNaming", "machineNamingStrategy"), dict),
    "minReadySeconds": int,
    "template": {"metadata": _METADATA, "spec": _TEMPLATE},
}
# With these, the tool that owns the original would take the copy for its own, and prune it.
_OWNERS_MARKS = (
    *("kubectl.kubernetes.io/", "meta.helm.sh/", "helm.sh/", "argocd.argoproj.io/", "objectset.rio.cattle.io/"),
    *("kustomize.toolkit.fluxcd.io/", "helm.toolkit.fluxcd.io/", "app.kubernetes.io/managed-by"),
    *("app.kubernetes.io/instance", PAUSED),
)
_SIZES = tuple(CAPACITY + name for name in ("cpu", "memory", "ephemeral-disk", "maxPods", "gpu-", "dra-"))


@dataclass(frozen=True)
class Designer:
    settings: Json
    topology: Json
    """The Cluster's; empty without a ClusterClass."""
    template: Callable[[Json], KubeObject | None]

    def design(self, request: PoolRequest, base: Pool | None, selector: Json | None = None) -> Pool:
        """`selector` is that of `base`."""
        is_new = base is None or base.name != request.name
        if is_new:
            check_pool_name(request.name, "Cluster API")
        old = base.spec if base else {}
        as_entry = is_entry(old) if base else bool(self.topology)
        what = "an entry of a Cluster's topology" if as_entry else "a MachineDeployment's design"
        asked = _as_text(typed_fields(request.spec, _ENTRY if as_entry else _DEPLOYMENT, what))
        asked = with_option(asked, "replicas", request.size)
        if base and is_new:
            old = _renamed(without_keys(old, _OWNERS_MARKS), base.name, request.name, selector or {})
        if as_entry:
            spec, machine_type, version = self._entry(request, old, asked, base)
        else:
            spec, machine_type, version = self._deployment(request, old, asked)
        if is_new and not has_same_machines(old, spec):
            spec = merged(without_keys(spec, _SIZES), {"metadata": asked.get("metadata") or {}})
        return pool_of(request.name, _sized(pruned(spec), old, asked), machine_type, version)

    def _deployment(self, request: PoolRequest, old: Json, asked: Json) -> tuple[Json, str | None, str | None]:
        if at(asked, f"{INFRASTRUCTURE_REF}.name"):
            source = self.template(at(merged(old, asked), INFRASTRUCTURE_REF))
            old = {**old, "infrastructure": source and source.spec}
        spec = put(merged(old, asked), f"{INFRASTRUCTURE_REF}.name", None)
        if not (spec.get("infrastructure") and at(spec, f"{INFRASTRUCTURE_REF}.kind")):
            raise InputError(
                f"Pool {request.name} has no infrastructure template to start from. Copy a pool whose template exists, "
                f"or name one that does in the spec's {INFRASTRUCTURE_REF}."
            )
        field = self.settings.get("machine_type_field")
        if request.machine_type:
            if not (path := type_field(spec["infrastructure"], field)):
                raise InputError(
                    f"The {at(spec, f'{INFRASTRUCTURE_REF}.kind')} of pool {request.name} has no field "
                    f"{field or 'that is known'} for a machine type. Set machine_type_field in nodepool_cluster_api; "
                    "or leave the machine type out, and set the fields under infrastructure.template.spec in the spec."
                )
            spec = _with_option(spec, asked, f"infrastructure.{path}", request.machine_type)
        if request.version:
            spec = _with_option(spec, asked, VERSION, request.version)
        if version := at(spec, VERSION):
            spec = put(spec, VERSION, version := _whole_version(version))
        return spec, type_in(spec["infrastructure"], field), version

    def _entry(
        self, request: PoolRequest, old: Json, asked: Json, base: Pool | None
    ) -> tuple[Json, str | None, str | None]:
        version = base.version if base and base.name == request.name else self.topology.get("version")
        if request.version and _whole_version(request.version) not in (version, self.topology.get("version")):
            raise InputError(
                f"With a ClusterClass every pool has the Cluster's version, {self.topology.get('version')}. Remove "
                "version, and upgrade the Cluster."
            )
        spec = variables.with_overrides(merged(old, {**asked, "variables": {}}), at(asked, OVERRIDES) or [])
        if not is_entry(spec := pruned(spec)):
            raise InputError(f"Pool {request.name} needs a class. Set class in the spec, or copy a pool with like.")
        was = base.machine_type if base else None
        path = self.settings.get("machine_type_variable")
        is_same_class = old.get("class") == spec["class"]
        path = path or (variables.holder_of(was, old, self.topology) if is_same_class else None)
        held = variables.value_of(path, spec, self.topology) if path else None
        known = was if has_same_machines(old, spec) else held
        if request.machine_type in (None, known):
            return spec, known, version
        if path:
            spec = variables.with_value(path, str(request.machine_type), spec, self.topology)
        elif has_same_machines(old, spec):
            raise InputError(
                f"It is unclear which variable of the ClusterClass sets the machine type of pool {request.name}. Set "
                f"machine_type_variable in nodepool_cluster_api, or give class or {OVERRIDES} in the spec."
            )
        return spec, request.machine_type, version


def _as_text(asked: Json) -> Json:
    for path in METADATA_MAPS:
        if values := at(asked, path):
            owner, _dot, kind = path.rpartition(".")
            at(asked, owner)[kind] = {
                str(key): None if value is None else as_text(value) for key, value in values.items()
            }
    return asked


def _renamed(spec: Json, old: str, new: str, selector: Json) -> Json:
    """The labels by which the original finds its Machines, where they hold its name."""
    keys = [key for key, value in (selector.get("matchLabels") or {}).items() if value == old]
    for path in ("metadata.labels", "template.metadata.labels"):
        spec = put(spec, path, {key: new for key in keys if (at(spec, path) or {}).get(key) == old})
    return pruned(spec)


def _with_option(spec: Json, asked: Json, path: str, value: str) -> Json:
    given = {path: at(asked, path)} if at(asked, path) else {}
    return put(spec, path, with_option(given, path, value)[path])


def _whole_version(version: str) -> str:
    if not re.fullmatch(r"v?\d+\.\d+\.\d+([-+][-+.\w]+)?", version, re.ASCII):
        raise InputError(f"Cluster API takes a whole version, such as v1.34.3, and not {version!r}. Correct it.")
    return f"v{version.removeprefix('v')}"


def _sized(spec: Json, old: Json, asked: Json) -> Json:
    size = asked.get("replicas")
    inherited = old.get("replicas", 1)
    given = {key: (at(asked, "metadata.annotations") or {}).get(key) for key in (MIN_SIZE, MAX_SIZE)}
    if not (bounds := bounds_in(spec.get("metadata"))):
        if any(given.values()):
            raise InputError(f"Autoscaling takes both {MIN_SIZE} and {MAX_SIZE}, as whole numbers. Correct the spec.")
        return {**spec, "replicas": inherited if size is None else size}
    low, high = (None if value is None else int(value) for value in given.values())
    if size is None and low is None and high is None:  # The bounds are not enforced, so the size may lie outside.
        return {**spec, "replicas": inherited}
    was = (int(bounds[MIN_SIZE]), inherited, int(bounds[MAX_SIZE]))
    low, size, high = settled_sizes(was, (low, size, high), ("min-size", "max-size"))
    return {**with_bounds(spec, {MIN_SIZE: str(low), MAX_SIZE: str(high)}), "replicas": size}
