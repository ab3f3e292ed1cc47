"""A run does what its table listed, and every playbook means the same pool by a name."""

import json
import random
import re

import pytest
import yaml
from lab.gate_source import GateSource
from lab.manifests import deployment
from lab.standins import stand_in

CONVERGE = "converge-pools.yml"


def listing(*pools, **more):
    return {"nodepool_pools": list(pools), "nodepool_soak": "0", **{f"nodepool_{key}": more[key] for key in more}}


def plan(lab, variables):
    task = {"bluegreen.nodepool.pool_convergence": {"use_variables": True}, "failed_when": False}
    return lab.tasks([task], "--check", variables=variables).succeeded().result


@pytest.mark.feature
def test_every_playbook_follows_a_pool_to_its_successor_and_no_work_is_hidden(lab, ovh):
    ovh.seed_pool("web", 1)
    ovh.seed_pool("spare", 0)
    large = listing({"name": "web", "machine_type": ovh.large}, approve_before=["retire"])

    staged = lab.playbook(CONVERGE, large).succeeded()
    (green,) = ovh.pools().keys() - {"web", "spare"}
    assert "waiting for approval to retire" in staged.text and "not listed, and left alone: spare" in staged.text

    forgotten = lab.playbook(CONVERGE, listing(fail_on="attention"), "--check").failed()
    assert re.search(r"needs you +unfinished, and not this run's work: the migration of web", forgotten.output)

    lab.playbook("migrate-pool.yml", ovh.migration("web", green) | {"nodepool_approved_by": "ana"}).succeeded()
    record, replacement = plan(lab, listing({"name": "web", "machine_type": ovh.small}))["todo"]
    assert (record, replacement.split(" with ")[0]) == (f"record that {green} is now web", f"replace {green}")

    by_its_listed_name = ovh.migration("web", "fresh") | {"nodepool_revision": "2027-02"}
    assert f"web stands for pool {green}" in lab.playbook("migrate-pool.yml", by_its_listed_name).succeeded().text
    again = lab.playbook("migrate-pool.yml", by_its_listed_name).succeeded()
    assert again.changed == 0 and "for fresh nodes, run converge_pools" in again.text

    lab.playbook(CONVERGE, listing({"name": "web", "size": 2})).succeeded()
    assert {name: pool.size for name, pool in ovh.pools().items()} == {"fresh": 2, "spare": 0}


def test_work_that_turns_up_after_the_plan_is_listed_and_not_done(lab, ovh):
    ovh.seed_pool("web", 1)
    ovh.seed_pool("jobs", 1)
    task = {"use_variables": True, "planned": plan(lab, listing({"name": "web", "size": 2}))["steps"]}
    more = listing({"name": "web", "size": 2}, {"name": "jobs", "machine_type": ovh.large})

    result = lab.tasks([{"bluegreen.nodepool.pool_convergence": task}], variables=more).succeeded().result

    assert {name: pool.size for name, pool in ovh.pools().items()} == {"web": 2, "jobs": 1}
    assert (result["migrations"], result["todo"][0].split(" with ")[0]) == ([], "replace jobs")


@pytest.mark.slow
def test_a_revision_from_the_clock_settles_and_max_age_rotates(lab, ovh):
    ovh.seed_pool("web", 1)
    assert plan(lab, listing({"name": "web", "max_age": "30d"}))["todo"] == []

    clock = lab.playbook(CONVERGE, listing({"name": "web"}, revision="{{ now().isoformat() }}")).succeeded()
    assert "1 done" in clock.text and clock.text.count("lab done: deleted pool") == 1

    (before,) = ovh.pools()
    # The new pool is too old as soon as it is there, and must not be replaced for ever.
    aged = lab.playbook(CONVERGE, listing({"name": "web", "max_age": "1s"})).succeeded()
    assert "the plan did not list this" in aged.text and aged.text.count("lab done: deleted pool") == 1
    assert len(ovh.pools()) == 1 and before not in ovh.pools()


def test_what_the_plan_refuses(lab):
    with stand_in("gke", lab) as gke:
        gke.seed_pool("web", 1)
        ledger = {"format": 1, "pools": {}, "shrink": None, "visit": None, "visited": {"a": "2027-01"}}
        metadata = {"name": "nodepool-ledger", "namespace": "kube-system"}
        lab.apply(
            {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"ledger.json": json.dumps(ledger)}}
        )
        cases = {
            "BLOCKED downgrade": listing({"name": "web", "version": "1.33"}),
            "BLOCKED gke_machine_type": listing({"name": "web", "machine_type": "n1-standard-3"}),
            "which maintain_nodes has used": listing({"name": "web"}, revision="2027-01"),
            "max_age of pool web is '30'": listing({"name": "web", "max_age": 30}),
            "Cannot reach the Kubernetes API": listing(
                provider="", host="https://127.0.0.1:1", kubeconfig="{{ omit }}"
            ),
        }
        hosts = {f"case{number}": lab.variables() | case for number, case in enumerate(cases.values())}
        inventory = {"clusters": {"hosts": hosts}}

        run = lab.playbook(CONVERGE, inventory=inventory).failed()

        for host, expected in zip(hosts, cases, strict=True):
            assert expected in str([event["result"] for event in run.events if event["host"] == host]), run
        consented = listing({"name": "web", "version": "1.33"}, allow=["downgrade"])
        assert "warning downgrade: Pool web-" in lab.playbook(CONVERGE, consented, "--check").succeeded().text
        assert gke.writes == 0

    bad = lab.playbook(CONVERGE, listing(wave_pause="a while"), "--check").failed()
    assert "nodepool_wave_pause is 'a while'" in bad.text


def test_a_later_wave_waits_for_the_canarys_soak_and_its_bake_across_runs(lab, ovh, second, tmp_path):
    for provider in (ovh, second):
        provider.seed_pool("web", 1)
    hosts = {"first": lab.variables(), "other": second.lab.variables()}
    second.lab.audit.mark()

    with GateSource() as source:
        gate = {"name": "errors", "url": source.url, "query": "errors", "max": 1, "grace": "0", "interval": "0.3s"}
        shared = listing({"name": "web", "machine_type": ovh.large}, wave_pause="3s", gates=[gate])
        shared["nodepool_report_dir"], source.values = str(tmp_path), [0]

        def start(*args):
            return lab.start_playbook(CONVERGE, None, *args, inventory={"clusters": {"hosts": hosts, "vars": shared}})

        soaking = start("-e", "nodepool_stop_after=drain").succeeded()
        assert "the canary first has not finished" in soaking.text
        assert 'href="first.html"' in (tmp_path / "fleet-run.html").read_text()

        baking = start("-e", "nodepool_wave_pause=10m")
        baking.wait_for_line("first bake under")
        source.values = [5]
        assert "No later wave starts" in baking.failed().text
        assert "bake before the next wave" in start().failed().text
        assert second.lab.audit.writes() == []

        source.values = [0]
        start().succeeded()

    assert json.loads((tmp_path / "fleet-run.json").read_text())["outcome"] == "finished"
    assert [pool.machine_type for pool in second.pools().values()] == [ovh.large]


def listed_work(run):
    """What the first table of a run says, as {pool: verb} for each pool that it names."""
    table = run.output[run.output.index("CLUSTER") :].split("1 cluster:")[0]
    work = {}
    for blue, green in re.findall(r"(?:replace|continue) (\S+) (?:with|to) (\S+)", table):
        work |= {blue: "goes", green: "comes"}
    for verb, name in re.findall(r"(create|update|shrink|nodes of) (\S+)", table):
        work.setdefault(name, {"create": "comes", "nodes of": "waits"}.get(verb, "changes"))
    for name in re.findall(r"finish removing (\S+?)-node", table):
        work.setdefault(name, "waits")
    return work


@pytest.mark.slow
@pytest.mark.timeout(1200)
@pytest.mark.parametrize("seed", range(3))
def test_whatever_came_before_a_run_does_exactly_what_its_check_listed(lab, ovh_rest, seed):
    dice, ovh = random.Random(seed), ovh_rest
    entries = {name: {"name": name, "size": 2, "machine_type": ovh.small} for name in ("web", "jobs")}
    for name in entries:
        ovh.seed_pool(name, 2)
    lab.apply(deployment("shop", 2))

    def start(*args, playbook=CONVERGE, **more):
        return lab.start_playbook(playbook, listing(*entries.values(), **more), *args)

    def killed(run):
        line = dice.choice(["converge ", "provision ", "drain ", "retire "])
        lab.wait_for(lambda: f"\nlab {line}" in run.output or run.rc is not None, "a line or the end", 300)
        if run.rc is None:
            run.kill()
        lab.wait_for(lambda: not lab.api.find("leases", "bluegreen-nodepool", "kube-system"), "the lock to go")

    def edit():
        entry = dice.choice(list(entries.values()))
        entry |= dice.choice(
            [{"size": dice.randint(1, 3)}, {"machine_type": ovh.large}, {"revision": str(dice.random())}]
        )
        if dice.random() < 0.2:
            entries["extra"] = {"name": "extra", "size": 1, "like": "jobs"}

    def sizes():
        return {name: (pool.size, pool.machine_type) for name, pool in ovh.pools().items()}

    disturbances = [
        lambda number: killed(start()),
        lambda number: start(stop_after=dice.choice(["provision", "drain", "soak"])).wait(),
        lambda number: start(playbook="migrate-pool.yml", blue="web", green=f"by-hand-{number}").wait(),
        lambda number: killed(start(playbook="scale-pool.yml", pool="jobs", size=dice.randint(1, 3))),
    ]
    for number, disturb in enumerate(dice.sample(disturbances, 3)):
        edit()
        disturb(number)
        if dice.random() < 0.5:
            edit()
        check = start("--check").wait()
        if check.rc:
            assert "undo it with rollback_pool" in check.text, check
            start(playbook="rollback-pool.yml").succeeded()
            check = start("--check").succeeded()
        lab.wait_for(lambda: all(len(pool.nodes) == pool.size for pool in ovh.pools().values()), "the cloud to rest")
        before, work = sizes(), listed_work(check)

        run = start().succeeded()

        after, context = sizes(), yaml.safe_dump([before, sizes(), work]) + repr(check) + repr(run)
        for name in before.keys() | after.keys() | work.keys():
            expected = {
                None: before.get(name) == after.get(name),
                "goes": name not in after,
                "comes": name in after,
                "changes": name in after and before.get(name) != after[name],
                "waits": name in after,
            }
            assert expected[work.get(name)], f"{name}\n{context}"
        assert len(after) == len(entries), context

    start().succeeded()
    assert "1 up to date" in start("--check").succeeded().text
    assert sorted(size for size, _ in sizes().values()) == sorted(entry["size"] for entry in entries.values())
    assert lab.referee.dark() == lab.referee.killed == []
