"""Argo Rollouts, against a stand-in for its controller."""

import pytest
from chaos.trial import QUICK
from lab.manifests import budget, service
from lab.mirror import Mirror
from lab.objects import is_serving
from lab.rollouts import HASH, Rollouts, rollout

DETACHED = "nodepool.bluegreen/detached"


@pytest.fixture
def argo(lab):
    with Rollouts(lab) as controller:
        yield controller


def blue_green(name, replicas=1, **options):
    strategy = {"blueGreen": {"activeService": name, "previewService": f"{name}-preview"}}
    return [service(name), service(f"{name}-preview", app=name), rollout(name, replicas, strategy=strategy, **options)]


def release(lab, name):
    lab.api.patch("rollouts", name, {"spec": {"template": {"metadata": {"annotations": {"version": "2"}}}}})


def detachments(lab):
    """Return, for each app, the labels that its pods lost and whether they were left with a controller."""
    found = {}
    for write in lab.audit.writes():
        if (write.resource, write.code) == ("pods", 200) and "ownerReferences" in write.body["metadata"]:
            metadata = write.body["metadata"]
            controlled = any(owner.get("controller") for owner in metadata["ownerReferences"])
            found[write.name.partition("-")[0]] = (list(metadata["labels"]), controlled)
    return found


class EmptyServices:
    """Notes each Service that is ever left with no ready endpoint."""

    def __init__(self, lab):
        self.names = set()
        self._slices = Mirror(lab.api, "endpointslices", lab.errors, self._note)

    def _note(self, item, gone):
        if not (gone or any(endpoint["conditions"]["ready"] for endpoint in item["endpoints"] or ())):
            self.names.add(item["metadata"]["labels"]["kubernetes.io/service-name"])

    def __enter__(self):
        return self.names

    def __exit__(self, *exception):
        self._slices.stop()


def test_each_gets_a_successor_first_in_the_way_that_keeps_its_traffic(lab, ovh, argo):
    ovh.seed_pool("small", 2)
    lab.apply(
        [service("plain"), rollout("plain"), budget("plain", max_unavailable=1)],
        blue_green("spare", selector={"team": "shop"}),
        [*blue_green("paused", 2), budget("paused", min_available=1)],
        [*blue_green("budgeted", 2), budget("budgeted", max_unavailable=1)],
        [service("strict"), rollout("strict", 2, strategy={"canary": {"maxSurge": 0}})],
        wait=False,
    )
    names = ("plain", "spare", "paused", "budgeted", "strict")
    argo.wait_for("Healthy", *names)
    release(lab, "paused")
    argo.wait_for("Paused", "paused")
    lab.referee.begin(*names)
    quick = QUICK | {
        "nodepool_endpoint_drain": "1s",
        "nodepool_workloads": [{"match": "*/plain", "strategy": "restart"}],
    }

    with EmptyServices(lab) as emptied:
        run = lab.playbook("migrate-pool.yml", ovh.migration() | quick).succeeded()

    assert detachments(lab) == {"plain": ([HASH], False), "spare": (["team"], False), "paused": ([], True)}
    assert emptied == set()
    assert lab.referee.dark() == lab.referee.killed == []
    assert [len(lab.pods(name)) for name in names] == [1, 1, 3, 2, 2]
    assert not [write for write in lab.audit.writes() if write.resource.startswith(("rollouts", "replicasets"))]
    assert "not_restarted" in run.text


def test_what_cannot_have_a_successor_is_blocked_and_no_rollout_is_repinned(lab, ovh, argo):
    ovh.seed_pool("small", 2)
    pinned = rollout("pinned", 2, node_selector={"nodepool": "small"})
    lab.apply(pinned, blue_green("lone"), budget("lone", max_unavailable=1), wait=False)
    argo.wait_for("Healthy", "pinned", "lone")
    release(lab, "lone")
    argo.wait_for("Paused", "lone")

    run = lab.playbook("migrate-pool.yml", ovh.migration() | QUICK | {"nodepool_repin": True}).failed()

    blockers = {
        (item["code"], item["subject"]) for item in run.result["plan"]["findings"] if item["verdict"] == "blocked"
    }
    assert blockers == {("pinned", "Rollout default/pinned"), ("downtime", "Rollout default/lone")}
    assert lab.audit.writes() == []


def test_a_pod_goes_back_to_its_replica_set_when_its_successor_never_serves(lab, argo):
    lab.machines.add_pool("blue", 1)
    stalls = {"never_ready": "pool=green"}
    lab.apply(service("plain"), rollout("plain", **stalls), blue_green("active", **stalls), wait=False)
    argo.wait_for("Healthy", "plain", "active")
    before = {pod["metadata"]["name"]: pod["metadata"] for pod in lab.pods()}
    lab.machines.add_pool("green", 1)

    run = lab.tasks([{"bluegreen.nodepool.node_drain": {"selector": "pool=blue", "timeout": "15s"}}]).failed()

    assert "Rollout default/active awaits" in run.result["msg"]
    lab.wait_for(lambda: {pod["metadata"]["name"] for pod in lab.pods()} == before.keys(), "the successors to go")
    for pod in lab.pods():
        now, then = pod["metadata"], before[pod["metadata"]["name"]]
        assert is_serving(pod) and DETACHED not in now["annotations"]
        assert (now["labels"], now["ownerReferences"]) == (then["labels"], then["ownerReferences"])
