from types import SimpleNamespace

import pytest
from ansible_collections.bluegreen.nodepool.plugins.module_utils._errors import InputError
from ansible_collections.bluegreen.nodepool.plugins.module_utils._kube.objects import Node
from ansible_collections.bluegreen.nodepool.plugins.module_utils._providers.base import PoolRequest
from ansible_collections.bluegreen.nodepool.plugins.module_utils._providers.external.labels import pool_label
from ansible_collections.bluegreen.nodepool.plugins.module_utils._providers.external.provider import ExternalProvider

AKS, EKS, EKSCTL = "kubernetes.azure.com/agentpool", "eks.amazonaws.com/nodegroup", "alpha.eksctl.io/nodegroup-name"


def nodes(*labels, version="v1.33.2+k3s1", **spec):
    status = {"nodeInfo": {"kubeletVersion": version}}
    return [
        Node({"metadata": {"name": f"n{index}", "labels": own}, "spec": spec, "status": status})
        for index, own in enumerate(labels)
    ]


def provider(label=None):
    return ExternalProvider(SimpleNamespace(connect=lambda connection: None, settings={"label": label}))


@pytest.mark.parametrize(
    ("labels", "given", "expected"),
    [
        ([{AKS: "a", "agentpool": "a"}, {}], None, AKS),
        ([{EKS: "a", EKSCTL: "a"}, {EKSCTL: "b"}], None, EKSCTL),
        ([{AKS: "", "karpenter.sh/nodepool": "a"}], None, "karpenter.sh/nodepool"),
        ([{AKS: "a", "nodepool": "b", "team": "c"}], " team\n", "team"),
    ],
)
def test_the_label_is_found(labels, given, expected):
    assert pool_label(nodes(*labels), given) == expected


@pytest.mark.parametrize(
    ("labels", "given", "message"),
    [
        ([{AKS: "a", "nodepool": "b"}], None, rf"they disagree: {AKS} \(a\); nodepool \(b\). Set label"),
        ([{EKS: "a"}, {"karpenter.sh/nodepool": "a"}], None, "they disagree"),
        ([{"team": "a"}], None, "No node has a well-known pool label"),
        ([{"pool": "a"}], "pol", "Did you mean pool?"),
        ([{"pool": "a"}], "pool=a", "one key, without a value"),
    ],
)
def test_no_label_is_guessed(labels, given, message):
    with pytest.raises(InputError, match=message):
        pool_label(nodes(*labels), given)


def test_a_detected_label_keeps_its_meaning_while_nodes_come():
    external = provider()
    external.pools(nodes({AKS: "a"}))

    assert list(external.pools(nodes({AKS: "a"}, {"karpenter.sh/nodepool": "b"}))) == ["a"]


def test_a_group_with_a_member_of_etcd_is_no_pool():
    external = provider("pool")

    pools = external.pools(nodes({"pool": "a"}, {"pool": "a", "node-role.kubernetes.io/etcd": "true"}, {"pool": "b"}))

    assert list(pools) == ["b"] and "n1 run the control plane or etcd" in external.why_not_a_pool("a")


def test_a_request_may_only_describe_what_exists():
    external = provider("pool")
    pool = external.pools(nodes({"pool": "a"}))["a"]

    for version in ("1.33", "v1.33.2", "1.33.2+k3s1"):
        assert external.design(PoolRequest("a", 1, version=version), pool) == pool
    for asked in ({"size": 0}, {"version": "1.3"}, {"version": "latest"}, {"machine_type": "x"}, {"spec": {"a": 1}}):
        with pytest.raises(InputError, match="writes no pool"):
            external.design(PoolRequest("a", **asked), pool)


def test_a_node_that_is_still_starting_is_planned_with_its_own_lasting_taints():
    external, lasting = provider("pool"), {"key": "gpu", "effect": "NoSchedule"}
    taints = [lasting, {"key": "node.cilium.io/agent-not-ready"}, {"key": "node.kubernetes.io/not-ready"}]
    pool = external.pools(nodes({"pool": "a"}, taints=taints))["a"]

    (node,) = external.predict_nodes(pool, None)

    assert (node.name, node.ready, node.taints) == ("n0", True, [lasting])
