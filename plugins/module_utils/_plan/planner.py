"""Snapshot in, plan out."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from .._findings import Finding
from .._kube import kinds
from .._kube.snapshot import WorkloadId
from .._workloads.classify import Method, classify, classify_all, skipped_pods
from .account import account
from .budgets import budget_findings
from .dependents import Dependents
from .estimate import estimate
from .fit import Outcome, simulate
from .loads import loads_before
from .model import Plan, Removal, Scenario
from .movers import Mover, mover_of
from .neighbours import neighbour_findings
from .pins import Pins
from .placement import other_nodes, placement_findings
from .pods import move_of, pod_findings
from .quota import Quotas
from .scheduler import Nodes
from .slots import make_slots
from .storage import STORAGE_KINDS, storage_findings
from .trouble import trouble_findings

PLAN_KINDS = (
    *kinds.DRAIN_KINDS,
    *(kinds.NAMESPACES, kinds.QUOTAS, kinds.LIMIT_RANGES, kinds.CSI_NODES, kinds.CRON_JOBS),
    *STORAGE_KINDS,
)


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
        foreign=policy.foreign,
        machines_end=scenario.removal is not None,
        destination=scenario.destination,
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
        *map(policy.consents.applied_to, neighbour_findings(snapshot, classified)),
        *other_nodes(scenario, movers),
    ]
    findings = _with_account(findings, _left(scenario, movers, plan))
    plan.findings = sorted(dict.fromkeys(findings), key=lambda finding: (finding.verdict, finding.subject))
    fits = {identity: "no" if identity in stranded else answer.fit for identity, answer in outcome.answers.items()}
    moves = (move_of(scenario, item, fits.get(item.workload.id)) for item in classified)
    plan.moves = sorted(moves, key=lambda move: move.workload)
    plan.estimate = estimate(scenario, policy, classified)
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


def _left(scenario: Scenario, movers: Sequence[Mover], plan: Plan) -> Iterator[Finding]:
    """What the drain leaves on the nodes, or depends on them."""
    snapshot, policy = scenario.snapshot, scenario.policy
    known = {node.name: node for node in (*snapshot.nodes, *scenario.arriving)}
    expected = tuple(known[name] for name in sorted(scenario.destination))
    if removal := scenario.removal:
        mended = {str(repin.workload) for repin in plan.repins}
        placed = {mover.classified.workload.id for mover in movers}
        found = account(snapshot, replace(removal, expected=(*expected, *removal.expected)), policy, placed)
        yield from (finding for finding in found if finding.code != "left_behind" or finding.subject not in mended)
        return
    leaving = tuple(node for node in snapshot.nodes if node.name in scenario.leaving)
    emptied = Removal(leaving, expected)
    yield from map(policy.consents.applied_to, Dependents(snapshot, emptied, policy).balancers())
    yield from storage_findings(snapshot, emptied, policy.consents, machines_end=False, before_drain=True)
    for pod in skipped_pods(snapshot, scenario.leaving):
        cause, remedy = "Its pods ask not to be drained, and stay.", "Move them yourself before their nodes go down."
        yield Finding("warning", "skipped_pod", str(snapshot.owner_of(pod)[0]), cause, remedy)


def _with_account(findings: list[Finding], left: Iterator[Finding]) -> list[Finding]:
    """An idle workload's pin is one finding, with the account's verdict and the patch that mends it."""
    pins = {finding.subject: finding for finding in findings if finding.code == "pinned_idle"}
    accounted, replaced = [], set()
    for finding in left:
        if finding.code == "left_behind" and (pin := pins.get(finding.subject)):
            replaced.add(pin)
            if finding.verdict == "blocked":
                finding = replace(finding, remedy=pin.remedy, command=pin.command)
        accounted.append(finding)
    return [*(finding for finding in findings if finding not in replaced), *accounted]
