"""The one place where a module's work meets Ansible: options in, a result or one clear message out."""

from __future__ import annotations

import os
import traceback
from collections.abc import Callable
from typing import NoReturn

from ansible.module_utils.basic import AnsibleModule, missing_required_lib

from ._errors import MissingLibraryError, NodePoolError
from ._kube.connection import secrets_in
from ._operations.steps import NeedsHelpError
from ._run import Run
from ._session import Session
from ._values import Json, one_line


def run_module(module: AnsibleModule, work: Callable[[Session], Json], read_only: bool = False) -> NoReturn:
    module.no_log_values.update(secrets_in(module.params))
    run = Run.from_environment(os.environ, module.check_mode or read_only, module.no_log_values)
    failure = None
    try:
        if run.directory:
            os.chdir(run.directory)
        result = work(Session(module.params, run, module.tmpdir))
    except NeedsHelpError as pause:
        result = pause.result
    except MissingLibraryError as error:
        result, failure = {}, missing_required_lib(error.package)
    except NodePoolError as error:
        result, failure = error.details, str(error)
    except KeyboardInterrupt:
        result, failure = {}, "Interrupted. Run the same command to continue."
    except Exception as error:  # A bug of ours still ends in one line that says what to do.
        place = traceback.extract_tb(error.__traceback__)[-1]
        where = f"{os.path.basename(place.filename)}:{place.lineno}"
        result = {}
        failure = f"Unexpected {type(error).__name__} at {where}: {one_line(error)}. Please report it; a rerun is safe."
    for warning in run.warnings:
        module.warn(run.masked(warning))  # From 2.19, ansible-core does not mask warnings.
    result = {"changed": run.changed, **result}
    if failure:
        module.fail_json(**{**result, "msg": failure})
    module.exit_json(**result)
    raise SystemExit
