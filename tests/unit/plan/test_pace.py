"""The arithmetic of a surge."""

import random
from collections import Counter

import pytest
from ansible_collections.bluegreen.nodepool.plugins.module_utils._kube.objects import ZONE_LABEL, Node
from ansible_collections.bluegreen.nodepool.plugins.module_utils._plan.pace import Pace, choose_leaving


def node(name, zone="a"):
    status = {"conditions": [{"type": "Ready", "status": "True"}]}
    return Node({"metadata": {"name": name, "uid": name, "labels": {ZONE_LABEL: zone}}, "spec": {}, "status": status})


def names(nodes):
    return [item.name for item in nodes]


@pytest.mark.parametrize("seed", range(200))
def test_there_and_back_the_peak_holds_and_no_room_is_lost(seed):
    dice = random.Random(seed)
    start = dice.choice([0, 0, 3])
    pace = Pace(dice.randint(1, 5), dice.randint(2, 40), start, start + dice.randint(6, 40))
    blue, green, added = pace.blue, start, pace.green_to - start

    def check():
        assert blue + green <= pace.peak
        assert blue * added + (green - start) * pace.blue >= pace.blue * added

    for _step in range(dice.randint(1, 40)):
        green = min(green + pace.surge, pace.green_to)
        check()
        assert (pace.blue_beside(green) == 0) == (green == pace.green_to)
        if green == pace.green_to:
            break
        blue = pace.blue_beside(green)
        check()
    while blue < pace.blue:
        green = min(green, pace.green_beside(blue))
        check()
        assert green > start
        blue = min(blue + pace.surge, pace.blue)
        check()


@pytest.mark.parametrize("seed", range(50))
def test_green_never_gets_more_than_its_share_of_the_load(seed):
    dice = random.Random(seed)
    left = [node(f"n{index}") for index in range(20)]
    loads, moved = {item.name: dice.choice([0, 1, 2, 9]) for item in left}, 0
    for gone in range(2, 20, 2):
        leaving = choose_leaving(left, 2, [], loads)
        left = [item for item in left if item not in leaving]
        moved += sum(loads[item.name] for item in leaving)
        assert moved <= sum(loads.values()) * gone / 20 + 1e-6


def test_the_first_step_takes_a_busy_node_where_it_can():
    nodes = [node("idle"), node("usual"), node("full")]
    assert names(choose_leaving(nodes, 1, [], {"idle": 0, "usual": 3, "full": 6})) == ["usual"]


def test_a_node_goes_where_one_has_come():
    blue = [node(f"{zone}{index}", zone) for zone in "abc" for index in range(3)]
    loads, green = dict.fromkeys(names(blue), 1), []
    for zone in "cabbca":
        green.append(node(f"green{len(green)}", zone))
        blue.remove(*choose_leaving(blue, 1, green, loads))
        assert Counter(item.zone for item in blue + green) == dict.fromkeys("abc", 3)


def test_a_begun_drain_keeps_its_node_and_late_ones_wait():
    nodes, loads = [node(name) for name in "xyz"], {"x": 1, "y": 1, "z": 9}
    assert names(choose_leaving(nodes, 2, [], loads, begun=["z"], late=["x"])) == ["z", "y"]
