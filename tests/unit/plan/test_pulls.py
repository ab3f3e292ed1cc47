"""Which images are pulled where, and what a puller's status says."""

import pytest
from ansible_collections.bluegreen.nodepool.plugins.module_utils._drain.puller import Progress, progress, puller_pod
from ansible_collections.bluegreen.nodepool.plugins.module_utils._kube import kinds
from ansible_collections.bluegreen.nodepool.plugins.module_utils._kube.images import full_name
from ansible_collections.bluegreen.nodepool.plugins.module_utils._kube.objects import KubeObject, Node, Pod
from ansible_collections.bluegreen.nodepool.plugins.module_utils._kube.snapshot import Snapshot
from ansible_collections.bluegreen.nodepool.plugins.module_utils._plan.pulls import PullPlanner
from ansible_collections.bluegreen.nodepool.plugins.module_utils._workloads.classify import classify_all
from ansible_collections.bluegreen.nodepool.plugins.module_utils._workloads.policy import Policy
from hand_made_plans import READY, node, objects_of
from lab.manifests import deployment
from lab.objects import merged

GREEN = [node("green-1"), node("green-2")]
HUB = "docker.io/library/"


def app(name="db", replicas=2, **options):
    return deployment(name, replicas, **{"image": f"{name}:1", "spec": {"strategy": {"type": "Recreate"}}, **options})


def having(some_node, **sizes):
    return Node(merged(some_node.raw, {"status": {"imageSizes": {f"{HUB}{name}:1": sizes[name] for name in sizes}}}))


def pulls_for(apps, nodes=GREEN, blue=None, pod=None, **policy):
    objects = objects_of(apps, {kinds.NODES: [blue or node("blue-1"), *nodes]}, pod)
    snapshot, policy = Snapshot.of(objects), Policy(**policy)
    wants = PullPlanner(policy).wants(snapshot, nodes, classify_all(snapshot, {"blue-1"}, policy, 0))
    return {pull: is_needed for want in wants for pull, is_needed in want.pulls.items()}


def places(*args, **options):
    return sorted(f"{pull.image} {pull.node}" for pull in pulls_for(*args, **options))


@pytest.mark.parametrize(
    ("image", "listed"),
    [
        ("redis", "docker.io/library/redis:latest"),
        ("index.docker.io/redis:7", "docker.io/library/redis:7"),
        ("bitnami/redis:7", "docker.io/bitnami/redis:7"),
        ("localhost/app", "localhost/app:latest"),
        ("registry:5000/a/b:1@sha256:ab", "registry:5000/a/b@sha256:ab"),
    ],
)
def test_an_image_is_known_by_the_name_that_a_node_lists(image, listed):
    assert full_name(image) == listed


def test_only_a_serving_pod_with_no_successor_is_pulled_for():
    unready = {"status": {"conditions": [{"type": "Ready", "status": "False"}]}}

    assert places([app(), app("web", spec=None)]) == ["db:1 green-1", "db:1 green-2"]
    assert places([app()], pod=unready) == places([app()], pull_nodes=0) == []


def test_a_node_that_has_the_image_is_left_out_unless_its_registry_is_asked_each_time():
    nodes = [having(GREEN[0], db=1), GREEN[1]]
    started = {"status": {"containerStatuses": [{"name": "main", "imageID": "sha256:0"}]}}

    assert places([app()], nodes) == ["db:1 green-2"]
    assert places([app(annotations={"on": "blue-1,green-2"})], pod=started) == ["db:1 green-1"]
    assert len(places([app(container={"imagePullPolicy": "Always"})], nodes)) == 2


def test_it_goes_where_the_pod_can_land_and_is_meant_to():
    nodes = [node("green-1", disk="ssd"), node("green-2"), node("green-3", "10m", disk="ssd"), node("other-1", gpu="1")]
    apps = [app(node_selector={"disk": "ssd"}), app("model", node_selector={"gpu": "1"}), app("any")]

    found = places(apps, nodes, destination=frozenset({"green-1", "green-2", "green-3"}))

    assert found == ["any:1 green-1", "any:1 green-2", "db:1 green-1", "model:1 other-1"]


def test_of_too_many_nodes_the_emptiest_are_chosen():
    assert places([app(), app("busy", annotations={"on": "green-1"})], pull_nodes=1) == ["db:1 green-2"]


def test_a_disk_is_not_filled_and_a_gap_has_the_first_claim_on_it():
    blue = having(node("blue-1"), db=6 * 2**30, wiki=6 * 2**30)

    assert places([app(), app("wiki", 1)], blue=blue) == ["db:1 green-1", "wiki:1 green-1", "wiki:1 green-2"]


def test_what_admission_added_to_the_old_pod_proves_nothing_of_the_new():
    containers = [{"name": "main", "image": "db:1"}, {"name": "istio-proxy", "image": "proxy:old"}]
    admitted = {"spec": {"containers": containers, "imagePullSecrets": [{"name": "rotated-since"}]}}

    pulls = pulls_for([app()], GREEN[:1], pod=admitted)

    assert {(pull.image, pull.login.secrets): is_needed for pull, is_needed in pulls.items()} == {
        ("db:1", ()): True,
        ("proxy:old", ()): False,
    }


def puller(*limits):
    owner = Pod({"metadata": {"name": "db-0", "namespace": "default"}})
    ranges = [KubeObject({"metadata": {"name": "limits"}, "spec": {"limits": limits}})]
    return puller_pod("green-1", [("db:1", "IfNotPresent")], {"containers": [{}]}, [owner], ranges)


def test_a_puller_asks_for_the_least_that_is_allowed():
    rule = {"type": "Container", "min": {"cpu": "1"}, "maxLimitRequestRatio": {"memory": "2"}}

    sizes = [made["spec"]["containers"][0]["resources"]["limits"] for made in (puller(), puller(rule))]

    assert sizes == [{"cpu": "0", "memory": "0"}, {"cpu": "1000m", "memory": f"{32 * 2**20}000m"}]


def test_no_job_counts_a_puller_but_its_label_alone_hides_no_pod():
    made = puller()
    labelled = merged(made, {"metadata": {"name": "app"}, "spec": {"containers": [{"name": "a"}]}, "status": READY})

    snapshot = Snapshot.of({kinds.PODS: [Pod(made), Pod(labelled)]})

    assert [pod.name for pod in snapshot.pods_on("green-1")] == ["app"]


@pytest.mark.parametrize(
    ("state", "reason", "message", "expected"),
    [
        ("waiting", "ContainerCreating", "", Progress()),
        ("terminated", "ContainerStatusUnknown", "", Progress()),
        ("terminated", "StartError", "not a directory", Progress(pulled=True)),
        ("waiting", "CreateContainerError", "executable file not found", Progress(pulled=True)),
        ("waiting", "ErrImagePull", "pull QPS exceeded", Progress(False, "pull QPS exceeded")),
        ("waiting", "ErrImagePull", "manifest unknown\n", Progress(False, "manifest unknown", is_final=True)),
        ("waiting", "ErrImageNeverPull", "", Progress(False, "ErrImageNeverPull", is_final=True)),
    ],
)
def test_what_a_kubelet_says_of_a_pull(state, reason, message, expected):
    status = {"name": "image-0", "imageID": "", "state": {state: {"reason": reason, "message": message}}}

    assert progress(Pod(puller() | {"status": {"containerStatuses": [status]}}), 0) == expected
