"""Snapshot in, plan out."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from .._drain.classify import Method, classify, classify_all
from .._findings import Finding
from .._kube import kinds
from .._kube.snapshot import WorkloadId
from .board import Nodes
from .budgets import budget_findings
from .fit import Outcome, simulate
from .loads import loads_before
from .model import Plan, Scenario
from .movers import Mover, mover_of
from .pins import Pins
from .placement import placement_findings
from .pods import move_of, pod_findings
from .quota import Quotas
from .slots import make_slots
from .trouble import trouble_findings

PLAN_KINDS = (*kinds.DRAIN_KINDS, kinds.NAMESPACES, kinds.QUOTAS, kinds.LIMIT_RANGES, kinds.CSI_NODES, kinds.CRON_JOBS)


def make_plan(scenario: Scenario) -> Plan:
    snapshot, policy = scenario.snapshot, scenario.policy
    classified = classify_all(snapshot, scenario.leaving, policy, scenario.now)
    movers = [mover for item in classified if (mover := mover_of(item, scenario))]
    nodes = Nodes(scenario, make_slots(scenario))
    pins, quotas = Pins(scenario, nodes), Quotas(snapshot)
    for mover in movers:
        pins.unpin(mover)
    pins.find_idle()
    outcome = simulate(scenario, nodes, movers)

    crowded = {identity: f"while an old pod runs {refusal.detail}" for identity, refusal in outcome.no_overlap.items()}
    crowded |= quotas.no_surge(movers)
    misfits = [
        *pins.findings(set(crowded)),
        *placement_findings(scenario, nodes, movers, outcome),
        *quotas.findings(movers, snapshot),
    ]
    stranded = _stranded(movers, misfits, outcome)
    surging = {item.workload.id for item in classified if item.method is Method.SURGE}
    plan = Plan(
        no_surge={**policy.no_surge, **{identity: why for identity, why in crowded.items() if identity in surging}},
        floors={item: left for item, left in stranded.items() if policy.consents.allow("unschedulable", item.key)},
        repins=pins.repins,
        before=loads_before(scenario),
        after=outcome.after,
        consents=policy.consents,
    )
    policy, affected = plan.applied_to(policy), {*plan.no_surge, *plan.floors}
    classified = [
        classify(item.workload, item.leaving, snapshot, policy, scenario.now) if item.workload.id in affected else item
        for item in classified
    ]
    findings = [
        *map(policy.consents.applied_to, (*misfits, *budget_findings(scenario, classified, stranded))),
        *(finding for item in classified for finding in pod_findings(scenario, item)),
        *trouble_findings(scenario),
    ]
    plan.findings = sorted(dict.fromkeys(findings), key=lambda finding: (finding.verdict, finding.subject))
    fits = {identity: "no" if identity in stranded else answer.fit for identity, answer in outcome.answers.items()}
    moves = (move_of(scenario, item, fits.get(item.workload.id)) for item in classified)
    plan.moves = sorted(moves, key=lambda move: move.workload)
    return plan


def _stranded(movers: Sequence[Mover], misfits: Sequence[Finding], outcome: Outcome) -> dict[WorkloadId, int]:
    """The workloads that have no place, each with the number of its pods that would run all the same."""
    rules = defaultdict(set)
    for finding in misfits:
        if (finding.consent or "").startswith("unschedulable:"):
            rules[finding.subject].add(finding.code)
    stranded = {}
    for mover in movers:
        workload = mover.classified.workload
        if own := rules.get(str(workload.id)):
            only_packing = own == {outcome.answers[workload.id].code} and workload.id in outcome.unplaced
            stranded[workload.id] = workload.desired - (
                outcome.unplaced[workload.id] if only_packing else len(mover.new)
            )
    return stranded
