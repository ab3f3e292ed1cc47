"""One migration as a module call sees it: what was asked, what is on record, and what exists."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from .._drain.marks import Marker, migration_owner
from .._drain.order import Order
from .._errors import InputError
from .._health.baseline import Baseline
from .._health.monitor import HealthRules, Monitor
from .._kube import kinds
from .._kube.objects import EXCLUDE_FROM_BALANCERS, Node
from .._kube.snapshot import Snapshot
from .._operations.exclusive import Claim
from .._operations.fleet_job import Window
from .._providers.base import Pool, PoolRequest
from .._session import Session
from .._state.ledger import Ledger
from .._state.record import Record, RecordJournal, Records
from .._values import Json
from .news import Herald
from .report import Report
from .webhooks import Receiver

DEFAULT_SOAK = 600.0


@dataclass(frozen=True)
class Request:
    blue: str
    green: PoolRequest
    auto_size: bool
    headroom: float
    """The share of green's CPU and memory that an automatic size leaves free."""
    surge: int | str | None
    """The most extra nodes at a time, as a number or a percentage of green."""
    managed: bool
    soak: float | None
    stop_after: str
    stops_at_canary: bool
    """Within the drain, which is then `stop_after`."""
    on_failure: str
    health: HealthRules
    canary: bool
    order: Order
    gap_window: Window
    only_green: bool
    repin: bool
    report_dir: str | None
    window: Window
    approve_before: tuple[str, ...]
    approved_by: str
    approved_stop: str | None
    approved_plan: Json | None
    revision: str

    @property
    def stop(self) -> str:
        """As the user said it."""
        return "canary" if self.stops_at_canary else self.stop_after

    def as_recorded(self) -> Json:
        green = self.green
        asked = {
            "machine_type": green.machine_type,
            "size": "auto" if self.auto_size else green.size,
            "version": green.version,
            **({"surge": self.surge} if self.surge else {}),
        }
        return {**asked, "green_spec": green.spec or None, "manage_pools": self.managed}


@dataclass(frozen=True)
class Call:
    """What one task asks of a migration."""

    phase: str
    reason: str | None = None
    """Instead of running the phase, fail for this reason."""
    hook_before: bool = False
    hook_after: bool = False
    receivers: Sequence[Receiver] = ()


class Migration:
    def __init__(self, session: Session, request: Request, receivers: Sequence[Receiver] = ()) -> None:
        self.session = session
        self.herald = Herald(session, receivers)
        self.run = session.run
        self.request = request
        self.policy = session.policy
        self.deadline = session.deadline()
        self.provider = session.provider
        self.cluster = session.cluster
        self.records = Records(session.kube, session.settings.namespace)
        self.blue, self.green = self.request.blue, self.request.green.name
        self.report = Report(request.report_dir, self.run, self.blue, self.green)
        self.stored: Record | None = None
        self.rolled_back: Record | None = None
        """By this call."""
        self.others: list[Record] = []
        self.pools: dict[str, Pool] = {}
        self._membership: dict[str, str | None] = {}

    def read(self) -> None:
        """The pools and the record, as they are now."""
        self.read_pools(self.cluster.load([kinds.NODES]).nodes)
        records = self.records.all()
        if self.blue not in self.pools and not any(
            (item.blue, item.green) == (self.blue, self.green) for item in records
        ):
            self._follow_blue(records)
        self.stored = next((item for item in records if (item.blue, item.green) == (self.blue, self.green)), None)
        self.others = [item for item in records if item is not self.stored and not item.finished]

    def _follow_blue(self, records: Sequence[Record]) -> None:
        """A pool answers to the name of the one that it replaced."""
        ledger = Ledger(self.session.kube, self.session.settings.namespace)
        names = ledger.names_of(self.blue, records)
        recorded = (item.blue for item in records if item.green == self.green and item.blue in names)
        blue = next(recorded, None) or ledger.pool_for(self.blue, self.pools, records)
        if blue not in (self.blue, self.green):
            self.run.say(f"{self.blue} stands for pool {blue}")
            self.blue, self.request = blue, replace(self.request, blue=blue)
            self.report = Report(self.request.report_dir, self.run, blue, self.green)

    def read_pools(self, nodes: Sequence[Node]) -> dict[str, Pool]:
        self.pools = self.provider.pools(nodes)
        members = {node.uid: pool.name for pool in self.pools.values() for node in pool.nodes}
        self._membership = {_fingerprint(node): members.get(node.uid) for node in nodes}
        return self.pools

    def nodes_of(self, pool: str, snapshot: Snapshot) -> list[Node]:
        """The provider is asked again only when a node has come, gone or changed its identity."""
        nodes = {_fingerprint(node): node for node in snapshot.nodes}
        if nodes.keys() != self._membership.keys():
            self.read_pools(snapshot.nodes)
        return [node for fingerprint, node in nodes.items() if self._membership.get(fingerprint) == pool]

    def nodes_of_both(self, snapshot: Snapshot) -> list[Node]:
        return [*self.nodes_of(self.blue, snapshot), *self.nodes_of(self.green, snapshot)]

    def other_nodes(self, snapshot: Snapshot) -> list[Node]:
        """Those that `only_green` closes."""
        own = {node.name for node in self.nodes_of_both(snapshot)}
        return [node for node in snapshot.nodes if node.name not in own and not self.session.managed.manages(node)]

    def leaving(self, snapshot: Snapshot) -> list[Node]:
        """Blue's nodes of the current batch."""
        names = self.record.current_batch.nodes
        return [node for node in self.nodes_of(self.blue, snapshot) if names is None or node.name in names]

    @property
    def unfinished(self) -> Record | None:
        return self.stored if self.stored and not self.stored.finished else None

    @property
    def record(self) -> Record:
        if self.stored is None:
            raise InputError(f"No migration of {self.blue} to {self.green} is on record. Start with migrate_pool.")
        return self.stored

    @property
    def past_return(self) -> bool:
        """Whether blue, or its share of this batch, is already on its way out."""
        blue, record = self.pools.get(self.blue), self.stored
        removing = record.notes.removing if record and record.state == "running" else ()
        if removing and self.record.notes.irrevocable:
            return True
        return blue is None or blue.deleting or not set(removing) <= {node.name for node in blue.nodes}

    @property
    def can_go_back(self) -> bool:
        """A surge grows blue again, for as long as that pool exists."""
        record, blue = self.unfinished, self.pools.get(self.blue)
        is_step = bool(record and record.notes.pace and record.current_batch.nodes)
        return not self.past_return or bool(is_step and blue and not blue.deleting)

    @property
    def has_shrunk_blue(self) -> bool:
        record = self.record
        return bool(record.notes.pace and record.removed.keys() - set(record.notes.removing))

    @property
    def blue_as_it_was(self) -> Pool:
        """Before the first step of a surge."""
        return Pool(**self.record.originals[f"pool/{self.blue}"]["design"])

    @property
    def is_blue_lost(self) -> bool:
        """Whether something else has deleted it. In the last round of a hand-over it is gone by our hand."""
        blue, record = self.pools.get(self.blue), self.record
        return (blue is None or blue.deleting) and not record.notes.removing and record.current_batch.nodes != ()

    @property
    def soak_seconds(self) -> float:
        """Only this very run's `-e` shortens a soak that is on record: an inventory's value may be for other days."""
        asked, recorded = self.request.soak, self.unfinished.notes.soak if self.unfinished else None
        if recorded is None:
            return DEFAULT_SOAK if asked is None else asked
        return asked if asked is not None and (asked > recorded or "soak" in self.run.extra_options) else recorded

    @property
    def claim(self) -> Claim:
        nodes = [node for name in (self.blue, self.green) if name in self.pools for node in self.pools[name].nodes]
        return Claim(migration_owner(self.blue, self.green), nodes=nodes)

    def save(self) -> None:
        self.records.save(self.record)

    def enter(self, phase: str) -> None:
        self.record.phase, self.record.completed = phase, False
        self.save()

    @property
    def journal(self) -> RecordJournal:
        return RecordJournal(self.records, self.record)

    @property
    def marker(self) -> Marker:
        return Marker(self.cluster, self.record.owner, self.journal)

    @cached_property
    def baseline(self) -> Baseline:
        return Baseline.decode(self.record.baseline)

    def monitor(self, with_gates: bool = True) -> Monitor:
        rules = self.request.health if with_gates else replace(self.request.health, gates=())
        rules = replace(rules, ignore=[*rules.ignore, *self.record.notes.stranded])
        return Monitor(self.cluster, rules, self.baseline, self.record.judged_since, self.record.notes)


def _fingerprint(node: Node) -> str:
    labels = frozenset(pair for pair in node.labels.items() if pair[0] != EXCLUDE_FROM_BALANCERS)
    return f"{node.uid} {node.provider_id} {hash(labels)}"
