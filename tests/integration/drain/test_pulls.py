"""Images are pulled before the pods that get no successor are evicted. `make traffic-pulls` has real kubelets."""

import math
import signal

import pytest
from chaos.cuts import kill_tree
from chaos.state import lock_holder
from lab.kubelets import Image
from lab.manifests import deployment, statefulset
from lab.objects import node_of
from lab.proxy import FaultProxy, refusal
from lab.roles import grant

IMAGE = "registry.lab.test/db:1"
NO_BUILD = "rpc error: code = NotFound desc = failed to pull and unpack image: no match for platform in manifest"
TAINT = {"key": "dedicated", "value": "db", "effect": "NoExecute"}


def pullers(lab):
    return lab.api.list("pods", labels="nodepool.bluegreen/puller")


def creations(lab, user="product"):
    return [write for write in lab.audit.writes(user) if (write.verb, write.resource) == ("create", "pods")]


def v1(kind, name, namespace="default", **fields):
    return {"apiVersion": "v1", "kind": kind, "metadata": {"name": name, "namespace": namespace}, **fields}


def quota(lab, namespace="default", **hard):
    lab.apply(v1("ResourceQuota", "quota", namespace, spec={"hard": hard}))
    lab.wait_for(lambda: lab.api.get("resourcequotas", "quota", namespace)["status"].get("used"), "the quota's status")


def test_a_pod_waits_for_its_images_under_every_rule_of_its_namespace_while_others_move(lab, drains):
    own = {"imagePullSecrets": [{"name": "login"}], "initContainers": [{"name": "first", "image": "setup:1"}]}
    lab.apply(
        statefulset("db", 2, namespace="shop", image=IMAGE, pod_spec=own, tolerations=[TAINT]),
        statefulset("cached", 2),
        deployment("web", image="web:1"),
    )
    restricted = {"pod-security.kubernetes.io/enforce": "restricted"}
    lab.api.patch("namespaces", "shop", {"metadata": {"labels": restricted}})
    lab.apply(v1("LimitRange", "least", "shop", spec={"limits": [{"type": "Container", "min": {"cpu": "20m"}}]}))
    quota(lab, "shop", **{"limits.memory": "1Gi", "pods": "4"})
    drains.green = lab.machines.add_pool("green", 1) + lab.machines.add_pool("own", 1, taints=[TAINT])
    lab.machines.add_pool("closed", 1, taints=[{"key": "gpu", "effect": "NoSchedule"}])
    lab.registry[IMAGE] = slow = Image(math.inf)

    # The plan would find that `restricted` refuses the old template.
    run = drains.start(allow=["unschedulable:shop/db"])
    lab.wait_for(lambda: drains.on_green("web", "cached") and len(pullers(lab)) == 2, "the others to move", 120)

    assert not [name for name in drains.evicted() if name.startswith("db")]
    assert {node_of(pod) for pod in pullers(lab)} == set(drains.green)
    for spec in (pod["spec"] for pod in pullers(lab)):
        assert [item["image"] for item in spec["containers"]] == ["setup:1", IMAGE]
        assert spec["imagePullSecrets"] == [{"name": "login"}]
        assert TAINT in spec["tolerations"]
        assert not spec.get("volumes")
    lab.api.patch("namespaces", "shop", {"metadata": {"labels": dict.fromkeys(restricted)}})
    for kind, name in (("limitranges", "least"), ("resourcequotas", "quota")):
        lab.api.delete(kind, name, "shop")
    slow.seconds = 0
    run.succeeded()
    assert drains.on_green("db")
    assert len(creations(lab)) == 2
    assert pullers(lab) == []


def test_an_image_with_no_build_for_one_node_stops_the_drain_before_the_gap(lab, drains):
    lab.apply(statefulset("wiki", image=IMAGE))
    lab.registry[IMAGE] = Image(error=NO_BUILD, on="kubernetes.io/hostname=green-2")

    message = drains.start(allow=["pause"], timeout="30s").failed().result["msg"]

    assert f"StatefulSet default/wiki stays where it is, since green-2 cannot pull its image {IMAGE}" in message
    assert "no match for platform" in message
    assert lab.nodes_of("wiki") <= set(drains.blue)
    assert lab.referee.dark() == pullers(lab) == []


@pytest.mark.parametrize("size", [1000, pytest.param(1001, marks=pytest.mark.slow)])
def test_an_image_with_no_index_is_known_by_its_size_on_another_architecture(lab, drains, size):
    def lists(node, size):
        status = {"images": [{"names": [IMAGE], "sizeBytes": size}]}
        lab.api.patch("nodes", node, {"status": status}, subresource="status")

    lab.apply(statefulset("wiki", image=IMAGE))
    lists(*lab.nodes_of("wiki"), 1000)
    drains.green = lab.machines.add_pool("green", 1, arch="arm64")
    run = drains.start(allow=["pause"])
    lab.wait_for(lambda: drains.evicted(), "the puller to be done", 120)

    lists("green-1", size)

    assert ("has no build for the architecture of green-1" in run.wait().output) == (size == 1000)
    assert drains.on_green("wiki") == (size != 1000)


def killed_while_pulling(lab, drains, kill):
    lab.apply(statefulset("db", 2, image=IMAGE))
    lab.registry[IMAGE] = Image(math.inf)
    run = drains.start()
    lab.wait_for(lambda: len(pullers(lab)) == 2, "the pulls to begin", 120)
    made = [write.body for write in creations(lab)]
    kill(run)
    lab.wait_for(lambda: not pullers(lab) and not lock_holder(lab), "the pullers and the lock to go", 60)
    # As they stay when the whole machine dies.
    return {lab.api.create(body)["metadata"]["name"] for body in made}


def test_a_kill_leaves_no_puller_and_going_back_removes_those_of_a_dead_machine(lab, drains):
    assert killed_while_pulling(lab, drains, lambda run: run.kill())

    lab.module("node_drain", {"selector": "pool=blue", "state": "schedulable"})

    assert pullers(lab) == []


def test_a_kill_gives_the_lock_back_though_the_pullers_cannot_be_removed(lab, drains):
    lab.apply(statefulset("db", 2, image=IMAGE))
    lab.registry[IMAGE] = Image(math.inf)
    with FaultProxy(lab) as proxy:
        run = drains.start()
        lab.wait_for(lambda: len(pullers(lab)) == 2, "the pulls to begin", 120)
        proxy.intercept = lambda request, forward: refusal(403) if "/pods" in request.path else forward()

        run.kill()

        lab.wait_for(lambda: not lock_holder(lab), "the lock to go", 60)
    assert len(pullers(lab)) == 2


def test_the_same_command_goes_on_after_a_kill_and_so_does_the_garbage_collector(lab, drains):
    left = killed_while_pulling(lab, drains, lambda run: kill_tree(run.process.pid))

    run = drains.start()
    lab.wait_for(lambda: len(now := pullers(lab)) == 2 and not left & {pod["metadata"]["name"] for pod in now}, "new")
    run.signal(signal.SIGSTOP)
    lab.api.delete("statefulsets", "db", "default")

    lab.wait_for(lambda: not pullers(lab), "the pullers to end with the pods that they pull for")


@pytest.mark.slow
@pytest.mark.parametrize(("places", "made"), [(3, 2), (2, 0)])
def test_pullers_take_turns_at_a_quota_and_a_full_one_stops_nothing(lab, drains, places, made):
    lab.apply(statefulset("db", 2, image=IMAGE))
    quota(lab, **{"count/pods": str(places), "requests.cpu": "100m"})
    lab.registry[IMAGE] = Image(1)

    run = drains.start().succeeded()

    assert drains.on_green("db")
    assert sum(write.code == 201 for write in creations(lab)) == made
    assert ("not pulling images ahead in default" in run.output) == (not made)


@pytest.mark.slow
@pytest.mark.parametrize("may_create", [False, True])
def test_the_shipped_roles_do_with_or_without_the_right_to_create_pods(lab, drains, may_create):
    lab.apply(statefulset("db", 2, image=IMAGE))
    kubeconfig = grant(lab, "alice", "bluegreen-nodepool", *["bluegreen-nodepool-rehearsal"] * may_create)

    run = drains.start(kubeconfig=kubeconfig).succeeded()

    assert drains.on_green("db")
    assert {write.code for write in creations(lab, "alice")} == {201 if may_create else 403}
    assert ("these credentials may not create pods" in run.output) != may_create
    assert pullers(lab) == []


def test_a_migration_pulls_onto_green_and_its_rollback_onto_blue(lab, ovh):
    blue = ovh.seed_pool("small", 2)
    lab.apply(statefulset("db", 2, image=IMAGE, container={"imagePullPolicy": "Always"}))
    other = ovh.seed_pool("other", 1)
    lab.registry[IMAGE] = broken = Image(error=NO_BUILD, on="nodepool=large")
    variables = ovh.migration() | {"nodepool_stop_after": "drain", "nodepool_only_green": True}

    assert "cannot pull its image" in lab.playbook("migrate-pool.yml", ovh.migration()).failed().output
    assert lab.nodes_of("db") <= set(blue)
    assert lab.cordoned() == set()
    broken.error = ""
    lab.playbook("migrate-pool.yml", variables).succeeded()
    assert not {write.body["spec"]["nodeName"] for write in creations(lab)} & {*blue, *other}
    lab.audit.mark()
    lab.playbook("rollback-pool.yml", ovh.migration()).succeeded()

    assert {write.body["spec"]["nodeName"] for write in creations(lab)} == set(blue)
    assert lab.referee.dark() == lab.referee.killed == pullers(lab) == []


def test_a_puller_whose_creation_got_no_reply_is_used_and_removed(lab, drains):
    def lose_replies(request, forward):
        reply = forward()
        return None if request.is_write and request.path.endswith("/pods") else reply

    lab.apply(statefulset("db", 2, image=IMAGE))
    with FaultProxy(lab) as proxy:
        proxy.intercept = lose_replies
        drains.start().succeeded()

    assert len(creations(lab)) == 2
    assert pullers(lab) == []
