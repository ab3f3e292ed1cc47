"""Cluster API's controllers and defaults, after the source of 1.13. Unlike them, it drains no node."""

import hashlib
import json
import re
import secrets

from lab.api import unless_gone
from lab.objects import is_ready, is_tenant, is_terminating, merged, node_of
from lab.standins.cluster_api import resources
from lab.standins.cluster_api.cloud import UNINITIALIZED, Loop, node_name
from lab.standins.cluster_api.resources import (
    CLUSTER,
    CLUSTER_NAME,
    DELETE_MACHINE,
    DEPLOYMENT_NAME,
    ENTRY_NAME,
    GROUP,
    MAX_SIZE,
    MIN_SIZE,
    NAMESPACE,
    OWNED,
)

PLURALS = ("clusters", "machinedeployments", "machinesets", "machines")
PASSED_ON = re.compile(
    r"node-role\.kubernetes\.io/|(.+\.)?(node-restriction\.kubernetes\.io|node\.cluster\.x-k8s\.io)/"
)
ROLLOUT_FIELDS = ("version", "bootstrap", "infrastructureRef", "failureDomain")
REVISION = "machinedeployment.clusters.x-k8s.io/revision"


def name_of(item):
    return item["metadata"]["name"]


def _notes(item):
    return item["metadata"].get("annotations", {})


def _is_paused(item):
    return item["spec"].get("paused") or f"{GROUP}/paused" in _notes(item)


def _owned_by(owner, items):
    uid = owner["metadata"]["uid"]
    return [item for item in items if any(ref["uid"] == uid for ref in item["metadata"].get("ownerReferences", []))]


def _owner_reference(owner, controller=True):
    identity = {"name": name_of(owner), "uid": owner["metadata"]["uid"], "controller": controller}
    return {"apiVersion": owner["apiVersion"], "kind": owner["kind"], **identity}


def _revision(item):
    spec = item["spec"]["template"]["spec"]
    return hashlib.sha256(json.dumps([spec.get(key) for key in ROLLOUT_FIELDS], sort_keys=True).encode()).hexdigest()[
        :9
    ]


def _default_replicas(annotations, old):
    """What the webhook puts in place of none."""
    if not {MIN_SIZE, MAX_SIZE} <= annotations.keys():
        return 1
    return min(max(old or 0, int(annotations[MIN_SIZE])), int(annotations[MAX_SIZE]))


def _exactly(old, new):
    """A merge patch that makes a map of texts so."""
    return dict.fromkeys(old) | new


class Controllers:
    def __init__(self, lab, api, version, cloud):
        self._lab, self._api, self._version, self._cloud = lab, api, version, cloud
        self._applied_replicas = set()  # the entries whose last server-side apply had the field

    def start(self):
        self._loop = Loop(self._api, self._lab.errors, PLURALS, self._reconcile)

    def stop(self):
        self._loop.stop()

    def _reconcile(self):
        clusters, deployments, sets, machines = (
            [
                item
                for item in self._api.list(plural, NAMESPACE)
                if item["spec"].get("clusterName", name_of(item)) == CLUSTER
            ]
            for plural in PLURALS
        )
        if not clusters or _is_paused(cluster := clusters[0]):
            return
        nodes = {name_of(node): node for node in self._lab.api.list("nodes")}
        for machine in machines:
            self._machine(machine, nodes)
        for machine_set in sets:
            self._machine_set(machine_set, _owned_by(machine_set, machines), nodes)
        for deployment in deployments:
            if not _is_paused(deployment):
                self._deployment(cluster, deployment, _owned_by(deployment, sets), machines)
        if "topology" in cluster["spec"]:
            self._topology(cluster["spec"]["topology"], deployments)

    def _create(self, kind, name, spec, **metadata):
        finalizers = [f"{GROUP}/{kind.lower()}"]
        return self._api.create(
            resources.manifest(f"{GROUP}/{self._version}", kind, name, spec, finalizers=finalizers, **metadata)
        )

    def _patch(self, item, patch, subresource=None):
        """Return whether that took a write."""
        if merged(item, patch) == item:
            return False
        unless_gone(self._api.patch, item["kind"], name_of(item), patch, NAMESPACE, subresource=subresource)
        return True

    def _delete(self, item):
        if not is_terminating(item):
            self._api.delete(item["kind"], name_of(item), NAMESPACE)

    def _finalize(self, item, dependents):
        for dependent in dependents:
            self._delete(dependent)
        if not dependents:
            self._patch(item, {"metadata": {"finalizers": None}})

    def _say(self, item, kind, message):
        conditions = [{"type": kind, "status": "False", "message": message}] if message else None
        status = {"observedGeneration": item["metadata"]["generation"], "conditions": conditions}
        self._patch(item, {"status": status}, "status")

    def _template(self, reference):
        return self._api.find(reference["kind"], reference["name"], NAMESPACE)

    def _topology(self, topology, deployments):
        made = [item for item in deployments if OWNED in item["metadata"].get("labels", {})]
        by_name = {item["metadata"]["labels"][ENTRY_NAME]: item for item in made}
        if len(by_name) < len(made):  # The whole topology stops.
            return
        entries = {entry["name"]: entry for entry in topology.get("workers", {}).get("machineDeployments", [])}
        for name in by_name.keys() - entries.keys():
            self._delete(by_name[name])
        for name, entry in entries.items():
            self._apply_entry(topology, entry, by_name.get(name))

    def _apply_entry(self, topology, entry, deployment):
        name, annotations = entry["name"], entry.get("metadata", {}).get("annotations", {})
        selected = {CLUSTER_NAME: CLUSTER, OWNED: "", ENTRY_NAME: name}
        labels = entry.get("metadata", {}).get("labels", {}) | selected
        old = deployment and deployment["spec"]["replicas"]
        is_left_alone = deployment and name not in self._applied_replicas
        replicas = entry.get("replicas", old if is_left_alone else _default_replicas(annotations, old))
        if deployment is None:
            spec = {"clusterName": CLUSTER, "replicas": replicas, "selector": {"matchLabels": selected}}
            spec["template"] = {"metadata": {"labels": labels}, "spec": self._from_class(topology, entry)}
            generated = f"{CLUSTER}-{name}-{secrets.token_hex(3)[:5]}"
            self._create("MachineDeployment", generated, spec, labels=labels, annotations=annotations)
        else:
            kept = {key: value for key, value in _notes(deployment).items() if key == REVISION}
            labels = _exactly(deployment["metadata"]["labels"], labels)
            metadata = {"labels": labels, "resourceVersion": deployment["metadata"]["resourceVersion"]}
            metadata |= {"annotations": notes} if (notes := _exactly(_notes(deployment), annotations | kept)) else {}
            spec = {"replicas": replicas, "template": {"metadata": {"labels": labels}}}
            self._patch(deployment, {"metadata": metadata, "spec": spec})
        (self._applied_replicas.add if "replicas" in entry else self._applied_replicas.discard)(name)

    def _from_class(self, topology, entry):
        given = [*topology["variables"], *entry.get("variables", {}).get("overrides", [])]
        spec = {"instanceType": {item["name"]: item["value"] for item in given}["workerType"]}
        name = f"{CLUSTER}-{entry['name']}-{secrets.token_hex(3)}"
        infrastructure = self._api.create(
            resources.template(resources.INFRASTRUCTURE, "LabMachineTemplate", name, spec)
        )
        bootstrap = self._api.create(resources.bootstrap_template(name, self._version))
        return {key: entry[key] for key in ("failureDomain", "taints") if key in entry} | {
            "clusterName": CLUSTER,
            "version": topology["version"],
            "bootstrap": {"configRef": resources.reference_to(bootstrap, self._version)},
            "infrastructureRef": resources.reference_to(infrastructure, self._version),
        }

    def _deployment(self, cluster, deployment, sets, machines):
        if is_terminating(deployment):
            self._finalize(deployment, sets)
            return
        if self._patch(deployment, self._defaults(deployment)):
            return
        spec, revision = deployment["spec"], _revision(deployment)
        if template := self._template(spec["template"]["spec"]["infrastructureRef"]):
            # The Cluster's, so it outlives the MachineDeployment.
            self._patch(template, {"metadata": {"ownerReferences": [_owner_reference(cluster, controller=False)]}})
        own = {"machine-template-hash": revision, DEPLOYMENT_NAME: name_of(deployment)}
        labels = spec["template"]["metadata"]["labels"] | own
        current = next((item for item in sets if _revision(item) == revision), None)
        if current is None:
            wanted = {key: spec[key] for key in ("clusterName", "replicas", "selector", "template")}
            wanted = merged(wanted, {"template": {"metadata": {"labels": labels}}})
            name = f"{name_of(deployment)}-{secrets.token_hex(3)[:5]}"
            self._create("MachineSet", name, wanted, labels=labels, ownerReferences=[_owner_reference(deployment)])
            return
        labels = _exactly(current["spec"]["template"]["metadata"]["labels"], labels)
        self._patch(current, {"spec": {"replicas": spec["replicas"], "template": {"metadata": {"labels": labels}}}})
        if sum("nodeRef" in item.get("status", {}) for item in _owned_by(current, machines)) >= spec["replicas"]:
            for old in (item for item in sets if item is not current):
                self._patch(old, {"spec": {"replicas": 0}})
        self._say(deployment, "Available", None)

    def _defaults(self, deployment):
        spec, ours = deployment["spec"], {CLUSTER_NAME: CLUSTER}
        selected = ours | ({} if spec.get("selector") else {DEPLOYMENT_NAME: name_of(deployment)})
        strategy = {"strategy": {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}}}
        defaults = {"replicas": _default_replicas(_notes(deployment), None)}
        defaults |= {"rollout": strategy} if self._version == "v1beta2" else strategy
        forced = {"selector": {"matchLabels": selected}, "template": {"metadata": {"labels": selected}}}
        metadata = {"labels": ours, "annotations": {REVISION: "1"}, "finalizers": [f"{GROUP}/machinedeployment"]}
        metadata["resourceVersion"] = deployment["metadata"]["resourceVersion"]
        return {"metadata": metadata, "spec": merged(merged(defaults, spec), forced)}

    def _machine_set(self, machine_set, machines, nodes):
        if is_terminating(machine_set):
            self._finalize(machine_set, machines)
            return
        template = machine_set["spec"]["template"]
        labels = template["metadata"]["labels"] | {f"{GROUP}/set-name": name_of(machine_set)}
        for machine in machines:
            self._patch(machine, {"metadata": {"labels": _exactly(machine["metadata"]["labels"], labels)}})
        lacking = machine_set["spec"]["replicas"] - len(machines)  # Those being deleted count.
        obstacle = lacking > 0 and self._preflight(template["spec"])
        progress = f"Scaling up from {len(machines)} to {machine_set['spec']['replicas']} replicas" * (lacking > 0)
        progress += f" is blocked because:\n* {obstacle}" if obstacle else ""
        for _ in range(0 if obstacle else lacking):
            name, owners = f"{name_of(machine_set)}-{secrets.token_hex(3)[:5]}", [_owner_reference(machine_set)]
            self._create("Machine", name, template["spec"], labels=labels, ownerReferences=owners)
        busy = [node_of(pod) for pod in self._lab.pod_mirror.all() if is_tenant(pod)]

        def priority(machine):
            node = node_name(name_of(machine))
            # Among equals the order may be any, so take the worst.
            marked, unwell = DELETE_MACHINE in _notes(machine), not is_ready(nodes.get(node, {}))
            return is_terminating(machine), marked, unwell and not marked, busy.count(node)

        for machine in sorted(machines, key=priority, reverse=True)[: max(0, -lacking)]:
            self._delete(machine)
        self._say(machine_set, "ScalingUp" if self._version == "v1beta2" else "MachinesCreated", progress)

    def _preflight(self, spec):
        if not (self._template(spec["infrastructureRef"]) and self._template(spec["bootstrap"]["configRef"])):
            return "A template does not exist"
        if spec.get("version", resources.VERSION).split(".")[1] != resources.VERSION.split(".")[1]:
            return f'{"The versions do not conform to the policy. " * 5}("KubeadmVersionSkew" preflight check failed)'
        return None

    def _machine(self, machine, nodes):
        name, spec = name_of(machine), machine["spec"]
        if is_terminating(machine):
            if not self._cloud.holds_deletions:
                self._cloud.destroy(name)
                self._lab.api.delete("nodes", node_name(name))
                self._finalize(machine, [])
        elif "providerID" not in spec:
            templates = map(self._template, (spec["infrastructureRef"], spec["bootstrap"]["configRef"]))
            infrastructure, bootstrap = (item["spec"]["template"]["spec"] if item else {} for item in templates)
            self._say(machine, "InfrastructureReady", obstacle := self._cloud.obstacle(infrastructure))
            if not obstacle:
                self._patch(machine, {"spec": {"providerID": self._cloud.boot(machine, infrastructure, bootstrap)}})
        elif node := nodes.get(node_name(name)):
            self._adopt(machine, node)
            self._patch(machine, {"status": {"nodeRef": {"name": name_of(node)}}}, "status")

    def _adopt(self, machine, node):
        notes = {"machine": name_of(machine), "cluster-name": CLUSTER, "cluster-namespace": NAMESPACE}
        notes |= {f"owner-{key}": machine["metadata"]["ownerReferences"][0][key] for key in ("kind", "name")}
        old = filter(None, _notes(node).get(f"{GROUP}/labels-from-machine", "").split(","))
        new = {key: value for key, value in machine["metadata"]["labels"].items() if PASSED_ON.match(key)}
        notes["labels-from-machine"] = ",".join(sorted(new))
        metadata = {
            "labels": _exactly(old, new),
            "annotations": {f"{GROUP}/{key}": text for key, text in notes.items()},
        }
        patch = {"metadata": metadata | {"resourceVersion": node["metadata"]["resourceVersion"]}}
        if UNINITIALIZED in (taints := node["spec"].get("taints", [])):
            patch["spec"] = {"taints": [taint for taint in taints if taint != UNINITIALIZED]}
        if merged(node, patch) != node:
            self._lab.api.patch("nodes", name_of(node), patch)
