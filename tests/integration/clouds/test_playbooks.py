"""kOps, Magnum and the OpenStack checks, through `ansible-playbook`."""

import pytest
from lab.manifests import deployment, service, statefulset
from lab.standins import openstack
from lab.standins.ovh_rest import KEYS

slow = pytest.mark.slow


def migrate(lab, provider, *arguments, blue="small", **variables):
    variables = provider.migration(blue) | {f"nodepool_{name}": value for name, value in variables.items()}
    return lab.playbook("migrate-pool.yml", variables, *arguments)


def assert_moved(lab, provider, app="web"):
    assert list(provider.pools()) == ["large"]
    assert lab.nodes_of(app) <= set(provider.pools()["large"].nodes)
    assert lab.referee.dark() == lab.referee.killed == []


def test_a_pending_bastion_is_named_as_drift_and_so_is_a_pod_that_tolerates_the_cordon(lab, start):
    kops = start("kops")
    lab.apply(
        deployment(
            "dns-controller", tolerations=[{"operator": "Exists"}], node_selector={"node-role.kubernetes.io/node": ""}
        )
    )
    kops.store("bastions", 1, role="Bastion")
    lab.audit.mark()

    run = migrate(lab, kops).failed()

    assert "drift that is not this migration's: create AutoscalingGroup/bastions.shop.k8s.local" in run.text
    [tolerant] = [item for item in run.result["plan"]["findings"] if item["code"] == "tolerates_cordon"]
    assert "dns-controller" in str(tolerant)
    assert (kops.writes, lab.audit.writes()) == (0, [])


def test_a_pod_that_keeps_coming_back_cannot_hang_the_run(lab, start):
    kops = start("kops", size=1)
    on_blue = {"matchExpressions": [{"key": "kops.k8s.io/instancegroup", "operator": "In", "values": ["small"]}]}
    affinity = {
        "nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 100, "preference": on_blue}]}
    }
    lab.apply(deployment("dns-controller", tolerations=[{"operator": "Exists"}], pod_spec={"affinity": affinity}))

    run = migrate(lab, kops, timeout="1h").failed()

    assert run.output.index("dns-controller: It tolerates the cordon") < run.output.index("creating pool large")
    assert "dns-controller" in run.result["msg"]
    assert "Timed out" not in run.text
    assert (lab.cordoned(), lab.referee.dark()) == (set(), [])


def test_the_control_plane_is_no_pool(lab, start):
    kops = start("kops", size=1)

    run = migrate(lab, kops, blue="control-plane", green="small", machine_type=None).failed()

    assert "Only groups with the role Node are pools" in run.text


@slow
def test_an_autoscaled_kops_group_is_rolled_back_and_then_migrated(lab, start):
    kops = start("kops", pool={"autoscaling": (1, 4), "nodeLabels": {}})
    lab.apply(deployment("web", 2))
    before = str(kops.stored)

    migrate(lab, kops, stop_after="drain").succeeded()
    assert kops.autoscaler_list() == {"large": (1, 4)}
    lab.playbook("rollback-pool.yml", kops.migration()).succeeded()
    assert (str(kops.stored), kops.autoscaler_list()) == (before, {"small": (1, 4)})

    migrate(lab, kops).succeeded()
    assert_moved(lab, kops)
    assert kops.autoscaler_list() == {"large": (1, 4)}


@slow
def test_a_terraform_cluster_is_told_what_to_apply_and_the_next_run_continues(lab, start):
    kops = start("kops", terraform=True)
    lab.apply(deployment("web", 2))

    assert "terraform apply" in migrate(lab, kops).succeeded().text
    kops.apply()
    lab.wait_for(lambda: len(kops.pools()["large"].nodes) == 2, "Terraform's machines")
    assert "kops delete instancegroup small" in migrate(lab, kops).succeeded().text
    kops.delete_group("small")
    migrate(lab, kops).succeeded()

    assert_moved(lab, kops)
    assert (migrate(lab, kops).succeeded().changed, kops.applies) == (0, 0)


@pytest.mark.parametrize("name", ["magnum", pytest.param("ovh", marks=slow)])
@pytest.mark.parametrize("fault", ["flavor", "quota"])
def test_a_misspelt_flavor_and_a_short_quota_are_refused_before_any_write(lab, start, name, fault):
    provider = start(name, size=1, **({"openstack": True} if name == "ovh" else {}))
    provider.cloud.quota["cores"] = 9
    lab.audit.mark()

    run = migrate(lab, provider, "-vvv", machine_type=provider.large + "x" * (fault == "flavor")).failed()

    assert (f"Did you mean {provider.large}?" if fault == "flavor" else "8 more cores, and 7 of 9 are free") in run.text
    assert (provider.writes, lab.audit.writes()) == (0, [])
    assert not [secret for secret in (openstack.PASSWORD, *provider.cloud.tokens) if secret in run.output]


@slow
@pytest.mark.parametrize(("driver", "blue"), [("heat", "default-worker"), ("cluster_api", "small"), ("helm", "small")])
def test_an_autoscaled_magnum_group_is_migrated_with_awxs_credential(lab, start, driver, blue):
    magnum = start("magnum", size=0, driver=driver)
    magnum.seed_pool(blue, 2, autoscaling=(1, 4))
    lab.apply(deployment("web", 2))
    variables = magnum.migration(blue) | {"nodepool_magnum": dict.fromkeys(magnum.cloud.settings())}
    awx = {"OS_CLIENT_CONFIG_FILE": magnum.cloud.write_clouds_file(lab.directory / "clouds.yaml", "devstack")}

    first = lab.playbook("migrate-pool.yml", variables, "-vvv", env=awx).succeeded()
    writes = magnum.writes
    second = lab.playbook("migrate-pool.yml", variables, env=awx).succeeded()

    assert_moved(lab, magnum)
    assert magnum.pools()["large"].autoscaling
    assert (second.changed, magnum.writes) == (0, writes)
    assert openstack.PASSWORD not in first.output


@slow
def test_a_magnum_group_that_fails_to_come_is_rolled_back(lab, start):
    magnum = start("magnum")
    lab.apply(deployment("web", 2))
    magnum.paused = True

    run = lab.start_playbook("migrate-pool.yml", magnum.migration() | {"nodepool_on_failure": "rollback"})
    lab.wait_for(lambda: magnum.row("large"), "the new group", 300)
    magnum.cloud.quota["instances"], magnum.paused = 3, False

    assert "Quota exceeded" in run.failed().text
    assert (list(magnum.pools()), lab.cordoned(), lab.referee.dark(), lab.referee.killed) == (["small"], set(), [], [])


def test_on_ovh_blue_outlives_what_openstack_still_has_on_it(lab, start):
    ovh = start("ovh", openstack=True)
    cloud, blue = ovh.cloud, ovh.pools()["small"].nodes
    front = service("web", spec={"type": "LoadBalancer"})
    front["metadata"]["annotations"] = {openstack.BALANCER_ID: "lb-1"}
    lab.apply(deployment("web", 2), statefulset("db", 2, storage="lab"), front)
    cloud.stuck_volumes = {lab.api.list("persistentvolumes")[0]["metadata"]["name"]: blue[0]}
    cloud.frozen_members, cloud.linger_seconds = set(blue), 3600
    quick = {"nodepool_balancer_delay": "0", "nodepool_balancer_drain": "0"}

    run = lab.start_playbook("migrate-pool.yml", ovh.migration() | quick)
    run.wait_for_line("Cinder still has volume")
    cloud.stuck_volumes = {}
    run.wait_for_line("Octavia balancer of Service default/web")
    assert ovh.pools()["small"].nodes == blue
    cloud.frozen_members = None
    run.wait_for_line("still has, and bills")
    cloud.servers = {key: server for key, server in cloud.servers.items() if server.node not in blue}

    run.succeeded()
    assert_moved(lab, ovh)


@pytest.mark.parametrize("name", ["magnum", "ovh"])
def test_a_pool_in_use_is_shrunk_by_its_empty_node(lab, start, name):
    provider = start(name, **({"rest": True} if name == "ovh" else {}))
    empty, used = provider.pools()["small"].nodes
    lab.api.patch("nodes", empty, {"spec": {"unschedulable": True}})
    lab.apply(deployment("web", 2))

    run = lab.tasks([provider.pool_task("small", 1)], "-vvv").succeeded()

    assert (provider.pools()["small"].nodes, lab.referee.killed) == ([used], [])
    assert not [secret for secret in KEYS.values() if secret in run.output]
