"""etcd, through the `etcdctl` in its own container. The official image has no shell."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any
from urllib.parse import urlsplit

from ..._kube.objects import Pod
from ..._values import Json, at
from .members import Members, NoStandInError, NotYetError, has_address, program_of

_TLS_FLAGS = {"cacert": "trusted-ca-file", "cert": "cert-file", "key": "key-file"}
_AS_ROOT = 'export ETCDCTL_USER="root:${ETCD_ROOT_PASSWORD:-$(cat "$ETCD_ROOT_PASSWORD_FILE")}"; exec "$@"'


def is_server(container: Json) -> bool:
    return "etcd" in program_of(container).split()


def runs_in(pod: Pod, _neighbours: Iterable[Pod]) -> bool:
    return any(map(is_server, pod.containers))


def _expanded(text: str, environment: dict[str, str]) -> str:
    return re.sub(r"\$[({](\w+)[)}]", lambda match: environment.get(match[1]) or match[0], text)


def _environment(pod: Pod, container: Json) -> dict[str, str]:
    """A value from a Secret or a ConfigMap is empty."""
    found = {"HOSTNAME": pod.name}
    for item in container.get("env") or ():
        field = at(item, "valueFrom.fieldRef.fieldPath")
        found[item["name"]] = str(at(pod.raw, field) or "") if field else _expanded(item.get("value", ""), found)
    return found


def _etcdctl(pod: Pod, container: Json) -> list[str]:
    """With the address and the certificates that the server itself was given."""
    environment = _environment(pod, container)
    line = " ".join([*(container.get("command") or ()), *(container.get("args") or ())])

    def setting(flag: str) -> str:
        given = re.search(rf"""--{flag}[= ]["']?([^\s"']+)""", line)
        value = given[1] if given else environment.get(f"ETCD_{flag.upper().replace('-', '_')}", "")
        return _expanded(value, environment).partition(",")[0]

    url = setting("advertise-client-urls")
    if not url or "$" in url:
        url = f"{'https' if setting('cert-file') else 'http'}://127.0.0.1:2379"
    flags = {"endpoints": url} | {own: setting(flag) for own, flag in _TLS_FLAGS.items()}
    # etcdctl refuses a flag whose variable is set.
    words = [
        f"--{flag}={value}" for flag, value in flags.items() if value and f"ETCDCTL_{flag.upper()}" not in environment
    ]
    has_password = {"ETCD_ROOT_PASSWORD", "ETCD_ROOT_PASSWORD_FILE"} & environment.keys()
    return [
        *(["sh", "-c", _AS_ROOT, "sh"] if has_password and "ETCDCTL_USER" not in environment else []),
        "etcdctl",
        *words,
    ]


def _ask(members: Members, pod: Pod, *words: str) -> Any:
    return members.json(pod, "etcdctl", [*_etcdctl(pod, members.container(pod)), "--write-out=json", *words])


def _is_pod(member: Json, pod: Pod) -> bool:
    hosts = (urlsplit(url).hostname or "" for url in member.get("peerURLs") or ())
    return member.get("name") == pod.name or any(has_address(pod, host) for host in hosts)


def _voters(members: Members, pod: Pod) -> list[Json]:
    return [item for item in _ask(members, pod, "member", "list")["members"] if not item.get("isLearner")]


def leaders(members: Members) -> list[Pod]:
    """A member passes the health check only by a read through the quorum, for which it must have caught up."""
    asked = members.ready[0]
    voters = _voters(members, asked)
    own = {pod: next((item["ID"] for item in voters if _is_pod(item, pod)), None) for pod in members.ready}
    if strangers := [pod.name for pod, number in own.items() if number is None]:
        raise NotYetError(f"{strangers[0]} is not yet a voting member")
    members.run(asked, "etcdctl", [*_etcdctl(asked, members.container(asked)), "endpoint", "health", "--cluster"])
    named = {item["Status"].get("leader") for item in _ask(members, asked, "endpoint", "status", "--cluster")}
    if len(named) != 1 or not all(named):
        raise NotYetError("its members do not agree on a leader")
    if len(voters) < 3:
        raise NoStandInError("with fewer than three members it has no quorum while one moves")
    return [pod for pod, number in own.items() if number in named]


def hand_over(members: Members, pod: Pod) -> None:
    others = (item for item in _voters(members, pod) if not _is_pod(item, pod))
    heir = members.best(others, _is_pod, f"{pod.name} is the only member")
    members.run(pod, "etcdctl", [*_etcdctl(pod, members.container(pod)), "move-leader", f"{heir['ID']:x}"])
