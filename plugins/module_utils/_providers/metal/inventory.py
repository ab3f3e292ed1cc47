"""Machines as users name them: by inventory group, by inventory host, or by address."""

from __future__ import annotations

import ipaddress
import socket
from collections.abc import Iterable

from ..._errors import InputError
from ..._kube.objects import Node
from ..._values import Json, suggestion

Machine = Json
"""An entry of a pool's `nodes`. It has an `address`, and in a design perhaps more: see `DESIGN_KEYS`."""

DESIGN_KEYS = ("host", "name", "labels", "handed_over")
"""Its inventory host; and for one that comes from the old pool, its Node's name and own labels, and that it does."""


def words(value: object) -> list[str]:
    """A list, or comma-separated text."""
    items = value if isinstance(value, (list, tuple)) else str(value or "").split(",")
    return [word for item in items if (word := str(item).strip())]


def as_address(text: object) -> str | None:
    try:
        return str(ipaddress.ip_address(str(text).strip()))
    except ValueError:
        return None


def resolved(target: str) -> str | None:
    try:
        return as_address(target) or socket.gethostbyname(target)
    except (OSError, UnicodeError):
        return None


def addresses(machines: Iterable[Machine]) -> list[str]:
    return [machine["address"] for machine in machines]


def node_at(machine: Machine, nodes: Iterable[Node]) -> Node | None:
    """Never by name, which is whatever the machine calls itself."""
    known = {machine["address"], machine.get("k8sIP")}
    return next((node for node in nodes if known & node_addresses(node)), None)


def node_addresses(node: Node) -> set[str]:
    scheme, _sep, address = node.provider_id.partition("://")
    return {*node.addresses, *([address] if scheme == "baremetal" else [])}


def as_host(machine: Machine, receipt: str) -> Json:
    """An entry of `RunTasks.hosts`. The action plugin finds the inventory host of one that has none."""
    return {key: machine[key] for key in ("address", "host", "name") if key in machine} | {"receipt": receipt}


class Inventory:
    """What the action plugin tells a module of the playbook run."""

    def __init__(self, given: Json | None) -> None:
        given = given or {}
        self._hosts: dict[str, str] = given.get("hosts") or {}
        self._groups: dict[str, list[str]] = given.get("groups") or {}
        self._is_slice = bool(given.get("is_slice"))
        self._finished = set(given.get("finished") or ())

    def has_finished(self, receipt: str) -> bool:
        """Whether this run's host tasks have left that receipt. A later run has none, and repeats the tasks."""
        return receipt in self._finished

    def group(self, name: str) -> list[Machine]:
        if self._is_slice:
            raise InputError(f"A slice of an AWX job has only part of the group {name}. Run it with one slice.")
        if name not in self._groups:
            raise InputError(f"The inventory has no group {name!r}.{suggestion(name, self._groups)} Check its name.")
        if not self._groups[name]:
            raise InputError(f"The inventory group {name} has no hosts. Add the machines to it.")
        return [self._host(host) for host in self._groups[name]]

    def machines(self, names: object, empty_groups: bool = True) -> list[Machine]:
        """Each name is a host, a group or an address."""
        found = []
        for name in words(names):
            if name in self._hosts:
                found.append(self._host(name))
            elif name in self._groups:
                found += self.group(name) if self._groups[name] or self._is_slice or not empty_groups else []
            elif address := as_address(name):
                found.append({"address": address})
            else:
                raise InputError(
                    f"{name!r} is neither an IP address nor a host or group of the inventory."
                    f"{suggestion(name, [*self._hosts, *self._groups])} Correct it."
                )
        return found

    def _host(self, name: str) -> Machine:
        target = self._hosts.get(name, name)
        if address := resolved(target):
            return {"address": address, "host": name}
        raise InputError(f"Cannot find the address of the inventory host {name} ({target}). Give it an `ip` variable.")
