import re

import pytest
from lab.manifests import budget, deployment, statefulset
from lab.objects import is_serving
from lab.standins import STAND_INS, stand_in

PLAYBOOK = "scale-pool.yml"


def size(nodes, **more):
    return {"nodepool_pool": "web", "nodepool_size": str(nodes), "nodepool_soak": "1s", **more}


def spread(name, replicas, **options):
    """A Deployment that would rather have one pod a node, so that every node has something to lose."""
    term = {"labelSelector": {"matchLabels": {"app": name}}, "topologyKey": "kubernetes.io/hostname"}
    rule = {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 100, "podAffinityTerm": term}]}
    return deployment(name, replicas, pod_spec={"affinity": {"podAntiAffinity": rule}}, **options)


def assert_unharmed(lab):
    assert lab.referee.dark() == lab.referee.killed == []
    assert lab.cordoned() == set()
    assert all(pod["metadata"]["ownerReferences"][0].get("controller") for pod in lab.pods())


def kill_while_draining(lab, stall, variables):
    """Successors do not get Ready meanwhile, so the run cannot be over first."""
    stall()
    run = lab.start_playbook(PLAYBOOK, variables)
    lab.wait_for(lambda: run.rc is not None or len(lab.pods("shop")) > 3, "a successor", 300)
    assert run.rc is None, run
    run.kill()
    lab.wait_for(lambda: not lab.api.find("leases", "bluegreen-nodepool", "kube-system"), "the lock to be given up")
    lab.start_seconds = 0.3
    for pod in lab.pods():
        if not is_serving(pod):
            lab.api.delete("pods", pod["metadata"]["name"], "default", grace=0)


def test_a_shrink_that_is_killed_goes_on_with_the_same_nodes(lab, ovh_rest, stall):
    nodes = ovh_rest.seed_pool("web", 3)
    lab.apply(spread("shop", 3), statefulset("db", 3, storage="lab"), budget("db", max_unavailable=1))

    kill_while_draining(lab, stall, size(2))
    victims = lab.cordoned()
    assert len(victims) == 1
    assert ovh_rest.pools()["web"].nodes == nodes
    migration = lab.playbook("migrate-pool.yml", ovh_rest.migration(blue="web")).failed()
    assert "A shrink of pool web is unfinished" in migration.text
    lab.playbook(PLAYBOOK, size(2)).succeeded()

    assert set(ovh_rest.pools()["web"].nodes) == set(nodes) - victims
    assert lab.referee["shop"].fewest == 3
    assert_unharmed(lab)
    lab.audit.mark()
    assert (lab.playbook(PLAYBOOK, size(2)).succeeded().changed, lab.audit.writes()) == (0, [])


def test_the_old_size_gives_the_nodes_of_an_interrupted_shrink_back(lab, ovh_rest, stall):
    nodes = ovh_rest.seed_pool("web", 3)
    lab.apply(spread("shop", 3))

    kill_while_draining(lab, stall, size(1))
    assert "give back" in lab.playbook(PLAYBOOK, size(3)).succeeded().output

    assert ovh_rest.pools()["web"].nodes == nodes
    lab.wait_for(lambda: len(lab.pods("shop")) == 3, "the surplus pod to go")
    assert_unharmed(lab)


def test_what_would_be_a_gamble_is_refused(lab, ovh):
    ovh.seed_pool("web", 2)
    ovh.seed_pool("auto", 1, autoscaling=(1, 3))
    cases = {
        "run migrate_pool with -e 'nodepool_blue=web": {"pool": "web", "size": 1},
        "An autoscaler sets the size of pool auto": {"pool": "auto", "size": 2},
        "Did you mean web?": {"pool": "wbe", "size": 3},
    }
    tasks = [
        {"bluegreen.nodepool.pool_scaling": {"use_variables": True, **options}, "failed_when": False}
        for options in cases.values()
    ]
    lab.audit.mark()

    for expected, result in zip(cases, lab.tasks(tasks).succeeded().results, strict=True):
        assert expected in result["msg"]
    assert lab.audit.writes() == []


def test_a_shrink_that_leaves_no_room_is_blocked(lab, ovh_rest):
    ovh_rest.seed_pool("web", 2)
    lab.apply(deployment("shop", 2, cpu="1200m"))
    lab.audit.mark()

    result = lab.module("pool_scaling", {"use_variables": True, "pool": "web", "size": 1})

    assert result["failed"]
    assert "Deployment default/shop" in result["msg"]
    assert (lab.audit.writes(), ovh_rest.writes) == ([], 0)


def test_a_drain_that_times_out_gives_the_nodes_back(lab, ovh_rest, stall):
    nodes = ovh_rest.seed_pool("web", 3)
    lab.apply(spread("shop", 3))
    stall()

    run = lab.playbook(PLAYBOOK, size(2, nodepool_timeout="5s")).failed()

    assert "keeps its size, and its nodes are open again" in run.text
    assert ovh_rest.pools()["web"].nodes == nodes
    assert_unharmed(lab)


@pytest.mark.slow
def test_lower_limits_shrink_an_autoscaled_pool_and_it_keeps_its_autoscaler(lab, ovh_rest):
    ovh_rest.seed_pool("web", 3, autoscaling=(1, 5))
    lab.apply(spread("shop", 3))

    lab.playbook("converge-pools.yml", {"nodepool_pools": [{"name": "web", "spec": {"maxNodes": 2}}]}).succeeded()

    pool = ovh_rest.pools()["web"]
    assert (len(pool.nodes), pool.autoscaling) == (2, True)
    assert lab.api.get("nodepools", "web")["spec"]["maxNodes"] == 2
    assert_unharmed(lab)


@pytest.mark.slow
@pytest.mark.parametrize("name", sorted(STAND_INS))
def test_every_provider_shrinks_and_grows(lab, name):
    with stand_in(name, lab, **{"ovh": {"rest": True}, "karpenter": {"static": True}}.get(name, {})) as provider:
        provider.seed_pool("web", 3)
        lab.apply(spread("shop", 3))
        if name == "kops":  # It cannot be told which machines go.
            assert "run migrate_pool with" in lab.playbook(PLAYBOOK, size(2)).failed().text
        for nodes in (4,) if name == "kops" else (2, 3):
            lab.playbook(PLAYBOOK, size(nodes)).succeeded()
            assert len(provider.pools()["web"].nodes) == nodes
            assert_unharmed(lab)


def test_hold_pool_calls_off_an_interrupted_shrink(lab, ovh_rest, stall):
    nodes = ovh_rest.seed_pool("web", 3)
    lab.apply(spread("shop", 3))
    kill_while_draining(lab, stall, size(2))

    assert "The shrink of web is called off" in lab.playbook("hold-pool.yml").succeeded().text

    assert ovh_rest.pools()["web"].nodes == nodes
    assert_unharmed(lab)
    assert lab.module("cluster_info", {"use_variables": True})["attention"] == []


def test_a_shrink_keeps_its_machines_when_what_has_moved_crashes(lab, ovh_rest):
    kept, doomed = ovh_rest.seed_pool("web", 2)
    lab.api.patch("nodes", kept, {"spec": {"unschedulable": True}})
    lab.apply(deployment("shop", crash=f"kubernetes.io/hostname={kept}", crash_after=3))
    lab.api.patch("nodes", kept, {"spec": {"unschedulable": False}})
    lab.api.patch("nodes", doomed, {"spec": {"unschedulable": True}})

    run = lab.playbook(PLAYBOOK, size(1, nodepool_soak="")).failed()

    assert "Health is worse than before the shrink" in run.text
    assert (ovh_rest.pools()["web"].size, lab.referee.killed) == (2, [])


@pytest.mark.slow
def test_a_shrink_runs_hooks_reads_gates_and_stops(lab, ovh_rest, tmp_path):
    ovh_rest.seed_pool("web", 3)
    lab.apply(spread("shop", 3))
    names = [f"{when}_{phase}" for phase in ("plan", "drain", "soak", "retire") for when in ("before", "after")]
    hook = tmp_path / "hook.yml"
    hook.write_text("""
        - ansible.builtin.debug: {msg: "ran {{ nodepool_result.hook | default('plan') }}"}
          failed_when: nodepool_result.hook | default('') == failing | default('none')
    """)
    variables = size(2, nodepool_hooks=dict.fromkeys(names, str(hook)))

    def ran(run):
        return re.findall(r"msg: ran (\w+)", run.output)

    refused = lab.playbook(PLAYBOOK, variables | {"failing": "after_drain"}).failed()
    assert "its nodes are open again" in refused.text
    gate = {"name": "shop", "url": "http://127.0.0.1:1", "grace": 0}
    gated = lab.playbook(PLAYBOOK, size(2, nodepool_gates=[gate], nodepool_health_grace=1)).failed()
    assert "gate shop" in gated.text
    assert (lab.cordoned(), ovh_rest.pools()["web"].size) == (set(), 3)

    stopped = lab.playbook(PLAYBOOK, variables, "-e", "nodepool_stop_after=drain").succeeded()
    assert ran(stopped) == ["plan", "plan", "before_drain", "after_drain"] and "1 paused" in stopped.text
    assert (len(lab.cordoned()), ovh_rest.pools()["web"].size) == (1, 3)

    assert ran(lab.playbook(PLAYBOOK, variables).succeeded())[2:] == names[2:]
    assert len(ovh_rest.pools()["web"].nodes) == 2
    assert_unharmed(lab)


def test_a_shrink_does_not_overshoot_when_the_pool_has_grown_since(lab, ovh_rest):
    ovh_rest.seed_pool("web", 3)
    lab.apply(spread("shop", 3))
    lab.playbook(PLAYBOOK, size(2), "-e", "nodepool_stop_after=drain").succeeded()
    lab.api.patch("nodepools", "web", {"spec": {"desiredNodes": 4}})
    lab.wait_for(lambda: len(ovh_rest.pools()["web"].nodes) == 4, "someone else's node")
    lab.machines.wait_ready(*set(ovh_rest.pools()["web"].nodes) - lab.cordoned())

    lab.playbook(PLAYBOOK, size(2)).succeeded()

    assert len(ovh_rest.pools()["web"].nodes) == 2
    assert_unharmed(lab)


def test_an_interrupted_shrink_is_called_off_when_the_pool_has_shrunk_since(lab, ovh_rest):
    nodes = ovh_rest.seed_pool("web", 3)
    lab.playbook(PLAYBOOK, size(2, nodepool_stop_after="drain")).succeeded()
    other = min(set(nodes) - lab.cordoned())
    ovh_rest.chosen.add(other)
    lab.api.patch("nodepools", "web", {"spec": {"desiredNodes": 2}})
    lab.wait_for(lambda: len(ovh_rest.pools()["web"].nodes) == 2, "someone else's shrink")

    assert "give back" in lab.playbook(PLAYBOOK, size(2)).succeeded().text

    assert (len(ovh_rest.pools()["web"].nodes), lab.cordoned()) == (2, set())
