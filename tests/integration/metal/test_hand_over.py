"""A migration with no spare machine: blue's own are drained, removed, reworked and joined to green."""

import pytest
from lab.manifests import daemonset, deployment, statefulset
from lab.standins import stand_in

HAND_OVER = {"nodepool_blue": "old", "nodepool_green": "new", "nodepool_green_spec": {"hand_over": 1}}
HAND_OVER |= {"nodepool_soak": "0", "nodepool_canary": False}


@pytest.fixture
def provider(request, lab):
    with stand_in(getattr(request, "param", "gdc"), lab, spares=0) as provider:
        yield provider


def with_tasks(provider, tmp_path, tasks):
    (tmp_path / "rework.yml").write_text("- ansible.builtin.import_tasks: imported.yml")
    (tmp_path / "imported.yml").write_text(tasks)
    return {**HAND_OVER, f"nodepool_{provider.provider}": provider.settings(hand_over_tasks=tmp_path / "rework.yml")}


def noting(path):
    """Tasks that a BMC would be driven by: they run on the controller, and see the cluster as it is then."""
    return f"""
- name: Reimage
  ansible.builtin.shell: |
    echo {{{{ machine.address }}}} >> {path}
    while [ -e {path}.hold ]; do sleep 0.2; done
  delegate_to: localhost
"""


@pytest.mark.slow
@pytest.mark.parametrize("provider", ["gdc", "kubeadm"], indirect=True)
def test_every_machine_changes_pools_though_the_run_is_killed_midway(lab, provider, tmp_path):
    nodes = provider.seed_pool("old", 2, labels={"team": "shop"})
    lab.apply(deployment("web", 1), statefulset("db", 2), daemonset("agent"))
    log, hold = tmp_path / "reimaged", tmp_path / "reimaged.hold"
    variables = with_tasks(provider, tmp_path, noting(log))
    hold.touch()

    run = lab.start_playbook("migrate-pool.yml", variables)
    lab.wait_for(lambda: log.exists() or run.rc is not None, "the first machine's tasks", 400)
    assert log.exists(), run.output
    assert lab.api.find("nodes", nodes[0]) is None
    assert "rollback is partial once step 1 removes its machines" in run.text
    run.kill()
    hold.unlink()
    lab.playbook("migrate-pool.yml", variables).succeeded()

    assert {name: pool.nodes for name, pool in provider.pools().items()} == {"new": nodes}
    first, second = map(provider.address_of, nodes)
    assert log.read_text().split() == [first, first, second]
    assert all(lab.api.get("nodes", name)["metadata"]["labels"]["team"] == "shop" for name in nodes)
    assert [name for name in lab.referee.dark() if "agent" not in name] == lab.referee.killed == []
    assert lab.cordoned() == set()
    lab.audit.mark()
    assert lab.playbook("migrate-pool.yml", variables).succeeded().changed == 0
    assert lab.audit.writes() == []


def test_the_plan_is_blocked_at_the_step_that_takes_the_largest_machine(lab, provider):
    small = provider.seed_pool("old", 2)
    large = "10.10.102.1"
    machines = [
        {"address": address} for address in (provider.address_of(small[0]), large, provider.address_of(small[1]))
    ]
    lab.api.patch("nodepools", "old", {"spec": {"nodes": machines}}, provider.namespace)
    lab.machines.wait_ready("metal-102-1")
    lab.apply(deployment("web", 5, cpu="1"))
    lab.audit.mark()

    run = lab.playbook("migrate-pool.yml", HAND_OVER).failed()

    assert "default/web" in run.text
    assert "That is at step 2 of 4" in run.text
    assert lab.audit.writes() == []


@pytest.mark.slow
@pytest.mark.parametrize(("pods", "cpu", "move_back"), [(3, "500m", True), (5, "1", False)])
def test_rollback_after_the_first_step_keeps_what_was_handed_over(lab, provider, pods, cpu, move_back):
    first, *rest = provider.seed_pool("old", 3)
    run = lab.start_playbook("migrate-pool.yml", HAND_OVER)
    run.wait_for_line("pool new has 1 Ready node", 500)
    run.kill()
    lab.apply(deployment("web", pods, cpu=cpu))
    assert first in lab.nodes_of("web")

    run = lab.playbook("rollback-pool.yml", HAND_OVER).succeeded()

    assert f"Rolled back in part: old is schedulable, without {first}" in run.text
    assert ("Its pods stay" in run.text, first in lab.nodes_of("web")) == (not move_back, not move_back)
    assert {name: pool.nodes for name, pool in provider.pools().items()} == {"new": [first], "old": rest}
    assert lab.cordoned() == set()
    assert lab.referee.dark() == lab.referee.killed == []


@pytest.mark.slow
@pytest.mark.parametrize("provider", ["kubeadm"], indirect=True)
def test_a_machine_whose_reset_has_been_asked_for_is_never_reopened(lab, provider):
    first, _ = provider.seed_pool("old", 2)
    provider.hosts.route(provider.address_of(first), None)

    run = lab.playbook("migrate-pool.yml", HAND_OVER).failed()

    assert "Cannot reach 10.10.101.1" in run.text
    assert lab.cordoned() == {first}
    assert f"The removal of {first} has begun" in lab.playbook("rollback-pool.yml", HAND_OVER).failed().text

    provider.hosts.route(provider.address_of(first), provider.address_of(first))
    lab.playbook("migrate-pool.yml", HAND_OVER | {"nodepool_stop_after": "provision"}).succeeded()

    assert provider.pools()["new"].nodes == [first]
    assert lab.cordoned() == set()


@pytest.mark.slow
def test_a_large_pool_may_be_handed_over_one_machine_at_a_time(lab, provider):
    provider.seed_pool("old", 60)
    lab.apply(deployment("web", 2))

    run = lab.playbook("migrate-pool.yml", HAND_OVER | {"nodepool_stop_after": "drain"}).succeeded()

    assert "step 61: new has 60 nodes" in run.text
    assert len(lab.cordoned()) == 1
