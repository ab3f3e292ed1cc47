"""The names of container images."""

from __future__ import annotations

import sys
from collections.abc import Iterable
from functools import lru_cache

from .._values import Json

_HUB = "docker.io"


@lru_cache(maxsize=4096)
def full_name(image: str) -> str:
    """As a container runtime lists it: with its registry, and with its digest or else its tag."""
    name, _sep, digest = image.partition("@")
    host, _sep, path = name.partition("/")
    if not (path and ("." in host or ":" in host or host == "localhost")):
        host, path = _HUB, name
    repository, _sep, tag = path.partition(":")
    if host in (_HUB, f"index.{_HUB}"):
        host, repository = _HUB, repository if "/" in repository else f"library/{repository}"
    return f"{host}/{repository}" + (f"@{digest}" if digest else f":{tag or 'latest'}")


def sizes_by_name(listed: Iterable[Json]) -> dict[str, int]:
    """A node's list of images, in a fraction of the memory: most nodes have the same ones."""
    return {sys.intern(name): item.get("sizeBytes", 0) for item in listed for name in item.get("names") or ()}
