"""The report's files."""

import json
from html.parser import HTMLParser

import pytest
from ansible_collections.bluegreen.nodepool.plugins.module_utils._files import MAX_BYTES
from ansible_collections.bluegreen.nodepool.plugins.module_utils._findings import Finding
from ansible_collections.bluegreen.nodepool.plugins.module_utils._kube.snapshot import Snapshot, WorkloadId
from ansible_collections.bluegreen.nodepool.plugins.module_utils._migration.report import (
    Report,
    file_stem,
    note_last_run,
)
from ansible_collections.bluegreen.nodepool.plugins.module_utils._plan.model import Move, NodeLoad, Plan, Share
from ansible_collections.bluegreen.nodepool.plugins.module_utils._run import Run
from ansible_collections.bluegreen.nodepool.plugins.module_utils._workloads.classify import Method

EVIL = "\"'><script>alert(1)</script><img src=x onerror=alert(1)>"


def plan_of(text):
    load = NodeLoad(text, "destination", 1000, 1000, [Share(text, 500, 500, True)])
    return Plan(
        findings=[Finding("warning", text, text, text, text, command=text)],
        moves=[Move(WorkloadId("Deployment", "shop", text), 1, Method.EVICT, "gap", text, "fits")],
        before=[load],
        after=[load],
    )


def report_in(directory, run=None, green="large"):
    return Report(str(directory), run or Run(cluster="shop"), "small", green)


def test_names_and_messages_stay_text(tmp_path):
    report = Report(str(tmp_path), Run(cluster=EVIL, secrets={"hunter2"}), EVIL, EVIL)
    report.note_plan(plan_of(EVIL), difference=[{"field": EVIL, "blue": EVIL, "green": {EVIL: 1}}])
    report.observe(Snapshot({}))
    report.write(EVIL, EVIL, {"seconds": {EVIL: 1}}, f"{EVIL} hunter2")
    tags, texts, parser = [], [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.extend([tag, *dict(attributes)])
    parser.handle_data = texts.append

    parser.feed(next(tmp_path.glob("*.html")).read_text())

    assert not {"script", "img", "onerror", "src", "href"} & set(tags)
    assert sum(EVIL in text for text in texts) >= 10
    assert not any("hunter2" in path.read_text() for path in tmp_path.iterdir())


def test_a_hosts_name_cannot_leave_the_directory_or_take_anothers_file():
    stems = [file_stem(name) for name in ("shop-eu.1", "../x", "a/b", "a b", "a_b", "x" * 500)]

    assert stems[0] == "shop-eu.1"
    assert len(set(stems)) == len(stems)
    assert not any("/" in stem or stem.startswith(".") or len(stem) > 200 for stem in stems)


def test_a_later_phase_keeps_the_plan_that_was_approved(tmp_path):
    first = report_in(tmp_path)
    first.note_plan(plan_of("web"))
    first.observe(Snapshot({}))
    first.write("drain under way", "drain under way", None, "")

    resumed = report_in(tmp_path)
    resumed.note_plan(Plan())
    resumed.write("finished", "finished", None, "")

    data = json.loads((tmp_path / "shop.json").read_text())
    assert (data["state"], data["plan"]["workloads"][0]["name"]) == ("finished", "web")
    assert report_in(tmp_path, green="another").write("finished", "finished", None, "") == {}


@pytest.mark.parametrize(
    "text",
    ["", "[]", "[" * 100_000, '{"format": 1, "cluster": "shop", "blue": "small", "green": "large", "plan": 3}'],
    ids=len,
)
def test_a_damaged_report_is_replaced(tmp_path, text):
    (tmp_path / "shop.json").write_text(text)
    report = report_in(tmp_path)
    report.note_plan(plan_of("web"))

    report.write("planned", "planned", None, "")

    assert json.loads((tmp_path / "shop.json").read_text())["state"] == "planned"


def test_a_report_that_cannot_be_written_is_only_a_warning(tmp_path):
    (tmp_path / "shop.json").mkdir()
    run = Run(cluster="shop")
    report = report_in(tmp_path, run)
    report.note_plan(plan_of("web"))

    assert report.write("planned", "planned", None, "") == {}
    assert "could not be written" in run.warnings[0]
    assert [path.name for path in tmp_path.iterdir()] == ["shop.json"]


def test_a_report_past_the_limit_of_input_files_is_still_updated(tmp_path):
    first = report_in(tmp_path)
    first.note_plan(plan_of("web"), padding="x" * MAX_BYTES)
    first.write("planned", "planned", None, "")

    assert report_in(tmp_path).write("finished", "finished", None, "")
    assert json.loads((tmp_path / "shop.json").read_text())["state"] == "finished"


def test_the_note_of_a_refusal_goes_once_a_run_is_accepted(tmp_path):
    report = report_in(tmp_path)
    report.note_plan(plan_of("web"))
    report.write("finished", "finished", None, "")
    before = (tmp_path / "shop.html").read_text()

    note_last_run(str(tmp_path), "shop", "invalid", "invalid", "a bad variable")
    assert "a bad variable" in (tmp_path / "shop.html").read_text()

    note_last_run(str(tmp_path), "shop", "", "", "")
    assert (tmp_path / "shop.html").read_text() == before
