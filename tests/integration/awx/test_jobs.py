import json
import re
from pathlib import Path

import pytest
import yaml
from chaos.state import Census
from lab.awx.jobs import Job, answered, walk
from lab.chat import Chat
from lab.manifests import deployment, job
from lab.standins import openstack, stand_in

REPLACE = "replace a pool"


def kubeconfig(lab):
    return {"Kubeconfig": {"kubeconfig": lab.kubeconfig.read_text()}}


def bearer_token(lab):
    authority = lab.control_plane.authority.cert_file.read_text()
    inputs = {"host": lab.url, "bearer_token": lab.tokens["product"], "verify_ssl": True, "ssl_ca_cert": authority}
    return {"kubernetes_bearer_token": inputs}


def shop(provider, **more):
    return {"shop": {"nodepool_provider": provider.provider, "nodepool_context": "lab", **more}}


def run_workflow(lab, awx, ovh, approve=lambda step: True, during=lambda step, job: None, name=REPLACE, hosts=None):
    """With `hosts`, every answer is blank."""
    answers = {} if hosts else {"blue": "small", "green": "large", "machine_type": ovh.large, "soak": "1"}

    def start(step, template, extra_vars):
        started = Job(lab, awx, template, hosts or shop(ovh), kubeconfig(lab), extra_vars)
        during(step, started)
        return started

    return walk(awx, awx.named(name), start, answered(awx, awx.named(name), **answers), approve)


def test_the_workflow_runs_as_separate_jobs_with_no_shared_disk(lab, awx, ovh):
    ovh.seed_pool("small", 2)
    lab.apply(deployment("web", 2))
    lab.audit.mark()
    seen = {}

    def approve(step):
        seen[step] = (bool(lab.audit.writes()), sorted(ovh.pools()), lab.nodes_of("web"))
        return True

    path = run_workflow(lab, awx, ovh, approve)

    assert list(path) == ["plan", "approve-migration", "migrate", "approve-retirement", "retire"], path
    assert seen["approve-migration"][:2] == (False, ["small"])
    assert seen["approve-retirement"][1] == ["large", "small"]
    assert seen["approve-retirement"][2] <= set(ovh.pools()["large"].nodes)
    assert list(ovh.pools()) == ["large"]
    assert lab.referee.dark() == lab.referee.killed == []
    assert path["plan"].artifacts["nodepool"]["shop"]["plan"]["blocked"] is False
    told = {step: path[step].artifacts["nodepool"]["shop"] for step in ("plan", "migrate", "retire")}
    assert [item["outcome"] for item in told.values()] == ["planned", "paused", "finished"]
    assert told["plan"]["terms"].items() >= {"green": "large", "green_size": 2, "allow": [], "soak": "1s"}.items()
    assert told["retire"]["summary"]["state"] == "finished"
    assert told["retire"]["summary"]["approvals"][0]["by"].startswith("ana, in AWX job")
    assert any(line.startswith("shop drain 2 pods moved") for line in path["migrate"].lines), path["migrate"]
    assert not any(lab.tokens["product"] in path[step].output for step in ("plan", "migrate", "retire"))


@pytest.mark.slow
@pytest.mark.parametrize("name", [REPLACE, "converge with approval"])
def test_a_workflow_goes_in_steps_keeps_the_order_and_tells_of_it(lab, awx, name):
    with stand_in("cluster_api", lab) as capi, Chat() as chat, Census(lab) as census:
        capi.seed_pool("small", 3)
        lab.apply(deployment("pilot", 2), deployment("web", 3, one_per_node=True), deployment("tail"))
        third = capi.seed_pool("third", 1, capi.large)
        work = (
            capi.migration() if name == REPLACE else {"nodepool_pools": [{"name": "small", "machine_type": capi.large}]}
        )
        work |= {"nodepool_surge": 1, "nodepool_first": ["default/pilot"], "nodepool_last": ["default/tail"]}
        work |= {"nodepool_only_green": True, "nodepool_notify": [chat.entry("json")], "nodepool_soak": "0"}

        path = run_workflow(lab, awx, capi, name=name, hosts=shop(capi, **capi.variables(), **work))

        assert list(path)[-1] in ("retire", "converge") and list(path.values())[-1].status == "successful", path
        (green,) = (pool for pool in capi.pools().values() if pool.nodes != third)
        assert (green.machine_type, len(green.nodes), census.peak) == (capi.large, 3, 5)
        assert lab.nodes_of("pilot") | lab.nodes_of("web") | lab.nodes_of("tail") == set(green.nodes)
        first, others, last = (lab.referee[app].moments for app in ("pilot", "web", "tail"))
        assert max(first) < min(others) and max(others) < min(last)
        assert (chat.events[0], chat.events[-1], chat.events.count("approval")) == (
            "provision",
            "finished",
            name == REPLACE,
        )
        assert lab.referee.dark() == lab.referee.killed == []


def test_a_cancelled_job_ends_in_a_hold_and_the_rollback_template_goes_back(lab, awx, ovh):
    old = ovh.seed_pool("small", 1)
    lab.apply(deployment("web"), job("report"))

    def during(step, started):
        if step == "migrate":
            started.cancel_at("waiting: default/report-")

    path = run_workflow(lab, awx, ovh, during=during)

    assert list(path) == ["plan", "approve-migration", "migrate", "hold"]
    assert (path["migrate"].status, path["hold"].status) == ("canceled", "successful"), path
    assert (lab.cordoned(), sorted(ovh.pools())) == (set(), ["large", "small"])
    template = awx.named("roll back")
    Job(lab, awx, template, shop(ovh), kubeconfig(lab), answered(awx, template)).succeeded()
    assert (list(ovh.pools()), lab.nodes_of("web"), lab.referee.dark()) == (["small"], set(old), [])


def test_an_expired_approval_holds(lab, awx, ovh):
    ovh.seed_pool("small", 1)
    lab.apply(deployment("web"))

    path = run_workflow(lab, awx, ovh, approve=lambda step: step != "approve-retirement")

    assert list(path)[-2:] == ["approve-retirement", "hold"]
    assert "The migration is on hold" in path["hold"].succeeded().output
    assert (lab.cordoned(), sorted(ovh.pools())) == (set(), ["large", "small"])


def test_blank_answers_leave_the_inventory_and_an_approval_after_a_rollback_does_nothing(lab, awx, ovh):
    ovh.seed_pool("small", 1)
    lab.apply(deployment("web"))
    hosts = shop(ovh, **ovh.migration() | {"nodepool_soak": "3s"})

    def approve(step):
        if step == "approve-retirement":
            template = awx.named("roll back")
            Job(lab, awx, template, hosts, kubeconfig(lab), answered(awx, template)).succeeded()
            lab.audit.mark()
        return True

    path = run_workflow(lab, awx, ovh, approve, hosts=hosts)

    assert path["plan"].artifacts["nodepool"]["shop"]["terms"]["soak"] == "3s"
    assert path["retire"].succeeded().artifacts["nodepool"]["shop"]["outcome"] == "unchanged"
    assert (list(ovh.pools()), lab.audit.writes()) == (["small"], [])


@pytest.mark.parametrize("name", [REPLACE, "converge with approval", "maintain with approval"])
def test_a_workflow_refuses_what_was_not_approved(lab, awx, ovh, name):
    ovh.seed_pool("small", 1)
    work = {"nodepool_pools": [{"name": "small", "size": 2}], "nodepool_revision": "1"}
    work |= {"nodepool_tasks": "patch_and_reboot", "nodepool_reach_machines": False}
    hosts = shop(ovh, **ovh.migration() if name == REPLACE else work)

    def approve(step):
        hosts["shop"] |= {"nodepool_allow": ["downtime"]} if name == REPLACE else {"nodepool_revision": "2"}
        return True

    lab.audit.mark()
    *_, refused, hold = run_workflow(lab, awx, ovh, approve, name=name, hosts=hosts).values()

    assert "This is not the plan that was approved" in " ".join(refused.output.split())
    assert (refused.status, hold.status, lab.audit.writes()) == ("failed", "successful", [])


def test_the_fleets_workflows_wait_for_their_approval(lab, awx, ovh, tmp_path):
    chosen = ovh.seed_pool("web", 1)
    ovh.seed_pool("other", 1)
    tasks = tmp_path / "tasks.yml"
    tasks.write_text(yaml.safe_dump([{"ansible.builtin.debug": {"msg": "visited {{ nodepool_node.name }}"}}]))
    converge = shop(ovh, nodepool_pools=[{"name": "other", "size": 2}])
    maintain = shop(ovh, nodepool_pool="web", nodepool_revision="1", nodepool_tasks=str(tasks))
    maintain["shop"]["nodepool_reach_machines"] = False
    lab.audit.mark()

    denied = run_workflow(lab, awx, ovh, lambda step: False, name="converge with approval", hosts=converge)
    assert (list(denied), lab.audit.writes()) == (["plan", "approve"], [])

    run_workflow(lab, awx, ovh, name="converge with approval", hosts=converge)["converge"].succeeded()
    output = run_workflow(lab, awx, ovh, name="maintain with approval", hosts=maintain)["maintain"].succeeded().output

    assert len(ovh.pools()["other"].nodes) == 2
    assert set(re.findall(r"visited ([\w-]+)", output)) == set(chosen)


def test_a_template_that_changes_things_needs_a_limit(lab, awx, ovh):
    job = Job(lab, awx, awx.named("converge"), shop(ovh, nodepool_pools=[]), kubeconfig(lab), limit=None)

    assert job.status == "failed"
    assert "has no limit" in job.output


@pytest.mark.slow
def test_the_fleets_templates_take_their_surveys(lab, awx, tmp_path):
    with stand_in("ovh", lab, rest=True) as ovh:
        ovh.seed_pool("web", 3)
        lab.apply(deployment("shop", 2))
        tasks = tmp_path / "tasks.yml"
        tasks.write_text(yaml.safe_dump([{"ansible.builtin.debug": {"msg": "visited {{ nodepool_node.name }}"}}]))
        settings = ovh.rest.settings()
        keys = {key: settings.pop(key) for key in ("application_key", "application_secret", "consumer_key")}
        keys["endpoint"] = settings["endpoint"]  # Which stays in the inventory: only there can it be a URL.
        hosts = shop(ovh, nodepool_ovh=settings, nodepool_tasks=str(tasks), nodepool_reach_machines=False)
        hosts["shop"] |= {"nodepool_pools": [{"name": "web", "size": 3}], "nodepool_soak": 0}

        def run(name, **answers):
            template, credentials = awx.named(name), kubeconfig(lab) | {"OVHcloud API": keys}
            ended = Job(lab, awx, template, hosts, credentials, answered(awx, template, **answers)).succeeded()
            assert ended.artifacts["nodepool_fleet"]["shop"]["state"] == "done", ended
            return ended

        run("scale", pool="web", size=2)
        assert len(nodes := ovh.pools()["web"].nodes) == 2
        output = run("maintain", revision="2027-01", pool="web", nodes_at_once="50%").output
        assert all(f"visited {node}" in output for node in nodes)
        run("converge", wave_size="25%")
        assert len(ovh.pools()["web"].nodes) == 3
        assert lab.referee.dark() == lab.referee.killed == []


def pools_in(status_job):
    row = status_job.succeeded().artifacts["nodepool_fleet"]["shop"]
    assert "error" not in row, row
    return [pool["name"] for pool in row["pools"]]


def test_a_bearer_token_serves_one_cluster_and_never_a_fleet(lab, awx, ovh):
    ovh.seed_pool("small", 1)
    hosts = {name: {"nodepool_provider": "ovh"} for name in ("shop", "blog")}
    assert pools_in(Job(lab, awx, awx.named("status"), hosts, bearer_token(lab), limit="shop")) == ["small"]

    lab.audit.mark()
    survey = answered(awx, awx.named("migrate"), blue="small", green="large")
    fleet = Job(lab, awx, awx.named("migrate"), hosts, bearer_token(lab), survey)

    assert fleet.status == "failed"
    assert "K8S_AUTH_HOST names one cluster" in " ".join(fleet.output.split())
    assert lab.audit.requests(user="product") == []


@pytest.mark.slow
def test_the_built_in_gce_credential(lab, awx):
    with stand_in("gke", lab) as gke:
        gke.seed_pool("small", 1)
        settings = gke.settings()
        inputs = {"project": settings.pop("project"), "username": gke.key["client_email"]}

        def use_the_stand_ins_token_server(env):
            path = Path(env["GCP_SERVICE_ACCOUNT_FILE"])
            path.write_text(json.dumps(json.loads(path.read_text()) | {"token_uri": gke.key["token_uri"]}))

        hosts = {"shop": {"nodepool_provider": "gke", "nodepool_gke": settings}}
        credentials = {"gce": inputs | {"ssh_key_data": gke.key["private_key"]}}
        status = Job(lab, awx, awx.named("status"), hosts, credentials, prepare=use_the_stand_ins_token_server)
        assert pools_in(status) == ["small"]


@pytest.mark.slow
def test_the_built_in_aws_credential(lab, awx):
    with stand_in("eks", lab) as eks:
        eks.seed_pool("small", 1)
        keys = eks.variables()["nodepool_eks"]
        inputs = {"username": keys["access_key"], "password": keys["secret_key"], "security_token": "a-session"}
        hosts = shop(eks, nodepool_eks=eks.settings())
        assert pools_in(Job(lab, awx, awx.named("status"), hosts, kubeconfig(lab) | {"aws": inputs})) == ["small"]


@pytest.mark.slow
def test_the_built_in_openstack_credential(lab, awx):
    with stand_in("magnum", lab) as magnum:
        magnum.seed_pool("small", 1)
        inputs = {"host": magnum.cloud.auth_url, "username": openstack.USER, "password": openstack.PASSWORD}
        inputs |= {"project": "shop", "domain": "Default", "project_domain_name": "Default", "region": openstack.REGION}
        settings = {"cluster": magnum.variables()["nodepool_magnum"]["cluster"], "ca_cert": magnum.cloud.web.ca_file}
        hosts = shop(magnum, nodepool_magnum=settings)
        assert "small" in pools_in(Job(lab, awx, awx.named("status"), hosts, kubeconfig(lab) | {"openstack": inputs}))
