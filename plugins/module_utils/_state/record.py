"""The record of a migration: one ConfigMap, from which any machine can continue. docs/record.md states its format."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from .._drain.marks import Originals, migration_owner
from .._health.baseline import Baseline
from .._kube.client import KubeClient
from .._kube.objects import PREFIX
from .._kube.snapshot import WorkloadId
from .._kube.stored import Store, UnreadableError, fields_of
from .._plan.pace import Pace
from .._providers.base import Batch, Pool
from .._typed import MALFORMED, typed
from .._values import Json

FORMAT = 2
PHASES = ("provision", "drain", "soak", "retire")
STATES = ("running", "held", "rolling_back", "rolled_back", "finished")
LABEL = PREFIX + "record"
MOST_NODES = 10_000
MOST_WORKLOADS = 50_000
_DATA_KEY = "record.json"
# They have defaults for a new record, but a stored one without them would mislead.
_ESSENTIAL = frozenset(("state", "batch", "phase", "completed", "soak_until", "originals", "nodes"))


@dataclass
class Notes:
    """What phases pass on to each other."""

    resident: dict[str, int] = field(default_factory=dict)
    """How many pods each workload had on a green that was there before."""
    stranded: list[str] = field(default_factory=list)
    """Workloads that were evicted, by consent, with no place to go."""
    soak: float | None = None
    counted_batch: int | None = None
    counted_until: float = 0.0
    """`moved` counts that batch's pods that were made up to this time."""
    gap_until: float = 0.0
    excused_restarts: dict[str, int] = field(default_factory=dict)
    """By pod UID, the restarts that fell into a gap of this migration's making."""
    untried_cron_jobs: list[str] = field(default_factory=list)
    removing: list[str] = field(default_factory=list)
    irrevocable: bool = False
    blue_lost: bool = False
    """Someone else has deleted blue."""
    paused: dict[str, float] = field(default_factory=dict)
    """By run, the start of a phase that waits for tasks on hosts."""
    elsewhere: dict[str, int] = field(default_factory=dict)
    """By node outside green, the moved pods that went there."""
    advanced_by: str = ""
    """The run that last completed a phase, and so cannot approve the stop after it."""
    told: list[str] = field(default_factory=list)
    """The news that webhooks have had."""
    silent: dict[str, str] = field(default_factory=dict)
    """By webhook, the run that has waited for it in vain."""
    at_canary: bool = False
    """The drain has stopped after the workloads that go first."""
    pace: Pace | None = None
    """Set if the batches are the steps of a surge."""
    soaked_batch: int | None = None
    """The first such step by whose end a pod had moved."""


@dataclass
class Approval:
    phase: str
    batch: int
    by: str
    at: float
    user: str
    """As the API server knows whoever ran it."""
    run: str
    void: bool = False
    """The soak that it vouched for has to be repeated."""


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
    nodes: dict[str, Originals] = field(default_factory=dict)
    removed: dict[str, str] = field(default_factory=dict)
    """The provider id of each node that was given up, by name."""
    moved: dict[str, int] = field(default_factory=dict)
    seconds: dict[str, float] = field(default_factory=dict)
    failure: str = ""
    approve_before: list[str] = field(default_factory=list)
    approvals: list[Approval] = field(default_factory=list)
    notes: Notes = field(default_factory=Notes)

    @property
    def owner(self) -> str:
        """Its name in the marks on nodes."""
        return migration_owner(self.blue, self.green)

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

    def is_approved(self, phase: str) -> bool:
        return any(self._covers(item, phase) and not item.void for item in self.approvals)

    def _covers(self, approval: Approval, phase: str) -> bool:
        """The steps of a surge are approved together."""
        return approval.phase == phase and (approval.batch == self.batch or self.notes.pace is not None)

    def needs_approval(self, phase: str) -> bool:
        """The last round of a hand-over drains and removes nothing."""
        is_over = self.has_completed(phase) or self.notes.removing or self.current_batch.nodes == ()
        return phase in self.approve_before and not (self.is_approved(phase) or is_over)

    @property
    def awaited_approval(self) -> str | None:
        """The phase before which it is waiting."""
        upcoming = PHASES[(PHASES.index(self.phase) + self.completed) % len(PHASES)]
        return upcoming if self.state == "running" and self.needs_approval(upcoming) else None

    @property
    def outcome(self) -> str:
        return {"running": "paused", "rolling_back": "held"}.get(self.state, self.state)

    @property
    def stage(self) -> str:
        if phase := self.awaited_approval:
            return f"waiting for approval to {phase}"
        if self.state == "running" and self.phase == "drain" and self.notes.at_canary:
            return "canary done"
        if self.state == "running":
            return f"{self.phase} {'done' if self.completed else 'under way'}"
        return self.state.replace("_", " ")

    def change_course(self, state: str, failure: str) -> None:
        for name in self.notes.removing:  # Or a later step would wait for these machines to end.
            self.removed.pop(name, None)
        self.state, self.failure, self.notes.removing, self.notes.at_canary = state, failure, [], False
        for approval in self.approvals:
            approval.void |= self._covers(approval, "retire")

    def describe(self) -> str:
        return f"{self.blue} to {self.green} ({self.stage})"


def stored_batch(batch: Batch) -> Json:
    return {"green": batch.green.design(), "nodes": None if batch.nodes is None else list(batch.nodes)}


def record_name(blue: str, green: str) -> str:
    """Pool names need not be legal object names."""
    return f"nodepool-migration-{hashlib.sha256(json.dumps([blue, green]).encode()).hexdigest()[:12]}"


def decode(config_map: Json) -> Record:
    metadata = config_map["metadata"]
    what = f"The migration record {metadata['namespace']}/{metadata['name']}"
    try:
        stored = fields_of(config_map, _DATA_KEY, FORMAT, what)
        if stored.pop("format") == 1:
            stored["notes"] = _notes_of_format_1(stored)
        record = typed(Record, stored)
        _check(record)
        if record.name != metadata["name"] or not stored.keys() >= _ESSENTIAL:
            raise ValueError
    except MALFORMED:
        raise UnreadableError(
            f"{what} is damaged",
            f"Restore it from a backup; or delete it (kubectl -n {metadata['namespace']} delete configmap "
            f"{metadata['name']}), run hold_pool, check blue's autoscaling by hand, and migrate afresh.",
        ) from None
    return record


def _notes_of_format_1(stored: Json) -> Json:
    """It listed only the workloads that were wholly on green, and counted each batch once."""
    notes, workloads = stored.get("notes", {}), stored["baseline"]["workloads"]
    resident = {name: workloads.get(name, (1, 1))[1] for name in notes.get("resident", ())}
    return {**notes, "resident": resident, "counted_until": stored.get("drained_at") or stored["started"]}


def _check(record: Record) -> None:
    Baseline.decode(record.baseline)
    whole = (
        record.state in STATES
        and record.phase in PHASES
        and 0 <= record.batch < len(record.batches)
        and isinstance(record.request["manage_pools"], bool)
        and all(replace(record, batch=index).current_batch for index in range(len(record.batches)))
        and all(map(WorkloadId.parse, (*record.notes.resident, *record.moved)))
    )
    if not whole:
        raise ValueError


def _fields(record: Record) -> Json:
    return {"format": FORMAT, **vars(record)}


class Records:
    def __init__(self, kube: KubeClient, namespace: str) -> None:
        self._store = Store(kube, namespace, _DATA_KEY)

    def all(self) -> list[Record]:
        records, problems = self.readable()
        if problems:
            raise problems[0]
        return records

    def readable(self) -> tuple[list[Record], list[UnreadableError]]:
        records, problems = [], []
        for config_map in self._store.read(labelSelector=LABEL):
            try:
                record = decode(config_map)
                records += [record] if record.state != "rolled_back" else []  # Which is kept only for audit.
                self._store.note(record.name, _fields(record))
            except UnreadableError as problem:
                problems.append(problem)
        return records, problems

    def save(self, record: Record) -> None:
        """Only under the lock. Writes nothing if nothing has changed."""
        self._store.write(record.name, _fields(record), {LABEL: "migration"})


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
