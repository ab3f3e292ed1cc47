"""AWS balancers that send to an instance group's machines, which Kubernetes knows nothing of. Pure."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from ..._findings import Finding
from ..._values import Json
from .names import is_cloud_group
from .preview import Entry

_ATTACHMENT = "autoscaling-elb-attachment"
_FIELDS = {"TargetGroups": "targetGroupArn", "LoadBalancers": "loadBalancerName"}


def _sides(entry: Entry, field: str) -> tuple[set[str], set[str]]:
    """What the cloud has attached, and what the spec has."""
    old, _arrow, new = " ".join(entry.fields.get(field, ())).partition(" -> ")
    return set(re.findall(r"id:([^\s,\]]+)", old)), set(re.findall(r"id:([^\s,\]]+)", new))


def _outside(entries: Sequence[Entry]) -> set[tuple[str, str]]:
    """From 1.29: each cloud group with a target group that its spec lacks. Only --prune would detach it."""
    items = (entry.name.partition(":") for entry in entries if (entry.action, entry.kind) == ("prune", _ATTACHMENT))
    return {(cloud_group, arn) for cloud_group, _colon, arn in items}


def without_deferred(entries: Sequence[Entry]) -> list[Entry]:
    """What an update would really do. Such a target group also shows as a change, in every preview."""
    outside, kept = _outside(entries), []
    for entry in (entry for entry in entries if entry.action != "prune"):
        old, new = _sides(entry, "TargetGroups")
        deferred = {arn for name, arn in outside if name == entry.name}
        if not (deferred and old - deferred <= new and "TargetGroups" in entry.fields):
            kept.append(entry)
        elif not new <= old:
            kept.append(replace(entry, fields={**entry.fields, "TargetGroups": []}))
        elif fields := {key: value for key, value in entry.fields.items() if key != "TargetGroups"}:
            kept.append(replace(entry, fields=fields))
    return kept


def detachments(entries: Sequence[Entry]) -> Iterator[Finding]:
    """Those that an update makes at once: of a classic balancer, and up to 1.28 of a target group."""
    for entry in (entry for entry in entries if (entry.action, entry.kind) == ("modify", "AutoscalingGroup")):
        for field, key in _FIELDS.items():
            old, new = _sides(entry, field)
            for balancer in sorted(old - new):
                cause = f"Its spec lacks the balancer {balancer}, which an update would so detach."
                remedy = f"Add {{{key}: {balancer}}} to its externalLoadBalancers, or detach it yourself."
                yield Finding("blocked", "kops_balancer", f"Group {entry.name}", cause, remedy)


def left_without_targets(
    entries: Sequence[Entry], cluster: str, leaving: str, specs: Mapping[str, Json], declared_too: bool = False
) -> Iterator[Finding]:
    """The balancers that only `leaving` serves. `specs` are those of all groups, as they are to be."""
    outside = _outside(entries)

    def attached(group: str) -> set[str]:
        return {arn for name, arn in outside if is_cloud_group(name, group, cluster)}

    def declared(group: str) -> set[str]:
        items = specs[group].get("externalLoadBalancers") or ()
        return {str(value) for item in items if isinstance(item, dict) for value in item.values()}

    served = {name for group in specs if group != leaving for name in attached(group) | declared(group)}
    for arn in sorted(attached(leaving) - served):
        cause = f"The target group {arn} was attached to it outside kOps, and would be left with no target."
        remedy = (
            f"Add {{targetGroupArn: {arn}}} to its externalLoadBalancers, and to green's if that exists; or detach it."
        )
        yield Finding("blocked", "kops_balancer", f"Pool {leaving}", cause, remedy)
    for name in sorted(declared(leaving) - served) if declared_too else ():
        cause = f"No other group has its balancer {name}, which would be left with no target."
        remedy = "Add it to green's externalLoadBalancers."
        short = name.split("/")[1] if "/" in name else name
        yield Finding("blocked", "kops_balancer", f"Pool {leaving}", cause, remedy, f"left_behind:balancer/{short}")
