"""A cluster whose controllers are stopped, with its objects written as they would leave them."""

import random
import time
from concurrent.futures import ThreadPoolExecutor

from judge.clusters import Node
from judge.court import HASH, reference
from lab import manifests
from lab.objects import ZONE, merged

MARK = "copy000"
"""In the name of every object that a larger cluster has more of."""
KEPT = "kept"
"""The label of two green nodes in five, which have too little room for all pods."""
NAMESPACES = 50
REPLICAS = (1, 1, 2, 3, 3, 4, 6, 20)
CONDITIONS = ("PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled")


def populate(api, nodes, pods, furnished=False):
    """Half the nodes are blue and hold every pod, so that every pod must be placed.

    `furnished` adds Services, network policies, StatefulSets with volumes, and all that a kubelet reports of a pod.
    """
    allocatable = {"cpu": "16", "memory": "64Gi", "pods": "110"}
    blue, green = (
        [
            Node(f"{pool}-{MARK}-{index}", {"pool": pool, ZONE: "abc"[index % 3]}, allocatable, attach_limit=64)
            for index in range(nodes // 2)
        ]
        for pool in ("blue", "green")
    )
    for node in green[: len(green) * 2 // 5]:
        node.labels[KEPT] = "true"
    homes, workloads = [blue[index % len(blue)] for index in range(pods)], []
    while homes:
        replicas = REPLICAS[len(workloads) % len(REPLICAS)]
        workloads.append(Workload(api, len(workloads), homes[:replicas], furnished))
        del homes[:replicas]
    for name in (f"team-{index}" for index in range(NAMESPACES)):
        api.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
        api.create({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "default", "namespace": name}})

    def add_node(node):
        api.create(node.manifest())
        api.patch("Node", node.name, {"spec": {"taints": []}})
        if furnished:
            api.create(node.csi_node())

    with ThreadPoolExecutor(4) as executor:
        list(executor.map(add_node, blue + green))
        list(executor.map(Workload.create, workloads))


class Workload:
    def __init__(self, api, index, homes, furnished):
        self._api, self._index, self._homes, self._furnished = api, index, homes, furnished
        self._name, self._namespace = f"app-{MARK}-{index}", f"team-{index % NAMESPACES}"
        self._rng = random.Random(index)

    def create(self):
        is_stateful = self._furnished and self._index % 10 == 7
        build = manifests.statefulset if is_stateful else manifests.deployment
        manifest = build(self._name, len(self._homes), namespace=self._namespace, **self._template())
        owner = self._create(manifest, {"observedGeneration": 1})
        if not is_stateful:
            owner = self._create(
                merged(manifest, {"kind": "ReplicaSet", "metadata": {"ownerReferences": reference(owner)}})
            )
        pods = [self._pod(owner, number, node) for number, node in enumerate(self._homes)]
        if self._index % 3 == 0:
            counts = {"expectedPods": len(pods), "currentHealthy": len(pods), "desiredHealthy": len(pods) - 1}
            budget = manifests.budget(self._name, max_unavailable=1, namespace=self._namespace)
            self._create(budget, counts | {"observedGeneration": 1, "disruptionsAllowed": 1})
        if self._furnished and self._index % 3 == 1:
            self._service(pods)
        if self._furnished and self._index % 9 == 1:
            spec = {"podSelector": {"matchLabels": {"app": self._name}}}
            self._create(self._manifest("networking.k8s.io/v1", "NetworkPolicy", self._name, spec=spec))

    def _template(self):
        """A fifth of the workloads keep their pods apart, and a fifth spread them over zones."""
        rng = self._rng
        options = {"cpu": rng.choice(["50m", "100m", "250m", "500m"]), "memory": rng.choice(["128Mi", "256Mi", "1Gi"])}
        options["container"] = {
            "image": f"lab.test/{self._name}:1",
            "env": [{"name": f"SETTING_{index}", "value": f"value-{index}-of-{self._name}"} for index in range(8)],
            "ports": [{"name": "http", "containerPort": 8080}],
            "readinessProbe": {"httpGet": {"path": "/ready", "port": "http"}},
        }
        spread = {"topologyKey": ZONE, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}
        spread["labelSelector"] = {"matchLabels": {"app": self._name}}
        placements = {0: {"one_per_node": True}, 1: {"pod_spec": {"topologySpreadConstraints": [spread]}}}
        return options | placements.get(self._index % 5, {})

    def _manifest(self, api_version, kind, name, **fields):
        metadata = {"name": name, "namespace": self._namespace}
        return merged({"apiVersion": api_version, "kind": kind, "metadata": metadata}, fields)

    def _create(self, manifest, status=None):
        created = self._api.create(manifest)
        if status:
            name, namespace = created["metadata"]["name"], created["metadata"].get("namespace")
            self._api.patch(created["kind"], name, {"status": status}, namespace, subresource="status")
        return created

    def _pod(self, owner, number, node):
        name, started = f"{self._name}-{number}", 1_700_000_000 + self._rng.randrange(10**7)
        times = [time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(started + delay)) for delay in (2, 1, 9, 9, 0)]
        conditions = [
            {"type": kind, "status": "True", "lastTransitionTime": moment}
            for kind, moment in zip(CONDITIONS, times, strict=True)
        ]
        spec = {"nodeName": node.name}
        if owner["kind"] == "StatefulSet":
            spec["volumes"] = [{"name": "data", "persistentVolumeClaim": {"claimName": self._volume(name, node)}}]
        metadata = {"ownerReferences": reference(owner), "labels": {HASH: "1"}}
        manifest = merged(owner["spec"]["template"], self._manifest("v1", "Pod", name, metadata=metadata, spec=spec))
        status = {"phase": "Running", "conditions": conditions}
        return self._create(manifest, status | (self._kubelets_report(number, times[0]) if self._furnished else {}))

    def _kubelets_report(self, number, started):
        address, image = self._address(number), f"lab.test/{self._name}"
        container = {
            "name": "main",
            "ready": True,
            "started": True,
            "restartCount": 0,
            "state": {"running": {"startedAt": started}},
            "image": f"{image}:1",
            "imageID": f"{image}@sha256:{self._index:064x}",
            "containerID": f"containerd://{self._rng.getrandbits(256):064x}",
            "user": {"linux": {"uid": 1000, "gid": 1000, "supplementalGroups": [1000]}},
            "volumeMounts": [{"name": f"kube-api-access-{self._rng.getrandbits(20):05x}", "mountPath": "/var/run"}],
        }
        addresses = {"podIP": address, "podIPs": [{"ip": address}], "hostIP": address, "hostIPs": [{"ip": address}]}
        return addresses | {"startTime": started, "containerStatuses": [container]}

    def _address(self, number):
        return f"10.{self._index // 250}.{self._index % 250}.{number + 1}"

    def _volume(self, name, node):
        self._create(manifests.volume(name, zone=node.labels[ZONE]))
        self._create(manifests.claim(name, volume=name, namespace=self._namespace), {"phase": "Bound"})
        spec = {"attacher": manifests.CSI_DRIVER, "nodeName": node.name, "source": {"persistentVolumeName": name}}
        self._create(self._manifest("storage.k8s.io/v1", "VolumeAttachment", name, spec=spec), {"attached": True})
        return name

    def _service(self, pods):
        self._create(manifests.service(self._name, namespace=self._namespace))
        endpoints = [
            {
                "addresses": [self._address(number)],
                "conditions": {"ready": True, "serving": True, "terminating": False},
                "nodeName": pod["spec"]["nodeName"],
                "targetRef": {"kind": "Pod", **{key: pod["metadata"][key] for key in ("namespace", "name", "uid")}},
            }
            for number, pod in enumerate(pods)
        ]
        fields = {"addressType": "IPv4", "endpoints": endpoints, "ports": [{"port": 8080}]}
        labels = {"labels": {"kubernetes.io/service-name": self._name}}
        self._create(self._manifest("discovery.k8s.io/v1", "EndpointSlice", self._name, metadata=labels, **fields))
