"""A stand-in for Longhorn's manager, after its controllers and its webhook. It moves no bytes.

Like the real one, under its default policy, it moves nothing at a cordon, rebuilds one replica of a volume at a time
and only from one whose instance manager runs, and lets a node's instance manager go once one twin is safe.
"""

from lab import manifests
from lab.custom_owner import define
from lab.objects import is_ready, is_serving, merged, timestamp
from lab.waiting import Worker

GROUP, VERSION, NAMESPACE = "longhorn.io", "v1beta2", "longhorn-system"
KINDS = {"replicas": "Replica", "volumes": "Volume", "nodes": "Node", "settings": "Setting"}
TICK_SECONDS = 0.3
HOST_PATHS = ["/", "/var/lib/longhorn/engine-binaries/", "/var/lib/longhorn/unix-domain-socket/"]


def resource(plural, name, spec):
    head = {"apiVersion": f"{GROUP}/{VERSION}", "kind": KINDS[plural]}
    return head | {"metadata": {"name": name, "namespace": NAMESPACE}, "spec": spec}


def host(name, **spec):
    disks = {"default": {"allowScheduling": True, "path": "/var/lib/longhorn/", "tags": []}}
    return resource("nodes", name, {"allowScheduling": True, "evictionRequested": False, "disks": disks} | spec)


def volume(name, replicas, state="attached", **spec):
    status = {"state": state, "kubernetesStatus": {"namespace": "default", "pvcName": name}}
    return resource("volumes", name, {"numberOfReplicas": replicas, **spec}) | {"status": status}


def replica(name, node, healthy=True, **spec):
    """It runs from the start of its rebuild."""
    base = {"volumeName": name, "nodeID": node, "healthyAt": timestamp() if healthy else "", "failedAt": ""}
    return resource("replicas", f"{name}-r-{node}", base | spec) | {"status": {"currentState": "running"}}


def manager(**options):
    return manifests.daemonset("longhorn-manager", namespace=NAMESPACE, **options)


class Longhorn:
    """Use it as a context manager."""

    def __init__(self, lab):
        self._lab, self._api = lab, lab.api
        self.rebuilds = True  # whether they end
        self.fewest = {}  # for each volume, the fewest healthy replicas that it has had

    def __enter__(self):
        for plural, kind in KINDS.items():
            define(self._lab, GROUP, kind, plural, VERSION)
        self._lab.apply(manager(), wait=False)
        self._worker = Worker("longhorn", self._lab.errors)
        self._worker.soon(self._tick)
        return self

    def __exit__(self, *exception):
        self._worker.stop()
        for plural in KINDS:  # The lab's sweep would take its nodes for Kubernetes' own.
            self._api.delete("customresourcedefinitions", f"{plural}.{GROUP}")
        self._lab.wait_for(lambda: not self._api.find("apiservices", f"{VERSION}.{GROUP}"), "Longhorn to go")

    def add_volume(self, name, nodes):
        self._lab.wait_for(lambda: set(nodes) <= self._running(), "the instance managers")
        with self._worker.busy:
            self._create("volumes", volume(name, len(nodes)))
            for node in nodes:
                self._create("replicas", replica(name, node))

    def nodes_of(self, name):
        return {item["spec"]["nodeID"] for item in self._replicas(name) if _is_healthy(item)}

    def evicting(self):
        """Or closed to new replicas, or still annotated."""
        return {
            item["metadata"]["name"]
            for item in self._list("nodes")
            if item["spec"]["evictionRequested"] or not item["spec"]["allowScheduling"] or _is_annotated(item)
        }

    def _path(self, plural, name=""):
        return f"/apis/{GROUP}/{VERSION}/namespaces/{NAMESPACE}/{plural}/{name}".rstrip("/")

    def _list(self, plural):
        return self._api.request("GET", self._path(plural))["items"]

    def _create(self, plural, item):
        self._api.request("POST", self._path(plural), item)

    def _replicas(self, name):
        return [item for item in self._list("replicas") if item["spec"]["volumeName"] == name]

    def _running(self):
        return {pod["spec"]["nodeName"] for pod in self._lab.pods("instance-manager", NAMESPACE) if is_serving(pod)}

    def _tick(self):
        nodes = {item["metadata"]["name"]: item for item in self._api.list("nodes")}
        hosts = {item["metadata"]["name"]: item["spec"] for item in self._list("nodes")}
        open_nodes = {name for name, node in nodes.items() if is_ready(node) and not node["spec"].get("unschedulable")}
        for name in nodes.keys() - hosts.keys():
            self._create("nodes", host(name))
        running = self._running()
        for item in self._list("volumes"):
            self._keep_replicas(item, hosts, open_nodes & running, running)
        self._keep_instance_managers(nodes, open_nodes, running)
        self._worker.later(TICK_SECONDS, self._tick)

    def _keep_replicas(self, item, hosts, usable, running):
        name, wanted = item["metadata"]["name"], item["spec"]["numberOfReplicas"]
        replicas = self._replicas(name)
        for lost in (each for each in replicas if each["spec"]["nodeID"] not in running):
            lost["spec"]["failedAt"] = lost["spec"]["failedAt"] or self._stamp(lost, "failedAt")
        healthy = [each for each in replicas if _is_healthy(each)]
        self.fewest[name] = min(self.fewest.get(name, wanted), len(healthy))
        evicted = [each for each in healthy if hosts[each["spec"]["nodeID"]]["evictionRequested"]]
        new = [each for each in replicas if not (each["spec"]["healthyAt"] or each["spec"]["failedAt"])]
        free = sorted(usable - {each["spec"]["nodeID"] for each in replicas})
        free = [node for node in free if hosts.get(node, {}).get("allowScheduling")]
        if new and healthy and self.rebuilds:
            self._stamp(new[0], "healthyAt")
        elif evicted and len(healthy) > wanted:
            self._api.request("DELETE", self._path("replicas", evicted[0]["metadata"]["name"]))
        elif evicted and free and not new:  # It replaces a failed replica only after ten minutes.
            self._create("replicas", replica(name, free[0], healthy=False))

    def _stamp(self, item, field):
        patch, kind = {"spec": {field: timestamp()}}, {"Content-Type": "application/merge-patch+json"}
        path = self._path("replicas", item["metadata"]["name"])
        return self._api.request("PATCH", path, patch, headers=kind)["spec"][field]

    def _keep_instance_managers(self, nodes, open_nodes, running):
        pods = {pod["spec"]["nodeName"] for pod in self._lab.pods("instance-manager", NAMESPACE)}
        guarded = {item["metadata"]["name"] for item in self._api.list("poddisruptionbudgets", NAMESPACE)}
        replicas = self._list("replicas")
        safe = {
            item["spec"]["volumeName"]
            for item in replicas
            if _is_healthy(item) and item["spec"]["nodeID"] in open_nodes & running
        }
        for node in nodes:
            name, labels = f"instance-manager-{node}", {"longhorn.io/node": node}
            own = (item["spec"]["volumeName"] for item in replicas if item["spec"]["nodeID"] == node)
            if node in open_nodes and node not in pods:
                self._api.create(_instance_manager(name, node, labels))
            if node in open_nodes and name not in guarded:
                budget = manifests.budget(name, app="instance-manager", min_available=1, namespace=NAMESPACE)
                self._api.create(merged(budget, {"spec": {"selector": {"matchLabels": labels}}}))
            elif node not in open_nodes and name in guarded and safe.issuperset(own):
                self._api.delete("poddisruptionbudgets", name, NAMESPACE)


def _is_healthy(item):
    return item["spec"]["healthyAt"] and not item["spec"]["failedAt"]


def _is_annotated(item):
    return bool(item["metadata"].get("annotations"))


def _instance_manager(name, node, labels):
    volumes = [{"name": f"host-{n}", "hostPath": {"path": path}} for n, path in enumerate(HOST_PATHS)]
    labels = {"longhorn.io/component": "instance-manager", **labels}
    pod = manifests.pod("instance-manager", namespace=NAMESPACE, node=node, labels=labels, volumes=volumes)
    owner = {"apiVersion": f"{GROUP}/{VERSION}", "kind": "InstanceManager", "name": name, "uid": name}
    metadata = {"name": name, "ownerReferences": [owner | {"controller": True}]}
    return merged(pod, {"metadata": metadata, "spec": {"restartPolicy": "Never"}})
