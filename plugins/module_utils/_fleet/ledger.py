"""What converging, scaling and maintenance must remember: one ConfigMap a cluster, as docs/day-to-day.md says."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import TypeVar

from .._errors import InputError
from .._kube.client import KubeClient
from .._kube.stored import config_maps, is_well_typed, store
from .._migration.health import Baseline
from .._values import Json, some

FORMAT = 1
NAME = "nodepool-ledger"
_DATA_KEY = "ledger.json"

T = TypeVar("T")


@dataclass
class Lineage:
    """The pool that stands for one entry of `nodepool_pools`."""

    pool: str
    revision: str = ""
    unsettled: bool = False
    """A create or an update has begun, and has not been seen to end."""
    successor: str = ""
    successor_revision: str = ""
    asked: str = ""
    """A digest of the entry that the successor is made from."""
    migration: Json = field(default_factory=dict)


@dataclass
class Shrink:
    pool: str
    identity: str
    asked: str
    victims: list[str]
    provider_ids: list[str]
    scaling: Json
    """The autoscaling to bring back; empty if it was off."""
    removing: bool = False


@dataclass
class Visit:
    """The batch of nodes that is in maintenance."""

    revision: str
    nodes: list[str]
    baseline: Json
    drained: bool = False
    """From here on the user's tasks may have begun, so no failure uncordons these nodes."""
    serviced: list[str] = field(default_factory=list)


class Ledger:
    def __init__(self, kube: KubeClient, namespace: str) -> None:
        self._kube, self._namespace = kube, namespace
        self.lineages: dict[str, Lineage] = {}
        self.shrink: Shrink | None = None
        self.visit: Visit | None = None
        self.visited: dict[str, str] = {}
        """The revision of each node's last maintenance."""
        config_map = next(iter(kube.items(config_maps(namespace), fieldSelector=f"metadata.name={NAME}")), None)
        self._exists = config_map is not None
        if config_map:
            self._decode(config_map)
        self._stored = self._encode()

    def pool_for(self, name: str, pools: Mapping[str, object]) -> str:
        """A listed pool answers to its name in the inventory, whatever converging has renamed it to."""
        lineage = self.lineages.get(name)
        known = (lineage.pool, lineage.successor) if lineage else ()
        return next((candidate for candidate in known if candidate in pools), name)

    def unfinished(self) -> list[str]:
        work = [f"shrink of {self.shrink.pool}"] if self.shrink else []
        work += [f"maintenance of {some(self.visit.nodes)}"] if self.visit else []
        return work + [f"change of {item.pool}" for item in self.lineages.values() if item.unsettled]

    def refuse_if_shrinking(self, but_for: str = "") -> None:
        if self.shrink and self.shrink.pool != but_for:
            raise InputError(
                f"A shrink of pool {self.shrink.pool} is unfinished. Run scale_pool on it first: with the smaller "
                "size to finish, or with its present size to give the nodes back."
            )

    def refuse_if_maintaining(self) -> None:
        if self.visit:
            raise InputError(
                f"The maintenance of {some(self.visit.nodes)} is unfinished. Run maintain_nodes with revision "
                f"{self.visit.revision} first."
            )

    def save(self) -> None:
        """Only under the lock. Writes nothing if nothing has changed."""
        text = self._encode()
        if text == self._stored:
            return
        store(self._kube, self._namespace, {"metadata": {"name": NAME}, "data": {_DATA_KEY: text}}, self._exists)
        self._exists, self._stored = True, text

    def _encode(self) -> str:
        stored = {
            "format": FORMAT,
            "pools": {name: asdict(lineage) for name, lineage in self.lineages.items()},
            "shrink": self.shrink and asdict(self.shrink),
            "visit": self.visit and asdict(self.visit),
            "visited": self.visited,
        }
        return json.dumps(stored, separators=(",", ":"), sort_keys=True)

    def _decode(self, config_map: Json) -> None:
        where = f"{self._namespace}/{NAME}"
        try:
            stored = json.loads(config_map["data"][_DATA_KEY])
            if stored["format"] > FORMAT:
                raise InputError(
                    f"The ConfigMap {where} has format {stored['format']}, and this release reads up to {FORMAT}. "
                    "Upgrade the bluegreen.nodepool collection to go on."
                )
            self.lineages = {name: _typed(Lineage, item) for name, item in stored["pools"].items()}
            self.shrink = _typed(Shrink, stored["shrink"]) if stored["shrink"] else None
            self.visit = _typed(Visit, stored["visit"]) if stored["visit"] else None
            self.visited = dict(stored["visited"])
            if self.visit:
                Baseline.decode(self.visit.baseline)
        except (ValueError, KeyError, TypeError, AttributeError, IndexError, RecursionError):
            raise InputError(
                f"The ConfigMap {where} is damaged, so nothing was changed. Restore it from a backup; or delete it "
                f"(kubectl -n {self._namespace} delete configmap {NAME}), after which every revision counts as new."
            ) from None


def _typed(kind: type[T], stored: Json) -> T:
    item = kind(**stored)
    if not is_well_typed(item):
        raise ValueError
    return item
