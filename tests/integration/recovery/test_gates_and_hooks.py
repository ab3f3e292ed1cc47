"""The user's own gates and task files."""

import json

import pytest
import yaml
from chaos.state import LOCK, lock_holder
from lab.gate_source import GateSource

SECRET = "gate-secret-4711"
FORWARD = [
    f"{when}_{phase}" for phase in ("plan", "provision", "drain", "soak", "retire") for when in ("before", "after")
]


@pytest.fixture
def source():
    with GateSource() as server:
        yield server


def gates(source):
    shared = {"interval": "0.3s", "grace": "1s", "headers": {"Authorization": f"Bearer {SECRET}"}}
    return [
        {"name": "shop", "url": f"{source.url}/health", "contains": "fine", **shared},
        {"name": "errors", "url": source.url, "query": 'rate(errors{code=~"5.."}[5m])', "max": 0.1, **shared},
    ]


def task_file(tmp_path, name, *tasks):
    (tmp_path / name).write_text(yaml.safe_dump([{"ansible.builtin.import_tasks": f"imported-{name}"}]))
    (tmp_path / f"imported-{name}").write_text(yaml.safe_dump(list(tasks)))
    return str(tmp_path / name)


@pytest.mark.slow
def test_hooks_run_in_order_under_the_lock_and_a_silent_gate_is_waited_for(lab, scene, source, tmp_path):
    scene.deploy()
    holder = f"{lab.bin}/kubectl --kubeconfig={lab.write_kubeconfig('peer')} -n kube-system get lease {LOCK}"
    probe = "{{ lookup('ansible.builtin.pipe', '" + holder + " --ignore-not-found -o name') }}"
    hooks = {name: task_file(tmp_path, name, {"name": name, "ansible.builtin.debug": {"msg": ""}}) for name in FORWARD}
    for name in ("before_provision", "after_retire"):
        task_file(tmp_path, name, {"name": name, "ansible.builtin.debug": {"msg": probe}})
    source.values = []

    run = scene.start(hooks=hooks, gates=gates(source))
    run.wait_for_line("soak waiting: gate errors has no data")
    assert "small" in scene.ovh.pools()
    source.values = [0.01, 0.02]
    run.succeeded()

    assert "Already, gate errors has no data" in run.text
    said = [(event["task"].rpartition(" : ")[2], event["result"].get("msg")) for event in run.events]
    ran = {name: text for name, text in said if name in FORWARD}
    assert list(ran) == FORWARD
    assert LOCK in ran["before_provision"]
    assert LOCK in ran["after_retire"]
    assert source.queries[-1] == 'rate(errors{code=~"5.."}[5m])'
    assert source.authorization == f"Bearer {SECRET}"
    assert SECRET not in run.output
    scene.assert_migrated()


@pytest.mark.feature
def test_no_further_pod_moves_while_a_gate_fails(lab, scene, source):
    scene.deploy()
    gate = gates(source)[1] | {"grace": "1h"}

    def let_it_be_read(times):
        wanted = len(source.queries) + times
        lab.wait_for(lambda: len(source.queries) >= wanted, "the gate to be read")

    def fail_the_gate():
        source.values = [0.5]
        let_it_be_read(2)

    scene.at_write("pod of db: eviction", fail_the_gate)
    run = scene.start(gates=[gate])
    run.wait_for_line("waiting: no further pod moves while gate errors reads 0.5")
    lab.wait_for(lambda: lab.nodes_of("db") & set(scene.green) and lab.referee["db"].serving == 2, "db's first move")
    let_it_be_read(5)
    assert scene.writes.count("pod of db: eviction") == 1

    source.values = [0.0]
    run.succeeded()
    scene.assert_migrated()


@pytest.mark.slow
def test_a_gate_that_fails_or_stays_silent_keeps_blue(scene, source):
    scene.deploy()
    scene.at_write("soak begins", lambda: setattr(source, "values", [0.01, 0.5]))
    run = scene.start(soak="1h", gates=gates(source)).failed()
    assert "gate errors reads 0.5, above its maximum of 0.1" in run.result["msg"]
    scene.assert_held()

    source.values = []
    run = scene.start(gates=gates(source), health_grace="3s").failed()
    assert "gate errors has no data" in run.result["msg"]
    scene.assert_held()


@pytest.mark.slow
def test_a_token_that_a_gates_source_repeats_is_kept_nowhere_and_a_tenant_is_no_secret(scene, source, tmp_path):
    scene.deploy()
    source.reply = (401, json.dumps({"status": "error", "error": f"{SECRET} has expired"}))
    _, gate = gates(source)
    gate["headers"]["X-Scope-OrgID"] = "rain"  # Masked, it would spoil the name of the phase "drain".

    run = scene.start("migrate", "-vvv", gates=[gate], health_grace="2s", report_dir=str(tmp_path)).failed()

    reports = [path.read_text() for path in tmp_path.iterdir()]
    assert len(reports) == 4  # The latest, and this migration's own.
    for text in (run.output, str(scene.record), *reports):
        assert "******** has expired" in text
        assert SECRET not in text
    assert "d********" not in run.output

    gate["headers"]["X-Api-Key"] = "rain"
    assert "so short that it hides part of" in scene.start(gates=[gate]).failed().result["msg"]


@pytest.mark.slow
def test_a_failing_hook_is_a_failure_of_the_migration(lab, scene, tmp_path):
    scene.deploy()
    broken = task_file(tmp_path, "smoke.yml", {"name": "Smoke test", "ansible.builtin.fail": {"msg": "no checkout"}})

    run = scene.start(hooks={"before_provision": broken}).failed()
    assert "The migration has not begun." in run.result["msg"]
    scene.assert_as_it_began()

    run = scene.start(hooks={"after_drain": broken}).failed()
    assert 'The task "Smoke test" of after_drain failed' in run.result["msg"]
    scene.assert_held()

    (ssh := tmp_path / "ssh").write_text("#!/bin/sh\nexit 255\n")
    ssh.chmod(0o755)
    lost = {"ansible.builtin.raw": "true", "vars": {"ansible_connection": "ssh", "ansible_ssh_executable": str(ssh)}}
    run = scene.start(hooks={"before_drain": task_file(tmp_path, "lost.yml", lost)}).failed()
    assert 'no connection has dropped" of before_drain failed' in run.result["msg"]
    scene.assert_held()

    note = task_file(tmp_path, "note.yml", {"name": "Tell the chat", "ansible.builtin.debug": {"msg": "back"}})
    run = scene.start("rollback", hooks={"before_rollback": broken, "after_rollback": note}).failed()
    assert "To go back:" in run.result["msg"]
    assert lock_holder(lab) is None

    run = scene.start(hooks={"before_soak": broken}, on_failure="rollback").failed()
    assert "Rolled back to small" in run.result["msg"]
    scene.assert_as_it_began()
