"""A pod with no preStop hook leaves its Services before it is evicted, unless a policy would notice."""

from datetime import datetime

from lab.manifests import budget, deployment, service, statefulset

DRAIN = {"selector": "pool=blue", "endpoint_drain": "2s"}
HOOK = {"lifecycle": {"preStop": {"sleep": {"seconds": 5}}}}


def network_policy(name, spec):
    return {"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy", "metadata": {"name": name}, "spec": spec}


def cluster(lab, *objects):
    lab.machines.add_pool("blue", 1)
    lab.apply(*objects)
    lab.machines.add_pool("green", 1)


def withdrawals(lab):
    """Return {app: the write} for each pod that lost a label other than its template hash."""
    patches = (write for write in lab.audit.writes() if (write.verb, write.resource) == ("patch", "pods"))
    return {
        write.name.split("-")[0]: write
        for write in patches
        if write.code == 200 and "pod-template-hash" not in write.body["metadata"]["labels"]
    }


def warned(result):
    return {item["subject"].split("/")[-1] for item in result["findings"] if item["code"] == "abrupt_stop"}


def test_pod_leaves_its_service_first_only_where_no_policy_notices(lab):
    narrow = {"selector": {"role": "front"}}
    cluster(
        lab,
        deployment("budgeted", 2, spec={"strategy": {"rollingUpdate": {"maxSurge": 2}}}),
        [deployment(name) for name in ("plain", "guarded", "client", "local", "unserved")],
        [service(name) for name in ("plain", "budgeted", "guarded", "client", "hooked", "db")],
        deployment("hooked", container=HOOK),
        statefulset("db", 2),
        service("local", spec={"type": "NodePort", "externalTrafficPolicy": "Local"}),
        [deployment("spare", labels={"role": "front"}), service("spare", spec=narrow)],
        [budget(name, min_available=1) for name in ("budgeted", "spare")],
        network_policy("guarded", {"podSelector": {"matchLabels": {"app": "guarded"}}}),
        network_policy("db", {"ingress": [{"from": [{"podSelector": {"matchLabels": {"app": "client"}}}]}]}),
    )

    plan, _ = (
        lab.tasks(
            [
                {"bluegreen.nodepool.drain_plan_info": DRAIN},
                {"bluegreen.nodepool.node_drain": DRAIN | {"balancer_delay": 0, "balancer_drain": 0}},
            ]
        )
        .succeeded()
        .results
    )

    assert warned(plan) == {"guarded", "client", "local", "db"}
    writes = withdrawals(lab)
    labels = {app: write.body["metadata"]["labels"] for app, write in writes.items()}
    assert labels == {"plain": {"app": None}, "budgeted": {"app": None}, "spare": {"role": None}}
    evictions = {write.name: write for write in lab.audit.writes() if write.resource == "pods/eviction"}
    for write in writes.values():
        waited = datetime.fromisoformat(evictions[write.name].time) - datetime.fromisoformat(write.time)
        assert waited.total_seconds() >= 2
    assert lab.referee.dark() == []
    lab.wait_for(lambda: lab.api.get("poddisruptionbudgets", "budgeted")["status"]["currentHealthy"] == 2, "its count")


def test_a_budget_on_the_services_label_is_asked_first_and_gets_the_pod_back_when_it_falls_short(lab):
    cluster(lab, deployment("web", never_ready="pool=green"), service("web"), budget("web", min_available=1))
    (old,) = lab.pods("web")

    def is_in_service():
        return "app" in lab.api.get("pods", old["metadata"]["name"])["metadata"].get("labels", {})

    def asked():
        return [item for item in lab.audit.requests() if item.resource == "pods/eviction"]

    def require(number):
        lab.api.patch("poddisruptionbudgets", "web", {"spec": {"minAvailable": number}})

    run = lab.start_tasks([{"bluegreen.nodepool.node_drain": DRAIN | {"endpoint_drain": "1h"}}])
    (successor,) = lab.wait_for(
        lambda: {pod["metadata"]["name"] for pod in lab.pods("web")} - {old["metadata"]["name"]}, "a successor"
    )
    require(3)
    lab.behave(successor, never_ready=False)
    lab.wait_for(lambda: any(item.code == 429 for item in asked()), lambda: f"the budget's refusal: {run}")
    assert is_in_service() and not withdrawals(lab)
    require(1)
    lab.wait_for(lambda: not is_in_service(), "the withdrawal")
    assert lab.api.get("poddisruptionbudgets", "web")["status"]["disruptionsAllowed"] == 0
    require(2)
    lab.wait_for(is_in_service, "the old pod to be back under its budget")
    run.kill()

    assert {item.code for item in asked()} <= {409, 429, None}


def test_withdrawn_pod_serves_again_when_its_successor_fails_or_the_drain_is_undone(lab):
    cluster(lab, deployment("web"), service("web"))
    (old,) = lab.pods("web")
    name, original = old["metadata"]["name"], old["metadata"]["labels"]

    def labels():
        return lab.api.get("pods", name)["metadata"].get("labels", {})

    run = lab.start_tasks([{"bluegreen.nodepool.node_drain": DRAIN | {"endpoint_drain": "1h"}}])
    lab.wait_for(lambda: "app" not in labels(), lambda: f"the withdrawal: {run}")
    successor = lab.pods("web")[0]["metadata"]["name"]
    lab.behave(successor, never_ready=True)
    lab.wait_for(lambda: "app" in labels(), "the old pod to serve again")
    lab.behave(successor, never_ready=False)
    lab.wait_for(lambda: "app" not in labels(), "the second withdrawal")
    run.kill()
    lab.behave(successor, never_ready=True)
    lab.wait_for(lambda: lab.referee["web"].serving == 0, "the successor to fail again")
    for lease in lab.api.list("leases", "kube-system", labels="!apiserver.kubernetes.io/identity"):
        lab.api.delete("leases", lease["metadata"]["name"], "kube-system")  # spares the wait for the lock to lapse

    lab.tasks([{"bluegreen.nodepool.node_drain": {"selector": "pool=blue", "state": "schedulable"}}]).succeeded()

    assert labels() == original


def test_a_label_stays_only_where_a_networks_own_policy_selects_by_it(lab):
    schema = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    version = {"name": "v2", "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}
    names = {"kind": "CiliumNetworkPolicy", "plural": "ciliumnetworkpolicies"}
    definition = {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": "ciliumnetworkpolicies.cilium.io"},
        "spec": {"group": "cilium.io", "scope": "Namespaced", "names": names, "versions": [version]},
    }
    cluster(lab, definition, deployment("web"), service("web"), deployment("free"), service("free"))
    lab.wait_for(lambda: lab.api.find("apiservices", "v2.cilium.io"), "the API group")
    policy = {"apiVersion": "cilium.io/v2", "kind": "CiliumNetworkPolicy", "metadata": {"name": "web"}}
    lab.apply(policy | {"spec": {"endpointSelector": {"matchLabels": {"k8s:app": "web"}}}})

    tasks = [{f"bluegreen.nodepool.{module}": DRAIN} for module in ("drain_plan_info", "node_drain")]
    plan, _ = lab.tasks(tasks).succeeded().results

    assert warned(plan) == {"web"}
    assert [name.partition("-")[0] for name in withdrawals(lab)] == ["free"]
    assert lab.nodes_of("web") == {"green-1"}
