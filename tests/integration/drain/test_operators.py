"""Operators whose budget or webhook says no until they have acted. The test plays each operator's part."""

from lab.manifests import budget, deployment, statefulset
from lab.objects import is_serving, node_of
from lab.webhook import Webhook


def operator_budget(name, api_version, kind, selector=None, **limits):
    manifest = budget(name, **limits)
    manifest["metadata"]["ownerReferences"] = [{"apiVersion": api_version, "kind": kind, "name": name, "uid": name}]
    if selector:
        manifest["spec"]["selector"] = {"matchLabels": selector}
    return manifest


def set_role(lab, pod, role):
    lab.api.patch("pods", pod, {"metadata": {"labels": {"role": role}}})


def test_budgets_that_open_after_a_cordon(lab, drains):
    lab.apply(statefulset("postgres", 2), statefulset("engine", 2), statefulset("search", 2))
    set_role(lab, "postgres-1", "primary")
    lab.apply(
        # CloudNativePG and Zalando: the primary may go only after a switchover to a replica that has moved.
        operator_budget("postgres", "postgresql.cnpg.io/v1", "Cluster", {"role": "primary"}, min_available=1),
        # Longhorn: the budget is deleted once the node is cordoned and its volumes are safe.
        operator_budget("engine", "longhorn.io/v1beta2", "InstanceManager", min_available=2),
        # Rook and ECK: it allows one only while the data is healthy.
        operator_budget("search", "elasticsearch.k8s.elastic.co/v1", "Elasticsearch", min_available=2),
    )

    run = drains.start()
    run.wait_for_line(r"waiting: budget default/\w+ allows 0 \(\d of \d healthy\)")

    def replica_has_moved():
        replica = lab.api.find("pods", "postgres-0")
        return replica and is_serving(replica) and node_of(replica) in drains.green

    lab.wait_for(replica_has_moved, "the replica to move first")
    assert drains.evicted() == ["postgres-0"]
    assert lab.cordoned() == set(drains.blue)
    set_role(lab, "postgres-0", "primary")
    set_role(lab, "postgres-1", "replica")
    lab.api.delete("poddisruptionbudgets", "engine")
    lab.api.patch("poddisruptionbudgets", "search", {"spec": {"minAvailable": 1}})
    run.succeeded()

    assert drains.on_green("postgres", "engine", "search")
    assert lab.referee.dark() == []
    assert not any(write.resource == "poddisruptionbudgets" for write in lab.audit.writes())


def test_webhooks_that_deny_the_eviction_and_move_the_pod_themselves(lab, drains):
    lab.apply(statefulset("kafka", 2), statefulset("vm", 2), deployment("web"))
    denials = {
        "kafka": (500, "The pod will be rolled by the Strimzi Cluster Operator"),
        "vm": (429, "Eviction triggered evacuation of VMI"),
    }
    asked = set()

    def judge(request):
        assert not request["dryRun"]
        asked.add(request["name"])
        return denials.get(request["name"].split("-")[0])

    with Webhook(lab, "operators", "pods/eviction", judge):
        run = drains.start()
        for name in ("kafka-1", "vm-1", "kafka-0", "vm-0"):
            lab.wait_for(lambda name=name: name in asked, f"an eviction of {name}")
            lab.api.delete("pods", name)

            def is_back(name=name):
                pod = lab.api.find("pods", name)
                return pod and is_serving(pod) and node_of(pod) in drains.green

            lab.wait_for(is_back, f"{name} to be back")
        run.succeeded()

    assert drains.on_green("kafka", "vm", "web")
    assert [name.split("-")[0] for name in drains.evicted()] == ["web"]
    assert lab.referee.dark() == []
