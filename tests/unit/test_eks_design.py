"""What a request makes of an EKS node group, and which differences count."""

import subprocess
import sys

import pytest
from ansible_collections.bluegreen.nodepool.plugins.module_utils._errors import InputError
from ansible_collections.bluegreen.nodepool.plugins.module_utils._providers.base import PoolRequest
from ansible_collections.bluegreen.nodepool.plugins.module_utils._providers.eks.design import designed
from ansible_collections.bluegreen.nodepool.plugins.module_utils._providers.eks.drift import changes
from ansible_collections.bluegreen.nodepool.plugins.module_utils._providers.eks.fields import pool_from
from ansible_collections.bluegreen.nodepool.plugins.module_utils._providers.eks.groups import Group, Sizes
from ansible_doc import ROOT

BLUE = {
    "instanceTypes": ["m5.large"],
    "amiType": "AL2023_x86_64_STANDARD",
    "version": "1.33",
    "releaseVersion": "1.33.1-20260101",
    "subnets": ["subnet-a", "subnet-b"],
    "nodeRole": "arn:aws:iam::111122223333:role/nodes",
    "diskSize": 50,
    "updateConfig": {"maxUnavailable": 1},
}
OWN_IMAGE = {"amiType": "CUSTOM", "releaseVersion": "ami-1", "launchTemplate": {"id": "image", "version": "2"}}


class Templates:
    """Their default version is 9."""

    def get(self, reference):
        name = reference.get("id") or reference["name"]
        data = {"typed": {"InstanceType": "c5.large"}, "image": {"ImageId": "ami-1"}}.get(name, {})
        found = {"LaunchTemplateId": name, "LaunchTemplateName": name, "LaunchTemplateData": data}
        return found | {"VersionNumber": int(reference.get("version", 9))}


def blue(sizes=(2, 2, 2), **fields):
    return pool_from("small", BLUE | {"scalingConfig": Sizes(*sizes).config()} | fields, sizes[0] == sizes[2])


def design(base, name="large", **request):
    return designed(PoolRequest(name, **request), base, "1.34", Templates())


@pytest.mark.parametrize(
    ("sizes", "asked", "expected", "autoscales"),
    [
        ((2, 2, 2), {"size": 5}, (5, 5, 5), False),
        ((2, 2, 2), {"size": 0}, (0, 0, 1), False),
        ((2, 2, 2), {"spec": {"scalingConfig": {"maxSize": "6"}}}, (2, 2, 6), True),
        ((2, 3, 5), {"size": 1}, (1, 1, 5), True),
        ((2, 3, 5), {"spec": {"scalingConfig": {"minSize": 4, "maxSize": 4}}}, (4, 4, 4), False),
        ((0, 0, 1), {}, (0, 0, 1), True),
    ],
)
def test_limits_move_with_a_fixed_size_and_give_way_to_another(sizes, asked, expected, autoscales):
    green = design(blue(sizes), **asked)
    assert ((green.min_size, green.size, green.max_size), bool(green.scaling)) == (expected, autoscales)


@pytest.mark.parametrize(
    ("asked", "release"),
    [
        ({"machine_type": "m6i.large, m6a.large"}, BLUE["releaseVersion"]),
        ({"version": "v1.33"}, BLUE["releaseVersion"]),
        ({"version": "1.34"}, None),
        ({"spec": {"amiType": "BOTTLEROCKET_x86_64"}}, None),
        ({"spec": {"releaseVersion": None}}, None),
        ({"spec": {"launchTemplate": {"name": "image"}}}, None),
    ],
)
def test_blues_release_of_the_image_is_kept_while_it_fits(asked, release):
    assert design(blue(), **asked).spec.get("releaseVersion") == release


def test_a_named_template_is_used_as_it_is_and_is_no_drift_afterwards():
    asked = {"spec": {"launchTemplate": {"name": "typed"}}}
    green = design(blue(), **asked)
    assert (green.spec["launchTemplate"], green.machine_type) == ({"id": "typed", "version": "9"}, "c5.large")
    assert "diskSize" not in green.spec

    older = pool_from("large", green.spec | {"launchTemplate": {"id": "typed", "version": "3"}}, True)
    assert changes(older, design(older, **asked)) == []
    [change] = changes(older, design(older, spec={"launchTemplate": {"name": "typed", "version": 4}}))
    assert (change.field, change.fixed) == ("launchTemplate.version", True)


@pytest.mark.parametrize(
    ("asked", "fixed"),
    [
        ({"spec": {"subnets": ["subnet-b", "subnet-a"], "releaseVersion": None, "labels": {}}}, []),
        ({"spec": {"labels": {"a.b/c": "d"}, "tags": {"e": 1}}}, [False, False]),
        ({"spec": {"updateConfig": {"maxUnavailablePercentage": 10}}}, [False]),
        ({"spec": {"taints": [{"key": "a", "effect": "NO_SCHEDULE"}]}}, [False]),
        ({"spec": {"taints": [{"key": "a", "effect": "NoExecute"}]}}, [True]),
        ({"spec": {"diskSize": 80, "capacityType": "SPOT"}}, [True, True]),
        ({"version": "1.34"}, [True]),
    ],
)
def test_what_would_cost_a_node_is_fixed(asked, fixed):
    assert [change.fixed for change in changes(blue(), design(blue(), "small", **asked))] == fixed


@pytest.mark.parametrize(
    ("base", "asked", "words"),
    [
        (None, {"machine_type": "m5.large"}, "needs subnets and nodeRole"),
        (blue(), {"name": "-large"}, "not a legal name"),
        (blue(), {"version": "1.3"}, "in quotes"),
        (blue(), {"spec": {"instanceType": "a"}}, "Did you mean instanceTypes"),
        (blue(), {"spec": {"subnets": [{"id": 1}]}}, "a list of names"),
        (blue(), {"spec": {"instanceTypes": ["a"] * 21}}, "at most 20"),
        (blue(), {"spec": {"labels": {"a": ""}}}, "1 to 63 characters"),
        (blue(), {"spec": {"taints": ["a=b:NoSchedule"]}}, "A taint has a key"),
        (blue(), {"spec": {"taints": [{"key": "a"}]}}, "The effect of taint a"),
        (blue(), {"size": 9, "spec": {"scalingConfig": {"maxSize": 3}}}, "not within"),
        (blue(), {"spec": {"launchTemplate": {"version": "2"}}}, "either id or name"),
        (blue(), {"spec": {"amiType": "CUSTOM"}}, "takes a launch template"),
        (blue(), {"machine_type": "m5.large", "spec": {"launchTemplate": {"id": "typed"}}}, "sets the machine type"),
        (blue(**OWN_IMAGE), {"spec": {"diskSize": 80}}, "takes no diskSize"),
        (blue(**OWN_IMAGE), {"version": "1.34"}, "its own image, which decides version"),
    ],
)
def test_a_slip_is_named(base, asked, words):
    with pytest.raises(InputError, match=words):
        design(base, **asked)


def test_warm_instances_are_no_machines_and_terminating_ones_do_not_stay():
    states = ("InService", "Warmed:Stopped", "Terminating:Wait", "Pending")
    group = Group({}, {"Instances": [{"InstanceId": state, "LifecycleState": state} for state in states]})
    assert (list(group.instances), list(group.staying)) == ([states[0], *states[2:]], [states[0], states[3]])


def test_the_sdk_is_not_loaded_until_it_is_used():
    module = "ansible_collections.bluegreen.nodepool.plugins.module_utils._providers.eks.provider"
    program = f"import sys, {module}; sys.exit('botocore' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program], cwd=ROOT / "collections").returncode == 0
