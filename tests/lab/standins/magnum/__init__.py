"""OpenStack Magnum: a node group API, written here or the real one, over a driver that makes lab nodes."""

import contextlib
import os
import secrets
import time
import uuid
from collections import Counter

from lab.objects import is_tenant, node_of
from lab.standins import openstack_add_ons
from lab.standins.base import Pool, StandIn
from lab.standins.magnum.api import WrittenApi
from lab.standins.magnum.real import RealApi
from lab.standins.openstack import OpenStack
from lab.waiting import Worker, wait_for

FLAVORS = {"m1.small": (2, 4096), "m1.medium": (2, 8192), "m1.large": (4, 16384), "m1.xlarge": (8, 32768)}
GROUP_LABELS = {
    "heat": "magnum.openstack.org/nodegroup",
    "cluster_api": "node.cluster.x-k8s.io/nodegroup",
    "helm": "capi.stackhpc.com/node-group",
}
CLUSTER = "shop"
TICK_SECONDS = 0.1


class Magnum(StandIn):
    """With `LAB_MAGNUM_PYTHON` naming a Python that has Magnum, the API and the conductor are the real ones."""

    provider = "magnum"
    small, large = "m1.medium", "m1.xlarge"
    demo_gaps = openstack_add_ons.GAPS
    lists_machines = True

    def __init__(self, lab, driver="heat", autoscaled=False, microversion=14, node_seconds=0.1):
        super().__init__(lab)
        self.driver, self.node_seconds = driver, node_seconds
        self.keeps_deleted_rows = False
        self.paused = False  # the driver does nothing meanwhile
        self._autoscaled, self._microversion = autoscaled, microversion
        self._nodes, self._due, self._seeding = {}, {}, set()
        self._labels = {"boot_volume_size": "20"}

    def start(self):
        self.cloud = OpenStack(self.lab, dict(FLAVORS))
        self._worker = Worker("magnum", self.lab.errors)
        python = os.getenv("LAB_MAGNUM_PYTHON")
        self.api = RealApi(self.lab, python) if python else WrittenApi(self._worker, self._microversion)
        self.api.reset(
            {"uuid": str(uuid.uuid4()), "name": CLUSTER, "status": "CREATE_COMPLETE", "flavor_id": self.small}
        )
        self.api.save_cluster(api_address=self.lab.url)
        self._set_autoscaled(self._autoscaled)
        self.api.add(self._row("default-master", 1, self.small) | {"role": "master", "is_default": True})
        self.ca = self.lab.control_plane.authority.cert_file.read_text()
        self.cloud.route("GET /magnum/v1/certificates/[^/]+", lambda _: {"pem": self.ca})
        self.cloud.route("[A-Z]+ /magnum/v1.*", self._answer)
        self._worker.soon(self._tick)

    def stop(self):
        self._worker.stop()
        self.cloud.stop()

    def variables(self):
        return super().variables() | {"nodepool_magnum": {"cluster": CLUSTER, **self.cloud.settings()}}

    def seed_pool(self, name, size, machine_type=None, *, labels=None, taints=(), autoscaling=None, **fields):
        """Further keywords are fields of the node group. `default-worker` is the default group.

        Its `autoscaling` comes from the cluster's labels, of which Magnum copies only the minimum to the group.
        """
        if autoscaling:
            bounds = dict(zip(("min_node_count", "max_node_count"), autoscaling, strict=True))
            if name == "default-worker":
                self._labels |= {key: str(value) for key, value in bounds.items()}
                del bounds["max_node_count"]
            self._set_autoscaled(True)
            fields = bounds | fields
        row = self._row(name, size, machine_type or self.small) | {"is_default": name == "default-worker"}
        row |= {"node_labels": labels or {}, "node_taints": list(taints), "status": "CREATE_IN_PROGRESS"}
        row |= {"min_node_count": size if self.driver == "helm" else int(row["is_default"])}
        self._seeding.add(name)
        self.api.add(row | fields)
        wait_for(lambda: self.row(name)["status"] == "CREATE_COMPLETE" and self.is_idle(), f"node group {name}")
        self._seeding.discard(name)
        self.lab.machines.wait_ready(*self._nodes[name])
        return sorted(self._nodes[name])

    def row(self, name):
        return next((row for row in self.api.state()["groups"] if row["name"] == name), None)

    def is_idle(self):
        return not self.api.state()["cluster"]["status"].endswith("_IN_PROGRESS")

    def pools(self):
        """The default group is left out once it is empty, as it cannot be deleted."""
        with self._worker.busy:
            return {
                row["name"]: Pool(row["name"], row["flavor_id"], self._wanted(row), sorted(nodes), self._scales(row))
                for row in self.api.state()["groups"]
                for nodes in [self._nodes.get(row["name"], [])]
                if row["status"] != "DELETE_COMPLETE" and (nodes or not row["is_default"])
            }

    @property
    def writes(self):
        return len(self.cloud.web.sent("(POST|PATCH|DELETE) /magnum/.*"))

    def blind_spots(self, pool):
        @contextlib.contextmanager
        def stray():
            self.lab.machines.add("stray", {}, provider_id=self.cloud.boot("stray", self.small))
            yield
            self.lab.machines.remove("stray")
            self.cloud.destroy("stray")

        return {"stray map to no pool": stray()}

    def demo_twist(self):
        self.lab.apply(openstack_add_ons.magnum(self.driver))
        return {}

    def autoscale(self, name):
        """Add a node as the autoscaler would. Return its name."""
        with self._worker.busy:
            row = self.row(name)
            if self.driver == "heat":
                self.api.save(name, node_count=row["node_count"] + 1)
            self._add_node(row)
        self.lab.machines.wait_ready(self._nodes[name][-1])
        return self._nodes[name][-1]

    def autoscale_down(self, name):
        """Remove nodes down to the minimum, as Cluster API's autoscaler would once they have been idle for long."""
        with self._worker.busy:
            low, high = self._bounds(self.row(name))
            while low < len(self._nodes[name]) <= high:
                self._remove_node(self._nodes[name], ())

    def _answer(self, request):
        if request.method == "GET":
            return self.api.answer(request)
        what = f"{request.method} {'resize' if request.path.endswith('resize') else 'node group'}"
        return self.intercept_write(what, lambda: self.api.answer(request))

    def _row(self, name, size, flavor):
        row = {"uuid": str(uuid.uuid4()), "name": name, "node_count": size, "flavor_id": flavor, "role": "worker"}
        row |= {"min_node_count": 0, "max_node_count": None, "image_id": "fedora-coreos", "status": "CREATE_COMPLETE"}
        return row | {"labels": self.api.state()["cluster"]["labels"], "node_addresses": []}

    def _set_autoscaled(self, value):
        self._autoscaled = value
        self.api.save_cluster(labels=self._labels | {"auto_scaling_enabled": str(value)})

    def _bounds(self, row):
        """As the driver hands them to the autoscaler."""
        low, size, high = (row[key] for key in ("min_node_count", "node_count", "max_node_count"))
        labels = self._labels if row["is_default"] else {}
        if self.driver == "heat":
            return low, high or (int(labels.get("max_node_count", size + 1)) if row["is_default"] else 0)
        if self.driver == "cluster_api":
            return low, int(row["labels"].get("max_node_count", low + 1)) if high is None else high
        low, high = size if row["is_default"] and low == 1 else low, size if high is None else high
        return int(labels.get("min_node_count", low)), int(labels.get("max_node_count", high))

    def _scales(self, row):
        low, high = self._bounds(row)
        return self._autoscaled and low < high

    def _wanted(self, row):
        if row["status"].startswith("DELETE"):
            return 0
        by_bounds = self._autoscaled if self.driver == "cluster_api" else self.driver == "helm" and self._scales(row)
        if by_bounds and row["name"] not in self._seeding:
            # Cluster API keeps its replicas whatever the bounds. The autoscaler enforces only the minimum.
            return max(len(self._nodes.get(row["name"], ())), self._bounds(row)[0])
        return row["node_count"]

    def _tick(self):
        state = self.api.state()
        busy = [row for row in state["groups"] if row["status"].endswith("_IN_PROGRESS")]
        for row in () if self.paused else busy:
            self._advance(row, state["chosen"])
        if not busy and not self.paused and state["cluster"]["status"] == "UPDATE_IN_PROGRESS":
            self.api.save_cluster(status="UPDATE_COMPLETE")
        self._worker.later(TICK_SECONDS, self._tick)

    def _advance(self, row, chosen):
        name, action = row["name"], row["status"].partition("_")[0]
        nodes = self._nodes.setdefault(name, [])
        while len(nodes) != self._wanted(row) and not self._obstacle(row):
            if (
                name not in self._seeding
                and self._due.setdefault(name, time.monotonic() + self.node_seconds) > time.monotonic()
            ):
                return
            self._due.pop(name, None)
            self._add_node(row) if len(nodes) < self._wanted(row) else self._remove_node(nodes, chosen)
        if action == "DELETE" and not self.keeps_deleted_rows:
            self.api.destroy(name)
        else:
            obstacle = self._obstacle(row)
            addresses = [self.lab.machines[node].address for node in nodes if node in self.lab.machines]
            addresses = addresses if self.driver == "heat" else []  # The other drivers report none.
            status = f"{action}_{'FAILED' if obstacle else 'COMPLETE'}"
            self.api.save(name, status=status, status_reason=obstacle, node_addresses=addresses)

    def _obstacle(self, row):
        if self.driver == "helm" and not row["status"].startswith("DELETE"):
            if self._bounds(row)[0] < 1:
                return "Min node count must be greater than or equal to 1 for all node groups."
            if self._autoscaled and self._bounds(row)[0] > row["node_count"]:
                return "Min node count must be less than or equal to current node count"
        if len(self._nodes[row["name"]]) >= self._wanted(row):
            return None
        if row["flavor_id"] not in self.cloud.flavors:
            return f"Flavor {row['flavor_id']} could not be found."
        return "Quota exceeded for instances." if self.cloud.lacks_quota_for(row["flavor_id"]) else None

    def _add_node(self, row):
        name, (vcpus, ram) = f"{CLUSTER}-{secrets.token_hex(4)}-node", self.cloud.flavors[row["flavor_id"]]
        value = row["name"].lower().replace("_", "-") if self.driver == "helm" else row["name"]
        labels = {GROUP_LABELS[self.driver]: value, "node.kubernetes.io/instance-type": row["flavor_id"]}
        self.lab.machines.add(
            name,
            (row.get("node_labels") or {}) | labels,
            row.get("node_taints") or (),
            cpu=vcpus,
            memory=f"{int(ram * 0.97) - 100}Mi",
            zone=row["labels"].get("availability_zone", "nova"),
            provider_id=self.cloud.boot(name, row["flavor_id"]),
        )
        self._nodes[row["name"]].append(name)

    def _remove_node(self, nodes, chosen):
        """A chosen one where the driver honours that; else the busiest, undrained."""
        named = {self.cloud.servers[key].node for key in chosen if key in self.cloud.servers and self.driver != "helm"}
        load = Counter(node_of(pod) for pod in self.lab.pod_mirror.all() if is_tenant(pod))
        name = max(nodes, key=lambda node: (node in named, load[node]))
        self.lab.machines.remove(name)
        self.cloud.destroy(name)
        nodes.remove(name)
