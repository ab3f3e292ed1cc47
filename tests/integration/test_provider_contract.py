"""What every provider must do, through `node_pool` and `node_pool_info`. Each registered stand-in runs all of it."""

import pytest
from lab.manifests import daemonset, deployment
from lab.objects import HOSTNAME, is_ready
from lab.standins import EVERY_STAND_IN, STAND_INS, stand_in

INFO = {"bluegreen.nodepool.node_pool_info": {"use_variables": True}}


@pytest.fixture(params=sorted(STAND_INS))
def provider(request, lab):
    with stand_in(request.param, lab) as provider:
        yield provider


def tolerated(task):
    return {"block": [task], "rescue": [{"meta": "noop"}]}


def outcomes(run):
    """The results of the pool modules; those of host tasks aside."""
    return [event["result"] for event in run.events if "node_pool" in event["action"]]


def node_names(lab):
    return {node["metadata"]["name"] for node in lab.api.list("nodes")}


# In `make test`, the chaos sample has each of the others create a pool and delete one.
@pytest.mark.parametrize(
    "provider",
    [pytest.param(name, marks=() if name in ("eks", "ovh") else pytest.mark.slow) for name in sorted(STAND_INS)],
    indirect=True,
)
def test_a_pool_is_copied_grown_and_deleted(lab, provider):
    blue_nodes = provider.seed_pool("small", 1, labels={"team": "shop"})
    others = node_names(lab)
    lab.apply(daemonset("agent"))
    copy, grow = provider.pool_task("copy", 1, like="small"), provider.pool_task("copy", 2)

    created, *_ = outcomes(lab.tasks([copy, grow]).succeeded())

    assert created["changed"]
    grown = provider.pools()["copy"]
    assert (grown.size, len(grown.nodes), grown.machine_type) == (2, 2, provider.small)
    for name in grown.nodes:  # At the very moment that the task has ended.
        node = lab.api.get("nodes", name)
        assert is_ready(node)
        assert node["metadata"]["labels"]["team"] == "shop"

    lab.audit.mark()
    writes = provider.writes
    predicted = {**provider.pool_task("copy", state="absent"), "check_mode": True}
    again, would_delete, info = outcomes(lab.tasks([grow, predicted, INFO]).succeeded())

    assert (again["changed"], would_delete["changed"]) == (False, True)
    assert (lab.audit.writes(), provider.writes) == ([], writes)
    pools = {pool["name"]: pool for pool in info["pools"]}
    assert sorted(node["name"] for node in pools["copy"]["nodes"]) == sorted(grown.nodes)
    assert [node["name"] for node in pools["small"]["nodes"]] == blue_nodes
    assert (pools["copy"]["size"], pools["copy"]["ready"]) == (2, 2)

    delete = provider.pool_task("copy", state="absent")
    deleted, *_, deleted_again = outcomes(lab.tasks([delete, delete]).succeeded())

    assert (deleted["changed"], deleted_again["changed"]) == (True, False)
    assert "copy" not in provider.pools()
    assert node_names(lab) == others


def test_what_would_cost_a_pod_is_refused_before_any_write(lab, provider):
    provider.seed_pool("small", 2)
    lab.apply(deployment("web", 2, one_per_node=True))
    lab.audit.mark()
    writes = provider.writes
    refusals = {
        "still hold 2 pods": provider.pool_task("small", state="absent"),
        "still hold": provider.pool_task("small", 1),
        "Did you mean small?": provider.pool_task("copy", 1, like="smal"),
        "No_Such name!": provider.pool_task("No_Such name!", 1, like="small"),
    }
    if change := provider.fixed_change():
        refusals["migrate_pool"] = provider.pool_task("small", **change)

    results = outcomes(lab.tasks([tolerated(task) for task in refusals.values()]).succeeded())

    for expected, result in zip(refusals, results, strict=True):
        assert expected in result["msg"]
        assert not result["changed"]
    assert (lab.audit.writes(), provider.writes) == ([], writes)
    assert lab.referee.killed == []


def test_nothing_is_removed_while_machines_and_nodes_do_not_agree(lab, provider):
    if not provider.lists_machines:
        pytest.skip("it has no list of machines")
    first, _ = nodes = provider.seed_pool("small", 2)
    removals = [provider.pool_task("small", state="absent"), provider.pool_task("small", 1)]
    writes = provider.writes

    def refused(words, tasks):
        results = outcomes(lab.tasks(list(map(tolerated, tasks))).succeeded())
        assert [words in result["msg"] for result in results] == [True] * len(tasks), results
        assert (provider.writes, provider.pools()["small"].nodes, lab.cordoned()) == (writes, nodes, set())

    for words, blind_spot in provider.blind_spots("small").items():
        with blind_spot:
            refused(words, removals[:1])

    model = lab.api.get("nodes", first)["metadata"]
    labels = model["labels"] | {HOSTNAME: "stranger"}
    owner = {key: value for key, value in model.get("annotations", {}).items() if key.startswith("cluster.x-k8s.io/")}
    lab.machines.add("stranger", labels, provider_id="elsewhere://stranger", annotations=owner)
    lab.machines.wait_ready("stranger")
    refused("stranger are Ready, but map to none of its machines", removals)

    # So it looks when an earlier run has just removed its machine: no refusal, but a wait until it is not Ready.
    lab.api.patch("nodes", "stranger", {"spec": {"unschedulable": True}})
    run = lab.start_tasks(removals[:1])
    run.wait_for_line("nothing is removed from pool small")
    assert provider.writes == writes
    lab.machines.remove("stranger", keep_node=True)
    lab.wait_for(lambda: "small" not in provider.pools(), "the pool to go")
    lab.api.delete("nodes", "stranger")
    run.succeeded()


@pytest.mark.parametrize("name", sorted(EVERY_STAND_IN.keys() - STAND_INS.keys()))
def test_a_provider_that_writes_no_pool_describes_them_and_refuses_each_change(lab, name):
    with stand_in(name, lab) as provider:
        nodes = provider.seed_pool("small", 2)
        changes = [provider.pool_task("copy", 1, like="small"), provider.pool_task("small", state="absent")]
        changes += [provider.pool_task("small", size) for size in (1, 3)]
        lab.audit.mark()

        run = lab.tasks([INFO, provider.pool_task("small", 2), *map(tolerated, changes)]).succeeded()

    info, same, *refusals = outcomes(run)
    (pool,) = info["pools"]
    assert ([node["name"] for node in pool["nodes"]], pool["machine_type"]) == (nodes, provider.small)
    assert ["tool that owns" in result["msg"] for result in refusals] == [True] * len(changes)
    assert not same["changed"] and lab.audit.writes() == []
