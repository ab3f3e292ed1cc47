"""What a seed stands for: a job, the apps that are there before it, and those that arrive between its runs."""

import random
from dataclasses import dataclass, field

# The costly jobs are the rarer.
JOBS = {
    "migrate": 25,
    "shrink": 20,
    "drain-delete": 20,
    "drain-resize": 14,
    "rollback": 9,
    "converge": 8,
    "hand-over": 4,
}
REPLICATED = ("Deployment", "StatefulSet", "ReplicaSet", "Herd")
RUNNING = (*REPLICATED, "Pod")
# Each trait that can lead to harm, and the owners that it is tried on. A `Claim` has no workload at all.
RISKS = {
    "skip": (*RUNNING, "Job"),
    "pool-pin": (*RUNNING, "Job", "DaemonSet", "DaemonSet", "CronJob", "CronJob"),
    "node-pin": (*RUNNING, "DaemonSet", "CronJob"),
    "host-data": RUNNING,
    "local-volume": ("Deployment", "StatefulSet", "StatefulSet", "Pod", "Herd", "CronJob", "Claim"),
    "empty-dir-data": ("StatefulSet", "Pod"),
    "lone": ("StatefulSet", "ReplicaSet", "Herd", "Pod"),
}
RISK_WEIGHTS = (4, 4, 2, 3, 4, 1, 1)
LOOK_ALIKES = ("socket", "logs", "read-only", "cache", "shared-label")


@dataclass
class App:
    name: str
    owner: str
    replicas: int = 1
    traits: list = field(default_factory=list)
    service: str | None = None  # two apps may be behind one
    node: int = 0  # where its first pod is put, and what a pin or a local volume names

    def __str__(self):
        words = [f"{self.owner} {self.name} x{self.replicas}", *self.traits]
        return " ".join(words + ([f"behind {self.service}"] if self.service else []))


@dataclass
class Case:
    seed: int
    job: str
    nodes: int
    harmless: bool  # then it must finish with no consent
    pastes: bool  # whether the consents of a blocked run are pasted for another
    pause: str | None = None  # the phase after which a migration stops for the late apps
    apps: list = field(default_factory=list)
    late: list = field(default_factory=list)

    @property
    def everything(self):
        return self.apps + self.late

    def __str__(self):
        late = f"; late{f' after {self.pause}' if self.pause else ''}: " + ", ".join(map(str, self.late))
        return f"{self.job} on {self.nodes} nodes: {', '.join(map(str, self.apps))}{late if self.late else ''}"


def make_case(seed):
    rng = random.Random(seed)
    (job,) = rng.choices(list(JOBS), list(JOBS.values()))
    nodes = 2 if job == "hand-over" else rng.choice((2, 2, 3))
    case = Case(seed, job, nodes, harmless=rng.random() < 0.18, pastes=rng.random() < 0.35)
    names = (f"app{number}" for number in range(1, 99))
    case.apps = [_harmless(rng, next(names)) for _ in range(rng.randint(2, 4) if case.harmless else rng.randint(1, 2))]
    has_late = job == "rollback" or (job not in ("shrink", "hand-over") and rng.random() < 0.35)
    can_soak = has_late and job in ("migrate", "converge")
    case.pause = rng.choice(("provision", "provision", "soak")) if can_soak else None
    last = case.late if has_late else case.apps
    if case.harmless:
        # Only a drain would move what arrives on a drained node, and `node_pool` has none.
        last += [] if job.startswith("drain") else [_harmless(rng, next(names))]
    elif can_soak and rng.random() < 0.4:
        name = next(names)
        last.append(App(name, rng.choice(REPLICATED), 2, ["crash-on-green"], rng.choice((name, None))))
    else:
        # One blocker hides the lack of another, so most clusters have a single risk.
        last += [_risky(rng, next(names)) for _ in range(rng.choice((1, 1, 1, 2)))]
    served = [app for app in case.everything if app.service]
    if len(served) > 1 and rng.random() < 0.35:
        one, other = rng.sample(served, 2)
        one.service = other.service = "shared"
    for app in case.everything:
        app.node = rng.randrange(nodes)
    return case


def _harmless(rng, name):
    owner = rng.choice((*REPLICATED, "Deployment", "DaemonSet", "DaemonSet", "Job", "CronJob", "StaticPod"))
    app = App(name, owner, traits=rng.sample(LOOK_ALIKES, rng.choice((0, 1, 1, 2))))
    if owner in REPLICATED:
        app.replicas = rng.choice({"Deployment": (1, 1, 2), "StatefulSet": (0, 2, 2)}.get(owner, (2,)))
        app.service = name if app.replicas and rng.random() < 0.7 else None
    if owner == "StatefulSet":
        # With no claim, any emptyDir of a StatefulSet may be its state.
        app.traits += ["network-volume"] if "cache" in app.traits or rng.random() < 0.5 else []
    elif owner == "DaemonSet":
        app.traits += rng.choice(([], ["agent-state"], ["skip"], ["pool-pin"]))
        app.service = name if "pool-pin" not in app.traits and rng.random() < 0.6 else None
    elif owner == "Job":
        app.traits += rng.choice(([], ["finished"], ["finished", "skip"], ["finished", "pool-pin"]))
    return app


def _risky(rng, name):
    (risk,) = rng.choices(list(RISKS), RISK_WEIGHTS)
    owner = rng.choice(RISKS[risk])
    app = App(name, owner, traits=[risk])
    if owner in REPLICATED and risk != "lone":
        can_idle = owner in ("Deployment", "StatefulSet") and risk in ("pool-pin", "node-pin", "local-volume")
        app.replicas = 0 if can_idle and rng.random() < 0.5 else 2
    if owner in RUNNING and app.replicas and risk != "skip" and rng.random() < 0.15:
        app.traits.append("skip")
    if owner == "DaemonSet" or risk == "lone" or (owner in RUNNING and app.replicas and rng.random() < 0.6):
        app.service = name
    return app
