"""An API server that goes away."""

import threading

import pytest

IN_EACH_PHASE = ["nodepools: POST", "pod of db: eviction", "soak begins", "nodepools: DELETE"]


def test_a_short_outage_in_each_phase_and_a_token_that_expires_in_it(scene):
    scene.deploy()
    scene.proxy.expire_token()
    outages = [
        scene.at_write(write, lambda: (scene.proxy.outage(3), scene.proxy.expire_token())) for write in IN_EACH_PHASE
    ]

    run = scene.start().succeeded()

    assert all(outage.is_set() for outage in outages)
    assert scene.proxy.unauthorized >= len(outages)
    assert "waiting: the Kubernetes API is not answering" in run.text
    scene.assert_migrated()


@pytest.mark.slow
@pytest.mark.timeout(1500)
def test_the_api_server_is_stopped_for_60_seconds_in_each_phase(lab, scene):
    """Each outage outlasts the lock's term, and the controllers lose their watches too."""
    scene.deploy()
    restarts = []

    def stop():
        for restart in restarts:
            restart.join()
        lab.stop_api_server()
        restarts.append(threading.Timer(60, lab.start_api_server))
        restarts[-1].start()

    for write in IN_EACH_PHASE[:2] + IN_EACH_PHASE[3:]:
        scene.at_write(write, stop)
    run = scene.start(soak="40s")
    try:
        run.wait_for_line("small stays, empty", timeout=800)
        stop()
        assert run.wait(600).rc == 0, run
    finally:
        for restart in restarts:
            restart.join()

    assert len(restarts) == 4
    for phase in ("provision", "drain", "soak", "retire"):
        assert f"{phase} waiting: the Kubernetes API is not answering" in run.text
    scene.assert_migrated()


def test_an_outage_past_the_limit_ends_with_the_commands_and_the_same_one_continues(scene):
    scene.deploy()
    scene.at_write("pod of db: eviction", scene.proxy.down)

    run = scene.start(api_outage="5s").failed()

    assert "has failed for 5s" in run.result["msg"]
    assert "Nodes may be cordoned and pods detached" in run.result["msg"]
    assert "To make it safe:" in run.result["msg"]
    scene.proxy.up()
    scene.follow_advice(run, "go on").succeeded()
    scene.assert_migrated()
