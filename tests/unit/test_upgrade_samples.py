"""Each part of each sample of `tests/upgrade` opens, and nothing that it held is lost."""

import json

import pytest
from upgrade import SAMPLES, product, stored

MARKS = "nodepool.bluegreen/marks"


def having(part):
    return pytest.mark.parametrize("name", [name for name, sample in SAMPLES.items() if part(sample)])


def lost(old, new, path=""):
    """Return the paths of what `old` holds and `new` does not. `new` may hold more."""
    if isinstance(old, dict) and isinstance(new, dict):
        return [found for key in old for found in lost(old[key], new.get(key, ...), f"{path}/{key}")]
    return [] if old == new else [f"{path}: {old!r} became {new!r}"]


def without_format(content):
    assert content["format"] == 1
    return {key: value for key, value in content.items() if key != "format"}


@having(lambda sample: stored(sample, "record.json"))
def test_a_record_opens_whole(name):
    config_map, content = stored(SAMPLES[name], "record.json")
    assert lost(without_format(content), product.read_record(config_map)) == []


@having(lambda sample: stored(sample, "ledger.json"))
def test_a_ledger_opens_whole(name):
    config_map, content = stored(SAMPLES[name], "ledger.json")
    assert lost(without_format(content), product.read_ledger(config_map)) == []


@having(lambda sample: any(MARKS in node["annotations"] for node in sample["nodes"].values()))
def test_marks_open_whole(name):
    notes = [node["annotations"] for node in SAMPLES[name]["nodes"].values() if MARKS in node["annotations"]]
    assert list(map(product.read_marks, notes)) == [json.loads(note[MARKS])["originals"] for note in notes]


@having(lambda sample: any("detached" in pod for pod in sample["pods"]))
def test_a_detachment_opens_whole(name):
    (metadata,) = (pod["detached"] for pod in SAMPLES[name]["pods"] if "detached" in pod)
    note = json.loads(metadata["annotations"]["nodepool.bluegreen/detached"])

    opened = product.read_detachment(metadata)

    assert opened.labels == {"pod-template-hash": note["template_hash"], **note.get("withdrawn", {})}
    assert (opened.owners, opened.deployment, opened.floor) == (note["owners"], note["deployment"], note["floor"])


@having(lambda sample: sample["reports"])
def test_a_report_still_makes_a_page(name):
    report = SAMPLES[name]["reports"]["lab.json"]
    names = [report["blue"], report["green"], *(item["name"] for item in report["plan"]["workloads"])]

    page = product.report_page(report)

    assert [name for name in names if name not in page] == []
