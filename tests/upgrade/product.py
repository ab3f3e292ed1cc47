"""The collection's own readers. No other test of these samples imports from it."""

from dataclasses import asdict
from types import SimpleNamespace

from ansible_collections.bluegreen.nodepool.plugins.module_utils._drain.marks import marks_on
from ansible_collections.bluegreen.nodepool.plugins.module_utils._kube.objects import Node, Pod
from ansible_collections.bluegreen.nodepool.plugins.module_utils._migration.report_page import page
from ansible_collections.bluegreen.nodepool.plugins.module_utils._state.ledger import Ledger
from ansible_collections.bluegreen.nodepool.plugins.module_utils._state.record import decode


def read_record(config_map):
    """In the terms of format 1, which named the residents of green and did not count their pods."""
    record = asdict(decode(config_map))
    record["notes"]["resident"] = list(record["notes"]["resident"])
    return record


def read_ledger(config_map):
    ledger = Ledger(SimpleNamespace(items=lambda path, **query: [config_map]), "kube-system")
    return {
        "pools": {name: asdict(lineage) for name, lineage in ledger.lineages.items()},
        "shrink": ledger.shrink and asdict(ledger.shrink),
        "visit": ledger.visit and asdict(ledger.visit),
        "visited": ledger.visited,
    }


def read_marks(annotations):
    return marks_on(Node({"metadata": {"name": "one", "annotations": annotations}}))


def read_detachment(metadata):
    return Pod({"metadata": {"name": "one", **metadata}}).detachment


def report_page(report):
    return page(report)
