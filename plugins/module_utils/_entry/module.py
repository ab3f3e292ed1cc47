"""The one place where a module's work meets Ansible: options in, a result or one clear message out."""

from __future__ import annotations

import base64
import gc
import os
import traceback
from collections.abc import Callable
from dataclasses import asdict
from typing import Any, NoReturn

from ansible.module_utils.basic import AnsibleModule, missing_required_lib

from .._declare import argument_spec
from .._errors import InputError, MissingLibraryError, ReportedError
from .._operations.steps import NeedsHelpError
from .._options.modules import SPECS
from .._options.reader import Options
from .._options.settings import Settings
from .._run import ENVIRONMENT_KEY, RESULT_KEY, Run
from .._secrets import hidden, masked, sealed
from .._session import Session
from .._values import Json, one_line, to_json

Work = Callable[[Session, Options], Json]


class Module(AnsibleModule):
    """Ansible logs and returns a module's options, and can hide only those that are secret as a whole."""

    params: Json

    def hide_secrets(self) -> Json:
        return hidden(self.params, self.no_log_values)

    def log(self, msg: str, log_args: Json | None = None) -> None:
        # Only the line that lists the options has `log_args`.
        super().log(f"Invoked with {to_json(self.hide_secrets())}" if log_args else msg)

    def exit_json(self, **result: Any) -> None:
        self.params = self.hide_secrets()
        super().exit_json(**masked(result, self.no_log_values))

    def fail_json(self, msg: str, **result: Any) -> None:
        self.params = self.hide_secrets()
        super().fail_json(**masked({**result, "msg": msg}, self.no_log_values))


def session_for(options: Options, run: Run, temp_dir: str) -> Session:
    if options["gdc"] and "provider" not in options.given:  # GDC's own modules.
        options = Options({**options.given, "provider": "gdc"})
    return Session(Settings.parse(options), run, temp_dir)


def run_module(name: str, work: Work) -> NoReturn:
    module = Module(argument_spec(SPECS[name]), supports_check_mode=True)
    module.hide_secrets()
    result = perform(name, work, module.params, module.check_mode, module.no_log_values, module.tmpdir)
    for warning in result.pop("warnings"):
        module.warn(warning)
    (module.fail_json if result.get("failed") else module.exit_json)(**result)
    raise SystemExit


def perform(name: str, work: Work, params: Json, check_mode: bool, secrets: set[str], temp_dir: str) -> Json:
    """`params` have passed the argument spec. The caller masks the result with `secrets`, which grow meanwhile."""
    gc.set_threshold(50_000)  # A large cluster is millions of objects and few cycles, which would be walked in vain.
    run = Run.from_environment(os.environ, check_mode or name.endswith("_info"), secrets)
    failure, is_invalid = None, False
    try:
        if run.directory:
            os.chdir(run.directory)
        params = sealed(params, run.originals)
        options = Options({**params, **(params.get("migration") or {})})
        result = work(session_for(options, run, temp_dir), options)
    except NeedsHelpError as pause:
        result = pause.result
    except MissingLibraryError as error:
        result, failure = {}, missing_required_lib(error.package)
    except ReportedError as error:
        result, failure, is_invalid = error.details, str(error), isinstance(error, InputError)
    except KeyboardInterrupt:
        result, failure = {}, "Interrupted. Run the same command to continue."
    except Exception as error:  # A bug of ours still ends in one line that says what to do.
        place = traceback.extract_tb(error.__traceback__)[-1]
        where = f"{os.path.basename(place.filename)}:{place.lineno}"
        result = {}
        failure = f"Unexpected {type(error).__name__} at {where}: {one_line(error)}. Please report it; a rerun is safe."
    # From 2.19, ansible-core does not mask warnings.
    result = {"changed": run.changed, **result, "warnings": list(map(run.masked, run.warnings))}
    if ENVIRONMENT_KEY in os.environ:
        # Encoded, or a password that is also a word of a context's name would be masked in it.
        told = {"pins": {key: asdict(pin) for key, pin in run.pins.items()}, "is_invalid": is_invalid}
        result[RESULT_KEY] = base64.b64encode(to_json(told).encode()).decode()
    gc.freeze()  # Or Python would walk them all again as it exits, for a quarter of a second.
    return {**result, "failed": True, "msg": failure} if failure else result
