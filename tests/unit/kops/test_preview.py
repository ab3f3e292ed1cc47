"""The preview's parser and sorter. The reports are written from the source of kOps 1.17, 1.28 and 1.36."""

import random

import pytest
from ansible_collections.bluegreen.nodepool.plugins.module_utils._providers.kops.names import (
    belongs_to,
    is_cloud_group,
    machine_name,
)
from ansible_collections.bluegreen.nodepool.plugins.module_utils._providers.kops.preview import (
    PreviewError,
    parse_preview,
)
from ansible_collections.bluegreen.nodepool.plugins.module_utils._providers.kops.sorting import Sorter
from ansible_collections.bluegreen.nodepool.plugins.module_utils._providers.kops.stored import differences

PENDING = "Must specify --yes to apply changes\n"
NOTICE = f"\n{'*' * 81}\n\nA new kops version is available: 1.36.2\nUpgrading is recommended\n\n{'*' * 81}\n\n"
MORE = f"  \t{'':<20}\t"


def field(name, value):
    return f"  \t{name:<20}\t{value}\n"


def diff(name, *lines):
    return f"  \t{name:<20}\n" + "".join(f"{MORE}{line}\n" for line in ("...", *lines, "...", ""))


V1_17 = (
    f"{NOTICE}Will create resources:\n  AutoscalingGroup/bastions.c.io\n{field('MinSize', 1)}\n"
    f"  SecurityGroupRule/ssh-external-to-bastion-elb-0.0.0.0/0\n{field('Protocol', 'tcp')}\n"
    f"Will modify resources:\n  LaunchConfiguration/nodes.c.io\n{field('InstanceType', ' t2.medium -> t2.large')}"
    f"{diff('UserData', '  cat > conf << EOF', '- TOKEN=old-secret', '+ TOKEN=new-secret')}\n"
    "  Keypair/kubelet\n   internal consistency error!\n    actual: &{Name:0xc000}\n    expect: &{Name:0xc001}\n"
    f"Will delete items:\n  {'LaunchConfiguration':<20} nodes.c.io-20210813\n{PENDING}"
)
V1_28 = (
    f'Will create resources:\n  EventBridgeRule/c.io-Spot\n{field("EventPattern", "{")}  "source": ["aws.ec2"]\n}}\n'
    f"{field('DisableApiTerminationOfInstance', 'false')}\n"
    "Will modify resources:\n  Keypair/kubelet\n   internal consistency error!\n    actual: a\n    expect: b\n"
    f"    change: c\nWill delete items:\n  ClassicLoadBalancerAttachment api-c-io\n{PENDING}"
)
V1_36 = (
    f"Will modify resources:\n  AutoscalingGroup/nodes.c.io\n{field('MaxSize', ' 5 -> 2')}\n"
    f"Items will be deleted only when the --prune flag is specified:\n  {'target-group':<20} arn:aws:tg/old\n\n"
    f"Items will be deleted during update:\n  {'SecurityGroupRule':<20} sg-1: port=22 ip=0.0.0.0/0\n\n{PENDING}"
)
REPORTS = {
    V1_17: [
        "create AutoscalingGroup/bastions.c.io (MinSize 1)",
        "create SecurityGroupRule/ssh-external-to-bastion-elb-0.0.0.0/0",
        "modify LaunchConfiguration/nodes.c.io (InstanceType t2.medium -> t2.large, UserData)",
        "modify Keypair/kubelet (internal consistency error)",
        "delete LaunchConfiguration/nodes.c.io-20210813",
    ],
    V1_28: [
        "create EventBridgeRule/c.io-Spot",
        "modify Keypair/kubelet (internal consistency error)",
        "delete ClassicLoadBalancerAttachment/api-c-io",
    ],
    V1_36: [
        "modify AutoscalingGroup/nodes.c.io (MaxSize 5 -> 2)",
        "prune target-group/arn:aws:tg/old",
        "delete SecurityGroupRule/sg-1: port=22 ip=0.0.0.0/0",
    ],
    f"{NOTICE}No changes need to be applied\n": [],
}


@pytest.mark.parametrize("report", REPORTS, ids=["1.17", "1.28", "1.36", "clean"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_each_releases_form_is_read_and_shown_without_its_secrets(report, newline):
    assert list(map(str, parse_preview(report.replace("\n", newline)))) == REPORTS[report]


@pytest.mark.parametrize(
    "report",
    [
        "",
        PENDING,
        V1_36.replace(PENDING, "No changes need to be applied\n"),
        V1_17.replace("Will create resources:", "Will replace resources:"),
        V1_17.replace("Will modify resources:", "Will replace resources:"),
        V1_36.replace("Items will be deleted during update:", "Will terminate:"),
        f"Will terminate:\n  {'Instance':<20} i-1\n\n{V1_36}",
        V1_36.replace("  Autoscaling", "\tAutoscaling"),
        V1_36 + "panic: runtime error\n",
    ],
)
def test_what_is_not_understood_stops_the_run(report):
    with pytest.raises(PreviewError):
        parse_preview(report)


def test_no_cut_report_passes():
    chance = random.Random(9)
    for report in (V1_17, V1_28, V1_36):
        for length in chance.sample(range(len(report) - 1), 100):
            with pytest.raises(PreviewError):
                parse_preview(report[:length])


def test_names_match_whole():
    assert belongs_to("nodes.c.io", "nodes", "c.io")
    assert belongs_to("nodeupconfig-nodes-green", "nodes-green", "c.io")
    assert not belongs_to("nodeupconfig-nodes-green", "nodes", "c.io")
    assert not belongs_to("nodes-green.c.io", "nodes", "c.io")
    assert is_cloud_group("b-nodes-c-io", "nodes", "c.io")
    assert not is_cloud_group("b-big-nodes-c-io", "nodes", "c.io")
    assert not is_cloud_group("big-nodes-c-io", "nodes", "c.io")


def test_a_long_gce_name_ends_in_a_hash():
    """The name is from the expected output of kOps's own minimal_gce_longclustername test."""
    cluster = "minimal-gce-with-a-very-very-very-very-very-long-name.example.com"
    assert is_cloud_group("a-nodes-minimal-gce-with-a-very-very-very-very-very-long-qk78uj", "nodes", cluster)
    assert not is_cloud_group("a-nodes-minimal-gce-with-a-very-very-very-very-very-long-qk78uj", "nodes", cluster + "m")


def test_entries_are_sorted_into_yours_side_effects_and_drift():
    sorter = Sorter("c.io", {"nodes": 3, "nodes-green": 0})
    blue = f"  LaunchTemplate/nodes.c.io\n{field('InstanceType', ' a -> b')}\n"
    addon = "  ManagedFile/c.io-addons-cluster-autoscaler.addons.k8s.io-k8s-1.15\n"
    before = sorter.before(
        parse_preview(f"Will modify resources:\n{blue}{addon}{diff('Contents', '+ --v=9')}\n{PENDING}"), "nodes-green"
    )
    listed = diff("Contents", "+ --v=9", "+ --nodes=1:3:nodes-green.c.io")
    second = (
        f"Will create resources:\n  AutoscalingGroup/nodes-green.c.io\n\nWill modify resources:\n{blue}{addon}"
        f"{listed}\n  IAMRolePolicy/shared\n{field('Policy', ' a -> b')}\n"
    )

    after = sorter.after(before, parse_preview(second + PENDING), "nodes-green")

    assert [entry.kind for entry in after.yours] == ["AutoscalingGroup"]
    assert [entry.kind for entry in after.side_effects] == ["ManagedFile", "IAMRolePolicy"]
    assert [entry.kind for entry in after.drift] == ["LaunchTemplate", "ManagedFile"]


def test_only_a_maximum_below_the_live_count_is_a_shrink():
    entries = parse_preview(V1_36)
    assert Sorter("c.io", {"nodes": 3}).shrunk_groups(entries) == ["nodes"]
    assert Sorter("c.io", {"nodes": 2}).shrunk_groups(entries) == []


@pytest.mark.parametrize(
    ("resource", "name", "change", "shrunk"),
    [
        ("InstanceGroupManager/b-nodes-c-io", "TargetSize", "3 -> 2", ["nodes"]),
        ("InstanceGroupManager/b-nodes-c-io", "TargetSize", "1 -> 2", []),
        ("InstanceGroupManager/of-no-known-group", "TargetSize", "3 -> 2", ["of-no-known-group"]),
        ("VMScaleSet/nodes.c.io", "Capacity", "3 -> 2", ["nodes"]),
        ("Instance/nodes", "Count", "3 -> 2", ["nodes"]),
        ("AutoscalingGroup/nodes.c.io", "MaxSize", "three -> two", ["nodes"]),
        ("WarmPool/nodes.c.io", "MaxSize", "3 -> 2", []),
    ],
)
def test_a_falling_number_of_machines_is_a_shrink_on_every_cloud(resource, name, change, shrunk):
    entries = parse_preview(f"Will modify resources:\n  {resource}\n{field(name, f' {change}')}\n{PENDING}")
    assert Sorter("c.io", {"nodes": 9}).shrunk_groups(entries) == shrunk


def test_a_machine_has_one_name_in_its_provider_id_and_in_the_listing():
    scale_set = (
        "azure:///subscriptions/s/resourceGroups/g/providers/Microsoft.Compute/virtualMachineScaleSets/nodes.c.io"
    )
    assert machine_name(f"{scale_set}/virtualMachines/3") == machine_name("nodes.c.io_3")
    assert machine_name("gce://p/z/n-1") == machine_name("https://compute.test/projects/p/zones/z/instances/n-1")


def test_specs_are_compared_as_kops_stores_them():
    def spec(period, memory, **more):
        policy = {"instanceRequirements": {"memory": {"min": memory}}}
        return {"kubelet": {"shutdownGracePeriod": period}, "mixedInstancesPolicy": policy, **more}

    stored = spec("1m30s", "2Gi", volumes=[{"size": 9}])
    assert differences(stored, spec("90s", "2048Mi", volumes=[{"size": 9, "type": ""}], zones=[])) == []
    for field_of_its_own in ({"nodeLabels": {"empty": ""}}, {"minSize": 0}, {"autoscale": False}):
        assert len(differences(stored, stored | field_of_its_own)) == 1
