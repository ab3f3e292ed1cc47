"""Whose turn it is in an app, what the plan says of it, and what a user may write."""

import json

import pytest
from ansible_collections.bluegreen.nodepool.plugins.module_utils._drain.cordons import cordon_rounds
from ansible_collections.bluegreen.nodepool.plugins.module_utils._drain.decide import decide
from ansible_collections.bluegreen.nodepool.plugins.module_utils._drain.memory import Memory
from ansible_collections.bluegreen.nodepool.plugins.module_utils._drain.moves import Decision, Wait, WaitState
from ansible_collections.bluegreen.nodepool.plugins.module_utils._errors import InputError
from ansible_collections.bluegreen.nodepool.plugins.module_utils._kube import kinds
from ansible_collections.bluegreen.nodepool.plugins.module_utils._kube.objects import (
    Budget,
    Controller,
    KubeObject,
    Node,
    Pod,
)
from ansible_collections.bluegreen.nodepool.plugins.module_utils._kube.snapshot import Snapshot, WorkloadId
from ansible_collections.bluegreen.nodepool.plugins.module_utils._options.common import DRAIN
from ansible_collections.bluegreen.nodepool.plugins.module_utils._options.workloads import parse_profiles, parse_rule
from ansible_collections.bluegreen.nodepool.plugins.module_utils._plan.apps import app_findings
from ansible_collections.bluegreen.nodepool.plugins.module_utils._workloads.app_status import resource_kinds
from ansible_collections.bluegreen.nodepool.plugins.module_utils._workloads.policy import Policy
from ansible_collections.bluegreen.nodepool.plugins.module_utils._workloads.profiles import InPod

NOW = 1_800_000_000.0
READY = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
BLUE = {"blue", "blue-2"}
CNPG = kinds.Kind("postgresql.cnpg.io", "clusters", KubeObject, custom=True)
ZALANDO = kinds.Kind("acid.zalan.do", "postgresqls", KubeObject, custom=True)
ECK = kinds.Kind("elasticsearch.k8s.elastic.co", "elasticsearches", KubeObject, custom=True)
KAFKA = kinds.Kind("kafka.strimzi.io", "kafkas", KubeObject, custom=True)
HEALTHY = {"phase": "Cluster in healthy state", "readyInstances": 3, "currentPrimary": "db-2", "targetPrimary": "db-2"}


def policy_of(*rules, profiles=()):
    def whole(entry, option):
        return {name: spec.get("default") for name, spec in DRAIN[option]["options"].items()} | entry

    known = parse_profiles([whole(entry, "profiles") for entry in profiles], "profiles")
    parsed = (parse_rule(whole({"match": "ns/*", **rule}, "workloads"), known, "workloads") for rule in rules)
    return Policy(rules=tuple(parsed), profiles=known)


def pod(name, node="blue", labels=None, annotations=None, containers=({},), status=READY):
    owner = name.rpartition("-")[0]
    reference = {"apiVersion": "apps/v1", "kind": "StatefulSet", "name": owner, "uid": owner, "controller": True}
    metadata = {"name": name, "namespace": "ns", "uid": name, "ownerReferences": [reference]}
    spec = {"nodeName": node, "containers": [{"name": "main", "image": "app", **item} for item in containers]}
    return Pod({"metadata": metadata | {"labels": labels, "annotations": annotations}, "spec": spec, "status": status})


def cluster(pods, kind=None, status=None, unreadable="", budget=None):
    names = [item.controller["name"] for item in pods]
    sets = [
        {"metadata": {"name": name, "namespace": "ns"}, "spec": {"replicas": names.count(name)}} for name in set(names)
    ]
    nodes = [
        {"metadata": {"name": name}, "spec": {"unschedulable": name in BLUE}, "status": READY}
        for name in (*BLUE, "green")
    ]
    named = {"name": "db", "namespace": "ns"}
    objects = {kinds.PODS: pods, kinds.STATEFUL_SETS: map(Controller, sets), kinds.NODES: map(Node, nodes)}
    if budget:
        objects[kinds.BUDGETS] = [Budget({"metadata": named, "spec": {"selector": {}}, "status": budget})]
    if kind:
        apis = ({"group": kind.group, "version": version} for version in ("v1beta1", "v1", "v2alpha1"))
        objects[kinds.API_SERVICES] = [KubeObject({"metadata": {"name": api["version"]}, "spec": api}) for api in apis]
        objects[kind] = [KubeObject({"metadata": named, "spec": {"instances": 3}, "status": status})] * bool(status)
    stores = {key: {item.key: item for item in items} for key, items in objects.items()}
    return Snapshot(stores, {kind: unreadable} if unreadable else {})


def decided(snapshot, policy=None, memory=None, batch=BLUE, now=NOW):
    """The moves, and the reasons to wait."""
    policy, memory = policy or Policy(), memory or Memory()
    memory.observe(snapshot, BLUE, now)
    memory.apps.observe(snapshot, BLUE, memory.seen.values(), policy, now)
    decision = decide(snapshot, batch, policy, memory, now)
    moves = [f"{move.action.name} {move.pod.name}" for move in decision.moves]
    return moves, " / ".join(wait.reason for wait in decision.waits)


def findings(snapshot, policy=None):
    return list(app_findings(snapshot, policy or Policy(), snapshot.workloads.values()))


def cnpg(*nodes):
    roles = ("replica", "replica", "primary")
    labels = [{"cnpg.io/cluster": "db", "cnpg.io/instanceRole": role} for role in roles]
    return [pod(f"db-{number}", node, labels[number]) for number, node in enumerate(nodes or ["blue"] * 3)]


def spilo(*nodes, positions=(0, 0, 0)):
    def member(number, role):
        status = {"conn_url": "", "role": role, "state": "running", "xlog_location": positions[number]}
        labels = {"cluster-name": "db", "spilo-role": role}
        return pod(f"db-{number}", nodes[number], labels, {"status": json.dumps(status)})

    return [member(number, role) for number, role in enumerate(("replica", "replica", "master"))]


def test_followers_go_first_and_an_operator_moves_its_own_lead():
    assert decided(cluster(cnpg(), CNPG, HEALTHY))[0] == ["EVICT db-1"]
    assert decided(cluster(cnpg(), CNPG, HEALTHY), policy_of({"profile": "none"}))[0] == ["EVICT db-2"]
    moves, why = decided(cluster(cnpg("green", "green", "blue"), CNPG, HEALTHY), now=NOW)
    assert not moves
    assert "awaits its operator's switchover from db-2" in why
    # Labels that no operator stands behind are no reason to wait.
    assert decided(cluster(cnpg("green", "green", "blue")))[0] == ["EVICT db-2"]


def cordoned(pods, *waits, policy=None):
    """The names of the nodes in each round, while none is cordoned yet."""
    nodes = [Node({"metadata": {"name": name}, "spec": {}}) for name in sorted(BLUE)]
    leaving = [item for item in pods if item.node in BLUE]
    rounds = cordon_rounds(nodes, leaving, cluster(pods), policy or Policy(), Decision(waits=list(waits)))
    return [[node.name for node in some] for some in rounds]


def test_a_cordon_starts_no_switchover_to_an_old_node_or_beside_an_eviction():
    assert cordoned(cnpg("blue-2", "blue-2", "blue")) == [["blue-2"], []]
    assert cordoned(cnpg("green", "blue-2", "blue")) == [["blue-2"], []]
    assert cordoned(cnpg("green", "green", "blue")) == [["blue-2"], ["blue"]]
    assert cordoned(spilo("blue-2", "blue-2", "blue")) == [["blue-2"], ["blue"]]
    assert cordoned(cnpg(), policy=policy_of({"profile": "none"})) == [["blue", "blue-2"], []]


@pytest.mark.parametrize("taint_first", [False, True])
def test_a_leaders_node_is_cordoned_early_only_for_a_pod_that_its_followers_wait_for(taint_first):
    pods, policy = [*cnpg("blue-2", "blue-2", "blue"), pod("engine-0")], Policy(taint_first=taint_first)
    held, queued = Wait(WaitState.HELD, "", (pods[3],)), Wait(WaitState.QUEUED, "", tuple(pods[:3]))
    assert cordoned(pods, held, queued, policy=policy)[1] == ["blue"]
    assert cordoned(pods, held, policy=policy)[1] == ["blue"]  # They are of a later batch.
    assert cordoned(pods, queued, policy=policy)[1] == []
    assert cordoned(pods, held, queued, Wait(WaitState.MOVING, ""), policy=policy)[1] == []
    assert cordoned(pods, held, Wait(WaitState.HELD, "", tuple(pods[:3])), policy=policy)[1] == []


def test_a_leader_takes_along_the_followers_of_later_batches():
    assert decided(cluster(cnpg("blue-2", "blue-2", "blue"), CNPG, HEALTHY), batch={"blue"})[0] == ["EVICT db-1"]
    assert decided(cluster(cnpg("blue", "blue-2", "blue-2"), CNPG, HEALTHY), batch={"blue"})[0] == ["EVICT db-0"]


@pytest.mark.parametrize("change", [{"phase": "Failing over"}, {"readyInstances": 2}, {"currentPrimary": "db-0"}])
def test_an_app_that_is_not_whole_loses_only_pods_that_serve_nobody(change):
    snapshot = cluster(cnpg(), CNPG, HEALTHY | change)
    moves, why = decided(snapshot)
    assert not moves
    assert f"status.{next(iter(change))} of clusters.postgresql.cnpg.io ns/db is" in why
    assert [item.code for item in findings(snapshot)] == ["app_unwell"]
    broken = pod("db-0", labels={"cnpg.io/cluster": "db"}, status={"phase": "Running"})
    assert decided(cluster([broken, *cnpg()[1:]], CNPG, HEALTHY | change))[0] == ["EVICT db-0"]


@pytest.mark.parametrize(
    ("state", "named"),
    [
        ({"unreadable": "this user may not list clusters.postgresql.cnpg.io"}, "may not list clusters.postgresql"),
        ({"status": {"state": "fine"}}, "clusters.postgresql.cnpg.io ns/db has no status.phase"),
        ({"status": HEALTHY | {"phase": {"name": "fine"}}}, "has no status.phase"),
        ({}, "there is no clusters.postgresql.cnpg.io ns/db"),
    ],
)
def test_a_status_that_cannot_be_told_is_named_and_holds_the_drain_only_if_it_once_could(state, named):
    snapshot = cluster(cnpg(), CNPG, **state)
    (finding,) = findings(snapshot)
    assert (finding.verdict, finding.code) == ("warning", "app_status_unknown")
    assert named in finding.cause
    assert decided(snapshot)[0] == ["EVICT db-1"]
    memory = Memory()
    decided(cluster(cnpg(), CNPG, HEALTHY), memory=memory)
    moves, why = decided(snapshot, memory=memory)
    assert not moves
    assert named in why


def test_only_the_resources_of_apps_that_are_there_are_read():
    assert resource_kinds(cluster(cnpg(), CNPG), Policy()) == [CNPG]
    assert resource_kinds(cluster(cnpg()), Policy()) == resource_kinds(cluster([pod("db-0")], CNPG), Policy()) == []


def test_no_replica_moves_while_zalando_may_be_deleting_another():
    running, memory = {"PostgresClusterStatus": "Running"}, Memory()
    snapshot, patroni = cluster(spilo("blue", "blue", "blue"), ZALANDO, running), policy_of({"profile": "patroni"})

    assert decided(snapshot, patroni, memory)[0] == decided(snapshot, Policy(), memory, now=NOW + 3000)[0] == []
    assert decided(snapshot, patroni, memory, now=NOW + 121)[0] == ["PREPARE db-1"]
    assert decided(cluster(spilo("blue", "blue", "green"), ZALANDO, running))[0] == ["EVICT db-1"]
    assert decided(cluster(spilo("blue", "blue", "blue")))[0] == ["EVICT db-1"]


def test_a_replica_that_lags_holds_the_others_and_may_itself_go():
    lagging = {"positions": (0, 1 << 30, 1 << 30)}
    moves, why = decided(cluster(spilo("green", "blue", "blue", **lagging)))
    assert not moves
    assert "awaits db-0, which is Ready but has not caught up" in why
    assert decided(cluster(spilo("blue", "blue", "blue", **lagging)))[0] == ["EVICT db-0"]


def test_no_replica_goes_that_an_election_has_put_out_of_step():
    memory = Memory()
    decided(cluster(spilo("blue", "blue", "green")), memory=memory)

    assert decided(cluster(spilo("blue", "blue", "green", positions=(0, 0, 1 << 30))), memory=memory)[0] == []
    assert decided(cluster(spilo("blue", "blue", "green")[:2]))[0] == []


def test_the_workloads_of_one_app_take_turns():
    labels = {"elasticsearch.k8s.elastic.co/cluster-name": "db"}
    pods = [pod(f"{name}-{number}", labels=labels) for name in ("hot", "warm") for number in (0, 1)]
    assert decided(cluster(pods, ECK, {"health": "green"}))[0] == ["EVICT hot-1"]

    policy, memory = policy_of({"profile": "redis-cluster"}), Memory()
    snapshot = cluster([pod(f"{name}-{number}") for name in ("a-masters", "replicas") for number in (0, 1)])
    assert decided(snapshot, policy, memory)[0] == ["PREPARE a-masters-1"]
    memory.apps.leaders[WorkloadId("StatefulSet", "ns", "a-masters")] = frozenset({"a-masters-0", "a-masters-1"})
    assert decided(snapshot, policy, memory)[0] == ["PREPARE replicas-1"]


@pytest.mark.parametrize(
    ("allowed", "required", "moves"),
    [(1, 2, ["ANNOTATE db-2"]), (0, 2, []), (0, 3, ["EVICT db-2"])],
    ids=["open", "used up", "closed for the Drain Cleaner"],
)
def test_a_broker_is_left_to_strimzi_within_its_budget(allowed, required, moves):
    pods = [pod(f"db-{n}", labels={"strimzi.io/kind": "Kafka", "strimzi.io/cluster": "db"}) for n in range(3)]
    budget = {"disruptionsAllowed": allowed, "desiredHealthy": required, "expectedPods": 3}
    ready, failing = ({"conditions": [{"type": kind, "status": "True"}]} for kind in ("Ready", "NotReady"))

    assert decided(cluster(pods, KAFKA, ready, budget=budget))[0] == moves
    assert decided(cluster(pods, KAFKA, failing, budget=budget))[0] == []


@pytest.mark.parametrize(
    ("containers", "profile"),
    [
        ([{"image": "redis:7", "args": ["--cluster-enabled", "yes"]}], "redis-cluster"),
        ([{"image": "docker.io/bitnami/valkey-cluster:8.1"}], "redis-cluster"),
        ([{"image": "valkey/valkey:8", "ports": [{"containerPort": 16379}]}], "redis-cluster"),
        ([{"image": "bitnami/redis:8"}, {"image": "bitnami/redis-sentinel:8"}], "redis-sentinel"),
        ([{"image": "redis:7"}, {"image": "redis:7", "ports": [{"containerPort": 26379}]}], "redis-sentinel"),
        ([{"image": "mine", "env": [{"name": "PATRONI_SCOPE", "value": "db"}]}], "patroni"),
        ([{"image": "registry:5000/coreos/etcd:v3.5@sha256:00"}], "etcd"),
        ([{"image": "mine", "command": ["/usr/local/bin/etcd"]}], "etcd"),
        ([{"image": "redis:7"}], None),
        ([{"image": "redis:7", "command": ["redis-sentinel"]}], None),
        ([{"image": "shop", "env": [{"name": "REDIS_NODES", "value": "redis-cluster:16379"}]}], None),
        ([{"image": "oliver006/redis_exporter"}, {"image": "etcd-backup"}], None),
    ],
)
def test_the_plan_prints_the_rule_for_an_app_that_it_recognises(containers, profile):
    snapshot = cluster([pod(f"db-{number}", containers=containers) for number in range(3)])

    expected = [f'- {{match: "ns/db", profile: {profile}}}'] if profile else []
    assert [item.command for item in findings(snapshot)] == expected
    assert decided(snapshot)[0] == ["EVICT db-2"]
    assert findings(snapshot, policy_of({"profile": profile or "etcd"})) == []


def test_a_users_profile_applies_by_its_labels_unless_it_has_commands():
    snapshot = cluster([pod(f"db-{n}", labels={"app": "db", "leads": str(n == 2).lower()}) for n in range(3)])
    mine = {"name": "Mine", "selector": {"app": "db"}, "leader": {"leads": True}}

    assert decided(snapshot, policy_of(profiles=[mine]))[0] == ["EVICT db-1"]
    commanding = [mine | {"hand_over": {"exec": "step-down"}}]
    assert decided(snapshot, policy_of(profiles=commanding))[0] == ["EVICT db-2"]
    assert "profile: mine" in findings(snapshot, policy_of(profiles=commanding))[0].command
    assert decided(snapshot, policy_of({"profile": " MINE"}, profiles=commanding))[0] == ["PREPARE db-1"]


def test_a_command_keeps_its_words():
    (rule,) = policy_of({"ready_check": {"exec": [True]}, "before_evict": {"exec": "a 'b c'", "container": "x"}}).rules
    assert (rule.ready_check, rule.before_evict) == (InPod(("true",)), InPod(("a", "b c"), "x"))


@pytest.mark.parametrize(
    ("rule", "profile", "message"),
    [
        ({"profile": "redis-clustr"}, None, "Did you mean redis-cluster"),
        ({"profile": ""}, None, "Choose from"),
        ({"profile": "etcd", "strategy": "restart"}, None, "a rollout restart would never run"),
        ({"ready_check": {"exce": ["a"]}}, None, "has the key exce. Did you mean exec"),
        ({"ready_check": {"container": "a"}}, None, "names no program"),
        ({"before_evict": {"exec": ["A=b"]}}, None, "names no program"),
        ({"before_evict": {"exec": ["echo", {"a": "b"}]}}, None, "Put quotes round it"),
        ({"before_evict": {"exec": ["a" * 20_000]}}, None, "longer than"),
        ({}, {"name": "none"}, "is taken"),
        ({}, {"name": "a", "resource": "as.example.com"}, "both resource and whole"),
        ({}, {"name": "a", "resource": "../secrets", "whole": {"a": 1}}, "PLURAL.GROUP"),
        ({}, {"name": "a", "resource": "as.example.com", "whole": {"status": {"a": 1}}}, "no single value"),
        ({}, {"name": "a", "hand_over": "x"}, "does not say who leads"),
        ({}, {"name": "a", "leader": "a b"}, "entry 'a', 'a b' is not a label selector"),
    ],
)
def test_bad_input_is_named(rule, profile, message):
    with pytest.raises(InputError, match=message):
        policy_of(rule, profiles=[profile] * bool(profile))
