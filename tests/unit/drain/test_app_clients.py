"""The built-in clients in states that `make traffic-stores` does not reach. The answers follow each program's own."""

import json

import pytest
from ansible_collections.bluegreen.nodepool.plugins.module_utils._kube.objects import Pod
from ansible_collections.bluegreen.nodepool.plugins.module_utils._programs import ended
from ansible_collections.bluegreen.nodepool.plugins.module_utils._workloads.apps import etcd, patroni, redis
from ansible_collections.bluegreen.nodepool.plugins.module_utils._workloads.apps.members import (
    Members,
    NoStandInError,
    NotYetError,
)

PODS = [Pod({"metadata": {"name": f"db-{n}"}, "status": {"podIP": f"10.0.0.{n}"}}) for n in range(3)]


def members(answer, container=None, pods=PODS):
    """With the list of what was run."""
    calls = []

    def execute(pod, argv):
        calls.append(argv)
        return ended(answer(argv), "", 0)

    return Members(pods, lambda pod: container or {}, execute, lambda seconds: None), calls


def patronictl(changes, said="Successfully switched over"):
    common = {"Cluster": "db", "Role": "Replica", "State": "streaming", "TL": 2, "Lag in MB": 0}
    rows = [common | {"Member": f"db-{n}", "Host": f"10.0.0.{n}"} | changes.get(n, {}) for n in range(3)]
    rows[2] = {
        "Role": "Leader",
        "State": "running",
        **{key: rows[2][key] for key in ("Cluster", "Member", "Host", "TL")},
    }
    return members(lambda argv: json.dumps(rows) if "list" in argv else said)


@pytest.mark.parametrize(
    ("change", "why"),
    [
        ({"State": "creating replica"}, "is creating replica"),
        ({"TL": 1}, "does not yet follow"),
        ({"Lag in MB": "unknown"}, "does not yet follow"),
        ({"Replay Lag": 900}, "lags by 900 MB"),
        ({"Host": "10.9.9.9"}, "is not yet a member"),
    ],
)
def test_patroni_is_not_whole_while_a_replica_is_behind(change, why):
    assert patroni.leaders(patronictl({})[0]) == [PODS[2]]
    with pytest.raises(NotYetError, match=f"db-1 {why}"):
        patroni.leaders(patronictl({1: change})[0])


@pytest.mark.parametrize(
    ("changes", "heir"),
    [({}, "db-0"), ({0: {"Tags": {"nofailover": True}}}, "db-1"), ({1: {"Role": "Sync Standby"}}, "db-1")],
)
def test_patroni_is_offered_the_best_replica_that_it_would_accept(changes, heir):
    app, calls = patronictl(changes)
    patroni.hand_over(app, PODS[2])
    assert f"--candidate={heir}" in calls[-1]


def test_a_switchover_that_fails_with_status_0_has_failed():
    with pytest.raises(NotYetError, match="412, no good candidates"):
        patroni.hand_over(patronictl({}, "Switchover failed, details: 412, no good candidates")[0], PODS[2])


def etcdctl(size, container=None):
    listed = {"members": [{"ID": n + 1, "name": f"db-{n}"} for n in range(size)]}
    statuses = [{"Status": {"leader": 1}}] * size
    return members(lambda argv: json.dumps(listed if "list" in argv else statuses), container, PODS[: max(size, 2)])


def test_etcd_with_two_members_needs_a_consent_and_one_that_was_removed_is_awaited():
    assert etcd.leaders(etcdctl(3)[0]) == [PODS[0]]
    with pytest.raises(NoStandInError, match="no quorum"):
        etcd.leaders(etcdctl(2)[0])
    with pytest.raises(NotYetError, match="db-1 is not yet a voting member"):
        etcd.leaders(etcdctl(1)[0])


def test_etcdctl_gets_the_servers_settings_but_no_flag_that_its_environment_has():
    settings = {
        "ETCD_ADVERTISE_CLIENT_URLS": "https://$(NAME).db:2379,https://db:2379",
        "ETCD_CERT_FILE": "/cert",
        "ETCD_TRUSTED_CA_FILE": "/ca",
        "ETCDCTL_CACERT": "/ca",
    }
    name = {"name": "NAME", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}
    app, calls = etcdctl(3, {"env": [name, *({"name": key, "value": value} for key, value in settings.items())]})

    etcd.hand_over(app, PODS[0])

    assert calls[-1] == ["etcdctl", "--endpoints=https://db-0.db:2379", "--cert=/cert", "move-leader", "2"]


def redis_cli(link="up", flags="slave", ghost=""):
    """db-0 is a master, and the others are its replicas. `flags` is how db-0 sees db-1."""

    def reply(host, command):
        own = int(host[-1])
        seen = ["master", flags if own == 0 else "slave", "slave"]
        nodes = [
            f"id{n} :6379 {'myself,' * (n == own)}{seen[n]} - 0 0 1 connected {'0-16383' * (n == 0)}" for n in range(3)
        ]
        return {
            "info replication": f"role:slave\r\nmaster_link_status:{link}" if own else "role:master\r\n",
            "cluster nodes": "\n".join([*nodes, ghost]),
            "cluster info": "cluster_state:ok",
        }[command]

    return members(
        lambda argv: "".join(
            f"{reply(*asked)}\n--- end of reply\n" for asked in zip(argv[5::4], argv[7::4], strict=True)
        )
    )[0]


def test_a_redis_cluster_is_whole_once_each_pod_is_synced_and_known_to_all():
    ghost = "old :0 master,fail,noaddr - 0 0 1 disconnected"
    assert redis.cluster_leaders(redis_cli(ghost=ghost)) == [PODS[0]]
    for state in ({"link": "down"}, {"flags": "slave,fail"}, {"ghost": f"{ghost} 7"}):
        with pytest.raises(NotYetError):
            redis.cluster_leaders(redis_cli(**state))
    with pytest.raises(NoStandInError, match="db-0 has no replica in sync"):
        redis.cluster_hand_over(redis_cli(), PODS[0])
