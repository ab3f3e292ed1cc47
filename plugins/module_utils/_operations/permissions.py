"""Asks the API server, before the first write, whether the run may do all that it will need to."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from .._findings import Finding
from .._kube import kinds
from .._kube.client import ApiError, KubeClient
from .._kube.cluster import Cluster
from .._kube.snapshot import Snapshot, Workload
from .._plan.longhorn import COPIED, HOSTS
from .._plan.model import Plan
from .._plan.planner import PLAN_KINDS
from .._plan.render import BlockedError
from .._providers.base import Permission
from .._state.lock import NAME as LOCK_NAME
from .._values import Json, some
from .._workloads.classify import Method
from .._workloads.policy import Policy

_REVIEWS = "/apis/authorization.k8s.io/v1/selfsubject"
# A review of rules needs a namespace. In one with no bindings, it shows just what is granted everywhere.
_UNBOUND = "nodepool-no-such-namespace"


class Need(NamedTuple):
    group: str
    resource: str
    verb: str
    namespaces: tuple[str, ...] = ()
    """Where a grant is enough; empty if it must be cluster-wide."""
    name: str = ""


def _each(group: str, resource: str, verbs: Iterable[str], namespaces: Iterable[str] = ()) -> list[Need]:
    where = tuple(sorted(set(filter(None, namespaces))))
    return [Need(group, resource, verb, where) for verb in verbs]


def needs_of(plan: Plan | None, namespace: str, provider: Sequence[Permission] | None) -> Iterator[Need]:
    """`plan` is None if the cluster could not be read; `provider` is None for a drain that is no migration."""
    yield from (Need(kind.group, kind.plural, "list") for kind in PLAN_KINDS if plan is None and not kind.custom)
    yield from (Need(kind.group, kind.plural, "watch") for kind in kinds.WATCHED_KINDS)
    yield from _each("", "nodes", ("get", "patch"))
    yield from _each(
        "", "configmaps", ("list",) if provider is None else ("list", "create", "patch", "delete"), [namespace]
    )
    yield Need("coordination.k8s.io", "leases", "create", (namespace,))
    for verb in ("get", "update", "patch", "delete"):
        yield Need("coordination.k8s.io", "leases", verb, (namespace,), LOCK_NAME)
    for permission in provider or ():
        yield from _each(permission.group, permission.resource, permission.verbs, [permission.namespace])
    if plan is None:
        yield from (Need("", "pods/eviction", "create"), Need("", "pods", "patch"))
    else:
        yield from _needs_of_moves(plan)
        yield from _each(HOSTS.group, HOSTS.plural, ["patch"] * any(item.code == COPIED for item in plan.findings))


def _needs_of_moves(plan: Plan) -> Iterator[Need]:
    writes: dict[tuple[str, str, str], set[str]] = {}
    edited = [repin.workload for repin in plan.repins]
    for move in plan.moves:
        wanted = [("", "pods/eviction", "create")]
        wanted += [("", "pods", "patch")] * (move.method is Method.SURGE)
        wanted += [("", "pods", "delete")] * plan.consents.allow("override_budget", move.workload.key)
        edited += [move.workload] * (move.method is Method.RESTART)
        for write in wanted:
            writes.setdefault(write, set()).add(move.workload.namespace)
    for workload in edited:
        kind = kinds.EDITABLE[workload.kind]
        writes.setdefault((kind.group, kind.plural, "patch"), set()).add(workload.namespace)
    return (Need(*write, tuple(sorted(namespaces))) for write, namespaces in writes.items())


def needs_of_rules(policy: Policy, moving: Sequence[Workload]) -> Iterator[Need]:
    rules = [(workload.id.namespace, policy.rule_for(workload)) for workload in moving]
    if entered := [namespace for namespace, rule in rules if rule.execs]:
        # A WebSocket opens with a GET, and since Kubernetes 1.35 it needs both.
        yield from _each("", "pods/exec", ("get", "create"), entered)
    if annotated := [namespace for namespace, rule in rules if rule.app and rule.app.restart_annotation]:
        yield from _each("", "pods", ("patch",), annotated)


def _grants(rule: Json, need: Need) -> bool:
    fields = (("apiGroups", need.group), ("resources", need.resource), ("verbs", need.verb))
    named = not rule.get("resourceNames") or need.name in rule["resourceNames"]
    return named and all({"*", value} & set(rule.get(field) or ()) for field, value in fields)


def _not_in_rules(kube: KubeClient, needs: Iterable[Need], namespace: str) -> list[Need]:
    status = kube.ask(f"{_REVIEWS}rulesreviews", {"spec": {"namespace": namespace}})["status"]
    return [
        need
        for need in needs
        if (namespace != _UNBOUND and need.namespaces != (namespace,))
        or not any(_grants(rule, need) for rule in status.get("resourceRules") or ())
    ]


def _is_allowed(kube: KubeClient, need: Need) -> bool:
    resource, _sep, subresource = need.resource.partition("/")
    action = {
        "group": need.group,
        "resource": resource,
        "subresource": subresource,
        "verb": need.verb,
        "name": need.name,
    }

    def allowed_in(namespace: str) -> bool:
        review = {"spec": {"resourceAttributes": {**action, "namespace": namespace}}}
        return bool(kube.ask(f"{_REVIEWS}accessreviews", review)["status"]["allowed"])

    if len(need.namespaces) == 1:
        return allowed_in(need.namespaces[0])
    return allowed_in("") or (bool(need.namespaces) and all(map(allowed_in, need.namespaces)))


def _lacking(kube: KubeClient, needs: Iterable[Need], namespace: str) -> list[Need]:
    """RBAC's rules come in one request. They can only say yes, since a cloud's own authorizer adds to them."""
    left = _not_in_rules(kube, needs, _UNBOUND)
    if any(need.namespaces == (namespace,) for need in left):
        left = _not_in_rules(kube, left, namespace)
    if not left or _is_allowed(kube, Need("*", "*", "*")):
        return []
    with ThreadPoolExecutor(4) as executor:
        answers = list(executor.map(lambda need: _is_allowed(kube, need), left))
    return [need for need, allowed in zip(left, answers, strict=True) if not allowed]


def permission_findings(kube: KubeClient, needs: Iterable[Need], namespace: str) -> list[Finding]:
    try:
        lacking = _lacking(kube, dict.fromkeys(needs), namespace)
    except ApiError as error:
        cause = f"The API server would not say what this user may do ({error.status})."
        return [
            Finding("warning", "permissions_unknown", "Credentials", cause, "Compare them with docs/permissions.md.")
        ]
    verbs: dict[tuple[str, tuple[str, ...]], list[str]] = {}
    for need in lacking:
        verbs.setdefault((f"{need.resource}.{need.group}".rstrip("."), need.namespaces), []).append(need.verb)
    return [
        Finding(
            "blocked",
            "permission",
            resource,
            f"This user may not {', '.join(missing)} them{f' in {some(namespaces)}' if namespaces else ''}.",
            "Grant the roles of docs/permissions.md, or use other credentials.",
        )
        for (resource, namespaces), missing in verbs.items()
    ]


def load_for_plan(cluster: Cluster, namespace: str, provider: Sequence[Permission] | None) -> Snapshot:
    """If a list is forbidden, fails with everything that is lacking rather than with that one."""
    try:
        return cluster.load(PLAN_KINDS)
    except ApiError as error:
        if error.status != 403:
            raise
        plan = Plan(permission_findings(cluster.kube, needs_of(None, namespace, provider), namespace))
        if not plan.blockers:
            raise
        raise BlockedError("This user may not read enough to make a plan. Nothing was changed.", plan) from None
