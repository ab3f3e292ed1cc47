"""OVHcloud's rules for pools, and removing chosen nodes through the real `ovh` library."""

import threading

import pytest
from ansible_collections.bluegreen.nodepool.plugins.module_utils._errors import InputError
from ansible_collections.bluegreen.nodepool.plugins.module_utils._findings import Consents
from ansible_collections.bluegreen.nodepool.plugins.module_utils._operations.unmapped import unmapped
from ansible_collections.bluegreen.nodepool.plugins.module_utils._providers.base import Done
from ansible_collections.bluegreen.nodepool.plugins.module_utils._providers.ovh import client
from lab.standins.ovh_rest import KEYS, KUBE_ID, OAUTH2, SERVICE

BY_OAUTH2 = dict.fromkeys(KEYS) | OAUTH2


@pytest.fixture(autouse=True)
def no_files_of_the_caller(monkeypatch):
    monkeypatch.setattr("ovh.config.CONFIG_PATH", [])


@pytest.fixture
def oauth2(start, monkeypatch):
    """The library has token services only for OVHcloud's own endpoints."""
    ovh = start("ovh", rest=True, node_seconds=0.1)
    monkeypatch.setattr("ovh.client.OAUTH2_TOKEN_URLS", {ovh.rest.settings()["endpoint"]: ovh.rest.token_url})
    return ovh


def victims(run, size):
    chosen = run.provider.choose_victims(run.pools()["small"], run.design("small", size=size))
    return chosen and [node.name for node in chosen]


def test_chosen_nodes_are_removed_once_even_if_the_reply_is_lost(lab, start, connect):
    ovh = start("ovh", size=3, rest=True, node_seconds=0.1, pool={"minNodes": 3})
    victim, *kept = ovh.pools()["small"].nodes
    lab.api.patch("nodes", victim, {"spec": {"unschedulable": True}})
    run = connect(ovh)
    stale = run.nodes()
    ovh.rest.web.fail("PUT .*", 504, after=True)

    run.finish("remove_nodes", "small", victims(run, 2))

    assert ovh.pools()["small"].nodes == kept
    assert connect(ovh).provider.remove_nodes("small", [victim], stale) != Done()  # Its Node may linger.
    lab.api.patch("nodepools", "small", {"spec": {"desiredNodes": 3}})
    lab.wait_for(lambda: len(ovh.pools()["small"].nodes) == 3, "a new node")
    assert connect(ovh).provider.remove_nodes("small", [victim], stale) != Done()
    assert len(ovh.rest.web.sent("PUT .*")) == 1


def test_an_update_does_not_undo_what_the_autoscaler_added(lab, start, connect):
    ovh = start("ovh", size=1, node_seconds=0.1, pool={"autoscaling": (1, 3)})
    run = connect(ovh)
    wider = run.design("small", spec={"maxNodes": 5})
    lab.api.patch("nodepools", "small", {"spec": {"desiredNodes": 2}})

    run.finish("update", wider)

    assert (ovh.pools()["small"].size, run.pools()["small"].max_size) == (2, 5)


def test_the_kube_id_of_another_cluster_with_such_a_pool_is_refused(start, connect):
    ovh = start("ovh", rest=True)
    pools = f"GET /1.0/cloud/project/{SERVICE}/kube/twin/nodepool"
    ovh.rest.web.route(pools, lambda _: [{"id": "theirs", "name": "small"}])
    ovh.rest.web.route(f"{pools}/theirs/nodes", lambda _: [{"name": "small-node-0a1b2c"}])

    with pytest.raises(InputError, match="seem to name different clusters"):
        victims(connect(ovh, kube_id="twin"), 1)


def test_nodes_are_held_against_the_pools_own_list(lab, start, connect):
    ovh = start("ovh", rest=True)
    hidden, run = ovh.pools()["small"].nodes[0], connect(ovh)

    def causes():
        pool = run.pools()["small"]
        return [finding.cause for finding in unmapped(pool, run.provider.machines(pool, run.nodes()))]

    assert causes() == []
    # The count still agrees.
    lab.api.patch("nodes", hidden, {"metadata": {"labels": {"nodepool": "other"}}})
    lab.machines.add("stranger", {"nodepool": "small"})
    lab.machines.wait_ready("stranger")
    foreign, unseen = causes()
    assert ("stranger" in foreign, hidden in unseen) == (True, True)


def test_keys_are_tried_before_any_drain(start, connect, monkeypatch):
    ovh = start("ovh", rest=True)
    assert victims(connect(ovh, kube_id=None), 1) is None
    cases = {
        "Invalid signature": {"application_secret": "wrong"},
        "Check service_name and kube_id": {"kube_id": "another"},
        "no service_name": {"service_name": None},
        "needs an endpoint": {"endpoint": "ovh-mars"},
        "Invalid ConsumerKey": {"consumer_key": None},
        "Missing authentication": dict.fromkeys(KEYS),
    }
    for message, settings in cases.items():
        with pytest.raises(InputError, match=message):
            victims(connect(ovh, **settings), 1)

    for name, value in KEYS.items():
        monkeypatch.setenv(f"OVH_{name.upper()}", value)
    run = connect(ovh, **dict.fromkeys(KEYS))
    assert len(victims(run, 1)) == 1
    assert KEYS["application_secret"] in run.run.secrets


def test_a_key_that_may_only_read_fails_before_the_drain(start, connect):
    ovh = start("ovh", rest=True)
    pools = f"/cloud/project/{SERVICE}/kube/{KUBE_ID}/nodepool"
    read = {"method": "GET", "path": "/*"}
    for path in ("/domain/*", pools, "/cloud/project/another/*"):
        ovh.rest.rules = [read, {"method": "PUT", "path": path}]
        with pytest.raises(InputError, match="may not change the pool"):
            victims(connect(ovh), 1)
    for path in ("/*", f"{pools}*", "/cloud/project/*/kube/*/nodepool/*"):
        ovh.rest.rules = [read, {"method": "PUT", "path": path}]
        assert victims(connect(ovh), 1)

    ovh.rest.web.fail("GET /1.0/auth/currentCredential", 403)
    run = connect(ovh)
    assert (len(victims(run, 1)), "does not show the consumer key's rules" in run.run.warnings[0]) == (1, True)


def test_a_login_in_the_inventory_is_not_mixed_with_another_kind(oauth2, connect, monkeypatch):
    for name, value in (KEYS | OAUTH2).items():
        monkeypatch.setenv(f"OVH_{name.upper()}", value)

    assert victims(connect(oauth2), 1)
    assert not oauth2.rest.tokens
    assert victims(connect(oauth2, **BY_OAUTH2), 1)
    assert victims(connect(oauth2, **BY_OAUTH2 | {"client_secret": None}), 1)
    assert len(oauth2.rest.tokens) == 2


def test_an_outage_is_waited_out_and_a_refusal_is_explained(oauth2, connect):
    web = oauth2.rest.web
    with pytest.raises(InputError, match=r"invalid_client.*client_id"):
        victims(connect(oauth2, **BY_OAUTH2 | {"client_secret": "wrong"}), 1)
    web.fail("GET .*/nodepool", 403)
    with pytest.raises(InputError, match="an IAM policy allows"):
        victims(connect(oauth2, **BY_OAUTH2), 1)
    web.fail("GET /1.0/auth/time", 503)
    assert victims(connect(oauth2), 1)

    for status in (503, 429):
        web.fail("POST /auth/oauth2/token", status)
    chosen = victims(connect(oauth2, **BY_OAUTH2), 1)
    web.fail("POST /auth/oauth2/token", 503)
    run = connect(oauth2, **BY_OAUTH2)
    run.finish("remove_nodes", "small", chosen)

    assert len(oauth2.pools()["small"].nodes) == 1
    assert run.run.secrets & oauth2.rest.tokens


def test_a_token_service_that_hangs_is_asked_again(oauth2, connect, monkeypatch):
    rest, usual, over = oauth2.rest, oauth2.rest.sign_in, threading.Event()
    monkeypatch.setattr(client, "REQUEST_SECONDS", 2)

    def hang(request):
        rest.sign_in = usual
        over.wait(60)
        return usual(request)

    rest.sign_in = hang
    assert victims(connect(oauth2, **BY_OAUTH2), 1)
    over.set()
    assert len(rest.web.sent("POST .*")) > 1


def test_monthly_billing_starts_in_place_and_never_ends(lab, start, connect):
    run = connect(start("ovh", size=1))
    monthly = run.design("small", spec={"monthlyBilled": True})
    assert [change.fixed for change in run.provider.changes(run.pools()["small"], monthly)] == [False]

    run.finish("update", monthly)

    assert lab.api.get("nodepools", "small")["spec"]["monthlyBilled"]
    hourly = run.design("small", spec={"monthlyBilled": False})
    assert [change.fixed for change in run.provider.changes(run.pools()["small"], hourly)] == [True]


def test_a_plans_node_limit_is_advice_that_a_consent_passes(start, connect):
    ovh = start("ovh", size=1)

    def finding(size, **settings):
        return connect(ovh, **settings).review(size=size).get("node_limit")

    assert finding(99) is finding(499, plan="standard") is None
    assert "plan: standard" in finding(100).remedy
    for item in (finding(100), finding(100, plan="free"), finding(500), finding(500, plan="standard")):
        assert (item.verdict, Consents.parse(["node_limit"]).applied_to(item).verdict) == ("blocked", "warning")
