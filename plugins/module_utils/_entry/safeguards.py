"""The options that a migration shares with the other jobs."""

from __future__ import annotations

from .._errors import InputError
from .._health.gates import parse_gates
from .._health.monitor import HealthRules
from .._operations.fleet_job import Window
from .._options.reader import Options
from .._session import Session


def health_rules(session: Session, options: Options) -> HealthRules:
    gates = parse_gates(options["gates"], session.run.secrets)
    if len({gate.name for gate in gates}) < len(gates):
        raise InputError(f"Two entries of {options.label('gates')} have the same name. Rename one.")
    return HealthRules(options.duration("health_grace"), session.settings.health_ignore, gates)


def window_of(options: Options, name: str = "window") -> Window:
    window = Window(options[name], options.label(name))
    window.deferral()  # Refuses a bad one before the cluster is asked anything.
    return window
