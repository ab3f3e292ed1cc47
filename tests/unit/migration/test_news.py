"""What is posted, and how often."""

from types import SimpleNamespace
from unittest.mock import Mock

import pytest
from ansible_collections.bluegreen.nodepool.plugins.module_utils._errors import NodePoolError
from ansible_collections.bluegreen.nodepool.plugins.module_utils._migration.news import Herald
from ansible_collections.bluegreen.nodepool.plugins.module_utils._migration.webhooks import parse_receivers
from ansible_collections.bluegreen.nodepool.plugins.module_utils._run import Run
from ansible_collections.bluegreen.nodepool.plugins.module_utils._state.record import Record
from lab.chat import SECRET, Chat


def test_nothing_is_repeated_and_no_receiver_or_lack_of_rights_fails_the_run():
    kube, records = Mock(**{"request.side_effect": NodePoolError("forbidden")}), Mock()
    run = Run(cluster="shop", secrets={"hunter22"})
    session = SimpleNamespace(run=run, kube=kube, has_lock=True, settings=SimpleNamespace(namespace="kube-system"))
    record = Record(
        "ovh", "small", "large", {}, [{"green": {"name": "large", "size": 1}, "nodes": None}], "", "", True, 0.0, {}
    )
    failure = NodePoolError("<!channel> hunter22\nTo go on: ansible-playbook again", outcome="held")
    with Chat() as chat:
        formats = {"json": "json", "slack": "slack", "broken": "json", "slow": "json"}
        entries = [chat.entry(name, format=form) for name, form in formats.items()]
        herald = Herald(session, parse_receivers(entries, "notify"))

        for record.phase in ("provision", "provision", "soak"):
            herald.tell_phase(records, record)
        with pytest.raises(NodePoolError), herald.failures_told("small", "large", "soak"):
            raise failure
        herald = Herald(session, herald.receivers[:1])
        record.completed, record.approve_before = True, ["retire"]
        herald.tell_end(records, record)
        herald.tell_end(records, record)

    assert chat.events == ["provision", "soak", "held", "approval"]
    assert [post["event"] for post in chat.posts["slow"]] == ["provision", "held"]
    assert chat.posts["json"][2]["commands"] == ["To go on: ansible-playbook again"]
    assert "&lt;!channel&gt; ********" in chat.posts["slack"][-1]["text"]
    assert len(run.warnings) == 2
    assert SECRET not in str(run.warnings)
