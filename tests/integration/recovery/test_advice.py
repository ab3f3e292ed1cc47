"""A command that a failed run prints does no more than the one that was typed."""

import json
import re
import shlex

import pytest
from chaos.trial import QUICK


def advice(run, aim):
    return shlex.split(re.search(rf"^To {aim}: (.*)$", run.result["msg"], re.MULTILINE)[1])


@pytest.mark.feature
def test_going_on_stops_where_the_failed_run_would_have(scene, tmp_path):
    scene.deploy()
    hook = tmp_path / "hook.yml"
    hook.write_text("- fail: {msg: not yet}")
    typed = ["-e", json.dumps({"nodepool_stop_after": "provision"}), "-e", "nodepool_allow='interrupt, downtime:a/b'"]

    failed = scene.start("migrate", *typed, hooks={"after_provision": str(hook)}).failed()
    assert '{"nodepool_allow": "interrupt, downtime:a/b"}' in advice(failed, "go on")

    checked = scene.start("migrate", "--check", *typed, machine_type="b3-64").failed()
    assert "--check" in advice(checked, "go on")

    hidden = scene.start(
        "migrate", "-e", "gate=provision", stop_after="{{ gate | default('retire') }}", size=9
    ).failed()
    assert "YOUR_FILE_WITH:gate" in scene.follow_advice(hidden, "go on").failed().output

    hook.write_text("- debug: {msg: now}")
    scene.follow_advice(failed, "go on").succeeded()
    assert (scene.record["phase"], set(scene.ovh.pools())) == ("provision", {"small", "large"})


@pytest.mark.feature
def test_the_variables_of_a_play_of_ones_own_are_not_lost(scene, lab, tmp_path):
    scene.deploy()
    hook = tmp_path / "hook.yml"
    hook.write_text("- fail: {msg: not yet}")
    own = {"nodepool_stop_after": "provision", "nodepool_hooks": {"after_provision": str(hook)}} | lab.variables()
    play = {"hosts": "shop", "gather_facts": False, "vars": own, "roles": ["bluegreen.nodepool.migrate_pool"]}

    failed = lab.playbook([play], inventory={"all": {"hosts": {"shop": scene.ovh.migration() | QUICK}}}).failed()

    assert advice(failed, "go on")[1] == str(failed.home / "playbook.yml")
    scene.follow_advice(failed, "go back").succeeded()
    scene.assert_as_it_began()
