"""What a check reports, how that is shown, and the consents that let a blocker through."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from typing import Literal

from ._errors import InputError
from ._values import count, one_line, parse_choice, some

Verdict = Literal["blocked", "warning"]

_WARNINGS_SHOWN = 2

CONSENT_KINDS = (
    "downtime",
    "pause",
    "unmanaged_pods",
    "local_data",
    "left_behind",
    "interrupt",
    "strict_budget",
    "override_budget",
    "unschedulable",
    "irreversible_cordon",
    "drift",
    "downgrade",
    "other_evictor",
    "node_limit",
)


@dataclass(frozen=True)
class Finding:
    verdict: Verdict
    code: str
    subject: str
    cause: str
    remedy: str
    consent: str | None = None
    """The entry of `nodepool_allow` that turns this blocker into a warning."""
    command: str | None = None
    """A shell command that mends it."""
    quiet: bool = False
    """It asks nothing of its reader, so only the report has it."""


@dataclass(frozen=True)
class Consents:
    entries: tuple[tuple[str, str], ...] = ()
    """Pairs of a kind and a `namespace/name` glob, which is empty for all."""

    @classmethod
    def parse(cls, lines: Iterable[str]) -> Consents:
        entries = []
        for line in filter(None, (str(line).strip() for line in lines)):
            kind, colon, pattern = (part.strip() for part in line.partition(":"))
            kind = parse_choice(kind, CONSENT_KINDS, "A consent in allow")
            if colon and "/" not in pattern:
                raise InputError(f"The consent {line!r} names no namespace. Write {kind}:NAMESPACE/NAME.")
            if kind == "override_budget" and not pattern.strip("*/?"):
                raise InputError("override_budget is taken only with a name. Write override_budget:NAMESPACE/NAME.")
            entries.append((kind, pattern))
        return cls(tuple(entries))

    def allow(self, kind: str, *names: str) -> bool:
        kinds = (kind, "downtime") if kind == "pause" else (kind,)
        return any(
            given in kinds and (not pattern or any(fnmatchcase(name, pattern) for name in names))
            for given, pattern in self.entries
        )

    def applied_to(self, finding: Finding) -> Finding:
        kind, _sep, name = (finding.consent or "").partition(":")
        if finding.verdict == "blocked" and self.allow(kind, name):
            return replace(finding, verdict="warning", remedy=f"Allowed by the consent {kind}.", consent=None)
        return finding


@dataclass
class Group:
    """Findings that share a verdict, a code and a remedy."""

    verdict: str
    code: str
    remedy: str
    causes: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    """The subjects of each cause."""
    commands: list[str] = field(default_factory=list)


def grouped(findings: Sequence[Finding]) -> list[Group]:
    """Blockers first; then warnings, those about few objects before those about many."""
    groups: dict[tuple[str, str, str], Group] = {}
    for finding in findings:
        key = (finding.verdict, finding.code, finding.remedy)
        group = groups.setdefault(key, Group(*key))
        group.causes[finding.cause].append(finding.subject)
        group.commands += [finding.command] if finding.command else []
    return sorted(groups.values(), key=lambda group: (group.verdict, sum(map(len, group.causes.values())), group.code))


def consents_needed(findings: Sequence[Finding], given: Consents | None = None) -> list[str]:
    """The whole value for `allow`, with no more than was found. It is safe to paste without a second thought."""
    blocking = (finding.consent for finding in findings if finding.consent and finding.verdict == "blocked")
    # Each has a remedy, and without that the consent would take an app down.
    needed = {
        "pause" if line.startswith("pause:") else line
        for line in blocking
        if not line.startswith(("unschedulable", "other_evictor"))
    }
    kept = [f"{kind}:{pattern}" if pattern else kind for kind, pattern in (given.entries if given else ())]
    return list(dict.fromkeys([*kept, *sorted(needed)])) if needed else []


def _group_lines(group: Group) -> Iterator[str]:
    yield f"{group.verdict.upper()} {group.code}"
    causes, is_blocker = list(group.causes.items()), group.verdict == "blocked"
    shown = len(causes) if is_blocker else _WARNINGS_SHOWN
    for cause, subjects in causes[:shown]:
        if not is_blocker:
            yield f"  {some(subjects)}: {cause}"
            continue
        *full, last = (subjects[start : start + 4] for start in range(0, len(subjects), 4))
        yield from (f"  {', '.join(row)}," for row in full)
        yield f"  {', '.join(last)}: {cause}"
    if rest := [subject for _unused, subjects in causes[shown:] for subject in subjects]:
        yield f"  Likewise {some(rest)}."
    yield f"  -> {group.remedy}"
    yield from (f"     {command}" for command in group.commands)


def finding_lines(
    findings: Sequence[Finding], given: Consents | None = None, option: str = "nodepool_allow"
) -> list[str]:
    """Blockers last, where a terminal leaves them in sight."""
    groups = sorted(
        grouped([item for item in findings if not item.quiet]), key=lambda group: group.verdict == "blocked"
    )
    lines = [line for group in groups for line in _group_lines(group)]
    if needed := consents_needed(findings, given):
        left = [item for item in findings if item.verdict == "blocked" and not consents_needed([item])]
        rest = f"{count(len(left), 'blocker')} must be mended. To accept the other" if left else "To accept these"
        lines += [f"{rest} costs instead of mending them, set:", f"  {option}: {json.dumps(needed)}"]
    # Other people's text is in there, and must not steer the terminal.
    return [" " * (len(line) - len(line.lstrip(" "))) + one_line(line, len(line)) for line in lines]


def refuse_blockers(
    headline: str, findings: Iterable[Finding], given: Consents | None = None, option: str = "nodepool_allow"
) -> None:
    if blockers := [finding for finding in dict.fromkeys(findings) if finding.verdict == "blocked"]:
        raise InputError("\n".join([headline, *finding_lines(blockers, given, option)]), outcome="blocked")


def verdict_line(findings: Sequence[Finding]) -> str:
    blockers = sum(finding.verdict == "blocked" for finding in findings)
    warnings = count(sum(finding.verdict == "warning" and not finding.quiet for finding in findings), "warning")
    return f"Blocked: {count(blockers, 'blocker')}, {warnings}." if blockers else f"Nothing blocks it; {warnings}."


def warning_lines(findings: Sequence[Finding]) -> list[str]:
    """One short line for each kind."""
    warnings = (
        group
        for group in grouped([item for item in dict.fromkeys(findings) if not item.quiet])
        if group.verdict == "warning"
    )
    return [
        f"warning {group.code}: {some(dict.fromkeys(name for names in group.causes.values() for name in names))}"
        for group in warnings
    ]
