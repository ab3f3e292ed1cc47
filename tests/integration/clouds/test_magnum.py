"""The Magnum provider. `make test-magnum-api` runs the same against Magnum's real API and conductor."""

import os

import pytest
from ansible_collections.bluegreen.nodepool.plugins.module_utils._errors import InputError, NodePoolError
from ansible_collections.bluegreen.nodepool.plugins.module_utils._operations.unmapped import unmapped
from ansible_collections.bluegreen.nodepool.plugins.module_utils._providers.base import Done
from ansible_collections.bluegreen.nodepool.plugins.module_utils._providers.magnum import writer
from lab.standins.magnum import GROUP_LABELS

steers_the_api = pytest.mark.skipif(bool(os.getenv("LAB_MAGNUM_PYTHON")), reason="the real API has no such switch")


def bounds(magnum, name):
    row = magnum.row(name)
    return row["min_node_count"], row["max_node_count"]


@pytest.mark.parametrize("driver", GROUP_LABELS)
def test_an_autoscaled_group_is_copied_frozen_thawed_resized_and_deleted(start, connect, driver):
    magnum = start("magnum", driver=driver, pool={"autoscaling": (1, 4)})
    magnum.autoscale("small")
    run = connect(magnum)

    wanted = run.create(machine_type=magnum.large)

    assert (len(magnum.pools()["large"].nodes), bounds(magnum, "large")) == (3, (1, 4))
    real, predicted = run.pools()["large"].nodes[0], run.provider.predict_nodes(wanted, run.pools()["small"])[0]
    assert predicted.labels[GROUP_LABELS[driver]] == real.labels[GROUP_LABELS[driver]] == "large"
    assert run.provider.changes(run.pools()["large"], wanted) == []

    blue = run.pools()["small"]
    run.finish("set_scaling", blue, None)
    assert (bounds(magnum, "small"), run.pools()["small"].scaling) == ((3, 3), None)
    run.finish("set_scaling", blue, blue.scaling)
    assert bounds(magnum, "small") == (1, 4)
    assert magnum.pools()["small"].nodes == sorted(node.name for node in blue.nodes)

    run.finish("update", run.design("large", size=5))
    assert (len(magnum.pools()["large"].nodes), bounds(magnum, "large")) == (5, (1, 5))
    run.finish("delete", "small")
    assert list(magnum.pools()) == ["large"]


@pytest.mark.parametrize(("driver", "autoscaled"), [("heat", False), ("cluster_api", False), ("cluster_api", True)])
def test_the_default_group_is_shrunk_to_zero_and_can_come_back(start, connect, driver, autoscaled):
    magnum = start("magnum", size=1, driver=driver)
    magnum.seed_pool("default-worker", 1, autoscaling=(1, 3) if autoscaled else None)
    run = connect(magnum)
    if autoscaled:
        blocker = run.review(blue="default-worker")["default_group"]
        assert (blocker.verdict, "min_node_count to 0" in blocker.remedy) == ("blocked", True)
        with pytest.raises(InputError, match="leaves its machines to the autoscaler"):
            run.step("delete", "default-worker")
        assert magnum.writes == 0
        run.finish("update", run.design("default-worker", spec={"min_node_count": 0}))
        magnum.autoscale_down("default-worker")
    assert run.review(blue="default-worker") == {}

    run.finish("delete", "default-worker")

    assert list(run.pools()) == list(magnum.pools()) == ["small"]
    with pytest.raises(InputError, match="still exists, empty, and its flavor_id"):
        run.design("default-worker", "small", machine_type=magnum.large)
    run.create("default-worker", spec={"labels": magnum.row("default-worker")["labels"]})
    assert len(magnum.pools()["default-worker"].nodes) == 1


def test_cluster_api_leaves_the_shrinking_of_an_autoscaled_group_to_the_autoscaler(start, connect):
    magnum = start("magnum", size=3, driver="cluster_api", pool={"autoscaling": (3, 4)})
    run = connect(magnum)
    for request in ({"size": 1}, {"size": 0}, {"spec": {"max_node_count": 2}}):
        assert run.review("small", **request)["autoscaled_size"].verdict == "blocked"
    assert connect(magnum).review("small", spec={"min_node_count": 1}) == {}

    run.finish("update", run.design("small", size=1, spec={"max_node_count": 1}))  # As a rollback does.

    assert (bounds(magnum, "small"), "keeps 3 nodes" in run.run.warnings[0]) == ((1, 3), True)
    magnum.autoscale_down("small")
    assert run.pools()["small"].size == 1

    magnum.seed_pool("default-worker", 1, autoscaling=(1, 3))
    magnum.api.save("default-worker", min_node_count=0, node_count=0, max_node_count=0)
    stranded = connect(magnum).pools()["default-worker"]
    assert (stranded.size, stranded.deleting) == (1, False)


def test_on_the_helm_driver_the_clusters_labels_size_the_default_group(start, connect):
    magnum = start("magnum", size=0, driver="helm")
    magnum.seed_pool("default-worker", 2, autoscaling=(2, 8))
    magnum.autoscale("default-worker")
    run = connect(magnum)
    blue = run.pools()["default-worker"]
    assert (blue.min_size, blue.size, blue.max_size) == (2, 3, 8)

    assert "shrink blue to 2" in run.review(blue=blue.name)["default_group"].remedy
    assert list(run.review(blue=blue.name, managed=False)) == ["autoscaling_stays"]
    for request in ({"size": 1}, {"size": 4}, {"spec": {"max_node_count": 5}}):
        assert "min_node_count=2" in run.review(blue.name, blue.name, **request)["autoscaled_size"].cause
        with pytest.raises(InputError, match="by the cluster's labels"):
            run.step("update", run.design(blue.name, **request))
    run.finish("set_scaling", blue, None)
    run.finish("set_scaling", blue, blue.scaling)
    assert magnum.writes == 0

    run.create(like=blue.name)
    assert (len(magnum.pools()["large"].nodes), bounds(magnum, "large")) == (3, (2, 8))


@steers_the_api
def test_the_helm_driver_reads_the_templates_labels_and_no_minimum_of_one(start, connect):
    magnum = start("magnum", size=0, driver="helm", autoscaled=True)
    magnum.seed_pool("default-worker", 2, min_node_count=1, max_node_count=4)
    magnum.api.save_cluster(labels={}, labels_skipped={"auto_scaling_enabled": "true"})
    run = connect(magnum)

    assert run.pools()["default-worker"].scaling == {"min_node_count": 2, "max_node_count": 4}
    with pytest.raises(InputError, match="ignores a min_node_count of 1"):
        run.design("default-worker", spec={"min_node_count": 1})


def test_heats_autoscaler_is_held_off_blue_and_must_be_told_of_green(start, connect):
    magnum = start("magnum", size=0)
    magnum.seed_pool("default-worker", 2, autoscaling=(1, 8))
    run = connect(magnum)
    blue = run.pools()["default-worker"]

    for managed in (True, False):
        assert "--nodes=1:8:large" in run.review(blue=blue.name, managed=managed)["autoscaler_flag"].remedy
    run.create(like=blue.name)
    assert bounds(magnum, "large") == (1, 8)
    run.finish("set_scaling", blue, None)
    assert bounds(magnum, blue.name) == (2, 2)  # Magnum refuses the autoscaler's resizes beyond them.
    run.finish("set_scaling", blue, blue.scaling)
    assert bounds(magnum, blue.name) == (1, None)
    run.finish("delete", blue.name)
    assert list(run.pools()) == ["large"]


def test_the_helm_driver_keeps_its_default_group_and_picks_its_own_victims(start, connect):
    magnum = start("magnum", size=0, driver="helm")
    magnum.seed_pool("default-worker", 1)
    nodes = magnum.seed_pool("Big_Ones", 2)
    run = connect(magnum)

    assert sorted(node.name for node in run.pools()["Big_Ones"].nodes) == nodes
    findings = run.review(blue="default-worker", spec={"image_id": "newer"})
    assert (findings["default_group"].verdict, findings["ignored_field"].verdict) == ("blocked", "warning")
    assert run.provider.choose_victims(run.pools()["Big_Ones"], run.design("Big_Ones", size=1)) is None
    for message, case in {
        "picks the nodes": lambda: run.step("remove_nodes", "Big_Ones", nodes[:1]),
        "cannot shrink one to zero": lambda: run.step("delete", "default-worker"),
        "needs a node in every group": lambda: run.design("Big_Ones", size=0),
    }.items():
        with pytest.raises(InputError, match=message):
            case()
    assert magnum.writes == 0
    run.create("fresh", None, machine_type=magnum.large)  # Magnum's own default minimum, 0, would fail.


@pytest.mark.parametrize("driver", ["heat", "cluster_api"])
def test_chosen_nodes_are_removed_once(lab, start, connect, driver):
    magnum = start("magnum", size=3, driver=driver, pool={"min_node_count": 3})
    *kept, victim = magnum.pools()["small"].nodes
    lab.api.patch("nodes", victim, {"spec": {"unschedulable": True}})
    run = connect(magnum)
    stale = run.nodes()

    chosen = run.provider.choose_victims(run.pools()["small"], run.design("small", size=2))
    run.finish("remove_nodes", "small", [node.name for node in chosen])

    assert magnum.pools()["small"].nodes == kept
    writes = magnum.writes
    assert connect(magnum).provider.remove_nodes("small", [victim], stale) != Done()  # Its Node may linger.
    magnum.autoscale("small")
    assert connect(magnum).provider.remove_nodes("small", [victim], stale) != Done()
    assert magnum.writes == writes


def test_an_update_does_not_undo_what_the_autoscaler_added(start, connect):
    magnum = start("magnum", size=1, pool={"autoscaling": (1, 3)})
    run = connect(magnum)
    wider = run.design("small", spec={"max_node_count": 5})
    magnum.autoscale("small")

    run.finish("update", wider)

    assert (len(magnum.pools()["small"].nodes), bounds(magnum, "small")) == (2, (1, 5))


def test_a_busy_cluster_gets_no_write(start, connect):
    magnum = start("magnum", size=1)
    run = connect(magnum)
    magnum.paused = True
    magnum.api.save_cluster(status="UPDATE_IN_PROGRESS")

    assert "UPDATE_IN_PROGRESS" in run.step("create", run.design("large", "small")).reason
    assert magnum.writes == 0
    magnum.paused = False
    run.create()
    assert magnum.writes == 1


@steers_the_api
def test_a_late_write_is_sent_once_and_a_dropped_one_again(start, connect, monkeypatch):
    magnum = start("magnum", size=1)
    magnum.api.lag_seconds = 0.5
    magnum.cloud.web.fail("POST /magnum/.*", 504, after=True)
    connect(magnum).create()
    assert magnum.writes == 1

    monkeypatch.setattr(writer, "RESEND_SECONDS", 0.3)
    magnum.api.lag_seconds, magnum.api.drop = 0, 1
    run = connect(magnum)
    run.finish("update", run.design("large", size=2))
    assert (magnum.api.dropped, len(magnum.pools()["large"].nodes)) == (1, 2)

    magnum.api.drop = 99
    with pytest.raises(NodePoolError, match="asked 3 times to delete node group large"):
        run.finish("delete", "large")


def test_a_failure_gives_magnums_reason_and_a_rerun_retries(start, connect):
    magnum = start("magnum", size=1)
    magnum.cloud.quota["instances"] = 1
    with pytest.raises(NodePoolError, match=r"CREATE_FAILED.*Quota exceeded"):
        connect(magnum).create()
    assert connect(magnum).pools()["large"].machines == 0  # Or its removal would wait for Nodes that never come.
    connect(magnum).finish("delete", "large")
    run = connect(magnum)
    wanted = run.design("small", size=2)
    with pytest.raises(NodePoolError, match=r"UPDATE_FAILED.*Quota exceeded"):
        run.finish("update", wanted)

    magnum.cloud.quota["instances"] = -1
    run = connect(magnum)
    assert run.provider.changes(run.pools()["small"], wanted)
    run.finish("update", wanted)

    assert len(magnum.pools()["small"].nodes) == 2


def test_a_row_that_lingers_is_gone_but_keeps_its_name(start, connect):
    magnum = start("magnum", size=1)
    magnum.seed_pool("large", 1)
    magnum.keeps_deleted_rows = True
    run = connect(magnum)

    run.finish("delete", "large")

    assert list(run.pools()) == ["small"]
    assert run.review()["name_taken"].verdict == "blocked"


@steers_the_api
def test_older_microversions(start, connect):
    magnum = start("magnum", size=1, microversion=11)
    magnum.seed_pool("default-worker", 1)
    magnum.api.page_size = 2
    assert sorted(connect(magnum).pools()) == ["default-worker", "small"]
    assert "1.14" in connect(magnum).review(spec={"node_labels": {"a": "b"}})["microversion"].cause
    connect(magnum).create()

    magnum.api.microversion = 9
    assert "1.10" in connect(magnum).review(green="third", blue="default-worker")["default_group"].cause
    magnum.api.microversion = 8
    with pytest.raises(InputError, match="no node groups"):
        connect(magnum).pools()


def test_the_kubeconfig_must_be_this_clusters(start, connect):
    magnum = start("magnum", size=1)
    magnum.api.save_cluster(api_address="https://cluster.invalid:6443")
    assert list(connect(magnum).pools()) == ["small"]  # As through a tunnel: another address, the same CA.

    magnum.ca = "-----BEGIN CERTIFICATE-----\nMIIBanother\n-----END CERTIFICATE-----\n"
    with pytest.raises(InputError, match="which is another cluster"):
        connect(magnum).pools()
    magnum.cloud.web.fail("GET .*/certificates/.*", 403)
    with pytest.raises(InputError, match="cannot be compared"):
        connect(magnum).pools()


def test_bad_input_is_named_and_writes_nothing(start, connect):
    magnum = start("magnum", size=1)
    run = connect(magnum)
    cases = {
        "is the control plane": lambda: run.design("default-master"),
        "control plane. Name": lambda: run.step("delete", "default-master"),
        "role master": lambda: run.design("large", "small", spec={"role": "master"}),
        "not a legal Magnum pool name": lambda: run.design("Large", "small"),
        "Did you mean max_node_count": lambda: run.design("large", "small", spec={"max_nodes": 3}),
        "not within min_node_count 2": lambda: run.design("large", "small", size=1, spec={"min_node_count": 2}),
        "template sets the version": lambda: run.design("large", "small", version="1.99.0"),
        "Did you mean shop": lambda: connect(magnum, cluster="shopp").pools(),
        "needs the cluster's name": lambda: connect(magnum, cluster=None),
    }
    for message, case in cases.items():
        with pytest.raises(InputError, match=message):
            case()
    assert run.provider.changes(run.pools()["small"], run.design("small", machine_type=f"id-{magnum.small}")) == []
    assert magnum.writes == 0


@pytest.mark.parametrize("driver", ["heat", "cluster_api"])
def test_a_worker_that_loses_its_label_is_not_lost_from_sight(lab, start, connect, driver):
    magnum = start("magnum", driver=driver, pool={"autoscaling": (1, 3)})
    magnum.seed_pool("large", 1)
    hidden = magnum.pools()["small"].nodes[0]
    run = connect(magnum)

    def causes():
        pool = run.pools()["small"]
        return [finding.cause for finding in unmapped(pool, run.provider.machines(pool, run.nodes()))]

    assert causes() == []
    lab.api.patch(
        "nodes", hidden, {"metadata": {"labels": {GROUP_LABELS[driver]: "large" if driver == "heat" else None}}}
    )
    assert [hidden in cause for cause in causes()] == [True]
