"""kOps, by default on AWS: a `kops` executable, a state store, and a cloud that ends machines undrained."""

import copy
import datetime
import itertools
import marshal
import re
import secrets
import socketserver
import sys
import tempfile
import threading
import time
from collections import Counter
from pathlib import Path
from unittest import mock

from lab.binaries import KUBERNETES_VERSION
from lab.objects import is_tenant, node_of
from lab.standins import system_workloads
from lab.standins.base import MachineType, Pool, StandIn
from lab.standins.kops import resources
from lab.standins.kops.commands import Commands
from lab.waiting import Worker

TYPES = {
    "t3.medium": MachineType("2", "3740Mi"),
    "t3.large": MachineType("2", "7750Mi"),
    "m5.xlarge": MachineType("4", "15500Mi"),
    "m5.2xlarge": MachineType("8", "31300Mi"),
}
GROUP_LABEL = "kops.k8s.io/instancegroup"
CONTROL_PLANE = "node-role.kubernetes.io/control-plane"
ROLES = {"Node": "node", "Master": "control-plane", "Bastion": "bastion"}
ZONE = "eu-west-1a"
WRITE = re.compile(r"(create|replace|delete) .*|update .*--yes.*")
TICK_SECONDS = 0.1
UNREADABLE = "Will modify resources:\n  ~ all of it\n\nMust specify --yes to apply changes\n"


class Kops(StandIn):
    """The attributes set in `__init__` may be changed at any time."""

    provider = "kops"
    lists_machines = True
    small, large = "t3.large", "m5.2xlarge"
    name, state_store = "shop.k8s.local", "s3://lab-state"

    def __init__(self, lab, minor=34, autoscaler=False, terraform=False, node_seconds=0.1, cloud="aws", patch=0):
        super().__init__(lab)
        self.minor, self.terraform, self.node_seconds = minor, terraform, node_seconds
        self.patch = patch
        spec = {"cloudProvider": cloud, "kubernetesVersion": KUBERNETES_VERSION}
        spec |= {
            "subnets": [{"name": ZONE, "zone": ZONE, "type": "Private"}],
            "clusterAutoscaler": {"enabled": autoscaler},
        }
        self.cluster = {"kind": "Cluster", "metadata": {"name": self.name}, "spec": spec}
        self.stored = {}  # the state store's instance groups
        self.cloud = {}  # what has been applied, by (type, name)
        self.doomed, self.deferred = [], []  # (type, item) that an update deletes at once, or only with --prune
        self.attached = {}  # {group: {field of the autoscaling group: [balancers attached outside kOps]}}
        self.reaches_api = True  # whether the cluster's public name answers, which it does not behind a tunnel
        self.kubeconfig_seen = None
        self.lists_node_names = True
        self.listed_as = {}  # {group: the name under which its machines are listed}
        self.garble = str  # may change the text of each preview
        self.on_command = lambda line: None  # may return (status, stdout, stderr) in the command's place
        self.commands = []
        self.instances = {}  # {group: {node: instance ID}}
        self._applied, self._desired, self._due = {}, {}, {}
        self._seconds = itertools.count()

    def start(self):
        self.executable = Path(tempfile.mkdtemp(dir=self.lab.directory), "kops")
        self.executable.write_text(f"#!{sys.executable} -IS\n{Path(__file__).with_name('program.py').read_text()}")
        self.executable.chmod(0o755)
        self._worker = Worker("kops", self.lab.errors)
        self._server = _Server(f"{self.executable}.socket", _Handler)
        self._server.run, self._server.errors = self._intercepted, self.lab.errors
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()
        self.control_plane_node = self._seed("control-plane", 1, self.small, role="Master")[0]
        self._worker.soon(self._tick)

    def stop(self):
        self._server.shutdown()
        self._server.server_close()
        self._worker.stop()

    def variables(self):
        settings = {"name": self.name, "state": self.state_store, "executable": str(self.executable)}
        return super().variables() | {
            "nodepool_kops": settings | {"target": "terraform" if self.terraform else "direct"}
        }

    def seed_pool(self, name, size, machine_type=None, *, labels=None, taints=(), autoscaling=None, **spec):
        """Further keywords are fields of the instance group's `spec`."""
        base = {"nodeLabels": {GROUP_LABEL: name, **(labels or {})}}
        if taints:
            base["taints"] = [f"{item['key']}={item.get('value', '')}:{item['effect']}" for item in taints]
        if autoscaling:
            self.cluster["spec"]["clusterAutoscaler"]["enabled"] = True
            base |= {"minSize": autoscaling[0], "maxSize": autoscaling[1]}
        nodes = self._seed(name, size, machine_type or self.small, **base | spec)
        self.lab.machines.wait_ready(*nodes)
        return nodes

    def store(self, name, size, machine_type=None, **spec):
        """Put an instance group in the state store, and apply nothing."""
        base = {"role": "Node", "machineType": machine_type or self.small, "minSize": size, "maxSize": size}
        self.stored[name] = {
            "apiVersion": "kops.k8s.io/v1alpha2",
            "kind": "InstanceGroup",
            "metadata": {"name": name, "creationTimestamp": self.next_creation_time()},
            "spec": base | {"image": "ubuntu-noble", "subnets": [ZONE]} | spec,
        }

    def pools(self):
        with self._worker.busy:
            listed = self.autoscaler_list()
            return {
                name: Pool(
                    name, spec["machineType"], self._desired.get(name, 0), sorted(self.instances.get(name, ())), scales
                )
                for name, group in (self._applied | self.stored).items()
                for spec in [group["spec"]]
                for scales in [name in listed and listed[name][0] < listed[name][1]]
                if spec["role"] == "Node"
            }

    def demo_twist(self):
        self.lab.apply(system_workloads.of_kops())
        return {}

    def blind_spots(self, pool):
        unknown_name = {pool: f"{pool}_of_a_new_cloud"}
        return {
            "map to no pool": mock.patch.dict(self.listed_as, unknown_name),
            "is not understood": mock.patch.object(self, "garble", lambda text: UNREADABLE),
        }

    def autoscaler_list(self):
        """Return {group: (minimum, maximum)} as the add-on has it."""
        text = "".join(fields["Contents"] for (_, name), fields in self.cloud.items() if "cluster-autoscaler" in name)
        return {name: (int(low), int(high)) for low, high, name in re.findall(r"--nodes=(\d+):(\d+):([^.]+)", text)}

    @property
    def writes(self):
        return sum(bool(WRITE.fullmatch(line)) for line in self.commands)

    @property
    def applies(self):
        return sum(line.startswith("update") and "--yes" in line for line in self.commands)

    @property
    def cloud_provider(self):
        return self.cluster["spec"]["cloudProvider"]

    @property
    def resizes_to_minimum(self):
        return self.cloud_provider == "gce" and (self.minor, self.patch) < (32, 1)

    def preview(self):
        """Return the report of `kops update cluster`."""
        actual, expected = copy.deepcopy(self.cloud), resources.derive(self.cluster, self.stored)
        deferred = list(self.deferred)
        for name, group in self._applied.items():
            full = resources.cloud_name(self.cluster, group)
            if (key := ("InstanceGroupManager", full)) in expected:
                size = {"TargetSize": str(self._desired[name])}
                actual[key] = size if self.resizes_to_minimum else expected[key]
            for field, ids in self.attached.get(name, {}).items():
                key = resources.BALANCER_FIELDS[field]
                actual["AutoscalingGroup", full][field] = resources.balancers(
                    {*ids, *resources.declared(group["spec"], key)}
                )
                if field == "TargetGroups":
                    outside = set(ids) - set(resources.declared(self.stored[name]["spec"], key))
                    deferred += [("autoscaling-elb-attachment", f"{full}:{arn}") for arn in sorted(outside)]
        return resources.report(actual, expected, self.doomed, deferred, self.minor)

    def listing(self, with_node_names):
        """Return what `kops get instances` prints."""
        listed = []
        for name, group in self.stored.items():
            cloud_name, roles = resources.cloud_name(self.cluster, group), [ROLES[group["spec"]["role"]]]
            if self.cloud_provider == "digitalocean":
                cloud_name, roles = f"{self.name}-{name}", None
            for node, instance in self.instances.get(name, {}).items():
                item = {"id": instance, "status": "UpToDate", "roles": roles, "internalIP": "", "externalIP": ""}
                item |= {"instanceGroup": self.listed_as.get(name, cloud_name), "machineType": "", "state": ""}
                listed.append(item | ({"nodeName": node} if with_node_names and self.lists_node_names else {}))
        return listed

    def next_creation_time(self):
        start = datetime.datetime(2026, 1, 1) + datetime.timedelta(seconds=next(self._seconds))
        return f"{start.isoformat()}Z"

    def apply(self, only=None):
        """As `kops update cluster --yes`, or `terraform apply`."""
        with self._worker.busy:
            groups = {name: group for name, group in self.stored.items() if only is None or name in only}
            self.cloud |= resources.derive(self.cluster, groups)
            self.doomed = []
            for name, group in groups.items():
                self._applied[name] = copy.deepcopy(group)
                low, high = group["spec"]["minSize"], group["spec"]["maxSize"]
                if self.cloud_provider == "gce":
                    self._desired[name] = low if self.resizes_to_minimum else self._desired.get(name, low)
                else:
                    self._desired[name] = min(max(self._desired.get(name, 0), low), high)
                for field in ("LoadBalancers", *(["TargetGroups"] if self.minor < 29 else [])):
                    self.attached.get(name, {}).pop(field, None)

    def autoscale(self, name):
        """Add a node as the autoscaler would. Return its name."""
        with self._worker.busy:
            self._desired[name] += 1
            node = self._add_node(name)
        self.lab.machines.wait_ready(node)
        return node

    def delete_group(self, name):
        with self._worker.busy:
            for key in resources.derive(self.cluster, {name: self.stored.pop(name)}):
                if "-addons-" not in key[1]:
                    self.cloud.pop(key, None)
            self._applied.pop(name, None)
            self._desired.pop(name, None)
            for node in self.instances.pop(name, {}):
                self.lab.machines.remove(node, keep_node=True)
                self._worker.later(self.node_seconds, self.lab.api.delete, "nodes", node)

    def _seed(self, name, size, machine_type, **spec):
        with self._worker.busy:
            self.store(name, size, machine_type, **spec)
            self._desired[name] = size
            self.apply()
            return sorted(self._add_node(name) for _ in range(size))

    def _intercepted(self, arguments, *rest):
        if not WRITE.fullmatch(" ".join(arguments)):
            return self._run(arguments, *rest)
        return self.intercept_write(f"kops {arguments[0]}", lambda: self._run(arguments, *rest)) or (1, "", "")

    def _run(self, arguments, given, environment):
        line = " ".join(arguments)
        self.commands.append(line)
        if answer := self.on_command(line):
            return answer
        with self._worker.busy:
            return Commands(self).run(arguments, given, environment)

    def _tick(self):
        for name, wanted in self._desired.items():
            nodes, spec = self.instances.setdefault(name, {}), self._applied[name]["spec"]
            if len(nodes) == wanted or spec["machineType"] not in TYPES or spec["role"] == "Bastion":
                continue
            if self._due.setdefault(name, time.monotonic() + self.node_seconds) > time.monotonic():
                continue
            del self._due[name]
            if len(nodes) < wanted:
                self._add_node(name)
            else:
                load = Counter(node_of(pod) for pod in self.lab.pod_mirror.all() if is_tenant(pod))
                self.lab.machines.remove(victim := max(nodes, key=load.__getitem__))
                del nodes[victim]
        self._worker.later(TICK_SECONDS, self._tick)

    def _add_node(self, name):
        """Its labels are only what the spec says, as on AWS."""
        spec = self._applied[name]["spec"]
        is_worker, size = spec["role"] == "Node", TYPES[spec["machineType"]]
        texts = spec.get("taints", []) if is_worker else [f"{CONTROL_PLANE}=:NoSchedule"]
        taints = [dict(zip(("key", "value", "effect"), re.split("[=:]", text), strict=True)) for text in texts]
        labels = {"node-role.kubernetes.io/node" if is_worker else CONTROL_PLANE: "", **spec.get("nodeLabels", {})}
        labels["node.kubernetes.io/instance-type"] = spec["machineType"]
        node, instance, provider_id = _identity(self.cloud_provider, name)
        self.lab.machines.add(
            node, labels, taints, cpu=size.cpu, memory=size.memory, zone=ZONE, provider_id=provider_id
        )
        self.instances.setdefault(name, {})[node] = instance
        return node


def _identity(cloud, group):
    """Return a new machine's Node name, its ID as kops lists it, and its provider ID."""
    if cloud == "gce":
        name = f"{group}-{secrets.token_hex(2)}"
        link = f"https://www.googleapis.com/compute/v1/projects/shop/zones/{ZONE}/instances/{name}"
        return name, link, f"gce://shop/{ZONE}/{name}"
    if cloud == "digitalocean":
        number = str(secrets.randbelow(10**9))
        return f"droplet-{number}", number, f"digitalocean://{number}"
    instance = f"i-{secrets.token_hex(8)}"
    return instance, instance, f"aws:///{ZONE}/{instance}"


class _Server(socketserver.ThreadingUnixStreamServer):
    daemon_threads = True

    def handle_error(self, request, address):
        if not isinstance(error := sys.exception(), (OSError, EOFError)):  # Clients get killed.
            self.errors.append(error)


class _Handler(socketserver.StreamRequestHandler):
    def handle(self):
        self.wfile.write(marshal.dumps(self.server.run(*marshal.load(self.rfile))))
