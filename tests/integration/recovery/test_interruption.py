"""Cancels, rivals, and records that cannot be trusted."""

import signal
import time

import pytest
from chaos.state import LOCK, detached, lock_holder, records


def cancel_mid_drain(lab, scene, cancel):
    """The canary becomes Ready just after the cancel, so an orphaned module would have every reason to go on."""
    scene.deploy(never_ready="nodepool=large")
    run = scene.start()
    run.wait_for_line("trying the new nodes; waiting")
    lab.wait_for(lambda: len(lab.nodes_of("web")) == 2, "the canary")
    cancel(run)
    run.wait()
    for pod in lab.pods("web"):
        lab.behave(pod["metadata"]["name"], never_ready=False)


@pytest.mark.parametrize(
    ("number", "group"),
    [(signal.SIGKILL, False), (signal.SIGINT, True), (signal.SIGTERM, True)],
    ids=["SIGKILL", "Ctrl-C", "SIGTERM"],
)
def test_a_cancel_stops_all_writing_and_hold_pool_makes_it_safe(lab, scene, number, group):
    cancel_mid_drain(lab, scene, lambda run: run.signal(number, group=group))

    lab.wait_for(lambda: lab.referee["web"].serving == 2, "the successor to serve")
    lab.wait_for(lambda: not lock_holder(lab) and not scene.proxy.connections, "the run's processes to end", 60)
    assert [write for write in scene.writes if write != "lock: release"][-1] == "pod of web: detach"
    assert detached(lab)

    refusal = scene.start(machine_type="b3-64").failed().result["msg"]
    assert "nodepool_machine_type is 'b3-64'" in refusal
    assert "began with 'b3-32'" in refusal
    assert "To make it safe: ansible-playbook bluegreen.nodepool.hold_pool" in refusal

    scene.start("hold", blue=None, green=None).succeeded()
    scene.assert_held()
    scene.assert_none_dark()


def test_hold_pool_finishes_a_hold_that_was_cut_short(lab, scene):
    scene.deploy()
    scene.start(stop_after="drain").succeeded()
    scene.at_write("nodepools: PATCH", lambda: (run.signal(9), scene.proxy.outage(0.3)))
    run = scene.start("hold")
    run.failed()
    assert not scene.ovh.pools()["small"].autoscaling

    scene.start("hold").succeeded()
    scene.assert_held()
    lab.audit.mark()
    assert scene.start("hold").succeeded().changed == 0
    assert lab.audit.writes() == []


def test_of_two_runs_at_once_only_one_writes(lab, scene):
    scene.deploy()
    runs = {"product": scene.start(soak="1h"), "peer": scene.start(soak="1h", kubeconfig=lab.write_kubeconfig("peer"))}

    loser = lab.wait_for(lambda: next((user for user, run in runs.items() if run.rc is not None), None), "a loser", 400)

    [winner] = [run for user, run in runs.items() if user != loser]
    assert "Another run is changing this cluster" in runs[loser].failed().result["msg"]
    assert f"(pid {winner.process.pid}." in runs[loser].result["msg"]
    assert [write for write in lab.audit.writes(loser) if write.code != 409] == []
    winner.wait_for_line("small stays, empty")


def test_the_lock_of_a_machine_that_died_is_taken_over_after_a_term(lab, scene):
    cancel_mid_drain(lab, scene, lambda run: (scene.proxy.down(), run.kill()))
    holder, started = lock_holder(lab), time.monotonic()

    run = scene.start(kubeconfig=lab.write_kubeconfig("peer"))
    run.wait_for_line("taking over the lock")

    assert time.monotonic() - started >= 30
    assert holder in run.succeeded().text
    scene.assert_migrated()


def test_a_run_that_lost_the_lock_in_a_gap_writes_nothing_more(lab, scene):
    scene.deploy()

    def usurp():
        scene.proxy.outage(3)
        lab.api.patch("leases", LOCK, {"spec": {"holderIdentity": "a rival"}}, "kube-system")
        lab.audit.mark()

    scene.at_write("pod of web: detach", usurp)
    run = scene.start().failed()

    assert "lost the lock to a rival" in run.result["msg"]
    assert [write for write in lab.audit.writes() if write.resource != "leases"] == []
    assert lock_holder(lab) == "a rival"


@pytest.mark.feature
def test_the_lock_is_renewed_through_a_long_hook(lab, scene, tmp_path):
    scene.deploy()
    hook, go = tmp_path / "hook.yml", tmp_path / "go"
    hook.write_text(f"- {{name: Long hook, wait_for: {{path: {go}}}, delegate_to: localhost}}")
    run = scene.start(stop_after="provision", hooks={"after_provision": str(hook)})
    run.wait_for_line(r"included: .*hook\.yml")

    assert "Another run is changing this cluster" in scene.start("rollback").failed().result["msg"]

    go.touch()
    run.succeeded()
    assert scene.record["state"] == "running"
    assert lock_holder(lab) is None


def test_a_record_that_cannot_be_trusted_stops_every_playbook(lab, scene):
    scene.deploy()
    scene.start(stop_after="provision").succeeded()
    record = scene.record
    lab.audit.mark()

    scene.store_record(record | {"format": 3})
    assert "Upgrade the bluegreen.nodepool collection" in scene.start().failed().result["msg"]
    scene.store_record('{"format": 1, "blue": "sm')
    for playbook in ("migrate", "rollback"):
        assert "is damaged, so nothing was changed" in scene.start(playbook).failed().result["msg"]
    assert "is damaged. Restore it" in scene.start("hold").failed().result["msg"]

    assert lab.audit.writes() == []


def test_with_no_record_green_stays_and_blue_goes_only_after_a_full_soak(lab, scene):
    scene.deploy()
    scene.start(stop_after="soak").succeeded()
    scene.delete_record()

    assert "nothing is moved or deleted" in scene.start("rollback").succeeded().text
    assert set(scene.ovh.pools()) == {"small", "large"}
    assert lab.cordoned() == set()

    scene.start(stop_after="drain").succeeded()
    scene.delete_record()
    deleted_at = []
    scene.at_write("soak begins", lambda: deleted_at.append(scene.record["drained_at"]))
    scene.at_write("nodepools: DELETE", lambda: deleted_at.append(time.time()))
    started = time.time()
    scene.start(soak="15s").succeeded()

    assert started < deleted_at[0] <= deleted_at[1] - 15
    assert [record["green_created"] for record in records(lab)] == [False]
    scene.assert_migrated()
