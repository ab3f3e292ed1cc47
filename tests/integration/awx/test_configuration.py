import subprocess
import sys
from pathlib import Path

import pytest
from ansible_collections.bluegreen.nodepool.plugins.plugin_utils._variables import known_variables
from lab.awx.api import NOTIFICATION, configure
from lab.runs import ROOT


def test_the_real_modules_take_the_configuration(awx):
    templates = awx.all("job_template")
    assert len(templates) == 11
    assert all((ROOT / template["playbook"]).is_file() for template in templates)
    asked = {question["variable"] for survey in awx.surveys.values() for question in survey["spec"]}
    assert all(name.startswith("nodepool_survey_") for name in asked)
    asked = {name.replace("_survey_", "_") for name in asked}
    assert asked <= known_variables()
    # The workflow's answers would override the phase at which each of its jobs stops.
    assert "nodepool_stop_after" not in asked


def test_every_step_of_the_workflow_that_fails_ends_in_a_hold_that_notifies(awx):
    nodes = {node["identifier"]: node for node in awx.nodes_of(awx.named("replace a pool"))}
    hold = nodes.pop("hold")

    assert list(nodes) == ["plan", "approve-migration", "migrate", "approve-retirement", "retire"]
    assert all(awx.linked(node, "failure_nodes") == [hold] for node in nodes.values())
    for outcome in ("success", "error"):
        notified = awx.linked(awx.objects[hold["unified_job_template"]], f"notification_templates_{outcome}")
        assert [item["name"] for item in notified] == [NOTIFICATION]
    assert [int(approval["timeout"]) for approval in awx.all("workflow_approval_template")] == [86400] * 5


def test_the_waves_follow_in_order_and_give_their_templates_only_what_those_ask_for(awx):
    nodes = {node["identifier"]: node for node in awx.nodes_of(awx.named("converge in waves"))}
    following = {
        name: [item["identifier"] for item in awx.linked(node, "success_nodes")] for name, node in nodes.items()
    }

    assert (following["approve"], following["wave-0"], following["wave-1"]) == (["wave-0"], ["wave-1"], ["check"])
    for node in (nodes[name] for name in ("plan", "wave-0", "wave-1", "check")):
        template = awx.objects[node["unified_job_template"]]
        asked = {question["variable"] for question in awx.surveys[template["id"]]["spec"]}
        assert (int(node["job_slice_count"]), template["ask_job_slice_count_on_launch"]) == (2, True)
        assert template["ask_variables_on_launch"] or node["extra_data"].keys() <= asked


def test_the_drift_report_is_scheduled_and_the_inventory_has_its_source(awx):
    (schedule,), (source,) = awx.all("schedule"), awx.all("inventory_source")

    assert schedule["unified_job_template"] == awx.named("drift")["id"]
    assert awx.named("drift")["ask_variables_on_launch"]
    assert (source["source"], source["source_project"]) == ("scm", awx.named("project")["id"])


@pytest.mark.slow
def test_applying_it_again_changes_nothing(lab, awx):
    assert configure(lab, awx).succeeded().changed == 0


@pytest.fixture
def build_context(tmp_path):
    definition = ROOT / "awx" / "execution-environment.yml"
    builder = Path(sys.executable).with_name("ansible-builder")
    subprocess.run([builder, "create", "-f", definition, "-c", tmp_path, "--output-filename", "Dockerfile"], check=True)
    return tmp_path


def test_ansible_builder_accepts_the_execution_environment(build_context):
    assert "python3.12" in (build_context / "Dockerfile").read_text()
    assert (build_context / "_build" / "requirements.txt").read_text() == (ROOT / "requirements.txt").read_text()


@pytest.mark.slow
def test_its_requirements_resolve(build_context):
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--dry-run", "--ignore-installed", "--only-binary=:all:"]
    target = ["--python-version=3.12", "--target", build_context / "site"]
    subprocess.run([*pip, *target, "ansible-runner", "-r", build_context / "_build" / "requirements.txt"], check=True)
