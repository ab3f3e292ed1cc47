"""Which of Compute Engine's machines can attach which disks. The scheduler does not know, and places a pod anyway."""

from __future__ import annotations

import re

from .._values import at
from .objects import TYPE_LABEL, KubeObject, Node

DISK_TYPE_LABEL = "disk-type.gke.io/"
_PERSISTENT = frozenset(("pd-standard", "pd-balanced", "pd-ssd", "pd-extreme"))
DISK_TYPES = _PERSISTENT | {
    f"hyperdisk-{name}" for name in ("balanced", "balanced-high-availability", "extreme", "ml", "throughput")
}
_USUAL = frozenset(("pd-standard", "pd-balanced", "pd-ssd", "hyperdisk-balanced"))
# The usual types that each family lacks, as GKE's autoscaler has them.
_LACKING = {
    r"a2|c2d?|e2|ek|g2|n1|n2d?|t2[ad]": frozenset(("hyperdisk-balanced",)),
    r"a3|c3d?|z3": frozenset(("pd-standard",)),
    r"h3": frozenset(("pd-standard", "pd-ssd")),
    r"[a-z][4-9][a-z]?|ct6e|tpu7x": _PERSISTENT,
}


def family_of(machine_type: str | None) -> str:
    name = (machine_type or "").partition("-")[0]
    return "n1" if name == "custom" else name


def family_lacks(family: str) -> frozenset[str]:
    return next((types for pattern, types in _LACKING.items() if re.fullmatch(pattern, family)), frozenset())


def node_lacks(node: Node) -> frozenset[str]:
    """Newer nodes list their types."""
    listed = {name for name in DISK_TYPES if node.labels.get(DISK_TYPE_LABEL + name) == "true"}
    return DISK_TYPES - listed if listed else family_lacks(family_of(node.labels.get(TYPE_LABEL)))


def is_google_disk(volume: KubeObject) -> bool:
    return "gcePersistentDisk" in volume.spec or at(volume.spec, "csi.driver") == "pd.csi.storage.gke.io"


def declared_type(volume: KubeObject, storage_class: KubeObject | None) -> str | None:
    """A class tells only of a disk that it has made, and that nothing has converted since."""
    if volume.spec.get("volumeAttributesClassName"):
        return None
    name = at(volume.spec, "csi.volumeAttributes.type")
    is_made = "pv.kubernetes.io/provisioned-by" in volume.annotations
    if not name and is_made and storage_class and storage_class.created <= volume.created:
        parameters = {key.lower(): value for key, value in (storage_class.raw.get("parameters") or {}).items()}
        name = parameters.get("type", "pd-standard").lower()
    return name if name in DISK_TYPES else None


def possible_types(declared: str | None, home: Node) -> frozenset[str]:
    """Of a disk that `home` attaches."""
    return (frozenset((declared,)) if declared else _USUAL) - node_lacks(home)
