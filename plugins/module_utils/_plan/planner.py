"""Snapshot in, plan out."""

from __future__ import annotations

from dataclasses import replace

from .._drain.classify import Method, classify, classify_all
from .._kube import kinds
from .board import Nodes
from .budgets import budget_findings
from .fit import simulate
from .loads import loads_before
from .model import Plan, Scenario
from .movers import mover_of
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
    surging = {item.workload.id for item in classified if item.method is Method.SURGE}
    no_surge = {**policy.no_surge, **{identity: why for identity, why in crowded.items() if identity in surging}}
    policy = replace(policy, no_surge=no_surge)
    classified = [
        classify(item.workload, item.leaving, snapshot, policy, scenario.now) if item.workload.id in no_surge else item
        for item in classified
    ]

    refusable = [
        *pins.findings(set(crowded)),
        *placement_findings(scenario, nodes, movers, outcome),
        *quotas.findings(movers, snapshot),
        *budget_findings(scenario, classified),
    ]
    homeless = {item.subject for item in refusable if (item.consent or "").startswith("unschedulable:")}
    findings = [
        *map(policy.consents.applied_to, refusable),
        *(finding for item in classified for finding in pod_findings(scenario, item)),
        *trouble_findings(scenario),
    ]
    fits = {identity: "no" if str(identity) in homeless else answer.fit for identity, answer in outcome.answers.items()}
    return Plan(
        findings=sorted(dict.fromkeys(findings), key=lambda finding: (finding.verdict, finding.subject)),
        no_surge=no_surge,
        moves=sorted(
            (move_of(scenario, item, fits.get(item.workload.id)) for item in classified), key=lambda move: move.workload
        ),
        repins=pins.repins,
        before=loads_before(scenario),
        after=outcome.after,
        consents=policy.consents,
    )
