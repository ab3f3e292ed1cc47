"""Where places in flight are few, they go to the workloads that will take longest."""

import pytest
from ansible_collections.bluegreen.nodepool.plugins.module_utils._drain.decide import decide
from ansible_collections.bluegreen.nodepool.plugins.module_utils._drain.memory import Memory
from ansible_collections.bluegreen.nodepool.plugins.module_utils._findings import Consents
from ansible_collections.bluegreen.nodepool.plugins.module_utils._kube import kinds
from ansible_collections.bluegreen.nodepool.plugins.module_utils._kube.snapshot import Snapshot
from ansible_collections.bluegreen.nodepool.plugins.module_utils._workloads.policy import Policy
from hand_made_plans import app, node, objects_of


@pytest.mark.parametrize(("seconds", "first"), [(60, "one-round"), (5, "four-rounds"), (None, "four-rounds")])
def test_a_slow_start_outweighs_many_quick_rounds(seconds, first):
    objects = objects_of([app("four-rounds", 4, 2), app("one-round", 1, seconds)])
    snapshot, memory = Snapshot.of(objects | {kinds.NODES: [node("blue-1")]}), Memory()
    memory.observe(snapshot, {"blue-1"}, 2000)

    decision = decide(snapshot, {"blue-1"}, Policy(Consents.parse(()), max_in_flight=1), memory, 2000)

    assert [move.status.id.name for move in decision.moves] == [first]
