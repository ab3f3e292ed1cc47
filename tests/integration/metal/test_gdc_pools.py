import base64
import codecs

import pytest
import yaml
from ansible_collections.bluegreen.nodepool.plugins.module_utils._errors import NodePoolError
from lab.control_plane import ControlPlane
from lab.manifests import deployment
from lab.processes import Processes

A, B, C = "10.10.102.1", "10.10.102.2", "10.10.102.3"
POOL_LABEL = "baremetal.cluster.gke.io/node-pool"
TAINT = {"key": "gpu", "value": "yes", "effect": "NoSchedule"}


def addresses(document):
    return [node["address"] for node in document["spec"]["nodes"]]


@pytest.mark.parametrize(
    "route", [pytest.param("api", marks=pytest.mark.slow), "bmctl", "bmctl that neither creates nor deletes"]
)
def test_a_pool_and_its_document_are_created_changed_and_deleted_together(lab, start, call, route):
    gdc = start("gdc", version="1.15.2")
    gdc.bmctl_prunes = route == "bmctl"
    path = gdc.write_config_file(route.split()[0])
    path.write_bytes(original := codecs.BOM_UTF8 + b"---\r\n" + path.read_bytes().replace(b"\n", b"\r\n"))

    call("node_pool", name="gpu", spec={"addresses": [A, B], "labels": {"rack": 7}, "taints": [TAINT]})

    node = lab.api.get("nodes", "metal-102-2")
    assert (node["metadata"]["labels"]["rack"], TAINT in node["spec"]["taints"]) == ("7", True)
    assert gdc.written()["NodePool", "gpu"]["spec"] == gdc.get("NodePool", "gpu")["spec"]

    call("node_pool", name="gpu", spec={"addresses": f"{C}, {B}", "labels": {"rack": None}})

    assert gdc.pools()["gpu"].nodes == ["metal-102-2", "metal-102-3"]
    assert addresses(gdc.written()["NodePool", "gpu"]) == addresses(gdc.get("NodePool", "gpu")) == [B, C]
    assert "rack" not in lab.api.get("nodes", "metal-102-2")["metadata"]["labels"]

    call("node_pool", name="gpu", state="absent")

    assert gdc.pools() == {}
    assert path.read_bytes() == original
    assert (gdc.bmctl_runs > 0) == (route != "api")


def test_what_cannot_work_is_refused_before_any_write(lab, start, refused):
    gdc = start("gdc", load_balancers=1, spares=1)
    gdc.seed_pool("old", 1)
    lab.apply(deployment("web"))
    path = gdc.write_config_file()
    evicting = [TAINT | {"effect": "NoExecute"}]
    for message, options in {
        "It is in pool old": {"spec": {"addresses": ["10.10.101.1"]}},
        "It is a control-plane machine": {"spec": {"addresses": gdc.control_plane}},
        "It is a load-balancer machine": {"spec": {"addresses": gdc.load_balancers}},
        "named twice": {"spec": {"addresses": [A, A]}},
        "neither an IP address nor": {"spec": {"addresses": ["10.10.102.300"]}},
        "no group 'rack'": {"spec": {"group": "rack"}},
        "needs 2 more machines, and there are 1 spare": {"size": 2},
        "a negative one": {"spec": {"kubeletConfig": {"registryBurst": -1}}},
        "Did you mean labels": {"spec": {"lables": {}}},
        "not a legal label": {"spec": {"labels": {"a": "{{ b }},c=d"}}},
        "does not fit 1 nodes": {"spec": {"upgradeStrategy": {"parallelUpgrade": {"concurrentNodes": 4}}}},
        "Only a migration hands": {"like": "old", "spec": {"hand_over": 1}},
        "would evict its pods": {"name": "old", "spec": {"taints": evicting}},
        "control-plane or load-balancer pool": {"name": "shop-lb", "state": "absent"},
        "Did you mean shop": {"settings": {"cluster": "shp"}},
        "Cannot find the program": {"settings": {"bmctl": str(path.with_name("bmctl"))}},
        "bmctl needs both": {"settings": {"admin_kubeconfig": None}},
    }.items():
        refused(message, "node_pool", **{"name": "new", **options})


def test_a_difference_that_would_ride_along_is_drift(lab, start, call, refused):
    gdc = start("gdc")
    gdc.seed_pool("old", 1)
    path = gdc.write_config_file()
    written = path.read_text()
    gdc.seed_pool("unlisted", 0)
    refused("NodePool unlisted: It is in the cluster but not in the cluster file", "node_pool", name="new")
    lab.api.delete("nodepools", "unlisted", gdc.namespace)

    path.write_text(written.replace("192.168.0.0/16", "192.168.0.0/17"))
    refused("pods.cidrBlocks is immutable", "node_pool", name="new", allow=["drift"])

    path.write_text(written.replace("  type: hybrid\n", "  type: hybrid\n  bypassPreflightCheck: true\n"))
    refused("bypassPreflightCheck is True in the cluster file and unset", "node_pool", name="new")
    (warning,) = call("node_pool", name="new", settings={"route": "api"})["warnings"]
    assert "The next bmctl update will apply that" in warning
    assert "bypassPreflightCheck" not in gdc.get("Cluster")["spec"]
    call("node_pool", name="new", size=2, allow=["drift"])
    assert gdc.get("Cluster")["spec"]["bypassPreflightCheck"] is True


def test_a_refused_update_leaves_the_file_as_it_was_and_a_stalled_pool_says_why(lab, start, call):
    gdc = start("gdc")
    gdc.seed_pool("old", 1)
    original = gdc.write_config_file().read_bytes()
    gdc.bmctl_failure = "not today"

    with pytest.raises(NodePoolError, match=r"exits with 1: .*E000090.*not today.*at serviceAccountSecret") as refusal:
        call("node_pool", name="old", state="absent")
    assert "controlPlaneVIP" not in str(refusal.value)  # Nor the rest of the spec, which may hold a secret.
    assert gdc.config_file.read_bytes() == original

    gdc.bmctl_failure, gdc.bmctl_gives_up = None, True
    with pytest.raises(NodePoolError, match="changed nothing: Nothing was updated"):
        call("node_pool", name="old", spec={"labels": {"a": "b"}}, timeout="10s")
    assert gdc.config_file.read_bytes() == original

    gdc.bmctl_gives_up, gdc.unreachable = False, {B}
    with pytest.raises(NodePoolError, match=f"(?s)Pool new has stalled.*machine-preflight failed on {B}"):
        call("node_pool", name="new", spec={"addresses": [A, B]})


@pytest.mark.slow
def test_a_copy_gets_an_upgrade_strategy_that_fits_and_the_preview_annotation(lab, start, call):
    gdc = start("gdc", version="1.15.2")
    gdc.seed_pool("old", 4, upgradeStrategy={"parallelUpgrade": {"concurrentNodes": 2}})

    call("node_pool", name="new", like="old", size=1, spec={"kubeletConfig": {"registryPullQPS": "0"}})

    spec = gdc.get("NodePool", "new")["spec"]
    assert spec["upgradeStrategy"] == {"parallelUpgrade": {"concurrentNodes": 1}}
    assert spec["kubeletConfig"] == {"registryPullQPS": 0}
    assert gdc.get("Cluster")["metadata"]["annotations"] == {
        "preview.baremetal.cluster.gke.io/custom-kubelet": "enable"
    }


def test_a_dead_machine_is_removed_only_on_request(lab, start, call, refused):
    gdc = start("gdc")
    dead, alive = gdc.seed_pool("old", 2)
    lab.apply(deployment("web", 2, one_per_node=True))
    gdc.write_config_file()
    lab.machines.fail(dead)

    refused("still hold 1 pod", "node_pool", name="old", size=1)
    refused("is Ready, so it is not dead", "dead_node", name=alive)
    refused("is a control-plane node", "dead_node", name=gdc.control_plane[0])
    assert call("dead_node", name=dead)["changed"]

    assert gdc.pools()["old"].nodes == [alive]
    assert addresses(gdc.written()["NodePool", "old"]) == [gdc.address_of(alive)]
    assert not call("dead_node", name=dead)["changed"]


def test_a_pod_range_and_a_network_that_select_blue_block_the_plan(lab, start):
    gdc = start("gdc")
    gdc.seed_pool("small", 1, labels={"nic": "fast"})
    features = {"clusterNetwork": {"flatIPv4": True, "multipleNetworkInterfaces": True}}
    lab.api.patch("clusters", "shop", {"spec": features}, gdc.namespace)

    def add_range(pool):
        spec = {"ipv4": {"cidr": "10.64.0.0/16"}, "nodeSelector": {"matchLabels": {POOL_LABEL: pool}}}
        gdc.put(gdc.manifest("ClusterCIDRConfig", f"of-{pool}", spec))

    def select(selector):
        annotations = {"k8s.v1.cni.cncf.io/nodeSelector": selector}
        metadata = {"name": "second", "namespace": "default", "annotations": annotations}
        lab.apply(gdc.manifest("NetworkAttachmentDefinition", "", {}) | {"metadata": metadata}, wait=False)

    add_range("small")
    select(f"{POOL_LABEL}=small")
    findings = lab.playbook("migrate-pool.yml", gdc.migration(), "--check").failed().result["plan"]["findings"]

    assert [item["subject"] for item in findings if item["code"] == "pool_network"] == [
        "ClusterCIDRConfig of-small",
        "NetworkAttachmentDefinition default/second",
    ]

    add_range("large")
    select("nic=fast")
    lab.playbook("migrate-pool.yml", gdc.migration(), "--check").succeeded()


def test_the_drains_taint_outlasts_googles_sync(lab, start):
    gdc = start("gdc")
    (blue,) = gdc.seed_pool("small", 1)
    lab.apply(deployment("web", tolerations=[{"key": "node.kubernetes.io/unschedulable", "operator": "Exists"}]))

    def marks():
        node = lab.api.get("nodes", blue)
        keys = [*node["metadata"].get("annotations", {}), *(taint["key"] for taint in node["spec"].get("taints", []))]
        return {key.partition("/")[2] for key in keys} & {"nodepool-draining", "label-taint-no-sync"}

    lab.playbook("migrate-pool.yml", gdc.migration() | {"nodepool_stop_after": "drain"}).succeeded()
    assert marks() == {"nodepool-draining", "label-taint-no-sync"}

    lab.playbook("hold-pool.yml", gdc.migration()).succeeded()
    assert marks() == set()


@pytest.mark.slow
def test_a_migration_keeps_the_file_in_step(lab, start):
    gdc = start("gdc")
    gdc.seed_pool("small", 1)
    lab.apply(deployment("web"))
    gdc.write_config_file()
    hosts = {"new-1": {"ansible_host": A}, "new-2": {"ansible_host": "192.0.2.1", "ip": C}}
    variables = lab.variables() | gdc.migration() | {"nodepool_green_spec": "{group: rack}"}
    inventory = {"clusters": {"hosts": {"lab": variables}}, "rack": {"hosts": hosts}}

    lab.playbook("migrate-pool.yml", inventory=inventory).succeeded()

    assert [name for kind, name in gdc.written() if kind == "NodePool"] == list(gdc.pools()) == ["large"]
    assert addresses(gdc.written()["NodePool", "large"]) == [A, C]
    assert gdc.config_file.read_text().startswith("# Keys are on the admin workstation.\n")
    assert lab.referee.dark() == lab.referee.killed == []


@pytest.fixture
def admin():
    processes = Processes()
    try:
        plane = ControlPlane(processes)
        plane.start()
        yield plane
    finally:
        processes.close()


@pytest.mark.slow
def test_a_user_clusters_kubeconfig_is_read_from_its_admin_cluster(lab, admin, start, call, refused):
    gdc = start("gdc", admin=admin)
    gdc.seed_pool("small", 1)
    lab.apply(deployment("web"))
    gdc.write_config_file()

    run = lab.playbook("migrate-pool.yml", gdc.migration() | {"nodepool_kubeconfig": None}, "-vvv").succeeded()

    assert lab.nodes_of("web") == set(gdc.pools()["large"].nodes)
    assert lab.tokens["product"] not in run.output
    assert admin.tokens["product"] not in run.output
    refused("not those of cluster", "node_pool", name="large", state="absent", kubeconfig=str(gdc.admin_kubeconfig))
    refused("has no Cluster resource", "node_pool", name="new", settings={"admin_kubeconfig": None})
    config = yaml.safe_load(lab.kubeconfig.read_text())
    config["users"][0]["user"] = {"exec": {"command": "true", "apiVersion": "client.authentication.k8s.io/v1"}}
    data = {"value": base64.b64encode(yaml.safe_dump(config).encode()).decode()}
    admin.api.patch("secrets", "shop-kubeconfig", {"data": data}, gdc.namespace)
    refused("names a command or a file", "node_pool", name="new", kubeconfig=None)
