"""A management cluster of Cluster API with one Cluster, whose Nodes are the lab's."""

from lab.api import ApiError
from lab.objects import merged
from lab.standins.base import Pool, StandIn
from lab.standins.cluster_api import real, resources
from lab.standins.cluster_api.cloud import Cloud
from lab.standins.cluster_api.controllers import Controllers, name_of
from lab.standins.cluster_api.resources import (
    CLASS,
    CLUSTER,
    DEPLOYMENT_NAME,
    ENTRY_NAME,
    GROUP,
    INFRASTRUCTURE,
    MAX_SIZE,
    MIN_SIZE,
    NAMESPACE,
    VERSION,
)
from lab.waiting import wait_for


def _pool_name(item):
    labels = item["metadata"].get("labels", {})
    return labels.get(ENTRY_NAME) or labels.get(DEPLOYMENT_NAME) or name_of(item)


class ClusterApi(StandIn):
    provider = "cluster_api"
    small, large = "m.large", "m.2xlarge"
    lists_machines = True

    def __init__(self, lab, version="v1beta2", topology=False, management=None):
        """`management` is another lab, if the cluster does not manage itself. `topology` gives it a ClusterClass."""
        super().__init__(lab)
        self.cloud = Cloud(lab)  # has the faults
        self.management, self.topology = management or lab, topology
        self.api = self.management.api
        self._spoken = version
        # The real manager serves both versions, and the lab reads the preferred one.
        self.is_real = real.is_wanted()
        self.version = "v1beta2" if self.is_real else version

    def start(self):
        self._audit_mark = self.management.control_plane.audit_log.stat().st_size
        if self.is_real:
            self._manager = real.Manager(self.lab, self.management.control_plane, self.cloud)
            definitions = self._manager.definitions()
        else:
            self._manager = Controllers(self.lab, self.api, self.version, self.cloud)
            definitions = resources.core_definitions(self.version)
        definitions += resources.provider_definitions(whole=self.is_real)
        self.api.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": NAMESPACE}})
        for definition in definitions:
            self.api.create(definition)
        self._kinds = {definition["spec"]["names"]["kind"] for definition in definitions}
        self._kinds.discard("IPAddress")  # Kubernetes' own hides it.
        wait_for(
            lambda: self._kinds <= {item.kind for item in self.api.discover() if GROUP in item.prefix}, "its resources"
        )
        self._manager.start()
        self._create_cluster()

    def stop(self):
        self._manager.stop()

    def _create_cluster(self):
        if self.topology:
            parts = resources.cluster_class(self.version, self.small)
            named = {"classRef": {"name": CLASS}} if self.version == "v1beta2" else {"class": CLASS}
            variables = [{"name": name, "value": self.small} for name in ("controlPlaneType", "workerType")]
            spec = {"topology": named | {"version": VERSION, "variables": variables}}
        else:
            parts = [
                resources.manifest(f"{INFRASTRUCTURE}/v1alpha7", "LabCluster", CLUSTER, {"region": "lab"}),
                resources.manifest(
                    f"{resources.CONTROL_PLANE}/v1alpha7", "LabControlPlane", "plane", {"version": VERSION}
                ),
            ]
            references = (resources.reference_to(part, self.version) for part in parts)
            spec = dict(zip(("infrastructureRef", "controlPlaneRef"), references, strict=True))
        for item in (part for part in parts if part["kind"] in self._kinds):
            self.api.create(item)
        self.create("Cluster", CLUSTER, spec)

    def create(self, kind, name, spec, **metadata):
        return self.api.create(resources.manifest(f"{GROUP}/{self.version}", kind, name, spec, **metadata))

    def patch(self, kind, name, patch):
        return self.api.patch(kind, name, patch, NAMESPACE)

    def objects(self, kind, pool=None):
        return [item for item in self.api.list(kind, NAMESPACE) if pool in (None, _pool_name(item))]

    def machine_of(self, node):
        return self.lab.api.get("nodes", node)["metadata"]["annotations"][f"{GROUP}/machine"]

    def entries(self):
        return self.objects("Cluster")[0]["spec"]["topology"].get("workers", {}).get("machineDeployments", [])

    def variables(self):
        settings = {"api_version": self._spoken} if self._spoken != self.version else {}
        if self.management is not self.lab:
            settings["management_kubeconfig"] = str(self.management.kubeconfig)
        return super().variables() | ({"nodepool_cluster_api": settings} if settings else {})

    def seed_pool(self, name, size, machine_type=None, *, labels=None, taints=(), autoscaling=None, **overrides):
        """Further keywords are laid over the MachineDeployment, or over its entry."""
        bounds = dict(zip((MIN_SIZE, MAX_SIZE), map(str, autoscaling or ()), strict=False))
        if self.topology:
            entry = {"name": name, "class": "worker"} | (
                {"metadata": {"annotations": bounds}} if bounds else {"replicas": size}
            )
            entry |= (
                {"variables": {"overrides": [{"name": "workerType", "value": machine_type}]}} if machine_type else {}
            )
            entry |= {"metadata": entry.get("metadata", {}) | {"labels": labels}} if labels else {}
            self._seed_entry(merged(entry, overrides), size)
        else:
            self._seed_deployment(name, size, machine_type or self.small, labels, taints, bounds, overrides)

        def have_joined():
            nodes = [self.lab.api.get("nodes", node) for node in self.pools()[name].nodes]
            return sum(f"{GROUP}/owner-name" in node["metadata"].get("annotations", {}) for node in nodes) == size

        wait_for(have_joined, lambda: f"pool {name} to have {size} nodes: {self.objects('MachineDeployment', name)}")
        self.lab.machines.wait_ready(*(nodes := self.pools()[name].nodes))
        return nodes

    def _seed_entry(self, entry, size):
        def is_taken():
            try:
                return self.patch(
                    "Cluster",
                    CLUSTER,
                    {"spec": {"topology": {"workers": {"machineDeployments": [*self.entries(), entry]}}}},
                )
            except ApiError as error:
                if "reconciled" not in str(error):  # the ClusterClass
                    raise
                return False

        wait_for(is_taken, "the Cluster to take the entry")
        (made,) = wait_for(lambda: self.objects("MachineDeployment", entry["name"]), "its MachineDeployment")
        self.patch("MachineDeployment", name_of(made), {"spec": {"replicas": size}})  # as the autoscaler does

    def _seed_deployment(self, name, size, machine_type, labels, taints, bounds, overrides):
        infrastructure = {"instanceType": machine_type, "image": "ubuntu-2404"}
        infrastructure = self.api.create(resources.template(INFRASTRUCTURE, "LabMachineTemplate", name, infrastructure))
        bootstrap = self.api.create(resources.bootstrap_template(name, self.version, labels, taints))
        machine = {"clusterName": CLUSTER, "version": VERSION}
        machine["bootstrap"] = {"configRef": resources.reference_to(bootstrap, self.version)}
        machine["infrastructureRef"] = resources.reference_to(infrastructure, self.version)
        # As in clusterctl's templates, the selector is left for the webhook to fill.
        spec = {"clusterName": CLUSTER, "replicas": size, "selector": {}, "template": {"spec": machine}}
        made = resources.manifest(f"{GROUP}/{self.version}", "MachineDeployment", name, spec, annotations=bounds)
        self.api.create(merged(made, overrides))

    def pools(self):
        machines, pools = self.objects("Machine"), {}
        for item in (item for item in self.objects("MachineDeployment") if item["spec"]["clusterName"] == CLUSTER):
            name, reference = _pool_name(item), item["spec"]["template"]["spec"]["infrastructureRef"]
            template = self.api.find(reference["kind"], reference["name"], NAMESPACE)
            joined = (
                own["status"]["nodeRef"]
                for own in machines
                if _pool_name(own) == name and "nodeRef" in own.get("status", {})
            )
            pools[name] = Pool(
                name,
                template and template["spec"]["template"]["spec"]["instanceType"],
                item["spec"].get("replicas", 0),
                sorted(node["name"] for node in joined),
                {MIN_SIZE, MAX_SIZE} <= item["metadata"].get("annotations", {}).keys(),
            )
        return pools

    @property
    def writes(self):
        return sum(GROUP in write.uri for write in self.management.audit.writes(since=self._audit_mark))
