"""The record of a migration: one ConfigMap, from which any machine can continue. docs/record.md states its format."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from .._drain.marks import Originals
from .._errors import InputError, NodePoolError
from .._kube.client import KubeClient
from .._kube.objects import PREFIX
from .._kube.stored import config_maps, is_well_typed, store
from .._providers.base import Batch, Pool
from .._values import Json
from .health import Baseline, parse_workload

FORMAT = 1
PHASES = ("provision", "drain", "soak", "retire")
STATES = ("running", "held", "rolling_back", "finished")
LABEL = PREFIX + "record"
_DATA_KEY = "record.json"
_MAX_BYTES = 1_000_000
# They have defaults for a new record, but a stored one without them would mislead.
_ESSENTIAL = frozenset(("state", "batch", "phase", "completed", "soak_until", "originals", "nodes"))


@dataclass
class Record:
    provider: str
    blue: str
    green: str
    request: Json
    """The variables that must not change on the way."""
    batches: list[Json]
    blue_identity: str
    green_identity: str
    green_created: bool
    """Whether this migration made green, and so may delete it."""
    started: float
    baseline: Json
    state: str = "running"
    batch: int = 0
    phase: str = "provision"
    completed: bool = False
    """Whether `phase` has ended."""
    judged_since: float = 0.0
    drained_at: float = 0.0
    soak_until: float = 0.0
    originals: Json = field(default_factory=dict)
    nodes: Json = field(default_factory=dict)
    removed: Json = field(default_factory=dict)
    """The provider id of each node that was given up, by name."""
    moved: Json = field(default_factory=dict)
    seconds: Json = field(default_factory=dict)
    failure: str = ""
    notes: Json = field(default_factory=dict)

    @property
    def name(self) -> str:
        return record_name(self.blue, self.green)

    @property
    def finished(self) -> bool:
        return self.state == "finished"

    @property
    def current_batch(self) -> Batch:
        stored = self.batches[self.batch]
        return Batch(Pool(**stored["green"]), None if stored["nodes"] is None else tuple(stored["nodes"]))

    def has_completed(self, phase: str) -> bool:
        return PHASES.index(phase) < PHASES.index(self.phase) + self.completed

    @property
    def stage(self) -> str:
        if self.state == "running":
            return f"{self.phase} {'done' if self.completed else 'under way'}"
        return self.state.replace("_", " ")

    def describe(self) -> str:
        return f"{self.blue} to {self.green} ({self.stage})"


def stored_batch(batch: Batch) -> Json:
    return {"green": batch.green.design(), "nodes": None if batch.nodes is None else list(batch.nodes)}


def record_name(blue: str, green: str) -> str:
    """Pool names need not be legal object names."""
    return f"nodepool-migration-{hashlib.sha256(json.dumps([blue, green]).encode()).hexdigest()[:12]}"


def decode(config_map: Json) -> Record:
    metadata = config_map["metadata"]
    where = f"{metadata['namespace']}/{metadata['name']}"
    try:
        stored = json.loads(config_map["data"][_DATA_KEY], parse_constant=int)  # NaN is damage.
        version = stored.pop("format")
        if version > FORMAT:
            raise InputError(
                f"The migration record {where} has format {version}, and this release reads up to {FORMAT}. "
                "Upgrade the bluegreen.nodepool collection to go on."
            )
        record = Record(**stored)
        _check(record)
        if version != FORMAT or record.name != metadata["name"] or not stored.keys() >= _ESSENTIAL:
            raise ValueError
    except (ValueError, KeyError, TypeError, AttributeError, IndexError, RecursionError):
        raise InputError(
            f"The migration record {where} is damaged, so nothing was changed. Restore it from a backup; or delete it "
            f"(kubectl -n {metadata['namespace']} delete configmap {metadata['name']}), run hold_pool with "
            "nodepool_blue and nodepool_green set, check blue's autoscaling by hand, and migrate afresh."
        ) from None
    return record


def _check(record: Record) -> None:
    typed = is_well_typed(record)
    if not (typed and record.state in STATES and record.phase in PHASES and record.batch >= 0 and record.current_batch):
        raise ValueError
    baseline = Baseline.decode(record.baseline)
    numbers = [baseline.taken, *baseline.serving.values(), *baseline.desired.values()]
    numbers += [*record.moved.values(), *record.seconds.values(), record.request["manage_pools"]]
    whole = (
        all(isinstance(number, int | float) for number in numbers)
        and all(isinstance(marks, dict) for marks in record.nodes.values())
        and all(replace(record, batch=index).current_batch for index in range(len(record.batches)))
        and all(isinstance(start, int | float) for start in record.notes.get("paused", {}).values())
        and all(map(parse_workload, record.notes.get("resident", ())))
    )
    if not whole:
        raise ValueError


class Records:
    def __init__(self, kube: KubeClient, namespace: str) -> None:
        self._kube, self._namespace = kube, namespace
        self._path = config_maps(namespace)
        self._stored: dict[str, str] = {}

    def all(self) -> list[Record]:
        config_maps = self._kube.items(self._path, labelSelector=LABEL)
        records = [decode(config_map) for config_map in config_maps]
        self._stored = {record.name: _encode(record) for record in records}
        return records

    def save(self, record: Record) -> None:
        """Only under the lock. Writes nothing if nothing has changed."""
        text = _encode(record)
        if len(text) > _MAX_BYTES:
            raise NodePoolError("The migration record would pass the 1 MB that a ConfigMap holds. Please report this.")
        body = {"metadata": {"name": record.name, "labels": {LABEL: "migration"}}, "data": {_DATA_KEY: text}}
        if self._stored.get(record.name) != text:
            store(self._kube, self._namespace, body, exists=record.name in self._stored)
            self._stored[record.name] = text

    def delete(self, record: Record) -> None:
        self._kube.delete(f"{self._path}/{record.name}")
        self._stored.pop(record.name, None)

    def refuse_if_migrating(self, pools: Collection[str] = (), node_uids: Collection[str] = ()) -> None:
        for record in self.all():
            if not record.finished and (
                {record.blue, record.green} & set(pools) or record.nodes.keys() & set(node_uids)
            ):
                raise InputError(
                    f"The migration of {record.describe()} is unfinished and uses these nodes. "
                    "Finish it with migrate_pool, or undo it with rollback_pool, first."
                )


def _encode(record: Record) -> str:
    return json.dumps({"format": FORMAT, **asdict(record)}, separators=(",", ":"), sort_keys=True)


class RecordJournal:
    """Original values: each is stored before its change is made, and never overwritten."""

    def __init__(self, records: Records, record: Record) -> None:
        self._records = records
        self._record = record

    def remember(self, key: str, value: Any) -> None:
        self._record.originals.setdefault(key, value)
        self._records.save(self._record)

    def node_originals(self, uid: str) -> Originals:
        return dict(self._record.nodes.get(uid, {}))

    def remember_nodes(self, originals: Mapping[str, Originals]) -> None:
        for uid, values in originals.items():
            self._record.nodes[uid] = {**values, **self._record.nodes.get(uid, {})}
        if originals:
            self._records.save(self._record)

    def forget_nodes(self, marks: Collection[str]) -> None:
        """Once these marks are lifted, a later one of the same kind is someone else's."""
        for values in self._record.nodes.values():
            for mark in marks:
                values.pop(mark, None)
