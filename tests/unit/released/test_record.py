"""A record that a release stored must stay readable, and a damaged one must never be."""

import json
from dataclasses import asdict
from pathlib import Path

import pytest
from ansible_collections.bluegreen.nodepool.plugins.module_utils._errors import InputError
from ansible_collections.bluegreen.nodepool.plugins.module_utils._migration.summary import summary_data
from ansible_collections.bluegreen.nodepool.plugins.module_utils._state.record import decode

HERE = Path(__file__).parent
# From a run in the lab, at the end of its drain. It stands for records in users' clusters, so never edit it.
STORED = json.loads((HERE / "record-format-1.json").read_text())
FIELDS = json.loads(STORED["data"]["record.json"])


def holding(text):
    return STORED | {"data": {"record.json": text if isinstance(text, str) else json.dumps(text)}}


def test_a_stored_record_of_format_1_is_read_whole():
    record = decode(STORED)

    assert asdict(record) | {"format": 1, "notes": FIELDS["notes"]} == FIELDS | {"approve_before": [], "approvals": []}
    assert asdict(record.notes).items() >= (FIELDS["notes"] | {"resident": {}}).items()
    assert record.describe() == "small to large (drain done)"
    assert record.current_batch.green.machine_type == "b3-32"
    assert record.originals == {"scaling/small": {"autoscale": True}}
    assert summary_data(record)["moved"] == {"Deployment default/web": 1, "StatefulSet default/db": 2}


def test_the_manual_states_every_field():
    page = (HERE.parents[2] / "docs/record.md").read_text()
    fields = asdict(decode(STORED))
    assert [name for name in (*fields, *fields["notes"]) if f"`{name}`" not in page] == []


def test_a_newer_format_asks_for_an_upgrade():
    with pytest.raises(InputError, match=r"has format 3.*Upgrade"):
        decode(holding({"format": 3, "anything": "else"}))


DAMAGE = {
    "cut short": STORED["data"]["record.json"][:200],
    "no object": "[]",
    "deep": "[" * 100_000,
    "no originals": {name: value for name, value in FIELDS.items() if name != "originals"},
    **{
        f"{name}={value}": FIELDS | {name: value}
        for name, value in [
            ("format", 0),
            ("format", "1"),
            ("blue", "another"),
            ("phase", "lunch"),
            ("batch", 1),
            ("green_created", "false"),
            ("soak_until", float("nan")),
            ("baseline", {}),
            ("request", {}),
            ("nodes", {"uid": 1}),
            ("moved", {"web": "many"}),
            ("surprise", 1),
            ("notes", {"soak": "long"}),
            ("notes", {"removing": "small-1"}),
            ("notes", {"surprise": 1}),
        ]
    },
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_damage_is_named_with_its_remedy(damage):
    with pytest.raises(InputError, match=r"kube-system/nodepool-migration-\w+ is damaged.*hold_pool"):
        decode(holding(DAMAGE[damage]))
