"""Removing chosen nodes through the real `ovh` library."""

import pytest
from ansible_collections.bluegreen.nodepool.plugins.module_utils._errors import InputError
from ansible_collections.bluegreen.nodepool.plugins.module_utils._providers.base import Done
from lab.standins.ovh_rest import KEYS, SERVICE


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


def test_keys_are_tried_before_any_drain(start, connect, monkeypatch):
    monkeypatch.setattr("ovh.config.CONFIG_PATH", [])
    ovh = start("ovh", rest=True)
    assert victims(connect(ovh, kube_id=None), 1) is None
    cases = {
        "Invalid signature": {"application_secret": "wrong"},
        "Check service_name and kube_id": {"kube_id": "another"},
        "no service_name": {"service_name": None},
        "needs an endpoint": {"endpoint": "ovh-mars"},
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
