"""Does a module's work in a fork of Ansible's worker, which has loaded the code already."""

from __future__ import annotations

import gc
import json
import logging
import multiprocessing
import os
import signal
import tempfile
import time
from collections.abc import Mapping
from contextlib import suppress
from importlib import import_module

from ansible import constants
from ansible.module_utils.common.arg_spec import ArgumentSpecValidator
from ansible.module_utils.errors import UnsupportedError

from ..module_utils._declare import argument_spec
from ..module_utils._entry.module import perform
from ..module_utils._options.modules import SPECS
from ..module_utils._secrets import hidden, masked
from ..module_utils._values import Json, to_json

# ansible-playbook loads an action before it forks a worker, so once a run. These have most of what any module needs.
for _name in ("..modules.node_drain", "..modules.node_pool", "kubernetes.utils"):
    with suppress(Exception):  # The work reports a library that fails.
        import_module(_name, __package__)
gc.freeze()  # Or every fork would copy all that is loaded, as its collector walks it.


def run_forked(module: str, arguments: Json, check_mode: bool, environment: Mapping[str, str]) -> str:
    """The result as JSON. A process of its own, since the work leaves threads, a directory and secrets behind."""
    reading, writing = os.pipe()
    given = (module, to_json(arguments), check_mode, environment, writing)
    process = multiprocessing.get_context("fork").Process(target=_child, args=given)
    process.start()
    os.close(writing)
    with open(reading, encoding="utf-8") as pipe:
        answer = pipe.read()
    process.join()
    ended = f"The module's process ended with status {process.exitcode}, perhaps for lack of memory. A rerun is safe."
    return answer or to_json({"failed": True, "msg": ended})


def _child(module: str, arguments: str, check_mode: bool, environment: Mapping[str, str], writing: int) -> None:
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    os.dup2(writing, 1)  # Where the lock's keeper lets go of it.
    os.close(writing)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    logging.basicConfig(handlers=[logging.NullHandler()], force=True)  # An SDK's lines must not reach Ansible's log.
    os.environ.update(environment)
    time.tzset()
    secrets: set[str] = set()
    result = _result(module, json.loads(arguments), check_mode, secrets)
    with open(1, "w", encoding="utf-8", closefd=False) as pipe:
        pipe.write(json.dumps(masked(result, secrets), default=list))


def _result(module: str, arguments: Json, check_mode: bool, secrets: set[str]) -> Json:
    checked = ArgumentSpecValidator(argument_spec(SPECS[module])).validate(arguments)
    params = {**arguments, **checked.validated_parameters}
    hidden(params, secrets)
    if checked.error_messages:
        is_unknown = isinstance(checked.errors[0], UnsupportedError)
        opening = f"Unsupported parameters for (bluegreen.nodepool.{module}) module: " if is_unknown else ""
        return {"failed": True, "msg": opening + checked.errors.msg}
    work = getattr(import_module(f"..modules.{module}", __package__), module)  # It has its module's name.
    # Beside the run's own directory, which the lock's keeper outlives.
    with tempfile.TemporaryDirectory(
        dir=os.path.dirname(constants.DEFAULT_LOCAL_TMP), ignore_cleanup_errors=True
    ) as directory:
        return perform(module, work, params, check_mode, secrets, directory)
