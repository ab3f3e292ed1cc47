"""Apps with a profile, against stand-ins for their operators; and commands in pods, through the real API server."""

import contextlib

import pytest
import yaml
from lab import operators
from lab.exec_server import ExecServer
from lab.manifests import statefulset
from lab.objects import node_of
from lab.runs import ROOT


def grant(lab, user, *roles):
    lab.apply(*yaml.safe_load_all((ROOT / "rbac/nodepool.yml").read_text()), wait=False)
    lab.kubectl("-n", "kube-system", "create", "rolebinding", user, "--role=bluegreen-nodepool", f"--user={user}")
    for role in roles:
        lab.kubectl(
            "create", "clusterrolebinding", f"{user}-{role}", f"--clusterrole={role}", f"--user={user}", check=True
        )
    return {"KUBECONFIG": lab.write_kubeconfig(user)}


def is_cordon(write):
    return write.resource == "nodes" and write.body["spec"].get("unschedulable")


def test_each_operators_app_moves_a_pod_at_a_time_and_hands_over_once(lab, drains):
    env = grant(lab, "alice", "bluegreen-nodepool")
    vault = operators.Vault(lab, "vault")
    led = [
        operators.CloudNativePG(lab, "cnpg"),
        operators.CloudNativePG(lab, "cnpg-bare", budgets=False),
        operators.Zalando(lab, "acid"),
        operators.Patroni(lab, "patroni"),
        vault,
    ]
    apps = [*led, operators.Strimzi(lab, "kafka"), operators.Eck(lab, "logs", 2), operators.RabbitMQ(lab, "queue", 2)]
    with contextlib.ExitStack() as stack:
        for app in apps:
            stack.enter_context(app)
        lab.wait_for(lambda: all(app.is_whole() for app in apps), "the apps to form")
        primarys_node = node_of(led[0].pods()["cnpg-3"])

        run = drains.start(env=env)
        run.wait_for_line("default/vault: Without auto-unseal each new pod comes back sealed")
        for turn, name in enumerate(("vault-1", "vault-0", "vault-2"), 1):
            lab.wait_for(lambda name=name: node_of(vault.pods().get(name, {"spec": {}})) in drains.green, name)
            assert len(vault.departures) == turn
            if turn == 3:
                run.wait_for_line(r"a person must run: kubectl -n default exec -it vault-2 -- vault operator unseal")
                assert run.rc is None
            vault.unseal(name)
        run.succeeded()

    for app in apps:
        assert [item.safe for item in app.departures] == [True] * app.size, (app.name, app.departures)
        assert {node_of(pod) for pod in app.pods().values()} <= set(drains.green)
    assert {app.name: app.hand_overs for app in led} == {app.name: 1 for app in led}
    # Only those that have no operator to switch over are still leading when they go.
    assert [app.name for app in led if any(item.led for item in app.departures)] == ["patroni", "vault"]
    assert "app_status_unknown" not in run.output
    steps = [write.name for write in lab.audit.writes("alice") if write.resource == "pods/eviction" or is_cordon(write)]
    assert not [name for name in steps if name.startswith("kafka")]
    assert steps.index(primarys_node) > max(steps.index("cnpg-1"), steps.index("cnpg-2"))


@pytest.mark.feature
def test_a_profile_of_the_users_own_runs_its_commands_in_the_pods(lab, tmp_path):
    leader, log, synced = tmp_path / "leader", tmp_path / "log", tmp_path / "synced"
    note = f'echo "$CONTAINER of $HOSTNAME: $0, moved $NODEPOOL_MOVED_PODS" >> {log}'
    profile = {
        "name": "mine",
        "selector": "app=db",
        "leader_check": {"exec": ["sh", "-c", f'[ "$(cat {leader})" = "$HOSTNAME" ]']},
        "hand_over": {
            "exec": ["sh", "-c", f'{note}; printf %s "${{NODEPOOL_MOVED_PODS%% *}}" > {leader}', "hand over"]
        },
    }
    rule = {
        "match": "default/db",
        "profile": "mine",
        "ready_check": {"exec": f"sh -c 'test -e {synced} || {{ seq 20000; echo still syncing >&2; exit 3; }}'"},
        "before_evict": {"exec": ["sh", "-c", note, "$(NODEPOOL_POD) & $(no shell)"], "container": "side"},
    }
    database = statefulset("db", 3, one_per_node=True)
    database["spec"]["template"]["spec"]["containers"].append({"name": "side", "image": "side"})

    def drain(env, *args, **options):
        options = {"selector": "pool=blue", "timeout": "5m", "batch_size": 1, "profiles": [profile], **options}
        return lab.start_tasks([{"bluegreen.nodepool.node_drain": options}], *args, env=env)

    with ExecServer(lab) as kubelet:
        lab.machines.add_pool("blue", 3, **kubelet.node_options)
        lab.apply(database)
        lab.machines.add_pool("green", 3, **kubelet.node_options)
        first = next(pod["metadata"]["name"] for pod in lab.pods("db") if node_of(pod) == "blue-1")
        leader.write_text(first)
        env = grant(lab, "alice", "bluegreen-nodepool")

        refused = drain(env, workloads=[rule]).failed()
        assert "pods/exec: This user may not get, create them in default" in refused.text
        assert lab.cordoned() == set()

        run = drain(grant(lab, "alice", "bluegreen-nodepool-exec"), workloads=[rule])
        run.wait_for_line(r"its ready_check command in db-\d exits with 3: .*19999 20000 +still syncing")
        kubelet.hangs_up = True
        synced.touch()
        run.wait_for_line("did not run to its end")
        kubelet.hangs_up, kubelet.missing = False, {"env"}
        assert not log.exists()
        lab.wait_for(log.exists, "a command to run in an image without env")
        kubelet.missing = set()
        run.succeeded()

    high, low = sorted({"db-0", "db-1", "db-2"} - {first}, reverse=True)
    assert log.read_text().splitlines() == [
        f"side of {high}: {high} & $(no shell), moved ",
        f"side of {low}: {low} & $(no shell), moved {high}",
        f"main of {first}: hand over, moved {low} {high}",
        f"side of {first}: {first} & $(no shell), moved {low} {high}",
    ]
