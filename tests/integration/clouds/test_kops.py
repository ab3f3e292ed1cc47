"""The kOps provider against the stand-in for the `kops` program."""

import copy
import os
import threading

import pytest
import yaml
from ansible_collections.bluegreen.nodepool.plugins.module_utils._errors import InputError, MustStopError, NodePoolError
from ansible_collections.bluegreen.nodepool.plugins.module_utils._providers.base import ByHand, Done
from ansible_collections.bluegreen.nodepool.plugins.module_utils._run import process_birth

LABEL = "kops.k8s.io/instancegroup"
ARN = "arn:aws:elasticloadbalancing:eu-west-1:123456789012:targetgroup/shop/9f8e"


def on_preview(kops, number, action):
    """Call `action` just before the preview of that number."""
    seen = []

    def hook(line):
        if line.startswith("update") and "--yes" not in line:
            seen.append(line)
            if len(seen) == number:
                action()

    kops.on_command = hook


def cut_before_apply(kops, call):
    """Leave a change in the state store, as a kill just after its write does."""
    kops.on_command = lambda line: (1, "", "Error: killed") if "--yes" in line else None
    with pytest.raises(NodePoolError, match="killed"):
        call()
    kops.on_command = lambda line: None


def test_green_is_a_relabelled_copy_and_the_autoscalers_list_stays_right(lab, start, connect):
    tag = f"k8s.io/cluster-autoscaler/node-template/label/{LABEL}"
    script = [{"name": "a.sh", "content": "export TOKEN=hush-hush"}]
    kops = start("kops", pool={"autoscaling": (1, 5), "cloudLabels": {tag: "small"}, "additionalUserData": script})
    kops.seed_pool("small-batch", 1)
    run, kubeconfig = connect(kops), lab.kubeconfig.read_bytes()

    wanted = run.create(machine_type=kops.large)

    spec = kops.stored["large"]["spec"]
    assert (spec["nodeLabels"], spec["cloudLabels"]) == ({LABEL: "large"}, {tag: "large"})
    assert spec["additionalUserData"] == script
    assert "hush-hush" not in str([wanted, run.said, run.pools()])
    assert len(kops.pools()["large"].nodes) == 2
    assert kops.autoscaler_list() == {"small": (1, 5), "small-batch": (1, 1), "large": (1, 5)}
    yours, side_effects = run.said[:2]
    assert "create AutoscalingGroup/large.shop.k8s.local (MinSize 2, MaxSize 5)" in yours
    assert "addons-cluster-autoscaler" in side_effects

    scaling = run.pools()["small"].scaling
    run.finish("set_scaling", run.pools()["small"], None)
    assert "small" not in kops.autoscaler_list()
    run.finish("set_scaling", run.pools()["small"], scaling)
    assert "autoscale" not in kops.stored["small"]["spec"]
    run.finish("delete", "small")

    assert kops.autoscaler_list() == {"small-batch": (1, 1), "large": (1, 5)}
    assert lab.kubeconfig.read_bytes() == kubeconfig
    assert not [line for line in kops.commands if line.startswith(("rolling-update", "reconcile"))]


def test_nodes_are_matched_without_their_label_and_against_a_wrong_one(start, connect):
    kops = start("kops", pool={"nodeLabels": {}})
    clone = kops.seed_pool("clone", 1, nodeLabels={LABEL: "small"})
    kops.lists_node_names = False

    pools = connect(kops).pools()

    assert {name: sorted(node.name for node in pool.nodes) for name, pool in pools.items()} == {
        "small": kops.pools()["small"].nodes,
        "clone": clone,
    }


@pytest.mark.parametrize("minor", [22, 34])
def test_drift_and_deletions_stop_everything_unless_allowed(start, connect, minor):
    kops = start("kops", size=1, minor=minor)
    kops.deferred = [("target-group", f"{ARN}-old"), ("network-load-balancer", "arn:aws:elb:loadbalancer/net/api/1")]
    assert connect(kops).review() == {}
    kops.store("bastions", 1, role="Bastion")
    kops.doomed = [("SecurityGroupRule", "sg-1: port=22")]

    drift = connect(kops).review()["kops_drift"]
    with pytest.raises(NodePoolError, match=r"Nothing was applied.*bastions"):
        connect(kops).create()

    assert (drift.verdict, drift.consent) == ("blocked", "drift")
    assert "delete SecurityGroupRule/sg-1: port=22, create AutoscalingGroup/bastions.shop.k8s.local" in drift.cause
    assert kops.writes == 0

    allowed = connect(kops, allow=["drift"])
    allowed.create()
    assert "bastions" in allowed.run.warnings[0]


def test_a_stop_after_our_write_takes_it_back(start, connect):
    kops = start("kops", size=1, pool={"autoscaling": (1, 3)})
    before = copy.deepcopy(kops.stored)
    troubles = {
        "delete IAMRole/nodes": lambda: kops.doomed.append(("IAMRole", "nodes")),
        "no closing line": lambda: setattr(kops, "garble", lambda text: text[: len(text) // 2]),
        "Someone else edited": lambda: kops.cluster["spec"].update(sshAccess=[str(len(kops.commands))]),
    }
    changes = (lambda run: run.create(), lambda run: run.finish("set_scaling", run.pools()["small"], None))

    for cause, trouble in troubles.items():
        for change in changes:
            on_preview(kops, 2, trouble)
            with pytest.raises(NodePoolError, match=f"taken back.*{cause}"):
                change(connect(kops))
            assert (kops.stored, kops.applies) == (before, 0)
            kops.doomed, kops.garble = [], str


def test_a_group_that_someone_applied_meanwhile_is_not_taken_back(lab, start, connect):
    kops = start("kops", size=1)

    def apply_it():
        kops.apply()
        lab.wait_for(lambda: kops.pools()["large"].nodes, "a machine")
        kops.doomed.append(("IAMRole", "nodes"))

    on_preview(kops, 2, apply_it)
    with pytest.raises(NodePoolError, match="so it stays"):
        connect(kops).create()

    assert kops.pools()["large"].nodes


def test_machines_that_never_joined_count_only_while_some_node_is_unaccounted_for(lab, start, connect):
    kops = start("kops", size=1)
    lab.api.delete("nodes", kops.pools()["small"].nodes[0])
    assert connect(kops).pools()["small"].machines == 0

    lab.machines.add("unknown")
    assert connect(kops).pools()["small"].machines == 1


def test_a_preview_that_cannot_be_read_blocks_even_with_consent(start, connect):
    kops = start("kops", size=1)
    kops.garble = lambda text: "Will replace resources:\n  Instance/a\n\nMust specify --yes to apply changes\n"

    finding = connect(kops, allow=["drift"]).review()["kops_preview"]

    assert (finding.verdict, finding.consent) == ("blocked", None)


def test_a_pending_lower_size_is_never_applied(start, connect):
    kops = start("kops")
    kops.stored["small"]["spec"].update(minSize=1, maxSize=1)

    assert connect(kops).review()["kops_pending_shrink"].consent is None
    with pytest.raises(NodePoolError, match="would end nodes undrained"):
        connect(kops, allow=["drift"]).create()

    assert kops.applies == 0
    assert "large" not in kops.stored


def test_what_a_cut_run_left_is_not_drift_but_what_came_since_is(start, connect):
    kops = start("kops", size=1, pool={"autoscaling": (1, 3), "warmPool": {"enableLifecycleHook": True}})
    wanted = connect(kops).design("large", "small")
    cut_before_apply(kops, lambda: connect(kops).step("create", wanted))
    assert connect(kops).review() == {}

    kops.cluster["spec"]["clusterAutoscaler"]["expander"] = "priority"
    with pytest.raises(NodePoolError, match=r"drift.*addons-cluster-autoscaler"):
        connect(kops).step("create", wanted)
    del kops.cluster["spec"]["clusterAutoscaler"]["expander"]

    run = connect(kops)
    run.finish("create", wanted)
    cut_before_apply(kops, lambda: run.step("set_scaling", run.pools()["small"], None))
    connect(kops).finish("set_scaling", run.pools()["small"], None)
    assert kops.autoscaler_list() == {"large": (1, 3)}


def test_a_group_that_was_never_applied_is_removed_without_being_built(start, connect):
    kops = start("kops", size=1, pool={"autoscaling": (1, 3)})
    cut_before_apply(kops, connect(kops).create)
    applies, run = kops.applies, connect(kops)

    run.finish("set_scaling", run.pools()["large"], None)
    run.finish("delete", "large")

    assert (kops.applies, list(kops.pools())) == (applies, ["small"])


def test_sizes_move_by_the_bounds_and_only_a_designed_shrink_ends_a_machine(start, connect):
    kops = start("kops", pool={"autoscaling": (1, 4)})
    run = connect(kops)
    wider = run.design("small", spec={"maxSize": 6})
    kops.autoscale("small")

    run.finish("update", wider)
    assert len(kops.pools()["small"].nodes) == 3

    for size in (4, 2):
        run.finish("update", run.design("small", size=size))
        assert (len(kops.pools()["small"].nodes), kops.autoscaler_list()) == (size, {"small": (1, 6)})


def test_terraform_is_told_what_to_apply(start, connect):
    kops = start("kops", size=1, terraform=True)
    wanted = connect(kops).design("large", "small")

    steps = [connect(kops).step("create", wanted) for _ in range(2)]
    assert steps[0] == steps[1]
    assert isinstance(steps[0], ByHand)
    assert "kops update cluster --target=terraform" in steps[0].instructions
    kops.apply()
    kops.lab.wait_for(lambda: kops.pools()["large"].nodes, "Terraform's machines")
    connect(kops).finish("create", wanted)

    assert "kops delete instancegroup small --yes" in connect(kops).step("delete", "small").instructions
    assert (kops.writes, kops.applies) == (1, 0)
    kops.delete_group("small")
    connect(kops).finish("delete", "small")


def test_a_resize_never_upgrades_silently(start, connect):
    kops = start("kops", size=1)
    running = kops.cluster["spec"]["kubernetesVersion"]
    kops.cluster["spec"]["kubernetesVersion"] = patched = running + "9"
    kops.apply()
    assert connect(kops).review()["version_change"].remedy.endswith(f"nodepool_version: v{patched}")
    assert connect(kops).review(version=patched) == {}

    kops.cluster["spec"]["kubernetesVersion"] = "1.99.0"
    assert "version_skew" in connect(kops).review(version="1.99.0")


def test_bad_input_is_named_and_writes_nothing(lab, start, connect):
    kops = start("kops", size=1, pool={"mixedInstancesPolicy": {"instances": ["t3.large"]}})
    run = connect(kops)
    cases = {
        "Only groups with the role Node": lambda: run.design("control-plane"),
        "has the role Master": lambda: run.step("delete", "control-plane"),
        "has the role Bastion": lambda: run.design("large", "small", spec={"role": "Bastion"}),
        "Karpenter manages": lambda: run.design("large", "small", spec={"manager": "Karpenter"}),
        "Did you mean rootVolumeSize": lambda: run.design("large", "small", spec={"rootVolumSize": 9}),
        "not a kOps taint": lambda: run.design("large", "small", spec={"taints": [{"key": "a"}]}),
        "no subnet 'mars-1'": lambda: run.design("large", "small", spec={"subnets": ["mars-1"]}),
        "would win over m5.xlarge": lambda: run.design("large", "small", machine_type="m5.xlarge"),
        "not a legal kOps pool name": lambda: run.design("--yes", "small"),
        "KOPS_STATE_STORE": lambda: connect(kops, state=None),
        "no-such-kops is not found": lambda: connect(kops, executable="no-such-kops"),
        'cluster not found "typo".*Check name': lambda: connect(kops, name="typo").pools(),
    }
    for message, case in cases.items():
        with pytest.raises(NodePoolError, match=message):
            case()
    assert kops.writes == 0

    lab.machines.add("stranger", {LABEL: "small"}, provider_id="aws:///eu-west-1a/i-0")
    with pytest.raises(InputError, match="different clusters"):
        run.provider.pools([node for node in run.nodes() if node.name == "stranger"])
    kops.minor = 21
    with pytest.raises(InputError, match=r"kops 1\.22 or later"):
        connect(kops).pools()


def test_a_throttled_read_is_tried_again(start, connect):
    kops = start("kops", size=0)
    run, refusals = connect(kops), [(1, "", "Error: RequestLimitExceeded")]
    run.pools()
    kops.on_command = lambda line: refusals.pop() if refusals else None

    assert run.step("machines_gone", ["aws:///eu-west-1a/i-0"]) == Done()
    assert not refusals


def test_kops_ends_with_a_cancelled_run(start, connect):
    kops = start("kops", size=1)
    run, ended = connect(kops), threading.Event()
    run.run.playbook_pid, run.run.playbook_birth = os.getpid(), process_birth(os.getpid())

    def cancel():
        run.run.playbook_birth = "another process"
        ended.wait(60)

    on_preview(kops, 2, cancel)
    with pytest.raises(MustStopError):
        run.create()
    ended.set()

    assert (kops.writes, kops.applies) == (1, 0)


def test_on_digital_ocean_a_pool_has_its_machines_and_nodes(start, connect):
    kops = start("kops", cloud="digitalocean", pool={"nodeLabels": {}})
    run = connect(kops)

    blue = run.pools()["small"]

    assert (blue.machines, sorted(node.name for node in blue.nodes)) == (2, kops.pools()["small"].nodes)
    assert {machine.pool for machine in run.provider.machines(blue, run.nodes())} == {"small", "control-plane"}


def test_a_target_group_that_was_attached_outside_kops_must_reach_green(start, connect):
    kops = start("kops", size=1)
    kops.seed_pool("other", 1)
    kops.attached = {"small": {"TargetGroups": [ARN]}, "other": {"TargetGroups": [f"{ARN}-other"]}}
    declared = {"externalLoadBalancers": [{"targetGroupArn": ARN}]}
    run = connect(kops, allow=["drift", "left_behind"])

    (finding,) = run.review().values()
    with pytest.raises(NodePoolError, match="would be left with no target"):
        run.step("delete", "small")

    assert (finding.code, finding.consent, kops.writes) == ("kops_balancer", None, 0)
    assert f"{{targetGroupArn: {ARN}}}" in finding.remedy
    assert connect(kops).review(spec=declared) == {}

    kops.stored["small"]["spec"] |= declared  # The remedy.
    assert connect(kops).review() == {}
    assert (
        connect(kops).review(spec={"externalLoadBalancers": []})["kops_balancer"].consent == "left_behind:balancer/shop"
    )
    connect(kops).create()
    connect(kops).finish("delete", "small")
    assert kops.stored["large"]["spec"]["externalLoadBalancers"] == declared["externalLoadBalancers"]


@pytest.mark.parametrize(("minor", "field"), [(28, "TargetGroups"), (34, "LoadBalancers")])
def test_no_consent_lets_an_update_detach_a_balancer(start, connect, minor, field):
    kops = start("kops", size=1, minor=minor)
    kops.attached = {"small": {field: ["shop-front"]}}

    assert connect(kops).review()["kops_balancer"].consent is None
    with pytest.raises(NodePoolError, match="shop-front, which an update would so detach"):
        connect(kops, allow=["drift"]).create()

    assert kops.writes == 0


def test_on_gce_an_old_release_never_takes_a_group_down_to_its_minimum(lab, start, connect):
    kops = start("kops", size=1, cloud="gce", minor=32, pool={"autoscaling": (1, 4)})
    connect(kops).create(size=2)
    assert (kops.stored["large"]["spec"]["minSize"], lab.machines.ended) == (2, [])

    kops.autoscale("small")
    assert connect(kops).review("third")["kops_pending_shrink"].consent is None
    with pytest.raises(NodePoolError, match="would end nodes undrained"):
        connect(kops, allow=["drift"]).create("third")
    assert lab.machines.ended == []

    kops.patch = 1
    connect(kops).create("third", size=2)
    assert (kops.stored["third"]["spec"]["minSize"], len(kops.pools()["third"].nodes), lab.machines.ended) == (1, 2, [])


def test_what_kops_stores_in_another_form_is_no_change(start, connect):
    kops = start("kops", size=1, pool={"taints": [{"key": "a", "effect": "NoSchedule"}]})
    spec = {"taints": [], "maxInstanceLifetime": "48h", "autoscalePriority": 0, "tenancy": ""}
    run = connect(kops)
    run.create(spec=spec)
    writes, again = kops.writes, run.design("large", spec=spec)

    assert run.provider.changes(run.pools()["large"], again) == []
    connect(kops).finish("update", again)
    assert kops.writes == writes
    longer = run.design("large", spec={"maxInstanceLifetime": "49h"})
    assert [change.field for change in run.provider.changes(run.pools()["large"], longer)] == ["maxInstanceLifetime"]


@pytest.mark.parametrize("minor", [30, 33, 34])
def test_nodes_are_matched_on_gce_behind_a_tunnel(lab, start, connect, tmp_path, minor):
    kops = start("kops", size=1, cloud="gce", minor=minor, pool={"nodeLabels": {}})
    kops.reaches_api = False
    config = yaml.safe_load(lab.kubeconfig.read_text())
    config["clusters"][0]["cluster"]["tls-server-name"] = "localhost"
    (tmp_path / "config").write_text(yaml.safe_dump(config))

    blue = connect(kops, kubeconfig=tmp_path / "config").pools()["small"]

    assert [node.name for node in blue.nodes] == kops.pools()["small"].nodes
    if minor != 33:  # Which cannot be told to read it.
        assert kops.kubeconfig_seen["clusters"][0]["cluster"]["tls-server-name"] == "localhost"


def test_a_deletion_leaves_no_drift_for_the_next_migration_and_applies_none(start, connect):
    kops = start("kops", size=0)
    kops.cluster["spec"]["clusterAutoscaler"]["expander"] = "priority"
    kops.seed_pool("small", 1, autoscaling=(1, 3), iam={"profile": "old"})
    kops.seed_pool("large", 1, iam={"profile": "new"})
    for name in ("cut", "last"):
        kops.seed_pool(name, 1, autoscale=False)

    connect(kops).finish("delete", "small")
    assert connect(kops).review("next", "large") == {}

    kops.delete_group("cut")  # As a run that was killed just after it.
    connect(kops).finish("delete", "cut")
    assert connect(kops).review("next", "large") == {}

    kops.store("bastions", 1, role="Bastion")
    applies, run = kops.applies, connect(kops)
    run.finish("delete", "last")
    assert (kops.applies, list(kops.pools())) == (applies, ["large"])
    assert "last is deleted, but the add-ons may name it" in run.run.warnings[0]
