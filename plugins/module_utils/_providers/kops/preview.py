"""Reads the report of `kops update cluster`, which has no JSON form. Anything unexpected in it is an error."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import Literal

from ..._errors import NodePoolError
from ..._values import one_line, some

Action = Literal["create", "modify", "delete", "prune"]

_HEADINGS: dict[str, Action] = {
    "Will create resources:": "create",
    "Will modify resources:": "modify",
    "Will delete items:": "delete",  # Up to 1.28.
    "Items will be deleted during update:": "delete",
    "Items will be deleted only when the --prune flag is specified:": "prune",
}
_PENDING, _CLEAN = "Must specify --yes to apply changes", "No changes need to be applied"
_RESOURCE = re.compile(r"  (\w+)/(\S.*)")
_FIELD = re.compile(r"  \t(\w+) *(?:\t(.*))?")
_CONTINUATION = re.compile(r"  \t {20}(?:\t(.*))?")
_DELETION = re.compile(r"  (\w[-\w]*) +(\S.*)")
_INCONSISTENT = re.compile(r"   internal consistency error!|    (actual|expect|change): .*")
# Other values may be user data or manifests, which hold secrets.
_SHOWN_FIELDS = ("InstanceType", "MachineType", "MinSize", "MaxSize", "TargetSize", "Capacity", "Count")


class PreviewError(NodePoolError):
    def __init__(self, problem: str) -> None:
        super().__init__(
            f"The preview of `kops update cluster` cannot be trusted: {problem}. Nothing was applied. "
            "Run it by hand; if it looks sound, report this with the output of `kops version`."
        )


@dataclass
class Entry:
    action: Action
    kind: str
    name: str
    fields: dict[str, list[str]] = field(default_factory=dict)
    """Each field's value, or the lines of its diff."""

    @property
    def changed_lines(self) -> list[str]:
        return [line for lines in self.fields.values() for line in lines if line.startswith(("+ ", "- "))]

    def __str__(self) -> str:
        shown = [f"{key} {' '.join(lines).strip()}" for key, lines in self.fields.items() if key in _SHOWN_FIELDS]
        if self.action == "modify":
            shown += [key for key in self.fields if key not in _SHOWN_FIELDS]
        return one_line(f"{self.action} {self.kind}/{self.name}" + (f" ({some(shown)})" if shown else ""), 200)


def parse_preview(text: str) -> list[Entry]:
    lines = text.replace("\r\n", "\n").rstrip().split("\n")
    if lines[-1] not in (_PENDING, _CLEAN):
        raise PreviewError("it has no closing line")
    entries = _entries(lines[:-1])
    if lines[-1] == _PENDING and not entries:
        raise PreviewError("it announces changes, but lists none")
    if lines[-1] == _CLEAN and any(item.action != "prune" for item in entries):
        raise PreviewError("it lists changes, but announces none")
    return entries


def _entries(lines: list[str]) -> list[Entry]:
    entries: list[Entry] = []
    action: Action | None = None
    entry: Entry | None = None
    value: list[str] | None = None
    previous = ""
    for number, line in enumerate(lines, 1):
        if line in _HEADINGS:
            action, entry, value = _HEADINGS[line], None, None
        elif not line:
            pass
        elif action is None:  # Notices come first, such as of a newer release.
            if line.startswith("  "):
                raise PreviewError(f"line {number} is in a section that is not known")
        elif action in ("delete", "prune"):
            if not (match := _DELETION.fullmatch(line)):
                raise PreviewError(f"line {number} is not understood")
            entries.append(Entry(action, match[1], match[2].strip()))
        elif match := _RESOURCE.fullmatch(line):
            entries.append(entry := Entry(action, match[1], match[2].strip()))
            value = None
        elif entry and (match := _FIELD.fullmatch(line)):
            value = entry.fields[match[1]] = [] if match[2] is None else [match[2]]
        elif value is not None and (match := _CONTINUATION.fullmatch(line)):
            value.append(match[1] or "")
        elif entry and _INCONSISTENT.fullmatch(line):
            entry.fields["internal consistency error"] = []
        elif value and _is_raw_text(action, line, previous):
            value.append(line)
        else:
            raise PreviewError(f"line {number} is not understood")
        previous = line
    return entries


def _is_raw_text(action: Action, line: str, previous: str) -> bool:
    """A new resource's text is printed as it is, line breaks and all."""
    return action == "create" and (bool(previous) or not line.endswith(":"))
