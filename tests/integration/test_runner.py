"""Progress and cancel under `ansible-runner`, the engine of AWX."""

import threading

import ansible_runner
from lab.manifests import budget, deployment, job
from lab.runs import ROOT, environment, processes_of


def test_progress_arrives_while_the_drain_waits_and_no_write_follows_a_cancel(lab, ovh, tmp_path):
    ovh.seed_pool("small", 1)
    lab.apply(deployment("web"), budget("web", min_available=1), job("report"))
    lines, cancel = [], threading.Event()
    thread, runner = ansible_runner.run_async(
        private_data_dir=str(tmp_path),
        project_dir=str(ROOT),
        playbook="migrate-pool.yml",
        inventory={"clusters": {"hosts": {"shop-eu": lab.variables() | ovh.migration()}}},
        envvars=environment(tmp_path),
        event_handler=lambda event: lines.append(event.get("stdout", "")),
        cancel_callback=cancel.is_set,
        settings={"pexpect_timeout": 0.2},
        quiet=True,
    )
    waiting = "shop-eu drain 1/2 moved; waiting: default/report-"
    try:
        lab.wait_for(lambda: any(waiting in line for line in lines), lambda: f"progress in {lines}", 300)
        lab.wait_for(lambda: any(waiting in line and "(for 2" in line for line in lines), "the same wait, repeated")
    finally:
        cancel.set()
        thread.join()
    lab.wait_for(lambda: not lab.api.find("leases", "bluegreen-nodepool", "kube-system"), "the lock to be released")
    lab.audit.mark()

    # An orphaned module would now see an empty pool, record the end of the drain, and let the run go on.
    lab.behave(lab.pods("report")[0]["metadata"]["name"], complete_after=0.1)
    lab.wait_for(lambda: not lab.nodes_of("report"), "the Job to end")
    lab.wait_for(lambda: not processes_of(tmp_path), "the module to have stopped")

    assert runner.status == "canceled"
    # A renewal may just fall due, by which the keeper learns that the lock is gone.
    writes = [(write.verb, write.resource, write.code) for write in lab.audit.writes()]
    assert writes in ([], [("patch", "leases", 404)])
    assert "small" in ovh.pools()
