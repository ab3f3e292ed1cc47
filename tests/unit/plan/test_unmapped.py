"""The provider's list of machines against a leaving pool's Nodes."""

import pytest
from ansible_collections.bluegreen.nodepool.plugins.module_utils._kube.objects import Node
from ansible_collections.bluegreen.nodepool.plugins.module_utils._operations.unmapped import unmapped
from ansible_collections.bluegreen.nodepool.plugins.module_utils._providers.base import ListedMachine, Pool

OWN = ListedMachine("vm-a", "blue", "a")


def node(name, ready="True", taint=None):
    spec = {"taints": [{"key": taint, "effect": "NoSchedule"}] if taint else []}
    return Node(
        {"metadata": {"name": name}, "spec": spec, "status": {"conditions": [{"type": "Ready", "status": ready}]}}
    )


@pytest.mark.parametrize(
    ("other_node", "other_machine", "whole", "words"),
    [
        (None, ListedMachine("vm-b", "green", "b"), True, None),
        (None, ListedMachine("vm-b", None), False, "vm-b map to no pool"),
        (node("b"), None, False, "b are Ready, but map to none"),
        (node("b"), ListedMachine("vm-b", "green", "b"), True, "b are Ready, but map to none"),
        (node("b", ready="Unknown"), None, True, None),
        (node("b", taint="ToBeDeletedByClusterAutoscaler"), None, True, None),
        (None, ListedMachine("vm-b", "blue", "b"), True, "would not be drained"),
        (None, ListedMachine("vm-b", "blue", "b"), False, None),
    ],
)
def test_what_stops_a_removal(other_node, other_machine, whole, words):
    pool = Pool("blue", 1, nodes=tuple(filter(None, (node("a"), other_node))))

    found = unmapped(pool, list(filter(None, (OWN, other_machine))), whole=whole)

    assert [words in finding.cause and not finding.consent for finding in found] == ([True] if words else [])


def test_a_provider_without_a_list_is_not_judged():
    assert not list(unmapped(Pool("blue", 1, nodes=(node("a"),)), None))
