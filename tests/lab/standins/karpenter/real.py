"""Karpenter itself, with its kwok provider. That makes bare Node objects, which the lab's kubelets then adopt."""

import json
import socket
from pathlib import Path

import yaml

from lab.api import unless_gone
from lab.mirror import Mirror
from lab.objects import ZONE
from lab.standins.karpenter.catalogue import CAPACITY_TYPE, TYPE, TYPES, offerings
from lab.standins.karpenter.claims import name_of
from lab.waiting import Worker


def definitions(directory):
    found = [yaml.safe_load(path.read_text()) for path in sorted(Path(directory).glob("*.yaml"))]
    if missing := {"NodePool", "NodeClaim", "KWOKNodeClass"} - {item["spec"]["names"]["kind"] for item in found}:
        raise RuntimeError(f"LAB_KARPENTER_CRDS names {directory}, which has no {', '.join(sorted(missing))}.")
    return found


def _instance_types():
    types = {
        name: {"name": name, "architecture": "amd64", "operatingSystems": ["linux"], "resources": size.capacity}
        for name, size in TYPES.items()
    }
    for price, labels in offerings():
        rules = [{"key": key, "operator": "In", "values": [labels[key]]} for key in (CAPACITY_TYPE, ZONE)]
        types[labels[TYPE]].setdefault("offerings", []).append({"Price": price, "Requirements": rules})
    return list(types.values())


class RealController:
    def __init__(self, lab, program):
        if [name for _index, name in socket.if_nameindex()] != ["lo"]:
            raise RuntimeError("Karpenter listens on every interface. Run this in a network namespace with only lo.")
        self._lab, self._worker = lab, Worker("kwok", lab.errors)
        types = lab.directory / "instance-types.json"
        types.write_text(json.dumps(_instance_types()))
        settings = {
            "KUBECONFIG": lab.write_kubeconfig("admin"),
            "INSTANCE_TYPES_FILE_PATH": types,
            "METRICS_PORT": lab.processes.free_port(),
            "HEALTH_PROBE_PORT": lab.processes.free_port(),
            "DISABLE_LEADER_ELECTION": "true",
            "FEATURE_GATES": "StaticCapacity=true",
        }
        self._process = lab.processes.start("karpenter", [program], env={key: str(settings[key]) for key in settings})
        self._nodes = Mirror(lab.api, "nodes", lab.errors, lambda node, gone: self._worker.soon(self._sync, node, gone))

    def stop(self):
        self._lab.processes.kill(self._process)
        self._nodes.stop()
        self._worker.stop()

    def _sync(self, node, gone):
        machines, name = self._lab.machines, name_of(node)
        if gone and name in machines:
            machines.remove(name)
        elif not gone and name not in machines and node["spec"].get("providerID", "").startswith("kwok://"):
            # Limits count a node's capacity, which kwok fills with no more than its claim asked for.
            status = {"capacity": TYPES[node["metadata"]["labels"][TYPE]].capacity}
            unless_gone(self._lab.api.patch, "nodes", name, {"status": status}, subresource="status")
            machines.adopt(node)
