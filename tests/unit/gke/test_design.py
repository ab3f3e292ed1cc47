import random
from dataclasses import replace

import pytest
from ansible_collections.bluegreen.nodepool.plugins.module_utils._errors import InputError
from ansible_collections.bluegreen.nodepool.plugins.module_utils._kube.objects import ZONE_LABEL, Node
from ansible_collections.bluegreen.nodepool.plugins.module_utils._providers.base import PoolRequest
from ansible_collections.bluegreen.nodepool.plugins.module_utils._providers.gke import drift
from ansible_collections.bluegreen.nodepool.plugins.module_utils._providers.gke.design import Designer, pool_from
from ansible_collections.bluegreen.nodepool.plugins.module_utils._providers.gke.machines import MachineType, predict
from ansible_collections.bluegreen.nodepool.plugins.module_utils._values import merged

CLUSTER = {"locations": ["b", "c", "d"], "current_master_version": "1.34.3-gke.1200", "node_pools": [{}]}
OFFERED = ["1.35.0-gke.9", "1.33.10-gke.2", "1.33.9-gke.500"]
ALLOCATABLE = {"cpu": "940m", "memory": "2625Mi", "pods": "110", "ephemeral-storage": "47060071478"}


def blue(*per_zone, labels=None, **spec):
    per_zone = per_zone or (1, 1, 1)
    zones = CLUSTER["locations"][: len(per_zone)]
    nodes = [
        Node(
            {
                "metadata": {"name": f"{zone}{index}", "labels": {ZONE_LABEL: zone, **(labels or {})}},
                "status": {"allocatable": ALLOCATABLE},
            }
        )
        for zone, size in zip(zones, per_zone, strict=True)
        for index in range(size)
    ]
    spec = merged({"locations": zones, "config": {"machine_type": "n1-standard-1"}}, spec)
    return replace(pool_from("blue", len(nodes), "1.33.9-gke.500", spec), nodes=tuple(nodes))


def design(base, name="green", warnings=None, **request):
    warn = (warnings if warnings is not None else []).append
    return Designer(CLUSTER, lambda: OFFERED, warn).design(PoolRequest(name, **request), base)


def changes(current, **request):
    return {item.field: item.fixed for item in drift.changes(current, design(current, current.name, **request))}


def test_a_total_that_does_not_divide_is_rounded_up_and_said():
    warnings = []
    assert design(blue(), size=4, warnings=warnings).size == 6
    assert warnings == ["A total of 4 nodes does not divide over the 3 zones of pool green, so it gets 6: 2 in each."]
    assert changes(blue(2, 2, 2), size=4) == changes(blue(2, 1, 1), size=4) == {}


def test_green_has_the_room_of_blues_fullest_zone_within_the_autoscalers_limits():
    assert design(blue(3, 1, 0)).size == 9
    capped = design(blue(3, 1, 0, autoscaling={"enabled": True, "total_max_node_count": 7}))
    assert (capped.size, capped.max_size) == (6, 7)


def test_green_starts_at_the_autoscalers_minimum_since_nothing_grows_it_there():
    green = design(blue(autoscaling={"enabled": True, "min_node_count": 2, "max_node_count": 4}))
    assert (green.size, green.min_size, green.max_size) == (6, 6, 12)


def test_any_copy_fills_its_zones_evenly_and_lies_within_its_limits():
    generator = random.Random(6)
    for _ in range(300):
        per_zone = [generator.randrange(6) for _ in range(generator.randint(1, 3))]
        low = generator.randrange(5)
        keys = generator.choice(
            [("min_node_count", "max_node_count"), ("total_min_node_count", "total_max_node_count")]
        )
        limits = {"enabled": True, keys[0]: low, keys[1]: low + generator.randint(1, 8)}
        size = generator.choice([None, generator.randrange(20)])
        green = design(blue(*per_zone, autoscaling=limits), size=size)
        assert green.size % len(per_zone) == 0
        assert green.min_size <= green.size <= green.max_size
        assert green.size >= (sum(per_zone) if size is None else size)


def test_overrides_displace_what_cannot_stand_beside_them():
    base = blue(
        config={
            "preemptible": True,
            "disk_size_gb": 100,
            "boot_disk": {"size_gb": 100},
            "labels": {"a": "1", "b": "2"},
        },
        autoscaling={"enabled": True, "min_node_count": 1, "max_node_count": 2},
        network_config={"pod_range": "pods", "pod_ipv4_cidr_block": "10.4.0.0/14"},
    )
    overrides = {
        "config": {"spot": True, "diskSizeGb": 50, "labels": {"a": None, "c": "3"}},
        "autoscaling": {"totalMaxNodeCount": 10},
        "networkConfig": {"createPodRange": True, "podIpv4CidrBlock": "/20"},
    }
    assert design(base, spec=overrides).spec == {
        "locations": ["b", "c", "d"],
        "config": {
            "machine_type": "n1-standard-1",
            "spot": True,
            "disk_size_gb": 50,
            "boot_disk": {"size_gb": 50},
            "labels": {"b": "2", "c": "3"},
        },
        "autoscaling": {"enabled": True, "total_max_node_count": 10},
        "network_config": {"create_pod_range": True, "pod_ipv4_cidr_block": "/20"},
    }


@pytest.mark.parametrize(
    ("asked", "version"),
    [
        (None, "1.33.9-gke.500"),
        ("1.33", "1.33.9-gke.500"),
        ("v1.33.10", "1.33.10-gke.2"),
        ("-", "1.34.3-gke.1200"),
        ("latest", "1.34.3-gke.1200"),
        ("1.35", "1.35.0-gke.9"),
    ],
)
def test_green_keeps_blues_version_unless_another_is_asked_for(asked, version):
    assert design(blue(), version=asked).version == version


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        ({"name": "Green_1"}, "not a legal GKE pool name"),
        ({"name": "g" * 41}, "up to 40"),
        ({"size": -1}, "0 or more"),
        ({"version": "1.3"}, "YAML reads 1.30 as 1.3"),
        ({"version": "new"}, "not a GKE version"),
        ({"size": 3, "spec": {"initialNodeCount": 3}}, "total size to 9, but 3"),
        ({"machine_type": "a", "spec": {"config": {"machineType": "b"}}}, "Keep one"),
        ({"spec": {"name": "other"}}, "Keep one"),
        ({"spec": {"config": {"node_image_config": {"image": "a"}}}}, "Remove config.node_image_config"),
        ({"spec": {"etag": "x"}}, "GKE sets etag"),
        ({"spec": {"config": {"machine_type": None}}}, "needs a machine type"),
        ({"spec": {"config": {"metadata": {"startup-script": "x"}}}}, "startup-script .* reserved"),
        ({"spec": {"config": {"labels": {"a": "x" * 1024}}}}, "1,024 characters"),
        ({"spec": {"config": {"taints": [{"key": "a"}]}}}, "needs a key and an effect"),
        ({"spec": {"config": {"disk_size_gb": 1, "boot_disk": {"size_gb": 2}}}}, "Keep one"),
        ({"spec": {"autoscaling": {"min_node_count": 1, "total_max_node_count": 9}}}, "Keep one pair"),
        ({"spec": {"autoscaling": {"enabled": True}}}, "Set max_node_count"),
        ({"size": 12, "spec": {"autoscaling": {"max_node_count": 3}}}, "not within .* 0 to 9"),
    ],
)
def test_a_bad_request_is_refused_with_its_cause(request_, message):
    with pytest.raises(InputError, match=message):
        design(blue(), **request_)


def test_drift_says_which_changes_take_a_new_pool():
    current = blue(config={"labels": {"a": "1"}, "spot": True}, management={"auto_repair": True})
    spec = {"config": {"labels": {"a": None, "b": ""}, "spot": False}, "management": {"auto_repair": False}}
    assert changes(current, size=6, version="1.34", machine_type="e2-medium", spec=spec) == {
        "config.labels.a": False,
        "config.labels.b": False,
        "config.machine_type": True,
        "config.spot": True,
        "management.auto_repair": False,
        "size": False,
        "version": True,
    }


def test_a_new_no_execute_taint_takes_a_new_pool():
    old = {"key": "a", "effect": "NO_EXECUTE"}
    current = blue(config={"taints": [old]})
    for effect, fixed in (("NO_SCHEDULE", False), ("NO_EXECUTE", True)):
        taints = [old, {"key": "b", "effect": effect}]
        assert changes(current, spec={"config": {"taints": taints}}) == {"config.taints": fixed}


def test_what_gke_adds_or_moves_is_not_drift():
    gpu = {"accelerator_type": "nvidia-l4", "accelerator_count": 1}
    asked = {
        "config": {
            "accelerators": [gpu],
            "image_type": "cos_containerd",
            "spot": False,
            "disk_size_gb": 100,
            "tags": ["b", "a"],
        },
        "autoscaling": {"min_node_count": 0, "max_node_count": 5},
        "network_config": {"subnetwork": "nodes", "create_pod_range": True, "pod_ipv4_cidr_block": "/20"},
        "initial_node_count": 1,
    }
    wanted = design(None, "blue", machine_type="n1-standard-1", spec=asked)
    config = {"accelerators": [gpu | {"gpu_driver_installation_config": {"gpu_driver_version": "DEFAULT"}}]}
    config |= {"image_type": "COS_CONTAINERD", "tags": ["a", "b"], "metadata": {"disable-legacy-endpoints": "true"}}
    later = blue(
        3,
        2,
        2,
        config=config | {"disk_size_gb": 100},
        autoscaling={"enabled": True, "max_node_count": 5, "location_policy": "BALANCED"},
        network_config={
            "subnetwork": "projects/p/regions/r/subnetworks/nodes",
            "pod_range": "made-by-gke",
            "pod_ipv4_cidr_block": "10.8.0.0/20",
        },
        management={"auto_upgrade": True, "auto_repair": True},
    )
    assert (later.version, later.size) != (wanted.version, wanted.size)
    assert drift.changes(later, wanted) == []
    assert changes(later, size=3, spec=asked) == {}


def predicted(machine_type, machine, base=None, **config):
    base = base or blue()
    return predict(design(base, machine_type=machine_type, spec={"config": config}), base, machine, CLUSTER)


@pytest.mark.parametrize(
    ("name", "machine", "cpu", "memory"),
    [
        ("n1-standard-2", MachineType(2, 7680), "1930m", "5596Mi"),
        ("e2-medium", MachineType(2, 4096, shared_cpu=True), "940m", "2785Mi"),
        ("n2-standard-64", MachineType(64, 262144), "63770m", "245818Mi"),
        ("n1-standard-1", None, "940m", "2625Mi"),  # as blue's own nodes show
    ],
)
def test_predicted_room_is_what_gkes_reservations_leave(name, machine, cpu, memory):
    assert predicted(name, machine)[0].status["allocatable"] == ALLOCATABLE | {"cpu": cpu, "memory": memory} | (
        {"nvidia.com/gpu": "0"} if machine else {}
    )


def test_image_streaming_many_pods_and_newer_versions_move_the_reservations():
    def room(name="n2-standard-64", machine=None, version=None, **spec):
        green = replace(design(blue(), machine_type=name, spec=spec), version=version)
        allocatable = predict(green, blue(), machine or MachineType(64, 262144), CLUSTER)[0].status["allocatable"]
        return int(allocatable["cpu"].removesuffix("m")), int(allocatable["memory"].removesuffix("Mi"))

    streaming, dense = (
        {"config": {"gcfs_config": {"enabled": True}}},
        {"max_pods_constraint": {"max_pods_per_node": 128}},
    )
    assert room()[1] - room(**streaming)[1] == 480  # 4% of the 12,002 MiB that are reserved
    assert room(version="1.37.0-gke.1")[1] - room()[1] == 12002 - (500 + 15 * 110)
    assert room("e2-medium", MachineType(2, 4096, shared_cpu=True), **dense)[0] == 540
    assert room("n1-standard-1", MachineType(1, 3840), **dense)[0] == 540  # though blue has the same type


def test_a_custom_image_is_copied_only_with_its_image_type():
    base = blue(config={"image_type": "CUSTOM_CONTAINERD", "node_image_config": {"image": "mine"}})
    assert design(base).spec["config"]["node_image_config"] == {"image": "mine"}
    assert "node_image_config" not in design(base, spec={"config": {"image_type": "cos_containerd"}}).spec["config"]


def test_a_taint_that_gke_would_not_add_again_is_kept_while_the_hardware_is():
    taint = {"key": "nvidia.com/gpu", "value": "present", "effect": "NO_SCHEDULE"}
    base = blue(config={"machine_type": "g2-standard-4", "taints": [taint]})
    only_gpus = Designer(CLUSTER | {"node_pools": [base.spec]}, list, print)

    assert only_gpus.design(PoolRequest("green"), base).spec["config"]["taints"] == [taint]
    assert "taints" not in only_gpus.design(PoolRequest("green", machine_type="e2-medium"), base).spec["config"]
    assert "taints" not in design(base).spec["config"]


def test_each_predicted_node_has_the_disk_drivers_label_for_its_own_zone():
    for base in (blue(labels={"topology.gke.io/zone": "b"}), blue(0, 0, 0)):
        nodes = predict(design(base, size=3), base, None, CLUSTER)
        assert [node.labels["topology.gke.io/zone"] for node in nodes] == ["b", "c", "d"]


def test_an_unknown_machine_type_is_of_unknown_size():
    nodes = predicted("z9-mega-4", None)
    assert [(node.zone, "allocatable" in node.status) for node in nodes] == [("b", False), ("c", False), ("d", False)]


def test_predicted_nodes_have_the_taints_and_labels_that_gke_adds():
    base = blue(labels={"cloud.google.com/gke-spot": "true", "cloud.google.com/gke-netd-ready": "true", "by": "hand"})
    gpus = [{"accelerator_type": "nvidia-a100", "accelerator_count": 2, "gpu_partition_size": "2g.10gb"}]
    arm = predicted("t2a-standard-4", None, base, taints=[{"key": "a", "effect": "NO_EXECUTE"}])[0]
    gpu = predicted("n1-standard-2", MachineType(2, 7680), base, accelerators=gpus)[0]

    assert arm.taints == [
        {"key": "a", "effect": "NoExecute"},
        {"key": "kubernetes.io/arch", "value": "arm64", "effect": "NoSchedule"},
    ]
    assert (arm.labels["kubernetes.io/arch"], arm.labels["cloud.google.com/gke-nodepool"]) == ("arm64", "green")
    assert arm.labels.keys() & base.nodes[0].labels.keys() == {ZONE_LABEL, "cloud.google.com/gke-netd-ready"}
    assert gpu.taints == [{"key": "nvidia.com/gpu", "value": "present", "effect": "NoSchedule"}]
    assert gpu.status["allocatable"]["nvidia.com/gpu"] == "6"
    assert gpu.labels["cloud.google.com/gke-accelerator"] == "nvidia-a100"
