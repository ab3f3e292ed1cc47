"""Webhooks, the hook on_failure, and Events."""

import json

import pytest
from chaos import state
from chaos.trial import QUICK
from lab.chat import SECRET, Chat
from lab.manifests import deployment


@pytest.fixture
def chat():
    with Chat() as server:
        yield server


def events(lab):
    found = lab.api.list("events", "kube-system")
    return {item["metadata"]["name"]: item["reason"] for item in found if item["reason"].startswith("Migration")}


@pytest.mark.slow
def test_each_step_is_told_once_whatever_the_receivers_do(lab, ovh, chat, tmp_path):
    ovh.seed_pool("small", 1)
    lab.apply(deployment("web"))
    earlier = events(lab)
    log, hook, check = tmp_path / "hooks.log", tmp_path / "note.yml", tmp_path / "check.yml"
    line = "{{ nodepool_result.phase }} {{ nodepool_result.outcome }}"
    hook.write_text(f"- ansible.builtin.shell: echo {line} >> {log}\n  delegate_to: localhost")
    check.write_text("- name: Ask <!channel> & wait\n  ansible.builtin.fail:")
    receivers = [chat.entry("json"), chat.entry("slack", format="slack"), chat.entry("broken"), chat.entry("slow")]
    variables = ovh.migration() | QUICK | {"nodepool_notify": receivers}
    hooks = {"before_drain": hook, "after_drain": check, "on_failure": hook}

    failed = lab.playbook("migrate-pool.yml", variables | {"nodepool_hooks": hooks}, "-vvv").failed()

    assert chat.events == ["provision", "drain", "held"]
    assert log.read_text().splitlines() == ["drain paused", "drain held"]
    held = chat.posts["json"][-1]
    assert "Ask <!channel> & wait" in held["cause"]
    assert [command.partition(": ansible-playbook ")[0] for command in held["commands"]] == ["To go on", "To go back"]
    assert "Ask &lt;!channel&gt; &amp; wait" in chat.posts["slack"][-1]["text"]
    assert "entry 3 of nodepool_notify has answered 500" in failed.text
    assert [post["event"] for post in chat.posts["slow"]] == ["provision", "held"]
    assert SECRET not in failed.output + json.dumps([chat.posts, state.records(lab)])

    variables |= {"nodepool_notify": receivers[:3], "nodepool_approve_before": ["retire"]}
    lab.playbook("migrate-pool.yml", variables).succeeded()
    lab.playbook("migrate-pool.yml", variables | {"nodepool_approved_by": "ana"}).succeeded()

    assert chat.events[3:] == ["resumed", "soak", "approval", "retire", "finished"]
    assert sorted(reason for name, reason in events(lab).items() if name not in earlier) == sorted(
        f"Migration{event.title()}" for event in chat.events
    )


@pytest.mark.slow
def test_a_blocked_plan_a_hold_and_a_rollback_are_told_and_a_mere_plan_is_not(lab, ovh, chat, tmp_path):
    ovh.seed_pool("small", 1)
    lab.apply(deployment("web"))
    log, hook = tmp_path / "hooks.log", tmp_path / "note.yml"
    hook.write_text(f"- ansible.builtin.shell: echo {{{{ nodepool_result.phase }}}} >> {log}\n  delegate_to: localhost")
    variables = ovh.migration() | QUICK | {"nodepool_notify": [chat.entry("json")]}
    hooked = variables | {"nodepool_hooks": {"on_failure": hook}}

    lab.playbook("migrate-pool.yml", variables | {"nodepool_blue": "smal", "nodepool_stop_after": "plan"}).failed()
    lab.playbook("migrate-pool.yml", variables | {"nodepool_blue": "smal"}).failed()
    lab.playbook("migrate-pool.yml", variables | {"nodepool_stop_after": "drain"}).succeeded()
    lab.playbook("hold-pool.yml", hooked).succeeded()
    lab.playbook("rollback-pool.yml", hooked).succeeded()

    assert chat.events == ["failed", "provision", "drain", "paused", "held", "rolled_back"]
    assert "Did you mean small?" in chat.posts["json"][0]["cause"]
    assert log.read_text().split() == ["hold", "rollback"]


def test_a_bad_entry_is_refused_and_not_shown(lab, ovh):
    url = "https://chat.invalid/{{ hook }}"  # Ansible quotes the playbook where a task fails.
    refusals = {
        "The url of entry 1 of nodepool_notify is not an http or https address": [{"url": "chat.invalid/{{ hook }}"}],
        "json, slack": [{"url": url, "format": "irc"}],
        "nodepool_notify is not a list of maps": [url],
    }
    tasks = [
        {"bluegreen.nodepool.migration": {"use_variables": True, "notify": entries}, "ignore_errors": True}
        for entries in refusals.values()
    ]

    run = lab.tasks(tasks, "-vvv", variables=ovh.migration() | {"hook": SECRET}).succeeded()

    for expected, result in zip(refusals, run.results, strict=True):
        assert expected in result["msg"]
    assert SECRET not in run.output
