"""Which of a pod's volumes hold data that exists only on its node."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator
from functools import lru_cache

from .._kube.objects import KubeObject, Pod
from .._kube.snapshot import Snapshot, Workload
from .._values import Json
from .behaviour import app_containers, is_add_on

SAFE_TO_EVICT = "cluster-autoscaler.kubernetes.io/safe-to-evict"
DISPOSABLE_VOLUMES = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes"
_ONE_NODE_KEY = re.compile(r"(hostname|/node|node-?name|node-?id|metadata\.name)$", re.IGNORECASE)
# Every node has its own, so these are ways to reach the node and not places to keep anything.
_SYSTEM_PATH = re.compile(
    r"/$|.*\.sock(et)?$|/(boot|dev|etc|lib|lib64|proc|run|sys|opt/cni|usr/(s?bin|lib|lib64|share|src)"
    r"|var/(run|lock|lib/(cni|containerd|containers|docker|kubelet)))(/|$)"
)
_DISK = re.compile(r"/dev/(sd|vd|xvd|nvme|md|dm-|disk/|mapper/)")
_TRANSIENT_PATH = re.compile(r"/(tmp|var/(tmp|cache))(/|$)")
# Not under /var/lib, where a database's or a queue's log is its data.
_LOG_PATH = re.compile(r"/var/log(/|$)|(?!/var/lib/).*(/logs?(/|$)|\.log$)")
_STATE_PATH = re.compile(r"^/var/lib/.|/(pg)?data(/|$)")
_SCRATCH_PATH = re.compile(
    r"^/(dev|etc|run|var/run|var/lib/(haproxy|nginx|varnish))(/|$)"
    r"|[/_-](\.?cache|caches|certs?|conf|conf\.d|configs?|config_out|etc|run|scratch|secrets?|sockets?|te?mp|tls)(/|$)"
)
# Not Redis or the like, which is as often a cache.
_DATABASE = re.compile(
    r"(^|/)(cassandra|clickhouse-server|couchdb|elasticsearch|influxdb|mariadb|minio|mongo|mongodb|mysql|neo4j|postgres"
    r"|postgresql|rabbitmq)([:@]|$)"
)
_is_database = lru_cache(4096)(_DATABASE.search)
_NO_STORAGE = ("configMap", "downwardAPI", "emptyDir", "projected", "secret")
_HOME_OR_LOG = re.compile(r"^/(home|root)(/|$)|/logs?(/|$)")


def is_local(volume: KubeObject) -> bool:
    """Whether a PersistentVolume's data is on the disks of particular nodes."""
    terms = ((volume.spec.get("nodeAffinity") or {}).get("required") or {}).get("nodeSelectorTerms") or ()
    expressions = [item for term in terms for item in (*term.get("matchExpressions", ()), *term.get("matchFields", ()))]
    on_one_node = any(_ONE_NODE_KEY.search(item["key"]) and len(item.get("values") or ()) == 1 for item in expressions)
    return "local" in volume.spec or "hostPath" in volume.spec or (on_one_node and len(terms) == 1)


def data_on_node(pod: Pod, workload: Workload, snapshot: Snapshot, node_returns: bool = False) -> list[str]:
    """What it loses when it leaves its node. If that returns, only what the pod's own end takes along."""
    scratch = state_volumes(pod, workload) or _bare_databases(pod, workload, snapshot)
    if node_returns:
        return scratch
    claims = [claim.name for claim, volume in snapshot.volumes_of(pod) if volume and is_local(volume)]
    return [*claims, *scratch, *(() if _only_reaches_its_node(pod) else host_paths(pod.spec, pod.annotations))]


def _only_reaches_its_node(pod: Pod) -> bool:
    """Longhorn's replicas and Rook's OSDs are accounted for apart. Of Rook's other pods, monitors have data."""
    is_rooks = "rook_cluster" in pod.labels and pod.labels.get("app") != "rook-ceph-mon"
    is_rooks = is_rooks and pod.labels.get("portable") != "false"
    return is_rooks or pod.labels.get("longhorn.io/component") == "instance-manager"


def state_volumes(pod: Pod, workload: Workload) -> list[str]:
    """Its emptyDir volumes that hold the app's state. An app that has a claim keeps its state there."""
    if pod.claims or workload.id.kind == "Job" or is_add_on(pod):
        return []
    on_disk = {
        item["name"]
        for item in _not_disposable(pod.spec, pod.annotations)
        if "emptyDir" in item and not (item["emptyDir"] or {}).get("medium")
    }
    containers = app_containers(pod, workload) if on_disk else ()
    mounts = (mount for item in containers for mount in item.get("volumeMounts") or () if not mount.get("readOnly"))
    paths = ((mount["name"], posixpath.normpath(mount["mountPath"])) for mount in mounts if mount["name"] in on_disk)
    in_doubt = workload.id.kind in ("StatefulSet", "Pod")
    return list(dict.fromkeys(f"emptyDir {name} at {path}" for name, path in paths if _is_state(path, in_doubt)))


def _bare_databases(pod: Pod, workload: Workload, snapshot: Snapshot) -> list[str]:
    """With no volume, a database writes into its container. One behind no Service is more likely a client."""
    if pod.claims or pod.annotations.get(SAFE_TO_EVICT) == "true" or DISPOSABLE_VOLUMES in pod.annotations:
        return []
    if not any(_is_database(item.get("image", "")) for item in pod.containers):
        return []
    databases = [item["name"] for item in app_containers(pod, workload) if _is_database(item.get("image", ""))]
    is_elsewhere = any(item.keys() - {"name", *_NO_STORAGE} for item in pod.volumes)
    return [f"container {name}" for name in databases if snapshot.services_of(pod) and not is_elsewhere]


def _is_state(path: str, in_doubt: bool) -> bool:
    if _SCRATCH_PATH.search(path):
        return False
    return bool(_STATE_PATH.search(path)) or (in_doubt and not _HOME_OR_LOG.search(path))


def host_paths(spec: Json, annotations: dict[str, str]) -> list[str]:
    """The directories of the node that it may write to, unless they are known to hold no data."""
    sources = {item["name"]: item["hostPath"] for item in _not_disposable(spec, annotations) if "hostPath" in item}
    containers = (*(spec.get("initContainers") or ()), *(spec.get("containers") or ())) if sources else ()
    mounts = (mount for container in containers for mount in container.get("volumeMounts") or ())
    writable = (
        (sources[mount["name"]], mount) for mount in mounts if mount["name"] in sources and not mount.get("readOnly")
    )
    return list(
        dict.fromkeys(f"hostPath {source['path']}" for source, mount in writable if _may_hold_data(source, mount))
    )


def _may_hold_data(source: Json, mount: Json) -> bool:
    path, inside = posixpath.normpath(posixpath.join(source["path"], mount.get("subPath", ""))), mount["mountPath"]
    if source.get("type") == "BlockDevice" or _DISK.match(path):
        return True
    if source.get("type") in ("Socket", "CharDevice") or _SYSTEM_PATH.match(path) or _LOG_PATH.match(path):
        return False
    return not (inside.startswith("/var/log") or (_TRANSIENT_PATH.match(path) and _TRANSIENT_PATH.match(inside)))


def _not_disposable(spec: Json, annotations: dict[str, str]) -> Iterator[Json]:
    if annotations.get(SAFE_TO_EVICT) != "true":
        disposable = {name.strip() for name in annotations.get(DISPOSABLE_VOLUMES, "").split(",")}
        yield from (item for item in spec.get("volumes") or () if item["name"] not in disposable)
