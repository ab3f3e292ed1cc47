"""The fields of a node group, under the names of EKS's API: as users write them, and as EKS shows them."""

from __future__ import annotations

import re

from ..._errors import InputError
from ..._values import Json, as_text, parse_choice
from ..base import Pool, PoolRequest
from ..fields import typed_fields, with_option
from .groups import FIXED_TAG, SUSPENDED_TAG, Group, Sizes

EFFECTS = {"NO_SCHEDULE": "NoSchedule", "NO_EXECUTE": "NoExecute", "PREFER_NO_SCHEDULE": "PreferNoSchedule"}
CUSTOM = "CUSTOM"

_FIELDS: Json = {
    "scalingConfig": {"minSize": int, "desiredSize": int, "maxSize": int},
    "instanceTypes": list,
    "capacityType": str,
    "amiType": str,
    "version": str,
    "releaseVersion": str,
    "diskSize": int,
    "subnets": list,
    "nodeRole": str,
    "remoteAccess": {"ec2SshKey": str, "sourceSecurityGroups": list},
    "launchTemplate": {"id": str, "name": str, "version": str},
    "labels": dict,
    "taints": list,
    "tags": dict,
    "updateConfig": {"maxUnavailable": int, "maxUnavailablePercentage": int, "updateStrategy": str},
    "nodeRepairConfig": {
        "enabled": bool,
        "maxUnhealthyNodeThresholdCount": int,
        "maxUnhealthyNodeThresholdPercentage": int,
        "maxParallelNodesRepairedCount": int,
        "maxParallelNodesRepairedPercentage": int,
        "nodeRepairConfigOverrides": list,
    },
    "warmPoolConfig": {
        "enabled": bool,
        "minSize": int,
        "maxGroupPreparedCapacity": int,
        "poolState": str,
        "reuseOnScaleIn": bool,
    },
}
_MOST = {"instanceTypes": 20, "taints": 50, "tags": 50}
_LONGEST_LABEL = 63


def check_name(name: str) -> None:
    if not re.fullmatch(r"[0-9A-Za-z]([-\w]{0,61}[0-9A-Za-z])?", name, re.ASCII):
        raise InputError(
            f"{name!r} is not a legal name for an EKS node group. Use up to 63 letters, digits, hyphens and "
            "underscores, starting and ending with a letter or digit."
        )


def overrides_of(request: PoolRequest) -> Json:
    """All that the request says, as fields."""
    given = typed_fields(request.spec, _FIELDS, "an EKS node group")
    types = [name.strip() for name in request.machine_type.split(",")] if request.machine_type else None
    given = with_option(with_option(given, "instanceTypes", types), "version", request.version)
    given["scalingConfig"] = with_option(given.get("scalingConfig") or {}, "desiredSize", request.size)
    for field in filter(given.get, ("instanceTypes", "subnets")):
        if not all(isinstance(item, str) and item for item in given[field]):
            raise InputError(f"{field} must be a list of names, not {given[field]!r}. Correct the spec.")
    for field in filter(given.get, ("labels", "tags")):
        given[field] = {str(key): _text(field, str(key), value) for key, value in given[field].items()}
    if given.get("taints"):
        given["taints"] = list(map(_taint, given["taints"]))
    if given.get("version"):
        given["version"] = _version(given["version"])
    for field in filter(given.get, _MOST):
        if len(given[field]) > _MOST[field]:
            raise InputError(f"An EKS node group takes at most {_MOST[field]} {field}. Give fewer.")
    return given


def _text(field: str, key: str, value: object) -> str | None:
    if value is None:
        return None
    if isinstance(value, list | dict):
        raise InputError(f"{field}.{key} must be text, not {value!r}. Correct the spec.")
    if field == "labels" and not all(0 < len(text) <= _LONGEST_LABEL for text in (key, as_text(value))):
        raise InputError(f"EKS takes 1 to {_LONGEST_LABEL} characters for a label's key and value. Correct {key!r}.")
    return as_text(value)


def _taint(given: object) -> Json:
    if not (isinstance(given, dict) and given.get("key") and given.keys() <= {"key", "value", "effect"}):
        raise InputError(f"A taint has a key, an effect and perhaps a value; {given!r} does not. Correct the spec.")
    spelt = {name.lower(): effect for effect, other in EFFECTS.items() for name in (effect, other)}
    effect = spelt[parse_choice(given.get("effect"), spelt, f"The effect of taint {given['key']}")]
    value = "" if given.get("value") is None else as_text(given["value"])
    return {"key": str(given["key"]), "value": value, "effect": effect}


def _version(given: str) -> str:
    if found := re.fullmatch(r"v?([0-9]\.[0-9]{2,3})", given.strip()):
        return found[1]
    raise InputError(
        f'The version is {given!r}, and EKS takes a minor version such as "1.34", in quotes. '
        "For one release of the image, set releaseVersion in the spec."
    )


def tidied(spec: Json) -> Json:
    """One form for what EKS takes to be the same."""
    taints = [{key: value for key, value in taint.items() if value} for taint in spec.get("taints") or ()]
    ordered = {"taints": sorted(taints, key=lambda taint: (taint["key"], taint["effect"]))}
    ordered["subnets"] = sorted(spec.get("subnets") or ())
    return {key: value for key, value in (spec | ordered).items() if value not in (None, [], {})}


def spec_of(group: Group) -> Json:
    spec = {field: group.raw.get(field) for field in _FIELDS} | {"scalingConfig": group.sizes.config()}
    # A mark that a killed run has left shows as drift, so that the next run finishes the work.
    marks = (SUSPENDED_TAG, FIXED_TAG) if group.sizes == Sizes.fixed(0) else (SUSPENDED_TAG,)
    spec["tags"] = {key: value for key, value in group.tags.items() if key not in marks and not key.startswith("aws:")}
    if template := spec["launchTemplate"]:  # A read gives its name too, and a request may not.
        spec["launchTemplate"] = {"id": template["id"], "version": template.get("version") or "$Default"}
        spec["diskSize"] = spec["remoteAccess"] = None
    return tidied(spec)


def pool_from(name: str, spec: Json, is_fixed: bool) -> Pool:
    low, size, high = Sizes.of(spec["scalingConfig"])
    scaling = None if is_fixed else {"minSize": low, "maxSize": high}
    machine_type = ",".join(spec.get("instanceTypes", ())) or None
    return Pool(name, size, machine_type, spec.get("version"), spec, scaling, low, high)
