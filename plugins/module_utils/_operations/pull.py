"""Pulls images ahead of a drain's evictions, and tells the drain which workloads must wait for theirs."""

from __future__ import annotations

import math
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field

from .._drain.loop import Selection
from .._drain.memory import Memory
from .._drain.moves import Wait, WaitState
from .._drain.puller import LIFETIME, progress, puller_pod, pullers, remove_pullers
from .._health.baseline import is_lasting
from .._kube import kinds
from .._kube.client import ApiError
from .._kube.cluster import Cluster
from .._kube.images import full_name
from .._kube.objects import Node, Pod
from .._kube.snapshot import Snapshot
from .._plan.pulls import Login, Pull, PullPlanner, Want, images_on, is_needless
from .._values import Json, format_duration, merged
from .._workloads.behaviour import CORDON_TAINT
from .._workloads.classify import classify_all
from .._workloads.policy import Policy

# A kubelet pulls one image at a time by default, and a pod that serves must not queue behind many of ours.
_ON_A_NODE = 2
_AT_ONCE = 60
_WRITERS = 4
PATIENCE = 300.0
"""With a pull that keeps failing, for a reason that may pass."""
_RETRY = 2.0
_QUOTA_LAG = 10.0
_WATCH_LAG = 30.0
# A kubelet reads its images every 30 s, and reports every 10.
_LISTING_LAG = 60.0

_Group = tuple[str, Login]
"""Pulls that one pod can do."""


@dataclass
class _Puller:
    pod: Pod
    pulls: dict[Pull, list[Want]]
    creation: Future[Pod]
    expected_by: float = 0.0
    """Until then, its absence from a snapshot may be the watch's delay."""
    failures: dict[Pull, tuple[float, str]] = field(default_factory=dict)
    """Since when, and why."""

    def refusal(self) -> ApiError | None:
        try:
            self.creation.result()
        except ApiError as error:
            return error
        return None


class ImagePulls:
    """`step` is called before each decision, and does not wait for the API server."""

    def __init__(self, cluster: Cluster, select: Selection, policy: Policy, memory: Memory) -> None:
        self._cluster, self._select, self._policy, self._memory = cluster, select, policy, memory
        self._planner, self._writers = PullPlanner(policy), ThreadPoolExecutor(_WRITERS)
        self._planned_for: object = None
        self._wants: list[Want] = []
        self._queue: dict[_Group, dict[Pull, list[Want]]] = {}
        self._active: list[_Puller] = []
        self._ended: dict[Pull, str] = {}
        """Each with why it has failed for good, if it has."""
        self._pulled: dict[str, dict[str, float]] = defaultdict(dict)
        """When each node got each image."""
        self._not_before: dict[str, float] = {}
        self._last_seen: dict[str, float] = {}
        self._forbidden: set[str] = set()
        self._told: set[str] = set()

    def step(self, snapshot: Snapshot) -> None:
        if self._planned_for is None:  # What a killed run has left.
            self._remove(pullers(snapshot))
        now = time.monotonic()
        self._plan(snapshot)
        self._active = [puller for puller in self._active if self._follow(puller, snapshot, now)]
        if self._queue:
            self._launch(now)
        failing = {pull: why for puller in self._active for pull, (_since, why) in puller.failures.items()}
        waits = ((want, [*self._waits(want, failing), *self._build_waits(want, snapshot, now)]) for want in self._wants)
        held = [(want, min(own, key=lambda wait: wait.state.value)) for want, own in waits if own]
        self._wants = [want for want, _wait in held]
        self._memory.awaited_images = {want.item.workload.id: wait for want, wait in held}

    def close(self) -> None:
        self._memory.awaited_images = {}
        self._writers.shutdown()
        made = (puller.creation for puller in self._active)
        remove_pullers(self._cluster.kube, [creation.result() for creation in made if not creation.exception()])

    def _plan(self, snapshot: Snapshot) -> None:
        """Again whenever a node comes, goes or opens."""
        leaving = {node.name for node in self._select(snapshot)}
        nodes = [_uncordoned(node) for node in snapshot.nodes if node.usable and node.name not in leaving]
        planned_for = (leaving, [(node.name, node.taints) for node in nodes])
        if planned_for == self._planned_for:
            return
        self._planned_for, self._queue = planned_for, {}
        items = classify_all(snapshot, leaving, self._policy, time.time()) if self._policy.pull_nodes else []
        self._wants = sorted(self._planner.wants(snapshot, nodes, items), key=lambda want: want.item.tier)
        begun = {*self._ended, *(pull for puller in self._active for pull in puller.pulls)}
        for want in self._wants:
            for pull in (pull for pull in want.pulls if pull not in begun):
                self._enqueue(pull, [want])

    def _enqueue(self, pull: Pull, wants: list[Want]) -> None:
        self._queue.setdefault((pull.node, pull.login), {}).setdefault(pull, []).extend(wants)

    def _launch(self, now: float) -> None:
        snapshot = self._cluster.load([kinds.QUOTAS, kinds.LIMIT_RANGES])
        busy, needy = Counter(puller.pod.node for puller in self._active), self._needing_their_quota(snapshot)
        for name, login in list(self._queue):
            if len(self._active) >= _AT_ONCE:
                return
            if busy[name] >= _ON_A_NODE or login.namespace in needy or now < self._not_before.get(login.namespace, 0):
                continue
            group, node = self._queue.pop((name, login)), snapshot.get(kinds.NODES, name)
            todo = {}
            if node and login.namespace not in self._forbidden:
                present = images_on(node, snapshot) | self._pulled[name].keys()
                todo = {pull: wants for pull, wants in group.items() if not is_needless(pull, present)}
            self._ended.update(dict.fromkeys(group.keys() - todo.keys(), ""))
            if todo:
                busy[name] += 1
                self._active.append(self._start(name, login, todo, snapshot))

    def _needing_their_quota(self, snapshot: Snapshot) -> set[str]:
        """Namespaces where a puller could take the share that an evicted pod has left for its replacement."""
        limited = {quota.namespace for quota in snapshot.all(kinds.QUOTAS)}
        touched = (item for item in self._memory.touched if item.namespace in limited and is_lasting(item))
        return {
            item.id.namespace
            for item in filter(None, map(snapshot.workloads.get, touched))
            if sum(not self._memory.is_going(pod, time.time()) for pod in item.pods) < self._memory.floor(item)
        }

    def _start(self, node: str, login: Login, pulls: dict[Pull, list[Want]], snapshot: Snapshot) -> _Puller:
        wants = [want for own in pulls.values() for want in own]
        like = {**wants[0].spec, "imagePullSecrets": [{"name": name} for name in login.secrets]}
        owners = list({want.pod.uid: want.pod for want in wants}.values())
        limits = (item for item in snapshot.all(kinds.LIMIT_RANGES) if item.namespace == login.namespace)
        body = puller_pod(node, [(pull.image, pull.policy) for pull in pulls], like, owners, limits)
        creation = self._writers.submit(self._create, body)
        creation.add_done_callback(lambda _unused: self._cluster.wake())
        return _Puller(Pod(body), pulls, creation)

    def _create(self, body: Json) -> Pod:
        return Pod(self._cluster.kube.create(Pod(body).path.rpartition("/")[0], body, retry=False))

    def _follow(self, puller: _Puller, snapshot: Snapshot, now: float) -> bool:
        """Whether it is still at work."""
        if not puller.creation.done():
            return True
        pod, error = snapshot.get(kinds.PODS, puller.pod.key), puller.refusal()
        lag = _WATCH_LAG if not error else _RETRY if error.transient else 0.0  # Only the reply may be lost.
        puller.expected_by = now if pod else puller.expected_by or now + lag
        if pod:
            self._last_seen[pod.namespace] = now
            self._read(puller, pod, now)
        elif now < puller.expected_by:
            return True
        elif error:
            self._refused(puller, error, now)
            return False
        else:
            self._give_up(puller, "something else has removed the pod that pulls them")
        is_at_work = any(pull not in self._ended for pull in puller.pulls)
        if pod and not is_at_work:
            self._remove([pod])
        return is_at_work

    def _read(self, puller: _Puller, pod: Pod, now: float) -> None:
        # An injected init container may hang, which says nothing of the images.
        is_overdue = pod.status.get("reason") == "DeadlineExceeded" and not pod.spec.get("initContainers")
        for index, pull in enumerate(puller.pulls):
            found, (since, why) = progress(pod, index), puller.failures.get(pull, (now, ""))
            if found.pulled:
                self._ended[pull] = ""
                self._pulled[pull.node].setdefault(full_name(pull.image), now)
            elif found.failure:
                why = max(why, found.failure, key=len)  # A back-off may not repeat the cause.
                puller.failures[pull] = since, why
                if found.is_final or now > since + PATIENCE:
                    self._ended[pull] = why
            elif is_overdue:
                self._ended.setdefault(pull, why or f"it was not there after {format_duration(LIFETIME)}")
        if pod.phase in ("Succeeded", "Failed"):
            self._give_up(puller, f"the pod that pulls them has ended ({pod.status.get('reason', pod.phase)})")

    def _refused(self, puller: _Puller, error: ApiError, now: float) -> None:
        namespace = puller.pod.namespace
        if "cannot create resource" in error.message:
            self._forbidden.add(namespace)
            self._give_up(puller, "these credentials may not create pods")
        elif self._may_pass(error, namespace, now):
            self._not_before[namespace] = now + _RETRY
            for pull, wants in puller.pulls.items():
                self._enqueue(pull, wants)
        else:
            message = error.message.replace(f'pods "{puller.pod.name}" is forbidden: ', "")
            self._give_up(puller, f"the pod that pulls them is refused ({message})")

    def _may_pass(self, error: ApiError, namespace: str, now: float) -> bool:
        if "exceeded quota" not in error.message:
            return error.status == 409 or (error.transient and "webhook" not in error.message)
        # Our other pullers may hold its last place, and it learns late that they have gone.
        others = (other.creation for other in self._active if other.pod.namespace == namespace)
        is_ours = any(not (creation.done() and creation.exception()) for creation in others)
        return is_ours or now < self._last_seen.get(namespace, -math.inf) + _QUOTA_LAG

    def _give_up(self, puller: _Puller, why: str) -> None:
        """Nothing is known against these images, so their pods move as they would have."""
        left = [pull for pull in puller.pulls if pull not in self._ended]
        self._ended.update(dict.fromkeys(left, ""))
        if left and (namespace := puller.pod.namespace) not in self._told:
            self._told.add(namespace)
            self._cluster.kube.run.say(f"not pulling images ahead in {namespace}: {why}")

    def _remove(self, pods: list[Pod]) -> None:
        if pods:
            self._writers.submit(remove_pullers, self._cluster.kube, pods)

    def _waits(self, want: Want, failing: dict[Pull, str]) -> Iterator[Wait]:
        identity = want.item.workload.id
        for pull, is_needed in want.pulls.items():
            why = self._ended.get(pull, failing.get(pull))
            if why is None:
                yield Wait(WaitState.MOVING, f"{identity} awaits its image {pull.image} on {pull.node}")
            elif why and is_needed and not self._is_excused(want):
                reason = (
                    f"{identity} stays where it is, since {pull.node} cannot pull its image {pull.image}: {why}. "
                    "Mend the image or its pull secret, or keep the workload off such nodes"
                )
                yield Wait(WaitState.HOPELESS if pull in self._ended else WaitState.HELD, reason)
        # Its new pod will ask the registry again, and would queue behind our pulls.
        asking = {pull.node for pull in want.pulls if pull.policy == "Always" and want.item.gap}
        if any(puller.pod.node in asking and not puller.failures for puller in self._active):
            yield Wait(WaitState.MOVING, f"{identity} awaits the end of other pulls")

    def _build_waits(self, want: Want, snapshot: Snapshot, now: float) -> Iterator[Wait]:
        identity = want.item.workload.id
        sizes = {} if self._is_excused(want) else {item: item.new_size(snapshot) for item in want.crossings}
        listed = {item.image for item, size in sizes.items() if size}
        for (node, image, old_size), size in sizes.items():
            if size == old_size:
                reason = (
                    f"{identity} stays where it is, since its image {image} has no build for the architecture of "
                    f"{node}, which got the very same one. Publish a build, or keep the workload off such nodes"
                )
                yield Wait(WaitState.HOPELESS, reason)
            elif image not in listed and now < self._pulled[node].get(full_name(image), -math.inf) + _LISTING_LAG:
                yield Wait(WaitState.MOVING, f"{identity} waits for {node} to show which build of {image} it got")

    def _is_excused(self, want: Want) -> bool:
        return self._policy.consents.allow("unschedulable", want.item.workload.id.key)


def _uncordoned(node: Node) -> Node:
    """A cordon's taint outlasts it by a moment, as at the start of a rollback."""
    taints = [taint for taint in node.taints if taint["key"] != CORDON_TAINT["key"]]
    return node if taints == node.taints else Node(merged(node.raw, {"spec": {"taints": taints}}))
