"""Whole runs of `ansible-playbook` against the GKE stand-in."""

import json

import pytest
from lab.manifests import budget, deployment, statefulset
from lab.standins.gke import PROJECT

LIMITS = {"enabled": True, "maxNodeCount": 3, "locationPolicy": "ANY"}


def seed_uneven(lab, regional):
    nodes = regional.seed_pool("small", [2, 1, 0])
    regional.body("small")["autoscaling"] = dict(LIMITS)
    lab.apply(
        statefulset("db", 3, storage="lab", one_per_node=True), budget("db", max_unavailable=1), deployment("web")
    )
    return sorted(nodes)


def test_a_regional_autoscaled_pool_with_uneven_zones_moves_and_rolls_back_on_awx_credentials(lab, regional):
    nodes = seed_uneven(lab, regional)
    awx = {"GCP_AUTH_KIND": "serviceaccount", "GCP_PROJECT": PROJECT, "GCP_SERVICE_ACCOUNT_FILE": regional.key_file}
    variables = regional.migration() | {"nodepool_kubeconfig": None}
    variables["nodepool_gke"] = {"project": None, "service_account_file": None}

    run = lab.playbook("migrate-pool.yml", variables | {"nodepool_stop_after": "drain"}, "-vvv", env=awx).succeeded()

    green = regional.pools()["large"]
    assert (green.size, regional.body("large")["autoscaling"], regional.body("small")["autoscaling"]) == (6, LIMITS, {})
    assert lab.nodes_of("db") | lab.nodes_of("web") <= set(green.nodes)
    assert lab.tokens["product"] not in run.output
    assert regional.key["private_key"].splitlines()[1] not in run.output

    lab.playbook("rollback-pool.yml", variables, env=awx).succeeded()

    assert {name: pool.nodes for name, pool in regional.pools().items()} == {"small": nodes}
    assert (regional.body("small")["autoscaling"], lab.cordoned()) == (LIMITS, set())
    assert lab.referee.dark() == lab.referee.killed == []


def test_an_eager_autoscaler_takes_nothing_from_green_until_the_end(lab, regional):
    seed_uneven(lab, regional)
    regional.cloud.autoscaler = True

    lab.playbook("migrate-pool.yml", regional.migration() | {"nodepool_stop_after": "soak"}).succeeded()
    assert len(regional.pools()["large"].nodes) == 6
    lab.playbook("migrate-pool.yml", regional.migration()).succeeded()

    assert (list(regional.pools()), regional.body("large")["autoscaling"]) == (["large"], LIMITS)
    lab.wait_for(lambda: len(regional.pools()["large"].nodes) < 6, "the autoscaler to remove an idle node")
    assert lab.referee.dark() == lab.referee.killed == []


def test_a_run_killed_during_the_create_goes_on_while_the_api_server_is_away(lab, gke):
    gke.seed_pool("small", 2)
    lab.apply(deployment("web", 2))
    gke.cloud.operation_seconds, gke.outage_seconds = float("inf"), 600
    variables = gke.migration() | {"nodepool_kubeconfig": None}
    first = lab.start_playbook("migrate-pool.yml", variables)
    create = lab.wait_for(lambda: next(iter(gke.cloud.operations.values()), None), "the create", 240)
    first.kill()
    gke.cloud.operation_seconds = create.earliest_end = 0
    lab.wait_for(lambda: gke.outages, "the API server to go")

    run = lab.start_playbook("migrate-pool.yml", variables)
    run.wait_for_line(r"plan waiting: the Kubernetes API is not answering.*\(for ")
    gke.outage_over.set()

    run.succeeded()
    assert (len(gke.server.sent("POST .*/nodePools$")), list(gke.pools())) == (1, ["large"])
    assert lab.referee.dark() == lab.referee.killed == []


def test_node_pool_shrinks_by_the_drained_node_and_hides_an_inline_key(lab, gke):
    nodes = sorted(gke.seed_pool("small", 3))
    lab.api.patch("nodes", nodes[1], {"spec": {"unschedulable": True}})
    lab.apply(deployment("web", 2, one_per_node=True))
    forms = [gke.settings() | {"service_account_contents": key} for key in (gke.key, json.dumps(gke.key) + "\n")]
    options = {"provider": "gke", "name": "small", "size": 2}

    run = lab.tasks([{"bluegreen.nodepool.node_pool": options | {"gke": form}} for form in forms], "-vvv").succeeded()

    assert [result["changed"] for result in run.results] == [True, False]
    assert (gke.pools()["small"].nodes, lab.referee.killed) == ([nodes[0], nodes[2]], [])
    assert gke.key["private_key"].splitlines()[1] not in run.output


@pytest.mark.slow
def test_a_stockout_is_reported_with_its_reason_and_rolled_back(lab, gke):
    nodes = gke.seed_pool("small", 2)
    lab.apply(deployment("web", 2))
    gke.cloud.stock = 1

    run = lab.playbook("migrate-pool.yml", gke.migration() | {"nodepool_on_failure": "rollback"}).failed()

    assert "GCE_STOCKOUT" in run.text and "Rolled back to small" in run.text
    assert {name: pool.nodes for name, pool in gke.pools().items()} == {"small": sorted(nodes)}
    assert (lab.referee["web"].fewest, lab.cordoned()) == (2, set())


def test_a_node_that_auto_repair_recreates_in_the_soak_is_drained_again(lab, gke):
    node, _ = gke.seed_pool("small", 2)
    lab.apply(deployment("web", 2))
    lab.playbook("migrate-pool.yml", gke.migration() | {"nodepool_stop_after": "soak"}).succeeded()
    gke.cloud.repair(node)
    lab.machines.wait_ready(node)
    preference = {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": [node]}]}
    preferred = {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 100, "preference": preference}]}
    lab.apply(deployment("late", pod_spec={"affinity": {"nodeAffinity": preferred}}))
    assert lab.nodes_of("late") == {node}

    lab.playbook("migrate-pool.yml", gke.migration()).succeeded()

    assert list(gke.pools()) == ["large"]
    assert lab.referee.dark() == lab.referee.killed == []


def test_the_lock_is_kept_between_tasks_without_a_kubeconfig(lab, gke, tmp_path):
    """Its keeper outlives the module that fetched the cluster's CA, and the first token."""
    gke.seed_pool("small", 1)
    gke.server.token_seconds = 200
    hook = tmp_path / "hook.yml"
    hook.write_text(
        "- ansible.builtin.wait_for: {path: " + str(tmp_path / "go") + ", timeout: 240}\n  delegate_to: localhost\n"
    )
    variables = gke.migration() | {"nodepool_kubeconfig": None, "nodepool_hooks": {"before_drain": str(hook)}}
    run = lab.start_playbook("migrate-pool.yml", variables)
    run.wait_for_line(r"included: .*hook\.yml")

    def renewed():
        return lab.api.get("leases", "bluegreen-nodepool", "kube-system")["spec"]["renewTime"]

    before = renewed()
    lab.wait_for(lambda: renewed() != before, lambda: f"the keeper to renew the lock: {run}", 60)
    (tmp_path / "go").touch()
    run.succeeded()
