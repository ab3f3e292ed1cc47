"""A plan as lines for a person, and as data."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict

from .._findings import Finding
from .._values import Json
from .model import Plan


def finding_lines(findings: Sequence[Finding]) -> list[str]:
    lines = []
    for finding in sorted(findings, key=lambda finding: finding.verdict):
        lines += [f"{finding.verdict.upper()} {finding.subject}: {finding.cause}", f"  {finding.remedy}"]
        if finding.consent and finding.verdict == "blocked":
            lines.append(f'  nodepool_allow: ["{finding.consent}"]')
    return lines


def plan_lines(plan: Plan) -> list[str]:
    return finding_lines(plan.findings)


def plan_data(plan: Plan) -> Json:
    return {"blocked": bool(plan.blockers), "findings": [asdict(finding) for finding in plan.findings]}
