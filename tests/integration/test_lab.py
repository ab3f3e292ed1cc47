"""The lab must notice harm, or the tests that rest on it prove nothing."""

import pytest
from lab import ApiError
from lab.manifests import budget, daemonset, deployment, job, pod, service, statefulset
from lab.objects import is_ready, node_of


def test_referee_sees_an_outage_and_pods_killed_with_their_node(lab):
    lab.machines.add_pool("blue", 1)
    lab.apply(deployment("web", namespace="shop"), statefulset("db", 2), daemonset("agent"), service("db"))
    lab.machines.add_pool("green", 1)
    assert lab.referee.dark() == []

    lab.machines.remove("blue-1")

    lab.wait_for(lambda: lab.referee["shop/web"].serving == 1, "web to come back")
    assert lab.referee.dark() == ["db", "shop/web"]
    assert (lab.referee["shop/web"].fewest, lab.referee["shop/web"].starts) == (0, 1)
    assert len(lab.referee.killed) == 3


def test_volume_follows_its_pod_and_a_budget_holds(lab):
    lab.machines.add_pool("blue", 2, zone="a")
    lab.apply(statefulset("db", storage="lab"), deployment("web"), budget("web", min_available=1))
    (first,) = lab.nodes_of("db")
    lab.api.patch("nodes", first, {"spec": {"unschedulable": True}})

    lab.api.evict("db-0")

    lab.wait_for(lambda: lab.referee["db"].starts == 1 and lab.referee["db"].serving == 1, "db to move")
    assert {item["spec"]["nodeName"] for item in lab.api.list("volumeattachments")} == {"blue-1", "blue-2"} - {first}
    with pytest.raises(ApiError, match="429"):
        lab.api.evict(lab.pods("web")[0]["metadata"]["name"])


def test_pods_misbehave_as_told(lab):
    lab.machines.add_pool("blue", 2)
    lab.apply(pod("ill", crash="pool=green", node="blue-1"), pod("lost", node="blue-2"), job("once", complete_after=0))

    lab.behave("ill", crash=True, crash_reason="OOMKilled")
    lab.machines.fail("blue-2")
    lab.api.delete("pods", "lost")

    def ill():
        return lab.api.get("pods", "ill")["status"]["containerStatuses"][0]

    lab.wait_for(lambda: ill()["restartCount"] >= 2, "restarts")
    assert ill()["lastState"]["terminated"]["reason"] == "OOMKilled"
    assert not is_ready(lab.api.get("pods", "lost"))


def test_audit_tells_users_apart_and_reset_leaves_nothing(lab):
    lab.machines.add_pool("blue", 1)
    lab.apply(statefulset("db", storage="lab", namespace="shop"))
    command = f"{lab.bin}/kubectl -n kube-system create configmap record"

    run = lab.tasks([{"ansible.builtin.command": command}]).succeeded()
    assert lab.kubectl("get", "nodes", user="alice").returncode == 1

    assert (run.changed, run.result["stdout"]) == (1, "configmap/record created")
    assert [(write.verb, write.resource, write.code) for write in lab.audit.writes()] == [("create", "configmaps", 201)]
    assert lab.audit.requests("alice")[-1].code == 403
    lab.reset()
    for resource in ("nodes", "pods", "persistentvolumes", "volumeattachments", "statefulsets"):
        assert lab.api.list(resource) == []
    assert not lab.api.find("configmaps", "record", "kube-system")
    assert not lab.api.find("namespaces", "shop")


def test_ovh_refuses_fixed_fields_and_shrinks_unkindly(lab, ovh):
    ovh.seed_pool("small", 2, labels={"tier": "web"})
    lab.apply(pod("web", node_selector={"tier": "web"}))
    busy = node_of(lab.api.get("pods", "web"))
    with pytest.raises(ApiError, match="flavor is not editable"):
        lab.api.patch("nodepools", "small", {"spec": {"flavor": ovh.large}})

    assert lab.kubectl("scale", "nodepool", "small", "--replicas=1").returncode == 0

    lab.wait_for(lambda: busy not in ovh.pools()["small"].nodes, "the busy node to go")
    assert lab.referee.killed == ["default/web"]

    ovh.autoscaler, ovh.unneeded_seconds = True, 0
    lab.api.patch("nodepools", "small", {"spec": {"autoscale": True}})
    lab.wait_for(lambda: not ovh.pools()["small"].nodes, "the empty node to go")
    ovh.unneeded_seconds = 600
    lab.apply(pod("late"))
    assert ovh.writes == 0
