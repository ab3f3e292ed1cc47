import json
import re
from datetime import UTC, datetime, timedelta

import pytest
from lab.manifests import deployment

PLAYBOOK = "converge-pools.yml"


def listing(*pools, **more):
    return {"nodepool_pools": list(pools), "nodepool_soak": "0", **more}


def fleet_of(*providers, **variables):
    hosts = {name: provider.lab.variables() for name, provider in zip(("first", "other"), providers, strict=True)}
    return {"clusters": {"hosts": hosts, "vars": variables}}


def successor(provider, name):
    (found,) = (pool for pool in provider.pools() if re.fullmatch(rf"{name}-[0-9a-f]{{6}}", pool))
    return found


def test_pools_are_created_updated_and_replaced_and_then_left_alone(lab, ovh, tmp_path):
    ovh.seed_pool("web", 2)
    lab.apply(deployment("shop", 2))
    ovh.seed_pool("jobs", 1, taints=[{"key": "jobs", "effect": "NoSchedule"}])
    unlisted = ovh.seed_pool("web-abc123", 1, taints=[{"key": "own", "effect": "NoSchedule"}])
    variables = listing(
        {"name": "web", "machine_type": ovh.large},
        {"name": "jobs", "size": 2},
        {"name": "cache", "like": "jobs", "size": 1},
        nodepool_report_dir=str(tmp_path),
    )

    lab.audit.mark()
    drift = lab.playbook(PLAYBOOK, variables, "--check", "--diff").succeeded()
    assert lab.audit.writes() == []
    assert drift.changed == 1
    assert re.search(rf"^-\s+\"?flavor\"?: \"?{ovh.small}", drift.output, re.MULTILINE), drift
    green = re.search(r"replace web with (\S+)", drift.output)[1]

    # What is left over from a migration by hand must not steer this one.
    lab.playbook(PLAYBOOK, variables | {"nodepool_blue": "jobs"}, "-e", "nodepool_size=7").succeeded()

    pools = ovh.pools()
    assert {name: (pool.machine_type, len(pool.nodes)) for name, pool in pools.items()} == {
        green: (ovh.large, 2),
        "jobs": (ovh.small, 2),
        "cache": (ovh.small, 1),
        "web-abc123": (ovh.small, 1),
    }
    assert pools["web-abc123"].nodes == unlisted
    assert lab.referee.dark() == lab.referee.killed == []
    assert json.loads((tmp_path / "fleet-run.json").read_text())["clusters"]["lab"]["state"] == "done"
    assert "replace web with" in (tmp_path / "fleet-run.html").read_text()

    lab.audit.mark()
    again = lab.playbook(PLAYBOOK, variables).succeeded()
    assert (again.changed, lab.audit.writes()) == (0, [])
    assert "1 up to date" in again.output


@pytest.mark.slow
def test_a_new_revision_brings_fresh_nodes_once_and_resumes(lab, ovh):
    old = ovh.seed_pool("web", 1)
    lab.apply(deployment("shop", 1))
    variables = listing({"name": "web"}, nodepool_revision="2027-01")

    staged = lab.playbook(PLAYBOOK, variables | {"nodepool_stop_after": "provision"}).succeeded()
    assert "1 paused" in staged.output
    green = successor(ovh, "web")

    lab.audit.mark()
    edited = lab.playbook(PLAYBOOK, variables | listing({"name": "web", "machine_type": ovh.large})).failed()
    assert "has changed since the migration of web to" in edited.text
    assert lab.audit.writes() == []

    lab.playbook(PLAYBOOK, variables).succeeded()
    assert list(ovh.pools()) == [green]
    assert not set(old) & set(ovh.pools()[green].nodes)
    assert lab.referee.dark() == lab.referee.killed == []

    task = {"bluegreen.nodepool.pool_convergence": {"use_variables": True, "revision": "{{ item }}"}}
    run = lab.tasks([task | {"loop": ["2027-01", "2027-02"]}], "--check", variables=variables).succeeded()
    same, new = run.result["results"]
    assert same["todo"] == []
    assert new["migrations"][0]["blue"] == green
    assert re.fullmatch(r"web-[0-9a-f]{6}", new["migrations"][0]["green"])


def test_a_failed_canary_leaves_the_other_cluster_without_a_write(lab, ovh, second):
    for provider in (ovh, second):
        provider.seed_pool("web", 1)
    lab.apply(deployment("shop", 1, crash=f"node.kubernetes.io/instance-type={ovh.large}"))
    # The threshold would let the other go on, were the failure not the canary's.
    wanted = listing({"name": "web", "machine_type": ovh.large}, nodepool_max_failures="100%", nodepool_health_grace=1)
    second.lab.audit.mark()

    run = lab.playbook(PLAYBOOK, inventory=fleet_of(ovh, second, **wanted)).failed()

    assert second.lab.audit.writes() == []
    assert second.lab.audit.requests(user="product"), "it was never planned"
    assert re.search(r"^other +2 +not started +the canary first has failed", run.output, re.MULTILINE), run
    assert (run.recap["first"]["failed"], run.recap["other"]["failed"]) == (1, 0)
    assert lab.referee.dark() == []


@pytest.mark.slow
def test_waves_follow_the_variable_and_a_rerun_touches_only_what_is_unfinished(lab, ovh, second):
    for provider in (ovh, second):
        provider.seed_pool("web", 1)
    inventory = fleet_of(ovh, second, **listing({"name": "web", "size": 2}, nodepool_timeout="10s"))
    inventory["clusters"]["hosts"]["first"]["nodepool_wave"] = 2
    ovh.quota = 1

    run = lab.playbook(PLAYBOOK, inventory=inventory).failed()
    assert run.output.index("other wave 1: starting") < run.output.index("first wave 2: starting")
    assert len(second.pools()["web"].nodes) == 2

    ovh.quota = None
    second.lab.audit.mark()
    rerun = lab.playbook(PLAYBOOK, None, "-e", "nodepool_timeout=5m", inventory=inventory).succeeded()
    assert "2 clusters: 1 up to date, 1 done." in rerun.output
    assert second.lab.audit.writes() == []
    assert len(ovh.pools()["web"].nodes) == 2


def test_nothing_starts_outside_the_window(lab, ovh):
    ovh.seed_pool("web", 1)
    opens = datetime.now(UTC) + timedelta(hours=3)
    window = f"{opens:%H:%M}-{opens + timedelta(hours=1):%H:%M}"
    lab.audit.mark()

    run = lab.playbook(PLAYBOOK, listing({"name": "web", "size": 2}, nodepool_window=window)).succeeded()

    assert (run.changed, lab.audit.writes()) == (0, [])
    assert f"deferred outside its window ({window})" in run.text


def test_two_hosts_that_reach_one_cluster_are_refused(lab, ovh):
    ovh.seed_pool("web", 1)
    lab.audit.mark()

    run = lab.playbook(PLAYBOOK, inventory=fleet_of(ovh, ovh, **listing({"name": "web", "size": 2}))).failed()

    assert "The hosts first, other reach the same cluster" in run.text
    assert lab.audit.writes() == []


def test_bad_lists_are_refused_before_any_write(lab, ovh):
    ovh.seed_pool("web", 1)
    grow = [{"name": "web", "size": 2}]
    cases = {
        "nodepool_pools is not set": {},
        "both mean pool web": {"pools": [{"name": "web"}, {"name": "web"}]},
        "needs a flavor": {"pools": [*grow, {"name": "new"}]},
        "is not a maintenance window": {"pools": grow, "window": "at night"},
        "the tool that owns the pools has to: update web": {"pools": grow, "manage_pools": False},
    }
    tasks = [
        {"bluegreen.nodepool.pool_convergence": {"use_variables": True, **options}, "failed_when": False}
        for options in cases.values()
    ]
    lab.audit.mark()

    run = lab.tasks(tasks).succeeded()

    for expected, result in zip(cases, run.results, strict=True):
        assert expected in result["msg"]
    assert lab.audit.writes() == []
