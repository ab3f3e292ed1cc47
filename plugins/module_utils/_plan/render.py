"""A plan as lines for a person, and as data."""

from __future__ import annotations

from dataclasses import asdict

from .._errors import InputError
from .._findings import consents_needed, finding_lines, verdict_line
from .._values import Json, count, one_line, some
from .model import Plan, usage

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
        lines = [headline, *finding_lines(plan.blockers, plan.consents, option)]
        super().__init__("\n".join(lines), plan={**plan_data(plan), **more}, outcome="blocked")
