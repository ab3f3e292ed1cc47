"""Times `drain_plan_info` on 500 nodes and 10,000 pods, served by the real API server.

python -m judge.bench [NODES]. The controllers are stopped, and the objects are written as they would leave them.
"""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from lab import manifests
from lab.audit import Audit
from lab.objects import HOSTNAME, ZONE, merged, timestamp
from lab.runs import ROOT, environment

from judge.clusters import Node
from judge.court import HASH, control_plane, reference

PODS_A_NODE = 20
REPLICAS = (1, 1, 2, 3, 3, 4, 6, 20)
MOST_SECONDS, MOST_MEGABYTES = 10, 500
MODULE = "ansible_collections.bluegreen.nodepool.plugins.modules.drain_plan_info"
# The bulk of a real pod, which the plan must read and hold.
CONTAINER = {
    "env": [{"name": f"SETTING_{index}", "value": f"value-of-setting-{index}"} for index in range(8)],
    "ports": [{"name": "http", "containerPort": 8080}],
    "readinessProbe": {"httpGet": {"path": "/ready", "port": "http"}},
}
CONDITIONS = ("PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled")


def _placement(name, index):
    """A fifth of the workloads keep their pods apart, and a fifth spread them over zones."""
    if index % 5 == 0:
        return {"one_per_node": True}
    spread = {"topologyKey": ZONE, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}
    spread["labelSelector"] = {"matchLabels": {"app": name}}
    return {"pod_spec": {"topologySpreadConstraints": [spread]}} if index % 5 == 1 else {}


def _add_node(api, node):
    api.create(node.manifest())
    api.patch("nodes", node.name, {"spec": {"taints": []}})


def _add_workload(api, index, homes):
    rng, name, namespace = random.Random(index), f"app-{index}", f"team-{index % 50}"
    size = {"cpu": rng.choice(["50m", "100m", "250m", "500m"]), "memory": rng.choice(["128Mi", "256Mi", "1Gi"])}
    manifest = manifests.deployment(
        name, len(homes), namespace=namespace, container=CONTAINER, **size, **_placement(name, index)
    )
    deployment = api.create(manifest)
    api.patch("deployments", name, {"status": {"observedGeneration": 1}}, namespace, subresource="status")
    replica_set = api.create(
        merged(manifest, {"kind": "ReplicaSet", "metadata": {"ownerReferences": reference(deployment)}})
    )
    template = manifest["spec"]["template"]
    status = {
        "phase": "Running",
        "conditions": [{"type": kind, "status": "True", "lastTransitionTime": timestamp()} for kind in CONDITIONS],
    }
    for number, node in enumerate(homes):
        metadata = {"name": f"{name}-{number}", "namespace": namespace, "ownerReferences": reference(replica_set)}
        pod = {
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": metadata | {"labels": {HASH: "1"}},
            "spec": {"nodeName": node},
        }
        api.create(merged(template, pod))
        api.patch("pods", metadata["name"], {"status": status}, namespace, subresource="status")
    if index % 3 == 0:
        api.create(manifests.budget(name, max_unavailable=1, namespace=namespace))
        counts = {"expectedPods": len(homes), "currentHealthy": len(homes), "desiredHealthy": len(homes) - 1}
        status = counts | {"observedGeneration": 1, "disruptionsAllowed": 1}
        api.patch("poddisruptionbudgets", name, {"status": status}, namespace, subresource="status")


def populate(api, total):
    """Half the nodes are blue and hold every pod, so that every pod must be placed."""
    allocatable = {"cpu": "16", "memory": "64Gi", "pods": "110"}
    nodes = [
        Node(f"{pool}-{index}", {"pool": pool, ZONE: "abc"[index % 3]}, allocatable)
        for pool in ("blue", "green")
        for index in range(total // 2)
    ]
    homes, workloads = [nodes[index % (total // 2)].name for index in range(total * PODS_A_NODE)], []
    while homes:
        replicas = REPLICAS[len(workloads) % len(REPLICAS)]
        workloads.append(homes[:replicas])
        del homes[:replicas]
    for index in range(50):
        api.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": f"team-{index}"}})
        api.create(
            {
                "apiVersion": "v1",
                "kind": "ServiceAccount",
                "metadata": {"name": "default", "namespace": f"team-{index}"},
            }
        )
    with ThreadPoolExecutor(4) as executor:
        list(executor.map(lambda node: _add_node(api, node), nodes))
        list(executor.map(lambda entry: _add_workload(api, *entry), enumerate(workloads)))


def measure(plane, selector, directory):
    """Run the module as Ansible does, in a process of its own, and return its result and what it cost."""
    arguments, output = Path(directory, "arguments.json"), Path(directory, "result.json")
    options = {"kubeconfig": str(plane.write_kubeconfig()), "selector": selector}
    arguments.write_text(json.dumps({"ANSIBLE_MODULE_ARGS": options}))
    audit, started = Audit(plane.audit_log), time.monotonic()
    audit.mark()
    with output.open("w") as file:
        env = environment(directory) | {"PYTHONPATH": str(ROOT / "collections")}
        process = subprocess.Popen([sys.executable, "-m", MODULE, arguments], stdout=file, env=env)
        _, process.returncode, usage = os.wait4(process.pid, 0)
    seconds, result = time.monotonic() - started, json.loads(output.read_text())
    assert process.returncode == 0, result
    return result, seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, len(audit.requests())


def main(nodes=500):
    # With most of green leaving too there is too little room, and the plan has to prove that.
    cases = {
        "everything fits": "pool=blue",
        "too little room": f"{HOSTNAME} notin ({','.join(f'green-{index}' for index in range(nodes // 5))})",
    }
    met = True
    with control_plane() as plane, tempfile.TemporaryDirectory() as directory:
        plane.stop_controllers()
        print(f"Creating {nodes} nodes and {nodes * PODS_A_NODE} pods...", flush=True)
        populate(plane.api, nodes)
        print(f"{'':<17}{'workloads':>10}{'blocked':>9}{'seconds':>9}{'CPU seconds':>13}{'MB':>6}{'requests':>10}")
        for name, selector in cases.items():
            result, seconds, cpu, megabytes, requests = min(
                (measure(plane, selector, directory) for _ in range(3)), key=lambda run: run[1]
            )
            workloads, blocked = len(result["workloads"]), sum(item["fit"] == "no" for item in result["workloads"])
            print(
                f"{name:<17}{workloads:>10}{blocked:>9}{seconds:>9.1f}{cpu:>13.1f}{megabytes:>6.0f}{requests:>10}",
                flush=True,
            )
            met &= seconds < MOST_SECONDS and megabytes < MOST_MEGABYTES
    print(f"Best of three, at a load average of {os.getloadavg()[0]:.1f}.")
    print(f"Under {MOST_SECONDS} s and {MOST_MEGABYTES} MB: {'yes' if met else 'NO'}.")
    return not met


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
