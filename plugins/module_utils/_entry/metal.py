"""The modules for one's own machines."""

from __future__ import annotations

from .._kube.selection import NodeSelection
from .._metal.cluster_update import update_cluster
from .._metal.control_plane import replace_members
from .._metal.dead_node import remove_dead_node
from .._metal.maintenance_mode import set_maintenance
from .._options.modules import CLUSTER_FIELDS
from .._options.reader import Options
from .._session import Session
from .._values import Json


def gdc_cluster(session: Session, options: Options) -> Json:
    return update_cluster(session, {name: options[name] for name in CLUSTER_FIELDS})


def gdc_control_plane(session: Session, options: Options) -> Json:
    options.required("replace", "a map from each address that goes to the one that comes: {10.0.0.3: 10.0.0.4}")
    return replace_members(session, options["replace"], options["force_remove"])


def gdc_maintenance(session: Session, options: Options) -> Json:
    return set_maintenance(session, NodeSelection(options["nodes"], options["selector"]), options["state"] == "present")


def dead_node(session: Session, options: Options) -> Json:
    options.required("provider", "gdc or kubeadm")
    return remove_dead_node(session, options["name"].strip())
