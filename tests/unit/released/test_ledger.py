"""A ledger that a release stored must stay readable, and a damaged one must never be."""

import json
from dataclasses import asdict
from pathlib import Path
from types import SimpleNamespace

import pytest
from ansible_collections.bluegreen.nodepool.plugins.module_utils._errors import InputError
from ansible_collections.bluegreen.nodepool.plugins.module_utils._state.ledger import Ledger

# It stands for ledgers in users' clusters, so never edit it.
STORED = json.loads(Path(__file__).with_name("ledger-format-1.json").read_text())


def read(stored):
    config_map = {"metadata": {"name": "nodepool-ledger"}, "data": {"ledger.json": json.dumps(stored)}}
    return Ledger(SimpleNamespace(items=lambda path, **query: [config_map]), "kube-system")


def test_a_stored_ledger_of_format_1_is_read_whole():
    ledger = read(STORED)

    assert asdict(ledger.lineages["web"]).items() >= STORED["pools"]["web"].items()
    assert asdict(ledger.shrink).items() >= STORED["shrink"].items()
    assert asdict(ledger.visit).items() >= STORED["visit"].items()
    assert ledger.visited == STORED["visited"]
    assert ledger.unfinished() == ["shrink of db", "maintenance of metal-2, metal-3", "change of batch"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 3}, "has format 3.*Upgrade"),
        ({"pools": []}, "is damaged"),
        ({"shrink": STORED["shrink"] | {"removing": "false"}}, "is damaged"),
        ({"visit": STORED["visit"] | {"baseline": {}}}, "is damaged"),
    ],
)
def test_a_newer_or_damaged_ledger_is_refused(change, message):
    with pytest.raises(InputError, match=message):
        read(STORED | change)
