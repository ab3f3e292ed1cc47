"""What a plan reports, and the consents that let a blocker through."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Literal

from ._errors import InputError
from ._values import parse_choice

Verdict = Literal["blocked", "warning"]

CONSENT_KINDS = (
    "downtime",
    "unmanaged_pods",
    "local_data",
    "left_behind",
    "interrupt",
    "strict_budget",
    "override_budget",
    "unschedulable",
    "irreversible_cordon",
    "drift",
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
        return any(
            given == kind and (not pattern or any(fnmatchcase(name, pattern) for name in names))
            for given, pattern in self.entries
        )

    def applied_to(self, finding: Finding) -> Finding:
        kind, _, name = (finding.consent or "").partition(":")
        if finding.verdict == "blocked" and self.allow(kind, name):
            return replace(finding, verdict="warning", remedy=f"Allowed by the consent {kind}.", consent=None)
        return finding
