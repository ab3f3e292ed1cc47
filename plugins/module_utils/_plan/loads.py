"""What each node holds, before and after."""

from __future__ import annotations

from collections.abc import Iterable

from .._kube.objects import Node
from .._kube.quantities import ONE, amounts
from .._workloads.classify import stays
from .demand import Demand, as_it_is
from .model import NodeLoad, Scenario, Share
from .scheduler import Nodes


def _load(node: Node, pods: Iterable[tuple[Demand, bool]], scenario: Scenario) -> NodeLoad:
    capacity = amounts(node.status.get("allocatable"))
    return NodeLoad(
        node.name,
        "leaving" if node.name in scenario.leaving else "destination" if node.name in scenario.destination else "other",
        capacity.get("cpu", 0),
        capacity.get("memory", 0) // ONE,
        [
            Share(pod.workload, pod.requests.get("cpu", 0), pod.requests.get("memory", 0) // ONE, moves)
            for pod, moves in pods
        ],
    )


def loads_before(scenario: Scenario) -> list[NodeLoad]:
    snapshot = scenario.snapshot
    return [
        _load(
            node,
            (
                (as_it_is(pod, snapshot), node.name in scenario.leaving and not stays(pod, snapshot, scenario.policy))
                for pod in snapshot.pods_on(node.name)
            ),
            scenario,
        )
        for node in snapshot.nodes
    ]


def loads_after(scenario: Scenario, nodes: Nodes, moved: set[Demand]) -> list[NodeLoad]:
    return [_load(slot.node, ((pod, pod in moved) for pod in slot.pods), scenario) for slot in nodes.open]
