"""A plan as lines for a person, and as data."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field

from .._errors import InputError
from .._findings import Consents, Finding
from .._values import Json, count, one_line, some
from .model import Plan, usage

# Safest first, so that what needs a look stands next to the findings.
WAYS = ("successor first", "one at a time", "rollout restart", "waits", "not replaced", "gap")
_CAUSES_SHOWN = {"blocked": 10, "warning": 2}
_MOST_CONSENTS_BY_NAME = 10
# It blocks only once the consent `unschedulable` is given, so its own consent is offered along with that.
_OFFERED = "budget_stranded"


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
    """The whole value for `allow` that lets these blockers through; empty if no consent would help."""
    scopes: dict[str, dict[str, None]] = defaultdict(dict)
    for finding in findings:
        if finding.consent and (finding.verdict == "blocked" or finding.code == _OFFERED):
            by_name = finding.code == "essential_gap" or finding.consent.startswith("override_budget:")
            scopes[finding.consent if by_name else finding.consent.partition("/")[0] + "/*"][finding.consent] = None
    needed = [line for scope, own in scopes.items() for line in ([scope] if len(own) > _MOST_CONSENTS_BY_NAME else own)]
    kept = [f"{kind}:{pattern}" if pattern else kind for kind, pattern in (given.entries if given else ())]
    return list(dict.fromkeys([*kept, *sorted(needed)])) if needed else []


def _group_lines(group: Group) -> Iterator[str]:
    yield f"{group.verdict.upper()} {group.code}"
    causes, shown = list(group.causes.items()), _CAUSES_SHOWN[group.verdict]
    for cause, subjects in causes[:shown]:
        yield f"  {some(subjects, min(shown + 1, 5))}: {cause}"
    if rest := [subject for _, subjects in causes[shown:] for subject in subjects]:
        yield f"  Likewise {some(rest)}."
    yield f"  -> {group.remedy}"
    yield from (f"     {command}" for command in group.commands)


def finding_lines(
    findings: Sequence[Finding], given: Consents | None = None, option: str = "nodepool_allow"
) -> list[str]:
    lines = [line for group in grouped(findings) for line in _group_lines(group)]
    if needed := consents_needed(findings, given):
        pending = " (unschedulable leaves pods Pending)" * any(line.startswith("unschedulable") for line in needed)
        lines += [f"To accept these costs instead of mending them{pending}, set:", f"  {option}: {json.dumps(needed)}"]
    # Other people's text is in there, and must not steer the terminal.
    return [" " * (len(line) - len(line.lstrip(" "))) + one_line(line, len(line)) for line in lines]


def refuse_blockers(
    headline: str, findings: Iterable[Finding], given: Consents | None = None, option: str = "nodepool_allow"
) -> None:
    if blockers := [finding for finding in dict.fromkeys(findings) if finding.verdict == "blocked"]:
        raise InputError("\n".join([headline, *finding_lines(blockers, given, option)]))


def verdict_line(findings: Sequence[Finding]) -> str:
    groups = grouped(findings)
    blockers = sum(group.verdict == "blocked" for group in groups)
    warnings = count(len(groups) - blockers, "warning")
    return f"Blocked: {count(blockers, 'blocker')}, {warnings}." if blockers else f"Nothing blocks it; {warnings}."


def plan_lines(plan: Plan, option: str = "nodepool_allow") -> list[str]:
    nodes = sum(load.role == "leaving" for load in plan.before)
    pods = count(sum(move.pods for move in plan.moves), "pod")
    lines = [f"To move off {count(nodes, 'node')}: {pods} of {count(len(plan.moves), 'workload')}"]
    for way in WAYS:
        if names := [move.workload.key for move in plan.moves if move.how == way]:
            lines.append(f"  {way:<16}{len(names):>5}  {one_line(some(names, 4))}")
    for rule in dict.fromkeys(move.rule for move in plan.moves if move.rule):
        names = [move.workload.key for move in plan.moves if move.rule == rule]
        lines.append(one_line(f"The rule {rule} applies to {some(names, 10)}", 1000))
    if shares := usage(plan.after):
        where = "new" if any(load.role == "destination" for load in plan.after) else "remaining"
        lines.append(
            f"Requests on the {where} nodes afterwards: CPU {shares['cpu']:.0%}, memory {shares['memory']:.0%}"
        )
    return [*lines, *finding_lines(plan.findings, plan.consents, option), verdict_line(plan.findings)]


def plan_data(plan: Plan) -> Json:
    return {
        "blocked": bool(plan.blockers),
        "findings": [asdict(finding) for finding in plan.findings],
        "allow": consents_needed(plan.findings, plan.consents),
        "workloads": [
            {**move.workload._asdict(), **{name: getattr(move, name) for name in ("pods", "how", "why", "fit", "rule")}}
            for move in plan.moves
        ],
        "usage": {name: round(share, 3) for name, share in usage(plan.after).items()},
    }


class BlockedError(InputError):
    def __init__(self, headline: str, plan: Plan, option: str = "nodepool_allow", **more: object) -> None:
        shown = [finding for finding in plan.findings if finding.verdict == "blocked" or finding.code == _OFFERED]
        lines = [headline, *finding_lines(shown, plan.consents, option)]
        super().__init__("\n".join(lines), plan={**plan_data(plan), **more})
