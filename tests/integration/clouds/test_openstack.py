"""Credentials and the read-only checks, through the real openstacksdk."""

import pytest
from ansible_collections.bluegreen.nodepool.plugins.module_utils._errors import InputError, NodePoolError
from ansible_collections.bluegreen.nodepool.plugins.module_utils._kube.quantities import quantity
from ansible_collections.bluegreen.nodepool.plugins.module_utils._providers.base import Done
from ansible_collections.bluegreen.nodepool.plugins.module_utils._providers.openstack import servers
from lab.manifests import deployment, service, volume
from lab.standins import openstack

NO_LOGIN = {"auth": None, "region_name": None, "ca_cert": None}


@pytest.fixture(autouse=True)
def no_files_of_the_caller(monkeypatch):
    monkeypatch.setattr("openstack.config.loader.CONFIG_FILES", [])
    monkeypatch.setattr("openstack.config.loader.SECURE_FILES", [])


@pytest.fixture(params=["magnum", "ovh"])
def provider(request, start):
    return start(request.param, **({"openstack": True} if request.param == "ovh" else {}))


def test_flavor_quota_and_size(provider, connect):
    cloud, run = provider.cloud, connect(provider)
    misspelt = run.review(machine_type=provider.large + "x")["unknown_flavor"]
    assert (misspelt.verdict, f"Did you mean {provider.large}?" in misspelt.remedy) == ("blocked", True)

    (old_cores, old_ram), (cores, ram) = cloud.flavors[provider.small], cloud.flavors[provider.large]
    for key, needed in {"instances": 4, "cores": 2 * (old_cores + cores), "ram": 2 * (old_ram + ram)}.items():
        cloud.quota[key] = needed - 1
        short = run.review(machine_type=provider.large)["quota"]
        assert (short.verdict, key in short.cause.lower()) == ("blocked", True)
        cloud.quota[key] = needed
        assert run.review(machine_type=provider.large) == {}

    blue = run.pools()["small"]
    wanted = run.create(machine_type=provider.large)
    predicted, real = run.provider.predict_nodes(wanted, blue)[0], run.pools()["large"].nodes[0]
    for resource, amount in real.status["allocatable"].items():
        assert 0.95 <= quantity(predicted.status["allocatable"][resource]) / quantity(amount) <= 1.001
    assert run.review(machine_type=provider.large) == {}  # Green is not counted twice.


def test_boot_volumes_and_server_groups_count(start, connect):
    magnum = start("magnum", size=1)
    magnum.cloud.quota.update(gigabytes=39, server_groups=1)

    cause = connect(magnum).review()["quota"].cause

    assert "20 more GiB of volumes, and 19 of 39 are free" in cause
    assert "server groups" in cause


@pytest.mark.parametrize("name", ["heat", "cluster_api", "helm", "ovh"])
def test_a_server_group_holds_only_so_many(start, connect, name):
    if name == "ovh":
        provider = start("ovh", size=1, openstack=True, pool={"antiAffinity": True})
    else:
        provider = start("magnum", size=1, driver=name)
    provider.cloud.quota["server_group_members"] = 3
    run = connect(provider)

    assert run.review(size=3) == run.review("small", size=3) == {}
    if name == "helm":  # It makes no server group.
        provider.cloud.quota["server_groups"] = 1
        assert run.review(size=4) == {}
    else:
        assert "4 more members of one server group, and 3 of 3 are free" in run.review(size=4)["quota"].cause
        assert "3 more members of one server group, and 2 of 3 are free" in run.review("small", size=4)["quota"].cause


def test_a_check_that_the_credentials_may_not_make_is_left_out_with_a_warning(provider, connect):
    cloud = provider.cloud
    cloud.quota["instances"] = 2
    cloud.web.fail("GET /compute/v2.1/flavors/detail", 403)
    run = connect(provider)
    assert (list(run.review(machine_type="unlisted")), "may not read flavors" in run.run.warnings[0]) == (
        ["quota"],
        True,
    )

    cloud.web.fail("GET /(compute/v2.1/|volume/v3/.*/limits).*", 403, times=99)
    run = connect(provider)
    assert run.review(machine_type=provider.large) == {}
    assert len(run.provider.predict_nodes(run.design("large", "small"), run.pools()["small"])) == 2
    assert run.step("machines_gone", [node.provider_id for node in run.nodes()]) == Done()
    assert all(f"may not read {what}" in str(run.run.warnings) for what in ("flavors", "compute quotas", "servers"))


def test_a_failure_of_keystone_passes_no_check(lab, provider, connect, monkeypatch, tmp_path):
    cloud, tokens = provider.cloud, "POST /identity/v3/auth/tokens"
    cloud.token_seconds = 60
    run = connect(provider)
    leaving, staying = run.nodes()[:1], run.nodes()[1:]
    lab.apply(volume("data"))
    cloud.stuck_volumes = {"data": leaving[0].name}
    assert "Cinder still has" in run.step("released", leaving, staying).reason

    cloud.web.fail(tokens, 503, times=2)
    assert run.step("released", leaving, staying) != Done()
    for status in (403, 404):  # A deleted application credential gives 404.
        for step in (("released", leaving, staying), ("machines_gone", [staying[0].provider_id])):
            cloud.web.fail(tokens, status)
            with pytest.raises(NodePoolError, match="Renew the OpenStack credentials"):
                run.step(*step)

    # Retire is a task of its own, and logs in afresh.
    monkeypatch.setenv("OS_CLIENT_CONFIG_FILE", cloud.write_clouds_file(tmp_path / "awx.yaml", "devstack"))
    cloud.web.fail(tokens, 503, times=2)
    run = connect(provider, **({"openstack": None} if provider.provider == "ovh" else NO_LOGIN))
    assert run.step("released", leaving, staying) != Done()


def test_volumes_must_have_left_and_servers_must_end(lab, provider, connect):
    run = connect(provider)
    leaving, staying = run.nodes()[:1], run.nodes()[1:]
    lab.apply(volume("data"))
    provider.cloud.stuck_volumes = {"data": leaving[0].name}
    assert f"data (in-use) on {leaving[0].name}" in run.step("released", leaving, staying).reason
    provider.cloud.stuck_volumes = {"data": staying[0].name}
    assert run.step("released", leaving, staying) == Done()

    provider.cloud.linger_seconds = 3600
    run.finish("delete", "small")
    ids = [node.provider_id for node in (*leaving, *staying)]
    assert "still has, and bills" in run.step("machines_gone", ids).reason
    provider.cloud.servers.clear()
    assert run.step("machines_gone", ids) == Done()


def test_balancers_are_waited_for_but_not_for_ever(lab, start, connect, monkeypatch):
    magnum = start("magnum", size=3)
    cloud, run = magnum.cloud, connect(magnum)
    blue, host, idle = run.nodes()
    front = service("web", spec={"type": "LoadBalancer", "externalTrafficPolicy": "Local"})
    front["metadata"]["annotations"] = {openstack.BALANCER_ID: "lb-1"}
    lab.apply(front)

    def reason():
        return getattr(run.step("released", [blue], [host, idle]), "reason", None)

    assert reason() is None  # No pod at all, so no member can be ONLINE.
    direct = service("direct", spec={"type": "LoadBalancer", "allocateLoadBalancerNodePorts": False})
    lab.apply(direct | {"metadata": direct["metadata"] | {"annotations": {openstack.BALANCER_ID: "lb-1"}}})
    assert reason() is None  # It shares the balancer, and its pool never has a member.
    lab.apply(deployment("web", node=host.name))
    cloud.failing_members = {host.name}
    assert "no ONLINE member" in lab.wait_for(reason, "the Service's endpoints")
    cloud.monitors = False
    assert reason() is None
    cloud.monitors, cloud.failing_members = True, set()
    assert reason() is None  # Although the node with no local pod is in ERROR.

    for cloud.frozen_members in (set(), {blue.name}):
        assert "default/web has no member among the nodes that stay" in reason()
    cloud.frozen_members = {blue.name, host.name}
    assert f"does not have {idle.name}" in reason()
    monkeypatch.setattr(servers, "MEMBERSHIP_SECONDS", 0)
    assert (reason(), idle.name in run.run.warnings[-1]) == (None, True)

    cloud.frozen_members = {blue.name}
    cloud.web.fail("GET /lb/.*", 403)
    assert (reason(), "may not read load balancers" in run.run.warnings[-1]) == (None, True)
    cloud.services.remove("load-balancer")
    assert connect(magnum).step("released", [blue], [host]) == Done()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["heat", "cluster_api", "ovh"])
def test_the_clouds_own_workloads_move_with_no_consent(lab, start, name):
    provider = start("ovh") if name == "ovh" else start("magnum", driver=name)
    provider.demo_twist()
    # Green is no larger and fills up, so the scheduler prefers the emptied nodes for a pod that may go there.
    lab.apply(deployment("web", 2, cpu="600m", memory="2Gi"))

    lab.playbook("migrate-pool.yml", provider.migration() | {"nodepool_machine_type": provider.small}).succeeded()

    assert list(provider.pools()) == ["large"]
    assert (lab.referee.dark(), lab.referee.killed) == (["kube-system/calico-kube-controllers"], [])


def test_each_way_to_give_credentials(start, connect, monkeypatch, tmp_path):
    magnum = start("magnum", size=1)
    cloud = magnum.cloud
    credential = {"application_credential_id": openstack.CREDENTIAL_ID}
    credential |= {"application_credential_secret": openstack.CREDENTIAL_SECRET}
    no_user = dict.fromkeys(("username", "password", "project_id", "user_domain_name"))
    cloud.regions.insert(0, "BHS5")
    common = {"OS_REGION_NAME": openstack.REGION, "OS_AUTH_URL": cloud.auth_url, "OS_CACERT": cloud.web.ca_file}
    rc_file = {"OS_USERNAME": openstack.USER, "OS_PASSWORD": openstack.PASSWORD, "OS_TENANT_ID": openstack.PROJECT}
    rc_credential = {f"OS_{key.upper()}": value for key, value in credential.items()}
    several = {"OS_CLIENT_CONFIG_FILE": cloud.write_clouds_file(tmp_path / "several.yaml", "eu", "us")}
    entry = {"auth": cloud.settings()["auth"], "cacert": cloud.web.ca_file}
    ways = [
        ({"OS_CLIENT_CONFIG_FILE": cloud.write_clouds_file(tmp_path / "awx.yaml", "devstack")}, NO_LOGIN),
        (several, NO_LOGIN | {"cloud": "us"}),
        (several, NO_LOGIN | {"cloud": cloud.settings() | {"cacert": cloud.web.ca_file}}),
        (several | {"OS_CLOUD": "eu"}, NO_LOGIN),
        ({"OS_CLIENT_CONFIG_FILE": str(tmp_path / "awx.yaml"), "OS_INTERFACE": "public"}, NO_LOGIN),
        ({}, NO_LOGIN | {"cloud": entry | {"regions": [openstack.REGION, "BHS5"]}}),
        ({}, NO_LOGIN | {"cloud": entry | {"regions": [{"name": openstack.REGION}]}}),
        (common | rc_file | {"OS_USER_DOMAIN_NAME": "Default"}, NO_LOGIN),
        (common | rc_credential | {"OS_AUTH_TYPE": "v3applicationcredential"}, NO_LOGIN),
        (common | rc_file | {"OS_USERNAME": "someone-else"}, {"auth": no_user | credential}),
    ]
    for environment, settings in ways:
        with monkeypatch.context() as patch:
            for name, value in environment.items():
                patch.setenv(name, value)
            run = connect(magnum, **settings)
            assert list(run.pools()) == ["small"]
            assert run.run.secrets & {openstack.PASSWORD, openstack.CREDENTIAL_SECRET}

    cloud.tokens.clear()
    cloud.web.fail("GET /magnum/.*", 503, times=2)
    assert list(run.pools()) == ["small"]


def test_bad_credentials_are_named_without_the_secret(lab, start, connect, monkeypatch, tmp_path):
    magnum = start("magnum", size=0)
    broken = tmp_path / "broken.yaml"
    broken.write_text(f"clouds:\n  eu:\n    auth: {{password: {openstack.PASSWORD}\n  : [")
    several = magnum.cloud.write_clouds_file(tmp_path / "clouds.yaml", "europe", "us")
    nowhere = f"https://127.0.0.1:{lab.processes.free_port()}/v3"
    cases = {
        "no OpenStack credentials": ("", NO_LOGIN),
        "not valid YAML at line": (str(broken), NO_LOGIN),
        "Cannot read the OpenStack file": (str(tmp_path / "absent.yaml"), NO_LOGIN),
        "has several clouds": (several, NO_LOGIN),
        "Did you mean europe": (several, NO_LOGIN | {"cloud": "europa"}),
        "does not accept": ("", {"auth": {"password": "wrong"}}),
        "Cannot log in": ("", {"auth": {"auth_url": nowhere}}),
        "Check auth_url, the CA": ("", {"ca_cert": None}),
        "region": ("", {"region_name": "Mars"}),
    }
    for message, (path, settings) in cases.items():
        monkeypatch.setenv("OS_CLIENT_CONFIG_FILE", path)
        with pytest.raises(InputError, match=message) as error:
            connect(magnum, **settings).pools()
        assert openstack.PASSWORD not in str(error.value)


def test_on_ovh_the_checks_are_optional_and_never_made_in_another_project(start, connect, monkeypatch, tmp_path):
    ovh = start("ovh", size=1, openstack=True)
    [finding] = connect(ovh, openstack=None).review(machine_type="b3-33").values()
    assert (finding.verdict, finding.code) == ("warning", "not_checked")
    assert finding.cause == "No OpenStack credentials: flavor, quota, volumes and balancers are not checked."
    assert ovh.cloud.web.requests == []

    monkeypatch.setenv("OS_CLIENT_CONFIG_FILE", ovh.cloud.write_clouds_file(tmp_path / "clouds.yaml", "devstack"))
    assert list(connect(ovh, openstack=None).review(machine_type="b3-33")) == ["unknown_flavor"]

    ovh.cloud.web.fail("GET /compute/v2.1/servers/.*", 403)  # As for a user of object storage alone.
    assert list(connect(ovh, openstack=None).review(machine_type="b3-33")) == ["not_checked"]

    ovh.cloud.servers.clear()
    run = connect(ovh, openstack=None)
    assert list(run.review(machine_type="b3-33")) == ["not_checked"]
    assert (run.step("released", run.nodes(), []), "were not checked" in run.run.warnings[0]) == (Done(), True)
    with pytest.raises(InputError, match="none of this cluster's servers"):
        connect(ovh).review()
