"""The provider's steps, in this process, against a GKE that is slow, busy, short of machines or cut off."""

import pytest
from ansible_collections.bluegreen.nodepool.plugins.module_utils._errors import InputError, MustStopError, NodePoolError
from ansible_collections.bluegreen.nodepool.plugins.module_utils._providers.base import Done, Waiting
from ansible_collections.bluegreen.nodepool.plugins.module_utils._providers.gke import operations
from lab.objects import merged
from lab.standins.gke.server import Refusal

CREATE, DELETE = "POST .*/nodePools$", "DELETE "


def targets(gke, name):
    return [group.target for group in gke.cloud.pools[name].groups]


def test_green_is_a_faithful_copy_sized_from_nodes(regional, connect):
    config = {
        "serviceAccount": "nodes@lab-project.iam.gserviceaccount.com",
        "oauthScopes": ["https://www.googleapis.com/auth/cloud-platform"],
        "metadata": {"team": "shop"},
        "resourceLabels": {"cost-centre": "42"},
        "diskSizeGb": 50,
        "spot": True,
        "sandboxConfig": {"type": "GVISOR"},
        "tags": ["web"],
    }
    regional.seed_pool(
        "small",
        [2, 1],
        labels={"tier": "web"},
        taints=[{"key": "a", "value": "b", "effect": "PreferNoSchedule"}],
        config=config,
        locations=["europe-west1-b", "europe-west1-d"],
        version="1.33.5-gke.100",
        management={"autoRepair": True},
        maxPodsConstraint={"maxPodsPerNode": "32"},
        upgradeSettings={"maxSurge": 2, "maxUnavailable": 1},
    )
    regional.body("small")["autoscaling"] = {"enabled": True, "maxNodeCount": 4, "locationPolicy": "ANY"}
    client = connect(regional)

    green = client.design("large", "small", machine_type=regional.large)
    client.finish("create", green)

    own = dict.fromkeys(("name", "selfLink", "instanceGroupUrls", "etag", "initialNodeCount"))
    expected = merged(regional.body("small"), own | {"config": {"machineType": regional.large}})
    assert merged(regional.body("large"), own) == expected
    assert targets(regional, "large") == [2, 2]
    assert client.provider.changes(client.pools()["large"], green) == []
    for real in client.pools()["large"].nodes:
        nodes = client.provider.predict_nodes(green, client.pools()["small"])
        predicted = next(node for node in nodes if node.zone == real.zone)
        assert merged(real.labels, {"kubernetes.io/hostname": None}).items() <= predicted.labels.items()
        assert predicted.status["allocatable"]["cpu"] == real.status["allocatable"]["cpu"]


def test_a_busy_cluster_is_waited_out_however_gke_words_it(gke, connect):
    upgrade = gke.cloud.occupy()
    gke.server.fail(CREATE, Refusal(429, "Too many operations.", "RESOURCE_EXHAUSTED"))
    green = connect(gke).design("large", machine_type=gke.large)
    assert "Too many operations" in connect(gke).step("create", green).reason
    for text, reason in (
        ("Cluster is running incompatible operation {}.", None),
        ("Operation {} is currently upgrading cluster shop. Please wait and try again once it is done.", None),
        ("Reworded: {}", "CLUSTER_ALREADY_HAS_OPERATION"),
        ("Reworded, and with no reason: {}", None),
    ):
        gke.container.busy_text, gke.container.busy_reason = text, reason
        client = connect(gke)
        assert upgrade.body["name"] in client.step("create", green).reason
    sent = len(gke.server.sent(CREATE))
    gke.lab.wait_for(lambda: client.step("create", green) and len(gke.server.sent(CREATE)) > sent + 1, "more attempts")

    upgrade.finish()
    client.finish("create", green)

    assert len(gke.pools()["large"].nodes) == 1


def test_another_failed_precondition_or_a_quota_refusal_is_final(gke, connect):
    client = connect(gke)
    green = client.design("large", machine_type=gke.large)
    gke.server.fail(CREATE, Refusal(400, "Node pool limit reached.", "FAILED_PRECONDITION"), times=2)
    gke.server.fail(CREATE, Refusal(403, 'Insufficient regional quota to satisfy request: resource "CPUS"'))
    for message in ("Node pool limit reached", '"CPUS". Raise the quota'):
        with pytest.raises(NodePoolError, match=message):
            client.finish("create", green)


@pytest.mark.parametrize("refusal", [None, Refusal(503, "Unavailable."), Refusal(504, "Deadline exceeded.")])
def test_a_create_whose_reply_was_lost_is_not_sent_again(gke, connect, refusal):
    gke.server.fail(CREATE, refusal, applied=True)
    client = connect(gke)

    client.finish("create", client.design("large", machine_type=gke.large))

    assert len(gke.server.sent(CREATE)) == len(gke.pools()["large"].nodes) == 1


def test_a_create_that_never_arrived_is_sent_again_only_after_a_wait(gke, connect, monkeypatch):
    gke.server.fail(CREATE, times=2)
    client = connect(gke)
    green = client.design("large", machine_type=gke.large)
    client.step("create", green)
    assert "was lost" in client.step("create", green).reason
    assert len(gke.server.sent(CREATE)) == 1

    monkeypatch.setattr(operations, "LOST_REPLY_SECONDS", 0)
    connect(gke).finish("create", green)
    assert len(gke.server.sent(CREATE)) == 3


def test_a_new_run_attaches_to_the_running_operation_and_shares_its_failure(gke, connect):
    gke.cloud.operation_seconds, gke.cloud.stock = float("inf"), 1
    green = connect(gke).design("large", size=2, machine_type=gke.large)
    connect(gke).step("create", green)
    (operation,) = gke.cloud.operations.values()
    client = connect(gke)

    client.wait_until_told(f"{operation.body['name']}; 1 of 2 nodes", "create", green)
    operation.earliest_end = 0

    with pytest.raises(NodePoolError, match="GCE_STOCKOUT"):
        client.finish("create", green)
    assert gke.writes == 1


@pytest.mark.parametrize(
    "outcome",
    [
        {"statusMessage": "it broke"},
        {"error": {"code": 1, "message": "it broke"}},
        {"error": {"code": 13, "message": "it broke", "details": [{"@type": "type.googleapis.com/google.New"}]}},
    ],
)
def test_done_with_an_error_is_a_failure_and_an_old_one_is_not(gke, connect, outcome):
    gke.seed_pool("small", 0)
    gke.cloud.operation_seconds = float("inf")
    client = connect(gke)
    client.step("delete", "small")
    next(iter(gke.cloud.operations.values())).finish(**outcome)
    with pytest.raises(NodePoolError, match=r"failed to delete pool small .*: it broke"):
        client.step("delete", "small")

    gke.cloud.operation_seconds, gke.body("small")["status"] = 0, "ERROR"
    connect(gke).finish("delete", "small")
    assert gke.pools() == {}


@pytest.mark.parametrize("shortage", ["GCE_STOCKOUT", "GCE_QUOTA_EXCEEDED"])
def test_a_pool_left_broken_is_reported_and_can_be_retried(gke, connect, shortage):
    gke.cloud.stock, gke.cloud.shortage = 1, shortage
    client = connect(gke)
    green = client.design("large", size=2, machine_type=gke.large)
    with pytest.raises(NodePoolError, match=rf"\[{shortage}\].*run the same command again.*rollback_pool"):
        client.finish("create", green)

    again = connect(gke)
    assert shortage in again.step("create", green).reason
    gke.cloud.stock = None
    again.finish("create", green)

    assert (gke.body("large")["status"], len(gke.pools()["large"].nodes), gke.writes) == ("ERROR", 2, 1)
    assert "still reports ERROR" in again.run.warnings[0]


def test_a_pool_that_never_got_its_machines_can_be_deleted_while_its_create_fails(gke, connect):
    gke.cloud.operation_seconds, gke.cloud.stock = float("inf"), 1
    client = connect(gke)
    green = client.design("large", size=3, machine_type=gke.large)
    client.wait_until_told("1 of 3 nodes", "create", green)
    assert (client.pools()["large"].size, client.pools()["large"].machines) == (3, 1)
    assert "CREATE_NODE_POOL" in client.step("delete", "large").reason

    gke.cloud.operation_seconds = next(iter(gke.cloud.operations.values())).earliest_end = 0
    client.finish("delete", "large")

    assert gke.pools() == {}


def test_a_best_effort_create_that_succeeds_short_of_nodes_is_not_done(gke, connect):
    gke.cloud.stock = 1
    client = connect(gke)
    green = client.design("large", size=2, machine_type=gke.large, spec={"bestEffortProvisioning": {"enabled": True}})
    client.wait_until_told("has 1 of 2 nodes Ready", "create", green)
    assert gke.body("large")["status"] == "RUNNING"


def test_a_deletion_is_never_repeated_within_one_step_or_sent_during_a_repair(gke, connect):
    gke.seed_pool("small", 0)
    gke.seed_pool("small-2", 0)
    client = connect(gke)
    repair = gke.cloud.occupy("AUTO_REPAIR_NODES", "small")
    repair.body["targetLink"] += "/node/one"
    assert "AUTO_REPAIR_NODES" in client.step("delete", "small").reason
    assert gke.writes == 0

    repair.body["targetLink"] = repair.body["targetLink"].replace("/small/", "/small-2/")
    gke.server.fail(DELETE, Refusal(503, "Unavailable."))
    assert isinstance(client.step("delete", "small"), Waiting)
    assert gke.writes == 1


def test_reads_ride_out_faults_and_a_read_only_run_cannot_write(gke, connect):
    gke.seed_pool("small", 1)
    client = connect(gke)
    for refusal in (None, Refusal(504, "Deadline exceeded."), Refusal(429, "Slow down.")):
        gke.server.fail("GET .*/clusters/shop$", refusal)
    assert client.pools()["small"].size == 1

    client.run.read_only = True
    for step in (("delete", "small"), ("remove_nodes", "small", gke.pools()["small"].nodes)):
        with pytest.raises(MustStopError):
            client.step(*step)
    assert gke.writes == 0


def test_changes_in_place_keep_every_node_and_outlast_a_stale_etag(lab, gke, connect):
    nodes = gke.seed_pool("small", 2, labels={"old": "1", "kept": "1"}, config={"tags": ["a"]})
    client = connect(gke)
    spec = {
        "config": {"labels": {"old": None, "new": "1"}, "taints": [{"key": "a", "effect": "NO_SCHEDULE"}], "tags": []},
        "management": {"autoRepair": False},
        "upgradeSettings": {"maxSurge": 3},
        "nodeDrainConfig": {"respectPdbDuringNodePoolDeletion": True},
        "autoscaling": {"totalMaxNodeCount": 9},
    }
    gke.server.fail("PUT ", Refusal(409, "Changed meanwhile.", "ABORTED"))

    client.finish("update", client.design("small", size=2, spec=spec))

    body = gke.body("small")
    assert (body["config"]["labels"], body["config"]["tags"]) == ({"kept": "1", "new": "1"}, [])
    assert (body["management"], body["upgradeSettings"]["maxSurge"]) == ({"autoUpgrade": True}, 3)
    assert all(request.body["etag"] for request in gke.server.sent("PUT "))
    assert gke.pools()["small"].nodes == sorted(nodes)
    assert client.provider.changes(client.pools()["small"], client.design("small", size=2, spec=spec)) == []


def test_an_update_of_a_fixed_field_sends_nothing(gke, connect):
    gke.seed_pool("small", 0)
    client = connect(gke)
    wanted = client.design("small", machine_type=gke.large, spec={"config": {"labels": {"a": "1"}}})
    with pytest.raises(InputError, match=r"config\.machine_type .* migrate_pool"):
        client.step("update", wanted)
    assert gke.writes == 0


def test_a_change_that_gke_accepts_and_ignores_is_not_sent_for_ever(gke, connect):
    gke.seed_pool("small", 0)
    client = connect(gke)
    wanted = client.design("small", spec={"config": {"tags": ["web"]}})
    client.step("update", wanted)
    gke.body("small")["config"]["tags"] = []
    with pytest.raises(NodePoolError, match="yet the pool does not show it"):
        client.finish("update", wanted)
    assert gke.writes == 1


def test_autoscaling_goes_off_and_comes_back_as_it_was(gke, connect):
    gke.seed_pool("small", 1)
    limits = {"enabled": True, "minNodeCount": 1, "maxNodeCount": 4, "locationPolicy": "ANY", "autoprovisioned": True}
    gke.body("small")["autoscaling"] = dict(limits)
    client = connect(gke)
    blue = client.pools()["small"]
    assert "autoprovisioned" not in client.design("large", "small").scaling

    for _ in range(2):
        client.finish("set_scaling", blue, None)
        assert gke.body("small")["autoscaling"] == {}
        client.finish("set_scaling", blue, blue.scaling)

    assert client.step("set_scaling", blue, blue.scaling) == Done()
    assert (gke.body("small")["autoscaling"], gke.writes) == (limits, 4)


def test_growth_is_per_zone_and_never_shrinks_the_fullest(regional, connect):
    nodes = regional.seed_pool("small", [3, 0, 1])
    client = connect(regional)

    client.finish("update", client.design("small", size=6))
    assert targets(regional, "small") == [3, 2, 1]
    client.finish("update", client.design("small", size=9))

    assert regional.server.writes[-1].body == {"nodeCount": 3}
    assert set(nodes) < set(regional.pools()["small"].nodes)


def test_a_shrink_takes_exactly_the_chosen_nodes_also_when_interrupted(lab, regional, connect):
    nodes = regional.seed_pool("small", [3, 2, 1])
    lab.api.patch("nodes", max(nodes[3:5]), {"spec": {"unschedulable": True}})
    client = connect(regional)
    wanted = client.design("small", size=3)

    def victims():
        return sorted(node.name for node in client.provider.choose_victims(client.pools()["small"], wanted))

    chosen = victims()
    assert chosen == sorted([*sorted(nodes[:3])[:2], max(nodes[3:5])])
    regional.cloud.node_seconds = float("inf")
    client.step("remove_nodes", "small", chosen)
    client = connect(regional)
    assert (victims(), client.pools()["small"].machines) == (chosen, 6)

    regional.cloud.node_seconds = 0
    client.finish("remove_nodes", "small", chosen)
    assert regional.pools()["small"].nodes == sorted(set(nodes) - set(chosen))
    assert (targets(regional, "small"), regional.writes) == ([1, 1, 1], 2)


def test_gke_picks_victims_only_among_nodes_that_are_all_closed(lab, gke, connect):
    (node,) = gke.seed_pool("small", 1)
    client = connect(gke)
    wanted = client.design("small", size=0)
    with pytest.raises(InputError, match="was not shrunk"):
        client.step("update", wanted)

    lab.api.patch("nodes", node, {"spec": {"unschedulable": True}})
    client.finish("update", wanted)

    assert ([write.body for write in gke.server.writes], gke.pools()["small"].nodes) == ([{}], [])


def test_a_failed_deletion_of_a_machine_is_reported(gke, connect):
    nodes = gke.seed_pool("small", 1)
    gke.compute.operation_error = "The instance is protected."
    with pytest.raises(NodePoolError, match="The instance is protected"):
        connect(gke).finish("remove_nodes", "small", nodes)


@pytest.mark.parametrize("may_read_compute", [True, False])
def test_machines_are_counted_without_their_nodes(lab, gke, connect, may_read_compute):
    nodes = gke.seed_pool("small", 2)
    gke.compute.allowed = may_read_compute
    lab.api.patch("nodes", nodes[0], {"metadata": {"labels": {"cloud.google.com/gke-nodepool": None}}})
    lab.api.delete("nodes", nodes[1])

    blue = connect(gke).pools()["small"]

    assert (blue.nodes, blue.machines) == ((), 2)


def test_machines_that_never_joined_do_not_keep_their_pool_from_being_deleted(lab, gke, connect):
    gke.seed_pool("small", 1)
    first, second = gke.seed_pool("large", 2)
    lab.api.delete("nodes", first)
    lab.api.patch("nodes", second, {"metadata": {"labels": {"cloud.google.com/gke-nodepool": None}}})
    assert connect(gke).pools()["large"].machines == 2

    lab.api.delete("nodes", second)

    assert connect(gke).pools()["large"].machines == 0


def test_without_compute_engine_a_pool_grows_evenly_or_not_at_all(regional, connect):
    regional.seed_pool("small", [3, 0, 0])
    regional.compute.allowed = False
    client = connect(regional)
    assert client.provider.choose_victims(client.pools()["small"], client.design("small", size=0)) is None
    with pytest.raises(InputError, match="would remove the rest at random"):
        client.step("update", client.design("small", size=6))

    client.finish("update", client.design("small", size=9))

    assert (len(regional.pools()["small"].nodes), regional.writes) == (9, 1)
    assert "roles/compute.viewer" in client.run.warnings[0]


def test_a_pool_of_the_same_name_has_another_identity(gke, connect):
    gke.seed_pool("small", 0)
    client = connect(gke)
    first = client.pools()["small"]
    client.finish("delete", "small")
    client.finish("create", client.design("small", size=0, machine_type=gke.small))
    assert client.pools()["small"].identity not in ("", first.identity)
