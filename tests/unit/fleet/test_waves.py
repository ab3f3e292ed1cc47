import random

import pytest
from ansible_collections.bluegreen.nodepool.plugins.module_utils._errors import InputError
from ansible_collections.bluegreen.nodepool.plugins.module_utils._values import parse_share
from ansible_collections.bluegreen.nodepool.plugins.plugin_utils._tables import run_table
from ansible_collections.bluegreen.nodepool.plugins.plugin_utils._waves import (
    Member,
    Rules,
    State,
    schedule,
    why_not,
)


def fleet(names, **states):
    return [Member(name, states.get(name, State.PLANNED)) for name in names]


def play(members, rules, outcomes):
    """Return the clusters that start, wave by wave."""
    started = []
    for wave in schedule(members, rules):
        admitted = [member for member in wave if not why_not(member, members, rules)]
        for member in wave:
            member.state = outcomes.get(member.name, State.DONE) if member in admitted else State.HELD_BACK
        started += ["".join(member.name for member in admitted)] if admitted else []
    return started


@pytest.mark.parametrize(
    ("states", "rules", "outcomes", "started"),
    [
        ({}, Rules(size=2), {}, ["a", "bc", "de", "f"]),
        ({}, Rules(canaries=0, size="50%"), {}, ["abc", "def"]),
        ({"a": State.CURRENT, "c": State.DEFERRED}, Rules(), {}, ["b", "def"]),
        ({}, Rules(size=2, max_failures="100%"), {"a": State.FAILED}, ["a"]),
        ({}, Rules(size=2), {"a": State.BY_HAND}, ["a"]),
        ({}, Rules(size=2), {"a": State.PAUSED}, ["a"]),
        ({}, Rules(size=2), {"c": State.PAUSED}, ["a", "bc"]),
        ({}, Rules(size=2), {"b": State.FAILED}, ["a", "bc"]),
        ({}, Rules(size=2), {"b": State.RUNNING}, ["a", "bc"]),
        ({}, Rules(size=2, max_failures=1), {"b": State.FAILED, "d": State.FAILED}, ["a", "bc", "de"]),
        ({"f": State.BLOCKED}, Rules(), {}, []),
        ({"f": State.BLOCKED}, Rules(max_failures="20%"), {}, ["a", "bcde"]),
    ],
)
def test_who_starts(states, rules, outcomes, started):
    assert play(fleet("abcdef", **states), rules, outcomes) == started


def test_production_waits_for_staging_whose_window_is_closed():
    members = [Member("production", State.PLANNED, rank=2), Member("staging", State.DEFERRED, rank=1)]

    assert play(members, Rules(), {}) == []


def test_each_kind_of_work_has_its_own_canary():
    kinds = {"a": ["create"], "b": ["create"], "c": ["create", "replace"], "d": ["replace"]}

    def members():
        return [Member(name, State.PLANNED, kinds=own) for name, own in kinds.items()]

    assert play(members(), Rules(), {}) == ["a", "c", "bd"]
    assert play(members(), Rules(max_failures="100%"), {"c": State.FAILED}) == ["a", "c"]


@pytest.mark.parametrize(("state", "started"), [(State.PLANNED, ["b"]), (State.DEFERRED, [])])
def test_what_an_earlier_run_began_must_finish_first(state, started):
    members = [Member("a", State.PLANNED), Member("b", state, begun=True)]

    assert play(members, Rules(), {"b": State.PAUSED}) == started


@pytest.mark.parametrize("seed", range(50))
def test_waves_hold_each_cluster_once_and_never_mix_ranks(seed):
    dice = random.Random(seed)
    states = [State.PLANNED] * 3 + [State.CURRENT, State.BLOCKED]
    members = [Member(str(number), dice.choice(states), dice.randrange(3)) for number in range(dice.randrange(40))]
    rules = Rules(dice.randrange(3), dice.randrange(1, 6))

    waves = schedule(members, rules)

    planned = [member for member in members if member.state is State.PLANNED]
    assert [member for wave in waves for member in wave] == sorted(planned, key=lambda member: member.rank)
    assert all(len({member.rank for member in wave}) == 1 for wave in waves)
    assert all(len(wave) <= (rules.canaries if wave[0].canary else rules.size) for wave in waves)


@pytest.mark.parametrize("value", ["0", "-1", "101%", "two", "1.5", "²"])
def test_a_bad_share_is_refused(value):
    with pytest.raises(InputError, match="nodepool_wave_size is"):
        parse_share(value, "nodepool_wave_size", least=1)


def test_a_message_stays_text_in_the_table_and_on_the_page():
    table = run_table("Fleet", [Member("shop", State.FAILED, detail="\x1b[2J<script>alert(1)</script>")])

    assert "\x1b" not in "".join(table.lines())
    assert "<script>" not in table.page("now", {})
    assert "&lt;script&gt;" in table.page("now", {})
