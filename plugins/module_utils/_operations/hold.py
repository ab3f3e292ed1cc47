"""Makes unfinished work safe to leave. Kubernetes comes first, and needs no cloud, no record and no room to write."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial

from .._drain.detach import detached_pods, reattach_all
from .._drain.marks import (
    CLOSING,
    MAINTENANCE,
    MARKS_ANNOTATION,
    NODE_DRAIN,
    Mark,
    Marker,
    has_damaged_marks,
    is_set,
    marks_of,
    shrink_owner,
)
from .._errors import NodePoolError
from .._kube import kinds
from .._kube.objects import DETACHED_ANNOTATION, Node
from .._kube.snapshot import Snapshot
from .._kube.stored import UnreadableError
from .._session import Session
from .._state.ledger import Ledger, Shrink
from .._state.record import Record, RecordJournal, Records
from .._values import some
from .autoscaling import resume_autoscaling
from .drain import named
from .pools import read_pools
from .reopen import reopen_nodes


@dataclass
class Outcome:
    lines: list[str] = field(default_factory=list)
    """How things stand."""
    problems: list[str] = field(default_factory=list)
    """What is still to do."""

    @contextmanager
    def attempt(self, consequence: str) -> Iterator[None]:
        """No failure of one part may keep the hold from the next."""
        try:
            yield
        except UnreadableError as error:
            self.problems.append(error.in_brief)
        except NodePoolError as error:
            self.problems.append(f"{consequence}: {error}")


class MigrationHold:
    def __init__(self, session: Session, records: Records, record: Record, outcome: Outcome) -> None:
        self._session, self._records, self.record, self._outcome = session, records, record, outcome
        self._journal = RecordJournal(records, record)
        self.marker = Marker(session.cluster, record.owner, self._journal)

    def is_needed(self, snapshot: Snapshot) -> bool:
        notes = self.record.notes
        if notes.blue_lost or (notes.removing and notes.irrevocable):
            return False
        return self.record.state != "held" or any(
            self.marker.ours(node).keys() & set(CLOSING) for node in snapshot.nodes
        )

    def reopen(self, failure: str = "") -> None:
        """Pods re-attached, and both pools schedulable."""
        record, cluster, lines = self.record, self._session.cluster, self._outcome.lines
        if record.notes.blue_lost:
            reattach_all(cluster, cluster.read_afresh(kinds.WORKLOAD_KINDS))
            record.failure = self._session.run.masked(failure or record.failure)[:4000]
            self._save()
            lines.append(f"Something else has deleted pool {record.blue}, so there is no way back to it.")
            return
        if doomed := set(record.notes.removing):
            reopen_nodes(
                cluster, self.marker, lambda now: [node for node in now.nodes if node.name not in doomed], CLOSING
            )
            if self._removal_has_begun():
                if record.notes.pace and record.notes.irrevocable:
                    lines.append(f"The removal of {some(sorted(doomed))} has begun, and all other nodes are open.")
                else:
                    lines.append(f"Pool {self._given_up} is being removed, and the workloads have left it.")
                return
        # First, so that no later run takes the drain or the soak for done.
        record.change_course("held", self._session.run.masked(failure or record.failure)[:4000])
        self._save()
        reopen_nodes(cluster, self.marker, lambda now: now.nodes, CLOSING)
        self._journal.forget_nodes(CLOSING)
        self._save()
        left = detached_pods(cluster.read_afresh([kinds.PODS]))
        pods = f"{some(pod.key for pod in left)} must stay detached for now" if left else "no pod is detached"
        lines.append(
            f"The migration is on hold: {record.blue} is schedulable, {pods}, "
            f"and what has moved to {record.green} stays there."
        )

    def frozen_pools(self) -> list[str]:
        """It asks the provider only if the migration has turned autoscaling off."""
        record, frozen = self.record, []
        names = [name for name in (record.blue, record.green) if f"scaling/{name}" in record.originals]
        if names and not record.notes.removing:
            with self._outcome.attempt(f"The autoscaling of {' and '.join(names)} may still be off"):
                pools = read_pools(self._session)
                frozen = [name for name in names if name in pools and not (pools[name].scaling or pools[name].deleting)]
        return frozen

    def resume_autoscaling(self) -> None:
        record, problems = self.record, len(self._outcome.problems)
        for name in (record.blue, record.green) if not record.notes.removing else ():
            with self._outcome.attempt(f"The autoscaling of {name} may still be off"):
                if len(self._outcome.problems) == problems:
                    resume_autoscaling(self._session, name, record.originals.get(f"scaling/{name}"))

    def _save(self) -> None:
        with self._outcome.attempt("The record could not be brought up to date"):
            self._records.save(self.record)

    @property
    def _given_up(self) -> str:
        return self.record.green if self.record.state == "rolling_back" else self.record.blue

    def _removal_has_begun(self) -> bool:
        """Only the provider knows whether it has taken the request, and a pod must not land on a machine that ends."""
        notes, nodes = self.record.notes, self._session.cluster.read_afresh([kinds.NODES]).nodes
        if notes.irrevocable or not set(notes.removing) <= {node.name for node in nodes}:
            return True
        with self._outcome.attempt(f"{some(notes.removing)} stay cordoned, since their removal may have begun"):
            pool = self._session.provider.pools(nodes).get(self._given_up)
            return pool is None or pool.deleting
        return True


class ClusterHold:
    """Whatever any job has left, whichever pools this run names."""

    def __init__(self, session: Session, wanted: Callable[[str], bool]) -> None:
        """`wanted` tells, by the owner that their marks name, which jobs to hold."""
        self._session, self._wanted, self.outcome = session, wanted, Outcome()
        self._snapshot = session.cluster.read_afresh(kinds.WORKLOAD_KINDS)
        records = Records(session.kube, session.settings.namespace)
        self._records: list[Record] = []
        self._ledger: Ledger | None = None
        with self.outcome.attempt("The records cannot be read"):
            self._records, unreadable = records.readable()
            self.outcome.problems += [error.in_brief for error in unreadable]
        self._records_are_whole = not self.outcome.problems
        with self.outcome.attempt("The ledger cannot be read"):
            self._ledger = Ledger(session.kube, session.settings.namespace)
        unfinished = (record for record in self._records if not record.finished and wanted(record.owner))
        self.migrations = [MigrationHold(session, records, record, self.outcome) for record in unfinished]

    @property
    def _shrink(self) -> Shrink | None:
        shrink = self._ledger.shrink if self._ledger else None
        return shrink if shrink and not shrink.removing and self._wanted(shrink_owner(shrink.pool)) else None

    def todo(self) -> list[str]:
        """What Kubernetes needs, in words."""
        todo = [f"make {item.record.blue} schedulable" for item in self.migrations if item.is_needed(self._snapshot)]
        todo += [f"reopen {some(names)}" for names in self._abandoned().values()]
        todo += [f"call off the shrink of {self._shrink.pool}"] if self._shrink else []
        if detached := detached_pods(self._snapshot):
            todo.append(f"re-attach {some(pod.key for pod in detached)}")
        return todo

    def frozen_pools(self) -> list[str]:
        return [name for item in self.migrations for name in item.frozen_pools()]

    def carry_out(self) -> None:
        cluster = self._session.cluster
        for item in self.migrations:
            item.reopen()
        for owner, names in self._abandoned().items():
            # A record that cannot be read may yet be restored, and its pools must keep their idle nodes.
            marks = tuple(Mark) if self._records_are_whole or not owner.startswith("migration") else CLOSING
            reopen_nodes(cluster, Marker(cluster, owner), named(names), marks)
            self.outcome.lines.append(f"Reopened {some(names, 10)}, which the {owner or 'last run'} had left marked.")
        if detached_pods(self._snapshot):
            reattach_all(cluster, cluster.read_afresh(kinds.WORKLOAD_KINDS))
        for item in self.migrations:
            item.resume_autoscaling()
        self._close_upkeep()

    def _close_upkeep(self) -> None:
        ledger, shrink = self._ledger, self._shrink
        if ledger and shrink:
            with self.outcome.attempt(
                f"The shrink of {shrink.pool} is still on record, and its autoscaling may be off"
            ):
                pool = read_pools(self._session).get(shrink.pool) if shrink.scaling else None
                if pool and pool.identity == shrink.identity:
                    resume_autoscaling(self._session, shrink.pool, shrink.scaling)
                ledger.shrink = None
                ledger.save()
                self.outcome.lines.append(f"The shrink of {shrink.pool} is called off, and the pool keeps its size.")

    def _abandoned(self) -> dict[str, list[str]]:
        """By owner, the nodes with marks that are for no migration on record to lift, and that may go."""
        on_record = {record.owner for record in self._records}
        journaled = {uid for record in self._records for uid in record.nodes}
        found: dict[str, list[str]] = {}
        for node in self._snapshot.nodes:
            marks = marks_of(node)
            relevant = (mark for mark in marks.originals if self._records_are_whole or mark in CLOSING)
            for owner in {marks.owner_of(mark) for mark in relevant} - on_record:
                if self._wanted(owner) and not self._why_it_stays(node, owner) and (owner or node.uid not in journaled):
                    found.setdefault(owner, []).append(node.name)
        return found

    def _why_it_stays(self, node: Node, owner: str) -> str:
        ledger = self._ledger
        if owner == NODE_DRAIN:
            return "node_drain closed them; its state schedulable reopens them"
        if ledger is None and not owner.startswith("migration"):
            return "nothing says whether they are fit for pods"
        if ledger and ledger.shrink and ledger.shrink.removing and node.name in ledger.shrink.victims:
            return "their removal has begun; run scale_pool to finish it"
        visit = ledger.visit if ledger else None
        if visit and node.name == visit.in_hand:
            return f"their {MAINTENANCE} may be half done; run maintain_nodes with revision {visit.revision}"
        return ""

    def note_what_stays(self) -> None:
        """So that no cordon of ours stands unexplained."""
        nodes = self._snapshot.nodes
        staying: dict[str, list[str]] = {}
        for node in nodes:
            marks = marks_of(node)
            if node.cordoned and Mark.CORDON in marks.originals:
                owner = marks.owner_of(Mark.CORDON)
                reason = self._why_it_stays(node, owner)
                staying.setdefault(reason or ("" if self._wanted(owner) else f"the {owner} is not held"), []).append(
                    node.name
                )
        self.outcome.lines += [f"{some(names, 10)} stay cordoned: {why}." for why, names in staying.items() if why]
        closed = (node for node in nodes if has_damaged_marks(node) and any(map(partial(is_set, node), CLOSING)))
        journaled = {uid for item in self.migrations for uid in item.record.nodes}
        if damaged := [node.name for node in closed if node.uid not in journaled]:
            self.outcome.problems.append(
                f"The annotation {MARKS_ANNOTATION} of {some(damaged, 10)} is damaged, so nothing says who closed "
                "them. Reopen them with kubectl, as docs/runbook.md shows, and remove that annotation."
            )
        if lost := [pod.key for pod in self._snapshot.all(kinds.PODS) if pod.has_damaged_detachment]:
            self.outcome.problems.append(
                f"The annotation {DETACHED_ANNOTATION} of {some(lost, 10)} is damaged, so they cannot be re-attached. "
                "Delete them once their Deployments' other pods serve."
            )
