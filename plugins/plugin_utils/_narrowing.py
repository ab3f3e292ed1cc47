"""Variables that seem to narrow a job, though it does not read them."""

from __future__ import annotations

from collections.abc import Callable, Collection
from typing import Any

from ansible.utils.display import Display

from ..module_utils._errors import InputError
from ..module_utils._values import Json, is_blank
from ._variables import PREFIX, UNSET, templated, typed_variables

_WHAT = ("pool", "pools", "blue", "green", "nodes", "node", "selector", "request", "replace")
_WAVES = ("wave", "wave_size", "wave_pause", "canary_clusters", "max_failures", "window")
_STOPS = ("stop_after", "approve_before", "approved_by")
_PACE = (*_WAVES, *_STOPS, "nodes_at_once")
_NARROWING = (*_WHAT, *_PACE, "only_wave")

# For each job: what it does, and those of the variables that it obeys or that cannot mislead.
_JOBS = {
    "migrate_pool": (
        "replaces the whole pool nodepool_blue, on every host at once",
        ("blue", "green", "window", *_STOPS),
    ),
    "hold_pool": ("makes safe all that was stopped", ("blue", "green", *_PACE)),
    "rollback_pool": ("undoes the whole migration", ("blue", "green", *_PACE)),
    "converge_pools": ("brings about every entry of nodepool_pools", ("pools", "only_wave", *_STOPS, *_WAVES)),
    "scale_pool": ("resizes nodepool_pool, and chooses the nodes itself", ("pool", "only_wave", "stop_after", *_WAVES)),
    "maintain_nodes": (
        "visits every worker, or those of nodepool_pool, nodepool_nodes or nodepool_selector",
        ("pool", "nodes", "selector", "nodes_at_once", "only_wave", "stop_after", *_WAVES),
    ),
    "replace_control_plane_node": ("replaces every machine of nodepool_replace", ("replace",)),
    "manage_pool": ("brings about all of nodepool_request", ("request", *_WAVES)),
    "fleet_status": ("shows all of each cluster", _PACE),
}
# These get the variables of the run that failed, whichever it was.
_NEVER_REFUSED = ("hold_pool", "rollback_pool")


def warn_of_narrowing(action: Any, job: str, variables: Json, quietly: bool = False) -> None:
    def value_of(name: str) -> Any:
        try:
            value = templated(action._templar, name, variables)
        except InputError:  # It is another job's, and may need that job's variables.
            return variables[name]
        return None if value is UNSET else value

    if (warning := check_narrowing(job, value_of, typed_variables(action._loader))) and not quietly:
        Display().warning(warning)


def check_narrowing(job: str, value_of: Callable[[str], Any], typed: Collection[str]) -> str:
    """Refuses those that were typed. Gives a warning for the others, or nothing."""
    does, obeyed = _JOBS[job]
    ignored = [
        PREFIX + name
        for name in _NARROWING
        if name not in obeyed
        and not is_blank(value := value_of(PREFIX + name))
        and not (name == "stop_after" and str(value).strip().lower() == "retire")
    ]
    if job not in _NEVER_REFUSED and (refused := [name for name in ignored if name in typed]):
        raise InputError(
            f"{job} is not narrowed by {', '.join(refused)}: it {does}. Take that off the command line; "
            "--limit chooses clusters, and --check changes nothing."
        )
    return f"{job} is not narrowed by {', '.join(ignored)}: it {does}. See that this is meant." if ignored else ""
