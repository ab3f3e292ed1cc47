import pytest
from ansible_collections.bluegreen.nodepool.plugins.module_utils._workloads.foreign_policies import ForeignPolicies


@pytest.mark.parametrize(
    ("spec", "selects"),
    [
        ({"selector": {"matchLabels": {"app": "web"}}}, True),
        ({"selector": {"matchLabels": {"app": "db"}}}, False),
        ({"selector": {"matchLabels": {"tier": "front"}}}, False),
        ({"workloadSelector": {"labels": {"app": "web"}}}, True),
        ({"ingress": [{"fromEndpoints": [{"matchLabels": {"k8s:app": "web", "k8s:io.cilium.namespace": "a"}}]}]}, True),
        ({"podSelector": {"matchExpressions": [{"key": "app", "operator": "NotIn", "values": ["web"]}]}}, True),
        ({"endpointSelector": {}}, False),
        ({"selector": "app == 'web' && tier == 'front'"}, True),
        ({"selector": "app == 'db'"}, False),
        ({"ingress": [{"source": {"notSelector": "has(app)"}}]}, True),
        ({"selector": "all()"}, False),
    ],
)
def test_whether_a_policy_would_miss_the_label(spec, selects):
    policies = ForeignPolicies.of([{"spec": spec}])

    assert policies.tells_apart({"app": "web", "tier": "front"}, {"tier": "front"}) is selects
