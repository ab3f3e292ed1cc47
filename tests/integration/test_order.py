"""The operator's order of moves, the window for gaps, and where the pods go."""

import time
from datetime import UTC, datetime

import pytest
from chaos import state
from chaos.trial import QUICK
from lab.manifests import deployment, preferring, service, statefulset
from lab.standins import stand_in

TAINT = "nodepool-draining"


def window(opens_in, lasts=3600):
    times = (datetime.fromtimestamp(time.time() + seconds, UTC) for seconds in (opens_in, opens_in + lasts))
    return "{:%H:%M}-{:%H:%M}".format(*times)


def tainted(lab):
    return {node["metadata"]["name"] for node in lab.api.list("nodes") if TAINT in str(node["spec"])}


def migrate(lab, ovh, **variables):
    named = {f"nodepool_{name}": value for name, value in variables.items()}
    return lab.start_playbook("migrate-pool.yml", ovh.migration() | QUICK | named)


def outcome(run):
    return next(result["outcome"] for result in reversed(run.succeeded().results) if "outcome" in result)


@pytest.mark.slow
def test_first_then_the_others_then_gaps_in_their_window_then_last_and_all_to_green(lab, ovh):
    blue = set(ovh.seed_pool("small", 2, autoscaling=(1, 3)))
    lab.apply(deployment("pilot", 2), deployment("web", 4, pod_spec=preferring("third")))
    lab.apply(statefulset("db", 2), statefulset("wiki"), service("wiki"))
    third = set(ovh.seed_pool("third", 2, "b3-64"))
    order = {"first": "default/pil*", "last": ["default/db", "shop/*"], "only_green": True, "allow": ["downtime"]}

    run = migrate(lab, ovh, **order, stop_after="canary")

    assert outcome(run) == "paused"
    assert "First: default/pilot" in run.text
    assert "Order entry shop/*" in run.text
    green = set(ovh.pools()["large"].nodes)
    assert lab.nodes_of("pilot") <= green
    assert [lab.referee[app].starts for app in ("web", "db", "wiki")] == [0, 0, 0]
    assert (lab.cordoned(), tainted(lab), ovh.pools()["small"].autoscaling) == (set(), set(), True)
    assert migrate(lab, ovh, **order, stop_after="canary").succeeded().changed == 0

    run = migrate(lab, ovh, **order, gap_window=window(7200))

    assert outcome(run) == "paused"
    assert "the gaps of default/wiki wait for nodepool_gap_window, which opens at" in run.text
    assert lab.nodes_of("web") <= green
    assert lab.nodes_of("db") | lab.nodes_of("wiki") <= blue
    assert not third & (tainted(lab) | lab.cordoned())
    assert lab.referee.dark() == []

    assert outcome(migrate(lab, ovh, **order, gap_window=window(-600))) == "finished"

    assert max(lab.referee["wiki"].moments) < min(lab.referee["db"].moments)
    assert lab.nodes_of("db") | lab.nodes_of("wiki") <= green
    assert (lab.referee.dark(), lab.referee.killed, state.leftovers(lab)) == (["wiki"], [], [])
    assert sum(state.records(lab)[0]["moved"].values()) == 9


@pytest.mark.slow
def test_a_gap_waits_for_a_window_that_opens_within_the_timeout(lab, ovh):
    ovh.seed_pool("small", 1)
    lab.apply(statefulset("wiki"), service("wiki"))
    assert outcome(migrate(lab, ovh, allow=["downtime"], stop_after="provision")) == "paused"
    opens = (time.time() // 60 + 2) * 60

    assert outcome(migrate(lab, ovh, allow=["downtime"], gap_window=window(opens - time.time() + 1))) == "finished"

    assert min(lab.referee["wiki"].moments) - time.monotonic() + time.time() >= opens


@pytest.mark.slow
def test_another_pool_reopens_for_its_own_pod_and_at_a_hold(lab, ovh):
    ovh.seed_pool("small", 1)
    lab.apply(deployment("web", never_ready="nodepool=large"))
    [third], [fourth] = ovh.seed_pool("third", 1), ovh.seed_pool("fourth", 1)
    run = migrate(lab, ovh, only_green=True)
    lab.wait_for(lambda: tainted(lab) >= {third, fourth}, "the other pools to be closed", 400)

    lab.apply(deployment("own", node_selector={"nodepool": "third"}))

    assert tainted(lab) & {third, fourth} == {fourth}
    run.kill()
    lab.playbook("hold-pool.yml", ovh.migration()).succeeded()
    assert tainted(lab) == set()


@pytest.mark.slow
def test_the_order_holds_through_the_steps_of_a_surge(lab):
    with stand_in("ovh", lab, rest=True) as ovh:
        ovh.seed_pool("small", 3)
        lab.apply(deployment("pilot", 3, one_per_node=True), deployment("web", 3), deployment("tail"))
        order = {"surge": 1, "last": ["default/tail"]}
        assert "That is when it moves first" in migrate(lab, ovh, **order, first=["default/pilot"]).failed().text

        assert outcome(migrate(lab, ovh, **order, first=["default/web"])) == "finished"

        assert max(lab.referee["web"].moments) < min(lab.referee["pilot"].moments)
        assert max(lab.referee["pilot"].moments) < min(lab.referee["tail"].moments)
        assert [lab.referee[app].starts for app in ("web", "pilot", "tail")] == [3, 3, 1]
        assert lab.referee.dark() == state.leftovers(lab) == []


def test_bad_values_are_refused(lab, ovh):
    refusals = {
        "nodepool_first has the entry 'web'. Write NAMESPACE/NAME": {"first": ["web"]},
        "nodepool_first names no workload": {"stop_after": "canary"},
        "nodepool_gap_window is not a maintenance window": {"gap_window": "at night"},
        "only_green": {"only_green": "perhaps"},
    }
    tasks = [
        {"bluegreen.nodepool.migration": {"use_variables": True, **options}, "ignore_errors": True}
        for options in refusals.values()
    ]

    run = lab.tasks(tasks, variables=ovh.migration()).succeeded()

    for expected, result in zip(refusals, run.results, strict=True):
        assert expected in result["msg"]
