"""PostgreSQL under Patroni: what its pods' annotation shows, and what `patronictl` can do."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Sequence

from ..._kube.objects import Pod
from ..._typed import MALFORMED
from ..._values import Json
from .members import Members, NotYetError, has_address, program_of, words_of

# Positions are reported once in a cycle, so even a replica in step seems to lag. This is one segment of the log.
_LAG_MEGABYTES = 16
_LEADING = ("master", "primary", "standby_leader")
# patronictl finds no configuration by itself where Patroni was given a file.
_CTL = r"""
for process in /proc/[0-9]*; do
    file=$(tr '\0' '\n' 2>/dev/null <"$process/cmdline" | sed -n '/^\(.*\/\)\{0,1\}patroni\(\.py\)\{0,1\}$/{n;p;}')
    case $file in "" | /*) ;; *) file=$process/cwd/$file ;; esac
    [ -r "$file" ] && export PATRONICTL_CONFIG_FILE="${PATRONICTL_CONFIG_FILE:-$file}"
done
exec patronictl "$@"
"""


def _reported(pod: Pod) -> Json:
    """What Patroni writes on its pod when Kubernetes is its store."""
    try:
        status = json.loads(pod.annotations.get("status", "{}"))
        return dict(status) if {"conn_url", "role"} <= status.keys() else {}
    except MALFORMED:
        return {}


def reports(pod: Pod) -> bool:
    return bool(_reported(pod))


def leads(pod: Pod) -> bool:
    return _reported(pod).get("role") in _LEADING or pod.labels.get("spilo-role") in _LEADING


def has_joined(pod: Pod, peers: Sequence[Pod]) -> bool:
    """Spilo has no readiness probe by default, so Ready says only that its container has started."""
    if not any(map(reports, peers)):
        return "spilo-role" in pod.labels
    own, leader = _reported(pod), next((_reported(peer) for peer in peers if leads(peer)), None)
    if (
        leader is None
        or own.get("state") not in ("running", "streaming")
        or own.get("timeline") != leader.get("timeline")
    ):
        return False
    positions = [status.get("xlog_location") for status in (leader, own)]
    if not isinstance(positions[0], int):
        return True
    return isinstance(positions[1], int) and positions[0] - positions[1] <= _LAG_MEGABYTES << 20


def is_server(container: Json) -> bool:
    is_named = re.search(r"\b(patroni|spilo|timescaledb-ha)\b", program_of(container))
    return bool(is_named or re.search(r"\bPATRONI_(NAME|SCOPE|CONFIGURATION|KUBERNETES_\w+)=", words_of(container)))


def runs_in(pod: Pod, _neighbours: Iterable[Pod]) -> bool:
    return reports(pod) or any(map(is_server, pod.containers))


def _is_pod(row: Json, pod: Pod) -> bool:
    """A store such as etcd lists a replaced pod's old self for a while, at its old address."""
    host = re.sub(r":\d+$", "", row.get("Host", ""))
    is_ip = re.fullmatch(r"(?!127\.)\d+(\.\d+){3}", host)
    return has_address(pod, host) or (row["Member"] == pod.name and not is_ip)


def _rows(members: Members, pod: Pod) -> list[Json]:
    """The members of its cluster; under Citus, of its group."""
    rows = members.json(pod, "patronictl", ["sh", "-c", _CTL, "sh", "list", "--format", "json"])
    groups = {row.get("Group") for row in rows if _is_pod(row, pod)}
    return [row for row in rows if row.get("Group") in groups]


def _is_leader(row: Json) -> bool:
    return row["Role"] in ("Leader", "Standby Leader")


def _behind(row: Json, leader: Json) -> str:
    if row["State"] not in ("running", "streaming"):
        return f"is {row['State'] or 'not running'}"
    if row is leader:
        return ""
    lag = row["Replay Lag"] if "Replay Lag" in row else row["Lag in MB"]
    if row["TL"] != leader["TL"] or not isinstance(lag, int):
        return "does not yet follow the leader"
    return f"lags by {lag} MB" if lag > _LAG_MEGABYTES else ""


def leaders(members: Members) -> list[Pod]:
    rows = _rows(members, members.ready[0])
    own = {pod: next((row for row in rows if _is_pod(row, pod)), None) for pod in members.ready}
    leader = next(filter(_is_leader, rows), None)
    for pod, row in own.items():
        if why := "is not yet a member" if row is None else "has no leader" if leader is None else _behind(row, leader):
            raise NotYetError(f"{pod.name} {why}")
    return [pod for pod, row in own.items() if row is leader]


def hand_over(members: Members, pod: Pod) -> None:
    rows = _rows(members, pod)
    if not (leader := next((row for row in rows if _is_leader(row) and _is_pod(row, pod)), None)):
        return
    able = [row for row in rows if row is not leader and not _behind(row, leader)]
    able = [row for row in able if not (row.get("Tags") or {}).get("nofailover")]
    # In synchronous mode Patroni accepts no other.
    able = [row for row in able if row["Role"] in ("Sync Standby", "Quorum Standby")] or able
    heir = members.best(able, _is_pod, f"{pod.name} has no replica that may take over")
    words = ["switchover", "--force", f"--candidate={heir['Member']}"]
    words += [f"--group={leader['Group']}"] if "Group" in leader else []
    said = members.run(pod, "patronictl", ["sh", "-c", _CTL, "sh", *words, "--", leader["Cluster"]])
    if refusal := re.search(r"Switchover failed.*", said):  # It exits with 0 all the same.
        raise NotYetError(refusal[0])
