"""Seeded random clusters. Every third has one fault put in; the others may be infeasible by chance."""

import random
from dataclasses import dataclass, field

from lab.manifests import CSI_DRIVER
from lab.objects import HOSTNAME, ZONE, merged

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
GPU = "lab.test/gpu"
DEDICATED = {"key": "dedicated", "value": "apps", "effect": "NoSchedule"}


@dataclass
class Node:
    name: str
    labels: dict
    allocatable: dict
    taints: list = field(default_factory=list)
    attach_limit: int | None = None

    def manifest(self):
        labels = {HOSTNAME: self.name, "kubernetes.io/arch": "amd64", **self.labels}
        status = {"allocatable": self.allocatable, "capacity": self.allocatable}
        return {
            "apiVersion": "v1",
            "kind": "Node",
            "metadata": {"name": self.name, "labels": labels},
            "spec": {"taints": self.taints},
            "status": status | {"conditions": [{"type": "Ready", "status": "True"}]},
        }

    def csi_node(self):
        driver = {"name": CSI_DRIVER, "nodeID": self.name, "allocatable": {"count": self.attach_limit}}
        metadata = {"name": self.name}
        return {
            "apiVersion": "storage.k8s.io/v1",
            "kind": "CSINode",
            "metadata": metadata,
            "spec": {"drivers": [driver]},
        }


@dataclass
class App:
    name: str
    replicas: int
    kind: str = "Deployment"
    cpu: int = 100
    memory: int = 128
    spec: dict = field(default_factory=dict)
    container: dict = field(default_factory=dict)
    volume_zones: list = field(default_factory=list)
    """The zone of each pod's volume."""
    zone_by_label: bool = False

    def add(self, **spec):
        self.spec = merged(self.spec, spec)

    def avoid(self, app, key, kind="podAntiAffinity"):
        selector = {"matchExpressions": [{"key": "app", "operator": "In", "values": [app]}]}
        self.add(affinity={kind: {REQUIRED: [{"labelSelector": selector, "topologyKey": key}]}})

    def require(self, *terms):
        listed = [{"matchExpressions": [dict(zip(("key", "operator", "values"), term, strict=True))]} for term in terms]
        self.add(affinity={"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": listed}}})

    def spread(self, key, skew, **options):
        constraint = {"topologyKey": key, "maxSkew": skew, "whenUnsatisfiable": "DoNotSchedule", **options}
        constraint["labelSelector"] = {"matchLabels": {"app": self.name}}
        self.add(topologySpreadConstraints=[*self.spec.get("topologySpreadConstraints", []), constraint])

    def listen(self, port, **options):
        self.container = merged(self.container, {"ports": [{"containerPort": port, "hostPort": port, **options}]})

    def template(self):
        main = {"name": "main", "image": "lab.test/app:1"}
        main["resources"] = {"requests": {"cpu": f"{self.cpu}m", "memory": f"{self.memory}Mi"}}
        spec = {"containers": [merged(main, self.container)], "automountServiceAccountToken": False, **self.spec}
        return {"metadata": {"labels": {"app": self.name}}, "spec": spec}


@dataclass
class Case:
    seed: int
    blue: list
    green: list
    others: list
    apps: list
    daemon: App | None
    predicted: bool
    """Whether the plan runs before green exists."""
    fault: str | None = None
    rule: str | None = None
    """The finding that the fault should give."""


def _pool(name, size, zones, cpu, memory):
    labels = {"pool": name, "disk": "ssd", "generation": "5" if name == "green" else "3"}
    allocatable = {"cpu": str(cpu), "memory": f"{memory}Gi", "pods": "30"}
    return [
        Node(f"{name}-{index}", {**labels, ZONE: zones[index % len(zones)]}, dict(allocatable)) for index in range(size)
    ]


def _decorate(app, case, zones, rng):
    """Give it a rule that green can usually meet, often only just."""
    feature = rng.randrange(14)
    green = len(case.green)
    if feature == 0:
        app.add(nodeSelector={"disk": "ssd"})
    elif feature == 1:
        app.require(
            rng.choice([("pool", "In", ["blue", "green"]), ("generation", "Gt", ["2"]), ("disk", "NotIn", ["hdd"])])
        )
    elif feature == 2:
        app.require(("pool", "In", ["blue"]), (ZONE, "In", [rng.choice(zones)]))
    elif feature == 3:
        app.replicas = min(app.replicas, green)
        app.avoid(app.name, HOSTNAME)
    elif feature == 4:
        app.replicas = min(app.replicas, len(zones))
        app.avoid(app.name, ZONE)
    elif feature == 5:
        app.spread(
            ZONE,
            rng.randint(1, 2),
            **rng.choice([{}, {"matchLabelKeys": ["pod-template-hash"]}, {"minDomains": len(zones)}]),
        )
    elif feature == 6:
        app.replicas = min(app.replicas, green)
        app.spread(HOSTNAME, 1)
    elif feature == 7:
        app.spread(HOSTNAME, 1, nodeTaintsPolicy="Honor")
        if rng.random() < 0.5:
            app.spread(ZONE, 2)
    elif feature == 8:
        app.replicas = min(app.replicas, green)
        app.listen(
            rng.randint(8000, 8003), protocol=rng.choice(["TCP", "UDP"]), **rng.choice([{}, {"hostIP": "10.0.0.1"}])
        )
    elif feature == 9:
        app.kind, app.zone_by_label = "StatefulSet", rng.random() < 0.5
        app.volume_zones = [rng.choice(zones) for _ in range(app.replicas)]
    elif feature == 10 and case.apps:
        app.avoid(rng.choice(case.apps).name, ZONE, "podAffinity")
    elif feature == 11:
        start = {"name": "start", "image": "lab.test/app:1", "resources": {"requests": {"cpu": f"{app.cpu * 2}m"}}}
        app.add(initContainers=[start | rng.choice([{}, {"restartPolicy": "Always"}])])


def _lose_a_zone(case):
    for node in case.blue[:2]:
        node.labels[ZONE] = "z"


def _pinned(case, app, rng):
    if rng.random() < 0.5:
        app.add(nodeSelector={"pool": "blue"})
    else:
        app.require(("pool", "In", ["blue", "older"]))


def _label(case, app, rng):
    for node in case.blue:
        node.labels["tier"] = "front"
    if rng.random() < 0.5:
        app.add(nodeSelector={"tier": "front"})
    else:
        app.require(("generation", "Lt", ["4"]), ("tier", "Exists", []))


def _node_name(case, app, rng):
    app.add(nodeSelector={HOSTNAME: rng.choice(case.blue).name})


def _architecture(case, app, rng):
    app.add(nodeSelector={"kubernetes.io/arch": "amd64"})
    for node in case.green:
        node.labels["kubernetes.io/arch"] = "arm64"


def _taint(case, app, rng):
    for node in case.green:
        node.taints = [DEDICATED]
    for other in case.apps:
        other.add(tolerations=[DEDICATED])
    app.add(tolerations=rng.choice([[], [DEDICATED | {"value": "batch"}], [DEDICATED | {"effect": "NoExecute"}]]))


def _volume_zone(case, app, rng):
    _lose_a_zone(case)
    app.kind, app.zone_by_label, app.volume_zones = "StatefulSet", rng.random() < 0.5, ["z"] * app.replicas


def _volume_limit(case, app, rng):
    case.predicted = False  # Only a real node has a CSINode.
    for node in (*case.blue, *case.green):
        node.labels[ZONE] = "a"
    for node in case.green:
        node.attach_limit = 1
    case.apps = []
    app.kind, app.replicas = "StatefulSet", len(case.green) + 1
    app.volume_zones = ["a"] * app.replicas


def _host_port(case, app, rng):
    app.replicas = len(case.green) + 1
    app.listen(443)
    if rng.random() < 0.5:
        app.replicas -= 1
        case.apps.append(App("rival", 1))
        case.apps[-1].listen(443, hostIP="10.0.0.1")


def _anti_affinity(case, app, rng):
    if rng.random() < 0.5:
        app.replicas = len(case.green) + 1
        app.avoid(app.name, HOSTNAME)
    else:
        _lose_a_zone(case)
        app.replicas = len({node.labels[ZONE] for node in case.green}) + 1
        app.avoid(app.name, ZONE)


def _affinity(case, app, rng):
    app.replicas = max(app.replicas, 2)
    app.avoid(app.name, HOSTNAME, "podAffinity")


def _spread(case, app, rng):
    if rng.random() < 0.5:
        app.replicas = len(case.green) + rng.randint(1, 2)
        app.spread(HOSTNAME, 1)
    else:
        _lose_a_zone(case)
        app.kind, app.replicas = "StatefulSet", len({node.labels[ZONE] for node in case.green}) + rng.randint(1, 2)
        app.spread(ZONE, 1)


def _cores(case):
    return int(case.green[0].allocatable["cpu"]) * 1000


def _too_large(case, app, rng):
    app.replicas = 1
    if rng.random() < 0.5:
        app.cpu = _cores(case) + 100
    else:
        for node in case.blue:
            node.allocatable[GPU] = "1"
        case.predicted = False
        app.container = {"resources": {"limits": {GPU: "1"}}}


def _fragmented(case, app, rng):
    app.replicas, app.cpu = len(case.green), _cores(case) // 2 + 50
    case.apps.append(App("rival", 1, cpu=app.cpu))


def _daemon_overhead(case, app, rng):
    case.daemon = App("agent", 0, "DaemonSet", cpu=600, spec={"tolerations": [{"operator": "Exists"}]})
    app.replicas, app.cpu = 1, _cores(case) - 500


FAULTS = {
    _pinned: "pinned",
    _label: "node_selector",
    _node_name: "node_name",
    _architecture: "architecture",
    _taint: "taint",
    _volume_zone: "volume_zone",
    _volume_limit: "volume_limit",
    _host_port: "host_port",
    _anti_affinity: "pod_anti_affinity",
    _affinity: "pod_affinity",
    _spread: "topology_spread",
    _too_large: "resources",
    _fragmented: "resources",
    _daemon_overhead: "resources",
}


def make_case(seed):
    rng = random.Random(seed)
    zones = ["a", "b", "c"][: rng.randint(1, 3)]
    cores = rng.choice([2, 3, 4, 8])
    green = _pool("green", rng.randint(max(2, len(zones)), 4), zones, cores, cores * 2)
    blue = _pool("blue", len(green) + 2, zones, 16, 64)
    case = Case(seed, blue, green, [], [], None, predicted=rng.random() < 0.5)
    faulty = seed % 3 == 0
    if rng.random() < 0.4:
        case.others = _pool("system", 1, zones, 2, 4)
        if faulty or rng.random() < 0.5:
            case.others[0].taints = [{"key": "system", "effect": "NoSchedule"}]
    if rng.random() < 0.5:
        case.daemon = App(
            "agent", 0, "DaemonSet", cpu=rng.choice([100, 300]), spec={"tolerations": [{"operator": "Exists"}]}
        )
    for index in range(rng.randint(2, 3) if faulty else rng.randint(3, 6)):
        kind = rng.choice(["Deployment", "Deployment", "StatefulSet"])
        app = App(
            f"app{index}", rng.randint(1, 4), kind, rng.choice([50, 100, 250, 500, 900]), rng.choice([64, 256, 1024])
        )
        _decorate(app, case, zones, rng)
        case.apps.append(app)
    if faulty:
        fault, victim = list(FAULTS)[seed // 3 % len(FAULTS)], App("victim", rng.randint(1, 3))
        fault(case, victim, rng)
        case.apps.insert(0, victim)
        case.fault, case.rule = fault.__name__.strip("_"), FAULTS[fault]
    elif rng.random() < 0.25:
        for node in case.green:
            node.taints = [DEDICATED]
        for app in case.apps:
            app.add(tolerations=[rng.choice([DEDICATED, {"key": "dedicated", "operator": "Exists"}])])
    return case
