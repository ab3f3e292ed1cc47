"""Which dry runs a large cluster's plan may leave out."""

from types import SimpleNamespace

import pytest
from ansible_collections.bluegreen.nodepool.plugins.module_utils._kube import kinds
from ansible_collections.bluegreen.nodepool.plugins.module_utils._kube.client import ApiError
from ansible_collections.bluegreen.nodepool.plugins.module_utils._kube.objects import KubeObject
from ansible_collections.bluegreen.nodepool.plugins.module_utils._kube.snapshot import Snapshot
from ansible_collections.bluegreen.nodepool.plugins.module_utils._operations import alike
from lab.manifests import pod_template


def test_only_a_yes_is_shared():
    replies, asked = {"a1": "", "a2": "no", "b1": "no", "b2": "", "c1": None, "c2": "no"}, []

    found = alike.answers(list(replies), lambda item: asked.append(item) or replies[item], lambda item: item[0], yes="")

    assert found == replies | {"a2": ""}
    assert sorted(asked) == ["a1", "b1", "b2", "c1", "c2"]


def test_pods_differ_by_what_built_in_admission_judges():
    plain = alike.judged_part(pod_template("a"))

    assert alike.judged_part(pod_template("b", image="other", one_per_node=True)) == plain
    for options in (
        {"cpu": "9"},
        {"container": {"securityContext": {"privileged": True}}},
        {"pod_spec": {"serviceAccountName": "gone"}},
        {"volumes": [{"name": "host", "hostPath": {"path": "/"}}]},
    ):
        assert alike.judged_part(pod_template("a", **options)) != plain


@pytest.mark.parametrize(
    ("hooked", "policed", "expected"),
    [
        ("ingresses", "gateways", False),
        ("ingresses", 404, False),
        ("pods", 404, True),
        ("*/*", 404, True),
        ("ingresses", "pods", True),
        ("ingresses", 403, True),
    ],
)
def test_any_admission_that_sees_pods_or_cannot_be_read_counts(hooked, policed, expected):
    def items(path):
        if isinstance(policed, int):
            raise ApiError(path, policed, {})
        return [{"spec": {"matchConstraints": {"resourceRules": [{"resources": [policed]}]}}}]

    api = KubeObject({"metadata": {"name": "a"}, "spec": {"group": "admissionregistration.k8s.io", "version": "v1"}})
    hooks = KubeObject({"metadata": {"name": "a"}, "webhooks": [{"rules": [{"resources": [hooked]}]}]})
    snapshot = Snapshot.of({kinds.API_SERVICES: [api], kinds.MUTATING_WEBHOOKS: [hooks]})

    assert alike.has_own_admission(SimpleNamespace(items=items), snapshot) is expected
