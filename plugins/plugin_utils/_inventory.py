"""Tells the bare-metal providers what only the controller knows. Private, as the underscore says."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from ansible.errors import AnsibleError

from ..module_utils._declare import Spec
from ..module_utils._providers.metal.inventory import resolved
from ..module_utils._values import Json
from ._machines import with_hosts
from ._slices import is_slice, refuse_logins
from ._task_files import find

_FINISHED = "__nodepool_finished"


def with_inventory(spec: Spec, arguments: Json, variables: Json, template: Callable[[str], Any], writes: bool) -> Json:
    name = str(arguments.get("provider", "")).strip().lower() if "provider" in spec else "gdc"
    settings = arguments.get(name) or {}
    if "inventory" not in spec.get(name, {}).get("options", ()) or not isinstance(settings, Mapping):
        return arguments
    if writes:
        refuse_logins(variables)
    groups = {group: list(hosts) for group, hosts in variables["groups"].items()}
    inventory = {
        "groups": groups,
        "is_slice": is_slice(variables),
        "hosts": {host: _address(variables["hostvars"][host]) or host for host in groups["all"]},
        "finished": [host["receipt"] for host in template(_FINISHED)] if _FINISHED in variables else [],
    }
    files = {key: find(path, variables) or path for key, path in settings.items() if key.endswith("_tasks") and path}
    return {**arguments, name: {**settings, **files, "inventory": inventory}}


def with_delegates(tasks: Json, variables: Json) -> Json:
    """Each machine with its inventory host. One that has none is reached by address, with the variables of `all`."""
    clues = [{"name": item.get("name", item["address"]), "addresses": [item["address"]]} for item in tasks["hosts"]]
    hosts = [
        {**machine, "host": _delegate(machine, found["host"], variables)}
        for machine, found in zip(tasks["hosts"], with_hosts(clues, variables), strict=True)
    ]
    return {**tasks, "hosts": hosts}


def _delegate(machine: Json, likeliest: str, variables: Json) -> str:
    """A likeness of names will do only where the host must then prove itself. Hand-over tasks may wipe its disks."""
    known = variables["groups"]["all"]
    if machine.get("host") in known:
        return str(machine["host"])
    if likeliest in known and (
        "machine_id" in machine
        or resolved(_address(variables["hostvars"][likeliest]) or likeliest) == machine["address"]
    ):
        return likeliest
    return str(machine["address"])


def _address(host_variables: Mapping[str, Any]) -> str:
    """`ip` is Kubespray's name for the address that Kubernetes uses, where SSH uses another."""
    try:
        return str(host_variables.get("ip") or host_variables.get("ansible_host") or "")
    except AnsibleError:  # A host that has nothing to do with this cluster must not stop its run.
        return ""
