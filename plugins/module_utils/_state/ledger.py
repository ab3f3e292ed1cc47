"""What converging, scaling and maintenance must remember: one ConfigMap a cluster, as docs/day-to-day.md says."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from .._health.baseline import Baseline
from .._kube.client import KubeClient
from .._kube.stored import Store, UnreadableError, fields_of
from .._typed import MALFORMED, typed
from .._values import Json, some
from .record import Record

FORMAT = 2
NAME = "nodepool-ledger"
_DATA_KEY = "ledger.json"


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
class Watch:
    """What the health of a drain outside a migration is judged by."""

    baseline: Json
    moved: list[str] = field(default_factory=list)
    judged_since: float = 0.0
    """After a failure, restarts count anew."""
    drained_at: float = 0.0
    gap_until: float = 0.0
    excused_restarts: dict[str, int] = field(default_factory=dict)
    hooks: dict[str, str] = field(default_factory=dict)
    """For each hook, the run that was last asked to run it."""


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
    size: int | None = None
    """The pool's, when it began."""
    watch: Watch | None = None


@dataclass
class MaintenanceBatch:
    """The batch of nodes that is in maintenance."""

    revision: str
    nodes: list[str]
    baseline: Json
    drained: bool = False
    """From here on the user's tasks may have begun, so no failure uncordons these nodes."""
    serviced: list[str] = field(default_factory=list)
    watch: Watch | None = None

    @property
    def in_hand(self) -> str | None:
        """The one node that the tasks may have left half done, since they take one after another."""
        return min((name for name in self.nodes if name not in self.serviced), default=None) if self.drained else None


class Ledger:
    def __init__(self, kube: KubeClient, namespace: str) -> None:
        self._store, self._namespace = Store(kube, namespace, _DATA_KEY), namespace
        self.lineages: dict[str, Lineage] = {}
        self.shrink: Shrink | None = None
        self.visit: MaintenanceBatch | None = None
        self.visited: dict[str, str] = {}
        """The revision of each node's last maintenance."""
        self.baking = False
        """A pause between waves has begun, and has not passed."""
        for config_map in self._store.read(fieldSelector=f"metadata.name={NAME}"):
            self._decode(config_map)
        self._store.note(NAME, self._fields())

    def names_of(self, name: str, records: Sequence[Record]) -> list[str]:
        """A name, and then those of the pools that took its place, whichever playbook replaced them."""
        lineage = self.lineages.get(name)
        names = [name, *filter(None, (lineage.pool, lineage.successor) if lineage else ())]
        for record in sorted(records, key=lambda record: record.started):
            if record.finished and record.blue in names:
                names.append(record.green)
        return names

    def pool_for(self, name: str, pools: Mapping[str, object], records: Sequence[Record]) -> str:
        """A pool answers to the name of the one that it replaced."""
        names = self.names_of(name, records)
        known = names[1:] if name in self.lineages else names
        return next((candidate for candidate in known if candidate in pools), name)

    def unfinished(self) -> list[str]:
        work = [f"shrink of {self.shrink.pool}"] if self.shrink else []
        work += [f"maintenance of {some(self.visit.nodes)}"] if self.visit else []
        work += ["bake between waves"] if self.baking else []
        return work + [f"change of {item.pool}" for item in self.lineages.values() if item.unsettled]

    def save(self) -> None:
        """Only under the lock. Writes nothing if nothing has changed."""
        self._store.write(NAME, self._fields(), {})

    def _fields(self) -> Json:
        work = {"shrink": self.shrink, "visit": self.visit, "baking": self.baking}
        return {"format": FORMAT, "pools": self.lineages, "visited": self.visited, **work}

    def _decode(self, config_map: Json) -> None:
        what = f"The ConfigMap {self._namespace}/{NAME}"
        try:
            stored = fields_of(config_map, _DATA_KEY, FORMAT, what)
            self.lineages = typed(dict[str, Lineage], stored["pools"])
            self.shrink = typed(Shrink, stored["shrink"]) if stored["shrink"] else None
            self.visit = typed(MaintenanceBatch, stored["visit"]) if stored["visit"] else None
            self.visited = typed(dict[str, str], stored["visited"])
            self.baking = typed(bool, stored.get("baking", False))
            for holder in (self.visit, self.visit and self.visit.watch, self.shrink and self.shrink.watch):
                if isinstance(holder, MaintenanceBatch | Watch):
                    Baseline.decode(holder.baseline)
        except MALFORMED:
            raise UnreadableError(
                f"{what} is damaged",
                f"Restore it from a backup; or delete it (kubectl -n {self._namespace} delete configmap {NAME}), "
                "after which every revision counts as new.",
            ) from None
