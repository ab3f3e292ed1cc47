"""Keeps the copy of a large cluster small."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from .._values import Json, at
from .images import sizes_by_name
from .kinds import NODES, PODS, REPLICA_SETS, Kind

UNREAD_CONDITIONS = ("Initialized", "PodReadyToStartContainers")
UNREAD_STATUS = ("hostIPs", "podIPs", "containerID", "user", "volumeMounts")
"""Of a pod, and of its containers."""


def lean_view(kind: Kind[Any], raw: Json) -> Any:
    return kind.view(_trimmed(kind, raw))


def lean_views(kind: Kind[Any], items: Iterable[Json]) -> Iterator[Any]:
    """Neighbours in a list, such as a workload's pods, share what is equal in them: views never change."""
    previous: Json = {}
    for raw in items:
        _share(_trimmed(kind, raw), previous)
        yield kind.view(previous := raw)


def _trimmed(kind: Kind[Any], raw: Json) -> Json:
    """Without the bulky parts that nothing reads."""
    metadata, status = raw["metadata"], raw.get("status") or {}
    metadata.pop("managedFields", None)
    (metadata.get("annotations") or {}).pop("kubectl.kubernetes.io/last-applied-configuration", None)
    if (images := status.pop("images", None)) and kind is NODES:
        status["imageSizes"] = sizes_by_name(images)
    if kind is REPLICA_SETS:
        owners = metadata.get("ownerReferences") or ()
        has_deployment = any(
            item.get("controller") and (item["apiVersion"], item["kind"]) == ("apps/v1", "Deployment")
            for item in owners
        )
        if has_deployment or not raw["spec"].get("replicas"):
            raw["spec"].pop("template", None)
    if kind is PODS:
        _trim_pod_status(status)
    return raw


def _trim_pod_status(status: Json) -> None:
    containers = (*(status.get("initContainerStatuses") or ()), *(status.get("containerStatuses") or ()))
    for part in (status, *containers):
        for key in UNREAD_STATUS:
            part.pop(key, None)
    if not any(item.get("restartCount") for item in containers):  # Then the pod's own start says as much.
        for item in containers:
            (at(item, "state.running") or {}).pop("startedAt", None)
    if conditions := status.get("conditions"):
        status["conditions"] = [item for item in conditions if item["type"] not in UNREAD_CONDITIONS]


def _share(own: Any, other: Any) -> None:
    """Replaces each part of `own` by the equal one of `other`."""
    for key in own.keys() & other.keys() if isinstance(own, dict) else range(min(len(own), len(other))):
        mine, theirs = own[key], other[key]
        if type(mine) is not type(theirs):
            continue
        if mine == theirs:
            own[key] = theirs
        elif isinstance(mine, (dict, list)):
            _share(mine, theirs)
