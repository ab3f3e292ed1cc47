"""What real clusters have, and a cluster made of plain Deployments has not."""

import re

import pytest
from lab import charts
from lab.manifests import budget, deployment, pod, service, statefulset
from lab.objects import merged
from lab.runs import ROOT

ADMISSION = "admissionregistration.k8s.io/v1"
CHARTS = ROOT.parent / "shared/charts"


def refuse(lab, name, operation, expression):
    """A policy for the pods of the app `name`, and one pod's dry run that shows it to be in force."""
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": [operation], "resources": ["pods"]}
    matching = {"resourceRules": [rule], "objectSelector": {"matchLabels": {"app": name}}}
    header = {"apiVersion": ADMISSION, "metadata": {"name": name}}
    policy = {"matchConstraints": matching, "validations": [{"expression": expression}]}
    binding = {"policyName": name, "validationActions": ["Deny"]}
    lab.apply(
        header | {"kind": "ValidatingAdmissionPolicy", "spec": policy},
        header | {"kind": "ValidatingAdmissionPolicyBinding", "spec": binding},
    )
    words = ["run", "trial", "--image=x", f"--labels=app={name}"]
    if operation == "UPDATE":
        words = ["annotate", "pod", lab.pods(name)[0]["metadata"]["name"], "a=b"]
    lab.wait_for(lambda: lab.kubectl(*words, "--dry-run=server").returncode, "the policy to hold")


def owned(name, kind, **options):
    owner = {"apiVersion": "lab.test/v1", "kind": kind, "name": name, "uid": "1", "controller": True}
    return merged(pod(name, **options), {"metadata": {"ownerReferences": [owner]}})


def evicted(lab):
    return [write.name for write in lab.audit.writes() if write.resource == "pods/eviction"]


def test_pods_move_by_how_they_behave(lab, ovh):
    (node,) = ovh.seed_pool("small", 1)
    twins = [statefulset(name, labels={"role": "shard"}, start_seconds=2) for name in ("a", "b")]
    bound = {"nodeSelectorTerms": [{"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}]}
    agent = {"affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": bound}}}
    shards = service("shards")
    shards["spec"]["selector"] = {"role": "shard"}
    lab.apply(
        *twins,
        shards,
        owned("step", "Workflow", pod_spec={"restartPolicy": "Never"}),
        owned("probe", "ExtendedDaemonSetReplicaSet", pod_spec=agent, tolerations=[{"operator": "Exists"}]),
        deployment("old", 2),
        statefulset("lone", start_seconds=3),
        statefulset("lone", namespace="other", start_seconds=3),
    )
    refuse(lab, "old", "UPDATE", "false")
    lab.audit.mark()

    # Not even this consent lets both shards go at once, or ends the step.
    run = lab.start_playbook("migrate-pool.yml", ovh.migration() | {"nodepool_allow": ["downtime"]})
    lab.wait_for(lambda: {"a-0", "b-0"} <= set(evicted(lab)) or run.rc is not None, lambda: repr(run), 200)
    run.wait_for_line("default/step: It is running to completion")
    assert "lone-0" not in evicted(lab), "a gap comes last"
    lab.behave("step", complete_after=0.1)
    run.succeeded()

    assert not {"step", "probe"} & set(evicted(lab))
    assert not [write for write in lab.audit.writes() if write.verb == "patch" and write.name.startswith("old-")]
    assert lab.referee["old"].fewest == 1
    assert re.search(r"^lab drain dark: default/lone; ", run.output, re.MULTILINE), run
    for pair in (("a", "b"), ("lone", "other/lone")):
        first, second = sorted(lab.referee[name].moments for name in pair)
        assert first[-1] < second[0], f"{pair} were away together"


def test_what_the_cluster_would_refuse_is_known_before_the_first_write(lab, ovh):
    ovh.seed_pool("small", 1)
    lab.apply(statefulset("db", 2, namespace="strict"), statefulset("banned", 2), statefulset("ours", 2))
    lab.apply(deployment("stuck", spec={"progressDeadlineSeconds": 1}), budget("stuck", min_available=1))
    lab.api.patch(
        "deployments", "stuck", {"spec": {"template": {"metadata": {"annotations": {"lab/never-ready": "true"}}}}}
    )
    lab.api.patch(
        "namespaces", "strict", {"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}}
    )
    refuse(lab, "banned", "CREATE", "false")
    refuse(lab, "ours", "CREATE", "request.userInfo.username.startsWith('system:')")
    lab.wait_for(lambda: "DeadlineExceeded" in str(lab.api.get("deployments", "stuck")["status"]), "the deadline")
    ovh.seed_pool("third", 1)
    lab.audit.mark()

    # With Ansible's stock output.
    stock = {"ANSIBLE_CALLBACK_RESULT_FORMAT": "json"}
    run = lab.playbook("migrate-pool.yml", ovh.migration(), env=stock).failed()

    found = {(item["verdict"], item["code"], item["subject"].split()[-1]) for item in run.result["plan"]["findings"]}
    assert {item for item in found if item[0] == "blocked"} == {
        ("blocked", "pod_refused", "strict/db"),
        ("blocked", "pod_refused", "default/banned"),
        ("blocked", "rollout_stuck", "default/stuck"),
    }
    assert {("warning", "not_rehearsed", "default/ours"), ("warning", "other_nodes", "Cluster")} <= found
    assert run.output.count("violates PodSecurity") == 1 and '"findings"' not in run.output
    assert run.output.index("WARNING") < run.output.index("BLOCKED") and "Blocked: 3 blockers" in run.output
    assert lab.audit.writes() == []


@pytest.mark.slow
def test_the_drain_quotes_a_controllers_refusal_that_the_plan_could_not_see(lab):
    lab.machines.add_pool("blue", 1)
    lab.apply(statefulset("db", 2))
    lab.machines.add_pool("green", 1)
    refuse(lab, "db", "CREATE", "request.userInfo.username == 'product'")

    run = lab.start_tasks([{"bluegreen.nodepool.node_drain": {"selector": "pool=blue"}}])

    run.wait_for_line("db awaits a new pod, which cannot be created: .*ValidatingAdmissionPolicy")
    assert lab.referee["db"].fewest == 1


def test_a_pod_with_no_probe_must_run_for_a_while_and_the_summary_says_where_pods_went(lab, ovh):
    ovh.seed_pool("small", 1)
    lab.apply(deployment("web", probe=False, crash="nodepool=large", crash_after=4), service("web"))

    run = lab.playbook("migrate-pool.yml", ovh.migration()).failed()

    assert "Health is worse" in run.text
    assert lab.referee.dark() == []

    (third,) = ovh.seed_pool("third", 1)
    lab.api.patch("nodes", ovh.pools()["large"].nodes[0], {"spec": {"taints": [{"key": "a", "effect": "NoSchedule"}]}})
    again = lab.playbook("migrate-pool.yml", ovh.migration()).succeeded()
    assert f"from small: 0 to large, 1 to other nodes ({third})" in again.text


@pytest.mark.skipif(not CHARTS.is_dir(), reason="the popular projects' manifests are not beside the checkout")
def test_popular_projects_at_their_defaults_have_a_plan_that_can_be_read_and_pasted(lab, ovh):
    variables = charts.seed(lab, ovh, CHARTS)

    blocked = lab.playbook("migrate-pool.yml", variables, "--check").failed()

    plan = blocked.result["plan"]
    lost = {item["subject"] for item in plan["findings"] if item["code"] == "local_data"}
    assert lost == {"Deployment grafana/grafana", "Deployment monitoring/grafana", "Deployment boutique/redis-cart"}
    assert len(plan["allow"]) <= 14 and len(blocked.output) <= 12_000, blocked
    quick = {"nodepool_balancer_delay": 1, "nodepool_balancer_drain": 1}
    lab.playbook("migrate-pool.yml", variables | quick | {"nodepool_allow": plan["allow"]}).succeeded()
    assert list(charts.faults(lab, plan)) == []
