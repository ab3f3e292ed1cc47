import contextlib
import json
import os
import threading
from pathlib import Path

import pytest
from chaos.state import lock_holder
from lab.manifests import deployment
from lab.standins.kubeadm_hosts import CA_FILE, KUBELET_CONF, RUNTIME
from lab.standins.programs import Refusal, write_script

A, B, C, D, E = (f"10.10.102.{number}" for number in range(1, 6))
TAINT = {"key": "gpu", "effect": "NoSchedule"}


def manage(lab, kubeadm, name, *args, settings=None, variables=None, hosts=None, env=None, **request):
    """Run the role as a user would: no host declares a connection."""
    variables = lab.variables() | {"nodepool_kubeadm": kubeadm.settings(**settings or {})} | (variables or {})
    inventory = {"clusters": {"hosts": {"lab": variables}}, "rack": {"hosts": hosts or {}}}
    play = {"hosts": "clusters", "gather_facts": False, "tasks": [kubeadm.pool_task(name, **request)]}
    return lab.playbook([play], None, *args, inventory=inventory, env=env)


def tokens(lab):
    return lab.api.list("secrets", "kube-system", fields="type=bootstrap.kubernetes.io/token")


def files_holding(text, directory):
    for top, _, names in os.walk(directory):
        for path in (Path(top, name) for name in names):
            with contextlib.suppress(OSError):  # It is a socket, or has just gone.
                if text.encode() in path.read_bytes():
                    yield path


def test_a_group_joins_in_parallel_under_the_lock_and_the_token_is_never_in_a_file(lab, start):
    kubeadm = start("kubeadm")
    leaks, holders = [], []

    def look():
        holders.append(lock_holder(lab))
        (token,) = kubeadm.hosts.tokens
        for top in (kubeadm.hosts.path(A), kubeadm.hosts.path(B), *lab.directory.glob("run-*")):
            leaks.extend(files_holding(token[7:], top))

    both_joining = threading.Barrier(2, look, timeout=200)
    kubeadm.hosts.before_join = lambda name: both_joining.wait()
    kubeadm.hosts.write(B, "version", "1.34.1")
    # What an earlier cluster left: its pod bridge and range. On the other machine, that bridge is the uplink's.
    left = [(A, "sys/class/net/cni0/brif/veth1a2b"), (A, "run/flannel/subnet.env"), (B, "sys/class/net/cni0/brif/eth0")]
    for place in left:
        kubeadm.hosts.write(*place)
    labels = {"node-role.kubernetes.io/worker": "", "rack": "7"}
    spec = {"group": "rack", "labels": labels, "taints": [TAINT]}
    hosts = {"one": {"ansible_host": A}, "two": {"ansible_host": B}}

    manage(lab, kubeadm, "gpu", "-vvv", hosts=hosts, spec=spec, env={"ANSIBLE_PIPELINING": "false"}).succeeded()

    assert sorted(kubeadm.hosts.calls) == [("join", "metal-102-1"), ("join", "metal-102-2")]
    for node in lab.api.list("nodes"):
        assert node["metadata"]["labels"].items() >= {"node-pool": "gpu", **labels}.items()
        assert TAINT in node["spec"]["taints"]
    assert [kubeadm.hosts.path(*place).exists() for place in left] == [False, False, True]
    look()
    assert (leaks, tokens(lab)) == ([], [])
    assert [bool(holder) for holder in holders] == [True, False]


def test_every_unfit_host_is_named_and_none_is_joined(lab, start):
    kubeadm = start("kubeadm")
    kubeadm.hosts.path(B, RUNTIME).unlink()
    kubeadm.hosts.write(B, "version", "1.35.0")
    kubeadm.hosts.write(C, CA_FILE, "-----BEGIN CERTIFICATE-----\nb3RoZXI=\n-----END CERTIFICATE-----\n")
    kubeadm.hosts.write(C, KUBELET_CONF, "kind: Config")
    kubeadm.hosts.route(D, A)
    kubeadm.hosts.write(E, "etc/kubernetes/manifests/kube-apiserver.yaml", "kind: Pod")

    run = manage(lab, kubeadm, "new", spec={"addresses": [A, B, C, D, E]}).failed()

    for cause in ("No container runtime answers", "Its kubelet is v1.35.0", "belongs to another cluster"):
        assert cause in run.text
    assert "It is a control-plane machine" in run.text
    assert f"(metal-102-1) does not have the address {D}" in run.text
    assert (kubeadm.hosts.calls, kubeadm.hosts.tokens, tokens(lab)) == ([], set(), [])


def test_a_failed_join_revokes_the_token_and_the_next_run_starts_that_host_afresh(lab, start):
    kubeadm = start("kubeadm")

    def fail_second(name):
        if name == "metal-102-2":
            raise Refusal(f"the kubelet is unhealthy; token {min(kubeadm.hosts.tokens)}")

    kubeadm.hosts.before_join = fail_second
    run = manage(lab, kubeadm, "new", "-vvv", size=2).failed()

    assert "kubeadm join exits with 1: the kubelet is unhealthy" in run.text
    assert min(kubeadm.hosts.tokens)[7:] not in run.output
    assert tokens(lab) == []

    kubeadm.hosts.before_join = lambda name: None
    kubeadm.hosts.calls.clear()
    manage(lab, kubeadm, "new").succeeded()

    assert kubeadm.hosts.calls == [("reset", "metal-102-2"), ("join", "metal-102-2")]
    assert kubeadm.pools()["new"].nodes == ["metal-102-1", "metal-102-2"]


@pytest.mark.parametrize("how", ["command line", "ssh to the controller"])
def test_nothing_runs_on_the_controller(lab, start, tmp_path, how):
    kubeadm = start("kubeadm")
    kubeadm.seed_pool("old", 1)
    tripped = tmp_path / "tripped"
    for name in ("kubeadm", "kubelet"):
        write_script(tmp_path / "bin" / name, f"#!/bin/sh\ntouch {tripped}\n")
    write_script(tmp_path / "bin/ssh", '#!/bin/sh\nwhile [ $# -gt 1 ]; do shift; done\nexec sh -c "$1"\n')
    env = {"PATH": f"{tmp_path}/bin:/usr/bin:/bin", "ANSIBLE_SSH_EXECUTABLE": tmp_path / "bin/ssh"}
    args = ["-e", "ansible_become=false", *(["--connection", "local"] if how == "command line" else [])]
    options = {"env": env, "settings": {"cri_socket": str(tmp_path / "cri.sock")}}

    for name, request in (("new", {"size": 1}), ("old", {"state": "absent"})):
        run = manage(lab, kubeadm, name, *args, **options, **request).failed()
        assert "leads to the controller itself" in run.text

    assert not tripped.exists()
    assert kubeadm.hosts.calls == []
    assert kubeadm.pools()["old"].nodes == ["metal-101-1"]


def test_a_host_that_is_not_the_nodes_machine_is_not_reset(lab, start):
    kubeadm = start("kubeadm")
    kubeadm.seed_pool("old", 2)
    kubeadm.hosts.write("10.10.101.2", "etc/machine-id", "0" * 32)

    run = manage(lab, kubeadm, "old", state="absent").failed()

    assert "is not that of Node metal-101-2: its machine ID is" in run.text
    assert (kubeadm.hosts.calls, len(lab.api.list("nodes"))) == ([], 2)


def test_nodes_are_adopted_and_relabelled_with_no_host_task(lab, start, call, refused):
    kubeadm = start("kubeadm")
    first, second = kubeadm.seed_pool(None, 2, labels={"disk": "ssd"})
    (master,) = kubeadm.seed_pool(None, 1, labels={"node-role.kubernetes.io/control-plane": ""})
    lab.apply(deployment("web", node=first))

    call("node_pool", name="old", spec={"selector": "disk=ssd", "labels": {"a": "1"}, "taints": [TAINT]})
    call("node_pool", name="old", spec={"labels": {"a": None, "b": "2"}, "taints": []})

    assert kubeadm.pools()["old"].nodes == [first, second]
    node = lab.api.get("nodes", first)
    assert ({"a", "b", "disk"} & node["metadata"]["labels"].keys(), node["spec"].get("taints")) == ({"b", "disk"}, None)
    lab.api.patch("nodes", second, {"metadata": {"labels": {"b": None}}})
    assert [call("node_pool", name="old")["changed"] for _ in range(2)] == [True, False]
    assert lab.api.get("nodes", second)["metadata"]["labels"]["b"] == "2"
    assert kubeadm.hosts.calls == []
    refused("It is in pool old", "node_pool", name="new", spec={"selector": "disk=ssd"})
    refused("It is a control-plane machine", "node_pool", name="new", spec={"addresses": [kubeadm.address_of(master)]})
    refused("No Node matches", "node_pool", name="new", spec={"selector": "disk=hdd"})
    refused("Did you mean taints", "node_pool", name="new", spec={"taint": []})
    refused("does not exist", "node_pool", name="new", settings={"join_tasks": "no-such.yml"})
    lab.api.patch("nodes", master, {"metadata": {"labels": {"node-pool": "masters"}}})
    refused("would be reset with that pool", "node_pool", name="masters", state="absent")


def test_a_dead_host_is_removed_with_nothing_needed_from_it(lab, start, call):
    kubeadm = start("kubeadm")
    dead, alive = kubeadm.seed_pool("old", 2)
    lab.apply(deployment("web", 2, one_per_node=True))
    lab.machines.fail(dead)

    assert call("dead_node", name=kubeadm.address_of(dead), check=True)["changed"]
    assert kubeadm.pools()["old"].nodes == [dead, alive]
    assert "has not been reset" in call("dead_node", name=dead)["warnings"][0]

    assert (kubeadm.pools()["old"].nodes, kubeadm.hosts.calls) == ([alive], [])


@pytest.mark.slow
def test_users_own_tasks_replace_the_join_and_the_reset(lab, start, tmp_path):
    kubeadm = start("kubeadm")
    lab.api.delete("configmaps", "cluster-info", "kube-public")
    given = tmp_path / "given"
    settings = {}
    for name in ("join_tasks", "reset_tasks"):
        content = "{{ {'machines': machines, 'pool': pool | default(none)} | to_json }}"
        task = {"name": name, "copy": {"content": content, "dest": str(given)}, "delegate_to": "localhost"}
        settings[name] = tmp_path / f"{name}.yml"
        settings[name].write_text(json.dumps([task]))

    def register():
        lab.wait_for(given.exists, "the join tasks", 400)
        kubeadm.hosts.seed([A], {}, [])

    agent = threading.Thread(target=register)
    agent.start()
    manage(lab, kubeadm, "new", settings=settings, hosts={"one": {"ansible_host": A}}, size=1).succeeded()
    agent.join()

    seen = json.loads(given.read_text())
    assert (seen["machines"][0]["host"], seen["pool"]["labels"]) == ("one", {"node-pool": "new"})
    assert kubeadm.pools()["new"].nodes == ["metal-102-1"]

    manage(lab, kubeadm, "new", settings=settings, state="absent").succeeded()

    assert json.loads(given.read_text())["machines"][0]["name"] == "metal-102-1"
    assert (kubeadm.pools(), kubeadm.hosts.calls) == ({}, [])


def test_rollback_resets_green_and_scale_pool_resets_what_it_drained(lab, start):
    kubeadm = start("kubeadm")
    blue = kubeadm.seed_pool("small", 2)
    lab.apply(deployment("web"))
    variables = kubeadm.migration() | {"nodepool_size": 1}

    joined = lab.playbook("migrate-pool.yml", variables | {"nodepool_stop_after": "drain"}).succeeded()
    reset = lab.playbook("rollback-pool.yml", variables).succeeded()

    assert "[WARNING]" not in joined.output + reset.output
    assert {name: pool.nodes for name, pool in kubeadm.pools().items()} == {"small": blue}

    lab.playbook("scale-pool.yml", {"nodepool_pool": "small", "nodepool_size": 1}).succeeded()

    assert kubeadm.hosts.calls == [("join", "metal-102-1"), ("reset", "metal-102-1"), ("reset", blue[1])]
    assert lab.referee.dark() == lab.referee.killed == []
    assert lab.cordoned() == set()
