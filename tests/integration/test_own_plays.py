"""Plays that users write from the modules, and the examples that show how."""

import sys

import pytest
from chaos import state
from lab.manifests import deployment, service

OWN, SPLIT = "examples/own-migration.yml", "examples/split-pool.yml"


@pytest.mark.feature
def test_a_play_that_joins_the_modules_stops_resumes_and_ends_as_the_playbook_does(lab, ovh):
    ovh.seed_pool("small", 2)
    lab.apply(deployment("web", 2), service("web"))
    variables = ovh.migration() | {"nodepool_provider": "OVH"}

    lab.playbook(OWN, variables, "-e", "nodepool_stop_after=Drain").succeeded()

    [record] = state.records(lab)
    assert (record["phase"], record["completed"], sorted(ovh.pools())) == ("drain", True, ["large", "small"])

    lab.playbook(OWN, variables).succeeded()

    assert list(ovh.pools()) == ["large"]
    assert lab.referee.dark() == lab.referee.killed == []
    lab.audit.mark()
    assert lab.playbook(OWN, variables).succeeded().changed == 0
    assert lab.audit.writes() == []


@pytest.mark.parametrize(("on_failure", "left"), [("hold", ["large", "small"]), ("rollback", ["small"])])
def test_a_joined_task_that_fails_holds_or_rolls_back(lab, ovh, on_failure, left):
    blue = ovh.seed_pool("small", 1)
    lab.apply(deployment("web", 1, crash="nodepool=large"))

    run = lab.playbook(OWN, ovh.migration() | {"nodepool_on_failure": on_failure}).failed()

    assert "Health is worse than before the migration" in run.text
    assert (sorted(ovh.pools()), lab.nodes_of("web") & set(blue)) == (left, set(blue))
    assert not set(lab.cordoned()) & set(blue)
    assert lab.referee.dark() == lab.referee.killed == []


def test_a_joined_task_keeps_the_order_and_ignores_no_option(lab, ovh):
    ovh.seed_pool("small", 1)
    lab.apply(deployment("web", 1))
    both = {"blue": "small", "green": "large"}
    refusals = {
        "No migration of small to large is on record": ("node_pool", {"state": "absent", "migration": both}),
        "give green different values": ("node_pool", {"name": "other", "migration": both}),
        "takes no nodes": ("node_drain", {"nodes": ["a"], "migration": both}),
        "State cordoned is no phase": ("node_drain", {"state": "cordoned", "migration": both}),
        "migration is not a map": ("node_drain", {"migration": True}),
        "Supported parameters include": ("node_drain", {"migration": both | {"sook": "1h"}}),
    }
    tasks = [
        {f"bluegreen.nodepool.{module}": {"use_variables": True, **options}, "ignore_errors": True}
        for module, options in refusals.values()
    ]
    create = {"provider": "ovh", "name": "large", "like": "small", "size": 2, "migration": {"stop_after": "provision"}}

    run = lab.tasks([*tasks, {"bluegreen.nodepool.node_pool": create}]).succeeded()

    for message, result in zip(refusals, run.results, strict=False):
        assert message in result["msg"]
    [record] = state.records(lab)
    assert (record["blue"], record["green"], len(ovh.pools()["large"].nodes)) == ("small", "large", 2)


def test_each_module_gets_its_own_module_defaults_and_no_others(lab):
    lab.machines.add_pool("blue", 1)
    green = lab.machines.add_pool("green", 1)
    given = {"node_drain": {"selector": "pool=blue"}, "drain_plan_info": {"nodes": green}}
    defaults = {f"bluegreen.nodepool.{name}": options for name, options in given.items()}
    block = {"block": [{name: {}} for name in defaults], "module_defaults": defaults}

    lab.tasks([block]).succeeded()

    assert lab.cordoned() == {"blue-1"}


@pytest.mark.slow
def test_a_module_runs_under_another_python_too(lab, ovh, tmp_path):
    """Ansible then packs it, and must find all that it imports."""
    ovh.seed_pool("small", 1)
    python = tmp_path / "python"
    python.write_text(f'#!/bin/sh\ntouch {tmp_path}/used\nexec {sys.executable} "$@"\n')
    python.chmod(0o755)

    run = lab.playbook("migrate-pool.yml", ovh.migration(), "--check", "-e", f"ansible_python_interpreter={python}")

    assert "a real run would create large" in run.succeeded().text
    assert (tmp_path / "used").exists()


@pytest.mark.slow
def test_a_pool_is_split_and_the_second_run_changes_nothing(lab, ovh):
    ovh.seed_pool("general", 2)
    lab.apply(deployment("web", 2), service("web"))
    lab.audit.mark()
    lab.playbook(SPLIT, {}, "--check").succeeded()
    assert lab.audit.writes() == []

    lab.playbook(SPLIT).succeeded()

    assert {name: len(pool.nodes) for name, pool in ovh.pools().items()} == {"web": 2, "batch": 1}
    assert lab.referee.dark() == lab.referee.killed == []
    lab.audit.mark()
    assert lab.playbook(SPLIT).succeeded().changed == 0
    assert lab.audit.writes() == []
