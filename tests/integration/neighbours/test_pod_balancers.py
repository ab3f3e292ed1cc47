"""Cloud load balancers that target pods. The test plays their controllers; `make traffic` has a real HAProxy."""

from datetime import datetime

from lab.custom_owner import define
from lab.manifests import deployment, service
from lab.objects import node_of, timestamp

NEG, ALB = "cloud.google.com/load-balancer-neg-ready", "target-health.elbv2.k8s.aws/k8s-default-alb"
WAITS = {"selector": "pool=blue", "endpoint_drain": "1s", "balancer_drain": "4s", "balancer_delay": "3s"}


def gated(name, gate, sleep=None, grace=30):
    hook = sleep and {"lifecycle": {"preStop": {"exec": {"command": ["sleep", str(sleep)]}}}}
    spec = {"readinessGates": [{"conditionType": gate}], "terminationGracePeriodSeconds": grace}
    return [deployment(name, container=hook, pod_spec=spec), service(name)]


def binding(name, target_type):
    head = {"apiVersion": "elbv2.k8s.aws/v1beta1", "kind": "TargetGroupBinding", "metadata": {"name": name}}
    return head | {"spec": {"serviceRef": {"name": name, "port": 80}, "targetType": target_type}}


def open_gate(lab, app, node, reason="Healthy"):
    """Return the name of the app's pod there."""
    (pod,) = lab.wait_for(lambda: [pod for pod in lab.pods(app) if node_of(pod) == node], f"{app} on {node}")
    (gate,), name = pod["spec"]["readinessGates"], pod["metadata"]["name"]
    condition = {"type": gate["conditionType"], "status": "True", "reason": reason, "lastTransitionTime": timestamp()}
    lab.api.patch("pods", name, {"status": {"conditions": [condition]}}, subresource="status", kind="strategic")
    return name


def moments(lab, app):
    """Return when its old pod was detached, left its Service if it did, and was evicted."""
    own = (write for write in lab.audit.writes() if write.name.startswith(f"{app}-") and write.code in (200, 201))
    return [datetime.fromisoformat(write.time).timestamp() for write in own if write.resource.startswith("pods")]


def test_an_old_pod_outlasts_its_balancer_and_a_gate_that_timed_out_is_no_successor(lab):
    (blue,) = lab.machines.add_pool("blue", 1)
    define(lab, "elbv2.k8s.aws", "TargetGroupBinding", "targetgroupbindings", "v1beta1")
    apps = {"neg": (NEG, 2), "alb": (ALB,), "hooked": (ALB, 20), "killed": (NEG, 20, 2), "late": (NEG,)}
    objects = [item for name, options in apps.items() for item in gated(name, *options)]
    objects += [item for name in ("ungated", "nodes") for item in (deployment(name), service(name))]
    lab.apply(objects, binding("ungated", "ip"), binding("nodes", "instance"), wait=False)
    for name in apps:
        open_gate(lab, name, blue)
    lab.wait_serving(*objects)
    (green,) = lab.machines.add_pool("green", 1)

    run = lab.start_tasks([{"bluegreen.nodepool.node_drain": WAITS}])
    for name in apps.keys() - {"late"}:
        open_gate(lab, name, green)
    timed_out = open_gate(lab, "late", green, "LoadBalancerNegTimeout")
    lab.wait_for(
        lambda: {node_of(pod) for pod in lab.pods() if "late" not in pod["metadata"]["name"]} == {green}, "the rest"
    )
    run.wait_for_line(f"awaits {timed_out}, which is Ready only since its load balancer's gate timed out")
    assert len(moments(lab, "late")) == 1
    lab.api.delete("pods", timed_out, grace=0)
    open_gate(lab, "late", green)
    run.succeeded()

    for name in ("neg", "alb", "killed", "late", "ungated"):
        _, left, evicted = moments(lab, name)
        assert evicted - left >= 5, name
    detached, left, _ = moments(lab, "ungated")
    assert left - detached >= 3
    assert len(moments(lab, "hooked")) == 2
    findings = run.result["plan"]["findings"]
    assert [item["subject"] for item in findings if item["code"] == "no_readiness_gate"] == [
        "Deployment default/ungated"
    ]


def test_a_hold_gives_up_the_pod_that_the_balancer_has_dropped_and_not_its_successor(lab):
    (blue,) = lab.machines.add_pool("blue", 1)
    lab.apply(objects := gated("web", NEG), wait=False)
    open_gate(lab, "web", blue)
    lab.wait_serving(*objects)
    (green,) = lab.machines.add_pool("green", 1)

    run = lab.start_tasks([{"bluegreen.nodepool.node_drain": WAITS | {"balancer_drain": "1h", "timeout": "20s"}}])
    successor = open_gate(lab, "web", green)

    assert "has left its Services" in run.failed().result["msg"]
    lab.wait_for(lambda: len(lab.pods()) == 1, "the ReplicaSet to remove a pod")
    assert [pod["metadata"]["name"] for pod in lab.pods()] == [successor]
