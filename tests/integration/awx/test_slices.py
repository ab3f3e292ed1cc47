"""Slices of one job, side by side under ansible-runner."""

from datetime import UTC, datetime, timedelta

import pytest
import yaml
from lab import Lab
from lab.awx.jobs import Sliced, answered, walk
from lab.standins import stand_in

GROWN = [{"name": "web", "size": 2}]


def kubeconfig(**labs):
    """One context for each host."""
    config = {"apiVersion": "v1", "kind": "Config", "clusters": [], "users": [], "contexts": []}
    for name, lab in labs.items():
        own = yaml.safe_load(lab.kubeconfig.read_text())
        config["clusters"].append(own["clusters"][0] | {"name": name})
        config["users"].append(own["users"][0] | {"name": name})
        config["contexts"].append({"name": name, "context": {"cluster": name, "user": name}})
    return {"Kubeconfig": {"kubeconfig": yaml.safe_dump(config)}}


def hosts_in(**waves):
    return {
        name: {"nodepool_provider": "ovh", "nodepool_context": name, "nodepool_wave": wave, "nodepool_pools": GROWN}
        for name, wave in waves.items()
    }


def rows(sliced):
    return {name: row for table in sliced.artifacts.values() for name, row in table.items()}


def test_slices_that_each_see_one_wave_do_not_write_unless_it_is_named(lab, awx, ovh):
    ovh.seed_pool("web", 1)
    lab.audit.mark()

    sliced = Sliced(2, lab, awx, awx.named("converge"), hosts_in(a=0, b=1), kubeconfig(a=lab, b=lab))

    for job in sliced.jobs:
        assert job.status == "failed", job
        assert "Name that wave in nodepool_only_wave" in " ".join(job.output.split())
    assert lab.audit.writes() == []


def test_a_bearer_token_is_refused_though_each_slice_has_one_host(lab, awx):
    token = {"kubernetes_bearer_token": {"host": lab.url, "bearer_token": lab.tokens["product"], "verify_ssl": False}}
    hosts = {name: {"nodepool_provider": "ovh"} for name in "ab"}
    lab.audit.mark()

    sliced = Sliced(2, lab, awx, awx.named("status"), hosts, token)

    assert sliced.status == "successful", sliced
    assert ["names one cluster" in row["error"] for row in rows(sliced).values()] == [True, True]
    assert lab.audit.requests(user="product") == []


@pytest.mark.slow
def test_each_slice_keeps_its_status_and_one_with_no_cluster_passes(lab, awx, ovh, tmp_path):
    ovh.seed_pool("web", 1)
    hosts, variables = hosts_in(a=0, b=1), {"nodepool_report_dir": str(tmp_path)}

    sliced = Sliced(3, lab, awx, awx.named("status"), hosts, kubeconfig(a=lab, b=lab), variables, ["node-1"])

    assert sliced.status == "successful", sliced
    assert {name: row["pools"][0]["name"] for name, row in rows(sliced).items()} == {"a": "web", "b": "web"}
    assert len(list(tmp_path.glob("fleet-status.*.html"))) == 2


def test_a_slice_logs_in_to_no_machine(lab, ovh):
    ovh.seed_pool("web", 1)
    variables = {"nodepool_revision": "1", "nodepool_tasks": "patch_and_reboot"}
    variables |= {"awx_job_template_name": "maintain", "awx_workflow_job_name": "maintain", "nodepool_only_wave": 0}

    # With `false` for SSH, no login leaves this machine even if the guard fails.
    run = lab.playbook("maintain-nodes.yml", variables, env={"ANSIBLE_SSH_EXECUTABLE": "false"})

    assert "the machines that it would log in to may be in another" in run.failed().text


@pytest.mark.slow
def test_a_workflow_chains_sliced_waves_and_stops_at_one_that_has_not_finished(lab, awx, ovh):
    with Lab() as second, Lab() as third, stand_in("ovh", second) as b, stand_in("ovh", third) as c:
        providers, hosts = {"a": ovh, "b": b, "c": c}, hosts_in(a=0, b=1, c=1)
        for provider in providers.values():
            provider.seed_pool("web", 1)
        credentials, workflow, sizes = kubeconfig(a=lab, b=second, c=third), awx.named("converge in waves"), {}

        def start(step, template, extra_vars):
            sliced = Sliced(template["job_slice_count"], lab, awx, template, hosts, credentials, extra_vars)
            sizes[step] = sliced.status, [len(provider.pools()["web"].nodes) for provider in providers.values()]
            return sliced

        def run():
            sizes.clear()
            return walk(awx, workflow, start, answered(awx, workflow), lambda step: True)

        hosts["a"]["nodepool_window"] = f"{datetime.now(UTC) + timedelta(days=3):%a} 00:00-01:00"
        path = run()
        assert list(path) == ["plan", "approve", "wave-0", "hold"], path
        assert sizes["wave-0"] == ("failed", [1, 1, 1])
        assert rows(path["wave-0"])["a"]["state"] == "deferred"

        del hosts["a"]["nodepool_window"]
        path = run()
        assert sizes == {
            "plan": ("successful", [1, 1, 1]),
            "wave-0": ("successful", [2, 1, 1]),
            "wave-1": ("successful", [2, 2, 2]),
            "check": ("successful", [2, 2, 2]),
        }, path
        assert [list(*job.artifacts.values()) for job in path["wave-1"].jobs] == [["c"], ["b"]]


@pytest.mark.slow
def test_a_slice_does_only_what_the_slices_of_the_plan_listed(lab, awx, ovh):
    ovh.seed_pool("web", 1)
    hosts, credentials = hosts_in(a=0, b=1), kubeconfig(a=lab, b=lab)
    plan = Sliced(2, lab, awx, awx.named("drift"), hosts, credentials)
    assert plan.status == "successful", plan
    hosts["a"]["nodepool_pools"] = [{"name": "web", "size": 3}]
    variables = plan.artifacts | answered(awx, awx.named("converge"), only_wave="0")
    lab.audit.mark()

    sliced = Sliced(2, lab, awx, awx.named("converge"), hosts, credentials, variables)

    assert [job.status for job in sliced.jobs] == ["failed", "successful"], sliced
    assert "not the plan that was approved" in rows(sliced)["a"]["detail"]
    assert lab.audit.writes() == []
