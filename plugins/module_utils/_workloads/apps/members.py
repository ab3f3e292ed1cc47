"""A workload's Ready pods, as the steps of a profile see them."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from ..._kube.objects import Pod
from ..._programs import Ended
from ..._values import Json

T = TypeVar("T")

_POLL = 0.5
_POLLS = 40


class NotYetError(Exception):
    """Why no pod may go now. The drain asks again."""


class NoStandInError(NotYetError):
    """The app would stop while this pod moves, which only a consent allows."""


@dataclass(frozen=True)
class Members:
    ready: Sequence[Pod]
    """The best successor first: those that have moved, and of those the newest."""
    container: Callable[[Pod], Json]
    execute: Callable[[Pod, Sequence[str]], Ended]
    sleep: Callable[[float], None]

    def run(self, pod: Pod, name: str, argv: Sequence[str]) -> str:
        ended = self.execute(pod, argv)
        if ended.failure:
            raise NotYetError(f"{name} in {pod.name} {ended.failure}")
        return ended.stdout.replace("\r", "")

    def json(self, pod: Pod, name: str, argv: Sequence[str]) -> Any:
        return json.loads(self.run(pod, name, argv))

    def best(self, candidates: Iterable[T], is_pod: Callable[[T, Pod], bool], otherwise: str) -> T:
        """Those of other workloads come last."""
        listed = list(candidates)
        if not listed:
            raise NoStandInError(otherwise)
        return next((item for pod in self.ready for item in listed if is_pod(item, pod)), listed[0])

    def until(self, condition: Callable[[], bool], otherwise: str) -> None:
        for _unused in range(_POLLS):
            if condition():
                return
            self.sleep(_POLL)
        raise NotYetError(otherwise)


def ip_of(pod: Pod) -> str:
    return str(pod.status.get("podIP", ""))


def has_address(pod: Pod, host: str) -> bool:
    """By its IP, or by a DNS name that starts with its own."""
    return host.strip("[]") == ip_of(pod) or host.partition(".")[0] == pod.name


def words_of(container: Json) -> str:
    """What a container's manifest says about the program in it."""
    settings = (f"{item['name']}={item.get('value', '')}" for item in container.get("env") or ())
    ports = (f":{item['containerPort']}" for item in container.get("ports") or ())
    command = (*(container.get("command") or ()), *(container.get("args") or ()))
    return " ".join([*command, *settings, *ports])


def program_of(container: Json) -> str:
    """Its image's name, without the registry and the tag, and the name of its command."""
    image = container.get("image", "").partition("@")[0].rpartition("/")[2].partition(":")[0]
    return f"{image} {(container.get('command') or [''])[0].rpartition('/')[2]}".strip()
