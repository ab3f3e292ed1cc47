"""GKE's part of the plan. Each finding stands beside a near miss that passes."""

import pytest


@pytest.fixture
def verdicts(gke, connect):
    """Plan a migration of the pool `small`, and return {code: verdict}."""
    gke.seed_pool("small", 2)

    def review(**request):
        return {code: finding.verdict for code, finding in connect(gke).review(**request).items()}

    assert review(machine_type=gke.large) == {}
    yield review
    assert gke.writes == 0


def test_versions(gke, verdicts):
    assert verdicts(version="1.33") == {}
    assert verdicts(version="1.35.0-gke.1") == verdicts(version="1.31.0-gke.1") == {"gke_version_skew": "blocked"}
    assert verdicts(version="1.32") == {"gke_version_skew": "warning"}
    assert verdicts(version="1.32", spec={"management": {"auto_upgrade": False}}) == {}
    assert verdicts(version="1.33.1-gke.1") == {"gke_version_retired": "warning"}
    gke.cluster["releaseChannel"] = {"channel": "REGULAR"}
    assert verdicts() == {}
    assert verdicts(spec={"management": {"auto_repair": False}}) == {"gke_release_channel": "warning"}


def test_a_version_ahead_of_the_control_plane_gets_the_command_for_its_next_step(gke, connect):
    gke.seed_pool("small", 0)
    start = "gcloud container clusters upgrade shop --project=lab-project --location=europe-west1-b --master"
    for version, step in (("1.34.9-gke.1", "1.34.9-gke.1"), ("1.35.0-gke.1", "1.35.0-gke.1"), ("1.36.0-gke.1", "1.35")):
        finding = connect(gke).review(version=version)["gke_version_skew"]
        assert finding.remedy.startswith("Upgrade the control plane first")
        assert finding.command == f"{start} --cluster-version={step}"


def test_room_for_both_pools(gke, verdicts):
    gke.cluster["clusterIpv4Cidr"] = "10.4.0.0/22"
    assert verdicts() == verdicts(size=4, spec={"max_pods_constraint": {"max_pods_per_node": 64}}) == {}
    assert verdicts(size=3) == {"gke_pod_range": "blocked"}
    assert verdicts(size=3, spec={"network_config": {"create_pod_range": True}}) == {}
    gke.body("small")["networkConfig"]["podIpv4RangeUtilization"] = 0.75
    assert verdicts() == {"gke_pod_range": "warning"}

    gke.cluster["clusterIpv4Cidr"], gke.compute.quotas["CPUS"] = "10.4.0.0/14", 6
    assert verdicts(machine_type="n1-standard-2") == {}
    assert verdicts(machine_type="n1-standard-4") == {"gke_quota": "warning"}

    gke.compute.quotas["IN_USE_ADDRESSES"] = 1
    assert verdicts() == {"gke_quota": "warning"}
    gke.cluster["networkConfig"] = {"defaultEnablePrivateNodes": True}
    assert verdicts() == {}


def test_a_machine_type_blocks_only_if_google_says_that_it_has_none(gke, verdicts, connect):
    assert verdicts(machine_type="n1-standard-3") == {"gke_machine_type": "blocked"}
    gke.compute.allowed = False
    assert verdicts(machine_type="n1-standard-3") == {}
    client = connect(gke)
    nodes = client.provider.predict_nodes(
        client.design("large", "small", machine_type=gke.large), client.pools()["small"]
    )
    assert ["allocatable" in node.status for node in nodes] == [False, False]


def test_what_a_copy_may_get_wrong(gke, verdicts, connect):
    blue = gke.body("small")
    blue["config"]["minCpuPlatform"] = "Intel Skylake"
    assert verdicts(machine_type=gke.large) == {}
    assert "config.min_cpu_platform" in connect(gke).review(machine_type="n2-standard-8")["gke_machine_fields"].cause
    assert verdicts(machine_type="n2-standard-8", spec={"config": {"min_cpu_platform": None}}) == {}

    blue["config"] |= {"reservationAffinity": {"values": ["mine"]}, "quantumConfig": {"enabled": True}}
    blue["networkConfig"] |= {"podRange": "made-for-small", "subnetwork": "second"}
    gke.cluster["ipAllocationPolicy"]["additionalIpRangesConfigs"] = [{"subnetwork": "second"}]
    findings = connect(gke).review()
    assert findings.keys() == {"gke_reservation", "gke_shared_range", "gke_subnetwork", "gke_unknown_fields"}
    assert "config.quantumConfig" in findings["gke_unknown_fields"].cause


def test_terraform_would_bring_blue_back(gke, verdicts, connect):
    gke.cluster["resourceLabels"] = {"goog-terraform-provisioned": "true"}
    assert "nodepool_manage_pools: false" in connect(gke).review()["gke_owned_elsewhere"].remedy
    assert verdicts(managed=False) == {}


def test_what_gke_may_do_mid_run(lab, gke, verdicts):
    assert verdicts() == {}
    gke.cluster["autoscaling"] = {"enableNodeAutoprovisioning": True}
    gke.body("small")["version"] = "1.33.5-gke.100"
    lab.machines.fail(gke.pools()["small"].nodes[0])
    assert verdicts() == dict.fromkeys(("gke_auto_provisioning", "gke_auto_upgrade", "gke_auto_repair"), "warning")
    gke.body("small")["management"] = {}
    assert verdicts() == {"gke_auto_provisioning": "warning"}


def test_a_compute_class_that_names_only_blue_or_makes_pools(lab, verdicts):
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {
        "group": "cloud.google.com",
        "scope": "Cluster",
        "names": {"kind": "ComputeClass", "plural": "computeclasses"},
    }
    spec["versions"] = [{"name": "v1", "served": True, "storage": True, "schema": schema}]
    header = {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition"}
    lab.api.create(header | {"metadata": {"name": "computeclasses.cloud.google.com"}, "spec": spec})
    lab.wait_for(lambda: any(item.kind == "ComputeClass" for item in lab.api.discover()), "the resource")
    item = {"apiVersion": "cloud.google.com/v1", "kind": "ComputeClass", "metadata": {"name": "default"}}

    lab.apply(item | {"spec": {"priorities": [{"nodepools": ["small", "large"]}]}}, wait=False)
    assert verdicts() == {}
    lab.apply(item | {"spec": {"nodePoolAutoCreation": {"enabled": True}}}, wait=False)
    assert verdicts(green="other") == {"gke_compute_class": "warning", "gke_auto_provisioning": "warning"}
