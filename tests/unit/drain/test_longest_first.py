"""Where places in flight are few, they go to the workloads that will take longest."""

import pytest
from ansible_collections.bluegreen.nodepool.plugins.module_utils._drain.decide import decide, decide_canaries
from ansible_collections.bluegreen.nodepool.plugins.module_utils._drain.memory import Memory
from ansible_collections.bluegreen.nodepool.plugins.module_utils._findings import Consents
from ansible_collections.bluegreen.nodepool.plugins.module_utils._kube import kinds
from ansible_collections.bluegreen.nodepool.plugins.module_utils._kube.snapshot import Snapshot
from ansible_collections.bluegreen.nodepool.plugins.module_utils._workloads.policy import Policy
from hand_made_plans import app, node, objects_of


def first_moves(decide_next, *apps):
    snapshot, memory = Snapshot.of(objects_of(apps) | {kinds.NODES: [node("blue-1")]}), Memory()
    memory.observe(snapshot, {"blue-1"}, 2000)
    decision = decide_next(snapshot, {"blue-1"}, Policy(Consents.parse(()), max_in_flight=1), memory, 2000)
    return [move.status.id.name for move in decision.moves]


@pytest.mark.parametrize(("seconds", "first"), [(60, "one-round"), (5, "four-rounds"), (None, "four-rounds")])
def test_a_slow_start_outweighs_many_quick_rounds(seconds, first):
    assert first_moves(decide, app("four-rounds", 4, 2), app("one-round", 1, seconds)) == [first]


def test_a_canary_is_the_quickest_to_start_since_all_else_waits_for_it():
    assert first_moves(decide_canaries, app("quick", 1, 2), app("slow", 4, 60)) == ["quick"]
