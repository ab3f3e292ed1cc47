"""What happens between an earlier check and the removal of a pool never costs a pod."""

import time

from chaos.trial import QUICK
from lab.manifests import CSI_DRIVER, pod, service


def start_deleting(lab, scene, pool="small"):
    return lab.start_tasks([scene.ovh.pool_task(pool, state="absent")])


def retire_alone(lab, scene):
    """The role by itself, with no plan or soak before it."""
    role = {"import_role": {"name": "bluegreen.nodepool.retire"}}
    return lab.start_tasks([role], variables=scene.ovh.migration() | QUICK)


def delete_behind_its_back(lab, scene, pool):
    lab.api.delete("nodepools", pool)
    lab.wait_for(lambda: pool not in scene.ovh.pools() and not lab.api.find("nodepools", pool), f"{pool} to go")


def test_a_pod_that_lands_just_before_the_cordon_keeps_its_pool(lab, scene):
    scene.at_write(r"node: \+unschedulable", lambda: lab.apply(pod("late", node=scene.blue[0])))

    assert "still hold 1 pod: default/late" in start_deleting(lab, scene).failed().result["msg"]

    assert (list(scene.ovh.pools()), lab.cordoned(), lab.referee.killed) == (["small"], set(), [])


def test_a_node_that_joins_after_the_cordon_keeps_its_pool(lab, scene):
    def grow():
        lab.api.patch("nodepools", "small", {"spec": {"desiredNodes": 3}})
        lab.wait_for(lambda: len(lab.api.list("nodes")) == 3, "a third node")

    scene.at_write(r"node: \+unschedulable", grow)

    assert "Pods could still land on" in start_deleting(lab, scene).failed().result["msg"]

    assert (list(scene.ovh.pools()), lab.cordoned()) == (["small"], set())


def test_a_volume_that_outstays_its_pod_holds_the_drain_and_the_pool(lab, scene):
    spec = {"attacher": CSI_DRIVER, "nodeName": scene.blue[0], "source": {"persistentVolumeName": "disk"}}
    lab.api.create(
        {"apiVersion": "storage.k8s.io/v1", "kind": "VolumeAttachment", "metadata": {"name": "disk"}, "spec": spec}
    )

    assert "Volumes are still attached" in start_deleting(lab, scene).failed().result["msg"]

    drain = lab.start_tasks([{"bluegreen.nodepool.node_drain": {"nodes": scene.blue}}])
    drain.wait_for_line(f"volume disk is still attached to {scene.blue[0]}")
    lab.api.delete("volumeattachments", "disk")
    drain.succeeded()
    start_deleting(lab, scene).succeeded()
    assert scene.ovh.pools() == {}


def test_the_pools_of_an_unfinished_migration_are_left_to_it(lab, scene):
    scene.start(stop_after="provision").succeeded()
    lab.audit.mark()

    for pool in ("small", "large"):
        assert "is unfinished and uses these nodes" in start_deleting(lab, scene, pool).failed().result["msg"]

    assert lab.audit.writes() == []


def test_a_fault_after_the_soak_keeps_blue(lab, scene):
    scene.deploy(replicas=2)
    scene.start(stop_after="soak").succeeded()
    lab.behave(lab.pods("web")[0]["metadata"]["name"], crash=True, crash_reason="OOMKilled")
    lab.wait_for(lambda: "OOMKilled" in str(lab.pods("web")), "the crash")

    assert "Deployment default/web" in retire_alone(lab, scene).failed().result["msg"]

    scene.assert_held()


def test_blue_stays_when_green_has_gone_since_the_soak(lab, scene):
    scene.remember_start()
    scene.start(stop_after="soak").succeeded()
    delete_behind_its_back(lab, scene, "large")

    assert "Pool large is gone, so small stays" in retire_alone(lab, scene).failed().result["msg"]

    scene.assert_held()


def test_blue_stays_until_balancers_can_have_dropped_it(scene):
    scene.deploy(service("web", spec={"type": "NodePort"}))
    moments = []
    for write in (r"node: \+exclude-from", "nodepools: DELETE"):
        scene.at_write(write, lambda: moments.append(time.time()))

    scene.start(balancer_drain="20s").succeeded()

    excluded, deleted = moments
    assert deleted - excluded >= 20


def test_a_new_pool_with_blues_name_is_not_taken_for_blue(lab, scene):
    scene.start(stop_after="soak").succeeded()
    delete_behind_its_back(lab, scene, "small")
    scene.ovh.seed_pool("small", 1)
    lab.audit.mark()

    for playbook in ("migrate", "rollback"):
        assert "it has been recreated since" in scene.start(playbook).failed().result["msg"]

    assert lab.audit.writes() == []


def test_rollback_keeps_a_new_pool_with_greens_name(lab, scene):
    scene.start(stop_after="provision").succeeded()
    delete_behind_its_back(lab, scene, "large")
    scene.ovh.seed_pool("large", 1, scene.ovh.large)

    assert "stays, since this migration did not create it" in scene.start("rollback").succeeded().text

    assert (set(scene.ovh.pools()), lab.cordoned()) == ({"small", "large"}, set())
