"""The estimate's arithmetic, on hand-made snapshots."""

import pytest
from ansible_collections.bluegreen.nodepool.plugins.module_utils._kube import kinds
from ansible_collections.bluegreen.nodepool.plugins.module_utils._kube.objects import Budget, Pod, Service
from ansible_collections.bluegreen.nodepool.plugins.module_utils._kube.snapshot import Workload, WorkloadId
from ansible_collections.bluegreen.nodepool.plugins.module_utils._migration.report import Report
from ansible_collections.bluegreen.nodepool.plugins.module_utils._plan.render import plan_data, plan_lines
from ansible_collections.bluegreen.nodepool.plugins.module_utils._run import Run
from ansible_collections.bluegreen.nodepool.plugins.module_utils._values import format_time
from ansible_collections.bluegreen.nodepool.plugins.module_utils._workloads.policy import Policy, WorkloadRule
from ansible_collections.bluegreen.nodepool.plugins.module_utils._workloads.timing import start_seconds
from hand_made_plans import app, node, plan_for, started_in
from lab.manifests import budget, service

RECREATE = {"strategy": {"type": "Recreate"}}


def plan_of(*apps, **options):
    return plan_for(apps, [node("green-1", "999")], others=[node("blue-2", "999")], **options)


def estimate_of(*apps, **options):
    return plan_data(plan_of(*apps, **options))["estimate"]


def allowing(number, name, **options):
    return {kinds.BUDGETS: [Budget(budget(name, **options) | {"status": {"disruptionsAllowed": number}})]}


def test_the_workload_with_the_longest_chain_sets_the_pace():
    estimate = estimate_of(app("slow", 1, 30), app("many", 4), app("wide", 40, 5))

    assert (estimate["drain_seconds"], estimate["pace_setter"]) == (4 * 9.5 + 1, "Deployment default/many")
    assert (estimate["limit"], estimate["gap_seconds"], estimate["unknown"]) == (None, {}, {})


def test_settling_and_leaving_a_service_lengthen_each_round():
    web = app("web", 2, spec={"minReadySeconds": 20})

    assert estimate_of(web, extra={kinds.SERVICES: [Service(service("web"))]})["drain_seconds"] == 2 * 34.5 + 1


def test_without_successors_the_budget_sets_the_width():
    queue = app("queue", 6, spec=RECREATE)

    assert estimate_of(queue)["drain_seconds"] == 6 * 9.5
    assert estimate_of(queue, extra=allowing(3, "queue", max_unavailable=3))["drain_seconds"] == 2 * 9.5


def test_a_volume_is_free_only_once_its_pod_has_stopped():
    volume = {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]}

    assert estimate_of(app("wiki", 1, spec=RECREATE, pod_spec=volume))["gap_seconds"] == {"Deployment default/wiki": 11}


def test_a_limit_that_workloads_share_is_named():
    apps = [app(f"web-{index}", 1) for index in range(8)]
    queues = [app(f"queue-{index}", 2, spec=RECREATE, labels={"tier": "queue"}) for index in range(3)]
    shared = allowing(1, "queues", spec={"selector": {"matchLabels": {"app": None, "tier": "queue"}}})

    capped, budgeted = estimate_of(*apps, policy=Policy(max_in_flight=2)), estimate_of(*queues, extra=shared)

    assert (capped["drain_seconds"], capped["limit"]) == (4 * 9.5, "max_in_flight")
    assert (budgeted["drain_seconds"], budgeted["limit"]) == (6 * 9.5, "budget default/queues")


@pytest.mark.parametrize(
    ("options", "seconds"),
    [
        ({}, 11),
        ({"policy": Policy(batch_size=1, batch_pause=60)}, 81),
        ({"steps": (("blue-2",),)}, 21),
        ({"turn_of": lambda item: item.workload.id.name == "one"}, 21),
    ],
)
def test_what_moves_in_turn_adds_up(options, seconds):
    assert (
        estimate_of(app("one", 1), app("two", 1, annotations={"on": "blue-2"}), **options)["drain_seconds"] == seconds
    )


def test_a_gap_follows_the_rest_and_is_shown_everywhere(tmp_path):
    plan = plan_of(app("web", 1), app("wiki", 1, 69, spec=RECREATE))
    report = Report(str(tmp_path), Run(cluster="shop"), "small", "large")
    report.note_plan(plan)
    report.write("planned", "planned", None, "")

    lines = ["The drain takes about 1m20s; Deployment default/wiki sets the pace", "  gaps: default/wiki about 1m10s"]
    assert plan_data(plan)["estimate"]["gap_seconds"] == {"Deployment default/wiki": 70}
    assert "\n".join(lines) in "\n".join(plan_lines(plan))
    assert all(text in (tmp_path / "shop.html").read_text() for text in (*lines, "gap (about 1m10s)"))


def test_it_says_what_it_cannot_tell():
    policy = Policy(rules=(WorkloadRule("*/checked", ready_check=("true",)),))
    blank = app("blank", 1, None, spec=RECREATE)
    job = app("job", 1, labels={"cluster.x-k8s.io/drain": "wait-completed"})

    plan = plan_of(app("checked", 1), blank, job, policy=policy)

    assert any(line.startswith("The drain takes about 20s or more") for line in plan_lines(plan))
    assert [line for line in plan_lines(plan) if line.startswith(("  gaps", "  unsure"))] == [
        "  gaps: default/blank unknown",
        "  unsure of default/blank: no pod has a record of its start",
        "  unsure of default/checked: its own checks say when a pod may go",
        "  unsure of default/job: the drain waits for it to end",
    ]
    assert estimate_of(blank)["drain_seconds"] is None
    assert any("cannot be estimated" in line for line in plan_lines(plan_of(blank)))


RESTARTED = [{"restartCount": 1, "state": {"running": {"startedAt": format_time(1000 + 5000)}}}]


@pytest.mark.parametrize(
    ("pods", "seconds"),
    [
        ([started_in(4), started_in(900), started_in(6)], 6),
        ([started_in(4, ready_after=900)], 4),
        ([started_in(4, ready_after=30) | {"spec": {"readinessGates": [{"conditionType": "x"}]}}], 30),
        ([started_in(5007, containerStatuses=RESTARTED)], 7),
        ([started_in(86400)], None),
        ([started_in(-5)], None),
    ],
)
def test_a_later_change_of_readiness_is_not_taken_for_a_start(pods, seconds):
    made = [Pod({"metadata": {"name": "web"}, **raw}) for raw in pods]

    assert start_seconds(Workload(WorkloadId("Deployment", "shop", "web"), None, made)) == seconds
