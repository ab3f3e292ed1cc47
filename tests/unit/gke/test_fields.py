import pytest
from ansible_collections.bluegreen.nodepool.plugins.module_utils._errors import InputError
from ansible_collections.bluegreen.nodepool.plugins.module_utils._providers.base import PoolRequest
from ansible_collections.bluegreen.nodepool.plugins.module_utils._providers.gke import drift, fields
from ansible_collections.bluegreen.nodepool.plugins.module_utils._providers.gke.design import Designer, pool_from
from google.cloud import container_v1

# A field of the SDK that is neither here nor in one of the lists of `fields` fails the walk. A name stands for all
# that lies below it, so the messages that mix settings with output are spelt out.
COPIED = {
    "": """locations max_pods_constraint upgrade_settings placement_policy queued_provisioning best_effort_provisioning
        node_drain_config""",
    "config.": """machine_type disk_size_gb oauth_scopes service_account metadata image_type node_image_config labels
        local_ssd_count tags preemptible accelerators disk_type min_cpu_platform workload_metadata_config taints
        sandbox_config node_group reservation_affinity shielded_instance_config linux_node_config kubelet_config
        boot_disk_kms_key gcfs_config advanced_machine_features gvnic spot confidential_nodes fast_socket
        resource_labels logging_config windows_node_config local_nvme_ssd_block_config
        ephemeral_storage_local_ssd_config sole_tenant_config containerd_config resource_manager_tags
        enable_confidential_storage secondary_boot_disks storage_pools secondary_boot_disk_update_strategy
        gpu_direct_config max_run_duration local_ssd_encryption_mode flex_start boot_disk consolidation_delay
        taint_config""",
    "network_config.": """pod_range enable_private_nodes network_performance_config pod_cidr_overprovision_config
        additional_node_network_configs additional_pod_network_configs subnetwork accelerator_network_profile""",
    "autoscaling.": "enabled min_node_count max_node_count location_policy total_min_node_count total_max_node_count",
    "management.": "auto_upgrade auto_repair",
    "maintenance_policy.exclusion_until_end_of_support.": "enabled",
}
COPIED = [prefix + name for prefix, names in COPIED.items() for name in names.split()]
CLEARED = [*fields.OUTPUT_ONLY, *fields.NOT_COPIED]
CLASSED = [*COPIED, *CLEARED, *fields.SET_AFRESH]
NODE_POOL = container_v1.NodePool.pb().DESCRIPTOR
CLUSTER = {"name": "shop", "locations": ["b"], "current_master_version": "1.34.3-gke.1"}


def walk(descriptor=NODE_POOL, prefix=""):
    for field in descriptor.fields:
        path = prefix + field.name
        if any(name.startswith(f"{path}.") for name in CLASSED):
            yield from walk(field.message_type, f"{path}.")
        else:
            yield path


def sample(field, variant=1):
    """A value for any field, as the SDK's JSON has it."""
    kind = field.message_type
    if kind and kind.GetOptions().map_entry:
        return {"key": f"value-{variant}"}
    special = {"Duration": f"{variant}s", "Timestamp": f"202{variant}-01-01T00:00:00Z", "BoolValue": variant == 1}
    if kind and kind.name in special:
        value = special[kind.name]
    elif kind:
        alone = [item for item in kind.fields if not item.containing_oneof or item.containing_oneof.fields[0] is item]
        value = {item.json_name: sample(item, variant) for item in alone}
    elif field.enum_type:
        value = field.enum_type.values[variant % len(field.enum_type.values)].name
    else:
        value = {field.CPPTYPE_STRING: f"TEXT-{variant}", field.CPPTYPE_BOOL: variant == 1}.get(field.cpp_type, variant)
    return [value] if field.is_repeated else value


def full_pool(variant=1):
    return fields.typed({field.json_name: sample(field, variant) for field in NODE_POOL.fields})


def test_every_field_of_the_sdk_is_copied_cleared_or_set_afresh():
    assert sorted(walk()) == sorted(CLASSED)


def test_a_copy_holds_what_is_classed_as_copied_and_nothing_else():
    raw = fields.put(full_pool(), "config.image_type", "CUSTOM_CONTAINERD")
    raw["autoscaling"]["enabled"] = False  # else a flex-start pool's minimum gives way
    blue = pool_from("blue", 1, "1.34.3-gke.1", fields.spec_of(raw))

    green = Designer(CLUSTER, list, print).design(PoolRequest("green"), blue)

    assert [path for path in COPIED if fields.at(raw, path) is None] == []
    assert {path: fields.at(green.spec, path) for path in COPIED} == {path: fields.at(raw, path) for path in COPIED}
    assert [path for path in (*CLEARED, *fields.SET_AFRESH) if fields.at(green.spec, path) is not None] == []


def test_no_update_ever_holds_a_field_that_recreates_nodes():
    before, after = (pool_from("a", 1, None, fields.spec_of(full_pool(variant))) for variant in (1, 2))

    changes = drift.changes(before, after)
    requests = [request for _, _, request in drift.updates(changes, after, "etag")]

    harmless = {"labels", "taints", "tags", "upgrade_settings", "node_drain_config", "maintenance_policy"}
    harmless |= {"autoscaling", "management"}
    assert {key for request in requests for key in request} == harmless | {"etag"}
    assert {change.field.removeprefix("config.").split(".")[0] for change in changes if not change.fixed} == harmless
    fixed = {change.field for change in changes if change.fixed}
    assert fixed >= {"locations", "config.machine_type", "config.image_type", "config.disk_type", "config.disk_size_gb"}


def test_what_gke_adds_is_left_out_of_a_spec():
    sandbox = {"key": fields.SANDBOX_KEY, "value": "gvisor", "effect": "NO_SCHEDULE"}
    config = {
        "labels": {fields.SANDBOX_KEY: "gvisor", "cloud.google.com/compute-class": "mine"},
        "resource_labels": {"goog-gke-node-pool-provisioning-model": "spot", "team": "shop"},
        "metadata": {"kube-env": "x", "disable-legacy-endpoints": "true"},
        "taints": [sandbox],
        "node_image_config": {"image": "gke-1343-cos", "image_project": "gke-node-images"},
        "windows_node_config": {},
    }
    assert fields.spec_of({"config": config})["config"] == {
        "labels": {"cloud.google.com/compute-class": "mine"},
        "resource_labels": {"team": "shop"},
        "metadata": {"disable-legacy-endpoints": "true"},
    }


def test_camel_case_and_survey_text_are_taken_and_the_keys_of_maps_are_left_alone():
    given = {
        "maxPodsConstraint": {"maxPodsPerNode": "64"},
        "config": {
            "spot": "True",
            "labels": {"myTeam": True, "tier": 1},
            "sandbox_config": {"type": "gvisor"},
            "taints": [{"key": "a", "effect": "NoSchedule"}],
            "maxRunDuration": "1h",
        },
    }
    assert fields.typed(given) == {
        "max_pods_constraint": {"max_pods_per_node": 64},
        "config": {
            "spot": True,
            "labels": {"myTeam": "true", "tier": "1"},
            "sandbox_config": {"type": "GVISOR"},
            "taints": [{"key": "a", "effect": "NO_SCHEDULE"}],
            "max_run_duration": "3600s",
        },
    }


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"config": {"diskSizeGB": 1}}, "config.diskSizeGB is not a field .* Did you mean disk_size_gb"),
        ({"serviceAccount": "a"}, "Did you mean config.service_account"),
        ({"config": {"disk_type": "a", "diskType": "b"}}, "twice"),
        ({"config": {"disk_size_gb": "big"}}, "config.disk_size_gb .* whole number"),
        ({"config": {"disk_size_gb": 2**40}}, "whole number"),
        ({"config": {"spot": "maybe"}}, "true or false"),
        ({"config": {"tags": "web"}}, "a list"),
        ({"config": {"labels": ["a"]}}, "a map"),
        ({"config": {"labels": {"a": {"b": 1}}}}, "a single value"),
        ({"config": {"taints": [None]}}, "a map"),
        ({"config": {"taints": [{"effect": "Never"}]}}, "one of NO_SCHEDULE, PREFER_NO_SCHEDULE, NO_EXECUTE"),
        ({"config": {"max_run_duration": "soon"}}, "a duration"),
    ],
)
def test_a_bad_field_is_named(given, message):
    with pytest.raises(InputError, match=message):
        fields.typed(given)
