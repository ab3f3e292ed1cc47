"""A plan as lines for a person, and as data."""

from __future__ import annotations

import math
from dataclasses import asdict

from .._errors import InputError
from .._findings import consents_needed, finding_lines, verdict_line
from .._values import Json, count, format_duration, one_line, some
from .model import Estimate, Plan, usage

# Safest first, so that what needs a look stands next to the findings.
WAYS = ("successor first", "one at a time", "rollout restart", "waits", "not replaced", "gap")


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
    lines += estimate_lines(estimate_data(plan.estimate)) if plan.moves else ()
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
        "estimate": estimate_data(plan.estimate),
    }


def estimate_data(estimate: Estimate) -> Json:
    def rounded(seconds: float | None) -> int | None:
        return None if seconds is None else math.ceil(seconds)

    return {
        "drain_seconds": rounded(estimate.seconds),
        "pace_setter": estimate.pace_setter and str(estimate.pace_setter),
        "limit": estimate.limit or None,
        "gap_seconds": {str(identity): rounded(seconds) for identity, seconds in sorted(estimate.gaps.items())},
        "unknown": {str(identity): why for identity, why in sorted(estimate.unknown.items())},
    }


def estimate_lines(estimate: Json) -> list[str]:
    if estimate["drain_seconds"] is None:
        return ["The drain's length cannot be estimated: no pod has a record of its start"]
    line = f"The drain takes about {format_duration(estimate['drain_seconds'])}"
    line += " or more" if estimate["unknown"] else ""
    line += f"; {estimate['pace_setter']} sets the pace" if estimate["pace_setter"] else ""
    lines = [line + (f", held back by {estimate['limit']}" if estimate["limit"] else "")]
    if gaps := sorted(estimate["gap_seconds"].items(), key=lambda gap: -(gap[1] or math.inf)):
        lines.append(f"gaps: {some((f'{_key(name)} {gap_length(seconds)}' for name, seconds in gaps), 5)}")
    for why in dict.fromkeys(estimate["unknown"].values()):
        lines.append(f"unsure of {some(_key(name) for name, own in estimate['unknown'].items() if own == why)}: {why}")
    return [one_line(lines[0]), *(f"  {one_line(line)}" for line in lines[1:])]


def gap_length(seconds: int | None) -> str:
    return "unknown" if seconds is None else f"about {format_duration(seconds)}"


def _key(workload: str) -> str:
    return workload.partition(" ")[2]


class BlockedError(InputError):
    def __init__(self, headline: str, plan: Plan, option: str = "nodepool_allow", **more: object) -> None:
        lines = [headline, *finding_lines(plan.blockers, plan.consents, option)]
        super().__init__("\n".join(lines), plan={**plan_data(plan), **more}, outcome="blocked")
