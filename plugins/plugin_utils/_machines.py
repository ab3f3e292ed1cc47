"""The inventory host behind a Node. Private, as the underscore says."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from ansible.errors import AnsibleError

from ..module_utils._values import Json


def with_hosts(machines: Sequence[Json], variables: Json) -> list[Json]:
    """The host with the most in common with each Node; failing that, its address."""
    hosts = _hosts_by_clue(variables) if machines else {}
    found = []
    for machine in machines:
        name, addresses = machine["name"], machine["addresses"]
        declared = hosts.get((variables["inventory_hostname"], name), [])
        matches = [host for clue in (*addresses, name, name.partition(".")[0]) for host in hosts.get(clue, ())]
        fallback = next(iter(addresses), name)
        found.append({**machine, "host": max(declared or matches, key=matches.count, default=fallback)})
    return found


def _hosts_by_clue(variables: Json) -> dict[object, list[str]]:
    hosts = defaultdict(list)
    for host in variables["groups"]["all"]:
        if host in variables["ansible_play_hosts_all"]:
            continue
        own = variables["hostvars"][host]
        try:
            cluster, node, *addresses = (str(own.get(key)) for key in ("k8s_cluster", "k8s_node", "ansible_host", "ip"))
        except AnsibleError:
            continue  # Some other host's broken variable is no reason to stop.
        if own.get("k8s_node"):
            clues: set[object] = {(cluster, node)}
        else:
            clues = {host, host.partition(".")[0], *addresses}
        for clue in clues:
            hosts[clue].append(host)
    return hosts
