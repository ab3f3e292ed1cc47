"""The machines are inventory hosts with a local connection, and the tasks only write to the test's own directory."""

import re
import sys
from pathlib import Path

import pytest
import yaml
from lab.manifests import budget, deployment, statefulset
from lab.standins import stand_in

PLAYBOOK = "maintain-nodes.yml"
BOOT_ID = Path("/proc/sys/kernel/random/boot_id").read_text().strip()


class Fleet:
    """Each machine's task notes its visit, and then waits until the test lets it end."""

    def __init__(self, lab, directory):
        self.lab, self.directory, self.hosts = lab, directory, {}
        script = 'echo "$2" >> visits; until test -e "$1.go" -o -e all.go; do sleep 0.1; done; test ! -e "$1.fail"'
        argv = [
            "sh",
            "-c",
            script,
            "sh",
            "{{ nodepool_node.name }}",
            "{{ nodepool_node.name }} {{ nodepool_node.host }}",
        ]
        self.tasks = directory / "service.yml"
        task = {"name": "Service", "ansible.builtin.command": {"argv": argv, "chdir": str(directory)}}
        self.tasks.write_text(yaml.safe_dump([{"ansible.builtin.import_tasks": "imported.yml"}]))
        (directory / "imported.yml").write_text(yaml.safe_dump([task]))
        (directory / "visits").touch()

    def add(self, *names, boot_id=BOOT_ID, **options):
        for name in names:
            machine = self.lab.machines.add(name, overrides={"status": {"nodeInfo": {"bootID": boot_id}}}, **options)
            local = {"ansible_connection": "local", "ansible_python_interpreter": sys.executable}
            self.hosts[f"host-of-{name}"] = {"ansible_host": machine.address, **local}
        self.lab.machines.wait_ready(*names)

    def start(self, *args, env=None, **variables):
        own = {"nodepool_revision": "2027-01", "nodepool_tasks": str(self.tasks), **variables}
        inventory = {"clusters": {"hosts": {"lab": self.lab.variables() | own}}, "machines": {"hosts": self.hosts}}
        return self.lab.start_playbook(PLAYBOOK, None, *args, inventory=inventory, env=env)

    @property
    def visits(self):
        rows = [line.split() for line in (self.directory / "visits").read_text().splitlines()]
        assert all(host == f"host-of-{node}" for node, host in rows), rows
        return [node for node, _ in rows]

    def await_visit(self, run, number):
        self.lab.wait_for(lambda: len(self.visits) >= number or run.rc is not None, lambda: f"a visit in {run}", 400)
        assert run.rc is None, run
        return self.visits[number - 1]

    def let(self, name, outcome="go"):
        (self.directory / f"{name}.{outcome}").touch()


@pytest.fixture
def fleet(lab, tmp_path):
    fleet = Fleet(lab, tmp_path)
    yield fleet
    fleet.let("all")


def pods_on(lab, node):
    return [pod["metadata"]["name"] for pod in lab.api.list("pods", fields=f"spec.nodeName={node}")]


def one_a_node(name):
    term = {"labelSelector": {"matchLabels": {"app": name}}, "topologyKey": "kubernetes.io/hostname"}
    return {"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}}


def test_each_machine_is_visited_empty_through_a_reboot_and_a_kill(lab, fleet):
    fleet.add("a", "b")
    lab.apply(deployment("shop", 1), statefulset("db", 2, storage="lab-local", pod_spec=one_a_node("db")))
    lab.apply(budget("db", max_unavailable=1))
    # Two at once would have both of db's pods down.
    run = fleet.start(nodepool_nodes_at_once=2)

    assert fleet.await_visit(run, 1) == "a"
    assert (lab.cordoned(), pods_on(lab, "a")) == ({"a"}, [])
    lab.machines.fail("a")
    fleet.let("a")
    run.wait_for_line("waiting: a is not Ready")
    assert lab.cordoned() == {"a"}
    lab.machines.revive("a")

    assert fleet.await_visit(run, 2) == "b"
    assert (lab.cordoned(), pods_on(lab, "b")) == ({"b"}, [])
    run.kill()
    fleet.let("all")
    lab.wait_for(lambda: not lab.api.find("leases", "bluegreen-nodepool", "kube-system"), "the lock to be given up")
    fleet.start().succeeded()

    assert fleet.visits == ["a", "b", "b"]
    assert lab.cordoned() == set()
    assert lab.referee.dark() == lab.referee.killed == []
    assert (lab.referee["db"].fewest, lab.referee["db"].serving) == (1, 2)
    lab.audit.mark()
    assert (fleet.start().succeeded().changed, lab.audit.writes()) == (0, [])


def test_a_failed_node_stays_cordoned_and_stops_the_run(lab, fleet):
    fleet.add("a", "b", "c")
    lab.apply(deployment("shop", 2))
    fleet.let("all")
    fleet.let("a", "fail")

    run = fleet.start(nodepool_nodes_at_once=2).failed()

    assert 'The task "Service" failed on host-of-a' in run.text
    assert (fleet.visits, lab.cordoned()) == (["a"], {"a"})
    assert lab.referee.dark() == []
    status = lab.module("cluster_info", {"use_variables": True})
    assert status["attention"] == ["unfinished: maintenance of a", "1 stuck cordon: a"]


def test_a_host_that_is_another_machine_is_refused_before_any_write(lab, fleet):
    fleet.add("a")
    fleet.add("b", boot_id="of-another-machine")
    fleet.let("all")
    lab.audit.mark()

    run = fleet.start().failed()

    assert "The host host-of-b is not the machine of node b" in run.text
    assert (fleet.visits, lab.audit.writes()) == ([], [])


def test_batches_keep_to_a_zone_and_a_new_revision_starts_over(lab, fleet):
    fleet.add("a1", "a2", zone="a")
    fleet.add("b1", zone="b")
    fleet.add("master", labels={"node-role.kubernetes.io/control-plane": ""})
    lab.api.patch("nodes", "b1", {"spec": {"unschedulable": True}})
    lab.apply(deployment("shop", 2))
    fleet.let("all")

    lab.audit.mark()
    assert fleet.start("--check").succeeded().changed == 1
    assert (fleet.visits, lab.audit.writes()) == ([], [])

    run = fleet.start(nodepool_nodes_at_once="100%").succeeded()
    assert "draining a1, a2; 1 more node to go" in run.output
    assert (fleet.visits, lab.cordoned()) == (["a1", "a2", "b1"], {"b1"})

    fleet.start(nodepool_revision="2027-02", nodepool_nodes="a2").succeeded()
    assert fleet.visits[3:] == ["a2"]
    assert lab.referee.dark() == []


def test_a_node_whose_kubelet_has_gone_quiet_is_not_returned(lab, fleet):
    fleet.add("a", "b")
    metadata = {"name": "a", "namespace": "kube-node-lease"}
    lab.api.create({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": metadata, "spec": {}})
    fleet.let("all")

    run = fleet.start(nodepool_timeout="5s").failed()

    assert "the kubelet of a has not reported since the tasks ended" in run.text
    assert (fleet.visits, lab.cordoned()) == (["a"], {"a"})


def test_the_next_node_waits_for_the_workloads(lab, fleet, stall):
    fleet.add("a", "b")
    lab.apply(statefulset("db", 2, storage="lab-local", pod_spec=one_a_node("db")))
    stall()
    fleet.let("all")

    run = fleet.start(nodepool_timeout="15s").failed()

    assert "StatefulSet default/db serves with 1 pods, and had 2 before" in run.text
    assert (fleet.visits, lab.cordoned(), lab.referee.dark()) == (["a"], set(), [])


def test_no_other_job_touches_a_node_whose_maintenance_is_unfinished(lab, fleet):
    with stand_in("ovh", lab, rest=True) as ovh:
        nodes = ovh.seed_pool("web", 2)
        tasks = fleet.directory / "failing.yml"
        tasks.write_text("- {name: Service, ansible.builtin.fail: {}, delegate_to: localhost}")
        fleet.start(nodepool_tasks=str(tasks), nodepool_reach_machines=False).failed()
        [held] = lab.cordoned()
        lab.audit.mark()

        others = [
            ovh.pool_task("web", 1),
            ovh.pool_task("web", state="absent"),
            {"bluegreen.nodepool.node_drain": {"nodes": [held], "state": "schedulable"}},
        ]
        results = lab.tasks([task | {"ignore_errors": True} for task in others]).results
        assert [f"The maintenance of {held} is unfinished" in result["msg"] for result in results] == [True] * 3
        assert f"{held} stay cordoned: their maintenance may be half done" in lab.playbook("hold-pool.yml").text

        assert (lab.audit.writes(), ovh.pools()["web"].nodes) == ([], nodes)


def test_a_failed_batch_belongs_to_its_revision_and_selection(lab, fleet):
    fleet.add("a", "b")
    fleet.let("all")
    fleet.let("a", "fail")
    fleet.start(nodepool_nodes=["a"]).failed()
    lab.audit.mark()

    for other in ({"nodepool_nodes": ["b"]}, {"nodepool_revision": "2027-02"}):
        assert "for revision 2027-01 is unfinished, and is not this job's" in fleet.start(**other).failed().text

    assert (fleet.visits, lab.audit.writes()) == (["a"], [])


def test_the_control_plane_keeps_its_quorum(lab, fleet):
    role = {"labels": {"node-role.kubernetes.io/control-plane": ""}}
    fleet.add("a", **role)
    assert "the Kubernetes API is out" in fleet.start("--check", nodepool_nodes=["a"]).succeeded().text
    fleet.add("b", "c", **role)
    lab.machines.fail("c")
    lab.audit.mark()

    run = fleet.start(nodepool_nodes=["a", "b", "c"]).failed()

    assert "With c not Ready, the control plane's 3 nodes would lose their quorum" in run.text
    assert (fleet.visits, lab.audit.writes()) == ([], [])


@pytest.mark.slow
def test_maintenance_stops_reads_gates_runs_hooks_and_tells_of_crowding(lab, fleet, tmp_path):
    fleet.add("a", "b")
    lab.apply(deployment("shop", 2))
    fleet.let("all")
    (tmp_path / "hook.yml").write_text('- ansible.builtin.debug: {msg: "{{ nodepool_result.nodes[0] }} hooked"}')
    gate = {"name": "shop", "url": "http://127.0.0.1:1", "grace": 0}

    assert "gate shop" in fleet.start(nodepool_gates=[gate], nodepool_health_grace=1).failed().text
    assert (fleet.visits, lab.cordoned()) == ([], set())
    assert "1 paused" in fleet.start("-e", "nodepool_stop_after=drain").succeeded().text
    assert (fleet.visits, lab.cordoned()) == ([], {"a"})

    run = fleet.start(nodepool_hooks={"after_drain": str(tmp_path / "hook.yml")}).succeeded()

    assert fleet.visits == re.findall(r"msg: (\w) hooked", run.output) == ["a", "b"]
    assert "Deployment default/shop has all its 2 pods on a" in run.text
    assert lab.module("cluster_info", {"use_variables": True})["maintenance"] == {"2027-01": 2}


@pytest.mark.slow
def test_a_node_that_is_deleted_meanwhile_is_not_waited_for(lab, fleet):
    fleet.add("a", "b")
    run = fleet.start()
    fleet.await_visit(run, 1)
    lab.machines.remove("a")
    fleet.let("all")

    assert "Node a has been deleted" in run.succeeded().text
    assert fleet.visits == ["a", "b"]


DROPPED = """
from ansible.errors import AnsibleConnectionFailure
from ansible.plugins.connection import local

DOCUMENTATION = local.DOCUMENTATION


class Connection(local.Connection):
    def exec_command(self, *args, **options):
        raise AnsibleConnectionFailure("The connection has dropped.")
"""


def test_a_dropped_connection_fails_its_node_alone_and_the_table_is_printed(lab, fleet, tmp_path):
    fleet.add("a", "b")
    (tmp_path / "dropped.py").write_text(DROPPED)
    lost = {"ansible.builtin.raw": "true", "vars": {"ansible_connection": "dropped"}}
    touch = [{"ansible.builtin.raw": f"touch {tmp_path}/{name}"} for name in ("before", "after")]
    (tmp_path / "lost.yml").write_text(yaml.safe_dump([lost | {"ignore_unreachable": True}, touch[0], lost, touch[1]]))
    variables = {"nodepool_tasks": str(tmp_path / "lost.yml"), "nodepool_nodes_at_once": 2}

    run = fleet.start(env={"ANSIBLE_CONNECTION_PLUGINS": tmp_path}, **variables).failed()

    assert "a stays cordoned" in run.output.partition("Report on the fleet")[2], run
    assert [(tmp_path / name).exists() for name in ("before", "after")] == [True, False]
    assert lab.cordoned() == {"a"}
    fleet.let("all")
    fleet.start().succeeded()
    assert (fleet.visits, lab.cordoned()) == (["a", "b"], set())
