"""Google Kubernetes Engine: its REST protocol for the real SDK, and as unkind as GKE on demand."""

import base64
import copy
import json
import threading
from functools import cache

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from lab.objects import merged
from lab.standins.base import Pool, StandIn
from lab.standins.gke import system
from lab.standins.gke.autopilot import restrict
from lab.standins.gke.cloud import EFFECTS, PROJECT, REGION, VERSION, ZONES, Cloud
from lab.standins.gke.compute import ComputeApi
from lab.standins.gke.container import ContainerApi
from lab.standins.gke.disks import add_storage_class
from lab.standins.gke.server import Server

ACCOUNT = f"migrator@{PROJECT}.iam.gserviceaccount.com"


@cache
def _private_key():
    key = rsa.generate_private_key(65537, 2048)
    form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    return key.private_bytes(*form).decode()


class Gke(StandIn):
    """`cloud` holds the state and the knobs for speed and stock, `server` the requests, tokens and network faults."""

    provider = "gke"
    small, large = "n1-standard-1", "n1-standard-2"
    lists_machines = True
    demo_storage = "standard-rwo"
    demo_gaps = system.LONE

    def __init__(self, lab, regional=False, name="shop", autoscaler=False):
        super().__init__(lab)
        self.name, self.location = name, REGION if regional else ZONES[0]
        self.outage_seconds = 0  # for which the API server goes away once the next create is done
        self.outages = 0
        self._autoscaler = autoscaler
        self._outage = None
        self.outage_over = threading.Event()  # set it to end the outage early
        plane = lab.control_plane
        self.cluster = {  # as GKE describes it, but for its pools; tests may change it
            "name": name,
            "location": self.location,
            "locations": list(ZONES if regional else ZONES[:1]),
            "status": "RUNNING",
            "autopilot": {},
            "autoscaling": {"autoscalingProfile": "BALANCED"},
            "currentMasterVersion": VERSION,
            "endpoint": f"{plane.address}:{plane.port}",
            "masterAuth": {"clusterCaCertificate": base64.b64encode(plane.authority.cert_file.read_bytes()).decode()},
            "clusterIpv4Cidr": "10.4.0.0/14",
            "ipAllocationPolicy": {"useIpAliases": True, "clusterSecondaryRangeName": "pods"},
            "defaultMaxPodsConstraint": {"maxPodsPerNode": "110"},
        }

    def start(self):
        self.cloud = Cloud(self.lab, self.cluster, self._resize_control_plane)
        self.cloud.autoscaler = self._autoscaler
        if not self.lab.api.find("storageclasses", self.demo_storage):  # two stand-ins may share a lab
            add_storage_class(self.lab, self.demo_storage, "pd-balanced")
        self.container, self.compute = ContainerApi(self.cloud), ComputeApi(self.cloud)
        routes = self.container.routes() + self.compute.routes()
        self.server = Server(routes, self.cloud.lock, [self.lab.tokens["product"]], self.lab.errors)
        self.server.intercept_write = lambda *write: self.intercept_write(*write)
        # What AWX's credential holds.
        self.key = {"type": "service_account", "project_id": PROJECT, "client_email": ACCOUNT}
        self.key |= {"private_key": _private_key(), "token_uri": f"{self.server.url}/token"}
        self.key_file = self.lab.directory / f"gke-{self.name}-key.json"
        self.key_file.write_text(json.dumps(self.key))

    def stop(self):
        self.outage_over.set()
        self.cloud.stop()
        if self._outage:
            self._outage.join()
        self.server.stop()

    def seed_pool(self, name, size, machine_type=None, *, labels=None, taints=(), autoscaling=None, **fields):
        """`size` is a total, or a list with a count for each zone. Further keywords are fields of the NodePool."""
        effects = {kubernetes: gke for gke, kubernetes in EFFECTS.items()}
        config = {"machineType": machine_type or self.small, "labels": labels or {}}
        config["taints"] = [taint | {"effect": effects[taint["effect"]]} for taint in taints]
        pool = {"name": name, "config": config}
        if autoscaling:
            limits = {"totalMinNodeCount": autoscaling[0], "totalMaxNodeCount": autoscaling[1]}
            pool["autoscaling"] = {"enabled": True, **limits}
        nodes = self.cloud.seed(merged(pool, copy.deepcopy(fields)), size)
        self.lab.machines.wait_ready(*nodes)
        return nodes

    def seed_system(self):
        """Add Google's own workloads, once there are nodes for them."""
        with self.cloud.lock:
            self.cloud.static_pods = True
            proxies = [system.kube_proxy(node) for pool in self.cloud.pools.values() for node in pool.machines]
        self.lab.apply(*proxies, *system.workloads())

    def seed_autopilot(self, name, size, whole_cluster=True):
        """Make a pool that Autopilot manages. The lab itself is exempt from its rules, as Google is."""
        if whole_cluster:
            self.cluster["autopilot"] = {"enabled": True}
        nodes = self.seed_pool(name, size, self.large, autopilotConfig={"enabled": True})
        restrict(self.lab, nodes[0], whole_cluster)
        return nodes

    def pools(self):
        with self.cloud.lock:
            return {
                name: Pool(
                    name,
                    pool.body["config"]["machineType"],
                    sum(group.target for group in pool.groups),
                    sorted(pool.machines),
                    bool(pool.body.get("autoscaling", {}).get("enabled")),
                )
                for name, pool in self.cloud.pools.items()
            }

    def body(self, name):
        """A pool's NodePool, to read or to change behind the product's back."""
        return self.cloud.pools[name].body

    @property
    def writes(self):
        return len(self.server.writes)

    def settings(self):
        """The provider's option, without credentials."""
        endpoints = {"api_endpoint": self.server.url, "compute_endpoint": self.server.url}
        return {"project": PROJECT, "location": self.location, "cluster": self.name, **endpoints}

    def variables(self):
        credentials = {"service_account_file": str(self.key_file)}
        return super().variables() | {"nodepool_gke": self.settings() | credentials}

    def demo_twist(self):
        self.seed_system()
        self.cloud.operation_seconds = 3
        print("The cluster is regional, Redis has a disk in each zone, and Google's own pods run beside it.")
        return {"nodepool_kubeconfig": None}

    def _resize_control_plane(self):
        seconds, self.outage_seconds = self.outage_seconds, 0
        if not seconds:
            return
        operation = self.cloud.occupy("RESIZE_CLUSTER")
        self.cluster["status"] = "RECONCILING"
        self.lab.stop_api_server()
        self.lab.control_plane.stop_controllers()  # they share its machine
        self.outages += 1

        def come_back():
            self.outage_over.wait(seconds)
            self.lab.control_plane.revive()
            self.cluster["status"] = "RUNNING"
            operation.finish()

        self._outage = threading.Thread(target=come_back, daemon=True)
        self._outage.start()
