"""All that can be known before the first write: the plan, the permissions, and the provider's review."""

from __future__ import annotations

import time
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace

from .._drain.commands import refuse_missing_programs
from .._findings import Finding
from .._kube.objects import Node
from .._plan.account import ACCOUNT_KINDS
from .._plan.apps import app_findings
from .._plan.in_place import in_place_findings, relabelled
from .._plan.model import Plan, Removal, Scenario
from .._plan.planner import PLAN_KINDS
from .._plan.unused import unused_findings
from .._providers.base import Intent, Permission
from .._session import Session
from .._values import release
from .._workloads.app_status import resource_kinds
from .._workloads.policy import Policy
from .exclusive import refuse_missing_namespace
from .permissions import load_for_plan, needs_of, needs_of_rules, permission_findings
from .rehearse import creation_findings, rehearsed_plan
from .unmapped import unmapped_ahead


def preflight(
    session: Session, make: Callable[[], Plan], writes: Sequence[Permission] | None = None, ask_permissions: bool = True
) -> Plan:
    """The plan that `make` gives, and what every job checks. `writes` are the provider's; None with no record."""
    namespace = session.settings.namespace
    snapshot = load_for_plan(session.cluster, namespace, writes)
    refuse_missing_namespace(session)
    plan = make()
    moving = [snapshot.workloads[move.workload] for move in plan.moves if move.workload in snapshot.workloads]
    refuse_missing_programs(session.policy, moving)
    statuses = session.cluster.load(resource_kinds(snapshot, session.policy))
    plan.findings += app_findings(statuses, session.policy, moving)
    if ask_permissions:
        needs = [*needs_of(plan, namespace, writes), *needs_of_rules(session.policy, moving)]
        plan.findings += permission_findings(session.kube, needs, namespace)
        plan.findings += creation_findings(session, plan, snapshot)
    plan.findings += unused_findings(snapshot, session.policy, session.settings.health_ignore)
    return plan


def plan_drain(
    session: Session, names: Collection[str], policy: Policy, removal: Removal | None = None, can_grow: bool = False
) -> Plan:
    """For emptying these nodes onto the others."""
    snapshot = session.cluster.load(PLAN_KINDS)
    can_grow = can_grow or any(node.name in names and session.managed.manages(node) for node in snapshot.nodes)
    plan = rehearsed_plan(
        session, Scenario(snapshot, frozenset(names), policy, time.time(), can_grow=can_grow, removal=removal)
    )
    plan.findings[:0] = cordon_findings(session, names, must_return=policy.nodes_return)
    return plan


def cordon_findings(session: Session, names: Collection[str], must_return: bool = False) -> list[Finding]:
    findings = session.managed.findings(names, session.cluster.snapshot().nodes, must_return)
    return list(map(session.consents.applied_to, findings))


def review(session: Session, intent: Intent) -> list[Finding]:
    """The provider's objections, and the harm that a change in place would do."""
    findings = list(map(session.consents.applied_to, (*session.provider.review(intent), *_downgrade(intent))))
    findings += unmapped_ahead(session.provider, intent)
    wanted = intent.wanted
    if not intent.managed:  # No provider has vouched that these nodes can be closed and reopened.
        names = [node.name for pool in (intent.leaving, wanted) if pool for node in pool.nodes]
        findings += cordon_findings(session, names, must_return=True)
    current = intent.pools.get(wanted.name) if wanted and intent.managed else None
    if not (wanted and current and current.nodes and session.provider.changes(current, wanted)):
        return findings
    models = [
        session.provider.predict_nodes(replace(pool, size=max(1, pool.size)), current) for pool in (current, wanted)
    ]
    new = relabelled(current.nodes, *(_template(nodes[0]) for nodes in models))
    if new:
        findings += in_place_findings(session.cluster.load(ACCOUNT_KINDS), current.nodes, new, session.policy)
    return findings


def _downgrade(intent: Intent) -> Iterator[Finding]:
    """One auto-upgrade makes a version in the inventory an older one."""
    wanted = intent.wanted
    base = intent.leaving or (wanted and intent.pools.get(wanted.name))
    if not (wanted and base) or wanted.version == base.version:
        return
    # A cloud may know the pool's version by an alias, or not at all.
    known = (base.version or "", *(node.kubelet_version for node in base.nodes))
    asked, present = release(wanted.version), next(filter(release, known), "")
    if asked and not present:
        cause = f"Pool {base.name} shows no version, so the plan cannot tell whether {wanted.version} is a lower one."
        yield Finding("warning", "not_checked", f"Pool {wanted.name}", cause, "Compare the two yourself.")
    elif asked and asked < release(present)[: len(asked)]:
        cause = f"Its version, {wanted.version}, is lower than the {present} of pool {base.name}."
        remedy = "Raise the version, or leave it out to keep the pool's."
        yield Finding("blocked", "downgrade", f"Pool {wanted.name}", cause, remedy, "downgrade")


def _template(node: Node) -> Node:
    """Without what differs between the nodes of one pool."""
    labels = {key: value for key, value in node.labels.items() if not key.endswith(("/hostname", "/zone"))}
    return Node({**node.raw, "metadata": {"name": node.name, "labels": labels}})
