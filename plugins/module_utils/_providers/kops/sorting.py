"""Sorts a preview into what is ours, its side effects, and drift. Pure."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from .balancers import without_deferred
from .names import belongs_to, is_cloud_group, mentions
from .preview import Entry

_PRIORITY = re.compile(r"[-+] +\d+:")
_SIZE_FIELDS = {"MinSize", "MaxSize", "TargetSize", "Capacity", "Count"}
# On GCE, Azure and Scaleway. Each is the number of machines itself, which an update sets to minSize.
_COUNT_FIELDS = {"InstanceGroupManager": "TargetSize", "VMScaleSet": "Capacity", "Instance": "Count"}


@dataclass(frozen=True)
class Sorted:
    yours: list[Entry]
    side_effects: list[Entry]
    drift: list[Entry]
    """Also every deletion, whoever causes it."""


@dataclass(frozen=True)
class Sorter:
    cluster: str
    machines: Mapping[str, int]
    """How many each instance group has now."""

    def before(self, entries: Sequence[Entry], group: str, also: str | None = None) -> Sorted:
        """A preview that no write of this run precedes.

        It is all drift, but for what a run that was cut short may have left in the state store for `group`: the group
        itself, or its sizes. For `also`, which a migration leaves, only its place in the autoscaler's list.
        """
        entries = without_deferred(entries)
        names = [group, *filter(None, [also])]
        yours = [entry for entry in entries if any(self._left_by_us(entry, name, name == group) for name in names)]
        side_effects = [entry for entry in entries if self._only_lists(entry, names)]
        side_effects += [entry for entry in entries if side_effects and self._is_one_new_hash(entry)]
        return Sorted(yours, side_effects, [entry for entry in entries if entry not in yours + side_effects])

    def after(self, before: Sorted, entries: Sequence[Entry], group: str) -> Sorted:
        """A preview after our write. What was drift stays so, even where our change has been mixed into it."""
        drifted = {(entry.kind, entry.name) for entry in before.drift}
        result = Sorted([], [], [])
        for entry in without_deferred(entries):
            owner = self.owner(entry)
            is_drift = entry.action == "delete" or owner not in (None, group) or (entry.kind, entry.name) in drifted
            if is_drift:
                result.drift.append(entry)
            if entry not in before.drift and entry.action != "delete" and owner in (None, group):
                (result.yours if owner else result.side_effects).append(entry)
        return result

    def owner(self, entry: Entry) -> str | None:
        if entry.kind in ("Instance", "ServerGroup") and entry.name in self.machines:  # Scaleway and Hetzner.
            return entry.name
        return next((name for name in self.machines if belongs_to(entry.name, name, self.cluster)), None)

    def is_unbuilt(self, entries: Sequence[Entry], group: str) -> bool:
        """Whether the group is only in the state store."""
        return not self.machines.get(group) and any(
            entry.action == "create"
            and entry.kind in ("AutoscalingGroup", "InstanceGroupManager")
            and is_cloud_group(entry.name, group, self.cluster)
            for entry in entries
        )

    def shrunk_groups(self, entries: Sequence[Entry]) -> list[str]:
        """Those that would lose machines at once, undrained."""
        return list(dict.fromkeys(self.owner(entry) or entry.name for entry in entries if self._ends_machines(entry)))

    def _ends_machines(self, entry: Entry) -> bool:
        field = "MaxSize" if entry.kind == "AutoscalingGroup" else _COUNT_FIELDS.get(entry.kind, "")
        if entry.action != "modify" or field not in entry.fields:
            return False
        if not (sizes := re.fullmatch(r" *(\d+) -> (\d+)", " ".join(entry.fields[field]))):
            return True
        owner = self.owner(entry)
        return int(sizes[2]) < (self.machines[owner] if owner and field == "MaxSize" else int(sizes[1]))

    def _left_by_us(self, entry: Entry, group: str, with_sizes: bool) -> bool:
        if group not in self.machines or self.owner(entry) != group or entry.action == "delete":
            return False
        is_resize = with_sizes and bool(entry.fields) and entry.fields.keys() <= _SIZE_FIELDS
        return is_resize or (entry.action == "create" and not self.machines[group])

    def _only_lists(self, entry: Entry, groups: Sequence[str]) -> bool:
        """Whether it is the autoscaler add-on, changing nothing but its lines for these groups."""
        lines = [line for line in entry.changed_lines if not _PRIORITY.fullmatch(line)]
        return (
            entry.name.startswith(f"{self.cluster}-addons-cluster-autoscaler")
            and bool(lines)
            and all(any(mentions(line, group, self.cluster) for group in groups) for line in lines)
        )

    def _is_one_new_hash(self, entry: Entry) -> bool:
        lines = entry.changed_lines
        is_index = entry.name == f"{self.cluster}-addons-bootstrap"
        return is_index and len(lines) == 2 and all("manifestHash:" in line for line in lines)
