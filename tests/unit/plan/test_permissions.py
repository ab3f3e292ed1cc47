"""The shipped roles, and reviews where RBAC is not the only authorizer."""

import yaml
from ansible_collections.bluegreen.nodepool.plugins.module_utils._kube.client import ApiError
from ansible_collections.bluegreen.nodepool.plugins.module_utils._kube.snapshot import WorkloadId
from ansible_collections.bluegreen.nodepool.plugins.module_utils._operations.permissions import (
    needs_of,
    permission_findings,
)
from ansible_collections.bluegreen.nodepool.plugins.module_utils._plan.longhorn import LONGHORN_KINDS
from ansible_collections.bluegreen.nodepool.plugins.module_utils._plan.model import Move, Plan
from ansible_collections.bluegreen.nodepool.plugins.module_utils._plan.planner import PLAN_KINDS
from ansible_collections.bluegreen.nodepool.plugins.module_utils._workloads.classify import Method
from ansible_collections.bluegreen.nodepool.plugins.module_utils._workloads.foreign_policies import RESOURCES
from ansible_collections.bluegreen.nodepool.plugins.module_utils._workloads.profiles import BUILT_IN
from lab.runs import ROOT


class CloudAuthorizer:
    """It allows things that no RBAC rule shows."""

    def __init__(self, allows):
        self._allows = allows
        self.requests = 0

    def ask(self, path, body):
        self.requests += 1
        attributes = body["spec"].get("resourceAttributes")
        return {"status": {"allowed": self._allows(attributes)} if attributes else {"resourceRules": []}}


def findings_for(kube, *namespaces):
    moves = [Move(WorkloadId("Deployment", name, "web"), 1, Method.SURGE, "", "", "fits") for name in namespaces]
    return permission_findings(kube, needs_of(Plan(moves=moves), "kube-system", []), "kube-system")


def test_the_shipped_roles_grant_what_a_migration_needs_and_no_more():
    roles = [
        role
        for role in yaml.safe_load_all((ROOT / "rbac/nodepool.yml").read_text())
        if role["metadata"]["name"] == "bluegreen-nodepool"
    ]
    granted = {
        (group, resource, verb)
        for role in roles
        for rule in role["rules"]
        for group in rule["apiGroups"]
        for resource in rule["resources"]
        for verb in rule["verbs"]
    }

    # A run goes on without these, and says what it then cannot tell.
    helpful = {("", "events", "list"), *((group, name, "list") for group, names in RESOURCES.items() for name in names)}
    helpful |= {("storage.k8s.io", "storageclasses", "list"), ("", "events", "create")}
    # Only a cluster that has these needs them.
    helpful |= {(kind.group, kind.plural, "list") for kind in PLAN_KINDS if kind.custom}
    helpful |= {("longhorn.io", "nodes", "patch"), *((kind.group, kind.plural, "watch") for kind in LONGHORN_KINDS)}
    statuses = [profile.resource.partition(".") for profile in BUILT_IN if profile.resource]
    helpful |= {(group, plural, verb) for plural, _, group in statuses for verb in ("list", "watch")}
    helpful |= {("argoproj.io", "rollouts", "watch")}
    assert granted == {need[:3] for need in needs_of(None, "kube-system", [])} | helpful


def test_a_clouds_administrator_costs_three_requests():
    kube = CloudAuthorizer(lambda _: True)

    assert (findings_for(kube, "shop"), kube.requests) == ([], 3)


def test_pods_need_granting_only_in_the_namespaces_that_move():
    kube = CloudAuthorizer(
        lambda asked: asked["verb"] != "*" and (asked["subresource"] != "eviction" or asked["namespace"] in ("a", "b"))
    )

    assert findings_for(kube, "a", "b") == []
    assert [finding.subject for finding in findings_for(kube, "a", "c")] == ["pods/eviction"]


def test_a_refused_review_does_not_block():
    def refuse(_):
        raise ApiError("a review", 403, {})

    assert [(item.verdict, item.code) for item in findings_for(CloudAuthorizer(refuse))] == [
        ("warning", "permissions_unknown")
    ]
