"""Compute Engine's disks: which machines take which, and Google's CSI driver, which GKE's scheduler does not ask."""

DRIVER, DRIVER_ZONE, TYPE_LABEL = "pd.csi.storage.gke.io", "topology.gke.io/zone", "disk-type.gke.io/"
FAMILY = "cloud.google.com/machine-family"
_PERSISTENT = ("pd-balanced", "pd-standard", "pd-ssd", "pd-extreme")
# The first is the family's boot disk unless another is asked for.
DISK_TYPES = {
    **dict.fromkeys(("n1", "n2", "e2", "t2a"), _PERSISTENT),
    "c3": ("pd-balanced", "pd-ssd", "hyperdisk-balanced", "hyperdisk-extreme", "hyperdisk-throughput"),
    "n4": ("hyperdisk-balanced", "hyperdisk-throughput", "hyperdisk-balanced-high-availability"),
}


def family(config):
    return config["machineType"].partition("-")[0]


def add_storage_class(lab, name, disk_type, in_topology=False):
    """With `in_topology`, its volumes select nodes by their type too."""
    parameters = {"type": disk_type} | ({"use-allowed-disk-topology": "true"} if in_topology else {})
    header = {"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": name}}
    lab.api.create(
        header | {"provisioner": DRIVER, "parameters": parameters, "volumeBindingMode": "WaitForFirstConsumer"}
    )

    def provision(machine):
        segments = {DRIVER_ZONE: machine.labels[DRIVER_ZONE]} | (
            {TYPE_LABEL + disk_type: "true"} if in_topology else {}
        )
        expressions = [{"key": key, "operator": "In", "values": [value]} for key, value in segments.items()]
        terms = [{"matchExpressions": expressions}]
        spec = {"csi": {"driver": DRIVER}, "nodeAffinity": {"required": {"nodeSelectorTerms": terms}}}
        return {"metadata": {"annotations": {"pv.kubernetes.io/provisioned-by": DRIVER}}, "spec": spec}

    lab.volumes.add_class(name, provision, lambda machine: disk_type in DISK_TYPES[machine.labels[FAMILY]])
