"""The pools, instance groups and operations behind the APIs, and the work of giving them their machines."""

import random
import secrets
import time
import uuid
from collections import Counter
from dataclasses import dataclass, field

from lab.binaries import KUBERNETES_VERSION
from lab.objects import has_condition, is_tenant, merged, node_of, timestamp
from lab.standins.base import MachineType
from lab.standins.gke import system
from lab.standins.gke.disks import DISK_TYPES, DRIVER_ZONE, FAMILY, TYPE_LABEL, family
from lab.waiting import Worker

PROJECT, PROJECT_NUMBER, REGION = "lab-project", "482913", "europe-west1"
ZONES = ("europe-west1-b", "europe-west1-c", "europe-west1-d")
VERSION = f"{KUBERNETES_VERSION}-gke.1200"
EFFECTS = {"NO_SCHEDULE": "NoSchedule", "PREFER_NO_SCHEDULE": "PreferNoSchedule", "NO_EXECUTE": "NoExecute"}
SCALE_DOWN_DISABLED = "cluster-autoscaler.kubernetes.io/scale-down-disabled"
SANDBOX = "sandbox.gke.io/runtime"
TICK_SECONDS = 0.05
# vCPUs and MiB as Compute Engine lists them, and what is left for pods.
MACHINE_TYPES = {
    "n1-standard-1": (1, 3840, MachineType("940m", "2625Mi")),
    "n1-standard-2": (2, 7680, MachineType("1930m", "5630Mi")),
    "n1-standard-4": (4, 15360, MachineType("3920m", "12370Mi")),
    "n2-standard-8": (8, 32768, MachineType("7910m", "28350Mi")),
    "c3-standard-4": (4, 16384, MachineType("3920m", "13250Mi")),
    "n4-standard-4": (4, 16384, MachineType("3920m", "13250Mi")),
    "e2-medium": (2, 4096, MachineType("940m", "2800Mi")),
    "t2a-standard-4": (4, 16384, MachineType("3920m", "13200Mi", "arm64")),
}
# GKE fills these in when a create leaves them out, as in Config Connector's recordings of the real API.
DEFAULTS = {
    "config": {
        "diskSizeGb": 100,
        "imageType": "COS_CONTAINERD",
        "serviceAccount": "default",
        "oauthScopes": ["https://www.googleapis.com/auth/monitoring", "https://www.googleapis.com/auth/logging.write"],
        "metadata": {"disable-legacy-endpoints": "true"},
        "effectiveCgroupMode": "EFFECTIVE_CGROUP_MODE_V2",
        "kubeletConfig": {"insecureKubeletReadonlyPortEnabled": False, "maxParallelImagePulls": 2},
        "shieldedInstanceConfig": {"enableIntegrityMonitoring": True},
        "windowsNodeConfig": {},
    },
    "kubeletCertInfo": {"tpmBootstrapCertExpireTime": "2031-01-01T00:00:00.123456Z"},
    "maxPodsConstraint": {"maxPodsPerNode": "110"},
    "networkConfig": {
        "podRange": "pods",
        "podIpv4CidrBlock": "10.4.0.0/14",
        "subnetwork": f"projects/{PROJECT}/regions/{REGION}/subnetworks/default",
        "networkTierConfig": {"networkTier": "NETWORK_TIER_DEFAULT"},
    },
    "upgradeSettings": {"maxSurge": 1, "strategy": "SURGE"},
    "podIpv4CidrSize": 24,
}
SHORTAGES = {
    "GCE_STOCKOUT": (
        "Google Compute Engine: Not all instances running in IGM after 1m6s. Current errors: [GCE_STOCKOUT]: Instance "
        "'{vm}' creation failed: The zone '{zone}' does not have enough resources available to fulfill the request."
    ),
    "GCE_QUOTA_EXCEEDED": (
        "Insufficient quota to satisfy the request: Not all instances running in IGM after 22.7s. Current errors: "
        "[GCE_QUOTA_EXCEEDED]: Instance '{vm}' creation failed: Quota 'CPUS' exceeded."
    ),
}


@dataclass
class Group:
    name: str
    zone: str
    target: int
    machines: list = field(default_factory=list)
    deleting: list = field(default_factory=list)  # those of `machines` that are on their way out
    since: float | None = None  # when work on its next machine began

    @property
    def settled(self):
        return len(self.machines) == self.target and not self.deleting

    @property
    def actions(self):
        staying = len(self.machines) - len(self.deleting)
        idle = min(staying, self.target)
        rare = dict.fromkeys(("abandoning", "creatingWithoutRetries", "recreating", "restarting", "verifying"), 0)
        return {"none": idle, "creating": self.target - idle, "deleting": len(self.machines) - idle, **rare}


@dataclass
class NodePool:
    body: dict
    groups: list

    @property
    def machines(self):
        return [name for group in self.groups for name in group.machines]


@dataclass
class Operation:
    body: dict
    pool: str | None
    earliest_end: float  # infinite for one that a test ends

    @property
    def running(self):
        return self.body["status"] != "DONE"

    def finish(self, **fields):
        self.body = self.body | {"status": "DONE", "endTime": timestamp()} | fields


class Cloud:
    """The public attributes may be changed at any time."""

    def __init__(self, lab, cluster, after_create):
        self.operation_seconds = 0.1  # the least that an operation takes
        self.node_seconds = 0.05  # for each machine of a group to come or go
        self.stock = None  # how many more machines can be had
        self.shortage = "GCE_STOCKOUT"  # how the lack of one is reported
        self.autoscaler = False
        self.disk_labels = True  # False is a version whose nodes do not list their disk types
        self.static_pods = False
        self.unneeded_seconds = 2.0  # before the autoscaler removes an empty node
        self.cluster, self.pools, self.operations = cluster, {}, {}
        self._lab, self._after_create = lab, after_create
        self._empty_since = {}
        self._worker = Worker("gke", lab.errors)
        self.lock = self._worker.busy
        self._worker.soon(self._tick)

    def stop(self):
        self._worker.stop()

    def seed(self, body, size):
        with self.lock:
            pool = self.add_pool(body)
            zones = len(pool.groups)
            sizes = size if isinstance(size, list) else [len(range(index, size, zones)) for index in range(zones)]
            pool.body |= {"status": "RUNNING", "initialNodeCount": 1}  # stale, as it often is
            for group, target in zip(pool.groups, sizes, strict=True):
                group.target = target
                while not group.settled:
                    self._add_machine(pool, group)
                group.machines.sort()
            return pool.machines

    def add_pool(self, given):
        body = merged(DEFAULTS, given)
        body = {"management": {"autoUpgrade": True, "autoRepair": True}} | body
        body |= {"status": "PROVISIONING", "version": given.get("version") or self.cluster["currentMasterVersion"]}
        body["locations"] = given.get("locations") or list(self.cluster["locations"])
        body["networkConfig"] = merged(body["networkConfig"], {"createPodRange": None})
        config = body["config"] = dict(body["config"])
        disk = config.get("bootDisk", {})
        config["diskType"] = config.get("diskType") or disk.get("diskType") or DISK_TYPES[family(config)][0]
        config["bootDisk"] = disk | {"diskType": config["diskType"], "sizeGb": str(config["diskSizeGb"])}
        if config["diskType"] == "hyperdisk-balanced":
            config["bootDisk"] = {"provisionedIops": "3600", "provisionedThroughput": "290"} | config["bootDisk"]
        image = f"gke-{body['version'].replace('.', '')}-{config['imageType'].lower()}"
        config.setdefault("nodeImageConfig", {"image": image, "imageProject": "gke-node-images"})
        if added := self.automatic_taints(config):
            config["taints"] = [*config.get("taints", []), *added]
        model = "spot" if config.get("spot") else "on-demand"
        config["resourceLabels"] = config.get("resourceLabels", {}) | {"goog-gke-node-pool-provisioning-model": model}
        if "sandboxConfig" in config:
            config["labels"] = config.get("labels", {}) | {SANDBOX: "gvisor"}
            config["taints"] = [*config.get("taints", []), {"key": SANDBOX, "value": "gvisor", "effect": "NO_SCHEDULE"}]
        prefix = "gk3" if "autopilotConfig" in body else "gke"
        stem = f"{prefix}-{self.cluster['name']}-{body['name'][:14]}"  # names cut the pool's short
        count = body.get("initialNodeCount", 0)
        groups = [Group(f"{stem}-{secrets.token_hex(4)}-grp", zone, count) for zone in body["locations"]]
        root = f"https://www.googleapis.com/compute/v1/projects/{PROJECT}"
        body["instanceGroupUrls"] = [f"{root}/zones/{item.zone}/instanceGroupManagers/{item.name}" for item in groups]
        body["selfLink"] = self._link(body["name"])
        self.pools[body["name"]] = pool = NodePool(body, groups)
        self.touch(pool)
        return pool

    def automatic_taints(self, config):
        """GKE reports them among the pool's own."""
        has_plain_pool = any("accelerators" not in pool.body["config"] for pool in self.pools.values())
        applies = {
            ("nvidia.com/gpu", "present"): "accelerators" in config and has_plain_pool,
            ("kubernetes.io/arch", "arm64"): MACHINE_TYPES[config["machineType"]][2].arch == "arm64",
        }
        return [
            {"key": key, "value": value, "effect": "NO_SCHEDULE"} for (key, value), holds in applies.items() if holds
        ]

    def touch(self, pool):
        pool.body["etag"] = str(uuid.uuid4())
        if pool.body.get("autoscaling", {}).get("enabled"):
            pool.body["autoscaling"] = {"locationPolicy": "BALANCED"} | pool.body["autoscaling"]

    def begin(self, kind, pool, seconds=None):
        name = f"operation-{int(time.time() * 1000)}-{uuid.uuid4()}"
        body = {"name": name, "operationType": kind, "status": "PENDING", "startTime": timestamp()}
        location = self._link(None).rpartition("/clusters/")[0]
        body |= {"zone": self.cluster["location"], "selfLink": f"{location}/operations/{name}"}
        end = time.monotonic() + (self.operation_seconds if seconds is None else seconds)
        with self.lock:
            self.operations[name] = Operation(body | {"targetLink": self._link(pool)}, pool, end)
            return self.operations[name]

    def occupy(self, kind="UPGRADE_MASTER", pool=None):
        """Start an operation of GKE's own, which keeps the cluster busy until its `finish()`."""
        return self.begin(kind, pool, float("inf"))

    def repair(self, machine):
        """As auto-repair does: a new machine and Node under the old name."""
        with self.lock:
            pool, group = next((p, g) for p in self.pools.values() for g in p.groups if machine in g.machines)
            self._remove_machine(group, machine)
            self._add_machine(pool, group, machine)

    def relabel(self, pool, old):
        """Carry new labels and taints to the nodes that exist."""
        dropped = {taint["key"] for taint in old.get("taints", []) + pool.body["config"].get("taints", [])}
        for node in filter(None, (self._lab.api.find("nodes", name) for name in pool.machines)):
            taints = [taint for taint in node["spec"].get("taints", []) if taint["key"] not in dropped]
            labels = dict.fromkeys(old.get("labels", {})) | pool.body["config"].get("labels", {})
            patch = {"metadata": {"labels": labels}, "spec": {"taints": taints + _taints(pool)}}
            self._lab.api.patch("nodes", node["metadata"]["name"], patch)

    def _link(self, pool):
        scope = "locations" if self.cluster["location"] == REGION else "zones"
        link = f"https://container.googleapis.com/v1/projects/{PROJECT_NUMBER}/{scope}/{self.cluster['location']}"
        return f"{link}/clusters/{self.cluster['name']}" + (f"/nodePools/{pool}" if pool else "")

    def _tick(self):
        for pool in self.pools.values():
            if self.autoscaler and pool.body.get("autoscaling", {}).get("enabled") and pool.body["status"] == "RUNNING":
                self._autoscale(pool)
            for group in pool.groups:
                self._converge(pool, group)
        for operation in [item for item in self.operations.values() if item.running]:
            self._advance(operation)
        self._worker.later(TICK_SECONDS, self._tick)

    def _converge(self, pool, group):
        # Victims of a resize are picked at random, whatever runs on them, and no budget holds a machine back.
        while len(staying := [name for name in group.machines if name not in group.deleting]) > group.target:
            group.deleting.append(random.choice(staying))
        if group.settled or (not group.deleting and self.stock == 0):
            return
        group.since = group.since or time.monotonic()
        if time.monotonic() < group.since + self.node_seconds:
            return
        if group.deleting:
            self._remove_machine(group, group.deleting[0])
            group.deleting.pop(0)
        else:
            self._add_machine(pool, group)
            self.stock = self.stock and self.stock - 1
        group.since = None

    def _advance(self, operation):
        pool, kind = self.pools.get(operation.pool), operation.body["operationType"]
        operation.body["status"] = "RUNNING"
        if pool and kind == "CREATE_NODE_POOL":
            counts = {"NODES_TOTAL": sum(group.target for group in pool.groups), "NODES_DONE": len(pool.machines)}
            operation.body["progress"] = {"metrics": [{"name": k, "intValue": str(v)} for k, v in counts.items()]}
        if time.monotonic() < operation.earliest_end:
            return
        waits = pool and kind in ("CREATE_NODE_POOL", "SET_NODE_POOL_SIZE", "DELETE_NODE_POOL")
        short = next((group for group in pool.groups if not group.settled), None) if waits else None
        if short and not short.deleting and self.stock == 0 and "bestEffortProvisioning" not in pool.body:
            message = SHORTAGES[self.shortage].format(vm=short.name.replace("-grp", "-x7q2"), zone=short.zone)
            # The pool stays, keeps trying, and keeps this status when it has recovered.
            pool.body |= {"status": "ERROR", "conditions": [{"code": self.shortage, "message": message}]}
            operation.finish(error={"code": 8, "message": message}, statusMessage=message)
        elif not short or (not short.deleting and self.stock == 0):
            operation.finish()
            if kind == "DELETE_NODE_POOL":
                self.pools.pop(operation.pool, None)
            elif kind == "CREATE_NODE_POOL":
                pool.body["status"] = "RUNNING"
                self._after_create()

    def _add_machine(self, pool, group, name=None):
        name, body = name or f"{group.name.removesuffix('-grp')}-{secrets.token_hex(2)}", pool.body
        if name in group.machines:
            return
        config = body["config"]
        size = MACHINE_TYPES[config["machineType"]][2]
        labels = {
            "cloud.google.com/gke-nodepool": body["name"],
            FAMILY: family(config),
            "cloud.google.com/gke-netd-ready": "true",
            "node.kubernetes.io/instance-type": config["machineType"],
            "topology.kubernetes.io/region": REGION,
            DRIVER_ZONE: group.zone,
            **{TYPE_LABEL + name: "true" for name in DISK_TYPES[family(config)] if self.disk_labels},
            **({"cloud.google.com/gke-spot": "true"} if config.get("spot") else {}),
        }
        if "autopilotConfig" in body:
            labels["cloud.google.com/autopilot-managed-node"] = "true"
        self._lab.machines.add(
            name,
            labels | config.get("labels", {}),
            _taints(pool),
            cpu=size.cpu,
            memory=size.memory,
            arch=size.arch,
            zone=group.zone,
            pods=body["maxPodsConstraint"]["maxPodsPerNode"],
            provider_id=f"gce://{PROJECT}/{group.zone}/{name}",
            version=body["version"],
        )
        group.machines.append(name)
        if self.static_pods:
            self._lab.api.create(system.kube_proxy(name))

    def _remove_machine(self, group, name):
        self._lab.machines.remove(name)
        group.machines.remove(name)

    def _autoscale(self, pool):
        """Grow for a pod that found no place, or remove a node that has been empty. A minimum is no target."""
        if not all(group.settled for group in pool.groups):
            return
        limits, zones, now = pool.body["autoscaling"], len(pool.groups), time.monotonic()
        low = limits.get("totalMinNodeCount") or limits.get("minNodeCount", 0) * zones
        high = limits.get("totalMaxNodeCount") or limits.get("maxNodeCount", 0) * zones
        pods = [pod for pod in self._lab.pod_mirror.all() if is_tenant(pod)]
        load = Counter(map(node_of, pods))
        if any(
            not node_of(pod) and pod["status"].get("conditions") and not has_condition(pod, "PodScheduled")
            for pod in pods
        ):
            if len(pool.machines) < high and now - self._empty_since.setdefault(pool.body["name"], now) > 1:
                del self._empty_since[pool.body["name"]]
                min(pool.groups, key=lambda group: group.target).target += 1
            return
        for group, name in [(owner, machine) for owner in pool.groups for machine in owner.machines]:
            if load[name]:
                self._empty_since.pop(name, None)
            elif now - self._empty_since.setdefault(name, now) > self.unneeded_seconds and len(pool.machines) > low:
                node = self._lab.api.find("nodes", name) or {"metadata": {}}
                del self._empty_since[name]
                if node["metadata"].get("annotations", {}).get(SCALE_DOWN_DISABLED) != "true":
                    group.target -= 1
                    group.deleting.append(name)
                    return


def _taints(pool):
    return [taint | {"effect": EFFECTS[taint["effect"]]} for taint in pool.body["config"].get("taints", [])]
