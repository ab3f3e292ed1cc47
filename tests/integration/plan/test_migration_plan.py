"""The plan as the gate of a migration: blockers, consents, patches, sizes, permissions and the report."""

import json
import re
import shlex

import pytest
import yaml
from lab.manifests import budget, daemonset, deployment, pod, statefulset
from lab.objects import HOSTNAME, is_serving, merged
from lab.proxy import FaultProxy, refusal
from lab.roles import grant

ON_BLUE = {"nodepool": "small"}
SHOW_STATS = {"ANSIBLE_SHOW_CUSTOM_STATS": "1"}


def codes(plan, verdict):
    return {(item["code"], item["subject"]) for item in plan["findings"] if item["verdict"] == verdict}


def plan_task(**options):
    """A blocked plan does not end the play."""
    return {"bluegreen.nodepool.migration": {"phase": "plan", "use_variables": True, **options}, "failed_when": False}


def template_of(lab, name, kind="deployments"):
    return lab.api.get(kind, name)["spec"]["template"]


def test_a_blocked_run_writes_nothing_and_passes_once_its_advice_is_pasted(lab, ovh, tmp_path):
    """All of it as a user who has only the shipped roles."""
    blue = ovh.seed_pool("small", 3)
    lab.apply(
        deployment("web", 2),
        budget("web", min_available=1),
        deployment("shop", node_selector=ON_BLUE),
        statefulset("wiki"),
        pod("debug"),
        deployment("apart", 3, one_per_node=True),
        deployment("licensed", node_selector={HOSTNAME: blue[0]}),
        budget("licensed", min_available=1),
    )
    roles = (f"bluegreen-nodepool{name}" for name in ("", "-ovh", "-workloads", "-rehearsal"))
    variables = ovh.migration() | {"nodepool_kubeconfig": grant(lab, "alice", *roles), "nodepool_size": 2}
    variables |= {"nodepool_report_dir": str(tmp_path / "reports")}
    lab.audit.mark()

    blocked = lab.playbook("migrate-pool.yml", variables, env=SHOW_STATS).failed()

    assert lab.audit.writes("alice") == []
    assert len([request for request in lab.audit.requests("alice") if "dryRun" not in request.uri]) <= 30
    assert len([request for request in lab.audit.requests("alice") if "dryRun" in request.uri]) == 4 + 5
    assert re.search(r'blocked"?: true', blocked.text.partition("CUSTOM STATS")[2])
    assert re.search(r"^lab plan +flavor: b3-8 -> b3-32$", blocked.output, re.MULTILINE)
    assert json.loads((tmp_path / "reports/lab.json").read_text())["state"] == "blocked"
    (command,) = re.findall(r"^lab plan +(kubectl .*)$", blocked.output, re.MULTILINE)
    (consents,) = re.findall(r"^lab plan +(nodepool_allow: .*)$", blocked.output, re.MULTILINE)
    pasted = yaml.safe_load(consents)
    assert pasted["nodepool_allow"] == ["pause", "unmanaged_pods:default/debug"]
    # The patch mends one. The line never holds a consent that would leave pods Pending.
    pasted["nodepool_allow"] += ["unschedulable:default/apart", "unschedulable:default/licensed"]
    pasted["nodepool_allow"] += ["override_budget:default/licensed"]
    lab.kubectl(*shlex.split(command)[1:], check=True)

    passed = lab.playbook("migrate-pool.yml", variables | pasted, env=SHOW_STATS).succeeded()

    assert list(ovh.pools()) == ["large"]
    assert [
        request
        for request in lab.audit.requests("alice")
        if request.code == 403 and request.resource != "customresourcedefinitions"
    ] == []
    assert {name.rpartition("/")[2] for name in lab.referee.dark()} <= {"wiki", "debug", "licensed"}
    assert lab.referee.killed == []
    assert sum(map(is_serving, lab.pods("apart"))) == 2
    assert "deleted_nodes" in passed.text.partition("CUSTOM STATS")[2]
    report = json.loads((tmp_path / "reports/lab.json").read_text())
    assert (report["format"], report["state"]) == (1, "finished")
    assert {"field": "flavor", "blue": "b3-8", "green": "b3-32"} in report["plan"]["difference"]
    assert {node["name"] for node in report["nodes"]["before"] if node["role"] == "leaving"} == set(blue)
    assert {node["name"] for node in report["nodes"]["after"]} == set(ovh.pools()["large"].nodes)
    fewest = {name: min(serving for _, serving in points) for name, points in report["timeline"].items()}
    assert (fewest["Deployment default/web"], fewest["StatefulSet default/wiki"]) == (2, 0)
    assert (tmp_path / "reports/lab.html").read_text().count("<svg") == len(fewest)


@pytest.mark.feature
def test_repin_moves_pinned_workloads_and_a_rollback_pins_them_again(lab, ovh):
    blue = ovh.seed_pool("small", 2, labels={"disk": "ssd"})
    lab.apply(
        deployment("shop", 2, node_selector=ON_BLUE | {"disk": "ssd"}),
        statefulset("db", 2, node_selector=ON_BLUE),
        deployment("edited", node_selector=ON_BLUE),
        daemonset("agent", node_selector=ON_BLUE),
    )
    originals = [
        template_of(lab, "shop"),
        template_of(lab, "db", "statefulsets"),
        template_of(lab, "agent", "daemonsets"),
    ]
    kubeconfig = grant(lab, "alice", "bluegreen-nodepool", "bluegreen-nodepool-ovh", "bluegreen-nodepool-workloads")
    variables = ovh.migration() | {"nodepool_kubeconfig": kubeconfig, "nodepool_repin": True}
    lab.audit.mark()

    lab.playbook("migrate-pool.yml", variables | {"nodepool_stop_after": "drain"}).succeeded()

    green = set(ovh.pools()["large"].nodes)
    assert lab.nodes_of("shop") | lab.nodes_of("db") <= green
    assert lab.referee["shop"].starts == lab.referee["db"].starts == 2
    writes = lab.audit.writes("alice")
    first_edit = next(
        index for index, write in enumerate(writes) if write.resource in ("deployments", "statefulsets", "daemonsets")
    )
    assert any("repin/Deployment/default/shop" in json.dumps(write.body) for write in writes[:first_edit])
    lab.api.patch("deployments", "edited", {"spec": {"template": {"spec": {"affinity": None}}}})

    back = lab.playbook("rollback-pool.yml", variables).succeeded()

    assert [
        template_of(lab, "shop"),
        template_of(lab, "db", "statefulsets"),
        template_of(lab, "agent", "daemonsets"),
    ] == originals
    assert "nodeSelector" not in template_of(lab, "edited")["spec"]
    assert "Someone has changed where Deployment default/edited may run" in back.text
    assert lab.nodes_of("shop") | lab.nodes_of("db") <= set(blue)
    assert lab.referee.dark() == lab.referee.killed == []


def test_what_only_a_migration_finds(lab, ovh, tmp_path):
    ovh.seed_pool("small", 2)
    by_argo = {"metadata": {"annotations": {"argocd.argoproj.io/tracking-id": "shop"}}}
    lab.apply(
        deployment("shop", node_selector=ON_BLUE),
        merged(deployment("synced", node_selector=ON_BLUE), by_argo),
        deployment("abrupt", 2, node_selector=ON_BLUE, spec={"strategy": {"type": "Recreate"}}),
        deployment("idle", 0, node_selector=ON_BLUE),
        deployment("idle-ok", 0),
    )
    no_edits = grant(lab, "alice", "bluegreen-nodepool", "bluegreen-nodepool-ovh")
    only_pools = grant(lab, "bob", "bluegreen-nodepool-ovh")
    reader = {"apiGroups": [""], "resources": ["nodes"], "verbs": ["list"]}
    rules = lab.api.get("clusterroles", "bluegreen-nodepool-ovh")["rules"]
    lab.api.patch("clusterroles", "bluegreen-nodepool-ovh", {"rules": [*rules, reader]})
    (tmp_path / "file").touch()

    run = lab.tasks(
        [
            plan_task(),
            plan_task(repin=True, kubeconfig=no_edits),
            plan_task(kubeconfig=only_pools),
            plan_task(report_dir=str(tmp_path / "file/reports")),
        ],
        variables=ovh.migration(),
    )

    plain, repinning, blind, misdirected = run.results
    assert ("left_behind", "Deployment default/idle") in codes(plain["plan"], "blocked")
    assert ("size_unknown", "New nodes") in codes(plain["plan"], "warning")
    assert "idle-ok" not in str(plain["plan"]["findings"])
    assert codes(repinning["plan"], "blocked") == {
        ("pinned", "Deployment default/synced"),
        ("repin_downtime", "Deployment default/abrupt"),
        ("permission", "deployments.apps"),
    }
    assert ("repinned", "Deployment default/shop") in codes(repinning["plan"], "warning")
    assert {"pods", "pods/eviction", "nodes", "csinodes.storage.k8s.io"} <= {
        subject for _, subject in codes(blind["plan"], "blocked")
    }
    assert "nodes: This user may not watch, get, patch them." in blind["msg"]
    assert "Correct nodepool_report_dir" in misdirected["msg"]


def test_a_blocker_that_only_real_nodes_show_leaves_blue_untouched(lab, ovh):
    blue = ovh.seed_pool("old", 1, ovh.large)
    ovh.seed_pool("spare", 0)
    lab.apply(deployment("big", cpu="3"))
    variables = ovh.migration("old", "new") | {"nodepool_machine_type": ovh.small}
    lab.audit.mark()

    run = lab.playbook("migrate-pool.yml", variables, env={"ANSIBLE_CALLBACK_RESULT_FORMAT": "json"}).failed()

    message = run.result["msg"]
    assert run.output.count("BLOCKED resources") == 1 and '"findings"' not in run.output
    assert "drain To go back: ansible-playbook" in run.output
    assert codes(run.result["plan"], "blocked") == {("resources", "Deployment default/big")}
    assert "Pool old is untouched, and rollback_pool removes new." in message
    assert "ansible-playbook bluegreen.nodepool.rollback_pool" in message
    assert [
        write for write in lab.audit.writes() if write.name in (*blue, "old") or write.resource.startswith("pods")
    ] == []

    alone = {"bluegreen.nodepool.drain_plan_info": {"selector": "nodepool=new"}}
    other, same = lab.tasks([plan_task(blue="spare", green="next"), alone], variables=variables).results

    assert ("other_migration", "Cluster") in codes(other["plan"], "warning")
    assert ("other_migration", "Cluster") in codes(same, "blocked")


@pytest.mark.feature
def test_an_automatic_size_grows_green_once_its_nodes_are_known(lab, ovh):
    """As a user with only the roles that every run needs."""
    ovh.seed_pool("old", 1, ovh.large)
    lab.apply(deployment("web", 4, cpu="800m"), deployment("pair", 1, cpu="100m"))
    # A small node has 1840m, so two would be 90% full.
    variables = ovh.migration("old", "new") | {"nodepool_machine_type": ovh.small, "nodepool_size": "auto"}
    kubeconfig = grant(lab, "alice", "bluegreen-nodepool", "bluegreen-nodepool-ovh")

    run = lab.playbook("migrate-pool.yml", variables | {"nodepool_kubeconfig": kubeconfig}).succeeded()

    assert "creating pool new with 2 nodes" in run.text  # Never all replicas on one.
    assert "cannot tell whether default/pair, default/web would be admitted" in run.text
    assert {name: len(pool.nodes) for name, pool in ovh.pools().items()} == {"new": 3}
    assert lab.referee.dark() == lab.referee.killed == []


@pytest.mark.slow
def test_headroom_is_settable(lab, ovh):
    ovh.seed_pool("small", 5)
    lab.apply(deployment("web", 4, cpu="800m"))
    variables = ovh.migration() | {"nodepool_machine_type": ovh.small, "nodepool_size": "auto"}

    run = lab.tasks([plan_task(headroom=headroom) for headroom in ("0", "20%", 50, "lots")], variables=variables)

    sizes = [
        next(item["green"] for item in result["plan"]["difference"] if item["field"] == "desiredNodes")
        for result in run.results[:3]
    ]
    assert sizes == [2, 3, 4]
    assert "nodepool_headroom is 'lots'" in run.result["msg"]


@pytest.mark.feature
def test_a_server_that_refuses_access_reviews_is_a_warning(lab):
    lab.machines.add_pool("blue", 1)
    options = {"selector": "kubernetes.io/os=linux"}

    with FaultProxy(lab) as proxy:
        answered = lab.module("drain_plan_info", options)
        proxy.intercept = lambda request, forward: refusal(403) if request.path.endswith("reviews") else forward()
        refused = lab.module("drain_plan_info", options)

    assert answered["findings"] == []
    assert (codes(refused, "warning"), refused["blocked"]) == ({("permissions_unknown", "Credentials")}, False)
