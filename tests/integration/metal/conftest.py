import contextlib
import os
import tempfile

import pytest
from ansible.module_utils.common.arg_spec import ArgumentSpecValidator
from ansible_collections.bluegreen.nodepool.plugins.module_utils._declare import argument_spec
from ansible_collections.bluegreen.nodepool.plugins.module_utils._entry import metal, node_pool
from ansible_collections.bluegreen.nodepool.plugins.module_utils._entry.module import session_for
from ansible_collections.bluegreen.nodepool.plugins.module_utils._errors import NodePoolError
from ansible_collections.bluegreen.nodepool.plugins.module_utils._options.modules import SPECS
from ansible_collections.bluegreen.nodepool.plugins.module_utils._options.reader import Options
from ansible_collections.bluegreen.nodepool.plugins.module_utils._run import Run
from ansible_collections.bluegreen.nodepool.plugins.module_utils._state.lock import Lock
from lab.standins import stand_in


@pytest.fixture
def start(lab):
    with contextlib.ExitStack() as stack:
        yield lambda provider, **options: stack.enter_context(stand_in(provider, lab, **options))


@pytest.fixture
def call(lab, monkeypatch):
    """Does a module's work in this process, which spares a start of Ansible. Failures are raised."""
    monkeypatch.setattr(Lock, "_keep", lambda *_: os._exit(0))  # A copy of pytest must not live on.

    def call(module, /, check=False, settings=None, **options):
        (provider,) = lab.stand_ins
        given = {
            "kubeconfig": str(lab.kubeconfig),
            "timeout": "3m",
            provider.provider: provider.settings(**settings or {}),
        }
        given |= {"provider": provider.provider} if "provider" in SPECS[module] else {}
        validated = ArgumentSpecValidator(argument_spec(SPECS[module])).validate(given | options)
        assert not validated.error_messages
        run = Run(read_only=check)
        work, parsed = (
            getattr(node_pool if module == "node_pool" else metal, module),
            Options(validated.validated_parameters),
        )
        result = work(session_for(parsed, run, tempfile.mkdtemp(dir=lab.directory)), parsed)
        return {"warnings": run.warnings, **result}

    return call


@pytest.fixture
def refused(lab, call):
    """Checks that a call fails with such a message, and that nothing was written."""

    def refused(message, module, /, **options):
        (provider,) = lab.stand_ins
        path = getattr(provider, "config_file", None)
        before = (provider.writes, path and path.read_bytes())
        lab.audit.mark()
        with pytest.raises(NodePoolError, match=message):
            call(module, **options)
        assert (provider.writes, path and path.read_bytes()) == before
        assert lab.audit.writes() == []

    return refused
