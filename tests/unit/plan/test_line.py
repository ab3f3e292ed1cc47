"""Setting full nodes aside never hides a node that has room."""

import random

import pytest
from ansible_collections.bluegreen.nodepool.plugins.module_utils._plan.demand import Demand
from ansible_collections.bluegreen.nodepool.plugins.module_utils._plan.line import Line
from ansible_collections.bluegreen.nodepool.plugins.module_utils._plan.node_rules import Refusal
from ansible_collections.bluegreen.nodepool.plugins.module_utils._plan.slots import Slot
from hand_made_plans import node
from lab.objects import HOSTNAME, ZONE


@pytest.mark.parametrize("seed", range(12))
def test_it_finds_a_node_whenever_there_is_one(seed):
    rng, is_small = random.Random(seed), seed % 2
    nodes = [node(f"green-{index}", **{ZONE: rng.choice("aab")}) for index in range(12 if is_small else 60)]
    slots, placed = [Slot(item, True, False, {}) for item in nodes], []
    line = Line(slots)
    for _ in range(len(slots) * 8):
        requests = {"cpu": f"{rng.randint(1, 25)}00m", "memory": f"{rng.randint(1, 40)}Gi"}
        demand = Demand("", "", {}, {"containers": [{"resources": {"requests": requests}}]})
        shunned = {ZONE: rng.choice("abc"), HOSTNAME: rng.choice(nodes).name}

        def objection(demand, slot, shunned=shunned):
            return next((Refusal("", "", key) for key in shunned if slot.node.labels[key] == shunned[key]), None)

        fitting = [slot for slot in slots if not (slot.lacks(demand) or objection(demand, slot))]
        found = line.first(demand, objection)

        assert found in (fitting or [None])
        if found:
            assert not is_small or found.load == min(slot.load for slot in fitting)
            found.add(demand)
            placed.append((found, demand))
        if placed and not is_small and rng.random() < 0.2:
            Slot.remove(*placed.pop(rng.randrange(len(placed))))
