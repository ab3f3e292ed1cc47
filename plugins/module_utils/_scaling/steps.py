"""From the listed pools, the ledger and what exists to the steps that remain. Read-only."""

from __future__ import annotations

import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum, auto

from .._errors import InputError
from .._kube.objects import Node
from .._operations.fleet_job import Work
from .._operations.pools import no_such_pool
from .._providers.base import Change, Pool, PoolRequest, Provider
from .._secrets import sealed
from .._state.ledger import Ledger, Lineage
from .._state.record import Record
from .._values import Json, count, digest, format_duration, shown, some
from .shrink import continues, is_void, victims_of

_SUFFIX_LENGTH = 6
_LONGEST_STEM = 33  # With the suffix, the 40 characters that the strictest provider takes.


class Kind(IntEnum):
    """In the order of their turn: what was begun, then what adds room, then what takes it away."""

    RECORD = auto()
    ABANDON_SHRINK = auto()
    FINISH_SHRINK = auto()
    RESUME = auto()
    CREATE = auto()
    UPDATE = auto()
    MIGRATE = auto()
    SHRINK = auto()


_KINDS = {
    **dict.fromkeys((Kind.FINISH_SHRINK, Kind.SHRINK), "shrink"),
    **dict.fromkeys((Kind.RESUME, Kind.MIGRATE), "replace"),
    Kind.CREATE: "create",
    Kind.UPDATE: "update",
}


@dataclass(frozen=True)
class Listed:
    """One entry of `nodepool_pools`."""

    request: PoolRequest
    like: str | None = None
    revision: str = ""
    max_age: float | None = None

    @property
    def name(self) -> str:
        return self.request.name

    @property
    def asked(self) -> str:
        request = self.request
        return digest(request.size, request.machine_type, request.version, request.spec)


@dataclass(frozen=True)
class Step:
    kind: Kind
    listed: Listed
    lineage: Lineage
    """As the ledger must have it when the step begins."""
    words: str
    request: PoolRequest | None = None
    wanted: Pool | None = None
    changes: Sequence[Change] = ()
    victims: Sequence[Node] = field(default_factory=tuple)

    @property
    def work(self) -> Work:
        """A step and its continuation have the same tokens."""
        name, kind = self.listed.name, _KINDS.get(self.kind, "")
        if kind == "replace":
            tokens = [digest(name, self.lineage.successor)]
        else:
            tokens = [digest(name, change.field, change.after) for change in self.changes]
            tokens += [digest(name, kind)] if kind in ("create", "shrink") else []
        return Work(self.words, kind, tokens, begun=self.kind <= Kind.RESUME)

    def is_within(self, planned: Collection[str]) -> bool:
        settles_creation = self.kind is Kind.UPDATE and digest(self.listed.name, "create") in planned
        return settles_creation or all(token in planned for token in self.work.tokens)


@dataclass(frozen=True)
class Survey:
    provider: Provider
    pools: Mapping[str, Pool]
    records: Sequence[Record]
    ledger: Ledger

    def steps(self, listing: Sequence[Listed]) -> list[Step]:
        taken: dict[str, str] = {}
        lineages = [self._lineage(listed, listing) for listed in listing]
        for listed, lineage in zip(listing, lineages, strict=True):
            if lineage.pool in taken:
                raise InputError(
                    f"The entries {taken[lineage.pool]} and {listed.name} both mean pool {lineage.pool}. Keep one."
                )
            taken[lineage.pool] = listed.name
        steps = (step for steps in map(self._steps, listing, lineages) for step in steps)
        return sorted(steps, key=lambda step: step.kind)

    def pool_for(self, name: str) -> str:
        return self.ledger.pool_for(name, self.pools, self.records)

    def _steps(self, listed: Listed, lineage: Lineage) -> Iterator[Step]:
        """Bookkeeping must not hide the work that follows it."""
        step = self._begun_migration(listed, lineage) or self._begun_shrink(listed, lineage)
        if step is None and lineage.pool != self.ledger.lineages.get(listed.name, Lineage(listed.name)).pool:
            step = _adoption(listed, lineage)
        if step:
            yield step
        if step is None or step.kind in (Kind.RECORD, Kind.ABANDON_SHRINK):
            yield from filter(None, [self._new_step(listed, step.lineage if step else lineage)])

    def _new_step(self, listed: Listed, lineage: Lineage) -> Step | None:
        lineage = Lineage(lineage.pool, lineage.revision, lineage.unsettled)
        current = self.pools.get(lineage.pool)
        if current is None:
            return self._creation(listed)
        if current.deleting:
            raise InputError(f"Pool {current.name} is being deleted. Wait until it is gone, and run again.")
        return self._change(listed, lineage, current)

    def _staleness(self, listed: Listed, lineage: Lineage, current: Pool) -> Iterator[Change]:
        """One's own machines get their revision from maintain_nodes."""
        if listed.max_age and not self.provider.makes_machines:
            raise InputError(f"Pool {listed.name} has its own machines, so max_age cannot renew them. Take it out.")
        if listed.revision not in ("", lineage.revision) and self.provider.makes_machines:
            yield Change("revision", lineage.revision or None, listed.revision, fixed=True)
        if listed.max_age and any(time.time() - node.created > listed.max_age for node in current.nodes):
            yield Change("age", f"over {format_duration(listed.max_age)}", "new", fixed=True)

    def _refuse_revision_of_maintenance(self, listed: Listed, changes: Sequence[Change]) -> None:
        known = {*self.ledger.visited.values(), *([self.ledger.visit.revision] if self.ledger.visit else [])}
        if [change.field for change in changes if change.fixed] == ["revision"] and listed.revision in known:
            raise InputError(
                f"Pool {listed.name} would be replaced only for revision {listed.revision}, which maintain_nodes has "
                "used on this cluster. Give maintenance its revision with -e, not in the inventory; to replace the "
                "pool, give its entry a revision of its own."
            )

    def _change(self, listed: Listed, lineage: Lineage, current: Pool) -> Step | None:
        request = replace(listed.request, name=current.name, size=None)
        wanted = self.provider.design(request, current)
        if listed.request.size is not None and wanted.scaling is None:  # An autoscaler's moves are no drift.
            request = replace(request, size=listed.request.size)
            wanted = self.provider.design(request, current)
        changes = [*self.provider.changes(current, wanted), *self._staleness(listed, lineage, current)]
        self._refuse_revision_of_maintenance(listed, changes)
        what = some((f"{item.field} {shown(item.before)} -> {shown(item.after)}" for item in changes), 4)
        fixed = any(change.fixed for change in changes)
        victims = victims_of(self.provider, current, wanted) if changes and not fixed else ()
        if fixed or victims is None:
            lineage = self._with_successor(listed, lineage, current, request)
            words = f"replace {current.name} with {lineage.successor} ({what})"
            return Step(Kind.MIGRATE, listed, lineage, words, request, wanted, changes)
        if victims:
            words = f"shrink {current.name} by {some(node.name for node in victims)} ({what})"
            return Step(Kind.SHRINK, listed, lineage, words, request, wanted, changes, victims)
        if changes or lineage.unsettled:
            words = f"update {current.name} ({what})" if changes else f"wait for the nodes of {current.name}"
            return Step(Kind.UPDATE, listed, replace(lineage, unsettled=True), words, request, wanted, changes)
        return None

    def _lineage(self, listed: Listed, listing: Sequence[Listed]) -> Lineage:
        known = self.ledger.lineages.get(listed.name)
        if known and (known.pool in self.pools or known.successor in self.pools):
            return known
        pool = self.pool_for(listed.name)
        if any(pool == other.name for other in listing) or pool not in self.pools:
            return Lineage(listed.name)  # A successor that has an entry of its own stands for that one.
        return Lineage(pool, known.successor_revision or known.revision if known else "")

    def _begun_migration(self, listed: Listed, lineage: Lineage) -> Step | None:
        pair = (lineage.pool, lineage.successor)
        for record in self.records:
            if record.finished or lineage.pool not in (record.blue, record.green):
                continue
            if (record.blue, record.green) != pair:
                raise InputError(
                    f"The migration of {record.describe()} is unfinished and uses pool {lineage.pool}. "
                    "Finish it with migrate_pool, or undo it with rollback_pool, first."
                )
            if (lineage := _sealed(lineage, listed)).asked != listed.asked:
                raise InputError(
                    f"The entry for pool {listed.name} has changed since the migration of {record.describe()} began. "
                    "Put it back to finish that migration, or undo it with rollback_pool first."
                )
            return Step(Kind.RESUME, listed, lineage, f"continue {record.describe()}")
        finished = any((record.blue, record.green) == pair for record in self.records)
        if lineage.successor in self.pools and (finished or lineage.pool not in self.pools):
            return _adoption(listed, Lineage(lineage.successor, lineage.successor_revision))
        return None

    def _begun_shrink(self, listed: Listed, lineage: Lineage) -> Step | None:
        shrink = self.ledger.shrink
        if shrink is None or shrink.pool != lineage.pool:
            return None
        if not is_void(shrink, self.pools) and continues(shrink, listed.asked, listed.request.size, self.pools):
            return Step(Kind.FINISH_SHRINK, listed, lineage, f"finish removing {some(shrink.victims)}")
        return Step(Kind.ABANDON_SHRINK, listed, lineage, f"give back {some(shrink.victims)}")

    def _creation(self, listed: Listed) -> Step:
        like = self.pool_for(listed.like) if listed.like else None
        if like and like not in self.pools:
            raise no_such_pool(like, self.pools)
        wanted = self.provider.design(listed.request, self.pools.get(like or ""))
        words = f"create {wanted.name} ({count(wanted.size, 'node')}, {wanted.machine_type or 'own machines'})"
        lineage = Lineage(listed.name, listed.revision, unsettled=True)
        return Step(Kind.CREATE, replace(listed, like=like), lineage, words, listed.request, wanted)

    def _with_successor(self, listed: Listed, lineage: Lineage, blue: Pool, request: PoolRequest) -> Lineage:
        """Its name follows from the inputs alone, so that the plan and every later run agree on it."""
        inputs = (blue.name, blue.identity, listed.asked, listed.revision)
        names = (f"{_stem(listed.name)}-{digest(inputs, n)[:_SUFFIX_LENGTH]}" for n in range(len(self.pools) + 1))
        green = next(name for name in names if name not in self.pools)
        migration: Json = {
            "blue": blue.name,
            "green": green,
            "machine_type": request.machine_type,
            "size": None if request.size is None else str(request.size),
            "version": request.version,
            "green_spec": request.spec,
        }
        revision = listed.revision or lineage.revision
        return replace(lineage, successor=green, successor_revision=revision, asked=listed.asked, migration=migration)


def _adoption(listed: Listed, lineage: Lineage) -> Step:
    return Step(Kind.RECORD, listed, lineage, f"record that {lineage.pool} is now {listed.name}")


def _sealed(lineage: Lineage, listed: Listed) -> Lineage:
    """A ledger of format 1 has the secrets of a begun migration's spec as they are, and hashed them so."""
    stored, migration = lineage.migration.get("green_spec"), sealed(lineage.migration, {})
    then = replace(listed, request=replace(listed.request, spec=stored or {}))
    is_same = then.asked == lineage.asked and migration.get("green_spec") == listed.request.spec
    return replace(lineage, asked=listed.asked, migration=migration) if is_same else lineage


def _stem(name: str) -> str:
    return name[:_LONGEST_STEM].rstrip("-")
