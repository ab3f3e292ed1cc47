"""Which images to pull onto which nodes, before the pods that get no successor are evicted. Pure."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

from .._kube import kinds
from .._kube.images import full_name
from .._kube.objects import Node, Pod
from .._kube.quantities import ONE, amounts
from .._kube.snapshot import Snapshot, Workload
from .._values import Json, to_json
from .._workloads.classify import Classified, Method, waits_for_its_node
from .._workloads.policy import Policy
from .demand import Demand, replacement
from .node_rules import node_refusal, volume_places, volume_terms

# Of a node's disk, in the sizes that it lists. Unpacked, an image takes about three times as much.
_DISK_SHARE = 0.1
_USUAL_DISK, _USUAL_IMAGE = 50 * 2**30, 100 * 2**20


class Login(NamedTuple):
    """What decides the credentials with which a kubelet pulls."""

    namespace: str
    account: str
    secrets: tuple[str, ...]


class Pull(NamedTuple):
    node: str
    login: Login
    image: str
    policy: str


class Crossing(NamedTuple):
    """An image that goes to a node of another architecture.

    A runtime refuses an index with no build for its node, but pulls an image with no index whatever it was built for.
    That one then has the same size, to the byte, on both architectures.
    """

    node: str
    image: str
    old_size: int

    def new_size(self, snapshot: Snapshot) -> int | None:
        node = snapshot.get(kinds.NODES, self.node)
        return node.image_sizes.get(full_name(self.image)) if node else None


@dataclass(frozen=True)
class Want:
    item: Classified
    pod: Pod
    """One that is to move."""
    spec: Json
    """Of the pod that will replace it."""
    pulls: dict[Pull, bool]
    """Each with whether its failure proves that the new pod cannot start. A webhook may inject another image."""
    crossings: list[Crossing]


def images_on(node: Node, snapshot: Snapshot) -> set[str]:
    """A node lists only its 50 largest, and late, so those that its pods run count too."""
    names = set(node.image_sizes)
    for pod in snapshot.pods_on(node.name):
        started = {status["name"] for status in pod.container_statuses if status.get("imageID")}
        names.update(full_name(item["image"]) for item in pod.containers if item["name"] in started)
    return names


def is_needless(pull: Pull, present: set[str]) -> bool:
    """With the policy Always, a pod needs its registry whatever the node has."""
    return pull.policy != "Always" and full_name(pull.image) in present


class PullPlanner:
    """Remembers what it has given each node, so that its limits hold however often it is asked."""

    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._crowding: dict[str, int] = {}
        self._booked: set[tuple[str, str]] = set()
        self._bytes: Counter[str] = Counter()

    def wants(self, snapshot: Snapshot, nodes: Sequence[Node], items: Sequence[Classified]) -> list[Want]:
        """`nodes` are those that take pods."""
        for node in nodes:
            self._crowding.setdefault(node.name, len(snapshot.pods_on(node.name)))
        # The scheduler prefers the emptiest.
        places = _Places(snapshot, sorted(nodes, key=lambda node: self._crowding[node.name]), self._policy)
        due = sorted(filter(_has_no_successor, items), key=lambda item: not item.gap)
        return [want for item in due if (want := self._want(item, places, snapshot))]

    def _want(self, item: Classified, places: _Places, snapshot: Snapshot) -> Want | None:
        serving = (pod for pod in item.leaving if pod.ready and not pod.terminating)
        pods = [pod for pod in serving if not waits_for_its_node(pod, snapshot, self._policy)]
        homes = [(pod, snapshot.get(kinds.NODES, pod.node)) for pod in pods]
        unlike = {(*pod.claims, home and home.architecture): (pod, home) for pod, home in homes}
        wants = [self._want_of_pod(item, pod, home, places, snapshot) for pod, home in unlike.values()]
        pulls = {pull: is_own for want in wants for pull, is_own in want.pulls.items()}
        crossings = sorted({crossing for want in wants for crossing in want.crossings})
        return replace(wants[0], pulls=pulls, crossings=crossings) if pulls or crossings else None

    def _want_of_pod(self, item: Classified, pod: Pod, home: Node | None, places: _Places, snapshot: Snapshot) -> Want:
        demand = replacement(pod, item.workload, snapshot)
        want, login = Want(item, pod, demand.spec, {}, []), _login(demand, item.workload)
        for image, policy, is_own in _images(demand.spec, item.workload):
            size = home.image_sizes.get(full_name(image), 0) if home else 0
            for index, node in enumerate(places.of(demand)):
                pull = Pull(node.name, login, image, policy)
                # The first node's is also the proof that it can be pulled at all.
                if not is_needless(pull, places.images(node)) and (self._book(node, image, size) or not index):
                    want.pulls[pull] = is_own or want.pulls.get(pull, False)
                if home and size and is_own and home.architecture != node.architecture:
                    want.crossings.append(Crossing(node.name, image, size))
        return want

    def _book(self, node: Node, image: str, size: int) -> bool:
        """Most of these images will never run there, and a full disk evicts pods."""
        disk = amounts(node.status.get("allocatable")).get("ephemeral-storage", 0) // ONE or _USUAL_DISK
        if (node.name, image) not in self._booked and self._bytes[node.name] < disk * _DISK_SHARE:
            self._booked.add((node.name, image))
            self._bytes[node.name] += size or _USUAL_IMAGE
        return (node.name, image) in self._booked


class _Places:
    """Where pods can land, and what is there already."""

    def __init__(self, snapshot: Snapshot, nodes: Sequence[Node], policy: Policy) -> None:
        self._snapshot, self._nodes, self._most = snapshot, nodes, policy.pull_nodes
        self._destination = [node for node in nodes if node.name in policy.destination]
        self._places: dict[str, list[Node]] = {}
        self._images: dict[str, set[str]] = {}

    def of(self, demand: Demand) -> list[Node]:
        volumes = [(volume_terms(item), volume_places(item)) for item in demand.volumes]
        key = to_json([demand.node_rules, demand.spec.get("nodeName"), volumes, demand.requests])
        if key not in self._places:
            self._places[key] = self._admitting(demand, self._destination) or self._admitting(demand, self._nodes)
        return self._places[key]

    def images(self, node: Node) -> set[str]:
        if node.name not in self._images:
            self._images[node.name] = images_on(node, self._snapshot)
        return self._images[node.name]

    def _admitting(self, demand: Demand, nodes: Sequence[Node]) -> list[Node]:
        admitting = (node for node in nodes if not node_refusal(demand, node) and _is_large_enough(node, demand))
        return list(islice(admitting, self._most))


def _is_large_enough(node: Node, demand: Demand) -> bool:
    room = amounts(node.status.get("allocatable"))
    return all(amount <= room.get(name, 0) for name, amount in demand.requests.items())


def _has_no_successor(item: Classified) -> bool:
    if item.method is Method.RESTART:
        return item.gap or not item.max_surge
    return item.method is Method.EVICT


def _written(spec: Json, workload: Workload) -> Json:
    return (workload.owner.template.get("spec") if workload.owner else None) or spec


def _login(demand: Demand, workload: Workload) -> Login:
    """Only the secrets that its template names. Admission adds the account's, which may have changed."""
    secrets = tuple(item.get("name", "") for item in _written(demand.spec, workload).get("imagePullSecrets") or ())
    return Login(demand.namespace, demand.spec.get("serviceAccountName", ""), secrets)


def _containers(spec: Json) -> list[Json]:
    return [*(spec.get("initContainers") or ()), *spec["containers"]]


def _images(spec: Json, workload: Workload) -> Iterator[tuple[str, str, bool]]:
    own = {item["name"] for item in _containers(_written(spec, workload))}
    for item in _containers(spec):
        if image := item.get("image", "").strip():
            yield image, item.get("imagePullPolicy", "IfNotPresent"), item["name"] in own
