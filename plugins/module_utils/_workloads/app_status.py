"""What an operator's custom resource says of its app."""

from __future__ import annotations

import re
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

from .._kube import kinds
from .._kube.kinds import Kind
from .._kube.objects import KubeObject
from .._kube.snapshot import Snapshot, Workload
from .._values import as_text, one_line
from .policy import Policy
from .profiles import Profile

_ABSENT = "absent"


@dataclass(frozen=True)
class Reading:
    is_operated: bool = False
    """The operator is installed, and for all we know has this app."""
    unknown: str = ""
    """Why nothing can be told."""
    unwell: str = ""


def resource_kinds(snapshot: Snapshot, policy: Policy) -> list[Kind[KubeObject]]:
    """Only those of apps that the cluster has, so that any other is asked nothing."""
    profiles = filter(None, (policy.rule_for(workload).app for workload in snapshot.workloads.values()))
    return list(dict.fromkeys(filter(None, (_resource_kind(profile, snapshot) for profile in profiles))))


def _resource_kind(profile: Profile, snapshot: Snapshot) -> Kind[KubeObject] | None:
    """In the most stable version that the cluster serves, if it has the group at all."""
    plural, _sep, group = profile.resource.partition(".")
    apis = snapshot.all(kinds.API_SERVICES) if group else ()
    versions = [api.spec["version"] for api in apis if api.spec.get("group") == group]
    return Kind(group, plural, KubeObject, max(versions, key=_maturity), custom=True) if versions else None


def _maturity(version: str) -> tuple[bool, bool, list[int]]:
    return "alpha" not in version, "beta" not in version, list(map(int, re.findall(r"\d+", version)))


def resource_name(profile: Profile, workload: Workload) -> str:
    named = (pod.labels.get(profile.resource_label) for pod in workload.pods)
    return next(filter(None, named), workload.id.name)


def read_status(profile: Profile, workload: Workload, snapshot: Snapshot) -> Reading:
    if not (kind := _resource_kind(profile, snapshot)):
        return Reading()
    if why := snapshot.unreadable.get(kind):
        return Reading(True, unknown=why)
    key = f"{workload.id.namespace}/{resource_name(profile, workload)}"
    if not (resource := snapshot.get(kind, key)):
        return Reading(unknown=f"there is no {kind.name} {key}")
    unknown = ""
    for path, expected in profile.whole.items():
        name, is_reference = path.removesuffix("?"), expected.startswith("=")
        value, wanted = _value(resource, name), _value(resource, expected[1:]) if is_reference else expected
        if value is None or wanted is None:
            unknown = unknown or ("" if path != name else f"{kind.name} {key} has no {expected[1:] if value else name}")
        elif not (value == wanted if is_reference else fnmatchcase(value, wanted)):
            return Reading(True, unwell=f"{name} of {kind.name} {key} is {one_line(value, 200)}, not {wanted}")
    return Reading(True, unknown)


def _value(resource: KubeObject, path: str) -> str | None:
    """A list of conditions is entered by their type. An operator may drop one instead of setting it to False."""
    value: Any = resource.raw
    for key in path.split("."):
        if isinstance(value, list):
            value = next((item for item in value if isinstance(item, dict) and item.get("type") == key), None)
            if value is None:
                return _ABSENT
        else:
            value = value.get(key) if isinstance(value, dict) else None
    return None if value is None or isinstance(value, dict | list) else as_text(value)
