"""EKS's traps, in process. Every test runs with no more rights than the policy on the provider's page."""

import base64
import hashlib
import hmac
import json
import re
from functools import cache
from urllib.parse import parse_qsl, quote, urlsplit

import pytest
from ansible_collections.bluegreen.nodepool.plugins.module_utils._errors import InputError, NodePoolError
from ansible_collections.bluegreen.nodepool.plugins.module_utils._findings import Consents
from ansible_collections.bluegreen.nodepool.plugins.module_utils._kube.client import KubeClient
from ansible_collections.bluegreen.nodepool.plugins.module_utils._kube.quantities import quantity
from ansible_collections.bluegreen.nodepool.plugins.module_utils._providers.base import Done, Intent, ProviderContext
from ansible_collections.bluegreen.nodepool.plugins.module_utils._providers.registry import PROVIDERS
from ansible_collections.bluegreen.nodepool.plugins.module_utils._run import Run
from chaos import state
from chaos.trial import QUICK
from lab.manifests import budget, deployment, statefulset
from lab.runs import ROOT
from lab.standins.web import Reply, Web

POLICY = json.loads(re.search("```json(.*?)```", (ROOT / "docs/providers/eks.md").read_text(), re.DOTALL)[1])
ACTIONS = {statement["Sid"]: statement["Action"] for statement in POLICY["Statement"]}
EKSCTL = "alpha.eksctl.io/nodegroup-name"
TERMINATE = "TerminateInstanceInAutoScalingGroup"


@cache
def service_descriptions():
    from botocore.loaders import create_loader

    return create_loader()


@pytest.fixture
def eks(start, monkeypatch):
    # Each caller would parse them again, which is most of what these tests cost.
    monkeypatch.setattr("botocore.session.create_loader", lambda _path: service_descriptions())
    cloud = start("eks", 0)
    cloud.server.allowed = [action for actions in ACTIONS.values() for action in actions]
    return cloud


def by_zone(caller, pool="small"):
    return [node.name for node in sorted(caller.pools()[pool].nodes, key=lambda node: node.zone)]


def ended(lab):
    return sorted(name for name, _pods in lab.machines.ended)


def suspended(eks, pool="small"):
    return [item["ProcessName"] for item in eks.asg(pool).suspended_processes]


def add_unmanaged(eks, role, labels=None):
    from lab.standins.eks.nodes import join

    with eks.lock:
        instance = eks.account.launch(eks.small, next(iter(eks.account.subnets.values())), role)
    return join(eks.lab, eks.account, instance, labels)


def test_a_copy_has_its_own_template_which_goes_with_it(eks, connect):
    tags = [{"ResourceType": "instance", "Tags": [{"Key": key, "Value": "small"} for key in (EKSCTL, "aws:stack")]}]
    template = eks.template("blue", InstanceType=eks.small, TagSpecifications=tags)
    settings = {"nodeRepairConfig": {"enabled": True}, "updateConfig": {"maxUnavailablePercentage": 50}}
    owned = {EKSCTL: "small", "aws:cloudformation:stack-name": "eksctl-shop", "team": "shop"}
    taints = [{"key": "team", "value": "shop", "effect": "PreferNoSchedule"}]
    fields = {"launchTemplate": template, "instanceTypes": None, "releaseVersion": "1.34.0-20260101", **settings}
    eks.seed_pool("small", 1, labels={EKSCTL: "small"}, taints=taints, tags=owned, **fields)
    caller = connect(eks)
    assert caller.pools()["small"].machine_type == eks.small
    assert caller.review(machine_type=eks.large).keys() == {"eks_owned_elsewhere"}
    [predicted] = caller.provider.predict_nodes(
        caller.design("large", "small", machine_type=eks.large), caller.pools()["small"]
    )

    wanted = caller.create(machine_type=eks.large)

    green, (name,) = caller.pools()["large"], eks.templates().keys() - {"blue"}
    assert caller.provider.changes(green, wanted) == []
    assert green.spec.items() >= (settings | {"releaseVersion": "1.34.0-20260101"}).items()
    assert (green.spec["labels"], green.spec["tags"]) == ({EKSCTL: "large"}, {EKSCTL: "large", "team": "shop"})
    copy = eks.templates()[name]
    assert str(copy["UserData"]) == str(eks.templates()["blue"]["UserData"]) not in json.dumps(wanted.design())
    assert (copy["MetadataOptions"]["HttpTokens"], "InstanceType" in copy) == ("required", False)
    assert copy["TagSpecifications"][0]["Tags"] == [{"Key": EKSCTL, "Value": "large"}]
    [real] = green.nodes
    unknowable = ("kubernetes.io/hostname", "failure-domain.", "beta.")
    assert {item for item in predicted.labels.items() if not item[0].startswith(unknowable)} <= real.labels.items()
    assert taints[0] in predicted.taints and taints[0] in real.taints
    for resource in ("cpu", "memory", "pods"):
        sizes = (quantity(node.status["allocatable"][resource]) for node in (predicted, real))
        assert next(sizes) == pytest.approx(next(sizes), rel=0.02)

    caller.finish("delete", "large")
    caller.finish("delete", "small")
    assert (eks.pools(), list(eks.templates())) == ({}, ["blue"])


def test_a_template_that_a_killed_run_has_left_is_used_only_if_it_is_the_same_copy(eks, connect):
    eks.seed_pool("small", 0)
    eks.seed_pool("other", 0, launchTemplate=eks.template("second", KeyName="other"))
    killed = connect(eks)
    killed.step("create", killed.design("large", "small"))

    connect(eks).create(like="other")

    assert eks.group("large").template_data["KeyName"] == "other"
    eks.seed_pool("borrower", 0, launchTemplate={"id": eks.group("large").launch_template["id"]})
    connect(eks).finish("delete", "large")
    assert eks.group("borrower").launch_template["name"] in eks.templates()


def test_nodes_of_a_custom_image_that_carry_blues_label_are_greens(eks, connect):
    script = "/etc/eks/bootstrap.sh shop --kubelet-extra-args '--node-labels=eks.amazonaws.com/nodegroup=small,a=b'"
    eks.seed_pool("small", 1, launchTemplate=eks.template("custom", script, ImageId="ami-0123"))
    caller = connect(eks)
    assert "labels nodes as small" in caller.review()["eks_template"].cause
    assert "Name a launchTemplate" in caller.review(machine_type="m7g.large")["eks_image"].remedy
    assert caller.provider.predict_nodes(caller.design("large", "small"), None)[0].labels["a"] == "b"

    caller.create()

    assert {name: [node.name for node in pool.nodes] for name, pool in caller.pools().items()} == {
        name: pool.nodes for name, pool in eks.pools().items()
    }
    caller.finish("delete", "small")
    assert eks.group("large").release_version == "ami-0123"


def test_lists_are_followed_to_their_last_page_and_sizes_are_the_live_ones(eks, connect):
    eks.groups.page_size = 1
    nodes = {name: eks.seed_pool(name, size) for name, size in (("a", 0), ("b", 1), ("c", 1))}
    eks.group("c").scaling_config["desiredSize"], eks.groups.lag_seconds = 7, 600

    pools = connect(eks).pools()

    assert {name: (pool.size, pool.machines) for name, pool in pools.items()} == {
        name: (len(own), len(own)) for name, own in nodes.items()
    }


def test_a_lagging_blue_is_never_upgraded_unasked(eks, connect):
    eks.seed_pool("small", 0, version="1.33")
    caller = connect(eks)
    assert caller.review()["eks_version"].verdict == "warning"
    assert caller.review(version="1.35")["eks_version"].command.endswith("--kubernetes-version 1.35")
    with pytest.raises(NodePoolError, match="should be equal to Cluster kubernetes version"):
        caller.create()

    caller.create("new", version="1.34")
    eks.groups.takes_older_versions = True
    caller.create("same")

    assert [eks.group(name).release_version for name in ("new", "same")] == ["1.34.1-20261201", "1.33.1-20260101"]


def test_a_freeze_takes_the_size_from_the_auto_scaling_group(lab, eks, connect):
    eks.seed_pool("small", 1, autoscaling=(1, 5))
    eks.groups.lag_seconds, caller = 600, connect(eks)
    before = caller.pools()["small"]
    eks.scaling.resize(eks.asg("small"), size=2)
    lab.wait_for(lambda: len(eks.pools()["small"].nodes) == 2, "the autoscaler's node")

    caller.finish("set_scaling", before, None)

    assert (eks.sizes("small"), caller.pools()["small"].scaling) == ((2, 2, 2), None)
    caller.finish("set_scaling", before, before.scaling)
    assert (eks.sizes("small"), ended(lab)) == ((1, 2, 5), [])


def test_a_freeze_does_not_undo_a_growth_that_comes_with_it(lab, eks, connect):
    eks.seed_pool("small", 1, autoscaling=(1, 5))

    def grow_first(what, carry_out):
        eks.asg("small").desired_capacity = eks.group("small").scaling_config["desiredSize"] = 2
        return carry_out()

    eks.intercept_write, caller = grow_first, connect(eks)
    caller.finish("set_scaling", caller.pools()["small"], None)

    assert (eks.sizes("small"), ended(lab)) == ((2, 2, 2), [])


def test_a_plan_counts_on_an_autoscaler_only_if_one_runs(lab, eks, connect):
    assert not connect(eks).provider.counts_on_autoscaler
    metadata = {"name": "cluster-autoscaler-status", "namespace": "kube-system"}
    lab.api.create({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata})
    assert connect(eks).provider.counts_on_autoscaler


def test_an_empty_group_is_frozen_and_thawed_though_its_maximum_cannot_be_zero(eks, connect):
    eks.seed_pool("small", 0, autoscaling=(0, 4))
    caller = connect(eks)
    before = caller.pools()["small"]

    caller.finish("set_scaling", before, None)
    assert (eks.sizes("small"), caller.pools()["small"].scaling) == ((0, 0, 1), None)
    caller.finish("set_scaling", before, before.scaling)

    assert (caller.pools()["small"], eks.group("small").tags) == (before, {})


def test_chosen_instances_go_once_each_though_every_step_is_a_new_run(lab, eks, connect):
    eks.seed_pool("small", 3)
    eks.scaling.hook_seconds, (*victims, kept) = 1.5, by_zone(connect(eks))
    eks.server.fail(TERMINATE, 500, "InternalFailure", after=True)
    eks.server.fail("UpdateNodegroupConfig", 429, "TooManyRequestsException")

    def step():
        caller = connect(eks)
        assert caller.pools()["small"].scaling is None
        return caller.step("remove_nodes", "small", victims) == Done()

    lab.wait_for(step, "the removal")

    assert (ended(lab), eks.pools()["small"].nodes) == (sorted(victims), [kept])
    assert (eks.sizes("small"), eks.group("small").tags, len(eks.server.sent(TERMINATE))) == ((1, 1, 1), {}, 2)


def test_rebalancing_is_suspended_for_as_long_as_it_would_end_a_node(lab, eks, connect):
    eks.seed_pool("small", 5)
    caller = connect(eks)
    victim = by_zone(caller)[-1]

    caller.finish("remove_nodes", "small", [victim])

    assert (ended(lab), suspended(eks)) == ([victim], ["AZRebalance"])
    assert "resume-processes" in caller.run.warnings[0]
    caller.finish("update", caller.design("small", size=5))
    assert (ended(lab), suspended(eks), eks.group("small").tags) == ([victim], [], {})


def test_a_size_is_never_lowered_so_that_aws_chooses(lab, eks, connect):
    nodes = eks.seed_pool("small", 1, autoscaling=(1, 5))
    eks.scaling.joins, caller = False, connect(eks)
    caller.finish("update", caller.design("small", size=2))

    caller.finish("update", smaller := caller.design("small", size=1))  # The instance that has no Node goes.

    assert (eks.sizes("small"), eks.pools()["small"].nodes, len(eks.server.sent(TERMINATE))) == ((1, 1, 5), nodes, 1)
    eks.scaling.joins = True
    eks.scaling.resize(eks.asg("small"), size=2)
    lab.wait_for(lambda: len(eks.pools()["small"].nodes) == 2, "the autoscaler's node")
    with pytest.raises(InputError, match="has grown to 2 meanwhile"):
        caller.finish("update", smaller)
    assert ended(lab) == []


@pytest.mark.slow
def test_what_is_mutable_changes_in_place_and_a_failed_update_is_told(eks, connect):
    old = [{"key": "old", "effect": "PreferNoSchedule"}]
    eks.seed_pool("small", 0, labels={"a": "1", "b": "2"}, taints=old, tags={"gone": "x"})
    spec = {"labels": {"a": None, "c": True}, "taints": [{"key": "new", "value": 1, "effect": "NoSchedule"}]}
    spec |= {"tags": {"gone": None, "team": "shop"}, "updateConfig": {"maxUnavailablePercentage": 25}}
    caller = connect(eks)
    wanted, eks.groups.update_error = caller.design("small", spec=spec), "eks:node-manager is missing"
    with pytest.raises(NodePoolError, match="could not update pool small: AccessDenied: eks:node-manager"):
        caller.finish("update", wanted)

    caller.finish("update", wanted)

    group = eks.group("small")
    assert (group.labels, group.tags) == ({"b": "2", "c": "true"}, {"team": "shop"})
    assert group.taints == [{"key": "new", "value": "1", "effect": "NO_SCHEDULE"}]
    assert caller.provider.changes(caller.pools()["small"], caller.design("small", spec=spec)) == []


@pytest.mark.parametrize(("knob", "code"), [("stock", "AsgInstanceLaunchFailures"), ("joins", "NodeCreationFailure")])
def test_a_green_that_failed_says_why_and_can_be_frozen_and_deleted(eks, connect, knob, code):
    eks.seed_pool("small", 1, autoscaling=(1, 3))
    setattr(eks.scaling, knob, 0)
    eks.groups.fail_seconds, caller = 0.4, connect(eks)
    with pytest.raises(NodePoolError, match=rf"could not create pool large \({code}.*rollback_pool"):
        caller.create()

    green = caller.pools()["large"]
    assert green.machines == len(green.nodes) == 0
    caller.finish("set_scaling", green, None)
    eks.groups.delete_error = "aws-auth is malformed"
    with pytest.raises(NodePoolError, match=r"could not delete pool large \(AccessDenied: aws-auth"):
        caller.finish("delete", "large")
    eks.groups.delete_error = None
    connect(eks).finish("delete", "large")
    assert (list(eks.pools()), list(eks.templates())) == (["small"], ["of-small"])


def test_a_target_group_of_blue_alone_blocks_the_plan_and_the_removal(eks, connect):
    eks.seed_pool("small", 1)
    targets, caller = eks.account.target_group("front"), connect(eks)
    eks.scaling.attach_load_balancer_target_groups(eks.asg("small").name, [targets.arn])
    finding = caller.review()["eks_target_group"]
    assert (finding.verdict, finding.consent) == ("blocked", "left_behind:targetgroup/front")
    assert "eks_target_group" in caller.review(managed=False)
    assert caller.provider.review(Intent(caller.pools(), caller.design("small", size=0)))[0].code == finding.code

    caller.create()
    blue, green = (caller.pools()[name].nodes for name in ("small", "large"))
    assert (
        f"{eks.asg('large').name} --traffic-sources Identifier={targets.arn}" in caller.review()[finding.code].command
    )
    with pytest.raises(InputError, match="Nothing was removed from pool small"):
        caller.provider.released(blue, green)
    assert connect(eks, allow=[finding.consent]).provider.released(blue, green) == Done()

    eks.asg("large").append_target_groups([targets.arn])
    assert finding.code not in caller.review()
    assert "has no healthy target but those that are leaving" in caller.provider.released(blue, green).reason
    eks.scaling.update_attached_target_groups(eks.asg("large").name)
    assert caller.provider.released(blue, green) == Done()


def test_the_last_group_of_a_role_stays_while_other_nodes_need_that_role(eks, connect):
    eks.seed_pool("small", 0)
    add_unmanaged(eks, "unrelated", {"karpenter.sh/nodepool": "spare"})
    caller, other = connect(eks), {"nodeRole": eks.account.role("new")}
    assert caller.review(spec=other).keys() == {"eks_other_launcher"}
    assert "provider karpenter" in caller.provider.why_not_a_pool("spare")
    with eks.denied("iam:*"):
        assert "Grant iam:GetInstanceProfile" in caller.review(spec=other)["eks_shared_role"].remedy

    sharer = add_unmanaged(eks, "nodes")

    assert "eks_shared_role" not in caller.review()
    assert sharer in caller.review(spec=other)["eks_shared_role"].cause
    with pytest.raises(InputError, match="Pool small was not deleted"):
        caller.step("delete", "small")
    eks.groups.access_entries.add(eks.account.role("nodes"))
    caller.finish("delete", "small")


def test_the_plan_says_what_aws_would_refuse_or_a_copy_would_lose(eks, connect):
    eks.seed_pool("small", 1, launchTemplate=eks.template("t", CreditSpecification={"CpuCredits": "unlimited"}))
    caller = connect(eks)

    def verdicts(**request):
        return {code: finding.verdict for code, finding in caller.review(**request).items()}

    assert verdicts() == {}
    assert verdicts(machine_type="m6i.xlrage") == {"eks_machine_type": "blocked", "eks_template": "warning"}
    assert "Set amiType: AL2023_ARM_64_STANDARD" in caller.review(machine_type="m7g.large")["eks_image"].remedy
    assert verdicts(machine_type="g5.xlarge")["eks_image"] == "warning"
    assert verdicts(spec={"amiType": "AL2_x86_64"}) == {"eks_image": "blocked"}
    assert verdicts(spec={"subnets": ["subnet-0123"]}) == {"eks_subnet": "blocked"}
    assert verdicts(size=60) == {"eks_addresses": "warning"}
    assert verdicts(size=800) == {"eks_addresses": "blocked", "eks_quota": "warning"}

    eks.server.quotas |= {"L-6D54EA21": 1}
    eks.scaling.create_lifecycle_hook("backup", eks.asg("small").name, "autoscaling:EC2_INSTANCE_TERMINATING", 60, "")
    eks.groups.begin_update(eks.group("small"), "VersionUpdate")
    caller = connect(eks)
    assert verdicts() == {"eks_quota": "blocked", "eks_updating": "blocked", "eks_not_copied": "warning"}
    assert "has the hook backup, which" in caller.review()["eks_not_copied"].cause
    eks.server.allowed, caller = ACTIONS["Read"], connect(eks)
    assert verdicts() == {"eks_updating": "blocked", "not_checked": "warning"}


def test_a_wrong_place_or_login_is_an_error_and_never_a_pool_that_is_gone(lab, eks, connect):
    closed = f"http://127.0.0.1:{lab.processes.free_port()}"
    slips = {
        "EKS has no cluster shop in us-east-2": {"region": "us-east-2"},
        "cluster of eks is 'arn:aws": {"cluster": eks.cluster.arn},
        "region of eks is not set": {"region": None},
        "UnrecognizedClientException.*Log in again": {"access_key": "AKIAOTHER"},
        "either profile, or both": {"profile": "shop"},
        "The config profile .shop. could not be found": {"profile": "shop", "access_key": None, "secret_key": None},
        "No AWS credentials were found": {"access_key": None, "secret_key": None},
        "Check region and endpoint_url of eks": {"endpoint_url": "no address"},
        "Cannot reach AWS: Connection refused": {"endpoint_url": closed},
    }
    for words, settings in slips.items():
        with pytest.raises(NodePoolError, match=words):
            connect(eks, **settings)


def test_a_profile_serves_and_its_secret_is_masked(eks, connect, tmp_path, monkeypatch):
    eks.seed_pool("small", 0)
    own = eks.variables()["nodepool_eks"]
    lines = (f"aws_access_key_id={own['access_key']}", f"aws_secret_access_key={own['secret_key']}")
    (tmp_path / "config").write_text("\n".join(("[profile shop]", f"region={own['region']}", *lines)))
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    caller = connect(eks, profile="shop", region=None, access_key=None, secret_key=None)
    eks.server.fail("DescribeAutoScalingGroups", 400, "Throttling")
    eks.server.fail("ListNodegroups", 503, "ServiceUnavailableException")

    assert list(caller.pools()) == ["small"]
    assert own["secret_key"] in caller.run.secrets


def test_a_kubeconfig_of_another_cluster_is_refused(lab, eks, connect):
    eks.seed_pool("small", 0)
    lab.machines.add("stranger", {"eks.amazonaws.com/nodegroup": "small"}, provider_id="aws:///eu-west-1a/i-0123")
    eks.cluster.endpoint = "https://127.0.0.1:1"
    assert connect(eks).pools()  # It has the cluster's CA.

    eks.cluster.certificate_authority = {"data": base64.b64encode(b"another").decode()}

    with pytest.raises(InputError, match=f"is not {eks.cluster.arn}"):
        connect(eks).pools()


def is_signed(token, cluster, secret):
    """Signature Version 4, as STS checks the request that EKS's authenticator passes on."""
    url = urlsplit(base64.urlsafe_b64decode(token.removeprefix("Bearer k8s-aws-v1.") + "==").decode())
    query = dict(parse_qsl(url.query))
    signature, scope = query.pop("X-Amz-Signature"), query["X-Amz-Credential"].partition("/")[2]
    canonical = "&".join(f"{key}={quote(value, safe='')}" for key, value in sorted(query.items()))
    headers = f"host:{url.netloc}\nx-k8s-aws-id:{cluster}\n\nhost;x-k8s-aws-id"
    request = f"GET\n/\n{canonical}\n{headers}\n{hashlib.sha256().hexdigest()}"
    text = f"AWS4-HMAC-SHA256\n{query['X-Amz-Date']}\n{scope}\n{hashlib.sha256(request.encode()).hexdigest()}"
    key = f"AWS4{secret}".encode()
    for part in (*scope.split("/"), text):
        key = hmac.digest(key, part.encode(), "sha256")
    return query["Action"] == "GetCallerIdentity" and key.hex() == signature and "=" not in token


def test_with_no_kubeconfig_the_cluster_is_reached_with_a_signed_token(lab, eks):
    settings, front, run = eks.variables()["nodepool_eks"], Web(lab), Run()
    eks.cluster.endpoint = front.url

    def answer(request):
        is_known = is_signed(request.headers["Authorization"], "shop", settings["secret_key"])
        return json.loads(lab.kubectl("get", "--raw", request.path).stdout) if is_known else Reply(401, {})

    front.route("GET .*", answer)
    context = ProviderContext(settings, run, Consents(), lambda to: KubeClient(to, run), False, str(lab.directory))
    try:
        assert PROVIDERS["eks"].load(context).kube.get("/version")["major"] == "1"
    finally:
        front.stop()


@pytest.mark.slow
def test_a_migration_in_steps_and_its_rollback_keep_within_the_surge(lab, eks):
    eks.seed_pool("small", 3, autoscaling=(3, 5))
    lab.apply(deployment("web", 3), statefulset("db", 2), budget("db", max_unavailable=1))
    start, variables = state.state_of(lab, eks), eks.migration() | QUICK | {"nodepool_surge": 1}
    with state.Census(lab) as census:
        run = lab.start_playbook("migrate-pool.yml", variables)
        run.wait_for_line("step 3 of 3", 600)
        run.kill()
        lab.playbook("rollback-pool.yml", variables).succeeded()

        lab.wait_for(lambda: state.state_of(lab, eks) == start, lambda: f"{state.state_of(lab, eks)}")
        assert (eks.sizes("small"), eks.group("small").tags, list(eks.templates())) == ((3, 3, 5), {}, ["of-small"])

        lab.playbook("migrate-pool.yml", variables).succeeded()

    assert (list(eks.pools()), eks.sizes("large"), census.peak) == (["large"], (3, 3, 5), 1)
    assert lab.referee.dark() == lab.referee.killed == state.leftovers(lab) == []


@pytest.mark.slow
def test_a_fixed_group_is_scaled_down_to_nothing_and_up_again(lab, eks):
    eks.seed_pool("small", 2)
    eks.seed_pool("other", 1)
    lab.apply(deployment("web", 3))

    for size, sizes in ((0, (0, 0, 1)), (1, (1, 1, 1))):
        lab.playbook("scale-pool.yml", QUICK | {"nodepool_pool": "small", "nodepool_size": size}).succeeded()
        assert eks.sizes("small") == sizes

    assert lab.referee.dark() == lab.referee.killed == list(eks.group("small").tags) == []


@pytest.mark.slow
def test_a_stockout_holds_and_a_rollback_deletes_the_failed_green(lab, eks):
    eks.seed_pool("small", 2, autoscaling=(1, 3))
    lab.apply(deployment("web", 2))
    eks.scaling.stock, variables = 1, eks.migration() | QUICK

    run = lab.playbook("migrate-pool.yml", variables).failed()

    assert "InsufficientInstanceCapacity" in run.text and run.result["outcome"] == "held"
    lab.playbook("rollback-pool.yml", variables).succeeded()
    assert (list(eks.pools()), eks.sizes("small"), lab.referee.dark()) == (["small"], (1, 2, 3), [])
