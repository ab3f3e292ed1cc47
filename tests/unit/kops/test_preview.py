"""The preview's parser and sorter. The reports are written from the source of kOps 1.17, 1.28 and 1.36."""

import random

import pytest
from ansible_collections.bluegreen.nodepool.plugins.module_utils._providers.kops.names import belongs_to, is_cloud_group
from ansible_collections.bluegreen.nodepool.plugins.module_utils._providers.kops.preview import (
    PreviewError,
    parse_preview,
)
from ansible_collections.bluegreen.nodepool.plugins.module_utils._providers.kops.sorting import Sorter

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
    f"Items will be deleted only when the --prune flag is specified:\n  {'TargetGroup':<20} arn:aws:tg/old\n\n"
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
        "prune TargetGroup/arn:aws:tg/old",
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
