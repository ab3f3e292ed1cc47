"""The plan's work grows no faster than the cluster. Calls are counted, since time would depend on the machine."""

import cProfile
import pstats
from functools import cache

import pytest
from ansible_collections.bluegreen.nodepool.plugins.module_utils._kube.snapshot import Snapshot
from ansible_collections.bluegreen.nodepool.plugins.module_utils._plan.model import Scenario
from ansible_collections.bluegreen.nodepool.plugins.module_utils._plan.planner import PLAN_KINDS, make_plan
from ansible_collections.bluegreen.nodepool.plugins.module_utils._workloads.policy import Policy
from lab.objects import merged
from plan_bench.cluster import KEPT, populate


class Store(dict):
    """Takes the place of the API server."""

    def create(self, manifest):
        kind, name = manifest["kind"], manifest["metadata"]["name"]
        self[kind, name] = merged(manifest, {"metadata": {"uid": f"{kind}-{name}"}})
        return self[kind, name]

    def patch(self, kind, name, patch, namespace=None, subresource=None):
        self[kind, name] = merged(self[kind, name], patch)


@cache
def objects_of(pods):
    populate(store := Store(), pods // 30, pods, furnished=True)
    return {
        kind: [
            raw for (name, _), raw in sorted(store.items()) if f"{name.lower()}s".replace("ys", "ies") == kind.plural
        ]
        for kind in PLAN_KINDS
    }


def profile(pods, has_room, can_grow):
    snapshot = Snapshot.of({kind: map(kind.view, found) for kind, found in objects_of(pods).items()})
    green = {
        node.name for node in snapshot.nodes if node.name.startswith("green") and (has_room or KEPT in node.labels)
    }
    leaving = frozenset(node.name for node in snapshot.nodes) - green
    with cProfile.Profile() as profiler:
        plan = make_plan(Scenario(snapshot, leaving, Policy(), 0, destination=frozenset(green), can_grow=can_grow))
    assert sum(move.pods for move in plan.moves) == pods
    assert has_room == all(move.fit == "fits" for move in plan.moves)
    return pstats.Stats(profiler)


@pytest.mark.slow
@pytest.mark.parametrize(("has_room", "can_grow"), [(True, False), (False, False), (False, True)])
def test_four_times_the_cluster_takes_four_times_the_calls(has_room, can_grow):
    profile(1500, has_room, can_grow)  # The first imports a library.
    small, large = (profile(pods, has_room, can_grow).total_calls for pods in (1500, 6000))

    assert large / small < 4.1
