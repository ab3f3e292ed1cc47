"""Runs a workload's commands, on the controller or in its pods, and has its leader hand over."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

from .._errors import InputError
from .._kube import kinds
from .._kube.client import KubeClient
from .._kube.exec import run_in_pod
from .._kube.objects import Node, Pod
from .._kube.snapshot import Snapshot, Workload
from .._programs import Ended, run_program
from .._typed import MALFORMED
from .._values import Json, suggestion
from .._workloads.apps.members import Members, NoStandInError, NotYetError, ip_of
from .._workloads.behaviour import app_containers
from .._workloads.classify import DRAIN_TAINT, Classified
from .._workloads.policy import Policy
from .._workloads.profiles import NONE, Command, InPod
from .app_memory import AppMemory

COMMAND_TIMEOUT = 300.0
PREPARED_FOR = 30.0
"""How long a pod may go on the strength of its commands."""
_AT_ONCE = 4
_DEFAULT_CONTAINER = "kubectl.kubernetes.io/default-container"
_NO_ENV = re.compile("""["`]env["`]:? (executable file )?not found""")


def refuse_missing_programs(policy: Policy, moving: Iterable[Workload]) -> None:
    """In the plan, and not when the nodes are cordoned and the command is due."""
    for workload in moving:
        rule = policy.rule_for(workload)
        for command in rule.commands:
            if isinstance(command, InPod):
                names = {item["name"] for pod in workload.pods for item in pod.containers}
                if command.container and command.container not in names:
                    raise InputError(
                        f"{workload.id} has no container {command.container}.{suggestion(command.container, names)} "
                        f"Set the container of its command to one of: {', '.join(sorted(names))}."
                    )
            elif not shutil.which(command[0]):
                raise InputError(
                    f"The command {command[0]} for {rule.match} is not an executable file on PATH or in {os.getcwd()}. "
                    "Correct its path, or make it executable."
                )


def filled(text: str, variables: Mapping[str, str]) -> str:
    """`$(NAME)`, as in a container's own command. Any other text stays as it is."""
    return re.sub(r"\$\((\w+)\)", lambda match: variables.get(match[1], match[0]), text)


@dataclass(frozen=True)
class Outcome:
    failure: str = ""
    leaders: frozenset[str] | None = None
    """Who leads now, if the pod did. It may not go yet, and the drain chooses again."""


class Commands:
    """For one pod's turn; with no pod, for the check after the last. Made on the drain's thread, and run on another."""

    def __init__(
        self, kube: KubeClient, item: Classified, pod: Pod | None, snapshot: Snapshot, policy: Policy, memory: AppMemory
    ) -> None:
        self._kube, self._run = kube, kube.run
        self._workload, self._rule, self._pod = item.workload, item.rule, pod
        self._profile = item.rule.app or NONE
        self._is_known_leader = bool(pod and memory.leads(pod, self._profile, item.workload))
        self._may_lapse = item.gap or policy.consents.allow("downtime", item.workload.id.key)
        ready = sorted((peer for peer in item.workload.pods if peer.ready and not peer.terminating), key=_name)
        nodes = {peer: snapshot.get(kinds.NODES, peer.node) for peer in ready if peer.node not in memory.nodes}
        moved = [peer for peer, node in nodes.items() if node and not _is_closed(node)]
        self._members = Members(
            sorted(ready, key=lambda peer: (peer not in moved, -peer.created)),
            self._container,
            self._execute,
            self._run.sleep,
        )
        self._variables = {
            "NODEPOOL_CLUSTER": self._run.cluster,
            "NODEPOOL_NAMESPACE": item.workload.id.namespace,
            "NODEPOOL_WORKLOAD": item.workload.id.name,
            "NODEPOOL_PODS": " ".join(map(_name, ready)),
            "NODEPOOL_POD_IPS": " ".join(map(ip_of, ready)),
            "NODEPOOL_MOVED_PODS": " ".join(map(_name, moved)),
            "NODEPOOL_MOVED_POD_IPS": " ".join(map(ip_of, moved)),
        }

    def run(self) -> Outcome:
        try:
            self._check("ready_check", self._rule.ready_check)
            self._check("ready_check", self._profile.ready_check)
            if outcome := self._see_to_the_lead():
                return outcome
            if self._pod:
                self._require("before_evict", self._rule.before_evict, self._pod, self._pod)
        except NotYetError as error:
            return Outcome(str(error))
        return Outcome()

    def _see_to_the_lead(self) -> Outcome | None:
        """None once the pod leads nothing, or may go all the same."""
        pod, profile = self._pod, self._profile
        try:
            leaders = self._leaders()
            if not pod or not (self._is_known_leader if leaders is None else pod.uid in leaders):
                return None
            if not self._is_known_leader:
                return Outcome(leaders=leaders)
            if not self._hand_over(pod):
                return None
        except NoStandInError as error:
            if self._may_lapse or not pod:
                return None
            raise NotYetError(f"{error} (consent: downtime:{self._workload.id.key})") from None
        except MALFORMED as error:
            raise NotYetError(
                f"it answers in a shape that the profile {profile.name} does not know ({error!r})"
            ) from None
        if leaders is None or not profile.client:  # Time for the app to show it, before it is asked again.
            return Outcome(f"{pod.name} is handing over")
        self._run.say(f"{pod.key} has handed over its lead")
        return Outcome(leaders=leaders - {pod.uid})

    def _leaders(self) -> frozenset[str] | None:
        """None if no command tells."""
        profile, ready = self._profile, self._members.ready
        if profile.client and ready:
            return frozenset(pod.uid for pod in profile.client.leaders(self._members))
        if not (profile.leader_check and self._pod):
            return None
        answers = self._each(lambda pod: self._command(profile.leader_check, pod, pod))
        for pod, answer in zip(ready, answers, strict=True):
            if answer.status not in (0, 1):
                raise NotYetError(f"its leader_check command for {pod.name} {answer.failure}")
        return frozenset(pod.uid for pod, answer in zip(ready, answers, strict=True) if answer.status == 0)

    def _hand_over(self, pod: Pod) -> bool:
        """False if the profile knows no way to."""
        if self._profile.client:
            self._profile.client.hand_over(self._members, pod)
        elif self._profile.hand_over and len(self._members.ready) > 1:
            self._require("hand_over", self._profile.hand_over, pod, pod)
        else:
            return False
        return True

    def _check(self, name: str, command: Command) -> None:
        """Inside, each pod speaks for itself: the one that has just moved matters more than the one that will."""
        if isinstance(command, InPod):
            self._each(partial(self._require, name, command, self._pod))
        else:
            self._require(name, command, self._pod, None)

    def _each(self, function: Callable[[Pod], Ended]) -> list[Ended]:
        with ThreadPoolExecutor(_AT_ONCE) as executor:
            return list(executor.map(function, self._members.ready))

    def _require(self, name: str, command: Command, about: Pod | None, inside: Pod | None) -> Ended:
        ended = self._command(command, about, inside) if command else Ended()
        if ended.failure:
            where = f" in {inside.name}" if inside and isinstance(command, InPod) else ""
            raise NotYetError(f"its {name} command{where} {ended.failure}")
        return ended

    def _command(self, command: Command, about: Pod | None, inside: Pod | None) -> Ended:
        variables = self._variables | {
            "NODEPOOL_POD": about.name if about else "",
            "NODEPOOL_POD_IP": ip_of(about) if about else "",
            "NODEPOOL_NODE": about.node if about else "",
        }
        if not isinstance(command, InPod):
            self._run.before_write()
            return run_program(self._run, command, COMMAND_TIMEOUT, environment=variables)
        assert inside
        # The API sets no variables. An image without `env` still gets them as words.
        argv, settings = [filled(word, variables) for word in command.argv], map("=".join, variables.items())
        ended = self._execute(inside, ["env", *settings, *argv], command.container)
        return self._execute(inside, argv, command.container) if _NO_ENV.search(ended.failure) else ended

    def _execute(self, pod: Pod, argv: Sequence[str], container: str = "") -> Ended:
        return run_in_pod(self._kube, pod, container or self._container(pod)["name"], argv, COMMAND_TIMEOUT)

    def _container(self, pod: Pod) -> Json:
        """The one that runs the app, though a sidecar be first."""
        client, own = self._profile.client, app_containers(pod, self._workload)
        named = [item for item in pod.containers if item["name"] == pod.annotations.get(_DEFAULT_CONTAINER)]
        ordinary = [item for item in own if "restartPolicy" not in item]
        return [*(filter(client.is_server, own) if client else ()), *named, *ordinary, *own][0]


def _is_closed(node: Node) -> bool:
    """As the rest of a pool is that goes in steps."""
    return node.cordoned or any(taint["key"] == DRAIN_TAINT["key"] for taint in node.taints)


def _name(pod: Pod) -> str:
    return pod.name
