"""Stops that are kept in the record, and what a pipeline is told."""

import json
import shutil
from datetime import UTC, datetime, timedelta

import pytest
from chaos import state
from lab.gate_source import GateSource
from lab.manifests import deployment, service
from lab.runs import ROOT


@pytest.mark.slow
def test_the_cautious_run_of_the_manual(lab, ovh, tmp_path):
    """The example project as it is. Only the gate's address and the soak are the test's."""
    ovh.seed_pool("small", 1)
    lab.apply(deployment("web"), service("web"))
    project = shutil.copytree(ROOT / "examples/project", tmp_path / "project")
    config = tmp_path / "kubeconfig"
    shutil.copy(lab.kubeconfig, config)
    assert lab.kubectl(f"--kubeconfig={config}", "config", "rename-context", "lab", "shop-eu").returncode == 0
    env = {"KUBECONFIG": config, "ANSIBLE_COLLECTIONS_PATH": ROOT / "collections"}

    with GateSource() as shop:

        def run(*args):
            lab.audit.mark()
            args = ("-e", f"shop_url={shop.url} nodepool_soak=1s", *args)
            ended = lab.playbook("migrate-pool.yml", None, *args, inventory="inventory", env=env, cwd=project)
            return ended.succeeded()

        def outcome():
            return json.loads((project / "reports/shop-eu.json").read_text())["outcome"]

        assert "a real run would create large, wait for approval to drain" in run("--check").text
        assert "nothing waits for this approval" in run("-e", "nodepool_approved_by=ana").text
        assert lab.audit.writes() == []

        assert "waiting for approval to drain" in run().text
        assert (lab.cordoned(), outcome()) == (set(), "paused")

        # One approval passes one stop.
        assert "waiting for approval to retire" in run("-e", "nodepool_approved_by=ana").text
        run("-e", '{"nodepool_approve_before": []}')
        assert (sorted(ovh.pools()), lab.audit.writes()) == (["large", "small"], [])
        (line,) = lab.module("cluster_info", {"use_variables": True})["attention"]
        assert line == "unfinished: migration of small to large (waiting for approval to retire)"

        run("-e", "nodepool_approved_by=ben")

    assert (list(ovh.pools()), outcome(), lab.referee.dark()) == (["large"], "finished", [])
    [record] = state.records(lab)
    given = [(item["phase"], item["by"], item["user"]) for item in record["approvals"]]
    assert given == [("drain", "ana", "product"), ("retire", "ben", "product")]
    assert len(list((project / "reports").glob("shop-eu.small-to-large.*.html"))) == 1


@pytest.mark.slow
def test_an_approval_does_not_count_during_a_soak_or_after_a_hold_and_a_rollback_is_on_record(lab, scene, tmp_path):
    scene.deploy()
    scene.start("migrate", "-e", "nodepool_soak=24h", stop_after="drain").succeeded()
    # A stop can be added to a migration that has begun.
    failing = scene.start(stop_after="drain", approve_before="Retire", fail_on="paused").failed()
    assert "ended as paused, and fails as nodepool_fail_on asks" in failing.text
    assert scene.record["approve_before"] == ["retire"]
    assert "the soak ends at" in lab.module("cluster_info", {"use_variables": True})["attention"][0]

    for first in (None, "hold"):
        if first:
            scene.start(first).succeeded()
        writes = len(scene.writes)
        assert "nothing waits for this approval" in scene.start(approved_by="ana").succeeded().text
        assert scene.writes[writes:] == []

    scene.start("migrate", "--check", report_dir=str(tmp_path)).succeeded()
    scene.start("rollback", report_dir=str(tmp_path)).succeeded()
    scene.assert_as_it_began()
    assert [record["green"] for record in state.records(lab, rolled_back=True)] == ["large"]
    assert json.loads((tmp_path / "lab.json").read_text())["outcome"] == "rolled_back"


def test_what_keeps_a_migration_from_starting(lab, ovh, tmp_path):
    ovh.seed_pool("small", 1)
    lab.apply(deployment("web"), service("web"))
    opens = datetime.now(UTC) + timedelta(hours=3)
    (tmp_path / "hook.yml").write_text("- block:\n    - include_tasks: inner.yml\n")
    (tmp_path / "inner.yml").write_text("- ansible.builtin.pause: {prompt: Go on}\n")
    refusals = {
        "has a pause": {"hooks": {"after_soak": str(tmp_path / "hook.yml")}},
        "An entry of nodepool_approve_before is 'soak'": {"approve_before": ["soak"]},
        "Did you mean paused": {"fail_on": "pause"},
        "is not a maintenance window": {"window": "at night"},
        "green_size is 1, not 3": {"approved_plan": {"blue": "small", "green_size": 3}},
        "asks, for: warning": {"fail_on": ["warning"], "stop_after": "plan", "allow": ["downtime:no/such"]},
        "asks, for: drift": {"fail_on": '["drift"]', "stop_after": "plan"},
    }
    closed = {"window": f"{opens:%H:%M}-{opens + timedelta(hours=1):%H:%M}"}
    hosts = {
        f"case{number}": lab.variables() | ovh.migration() | {f"nodepool_{name}": item for name, item in case.items()}
        for number, case in enumerate([*refusals.values(), closed])
    }
    lab.audit.mark()

    run = lab.playbook("migrate-pool.yml", inventory={"clusters": {"hosts": hosts}}).failed()

    *refused, deferred = ([item["result"] for item in run.events if item["host"] == host] for host in hosts)
    for message, results in zip(refusals, refused, strict=True):
        assert any(message in result.get("msg", "") for result in results), (message, run)
    assert any(result.get("outcome") == "paused" and "outside its window" in result["deferred"] for result in deferred)
    assert (run.recap[f"case{len(refusals)}"]["failed"], lab.audit.writes()) == (0, [])
