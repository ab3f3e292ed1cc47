"""Redis and Valkey, as a cluster or under Sentinel. The password and the TLS files never leave the pod."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ..._kube.objects import Pod
from ..._values import Json, one_line
from .members import Members, NoStandInError, NotYetError, has_address, ip_of, program_of, words_of

# A Service named redis fills REDIS_PORT with a URL, so a port must be a number to count.
_CLI = r"""
setting() { for key; do eval "value=\${VALKEY_$key:-\${REDIS_$key:-}}"; [ "$value" ] && echo "$value" && return; done; }
secret() { file=$(setting "$1_FILE"); if [ -r "$file" ]; then cat "$file"; else setting "$1"; fi; }
program=$(command -v valkey-cli || command -v redis-cli) || { echo "there is no redis-cli or valkey-cli"; exit 1; }
password=${VALKEYCLI_AUTH:-${REDISCLI_AUTH:-$(secret PASSWORD)}}
password=${password:-${AUTH:-}} port=6379 keys="PORT PORT_NUMBER" tls=
unset VALKEYCLI_AUTH REDISCLI_AUTH
case $(setting TLS_ENABLED) in yes | true | 1) tls=1 keys="$keys TLS_PORT TLS_PORT_NUMBER" ;; esac
for key in $keys; do value=$(setting "$key"); case $value in "" | 0 | *[!0-9]*) ;; *) port=$value ;; esac; done
ca=$(setting TLS_CA_FILE) cert=$(setting TLS_CERT_FILE) key=$(setting TLS_KEY_FILE)
call() {
    [ "$1" ] && export REDISCLI_AUTH="$1"
    host=$2 number=${3:-$port}; shift 3
    [ "$tls" ] && set -- --tls ${ca:+--cacert "$ca"} ${cert:+--cert "$cert" --key "$key"} "$@"
    exec "$program" -h "$host" -p "$number" "$@" 2>&1
}
server() { (call "$password" "$@"); }
sentinel() {
    own=$(secret SENTINEL_PASSWORD)
    case $(call "" "$1" "$2" ping) in *NOAUTH*) own=${own:-${SENTINELAUTH:-$password}} ;; *) own= ;; esac
    (call "$own" "$@")
}
"""
_END = "--- end of reply"
_ASK = f'set -f; while [ $# -gt 0 ]; do "$1" "$2" "$3" $4; echo "{_END}"; shift 4; done'
# Each Sentinel says hello on the master every two seconds, with its own address and the master's name.
_LISTEN = 'call "$password" "$1" "$2" subscribe __sentinel__:hello & sleep 3; kill $!; true'
# Sentinel promotes a replica without telling the master, whose later writes are then lost. So the master takes none
# until it is a replica. It is one script, so that it ends well even if the playbook does not.
_SENTINEL_FAILOVER = r"""
me() { server "$ip" "" "$@" | tr -d '\r'; }
ask() { sentinel "$watcher" "$watcher_port" sentinel "$1" "$name"; }
pause() { said=$(me client pause 30000 write); [ "$said" = OK ]; }
give_up() { me client unpause >/dev/null; echo "$1"; exit 1; }
lagging() {
    me info replication | sed -n 's/^slave.*state=online,offset=\([0-9]*\).*/\1/p' |
        while read -r offset; do [ "$offset" -ge "$last" ] || echo "$offset"; done
}
trap '' HUP PIPE
ip=$1 watcher=$2 watcher_port=$3 name=$4 tries=0
old=$(ask get-master-addr-by-name)
pause || { echo "cannot pause writes, which needs Redis 6.2: $said"; exit 1; }
last=$(me info replication | sed -n 's/^master_repl_offset://p')
while [ "$(lagging)" ]; do
    [ $((tries += 1)) -le 25 ] || give_up "its replicas do not catch up"
    sleep 0.1
done
said=$(ask failover)
case $said in OK | INPROG*) ;; *) give_up "Sentinel refuses: $said" ;; esac
while state=$(ask master); new=$(ask get-master-addr-by-name); [ "$new" = "$old" ]; do
    case $state in *failover_in_progress*) pause; sleep 0.1 ;; *) give_up "Sentinel has promoted no replica" ;; esac
done
said=$(me replicaof $new)
case $said in OK*) ;; *) echo "cannot follow the new master ($new): $said"; exit 1 ;; esac
me client kill type normal >/dev/null
me client unpause >/dev/null
"""
_UNWELL = {"fail", "fail?", "handshake", "noaddr", "disconnected"}
_SERVER = re.compile(r"\b(redis|valkey)(-cluster|-server|-sentinel|-stack-server)?( |$)")
_CLUSTER = re.compile(r"cluster-enabled[ =]+.?yes|(REDIS|VALKEY)_NODES=|:16379\b|(redis|valkey)-cluster( |$)")
_SENTINEL = re.compile(r"--sentinel|(redis|valkey|start)-sentinel|:26379\b")


class _Address(NamedTuple):
    host: str
    port: str = ""
    """Empty for that of the pod's own server."""


def _is_redis(container: Json) -> bool:
    return bool(_SERVER.search(program_of(container)) or re.search("(redis|valkey)-server", words_of(container)))


def _is_sentinel(container: Json) -> bool:
    return _is_redis(container) and bool(_SENTINEL.search(f"{program_of(container)} {words_of(container)}"))


def is_server(container: Json) -> bool:
    return _is_redis(container) and not _is_sentinel(container)


def in_cluster(pod: Pod, _neighbours: Iterable[Pod]) -> bool:
    return any(is_server(item) and _CLUSTER.search(f"{program_of(item)} {words_of(item)}") for item in pod.containers)


def under_sentinel(pod: Pod, neighbours: Iterable[Pod]) -> bool:
    watchers = (item for other in neighbours for item in other.containers if _is_sentinel(item))
    return any(map(is_server, pod.containers)) and any(watchers)


def _script(members: Members, pod: Pod, script: str, *words: str) -> str:
    return members.run(pod, "redis-cli", ["sh", "-c", _CLI + script, "sh", *words])


def _ask(members: Members, addresses: Sequence[_Address], command: str, whom: str = "server") -> list[str]:
    words = (word for address in addresses for word in (whom, *address, command))
    return [reply.strip() for reply in _script(members, members.ready[0], _ASK, *words).split(_END)[:-1]]


def _own(pods: Iterable[Pod]) -> list[_Address]:
    return [_Address(ip_of(pod)) for pod in pods]


def _replication(members: Members, addresses: Sequence[_Address]) -> list[dict[str, str]]:
    reports = []
    for address, reply in zip(addresses, _ask(members, addresses, "info replication"), strict=True):
        reports.append(dict(re.findall(r"(?m)^(\w+):(.*)$", reply)))
        if "role" not in reports[-1]:
            name = next((pod.name for pod in members.ready if has_address(pod, address.host)), address.host)
            raise NotYetError(f"{name} answers: {one_line(reply, 200)}")
    return reports


def _replicas(report: dict[str, str]) -> list[_Address]:
    """Those in sync."""
    found = (re.match(r"ip=([^,]+),port=(\d+),state=online", value) for value in report.values())
    return [_Address(*match.groups()) for match in found if match]


def _synced(members: Members) -> list[dict[str, str]]:
    reports = _replication(members, _own(members.ready))
    for pod, report in zip(members.ready, reports, strict=True):
        if report["role"] != "master" and report.get("master_link_status") != "up":
            raise NotYetError(f"{pod.name} has not yet synced with its master")
    return reports


def _nodes(members: Members) -> list[list[list[str]]]:
    """Each pod's view of the cluster: for each node its id, address, flags and so on, and from the ninth its slots."""
    replies = _ask(members, _own(members.ready), "cluster nodes")
    for pod, reply in zip(members.ready, replies, strict=True):
        if "myself" not in reply:
            raise NotYetError(f"{pod.name} answers: {one_line(reply, 200)}")
    return [[line.split() for line in reply.splitlines() if len(line.split()) >= 8] for reply in replies]


def cluster_leaders(members: Members) -> list[Pod]:
    _synced(members)
    views = _nodes(members)
    own = [next(node for node in view if "myself" in node[2]) for view in views]
    masters = [{node[0] for node in view if node[8:]} for view in views]
    states = _ask(members, _own(members.ready), "cluster info")
    for pod, view, known, state in zip(members.ready, views, masters, states, strict=True):
        # A node that has no slot and is no pod's is the ghost of one that lost its files, and stays for ever.
        well = {node[0] for node in view if not _UNWELL & {*node[2].split(","), node[7]}}
        if "cluster_state:ok" not in state:
            raise NotYetError(f"{pod.name} says that the cluster is down")
        if not well >= known | {node[0] for node in own}:
            raise NotYetError(f"{pod.name} cannot reach every member")
        if known != masters[0]:
            raise NotYetError(f"{pod.name} and {members.ready[0].name} disagree on who the masters are")
    return [pod for pod, node in zip(members.ready, own, strict=True) if node[8:]]


def cluster_hand_over(members: Members, pod: Pod) -> None:
    """A plain CLUSTER FAILOVER pauses writes until the replica has them all. FORCE and TAKEOVER do not."""
    replicas = _replicas(_replication(members, _own([pod]))[0])
    heir = members.best(replicas, lambda item, peer: has_address(peer, item.host), f"{pod.name} has no replica in sync")
    if (reply := _ask(members, [heir], "cluster failover")[0]) != "OK":
        raise NotYetError(f"the replica of {pod.name} refuses to take over: {one_line(reply, 200)}")
    members.until(lambda: _replication(members, _own([pod]))[0]["role"] != "master", f"{pod.name} is still a master")


def _sentinels(members: Members, master: _Address) -> tuple[list[_Address], str]:
    """Those that watch it, in this workload's pods or anywhere else, and the name that they know it by."""
    heard = _script(members, members.ready[0], _LISTEN, *master)
    hellos = [line.split(",") for line in heard.splitlines() if line.count(",") == 7]
    if not hellos:
        raise NotYetError(f"no Sentinel watches its master: {one_line(heard, 200)}")
    return sorted({_Address(*hello[:2]) for hello in hellos}), hellos[0][4]


def _records(reply: str) -> list[dict[str, str]]:
    """Sentinel's replies are lines of alternating keys and values, and each record starts with its name."""
    lines, records = reply.splitlines(), list[dict[str, str]]()
    for key, value in zip(lines[::2], lines[1::2], strict=False):
        records += [{}] * (key == "name" or not records)
        records[-1][key] = value
    return records or [{}]


def sentinel_leaders(members: Members) -> list[Pod]:
    reports = _synced(members)
    leaders = [pod for pod, report in zip(members.ready, reports, strict=True) if report["role"] == "master"]
    if len({report["master_replid"] for report in reports}) > 1 or len(leaders) > 1:
        raise NotYetError("its pods do not all follow one master")
    master = _own(leaders)[0] if leaders else _Address(reports[0]["master_host"], reports[0]["master_port"])
    sentinels, name = _sentinels(members, master)
    ids = [
        re.findall(r"run_id:(\w+)", reply)[0] for reply in _ask(members, [master, *_own(members.ready)], "info server")
    ]
    views = zip(
        sentinels,
        *(_ask(members, sentinels, f"sentinel {what} {name}", "sentinel") for what in ("master", "replicas")),
        strict=True,
    )
    for sentinel, of_master, of_replicas in views:
        seen, who = _records(of_master)[0], f"the Sentinel at {sentinel.host}"
        if "flags" not in seen:
            raise NotYetError(f"{who} answers: {one_line(of_master, 200)}")
        if seen["flags"] != "master":
            raise NotYetError(f"{who} has the master as {seen['flags']}")
        if len(sentinels) < int(seen["quorum"]):
            raise NotYetError(f"only {len(sentinels)} of the {seen['quorum']} Sentinels of a quorum answer")
        well = {item["runid"] for item in _records(of_replicas) if item.get("flags") == "slave"}
        if seen["runid"] != ids[0] or not well >= set(ids) - {ids[0]}:
            raise NotYetError(f"{who} does not yet know each pod's role")
    return leaders


def sentinel_hand_over(members: Members, pod: Pod) -> None:
    """Sentinel picks the replica. Those that were to move have moved by now."""
    if not _replicas(_replication(members, _own([pod]))[0]):
        raise NoStandInError(f"{pod.name} has no replica in sync")
    sentinels, name = _sentinels(members, _Address(ip_of(pod)))
    # One in the pod that is about to go could not see the failover through.
    sentinel = min(sentinels, key=lambda item: has_address(pod, item.host))
    _script(members, pod, _SENTINEL_FAILOVER, ip_of(pod), *sentinel, name)
