"""The node group that a request asks for: its base, changed or copied."""

from __future__ import annotations

from ..._errors import InputError
from ..._values import Json, at, merged
from ..base import Pool, PoolRequest
from ..fields import settled_sizes
from .fields import CUSTOM, check_name, overrides_of, pool_from, tidied
from .groups import FIXED_TAG, Sizes
from .templates import Templates, copied_tags

_REQUIRED = ("instanceTypes", "subnets", "nodeRole")
_NOT_WITH_A_TEMPLATE = ("diskSize", "remoteAccess")
_EITHER = (
    ("updateConfig", "maxUnavailable", "maxUnavailablePercentage"),
    ("nodeRepairConfig", "maxUnhealthyNodeThresholdCount", "maxUnhealthyNodeThresholdPercentage"),
    ("nodeRepairConfig", "maxParallelNodesRepairedCount", "maxParallelNodesRepairedPercentage"),
)


def designed(request: PoolRequest, base: Pool | None, cluster_version: str, templates: Templates) -> Pool:
    if base is None or base.name != request.name:
        check_name(request.name)
    given = overrides_of(request)
    inherited = _inherited(base, request.name)
    spec = merged(inherited, _with_alternatives_unset(given))
    if given.get("launchTemplate"):
        spec = _with_named_template(spec, given, inherited, templates)
    spec = _with_image(_fit_for_template(spec, given), given, inherited)
    spec.setdefault("version", cluster_version)
    if missing := [field for field in _REQUIRED if not spec.get(field)]:
        raise InputError(
            f"Pool {request.name} needs {' and '.join(missing)}. Set that in the spec, or copy another pool with like."
        )
    sizes, is_fixed = _sizes(given["scalingConfig"], base)
    return pool_from(request.name, tidied({**spec, "scalingConfig": sizes.config()}), is_fixed)


def _inherited(base: Pool | None, name: str) -> Json:
    if base is None:
        return {}
    if base.name == name:
        return merged(base.spec, {"tags": {FIXED_TAG: None}})
    spec = {**base.spec, **{field: copied_tags(base.spec.get(field, {}), name) for field in ("labels", "tags")}}
    return merged(spec, {"launchTemplate": {"copy": True}}) if "launchTemplate" in spec else spec


def _with_alternatives_unset(given: Json) -> Json:
    """EKS takes a count or a percentage, and never both."""
    for field, *pair in _EITHER:
        if any(at(given, f"{field}.{key}") for key in pair):
            given = {**given, field: dict.fromkeys(pair) | given[field]}
    return given


def _with_named_template(spec: Json, given: Json, inherited: Json, templates: Templates) -> Json:
    """It is the user's own, and is used as it is."""
    named = {key: value for key, value in given["launchTemplate"].items() if value}
    if len(named.keys() & {"id", "name"}) != 1:
        raise InputError("launchTemplate takes either id or name, and perhaps version. Correct the spec.")
    found = templates.get(named)
    if "version" not in named and found["LaunchTemplateId"] == at(inherited, "launchTemplate.id"):
        found = templates.get(inherited["launchTemplate"])
    data = found["LaunchTemplateData"]
    spec = {**spec, "launchTemplate": {"id": found["LaunchTemplateId"], "version": str(found["VersionNumber"])}}
    if machine_type := data.get("InstanceType"):
        if given.get("instanceTypes") not in (None, [machine_type]):
            raise InputError(
                f"Launch template {found['LaunchTemplateName']} sets the machine type {machine_type}, so the group "
                "cannot. Change it there, or leave launchTemplate out of the spec to have blue's copied."
            )
        spec["instanceTypes"] = [machine_type]
    if data.get("ImageId"):
        return {**spec, "amiType": CUSTOM}
    return merged(spec, {"amiType": None}) if spec.get("amiType") == CUSTOM else spec


def _fit_for_template(spec: Json, given: Json) -> Json:
    if not spec.get("launchTemplate"):
        if given.get("amiType") == CUSTOM:
            raise InputError("An amiType of CUSTOM takes a launch template with an image. Name one in launchTemplate.")
        return merged(spec, {"amiType": None}) if spec.get("amiType") == CUSTOM else spec
    for field in filter(given.get, _NOT_WITH_A_TEMPLATE):
        raise InputError(
            f"EKS takes no {field} for a group with a launch template. Set it in a template and name that in "
            "launchTemplate, or set launchTemplate to null."
        )
    return merged(spec, dict.fromkeys(_NOT_WITH_A_TEMPLATE))


def _with_image(spec: Json, given: Json, inherited: Json) -> Json:
    """Blue's release of the image is kept for as long as it is one of the same kind and version."""
    has_own_image = spec.get("amiType") == CUSTOM or (inherited.get("amiType") == CUSTOM and _is_copied(spec))
    kept = {"amiType": CUSTOM, **{field: inherited.get(field) for field in ("version", "releaseVersion")}}
    for field in (field for field in kept if has_own_image and given.get(field) not in (None, kept[field])):
        raise InputError(
            f"The launch template names its own image, which decides {field}. Leave that out; for another image, "
            "name a template that has it in launchTemplate."
        )
    spec = {**spec, "amiType": CUSTOM} if has_own_image else spec
    is_same = all(spec.get(field) == inherited.get(field) for field in ("version", "amiType"))
    return spec if is_same or given.get("releaseVersion") else merged(spec, {"releaseVersion": None})


def _is_copied(spec: Json) -> bool:
    return bool(at(spec, "launchTemplate.copy"))


def _sizes(given: Json, base: Pool | None) -> tuple[Sizes, bool]:
    """And whether the size is fixed. The limits of such a group move with its size."""
    low, size, high = (given.get(key) for key in ("minSize", "desiredSize", "maxSize"))
    inherited = Sizes.of(base.spec["scalingConfig"]) if base else Sizes.fixed(1)
    if low is None and high is None and not (base and base.scaling):
        return Sizes.fixed(inherited.size if size is None else size), True
    low, size, high = settled_sizes(inherited, (low, size, high), ("minSize", "maxSize"))
    return (Sizes.fixed(size), True) if low == high else (Sizes(low, size, high), False)
