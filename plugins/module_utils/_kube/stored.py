"""What the collection keeps in ConfigMaps: writing it, and checking what is read back."""

from __future__ import annotations

from dataclasses import fields
from typing import Any

from .._values import Json
from .client import ApiError, KubeClient, segment

_TYPES: dict[str, Any] = {"str": str, "bool": bool, "int": int, "float": (int, float), "Json": dict, "list": list}


def config_maps(namespace: str) -> str:
    return f"/api/v1/namespaces/{segment(namespace)}/configmaps"


def store(kube: KubeClient, namespace: str, body: Json, exists: bool) -> None:
    """`exists` may be wrong: the reply to a create can be lost, and anyone can delete the object."""
    path = config_maps(namespace)
    for is_last in (False, False, True):
        try:
            if exists:
                kube.patch(f"{path}/{body['metadata']['name']}", body)
            else:
                kube.create(path, body)
            return
        except ApiError as error:
            if is_last or error.status != (404 if exists else 409):
                raise
        exists = not exists


def is_well_typed(item: Any) -> bool:
    """Whether each field of a dataclass holds what its annotation says. The items of a list are not looked at."""
    return all(isinstance(getattr(item, part.name), _TYPES[str(part.type).partition("[")[0]]) for part in fields(item))
