"""The main job, on OVHcloud's resource."""

import pytest
from lab.manifests import daemonset, deployment, pod, service, statefulset
from lab.objects import is_terminating
from lab.standins import stand_in

SHIELD = "cluster-autoscaler.kubernetes.io/scale-down-disabled"
BALANCER_LABEL = "node.kubernetes.io/exclude-from-external-load-balancers"


def pool_spec(lab, name):
    return lab.api.get("nodepools", name)["spec"]


def test_a_pool_is_replaced_and_only_the_real_run_writes(lab, ovh):
    ovh.autoscaler = True
    taint = {"key": "team", "value": "shop", "effect": "PreferNoSchedule"}
    blue = ovh.seed_pool("small", 2, labels={"team": "shop"}, taints=[taint], autoscaling=(2, 4), monthlyBilled=True)
    lab.api.patch("nodepools", "small", {"spec": {"minNodes": 1}})
    lab.apply(
        deployment("web", 2, one_per_node=True),
        service("web", spec={"type": "NodePort"}),
        deployment("lone"),
        statefulset("db", 2, storage="lab"),
        daemonset("agent"),
    )
    variables = ovh.migration() | {"nodepool_balancer_drain": "2", "nodepool_soak": "3s"}
    lab.audit.mark()

    check = lab.playbook("migrate-pool.yml", variables, "--check", "--diff").succeeded()

    assert (lab.audit.writes(), check.changed) == ([], 0)
    assert "a real run would create large, move the workloads off small, soak for 3s, delete small" in check.text
    assert "b3-8 -> b3-32" in check.text
    assert "billed by the hour" in check.text

    run = lab.playbook("migrate-pool.yml", variables, "-vvv").succeeded()

    green = ovh.pools()["large"]
    assert list(ovh.pools()) == ["large"]
    assert len(green.nodes) == 2  # The autoscaler would have taken an idle one.
    assert all(lab.nodes_of(app) <= set(green.nodes) for app in ("web", "lone", "db"))
    assert lab.referee.dark() == lab.referee.killed == []
    spec = pool_spec(lab, "large")
    assert (spec["autoscale"], spec["minNodes"], spec["maxNodes"], spec["monthlyBilled"]) == (True, 1, 4, False)
    assert (spec["template"]["metadata"]["labels"], spec["template"]["spec"]["taints"]) == ({"team": "shop"}, [taint])
    for node in lab.api.list("nodes"):
        assert not {SHIELD, "nodepool.bluegreen/marks"} & node["metadata"].get("annotations", {}).keys()
    assert lab.api.list("leases", "kube-system", fields="metadata.name=bluegreen-nodepool") == []
    assert "moved 5 pods of 3 workloads from small to large" in run.text
    assert "deleted pool small and its 2 nodes" in run.text
    assert lab.tokens["product"] not in run.output
    rehearsed = [item.name for item in lab.audit.requests() if item.verb == "patch" and "dryRun" in item.uri]
    assert len(rehearsed) == 4  # Two Deployments, once in each run.

    writes = [write for write in lab.audit.writes() if write.resource != "leases"]

    def positions(test):
        return [index for index, write in enumerate(writes) if test(write, write.body or {})]

    frozen = positions(lambda write, body: write.name == "small" and body.get("spec") == {"autoscale": False})
    cordons = positions(lambda write, body: write.name in blue and body.get("spec", {}).get("unschedulable"))
    evictions = positions(lambda write, body: write.resource == "pods/eviction")
    exclusions = positions(lambda write, body: BALANCER_LABEL in body.get("metadata", {}).get("labels", {}))
    (deletion,) = positions(lambda write, body: (write.verb, write.resource) == ("delete", "nodepools"))
    assert frozen[0] < cordons[0] <= cordons[-1] < evictions[0] <= evictions[-1] < exclusions[0] < deletion
    assert all(writes[index].body["deleteOptions"]["preconditions"]["uid"] for index in evictions)
    assert not any(writes[index].name.startswith("agent") for index in evictions)

    lab.audit.mark()
    again = lab.playbook("migrate-pool.yml", variables).succeeded()

    assert (lab.audit.writes(), again.changed) == ([], 0)


def test_blue_outlives_a_pod_that_takes_20_s_to_stop_on_the_2022_schema(lab):
    with stand_in("ovh", lab, schema="2022") as ovh:
        ovh.seed_pool("small", 1)
        lab.apply(deployment("slow", stop_seconds=20))
        (old,) = lab.pods("slow")
        name = old["metadata"]["name"]

        run = lab.start_playbook("migrate-pool.yml", ovh.migration())
        run.wait_for_line(f"lab drain 0/1 moved; waiting: default/{name} is stopping")

        assert is_terminating(lab.api.get("pods", name))
        assert not is_terminating(lab.api.get("nodepools", "small"))
        run.succeeded()
        assert list(ovh.pools()) == ["large"]
        assert lab.referee.dark() == lab.referee.killed == []


def test_pools_that_terraform_owns_are_never_written(lab, ovh):
    blue = ovh.seed_pool("small", 1, autoscaling=(1, 3))
    lab.apply(deployment("web"))
    green = ovh.seed_pool("large", 1, ovh.large)
    variables = {"nodepool_blue": "small", "nodepool_green": "large", "nodepool_soak": 0}

    run = lab.playbook("migrate-pool.yml", variables, "-e", "nodepool_manage_pools=false").succeeded()

    assert "small is empty and cordoned: remove it" in run.text
    assert (ovh.writes, lab.cordoned(), lab.nodes_of("web")) == (0, set(blue), set(green))
    lab.audit.mark()
    assert lab.playbook("migrate-pool.yml", variables | {"nodepool_manage_pools": False}).succeeded().changed == 0
    assert lab.audit.writes() == []


def test_retire_trusts_no_earlier_phase(lab, ovh):
    """After the drain, a node joins blue with a pod on it, and another loses its pool label and holds a pod."""
    (first,) = ovh.seed_pool("small", 1)
    lab.apply(deployment("web"))
    variables = ovh.migration() | {"nodepool_soak": 0}
    lab.playbook("migrate-pool.yml", variables | {"nodepool_stop_after": "soak"}).succeeded()
    lab.api.patch("nodepools", "small", {"spec": {"desiredNodes": 2}})
    (late,) = lab.wait_for(lambda: set(ovh.pools()["small"].nodes) - {first}, "a late node")
    lab.machines.wait_ready(late)
    lab.api.patch("nodes", first, {"metadata": {"labels": {"nodepool": None}}})
    lab.apply(pod("hidden", node=first))
    green = ovh.pools()["large"].nodes[0]
    lab.api.patch("nodes", green, {"spec": {"unschedulable": True}})
    lab.apply(deployment("straggler"))
    lab.api.patch("nodes", green, {"spec": {"unschedulable": False}})
    assert lab.nodes_of("straggler") == {late}

    run = lab.start_playbook("migrate-pool.yml", variables)
    run.wait_for_line("counts 2 machines in pool small, but only 1 can be matched")

    assert lab.nodes_of("straggler") == {green}
    assert "small" in ovh.pools()
    lab.api.delete("pods", "hidden")
    lab.wait_for(lambda: not lab.pods("hidden"), "the hidden pod to go")
    lab.api.patch("nodes", first, {"metadata": {"labels": {"nodepool": "small"}}})
    run.succeeded()
    assert list(ovh.pools()) == ["large"]
    assert lab.referee.killed == []
    assert lab.referee["straggler"].fewest == 1


@pytest.mark.parametrize("schema", ["2022", "current"])
@pytest.mark.feature
def test_what_is_mutable_is_changed_in_place(lab, schema):
    with stand_in("ovh", lab, schema=schema) as ovh:
        ovh.seed_pool("small", 2)
        scaling = {"autoscale": "true", "maxNodes": "7", "autoscaling": {"scaleDownUtilizationThreshold": 0.4}}
        labelled = ovh.pool_task("small", spec={"template": {"metadata": {"labels": {"team": "shop"}}}})
        tasks = [ovh.pool_task("small", 1, spec=scaling), {**labelled, "failed_when": False}]

        shrunk, relabelled = lab.tasks(tasks, "--diff").succeeded().results

        spec = pool_spec(lab, "small")
        assert (spec["autoscale"], spec["maxNodes"], spec["desiredNodes"]) == (True, 7, 1)
        assert spec["autoscaling"]["scaleDownUtilizationThreshold"] == "0.4"
        assert shrunk["diff"]["before"]["desiredNodes"] == 2
        assert lab.cordoned() == set()
        if schema == "2022":
            assert "has no field template" in relabelled["msg"]
        else:
            assert spec["template"]["metadata"] == {"labels": {"team": "shop"}, "annotations": {}, "finalizers": []}
