"""From the listed pools, the ledger and what exists to the steps that remain. Read-only."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum, auto

from .._errors import InputError
from .._kube.objects import Node
from .._operations.pools import no_such_pool
from .._providers.base import Change, Pool, PoolRequest, Provider
from .._secrets import sealed
from .._state.ledger import Ledger, Lineage
from .._state.record import Record
from .._values import Json, count, shown, some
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


@dataclass(frozen=True)
class Listed:
    """One entry of `nodepool_pools`."""

    request: PoolRequest
    like: str | None = None
    revision: str = ""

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


@dataclass(frozen=True)
class Survey:
    provider: Provider
    pools: Mapping[str, Pool]
    records: Sequence[Record]
    ledger: Ledger

    def steps(self, listing: Sequence[Listed]) -> list[Step]:
        taken: dict[str, str] = {}
        for listed in listing:
            pool = self._lineage(listed).pool
            if pool in taken:
                raise InputError(f"The entries {taken[pool]} and {listed.name} both mean pool {pool}. Keep one.")
            taken[pool] = listed.name
        return sorted(filter(None, map(self.next_step, listing)), key=lambda step: step.kind)

    def next_step(self, listed: Listed) -> Step | None:
        lineage = self._lineage(listed)
        if step := self._begun_migration(listed, lineage) or self._begun_shrink(listed, lineage):
            return step
        lineage = Lineage(lineage.pool, lineage.revision, lineage.unsettled)
        current = self.pools.get(lineage.pool)
        if current is None:
            return self._creation(listed)
        if current.deleting:
            raise InputError(f"Pool {current.name} is being deleted. Wait until it is gone, and run again.")
        return self._change(listed, lineage, current)

    def _change(self, listed: Listed, lineage: Lineage, current: Pool) -> Step | None:
        request = replace(listed.request, name=current.name, size=None)
        wanted = self.provider.design(request, current)
        if listed.request.size is not None and wanted.scaling is None:  # An autoscaler's moves are no drift.
            request = replace(request, size=listed.request.size)
            wanted = self.provider.design(request, current)
        changes = self.provider.changes(current, wanted)
        # One's own machines get their revision from maintain_nodes.
        if listed.revision not in ("", lineage.revision) and self.provider.makes_machines:
            changes = [*changes, Change("revision", lineage.revision or None, listed.revision, fixed=True)]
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

    def _lineage(self, listed: Listed) -> Lineage:
        known = self.ledger.lineages.get(listed.name)
        if known and (known.pool in self.pools or known.successor in self.pools):
            return known
        if listed.name not in self.pools:
            # Without its ledger entry, a successor is known by its name and by the record that made it.
            ours = re.compile(rf"{re.escape(_stem(listed.name))}-[0-9a-f]{{{_SUFFIX_LENGTH}}}")
            for record in self.records:
                if record.finished and record.green in self.pools and ours.fullmatch(record.green):
                    return Lineage(record.green)
        return Lineage(listed.name)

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
            words = f"record that {lineage.successor} is now {listed.name}"
            return Step(Kind.RECORD, listed, Lineage(lineage.successor, lineage.successor_revision), words)
        return None

    def _begun_shrink(self, listed: Listed, lineage: Lineage) -> Step | None:
        shrink = self.ledger.shrink
        if shrink is None or shrink.pool != lineage.pool:
            return None
        if continues(shrink, listed.asked) and not is_void(shrink, self.pools):
            return Step(Kind.FINISH_SHRINK, listed, lineage, f"finish removing {some(shrink.victims)}")
        return Step(Kind.ABANDON_SHRINK, listed, lineage, f"give back {some(shrink.victims)}")

    def _creation(self, listed: Listed) -> Step:
        like = self.ledger.pool_for(listed.like, self.pools) if listed.like else None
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


def _sealed(lineage: Lineage, listed: Listed) -> Lineage:
    """A ledger of format 1 has the secrets of a begun migration's spec as they are, and hashed them so."""
    stored, migration = lineage.migration.get("green_spec"), sealed(lineage.migration, {})
    then = replace(listed, request=replace(listed.request, spec=stored or {}))
    is_same = then.asked == lineage.asked and migration.get("green_spec") == listed.request.spec
    return replace(lineage, asked=listed.asked, migration=migration) if is_same else lineage


def _stem(name: str) -> str:
    return name[:_LONGEST_STEM].rstrip("-")


def digest(*values: object) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True, default=str).encode()).hexdigest()[:12]
