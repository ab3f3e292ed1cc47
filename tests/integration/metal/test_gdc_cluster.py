import pytest
from lab.manifests import budget, deployment

NEW, NEWER = "10.10.102.1", "10.10.102.2"
PEER = {"kind": "BGPPeer", "metadata": {"name": "peer1"}, "spec": {"localASN": 65001, "peerIP": "10.0.3.254"}}
NETWORK = {"kind": "NetworkAttachmentDefinition", "metadata": {"name": "net"}, "spec": {"config": '{\n"a": 1\n}\n'}}
UPDATES = {
    "control_plane": {"kubelet_config": {"registryBurst": "20", "serializeImagePulls": "false"}},
    "load_balancer": {"nodes": ["10.10.100.101", NEW]},
    "address_pools": [{"name": "pool2", "addresses": ["192.168.1.224/28"]}],
    "service_cidr": "10.96.0.0/16",
    "prevent_deletion": True,
    "annotations": {"baremetal.cluster.gke.io/private-mode": True, "example.com/note": "a: {{ b }} # c"},
    "bypass_preflight_check": True,
    "login_user": "abm",
    "documents": [PEER, NETWORK],
}


def members(document):
    return [node["address"] for node in document["spec"]["controlPlane"]["nodePoolSpec"]["nodes"]]


@pytest.mark.parametrize("route", [pytest.param("no file", marks=pytest.mark.slow), "bmctl"])
def test_every_update_arrives_once(lab, start, call, route):
    gdc = start("gdc", load_balancers=1, version="1.15.2")
    if route == "bmctl":
        gdc.write_config_file()

    predicted = call("gdc_cluster", check=True, **UPDATES)
    assert (predicted["changed"], gdc.writes) == (True, 0)
    assert "abm" in str(predicted["diff"])
    assert call("gdc_cluster", **UPDATES)["changed"]

    assert "metal-102-1" in lab.machines  # At the very moment that it has returned.
    for cluster in [gdc.get("Cluster"), *([gdc.written()["Cluster", "shop"]] if gdc.config_file else [])]:
        spec = cluster["spec"]
        kubelet = spec["controlPlane"]["nodePoolSpec"]["kubeletConfig"]
        assert kubelet == {"registryBurst": 20, "serializeImagePulls": False}
        assert [pool["name"] for pool in spec["loadBalancer"]["addressPools"]] == ["pool1", "pool2"]
        assert spec["clusterNetwork"]["services"]["cidrBlocks"] == ["10.96.0.0/16"]
        assert (spec["bypassPreflightCheck"], spec["nodeAccess"]) == (True, {"loginUser": "abm"})
        assert cluster["metadata"]["annotations"] == {
            "baremetal.cluster.gke.io/prevent-deletion": "true",
            "preview.baremetal.cluster.gke.io/custom-kubelet": "enable",
            "baremetal.cluster.gke.io/private-mode": "true",
            "example.com/note": "a: {{ b }} # c",
        }
    assert gdc.get("NetworkAttachmentDefinition", "net")["spec"] == NETWORK["spec"]
    writes = gdc.writes
    assert (call("gdc_cluster", **UPDATES)["changed"], gdc.writes) == (False, writes)

    removals = {"annotations": dict.fromkeys(UPDATES["annotations"]), "documents": [PEER | {"state": "absent"}]}
    call("gdc_cluster", prevent_deletion=False, load_balancer={"nodes": [NEW]}, **removals)

    assert gdc.get("BGPPeer", "peer1") is None
    assert len(gdc.get("Cluster")["metadata"]["annotations"]) == 1
    assert "metal-100-101" not in lab.machines


def test_two_flags_of_an_address_pool_change_from_1_16_on(lab, start, call, refused):
    gdc = start("gdc", version="1.16.0")
    gdc.write_config_file()

    def flag(value):
        return {"address_pools": [{"name": "pool1", "manualAssign": value}]}

    assert not call("gdc_cluster", **flag(False))["changed"]
    call("gdc_cluster", **flag("true"))
    assert gdc.get("Cluster")["spec"]["loadBalancer"]["addressPools"][0]["manualAssign"] is True
    call("gdc_cluster", **flag(False))

    lab.api.patch("clusters", "shop", {"spec": {"anthosBareMetalVersion": "1.15.9"}}, gdc.namespace)
    refused("pool1 cannot be changed", "gdc_cluster", **flag(True))


def test_check_and_diff_show_only_the_lines_that_would_change(lab, start):
    gdc = start("gdc")
    original = gdc.write_config_file().read_bytes()
    task = {"bluegreen.nodepool.gdc_cluster": {"use_variables": True, "service_cidr": "10.96.0.0/16"}}

    run = lab.tasks([task], "--check", "--diff").succeeded()

    assert run.result["diff"]["prepared"].splitlines()[3:] == ["-      - 10.96.0.0/20", "+      - 10.96.0.0/16"]
    assert (run.changed, gdc.writes, gdc.config_file.read_bytes()) == (1, 0, original)


def test_what_cannot_be_changed_is_refused_before_bmctl_runs(lab, start, refused):
    gdc = start("gdc", control_plane=3)
    gdc.seed_pool("old", 1)
    lab.apply(deployment("dns", node="metal-100-3"))
    gdc.write_config_file()
    first, second, third = gdc.control_plane
    for message, options in {
        "loadBalancer.mode is immutable": {"spec": {"loadBalancer": {"mode": "manual"}}},
        "loadBalancer.vips.controlPlaneVIP is immutable": {"spec": {"loadBalancer": {"vips": None}}},
        "Use bmctl upgrade": {"spec": {"anthosBareMetalVersion": "1.31.0"}},
        "can only grow, and 10.96.0.0/24": {"service_cidr": "10.96.0.0/24"},
        "can only grow, and 10.0.0.0/16": {"service_cidr": "10.0.0.0/16"},
        "not a network": {"service_cidr": "10.96.0.0"},
        "pool1 cannot be changed or removed": {"address_pools": [{"name": "pool1", "addresses": ["10.0.0.0/28"]}]},
        "not a range of addresses": {"address_pools": [{"name": "pool2", "addresses": ["10.0.0.9-10.0.0.1"]}]},
        "is new, and needs a list": {"address_pools": [{"name": "pool2", "manualAssign": True}]},
        "not a legal name for an annotation": {"annotations": {"a b": "c"}},
        "a negative one": {"control_plane": {"kubelet_config": {"registryPullQPS": -5}}},
        "load-balancer pool cannot be added": {"load_balancer": {"nodes": [NEW]}},
        "changes 2 control-plane machines at once": {"control_plane": {"nodes": [first, second, NEW]}},
        "is in pool old": {"control_plane": {"nodes": [first, second, third, "10.10.101.1"]}},
        "still hold 1 pod": {"control_plane": {"nodes": [first, second]}},
        "Did you mean BGPPeer": {"documents": [PEER | {"kind": "BgpPeer"}]},
        "advancedNetworking": {"documents": [PEER | {"kind": "NetworkGatewayGroup"}]},
    }.items():
        refused(message, "gdc_cluster", **options)


def test_maintenance_begins_only_once_our_own_drain_is_over(lab, start, call):
    gdc = start("gdc")
    gdc.seed_pool("old", 2)
    lab.apply(deployment("web"), budget("web", min_available=1))
    (node,) = lab.nodes_of("web")
    gdc.write_config_file()

    assert call("gdc_maintenance", nodes=[node])["moved"] == {"Deployment default/web": 1}

    assert gdc.written()["Cluster", "shop"]["spec"]["maintenanceBlocks"] == {"cidrBlocks": [gdc.address_of(node)]}
    assert any(taint["effect"] == "NoExecute" for taint in lab.api.get("nodes", node)["spec"]["taints"])
    assert lab.referee.dark() == []
    assert not call("gdc_maintenance", nodes=[node])["changed"]

    call("gdc_maintenance", nodes=[node], state="absent")

    assert "maintenanceBlocks" not in gdc.get("Cluster")["spec"]
    assert lab.cordoned() == set()


def test_a_control_plane_replacement_survives_a_kill_at_each_wait(lab, start):
    gdc = start("gdc", control_plane=3)
    gdc.write_config_file()
    first, second, third = gdc.control_plane
    variables = {"nodepool_replace": {third: NEW, second: NEWER}}

    for expected in ([first, second], [first, second, NEW]):
        gdc.paused = True
        run = lab.start_playbook("replace-control-plane-node.yml", variables)
        if NEW in expected:
            run.wait_for_line(f"is removing {third}")
            assert members(gdc.get("Cluster")) == [first, second]
            gdc.node_seconds, gdc.paused = 3600, False
        lab.wait_for(lambda expected=expected: members(gdc.get("Cluster")) == expected, f"{expected} in {run}", 300)
        run.kill()
    run = lab.start_playbook("replace-control-plane-node.yml", variables)
    run.wait_for_line(f"no Ready node yet at {NEW}")
    assert members(gdc.get("Cluster")) == [first, second, NEW]
    gdc.hurry()
    run.succeeded()

    assert members(gdc.get("Cluster")) == members(gdc.written()["Cluster", "shop"]) == [first, NEW, NEWER]
    assert lab.machines.names() == ["metal-100-1", "metal-102-1", "metal-102-2"]


def test_a_replacement_that_would_cost_quorum_is_refused(lab, start, call, refused):
    gdc = start("gdc", control_plane=3)
    first, second, third = gdc.control_plane
    refused("is not in the control plane", "gdc_control_plane", replace={"10.10.100.33": NEW})
    refused("is in the control plane already", "gdc_control_plane", replace={third: second})
    lab.machines.fail("metal-100-1")

    refused(f"could cost etcd its quorum.*Repair {first} first", "gdc_control_plane", replace={third: NEW})
    assert call("gdc_control_plane", replace={first: NEW}, force_remove=True)["members"] == [second, third, NEW]

    assert "metal-100-1" not in lab.machines
    assert not call("gdc_control_plane", replace={first: NEW})["changed"]


def test_a_lone_control_plane_machine_is_not_replaced(lab, start, refused):
    gdc = start("gdc")

    refused("Only a control plane of three or more", "gdc_control_plane", replace={gdc.control_plane[0]: NEW})
