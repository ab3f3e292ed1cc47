"""Stand-ins for the objects that Rook's operator writes. Nothing plays the operator, or Ceph."""

from lab import manifests
from lab.objects import HOSTNAME, merged

GROUP, NAMESPACE = "ceph.rook.io", "rook-ceph"


def ceph_cluster(health="HEALTH_OK", *checks, **spec):
    details = {name: {"severity": health} for name in checks}
    head = {"apiVersion": f"{GROUP}/v1", "kind": "CephCluster", "metadata": {"name": "main", "namespace": NAMESPACE}}
    status = {"ceph": {"health": health, **({"details": details} if checks else {})}}
    return head | {"spec": {"storage": {"useAllNodes": True}, **spec}, "status": status}


def osd(number, host=None):
    """A Deployment of one that selects its host, unless it is portable. Either kind mounts directories of the node."""
    labels = {"app": "rook-ceph-osd", "rook_cluster": NAMESPACE, "portable": str(not host).lower()}
    own = {"ceph-osd-id": str(number)}
    paths = {"devices": "/dev", "crash": f"/var/lib/rook/{NAMESPACE}/crash"}
    manifest = manifests.deployment(
        "rook-ceph-osd",
        namespace=NAMESPACE,
        labels=labels | own,
        node_selector=host and {HOSTNAME: host},
        volumes=[{"name": name, "hostPath": {"path": path}} for name, path in paths.items()],
        spec={"strategy": {"type": "Recreate"}, "selector": {"matchLabels": own}},
    )
    return merged(manifest, {"metadata": {"name": f"rook-ceph-osd-{number}", "labels": labels}})
