"""The decision function against a model cluster: random workloads, budgets, event orders, lost replies and kills."""

import itertools
import random
from dataclasses import dataclass, field

import pytest
from ansible_collections.bluegreen.nodepool.plugins.module_utils._drain import mover
from ansible_collections.bluegreen.nodepool.plugins.module_utils._drain.decide import decide
from ansible_collections.bluegreen.nodepool.plugins.module_utils._drain.detach import detach_patch
from ansible_collections.bluegreen.nodepool.plugins.module_utils._drain.memory import Memory
from ansible_collections.bluegreen.nodepool.plugins.module_utils._drain.moves import Action
from ansible_collections.bluegreen.nodepool.plugins.module_utils._findings import Consents
from ansible_collections.bluegreen.nodepool.plugins.module_utils._kube import kinds
from ansible_collections.bluegreen.nodepool.plugins.module_utils._kube.client import ApiError
from ansible_collections.bluegreen.nodepool.plugins.module_utils._kube.objects import (
    Budget,
    Controller,
    EndpointSlice,
    Node,
    Pod,
    Service,
)
from ansible_collections.bluegreen.nodepool.plugins.module_utils._kube.snapshot import Snapshot
from ansible_collections.bluegreen.nodepool.plugins.module_utils._values import format_time, merged
from ansible_collections.bluegreen.nodepool.plugins.module_utils._workloads.policy import Policy
from ansible_collections.bluegreen.nodepool.plugins.module_utils._workloads.withdraw import withdrawal_patch

START = 1_800_000_000.0
BLUE = frozenset({"blue-1", "blue-2"})
NODES = [
    Node({"metadata": {"name": name}, "status": {"conditions": [{"type": "Ready", "status": "True"}]}})
    for name in (*BLUE, "green")
]
DENIAL = {"message": "Cannot evict pod as it would violate the pod's disruption budget."}


@dataclass
class App:
    name: str
    kind: str
    replicas: int
    surge: int
    max_unavailable: int | None
    has_service: bool
    budget_label: str
    """`serves` is the Service's too."""
    endpoints: set = field(default_factory=set)
    """The UIDs that the Service sends requests to, which lag behind the pods."""
    pods: list = field(default_factory=list)
    starts: int = 0
    budget_version: int = 0
    budget_status: dict = field(default_factory=dict)

    @property
    def live(self):
        return [pod for pod in self.pods if not pod.terminating]

    @property
    def serving(self):
        return sum(pod.ready for pod in self.live)

    @property
    def selected(self):
        return {pod.uid for pod in self.live if pod.ready and "serves" in pod.labels}

    @property
    def healthy(self):
        return sum(pod.ready and self.budget_label in pod.labels for pod in self.live)

    @property
    def desired_healthy(self):
        return self.replicas - self.max_unavailable

    @property
    def least(self):
        """The promise: no pod fewer with a successor; else within the budget, or one fewer; and never none."""
        if self.surge:
            return self.replicas
        return max(self.replicas - (self.max_unavailable or 1), min(self.replicas - 1, 1))


class World:
    """Controllers, kubelets and the API server, each acting when chance has it."""

    def __init__(self, chance):
        self.chance, self.now, self.serial = chance, START, itertools.count(1)
        self.apps = [self._random_app(f"app{index}") for index in range(chance.randint(1, 6))]
        self.on_blue = {app.name: sum(pod.node in BLUE for pod in app.pods) for app in self.apps}

    def _random_app(self, name):
        chance = self.chance
        kind, replicas = chance.choice(["Deployment", "Deployment", "StatefulSet"]), chance.randint(1, 6)
        surge = chance.choice([0, 1, 1, 2, 6]) if kind == "Deployment" else 0
        budget, label = chance.choice([None, None, 1, 2, 6]), chance.choice(["app", "serves"])
        app = App(name, kind, replicas, surge, budget, chance.random() < 0.5, label)
        for index in range(replicas):
            app.pods.append(self._pod(app, index, chance.choice([*sorted(BLUE), "green"]), True, START - 999))
        self._update_budget(app)
        app.endpoints = app.selected
        return app

    def _pod(self, app, index, node, ready, created):
        serial, is_set = next(self.serial), app.kind == "StatefulSet"
        owner = {"apiVersion": "apps/v1", "kind": app.kind if is_set else "ReplicaSet", "name": app.name, "uid": "o"}
        metadata = {
            "name": f"{app.name}-{index if is_set else f'x{serial}'}",
            "namespace": "ns",
            "uid": f"uid{serial}",
            "creationTimestamp": format_time(created),
            "labels": {"app": app.name, "serves": app.name} | ({} if is_set else {"pod-template-hash": "h"}),
            "ownerReferences": [owner | {"controller": True}],
        }
        return Pod({"metadata": metadata, "spec": {"nodeName": node}, "status": self._status(ready)})

    def _status(self, ready):
        return {"phase": "Running", "conditions": [{"type": "Ready", "status": str(ready)}]}

    def _edit(self, app, pod, patch):
        app.pods[app.pods.index(pod)] = Pod(merged(pod.raw, patch))

    def _update_budget(self, app):
        status = {}
        if app.max_unavailable:
            status = {"currentHealthy": app.healthy, "desiredHealthy": app.desired_healthy}
            status["disruptionsAllowed"] = max(0, app.healthy - app.desired_healthy)
        app.budget_version += status != app.budget_status
        app.budget_status = status

    def step(self):
        app = self.chance.choice(self.apps)
        event = self.chance.choice(["create", "ready", "stop", "budget", "endpoints"])
        pod = self.chance.choice(app.pods) if app.pods else None
        if event == "budget":
            self._update_budget(app)
        elif event == "endpoints":
            app.endpoints = app.selected
        elif event == "ready" and pod and not pod.ready:
            self._edit(app, pod, {"status": self._status(True)})
        elif event == "stop" and pod and pod.terminating:
            app.pods.remove(pod)
        elif event == "create":
            names = {pod.name for pod in app.pods}
            free = [index for index in range(app.replicas) if f"{app.name}-{index}" not in names]
            if free and sum(not pod.detachment for pod in app.live) < app.replicas:
                app.pods.append(self._pod(app, free[0], "green", False, self.now))
                app.starts += 1

    def perform(self, move):
        app = next(app for app in self.apps if app.name == move.status.id.name)
        pod = next((pod for pod in app.pods if pod.uid == move.pod.uid), None)
        if pod is None:
            raise ApiError("a move", 404, {})
        if move.action is Action.DETACH:
            self._edit(app, pod, detach_patch(pod, move.status.item.workload.owner, move.status.floor))
            return
        if move.action is Action.RELABEL:
            if app.max_unavailable and app.budget_label in move.without_labels:
                assert move.budgets, "nothing may bypass a budget"
                if app.budget_status["disruptionsAllowed"] <= 0:
                    raise ApiError("an eviction", 429, DENIAL)
            self._edit(app, pod, withdrawal_patch(pod, move.without_labels))
            return
        assert move.action is Action.EVICT, "nothing may bypass a budget"
        assert not (app.has_service and app.surge and pod.uid in app.endpoints), f"{pod.name} still gets requests"
        if app.max_unavailable and app.budget_label in pod.labels and not pod.terminating:
            if app.budget_status["disruptionsAllowed"] <= 0:
                raise ApiError("an eviction", 429, DENIAL)
            app.budget_status = app.budget_status | {"disruptionsAllowed": app.budget_status["disruptionsAllowed"] - 1}
            app.budget_version += 1
        self._edit(app, pod, {"metadata": {"deletionTimestamp": format_time(self.now + 30)}})

    def snapshot(self):
        objects = {kind: [] for kind in (kinds.DEPLOYMENTS, kinds.REPLICA_SETS, kinds.STATEFUL_SETS, kinds.BUDGETS)}
        served = [app for app in self.apps if app.has_service]
        objects |= {kinds.SERVICES: map(service_of, served), kinds.ENDPOINT_SLICES: map(endpoints_of, served)}
        for app in self.apps:
            metadata = {
                "name": app.name,
                "namespace": "ns",
                "uid": app.name,
                "resourceVersion": str(app.budget_version),
            }
            spec = {"replicas": app.replicas, "podManagementPolicy": "Parallel"}
            spec["strategy"] = {"rollingUpdate": {"maxSurge": app.surge}}
            own = Controller({"metadata": metadata, "spec": spec})
            objects[kinds.DEPLOYMENTS if app.kind == "Deployment" else kinds.STATEFUL_SETS].append(own)
            owner = {"apiVersion": "apps/v1", "kind": app.kind, "name": app.name, "uid": app.name, "controller": True}
            replica_set = {"metadata": metadata | {"ownerReferences": [owner]}, "spec": spec}
            objects[kinds.REPLICA_SETS].append(Controller(replica_set))
            if app.max_unavailable:
                spec = {
                    "selector": {"matchLabels": {app.budget_label: app.name}},
                    "maxUnavailable": app.max_unavailable,
                }
                objects[kinds.BUDGETS].append(Budget({"metadata": metadata, "spec": spec, "status": app.budget_status}))
        return Snapshot.of(objects | {kinds.NODES: NODES, kinds.PODS: [pod for app in self.apps for pod in app.pods]})


def service_of(app):
    return Service({"metadata": {"name": app.name, "namespace": "ns"}, "spec": {"selector": {"serves": app.name}}})


def endpoints_of(app):
    metadata = {"name": app.name, "namespace": "ns", "labels": {"kubernetes.io/service-name": app.name}}
    return EndpointSlice({"metadata": metadata, "endpoints": [{"targetRef": {"uid": uid}} for uid in app.endpoints]})


def run_to_the_end(seed):
    chance = random.Random(seed)
    world = World(chance)
    lone = [f"downtime:ns/{app.name}" for app in world.apps if app.replicas == 1]
    policy = Policy(
        Consents.parse(lone), max_in_flight=chance.choice([1, 3, 50]), max_stateful_in_flight=chance.choice([1, 10])
    )
    memory, sent = Memory(), []
    for _ in range(4000):
        world.now += 0.25
        if chance.random() < 0.01:  # Killed: what was not applied is lost, and so is all memory.
            memory, sent = Memory(began=START), []
        snapshot = world.snapshot()
        memory.observe(snapshot, BLUE, world.now)
        decision = decide(snapshot, BLUE, policy, memory, world.now)
        if decision.done and not sent:
            return world
        for move in decision.moves:
            mover.note_start(memory, move)
        sent += decision.moves
        for _ in range(chance.randint(1, 12)):
            world.step()
            if sent and chance.random() < 0.3:
                answer(world, memory, sent.pop(chance.randrange(len(sent))))
            check_floors(world)
            if memory.began is None:  # A new run does not know of workloads whose last pod has already left.
                check_caps(world, policy)
    raise AssertionError(f"it never ended; it waits for {decision.waits}")


def answer(world, memory, move):
    luck = world.chance.random()
    try:
        if luck > 0.05:
            world.perform(move)
        if luck < 0.1:
            raise ApiError("a move", 0, {"message": "connection reset"})
        mover.note_outcome(memory, move, mover.Outcome(), world.now)
    except ApiError as error:
        mover.note_error(memory, move, error, world.now)


def check_floors(world):
    for app in world.apps:
        assert app.serving >= app.least, f"{app.name} fell below its floor"
        if app.has_service and app.surge:
            assert len(app.endpoints & app.selected) >= app.replicas, f"the Service of {app.name} fell below its floor"
        assert sum(bool(pod.detachment) for pod in app.live) <= app.surge, f"{app.name} surged too far"


def check_caps(world, policy):
    starting = dict.fromkeys(("Deployment", "StatefulSet"), 0)
    for app in world.apps:
        starting[app.kind] += sum(not pod.ready for pod in app.live)
    assert sum(starting.values()) <= policy.max_in_flight
    assert starting["StatefulSet"] <= policy.max_stateful_in_flight


MORE_SEEDS = [pytest.param(range(first, first + 50), marks=pytest.mark.slow) for first in range(50, 1000, 50)]


@pytest.mark.parametrize("seeds", [range(50), *MORE_SEEDS], ids=str)
def test_no_floor_is_broken_no_budget_exceeded_and_every_run_ends(seeds):
    for seed in seeds:
        try:
            world = run_to_the_end(seed)
        except AssertionError as error:
            raise AssertionError(f"seed {seed}: {error}") from error
        for app in world.apps:
            assert not any(pod.node in BLUE for pod in app.pods), seed
            assert app.starts <= world.on_blue[app.name], f"seed {seed}: a pod of {app.name} moved twice"
