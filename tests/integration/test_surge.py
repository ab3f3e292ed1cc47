"""A migration in steps, under a quota that has no room for both pools."""

import contextlib

import pytest
from chaos import state
from chaos.cuts import Cut, Write
from chaos.trial import CHOOSING, QUICK, trial
from lab.manifests import budget, deployment, preferring, statefulset
from lab.objects import ZONE
from lab.standins import stand_in
from lab.standins.metal import Metal


@contextlib.contextmanager
def cloud(lab, name, quota, **options):
    """Where the provider has no quota of its own, the census shows that none would be exceeded."""
    with stand_in(name, lab, **CHOOSING[name], **options) as provider, state.Census(lab) as census:
        if name == "gke":
            provider.compute.quotas["CPUS"] = 2 * quota
        elif name in ("ovh", "magnum"):
            provider.cloud.quota["instances"] = provider.quota = quota
        yield provider, census


def in_steps(provider, surge, **more):
    more = {f"nodepool_{name}": value for name, value in more.items()}
    return provider.migration() | QUICK | {"nodepool_surge": surge} | more


def assert_unharmed(lab):
    assert lab.referee.dark() == lab.referee.killed == [], lab.referee.table()
    assert state.leftovers(lab) == []


@pytest.mark.slow
def test_three_steps_under_a_quota_move_each_pod_once_on_one_approval(lab):
    with cloud(lab, "ovh", quota=4) as (ovh, census):
        ovh.seed_pool("small", 3, autoscaling=(3, 5))
        lab.apply(
            deployment("web", 6, pod_spec=preferring("small")), statefulset("db", 3), budget("db", max_unavailable=1)
        )
        variables = in_steps(ovh, "25%", soak="8s", approve_before=["retire"], health_grace="1m")

        first = lab.playbook("migrate-pool.yml", variables | {"nodepool_stop_after": "drain"}).succeeded()

        assert "3 steps, with 4 nodes in the two pools at the peak" in first.text
        assert "a rollback must grow small again" in first.text
        assert len(lab.cordoned()) == 1
        assert not any(
            node["spec"].get("taints") for node in lab.api.list("nodes") if not node["spec"].get("unschedulable")
        )
        [record] = state.records(lab)
        assert record["soak_until"] == record["drained_at"] + 8

        assert "waiting for approval to retire" in lab.playbook("migrate-pool.yml", variables).succeeded().text
        last = lab.playbook("migrate-pool.yml", variables | {"nodepool_approved_by": "alice"}).succeeded()

        assert "of small stays, empty" not in last.text
        [record] = state.records(lab)
        assert record["soak_until"] == record["drained_at"] + 8
        assert {name: (pool.size, pool.autoscaling) for name, pool in ovh.pools().items()} == {"large": (3, True)}
        assert lab.api.get("nodepools", "large")["spec"]["minNodes"] == 3
        assert (lab.referee["web"].starts, lab.referee["db"].starts, census.peak) == (6, 3, 4)
        assert_unharmed(lab)


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in CHOOSING if name != "eks"])  # That has a test of its own.
def test_a_rollback_grows_blue_again_within_the_quota(lab, name):
    with cloud(lab, name, quota=4) as (provider, census):
        provider.seed_pool("small", 3, autoscaling=(2, 5) if provider.autoscales else None)
        lab.apply(deployment("web", 3), statefulset("db", 2), budget("db", max_unavailable=1))
        start = state.state_of(lab, provider)
        run = lab.start_playbook("migrate-pool.yml", in_steps(provider, 1))
        run.wait_for_line("step 3 of 3", 600)
        run.kill()

        lab.playbook("rollback-pool.yml", in_steps(provider, 1)).succeeded()

        lab.wait_for(lambda: state.state_of(lab, provider) == start, lambda: f"{state.state_of(lab, provider)}")
        assert census.peak == 4 or isinstance(provider, Metal)  # There, blue's own machines all come back at once.
        assert_unharmed(lab)


@pytest.mark.slow
def test_out_of_stock_half_way_is_a_hold_from_which_a_rollback_works(lab):
    with cloud(lab, "gke", quota=4) as (gke, census):
        gke.seed_pool("small", 3)
        lab.apply(deployment("web", 3), statefulset("db", 2))
        gke.cloud.stock = 1
        variables = in_steps(gke, 1, health_grace="5s")

        run = lab.playbook("migrate-pool.yml", variables).failed()

        assert "GCE_STOCKOUT" in run.text
        assert run.result["outcome"] == "held"
        assert (lab.cordoned(), lab.referee["web"].serving, lab.referee["db"].serving) == (set(), 3, 2)

        gke.cloud.stock = None
        lab.playbook("rollback-pool.yml", variables).succeeded()

        assert {name: len(pool.nodes) for name, pool in gke.pools().items()} == {"small": 3}
        assert census.peak <= 4
        assert_unharmed(lab)


@pytest.mark.slow
def test_zones_stay_balanced_and_zonal_volumes_move_once(lab):
    with cloud(lab, "gke", quota=9, regional=True) as (gke, census):
        gke.seed_pool("small", 6, autoscaling=(6, 12))
        lab.apply(statefulset("db", 6, storage="lab", one_per_node=True))
        assert "zones and limits allow is 3" in lab.playbook("migrate-pool.yml", in_steps(gke, 2)).failed().text

        lab.playbook("migrate-pool.yml", in_steps(gke, 3)).succeeded()

        assert len({node["metadata"]["labels"][ZONE] for node in lab.api.list("nodes")}) == 3
        assert (lab.referee["db"].starts, census.peak) == (6, 9)
        assert gke.body("large")["autoscaling"].items() >= {"enabled": True, "totalMinNodeCount": 6}.items()
        assert_unharmed(lab)


@pytest.mark.slow
@pytest.mark.timeout(3600)
@pytest.mark.parametrize(("name", "size", "surge"), [*((name, 20, 2) for name in CHOOSING), ("cluster_api", 100, 1)])
def test_a_large_pool_needs_only_its_surge(lab, name, size, surge):
    with cloud(lab, name, quota=size + surge) as (provider, census):
        provider.seed_pool("small", size)
        lab.apply(deployment("web", size, cpu="500m"), deployment("lone"), statefulset("db", 3))

        lab.start_playbook("migrate-pool.yml", in_steps(provider, surge)).wait(60 * size).succeeded()

        assert {name: len(pool.nodes) for name, pool in provider.pools().items()} == {"large": size}
        assert [lab.referee[app].starts for app in ("web", "lone", "db")] == [size, 1, 3]
        assert census.peak == size + surge
        assert_unharmed(lab)


def test_what_cannot_go_in_steps_is_refused_before_any_write(lab, ovh):
    ovh.seed_pool("small", 3)
    lab.audit.mark()
    refusals = {
        "ovh cannot be told which nodes of pool small to remove": {"surge": "1"},
        "nodepool_surge is '0'. Set it to a whole number, 1 or more": {"surge": "0"},
        "nodepool_size is auto": {"surge": "1", "size": "auto"},
    }
    tasks = [
        {"bluegreen.nodepool.migration": {"use_variables": True, **options}, "ignore_errors": True}
        for options in refusals.values()
    ]

    run = lab.tasks(tasks, variables=ovh.migration()).succeeded()

    for expected, result in zip(refusals, run.results, strict=True):
        assert expected in result["msg"]
    assert lab.audit.writes() == []


@pytest.mark.slow
@pytest.mark.parametrize(
    "cut",
    [
        Cut("after", Write("lock: take", 1)),
        Cut("after", Write("pod of db: eviction", 1)),
        Cut("after", Write("record: retire, removed", 1)),
        Cut("after", Write("record: provision begins", 1)),
    ],
    ids=str,
)
def test_a_killed_step_is_held_and_rolled_back(shared_lab, cut):
    with trial(shared_lab, "ovh", "migration", surge=True) as attempt:
        assert attempt.retreat_from(cut)
        assert attempt.course == "rollback"
        attempt.check()


@pytest.mark.slow
def test_a_green_that_stays_short_of_machines_goes_as_a_whole(lab, monkeypatch):
    with cloud(lab, "ovh", quota=4) as (ovh, census):
        ovh.seed_pool("small", 3)
        lab.apply(deployment("web", 3), statefulset("db", 2))

        def obstacle(pool, group):
            return "out of stock" if group.flavor == ovh.large and group.nodes else None

        monkeypatch.setattr(ovh, "_obstacle", obstacle)
        run = lab.start_playbook("migrate-pool.yml", in_steps(ovh, 1))
        run.wait_for_line("1 of 2 nodes available; out of stock", 600)
        run.kill()

        lab.playbook("rollback-pool.yml", in_steps(ovh, 1, health_grace="2s")).succeeded()

        assert {name: len(pool.nodes) for name, pool in ovh.pools().items()} == {"small": 3}
        assert census.peak == 4
        assert_unharmed(lab)
