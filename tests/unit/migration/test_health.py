"""What counts as worse than the baseline, and for how long it may last."""

import time
from types import SimpleNamespace

import pytest
from ansible_collections.bluegreen.nodepool.plugins.module_utils._errors import NodePoolError
from ansible_collections.bluegreen.nodepool.plugins.module_utils._health import monitor
from ansible_collections.bluegreen.nodepool.plugins.module_utils._health import troubles as health
from ansible_collections.bluegreen.nodepool.plugins.module_utils._health.baseline import Baseline
from ansible_collections.bluegreen.nodepool.plugins.module_utils._kube import kinds
from ansible_collections.bluegreen.nodepool.plugins.module_utils._kube.objects import Controller, KubeObject, Node, Pod
from ansible_collections.bluegreen.nodepool.plugins.module_utils._kube.snapshot import Snapshot, WorkloadId
from ansible_collections.bluegreen.nodepool.plugins.module_utils._state.record import Notes
from ansible_collections.bluegreen.nodepool.plugins.module_utils._values import format_time

BEGAN = 1_800_000_000
BEFORE, AFTER = format_time(BEGAN - 600), format_time(BEGAN + 60)
DB = WorkloadId("StatefulSet", "shop", "db")
NO_ROOM = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": "0/2 nodes are available"}


def metadata(name, created, owner=None):
    fields = {"name": name, "namespace": "shop", "uid": name, "creationTimestamp": created}
    if owner:
        kind, parent = owner
        version = "batch/v1" if kind.endswith("Job") else "apps/v1"
        fields["ownerReferences"] = [
            {"apiVersion": version, "kind": kind, "name": parent, "uid": parent, "controller": True}
        ]
    return fields


def pod(name, node="green", *, kind="StatefulSet", ready=True, restarts=0, reason="Error", ended=AFTER, waiting=None):
    container = {"restartCount": restarts, "state": {"waiting": {"reason": waiting}} if waiting else {}}
    if restarts:
        container["lastState"] = {"terminated": {"reason": reason, "exitCode": 1, "finishedAt": ended}}
    conditions = [{"type": "Ready", "status": str(ready)}] if node else [NO_ROOM]
    created = BEFORE if node == "blue" else AFTER
    status = {"conditions": conditions, "containerStatuses": [container]}
    owner = (kind, name.partition("-")[0])
    return Pod({"metadata": metadata(name, created, owner), "spec": {"nodeName": node}, "status": status})


def failed_job(name, created=AFTER, cron_job=None):
    failure = {"type": "Failed", "status": "True", "reason": "BackoffLimitExceeded", "lastTransitionTime": created}
    owner = cron_job and ("CronJob", cron_job)
    return Controller({"metadata": metadata(name, created, owner), "status": {"conditions": [failure]}})


def node(ready=True, faults=(), taints=()):
    conditions = [{"type": "Ready", "status": str(ready)}, *({"type": kind, "status": "True"} for kind in faults)]
    spec = {"taints": [{"key": key} for key in taints]}
    return Node({"metadata": {"name": "green"}, "spec": spec, "status": {"conditions": conditions}})


def cluster(*pods, replicas=2, rolling=False, jobs=()):
    status = {"currentRevision": "1", "updateRevision": "2" if rolling else "1"}
    db = Controller({"metadata": metadata("db", BEFORE), "spec": {"replicas": replicas}, "status": status})
    return Snapshot.of({kinds.PODS: pods, kinds.STATEFUL_SETS: [db], kinds.JOBS: jobs})


WELL = cluster(pod("db-0", "blue"), pod("db-1", "blue"), pod("agent-a", "blue", kind="DaemonSet"))
MOVED = (pod("db-0"), pod("db-1"))
RAN = pod("report-x", kind="Job")


def troubles(now, before=WELL, moving=()):
    baseline = Baseline.decode(Baseline.take(before, BEGAN).encode())
    on_green = {item.controller["uid"] for item in now.all(kinds.PODS) if item.node == "green"}
    found = [
        *health.workload_troubles(now, baseline, {"green"}, BEGAN, moving, {}),
        *health.failed_jobs(now, baseline, on_green, BEGAN),
    ]
    return {trouble.key.split()[0]: trouble.final for trouble in found}


@pytest.mark.parametrize(
    ("now", "expected"),
    [
        pytest.param(cluster(*MOVED), {}, id="moved"),
        pytest.param(cluster(pod("db-0")), {"short": False}, id="a pod short"),
        pytest.param(cluster(pod("db-0"), replicas=1), {}, id="scaled down"),
        pytest.param(cluster(pod("db-0"), rolling=True), {}, id="a deploy"),
        pytest.param(cluster(rolling=True), {"short": False}, id="a deploy that takes more than it may"),
        pytest.param(cluster(*MOVED, pod("db-2", ""), pod("db-3", ""), replicas=4), {}, id="doubled, with no room"),
        pytest.param(cluster(pod("db-0"), pod("db-1", "")), {"short": False, "pending": False}, id="no room"),
        pytest.param(cluster(pod("db-0"), pod("db-1", restarts=2)), {}, id="two restarts"),
        pytest.param(cluster(pod("db-0"), pod("db-1", restarts=3)), {"restarts": True}, id="three restarts"),
        pytest.param(cluster(pod("db-0"), pod("db-1", restarts=3, ended=BEFORE)), {}, id="restarts before a hold"),
        pytest.param(cluster(pod("db-0"), pod("db-1", "other", restarts=9)), {}, id="restarts on another pool"),
        pytest.param(cluster(pod("db-0"), pod("db-1", restarts=1, reason="OOMKilled")), {"oom": True}, id="OOM"),
        pytest.param(
            cluster(pod("db-0"), pod("db-1", ready=False, waiting="ImagePullBackOff")),
            {"short": False, "start": False},
            id="no image",
        ),
        pytest.param(cluster(*MOVED, pod("new-0", restarts=9)), {}, id="a new workload that crashes"),
        pytest.param(cluster(*MOVED, pod("agent-b", kind="DaemonSet", ready=False)), {"unready": False}, id="daemon"),
        pytest.param(cluster(*MOVED, RAN, jobs=[failed_job("report")]), {"job": True}, id="a failed Job"),
        pytest.param(cluster(*MOVED, jobs=[failed_job("report")]), {}, id="a failed Job whose pods are gone"),
        pytest.param(cluster(*MOVED, RAN, jobs=[failed_job("report", BEFORE)]), {}, id="an old failed Job"),
        pytest.param(
            cluster(*MOVED, pod("report-x", "other", kind="Job"), jobs=[failed_job("report")]),
            {},
            id="a Job that failed on another pool",
        ),
    ],
)
def test_troubles_and_whether_they_are_final(now, expected):
    assert troubles(now) == expected


def test_a_moving_workload_may_be_short_but_may_not_crash():
    assert troubles(cluster(pod("db-0"), pod("db-1", ready=False, restarts=3)), moving=[DB]) == {"restarts": True}


def test_what_was_broken_is_reported_and_not_blamed():
    crashing = {"ready": False, "restarts": 9, "waiting": "CrashLoopBackOff"}
    before = cluster(pod("db-0", "blue"), pod("db-1", "blue", **crashing), jobs=[failed_job("one", BEFORE, "nightly")])
    jobs = [failed_job("two", cron_job="nightly")]

    assert troubles(cluster(pod("db-0"), pod("db-1", **crashing), pod("two-x", kind="Job"), jobs=jobs), before) == {}
    assert troubles(cluster(pod("db-1", **crashing)), before) == {"short": False}
    assert Baseline.take(before, BEGAN).already_unwell == [WorkloadId("CronJob", "shop", "nightly"), DB]


def test_nodes():
    assert not list(health.node_troubles([node(), node(False, taints=["ToBeDeletedByClusterAutoscaler"])]))
    found = health.node_troubles([node(False), node(faults=["DiskPressure", "KernelDeadlock"])])
    assert [trouble.text.partition("reports ")[2] for trouble in found] == ["not Ready", "DiskPressure, KernelDeadlock"]


def test_cron_jobs_that_have_not_run():
    given = {"never": ({}, None), "old": ({}, BEFORE), "ran": ({}, AFTER), "off": ({"suspend": True}, None)}
    items = [
        KubeObject({"metadata": metadata(name, BEFORE), "spec": spec, "status": {"lastScheduleTime": last}})
        for name, (spec, last) in given.items()
    ]
    assert health.untried_cron_jobs(Snapshot.of({kinds.CRON_JOBS: items}), BEGAN) == ["shop/never", "shop/old"]


class Watch:
    """A monitor with a grace of 60 s, on a clock that the test sets."""

    def __init__(self, ignore=()):
        self.run = SimpleNamespace(recovered_at=0.0)
        live = SimpleNamespace(kube=SimpleNamespace(run=self.run), wake=None)
        rules = monitor.HealthRules(60, ignore, ())
        self._monitor = monitor.Monitor(live, rules, Baseline.take(WELL, BEGAN), BEGAN, Notes())

    def at(self, seconds, snapshot, green=None, moving=None):
        self.run.clock = lambda: seconds
        return self._monitor.check(snapshot, [green or node()], moving)


def test_a_trouble_fails_the_run_once_it_has_lasted():
    watch, short = Watch(), cluster(pod("db-0"))
    assert watch.at(0, short) == ["StatefulSet shop/db serves with 1 pods, and had 2 before"]
    assert watch.at(50, cluster(*MOVED)) == []
    assert watch.at(55, short) == watch.at(115, short)
    with pytest.raises(NodePoolError, match=r"(?s)StatefulSet shop/db.*nodepool_health_ignore"):
        watch.at(116, short)


def test_controllers_get_time_to_catch_up_after_an_outage():
    watch, short = Watch(), cluster(pod("db-0"))
    watch.at(0, short)
    watch.run.recovered_at = time.monotonic()
    assert watch.at(100, short)
    watch.run.recovered_at -= monitor.CATCH_UP
    with pytest.raises(NodePoolError):
        watch.at(100, short)


def test_a_lost_node_counts_only_once_the_drain_is_over():
    snapshot = cluster(*MOVED, pod("agent-b", kind="DaemonSet", ready=False))
    assert Watch().at(0, snapshot, node(False), moving=[DB]) == []
    assert Watch().at(0, snapshot, node(False)) == ["node green reports not Ready"]


def test_a_workload_can_be_ignored():
    crashing = cluster(pod("db-0"), pod("db-1", restarts=3))
    assert Watch(["shop/*"]).at(0, crashing) == []
    with pytest.raises(NodePoolError, match="restarted 3 times"):
        Watch(["shop/web"]).at(0, crashing)
